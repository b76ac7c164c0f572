"""Standardising the columns over the nodes, for batch norm and PairNorm."""

from typing import Any

import torch
from torch import Tensor

from bench.ops.compiling import Array, Kernel, is_fast, kernel
from bench.ops.lanes import fold, full, load, repeat, sqrt, store, where_positive

EPSILON = 1e-5  # torch's and PyG's
_BLOCK = 64  # summing by blocks keeps the rounding small


def standardise(
    x: Tensor, weight: Tensor, bias: Tensor, shared: bool = False, relu: bool = False
) -> tuple[Tensor, Tensor]:
    """(x − mean) / √(variance + ε) · weight + bias, and the columns' means and variances as [2, width].

    With `shared`, every column takes the sum of the variances. With `relu`, a ReLU follows in the same pass.
    """
    if is_fast(x, x.shape[1]):
        moments = x.new_empty(2, x.shape[1])
        return _Standardise.apply(x, weight, bias, moments, (x.shape[1], shared, relu)), moments
    variance, mean = torch.var_mean(x, 0, correction=0)
    variance = variance.sum().expand_as(mean) if shared else variance
    out = torch.addcmul(bias, x - mean, (variance + EPSILON).rsqrt() * weight)
    return out.relu() if relu else out, torch.stack([mean, variance]).detach()


class _Standardise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, moments: Tensor, variant: tuple) -> Tensor:
        out, ctx.variant = x.new_empty(x.shape), variant
        _forward(*variant)(x, weight, bias, moments, out)
        ctx.save_for_backward(x, weight, bias, moments)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads = grad.new_empty(grad.shape), grad.new_empty(grad.shape[1]), grad.new_empty(grad.shape[1])
        _backward(*ctx.variant)(*ctx.saved_tensors, grad, *grads)
        return *grads, None, None


@kernel
def _forward(width: int, shared: bool, relu: bool) -> Kernel:
    def run(x: Array, weight: Array, bias: Array, moments: Array, out: Array) -> None:
        nodes = len(x)
        mean = variance = full(0, width)
        for start in range(
            0, nodes, _BLOCK
        ):  # merge each block's moments into the whole's (Chan et al. 1979)
            size = min(_BLOCK, nodes - start)
            centre = squares = full(0, width)
            for i in range(start, start + size):
                centre += load(x, i, width)
            centre = centre * (1 / size)
            for i in range(start, start + size):
                squares += (load(x, i, width) - centre) * (load(x, i, width) - centre)
            gap, share = centre - mean, size / (start + size)
            variance += (squares + gap * gap * (start * share)) * (1 / nodes)
            mean += gap * share
        if shared:
            variance = repeat(fold(variance, width), width)
        store(moments, 0, mean)
        store(moments, 1, variance)
        gain, shift = load(weight, 0, width) / sqrt(variance + EPSILON), load(bias, 0, width)
        for i in range(nodes):
            y = (load(x, i, width) - mean) * gain + shift
            store(out, i, where_positive(0 - y, 0, y) if relu else y)

    return run


@kernel
def _backward(width: int, shared: bool, relu: bool) -> Kernel:
    def run(
        x: Array, weight: Array, bias: Array, moments: Array,
        grad: Array, grad_x: Array, grad_weight: Array, grad_bias: Array,
    ) -> None:  # fmt: skip
        nodes, mean, spread = len(x), load(moments, 0, width), sqrt(load(moments, 1, width) + EPSILON)
        gain, shift = load(weight, 0, width) / spread, load(bias, 0, width)
        total = along = full(0, width)
        for i in range(nodes):
            centred, g = load(x, i, width) - mean, load(grad, i, width)
            g = where_positive(centred * gain + shift, g, 0) if relu else g
            total += g
            along += g * centred
        store(grad_bias, 0, total)
        store(grad_weight, 0, along / spread)
        pull, drift = along * gain / (spread * spread * nodes), total * gain * (1 / nodes)
        if shared:
            pull = repeat(fold(pull, width), width)
        for i in range(nodes):
            centred, g = load(x, i, width) - mean, load(grad, i, width)
            g = where_positive(centred * gain + shift, g, 0) if relu else g
            store(grad_x, i, g * gain - drift - centred * pull)

    return run
