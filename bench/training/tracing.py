"""Trace a trained model's class scores back to the features of every node.

Wide features are mostly read by a linear map. Gradients are therefore taken only as far as its output, and
multiplied out for just the rows that they reach.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from bench.measures.influence import Influence, traced
from bench.models.dense import Features, dense
from bench.models.network import Network, matrices_of
from bench.ops import Sparse
from bench.ops.absolute import absolute_sums
from bench.training.isolation import without_cudnn
from bench.training.tasks import Task


class _Uses(TorchFunctionMode):
    """Notes how a model reads the features: as they are, or by torch's linear map."""

    def __init__(self, x: Features) -> None:
        self._x, self._origin = x, None
        self._ends: list[Tensor] = []
        self._weights: list[Tensor | None] = []  # [features, width], of the map that gave each end

    @cached_property
    def features(self) -> Tensor:
        features = self.noted(dense(self._x), None)
        self._origin = features.grad_fn  # type: ignore[assignment]
        return features

    def watched(self) -> Features:
        """What the model is given in place of the features."""
        x = self._x
        return (
            _NotedSparse(x.pattern, x.values, x.mirror, x.order, self)
            if isinstance(x, Sparse)
            else self.features
        )

    def noted(self, end: Tensor, weights: Tensor | None) -> Tensor:
        self._ends.append(end.detach().requires_grad_())
        self._weights.append(None if weights is None else weights.detach())
        return self._ends[-1].clone()  # which the model may overwrite

    def pull(self, score: Tensor) -> Tensor:
        """The score's absolute gradient, summed over each node's features."""
        gradients = (
            torch.autograd.grad(score, self._ends, retain_graph=True, allow_unused=True) if self._ends else ()
        )
        used = [(g, weights) for g, weights in zip(gradients, self._weights, strict=True) if g is not None]
        direct = [g for g, weights in used if weights is None]  # at most one
        mapped = [(g, weights) for g, weights in used if weights is not None]
        if not mapped:
            return direct[0].abs().sum(1) if direct else score.new_zeros(self._x.shape[0])
        ends, back = (torch.cat(side, 1) for side in zip(*mapped, strict=True))
        return direct[0].addmm(ends, back.T).abs_().sum(1) if direct else absolute_sums(ends, back.T)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        out = function(*args, **kwargs or {})
        if (
            function is F.linear
            and len(args) > 1
            and self._origin is not None
            and args[0].grad_fn is self._origin
        ):
            return self.noted(out, args[1].T)
        return out


@dataclass(frozen=True, eq=False)
class _NotedSparse(Sparse):
    uses: _Uses

    @property
    def dense(self) -> Tensor:
        return self.uses.features

    def times(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        return self.uses.noted(super().times(x, plus), x)


def influence_on(model: Network, task: Task) -> Influence:
    """Empty for a user's model that cannot be differentiated by its features."""
    x = task.whole.x
    uses, size = _Uses(x), float((x.values if isinstance(x, Sparse) else x).abs().max())

    def pull(score: Tensor) -> Tensor:
        task.report_progress()
        return uses.pull(score)

    try:
        with _fixed_weights(model):
            with uses, without_cudnn():
                scores = model.eval()(uses.watched(), task.whole.graph)
            return traced(task.of_own_nodes(scores), pull, size, task.dataset.adjacency)
    except RuntimeError:
        if not task.code:
            raise
        return Influence(np.zeros(0), math.nan)


@contextmanager
def _fixed_weights(model: Network) -> Iterator[None]:
    """Backward passes then spare the weights' gradients, which are half their work."""
    weights = [each for each in matrices_of(model) if each.requires_grad]
    try:
        for each in weights:
            each.requires_grad = False
        yield
    finally:
        for each in weights:
            each.requires_grad = True
