"""The hyperbolic tangent. On the CPU, torch's costs as much as a whole layer's products."""

from typing import Any

import torch
from torch import Tensor

from bench.ops.compiling import Array, Kernel, inlined, is_fast, kernel
from bench.ops.lanes import larger, where_positive
from bench.ops.stretches import STRETCH, exp_minus_one, put, take


def tanh(x: Tensor) -> Tensor:
    return _Tanh.apply(x) if is_fast(x) else x.tanh()


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        out = x.new_empty(x.shape)
        _tangents()(x.flatten(), out.view(-1))
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(grad, *ctx.saved_tensors)


@kernel
def _tangents() -> Kernel:
    def run(x: Array, out: Array) -> None:
        store_tangents(x, out)

    return run


@inlined
def store_tangents(x: Array, out: Array) -> None:
    """From exp(−2|x|) − 1, which stays exact near 0."""
    for start in range(0, x.size, STRETCH):
        y = take(x, start)
        drop = exp_minus_one(-2 * larger(y, 0 - y))
        negative = drop / (2 + drop)
        put(out, start, where_positive(0 - y, negative, 0 - negative))
