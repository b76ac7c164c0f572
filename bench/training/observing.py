"""Watch a model's layers in evaluation mode, as they pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bench.measures import Meter
from bench.models.network import Network
from bench.training.inputs import Row
from bench.training.tasks import Task

EVERY_LAYER_UP_TO = 64


@dataclass(frozen=True)
class Observation:
    scores: Tensor  # of every node or graph, on the CPU
    layers: list[Row]
    last_hidden: np.ndarray | None


def forward_with(listener: Callable[[Tensor], object], model: Network, task: Task) -> Tensor:
    """The scores of the whole data set. Each state that has a row for every node goes to `listener`."""

    def hook(_module: nn.Module, _inputs: Any, state: Any) -> None:
        if torch.is_tensor(state) and state.ndim == 2 and len(state) == task.whole.x.shape[0]:
            listener(state.detach())

    with model.probe.register_forward_hook(hook):
        return model.eval()(task.whole.x, task.whole.graph)


def observe(model: Network, task: Task, meter: Meter, stage: str) -> Observation:
    """Measure the layers, and the weights behind them with their gradients under the training loss."""
    rows: list[Row] = []
    last_hidden, layer = None, 0
    ends = (task.design.depth, getattr(model, "hidden_layers", 0))

    def measure(state: Tensor) -> None:
        nonlocal last_hidden, layer
        layer += 1
        if layer <= EVERY_LAYER_UP_TO or layer.bit_count() == 1 or layer in ends:
            x = state.float().numpy(force=True)
            rows.append({"stage": stage, "layer": layer, **meter(x)})
            if x.shape[1] == rows[0]["width"]:
                last_hidden = x.copy()  # a user's model may go on to overwrite it

    model.zero_grad()
    scores = forward_with(measure, model, task)
    if scores.requires_grad:
        F.cross_entropy(scores[task.whole.rows], task.whole.labels).backward()
    for row in rows:
        matrices = _matrices(model, row["layer"])
        row["weight_norm"] = _norm(matrices)
        row["grad_norm"] = _norm([weight.grad for weight in matrices if weight.grad is not None])
    return Observation(scores.detach().float().cpu(), rows, last_hidden)


@torch.no_grad()
def last_epoch(model: Network, task: Task, initial: list[Row]) -> Row:
    """How training ended. The reported epoch can be too early to show a fit, or weights that vanish."""
    hits = task.whole.scores(model.eval()).argmax(1) == task.whole.labels
    weighted = [row for row in initial if row["weight_norm"] > 0]
    shares = [_norm(_matrices(model, row["layer"])) / row["weight_norm"] for row in weighted]
    return {"last_train_acc": hits.double().mean().item(), "last_weight_share": min(shares, default=np.nan)}


def _matrices(model: Network, layer: int) -> list[Tensor]:
    module = model.weights_by_layer().get(layer, nn.Identity())
    return [weight for weight in module.parameters() if weight.ndim == 2]


def _norm(tensors: list[Tensor]) -> float:
    return float(sum(part.detach().double().square().sum() for part in tensors) ** 0.5) if tensors else np.nan
