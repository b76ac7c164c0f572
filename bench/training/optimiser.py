"""torch's Adam over a few long vectors. Tensor by tensor, its bookkeeping outweighs its arithmetic."""

from typing import Any

import torch
from torch import nn
from torch.nn.utils import vector_to_parameters
from torch.optim.adam import adam

from bench.catalogue.settings import Settings
from bench.models.network import Network

_DEFAULTS: Settings = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}


class Group:
    """Parameters of one type and weight decay. They become views of one `vector`."""

    def __init__(self, parameters: list[nn.Parameter], weight_decay: float) -> None:
        self.weight_decay = weight_decay
        self.vector = torch.cat([parameter.detach().flatten() for parameter in parameters])
        vector_to_parameters(self.vector, parameters)
        self.grad, self.mean, self.square = (torch.zeros_like(self.vector) for _ in range(3))
        self.steps = torch.zeros((), device=self.vector.device)
        for parameter, grad in zip(parameters, self.grad.split([p.numel() for p in parameters]), strict=True):
            parameter.grad = grad.view_as(parameter)  # backward passes add to it in place

    def step(self, lr: float | torch.Tensor) -> None:
        """Take one step along the gradients, and clear them."""
        vectors = [self.vector], [self.grad], [self.mean], [self.square]
        adam(*vectors, [], [self.steps], fused=True, lr=lr, weight_decay=self.weight_decay, **_DEFAULTS)
        self.grad.zero_()


def groups(model: Network, settings: Settings) -> list[Group]:
    decay: dict[nn.Parameter, Any] = dict.fromkeys(model.parameters(), settings["weight_decay"])
    if settings.get("conv_weight_decay") is not None:
        for layer in model.weights_by_layer().values():
            decay |= dict.fromkeys(layer.parameters(), settings["conv_weight_decay"])
    if settings.get("first_weight_decay") is not None:
        decay |= dict.fromkeys(model.first_layer().parameters(), settings["first_weight_decay"])
    decay |= dict.fromkeys(model.undecayed(), 0.0)
    members: dict[tuple[float, torch.dtype], list[nn.Parameter]] = {}
    for parameter, rate in decay.items():
        if parameter.requires_grad:
            members.setdefault((rate, parameter.dtype), []).append(parameter)
    return [Group(parameters, rate) for (rate, _), parameters in members.items()]
