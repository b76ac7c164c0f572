"""A sparse product with dropout on its terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.ops.compiling import Array, Kernel, is_fast, kernel
from bench.ops.intrinsics import scratch
from bench.ops.lanes import full, load, store
from bench.ops.pointwise import Ending, Mask, dropout, finish
from bench.ops.sparse import Entries, Pattern, Sparse, entries


@dataclass(frozen=True, eq=False)
class Lossy:
    """It stands in for `intact`, and is no `Sparse`, so that no fused primitive takes it for one."""

    intact: Sparse
    rate: float

    @property
    def pattern(self) -> Pattern:
        return self.intact.pattern

    @property
    def values(self) -> Tensor:
        return self.intact.values

    def with_values(self, values: Tensor) -> "Lossy":
        return Lossy(self.intact.with_values(values), self.rate)

    def times(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        """out_i = plus + Σ_j dropout(value_ij · x_j) in a square matrix, with a mask for each channel."""
        if not self.rate:
            return self.intact.times(x, plus)
        self.intact.check_fit(x, plus)
        if is_fast(x, x.shape[1]) and not self.values.requires_grad:
            out = _LossyProduct.apply(x, self.intact, Ending.drawn("identity", self.rate))
        else:
            messages = dropout(x.index_select(0, self.pattern.columns), self.rate) * self.values[:, None]
            out = torch.zeros_like(x).index_add(0, self.pattern.rows, messages)
        return out if plus is None else out.add_(plus)


class _LossyProduct(torch.autograd.Function):
    """Draws the mask that `dropout` would for the matrix of all messages, which is never made."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Sparse, ending: Ending) -> Tensor:
        out, ctx.matrix, ctx.mask = x.new_empty(x.shape), matrix, ending.mask
        ctx.variant = x.shape[1], ending.activation
        _sum_survivors(*ctx.variant, False)(matrix.arrays, None, ctx.mask, x, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        out, matrix = grad.new_empty(grad.shape), ctx.matrix
        _sum_survivors(*ctx.variant, True)(matrix.mirrored_arrays, matrix.order, ctx.mask, grad, out)
        return out, None, None


@kernel
def _sum_survivors(width: int, activation: int, _mirrored: bool) -> Kernel:
    def run(matrix: Entries, order: Any, mask: Mask, x: Array, out: Array) -> None:
        (starts, columns, values), message = matrix, scratch(np.float32, 1, width)
        for i in range(len(out)):
            total = full(0, width)
            for e in entries(starts, i):
                place = np.intp(e) if order is None else np.intp(order[e])
                store(message, 0, values[e] * load(x, columns[e], width))
                finish(message, place * width, activation, mask, None)
                total += load(message, 0, width)
            store(out, i, total)

    return run
