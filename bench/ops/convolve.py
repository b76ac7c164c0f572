"""Dense products and a sparse one as a single primitive.

On a mini-batch, the Python around a product costs as much as the product. Taken together they also need
less memory: the gradient between them exists only a block of rows at a time.
"""

from typing import Any

import torch
from torch import Tensor

from bench.ops.compiling import Array, Kernel, aligned, kernel
from bench.ops.dense import BLOCK, add_outer_products, lanes_for, linear, multiply, suits, transposed
from bench.ops.sparse import Sparse, sum_rows


def convolve(
    matrix: Sparse, x: Tensor | Sparse, weight: Tensor, bias: Tensor | None, root: Tensor | None = None
) -> Tensor:
    """`matrix @ x @ weight + x @ root + bias`, for a square matrix: anything that has a `times`."""
    inputs, width = weight.shape
    if (
        isinstance(matrix, Sparse)
        and not matrix.values.requires_grad
        and isinstance(x, Tensor)
        and suits(x, width)
        and (not x.requires_grad or suits(x, inputs))
    ):
        step = _Convolve.apply if torch.is_grad_enabled() else _convolved
        return step(x, weight, bias, root, matrix)
    return matrix.times(linear(x, weight), bias if root is None else linear(x, root, bias))


def _convolved(x: Tensor, weight: Tensor, bias: Tensor | None, root: Tensor | None, matrix: Sparse) -> Tensor:
    width = weight.shape[1]
    out = x.new_empty(x.shape[0], width)
    run = _forward(width, bias is not None, root is not None)
    run(*matrix.pattern.arrays, matrix.values, x, weight, bias, root, out)
    return out


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, root: Tensor | None, matrix: Sparse
    ) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(x, weight, root)
        return _convolved(x, weight, bias, root, matrix)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, root), matrix = ctx.saved_tensors, ctx.matrix
        needs_x, _, needs_bias, _, _ = ctx.needs_input_grad
        inputs, width = weight.shape
        grad_bias, grad_weight = grad.sum(0) if needs_bias else None, x.new_empty(inputs, width)
        grad_root = None if root is None else x.new_empty(inputs, width)
        grad_x = x.new_empty(*x.shape) if needs_x else None
        run = _backward(inputs if needs_x else 0, width, root is not None)
        run(
            *matrix.mirror.arrays,
            matrix.mirrored_values,
            x,
            weight,
            root,
            grad,
            grad_x,
            grad_weight,
            grad_root,
        )
        return grad_x, grad_weight, grad_bias, grad_root, None


@kernel
def _forward(width: int, _biased: bool, _rooted: bool) -> Kernel:
    lanes = lanes_for(width)

    def run(
        starts: Array, columns: Array, values: Array,
        x: Array, weight: Array, bias: Array, root: Array, out: Array,
    ) -> None:  # fmt: skip
        projected = aligned(len(x), width)
        multiply(x, weight, None, projected, width, lanes, False)
        if root is None:
            sum_rows(starts, columns, values, projected, bias, out, width)
        else:
            multiply(x, root, bias, out, width, lanes, False)
            sum_rows(starts, columns, values, projected, out, out, width)

    return run


@kernel
def _backward(inputs: int, width: int, rooted: bool) -> Kernel:
    input_lanes, lanes = lanes_for(inputs), lanes_for(width)

    def run(
        starts: Array, columns: Array, values: Array, x: Array, weight: Array, root: Array,
        grad: Array, grad_x: Array, grad_weight: Array, grad_root: Array,
    ) -> None:  # fmt: skip
        grad_weight.fill(0)
        back, scratch = weight if grad_x is None else transposed(weight), aligned(BLOCK, width)
        if root is not None:
            grad_root.fill(0)
            root_back = root if grad_x is None else transposed(root)
        for first in range(0, len(x), BLOCK):
            rows = slice(first, first + BLOCK)
            if root is not None:
                add_outer_products(x[rows], grad[rows], grad_root, x[rows], width, lanes)
                if grad_x is not None:
                    multiply(grad[rows], root_back, None, grad_x[rows], inputs, input_lanes, False)
            pulled = scratch[: len(x) - first]
            sum_rows(starts[first:], columns, values, grad, None, pulled, width)
            add_outer_products(x[rows], pulled, grad_weight, x[rows], width, lanes)
            if grad_x is not None:
                multiply(pulled, back, None, grad_x[rows], inputs, input_lanes, rooted)

    return run
