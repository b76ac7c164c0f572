"""The product of a tall matrix of node states with a small matrix of weights."""

from typing import Any

import torch
from torch import Tensor

from bench.ops.compiling import Array, Kernel, is_fast, kernel
from bench.ops.lanes import full, load, prefetch, store

# torch's own product (MKL) reaches half the peak of AMD's AVX-512 processors, and oneDNN all of it.
# Elsewhere, or should this private operator go, the public product is used.
ONEDNN = getattr(torch.ops.mkldnn, "_linear_pointwise", None)
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_SMALL = 2**19  # multiplications under which oneDNN's set-up outweighs its speed
_BLOCK = 64  # rows of both factors that stay in the nearest cache


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight + bias`, for x [nodes, in] and weight [in, out]."""
    if not (_HAS_AVX512 and ONEDNN and is_fast(x)) or x.shape[0] * weight.numel() < _SMALL:
        return x @ weight if bias is None else torch.addmm(bias, x, weight)
    return _Linear.apply(x, weight, bias) if torch.is_grad_enabled() else _product(x, weight.T, bias)


def _product(x: Tensor, transposed: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, transposed, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        needs_x, needs_weight, needs_bias = ctx.needs_input_grad
        return (
            _product(grad, weight) if needs_x else None,
            _weight_gradient(x, grad) if needs_weight else None,
            grad.sum(0) if needs_bias else None,
        )


def _weight_gradient(x: Tensor, grad: Tensor) -> Tensor:
    """`x.T @ grad`. oneDNN would first copy a transpose, which takes almost as long as the product."""
    width = grad.shape[1]
    lanes = min(width, 64)
    if width % lanes or x.shape[1] % 4:
        return x.T @ grad
    out = x.new_zeros(x.shape[1], width)
    _outer_sums(lanes, width // lanes)(x, grad, out)
    return out


@kernel
def _outer_sums(lanes: int, parts: int) -> Kernel:
    def run(x: Array, grad: Array, out: Array) -> None:
        for first in range(0, len(x), _BLOCK):
            block, grads = x[first : first + _BLOCK], grad[first : first + _BLOCK]
            for part in range(parts):
                for group in range(x.shape[1] // 4):  # four rows of the result at a time stay in registers
                    k, row = 4 * group, 4 * group * parts + part
                    a = b = c = d = full(0, lanes)
                    for i in range(len(block)):
                        g = load(grads, i * parts + part, lanes)
                        prefetch(block, _BLOCK * x.shape[1] // 4 + group * _BLOCK + i, 4)  # the next block
                        a += block[i, k] * g
                        b += block[i, k + 1] * g
                        c += block[i, k + 2] * g
                        d += block[i, k + 3] * g
                    store(out, row, load(out, row, lanes) + a)
                    store(out, row + parts, load(out, row + parts, lanes) + b)
                    store(out, row + 2 * parts, load(out, row + 2 * parts, lanes) + c)
                    store(out, row + 3 * parts, load(out, row + 3 * parts, lanes) + d)

    return run
