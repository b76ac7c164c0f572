"""What every model is built from, and what training asks of it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from bench import ops
from bench.catalogue.settings import Settings
from bench.models.graph import Graph

Features = Tensor | ops.Sparse


@dataclass(frozen=True)
class Design:
    """The sizes, remedies and settings of one model. `design["hidden"]` reads a setting."""

    in_channels: int
    out_channels: int
    depth: int
    settings: Settings
    remedies: tuple[str, ...] = ()
    edge_channels: int = 0

    def __getitem__(self, setting: str) -> Any:
        return self.settings[setting]

    def dropout_rates(self, layers: int) -> list[float]:
        """The rate on the input of each of so many weight layers."""
        every = range(layers)
        chosen = {"all": every, "hidden": every[1:], "ends": (0, layers - 1), "last": (layers - 1,)}
        return [self["dropout"] if layer in chosen[self["dropout_layers"]] else 0.0 for layer in every]


class Network(nn.Module):
    """`forward(x, graph)` gives class scores, and passes each layer's node states through `probe`."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        self.probe = nn.Identity()
        self.penalty: Tensor | float = 0.0  # the last forward pass's own term of the loss

    def first_layer(self) -> nn.Module:
        """What `first_weight_decay` applies to."""
        return self.weights_by_layer()[1]

    def weights_by_layer(self) -> dict[int, nn.Module]:
        """The weights behind the layers that have any, counted from 1."""
        raise NotImplementedError

    def thinned(self, graph: Graph) -> Graph:
        """The graph of this step."""
        if self.training and "dropedge" in self.design.remedies:
            return graph.drop_edges(self.design["edge_dropout"])
        return graph


class Linear(nn.Module):
    """x W + b on dense or sparse features, with W stored as [in, out].

    `fan_in` is the width of all that is summed into the output, where this map is only a part of it.
    """

    def __init__(self, inputs: int, outputs: int, init: str, bias: bool = True, fan_in: int = 0) -> None:
        super().__init__()
        fan_in = fan_in or inputs
        bound = {"glorot": 6 / (inputs + outputs), "he": 6 / fan_in, "torch": 1 / fan_in}[init] ** 0.5
        self.weight = uniform(bound, inputs, outputs)
        self.bias = uniform(bound if init == "torch" else 0, outputs) if bias else None

    def forward(self, x: Features) -> Tensor:
        return ops.linear(x, self.weight, self.bias)

    def project(self, x: Features) -> Tensor:
        """x W, for convolutions: they add the bias after aggregating."""
        return ops.linear(x, self.weight)


class MLP(nn.Module):
    """Linear maps with a ReLU between them, and dropout at the given rate before each."""

    def __init__(self, widths: list[int], rates: list[float], init: str) -> None:
        super().__init__()
        self.maps = nn.ModuleList(Linear(widths[i], widths[i + 1], init) for i in range(len(rates)))
        self.rates = rates

    def forward(self, x: Any) -> Tensor:
        for layer, (linear, rate) in enumerate(zip(self.maps, self.rates, strict=True)):
            x = (
                ops.activate(x, "relu", rate * self.training)
                if layer
                else ops.dropout(x, rate * self.training)
            )
            x = linear(x)
        return x


def uniform(bound: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def dense(x: Features) -> Tensor:
    return x.dense if isinstance(x, ops.Sparse) else x


def classifier(design: Design, inputs: int, before: int) -> tuple[list[float], MLP]:
    """The dropout rates of `before` weight layers, and the head that follows them."""
    hidden = [design["hidden"]] if design.settings.get("head") == "mlp" else []
    rates = design.dropout_rates(before + len(hidden) + 1)
    return rates[:before], MLP(
        [inputs, *hidden, design.out_channels], rates[before:], design.settings.get("init", "glorot")
    )
