"""A sparse product whose entries get a learned factor between −1 and 1."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.ops.compiling import Array, Kernel, is_fast, kernel
from bench.ops.hyperbolic import store_tangents
from bench.ops.lanes import fold, full, load, store
from bench.ops.sparse import Sparse, entries


def signed_sum(matrix: Sparse, x: Tensor, halves: Tensor, plus: Tensor) -> Tensor:
    """out_i = plus_i + Σ_j tanh(halves_j0 + halves_i1) · matrix_ij · x_j, for a square matrix."""
    if is_fast(x, x.shape[1]) and not matrix.values.requires_grad:
        return _SignedSum.apply(x, halves, plus, matrix)
    sent, received = halves.unbind(1)
    scores = sent.index_select(0, matrix.pattern.columns) + received.index_select(0, matrix.pattern.rows)
    return matrix.with_values(matrix.values * scores.tanh()).times(x, plus)


class _SignedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, halves: Tensor, plus: Tensor, matrix: Sparse) -> Tensor:
        signs, ctx.matrix = torch.empty_like(matrix.values), matrix
        _signs()(matrix.pattern.rows, matrix.pattern.columns, halves, signs)
        ctx.save_for_backward(x, signs)
        return matrix.with_values(matrix.values * signs).times(x, plus)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads, matrix = (grad.new_zeros(grad.shape), grad.new_zeros(len(grad), 2)), ctx.matrix
        _pull_signed(grad.shape[1])(*matrix.pattern.arrays, matrix.values, *ctx.saved_tensors, grad, *grads)
        return *grads, grad, None


@kernel
def _signs() -> Kernel:
    def run(rows: Array, columns: Array, halves: Array, signs: Array) -> None:
        for e in range(len(signs)):
            signs[e] = halves[np.uint32(columns[e]), 0] + halves[np.uint32(rows[e]), 1]
        store_tangents(signs, signs)

    return run


@kernel
def _pull_signed(width: int) -> Kernel:
    def run(
        starts: Array, columns: Array, values: Array, x: Array, signs: Array,
        grad: Array, grad_x: Array, grad_halves: Array,
    ) -> None:  # fmt: skip
        for i in range(len(x)):
            g, received = load(grad, i, width), full(0, 1)
            for e in entries(starts, i):
                j, sign = columns[e], signs[e]
                store(grad_x, j, load(grad_x, j, width) + values[e] * sign * g)
                pull = fold(g * load(x, j, width), width) * (values[e] * (np.float32(1) - sign * sign))
                received += pull
                store(grad_halves, 2 * j, load(grad_halves, 2 * j, 1) + pull)
            store(grad_halves, 2 * i + 1, received)

    return run
