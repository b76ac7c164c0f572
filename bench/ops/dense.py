"""The product of a tall matrix of node states with a small matrix of weights.

The libraries fall short on this shape. torch's MKL reaches half the peak of AMD's AVX-512 processors.
oneDNN reaches it, but compiles anew for every height, which means for every mini-batch.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.ops.compiling import Array, Kernel, is_fast, kernel
from bench.ops.lanes import full, load, prefetch, store

# The kernels keep four rows of 64 lanes in registers. With fewer registers, torch's product is the faster.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_LANES = 64
_BLOCK = 64  # rows of both factors that stay in the nearest cache


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight + bias`, for x [nodes, in] and weight [in, out]."""
    if not _suits(x, weight.shape[1]):
        return x @ weight if bias is None else torch.addmm(bias, x, weight)
    return _Linear.apply(x, weight, bias) if torch.is_grad_enabled() else _product(x, weight, bias)


def _suits(x: Tensor, width: int) -> bool:
    return _HAS_AVX512 and is_fast(x, width) and (width <= _LANES or width % _LANES == 0)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    width = weight.shape[1]
    out = x.new_empty(x.shape[0], width)
    _rows_by_weights(width, bias is not None)(x, weight, bias, out)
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
        grad_weight = weight.new_zeros(weight.shape)
        _outer_sums(grad.shape[1])(x, grad, grad_weight)
        grad_bias = grad.sum(0) if needs_bias else None
        return linear(grad, weight.T) if needs_x else None, grad_weight, grad_bias


@kernel
def _rows_by_weights(width: int, _biased: bool) -> Kernel:
    lanes, parts = min(width, _LANES), -(-width // _LANES)

    def run(x: Array, weight: Array, bias: Array, out: Array) -> None:
        last, inner = len(x) - 1, x.shape[1]
        for i in range(0, len(x), 4):
            j, k, m = (
                min(i + 1, last),
                min(i + 2, last),
                min(i + 3, last),
            )  # past the end, repeat the last row
            first, second, third, fourth = x[i], x[j], x[k], x[m]
            for part in range(parts):
                a = b = c = d = full(0, lanes) if bias is None else load(bias, part, lanes)
                for column in range(inner):
                    prefetch(x, (i + 16) * inner // 4 + column, 4)
                    w = load(weight, column * parts + part, lanes)
                    a += first[column] * w
                    b += second[column] * w
                    c += third[column] * w
                    d += fourth[column] * w
                store(out, i * parts + part, a)
                store(out, j * parts + part, b)
                store(out, k * parts + part, c)
                store(out, m * parts + part, d)

    return run


@kernel
def _outer_sums(width: int) -> Kernel:
    """Add `x.T @ grad` to `out`."""
    lanes, parts = min(width, _LANES), -(-width // _LANES)

    def run(x: Array, grad: Array, out: Array) -> None:
        last = x.shape[1] - 1
        for start in range(0, len(x), _BLOCK):
            block, grads = x[start : start + _BLOCK], grad[start : start + _BLOCK]
            for part in range(parts):
                for i in range(0, last + 1, 4):
                    j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
                    a = b = c = d = full(0, lanes)
                    for node in range(len(block)):
                        prefetch(block, _BLOCK * (last + 1 + i) // 4 + node, 4)  # x was saved long ago
                        g, row = load(grads, node * parts + part, lanes), block[node]
                        a += row[np.uint64(i)] * g
                        b += row[np.uint64(j)] * g
                        c += row[np.uint64(k)] * g
                        d += row[np.uint64(m)] * g
                    a, b = a + load(out, i * parts + part, lanes), b + load(out, j * parts + part, lanes)
                    c, d = c + load(out, k * parts + part, lanes), d + load(out, m * parts + part, lanes)
                    store(out, i * parts + part, a)
                    store(out, j * parts + part, b)
                    store(out, k * parts + part, c)
                    store(out, m * parts + part, d)

    return run
