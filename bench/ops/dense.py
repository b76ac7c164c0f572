"""The product of a tall matrix of node states with a small matrix of weights.

The libraries fall short on this shape. torch's MKL reaches half the peak of AMD's AVX-512 processors.
oneDNN reaches it, but compiles anew for every height, which means for every mini-batch.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.ops.compiling import Array, Kernel, aligned, inlined, is_fast, kernel
from bench.ops.lanes import full, load, prefetch, store
from bench.ops.sparse import Sparse

# The kernels keep four rows of 64 lanes in registers. With fewer registers, torch's product is the faster.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_LANES = 64
BLOCK = 64  # rows that stay in the nearest cache while both gradients are taken from them


def linear(x: Tensor | Sparse, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight + bias`, for x [nodes, in] and weight [in, out]."""
    if isinstance(x, Sparse):
        return x.times(weight, bias)
    if not suits(x, weight.shape[1]):
        return x @ weight if bias is None else torch.addmm(bias, x, weight)
    return _Linear.apply(x, weight, bias) if torch.is_grad_enabled() else _product(x, weight, bias)


def suits(x: Tensor, width: int) -> bool:
    """Whether the kernels take x, for a product with so many columns."""
    return _HAS_AVX512 and is_fast(x, width) and (width <= _LANES or width % _LANES == 0)


def lanes_for(width: int) -> int:
    """The kernels work on a row in parts of so many lanes."""
    return min(width, _LANES)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    width = weight.shape[1]
    out = x.new_empty(x.shape[0], width)
    _forward(width, bias is not None)(x, weight, bias, out)
    return out


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        needs_x, _, needs_bias = ctx.needs_input_grad
        inputs, width = weight.shape
        grad_bias, grad_weight = grad.sum(0) if needs_bias else None, x.new_empty(inputs, width)
        grad_x = x.new_empty(*x.shape) if needs_x and suits(x, inputs) else None
        _backward(0 if grad_x is None else inputs, width)(x, weight, grad, grad_x, grad_weight)
        return grad @ weight.T if needs_x and grad_x is None else grad_x, grad_weight, grad_bias


@kernel
def _forward(width: int, _biased: bool) -> Kernel:
    lanes = lanes_for(width)

    def run(x: Array, weight: Array, bias: Array, out: Array) -> None:
        multiply(x, weight, bias, out, width, lanes, False)

    return run


@kernel
def _backward(inputs: int, width: int) -> Kernel:
    input_lanes, lanes = lanes_for(inputs), lanes_for(width)

    def run(x: Array, weight: Array, grad: Array, grad_x: Array, grad_weight: Array) -> None:
        grad_weight.fill(0)
        back = weight if grad_x is None else transposed(weight)
        for first in range(0, len(x), BLOCK):
            rows = slice(first, first + BLOCK)
            add_outer_products(x[rows], grad[rows], grad_weight, x[rows], width, lanes)
            if grad_x is not None:
                multiply(grad[rows], back, None, grad_x[rows], inputs, input_lanes, False)

    return run


@inlined
def transposed(weight: Array) -> Array:
    out = aligned(weight.shape[1], weight.shape[0])
    for i in range(weight.shape[0]):
        for j in range(weight.shape[1]):
            out[j, i] = weight[i, j]
    return out


@inlined
def multiply(x: Array, weight: Array, bias: Any, out: Array, width: int, lanes: int, adding: bool) -> None:
    """Store `x @ weight + bias` in `out`, or add it."""
    last, inner, parts = len(x) - 1, x.shape[1], width // lanes
    for i in range(0, len(x), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)  # past the end, the last row again
        first, second, third, fourth = x[i], x[j], x[k], x[m]
        for part in range(parts):
            a = b = c = d = full(0, lanes) if bias is None else load(bias, part, lanes)
            for column in range(inner):
                prefetch(x, (i + 16) * inner // 4 + column, 4)
                prefetch(out, (i + 16) * width // 4 + column, 4)
                w = load(weight, column * parts + part, lanes)
                a += first[column] * w
                b += second[column] * w
                c += third[column] * w
                d += fourth[column] * w
            places = i * parts + part, j * parts + part, k * parts + part, m * parts + part
            _put(out, places, (a, b, c, d), lanes, adding)


@inlined
def add_outer_products(x: Array, grad: Array, out: Array, saved: Array, width: int, lanes: int) -> None:
    """Add `x.T @ grad` to `out`, for one block of rows.

    Meanwhile fetch the block after `saved`, which the forward pass left in memory long ago.
    """
    last, parts = x.shape[1] - 1, width // lanes
    for part in range(parts):
        for i in range(0, last + 1, 4):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            a = b = c = d = full(0, lanes)
            for node in range(len(x)):
                prefetch(saved, BLOCK * (last + 1 + i) // 4 + node, 4)
                g, row = load(grad, node * parts + part, lanes), x[node]
                a += row[np.uint64(i)] * g
                b += row[np.uint64(j)] * g
                c += row[np.uint64(k)] * g
                d += row[np.uint64(m)] * g
            places = i * parts + part, j * parts + part, k * parts + part, m * parts + part
            _put(out, places, (a, b, c, d), lanes, True)


@inlined
def _put(out: Array, places: tuple, sums: tuple, lanes: int, adding: bool) -> None:
    """All four places are read before any is written, as some may be the same."""
    (i, j, k, m), (a, b, c, d) = places, sums
    if adding:
        a, b = a + load(out, i, lanes), b + load(out, j, lanes)
        c, d = c + load(out, k, lanes), d + load(out, m, lanes)
    store(out, i, a)
    store(out, j, b)
    store(out, k, c)
    store(out, m, d)
