"""Watch a model's layers in evaluation mode, as they pass."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn

from bench.catalogue.measures import WIDEST_JOIN
from bench.errors import InputError, shown
from bench.measures import Meter, take
from bench.measures.learning import joint_norm
from bench.measures.meter import WIDE
from bench.models.network import Network, matrices_of
from bench.suite.extras import column_of
from bench.training import metrics
from bench.training.inputs import Row
from bench.training.isolation import isolated, without_cudnn
from bench.training.tasks import Task

EVERY_LAYER_UP_TO = 64


@dataclass(frozen=True)
class Observation:
    scores: Tensor  # of every node or graph, on the CPU
    layers: list[Row]
    last_hidden: np.ndarray | None  # what the classifier reads; the scores, if there is no other layer


def forward_with(listener: Callable[[Tensor, str], object] | None, model: Network, task: Task) -> Tensor:
    """The scores of the whole data set. Each state that has a row for every node goes to `listener`."""

    def listen(state: object, role: str) -> None:
        if listener and isinstance(state, Tensor) and state.ndim == 2 and len(state) == task.whole.x.shape[0]:
            listener(task.of_own_nodes(state.detach()), role)

    model.listener = listen if listener else None
    try:
        scores = model(task.whole.x, task.whole.graph)
    finally:
        model.listener = None
    return task.of_own_nodes(scores) if task.dataset.task == "node" else scores


def observe(model: Network, task: Task, meter: Meter, initial: Observation | None = None) -> Observation:
    """Measure the layers, and the weights behind them with their gradients under the training loss.

    After training, `initial` is the observation from before it.
    """
    stage, known = (
        ("init", None) if initial is None else ("trained", None if model.learns_states else initial)
    )
    rows: list[Row] = [row | {"stage": stage} for row in known.layers] if known else []
    latest: deque[np.ndarray | None] = deque([known.last_hidden] if known else [], maxlen=2)
    layer, depth = 0, task.design.depth

    def measure(state: Tensor, role: str) -> None:
        nonlocal layer
        layer += 1
        # Propagated features are wide, and each of their layers is the last of a shallower run.
        sparing = not model.learns_states and state.shape[1] > WIDE
        usual = layer <= EVERY_LAYER_UP_TO or depth - 1 <= layer <= depth + 1
        if layer.bit_count() == 1 or layer == depth or (usual and not sparing):
            state = state[:, :: -(-state.shape[1] // WIDEST_JOIN)] if role == "joined" else state
            latest.append(x := state.float().numpy(force=True).copy())  # a user's model may overwrite it
            rows.append(
                {
                    "stage": stage,
                    "layer": layer,
                    "role": role,
                    **meter(x, ranks=layer == depth or not sparing),
                }
            )
            if layer <= depth:  # beyond that, it may be a loop that never ends
                task.report_progress()

    model.eval().zero_grad()
    with without_cudnn(), batch_statistics(model) if stage == "init" else nullcontext():
        scores = forward_with(None if known else measure, model, task)
        if scores.requires_grad:
            task.loss(scores[task.whole.rows], task.whole.labels).backward()
    for row in rows:
        weights = _matrices(model, row["layer"])
        row |= take(weights=weights, gradients=[each.grad for each in weights if each.grad is not None])
    if model.ends_in_scores and rows and rows[-1]["layer"] == layer:
        rows[-1]["role"] = "scores"
        latest.rotate()
    return Observation(scores.detach().float().cpu(), rows, latest[-1] if latest else None)


def users_measures(references: tuple[str, ...], task: Task) -> dict[str, Callable[[np.ndarray], float]]:
    """Each by its column, as a function of a layer's states. What it does cannot change the run."""

    edges = cache(lambda: np.stack(task.dataset.adjacency.tocoo().coords))

    def measure(reference: str, states: np.ndarray) -> float:
        with isolated(0, "cpu"):
            value = task.code[reference](torch.tensor(states), torch.tensor(edges(), dtype=torch.long))
        try:
            return float(value.detach() if isinstance(value, Tensor) else value)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"the measure {reference} must return one number, not {shown(value)}") from None

    return {column_of(reference): partial(measure, reference) for reference in references}


@torch.no_grad()
def last_epoch(model: Network, task: Task, initial: list[Row]) -> Row:
    """How training ended. The reported epoch can be too early to show a fit, or weights that vanish."""
    scores, labels = task.whole.scores(model.eval()), task.whole.labels
    weighted = [row for row in initial if row["weight_norm"] > 0]
    shares = [joint_norm(_matrices(model, row["layer"])) / row["weight_norm"] for row in weighted]
    return {
        "last_train_score": float(task.metric(scores, labels)),
        "last_train_acc": float(metrics.accuracy(scores, labels)),
        "last_weight_share": min(shares, default=np.nan),
    }


@contextmanager
def batch_statistics(model: Network) -> Iterator[None]:
    """Let norms rescale as they will in training. Before it, their running statistics are a blank."""
    norms = [module for module in model.modules() if getattr(module, "track_running_stats", False)]
    saved = [
        (buffer, buffer.clone())
        for norm in norms
        for buffer in norm.buffers()
        if not nn.parameter.is_lazy(buffer)
    ]
    for norm in norms:
        norm.train()
    yield
    model.eval()
    for buffer, value in saved:
        buffer.copy_(value)


def _matrices(model: Network, layer: int) -> list[nn.Parameter]:
    return matrices_of(model.weights_by_layer().get(layer, nn.Identity()))
