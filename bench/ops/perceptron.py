"""Batch norm, a ReLU and a dense product as a single primitive: the rest of a perceptron after its first map.

The hidden states exist only a block of rows at a time, and the backward pass computes them again.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.ops.compiling import Array, Kernel, aligned, inlined, kernel
from bench.ops.dense import BLOCK, add_outer_products, lanes_for, linear, multiply, suits, transposed
from bench.ops.lanes import full, load, store, where_positive
from bench.ops.normalise import factors, find_moments, pull_back, standardise


def norm_relu_linear(
    x: Tensor, scale: Tensor, shift: Tensor, running: Tensor, weight: Tensor, bias: Tensor
) -> Tensor:
    """`linear(relu(standardise(x, scale, shift, running)), weight, bias)`."""
    inputs, width = weight.shape
    if suits(x, inputs) and suits(x, width):
        return _NormReluLinear.apply(x, scale, shift, running, weight, bias)
    return linear(standardise(x, scale, shift, running).relu_(), weight, bias)


class _NormReluLinear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, running: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        inputs, width = weight.shape
        out, ctx.moments = x.new_empty(x.shape[0], width), np.empty((2, inputs), np.float32)
        _forward(inputs, width)(x, scale, shift, weight, bias, running, ctx.moments, out)
        ctx.save_for_backward(x, scale, shift, weight)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        saved, grad_bias = ctx.saved_tensors, grad.sum(0)
        grad_x, grad_scale, grad_shift, grad_weight = grads = [part.new_empty(*part.shape) for part in saved]
        _backward(*grad_weight.shape)(*saved, ctx.moments, grad, *grads)
        return grad_x, grad_scale, grad_shift, None, grad_weight, grad_bias


@kernel
def _forward(inputs: int, width: int) -> Kernel:
    lanes = lanes_for(width)

    def run(
        x: Array, scale: Array, shift: Array, weight: Array, bias: Array,
        running: Array, moments: Array, out: Array,
    ) -> None:  # fmt: skip
        find_moments(x, running, moments, inputs, False)
        mean, _, gain = factors(moments, scale, inputs)
        scratch = aligned(BLOCK, inputs)
        for first in range(0, len(x), BLOCK):
            rows = slice(first, first + BLOCK)
            hidden = _hidden(x[rows], mean, gain, shift, scratch, inputs)
            multiply(hidden, weight, bias, out[rows], width, lanes, False)

    return run


@kernel
def _backward(inputs: int, width: int) -> Kernel:
    input_lanes, lanes = lanes_for(inputs), lanes_for(width)

    def run(
        x: Array, scale: Array, shift: Array, weight: Array, moments: Array, grad: Array,
        grad_x: Array, grad_scale: Array, grad_shift: Array, grad_weight: Array,
    ) -> None:  # fmt: skip
        grad_weight.fill(0)
        mean, _, gain = factors(moments, scale, inputs)
        back, scratch = transposed(weight), aligned(BLOCK, inputs)
        total = along = full(0, inputs)
        for first in range(0, len(x), BLOCK):
            rows = slice(first, first + BLOCK)
            hidden = _hidden(x[rows], mean, gain, shift, scratch, inputs)
            add_outer_products(hidden, grad[rows], grad_weight, x[rows], width, lanes)
            multiply(grad[rows], back, None, grad_x[rows], inputs, input_lanes, False)
            for i in range(first, first + len(hidden)):
                passed = where_positive(load(hidden, i - first, inputs), load(grad_x, i, inputs), 0)
                store(grad_x, i, passed)
                total += passed
                along += passed * (load(x, i, inputs) - mean)
        pull_back(x, scale, moments, grad_x, total, along, grad_x, grad_scale, grad_shift, inputs, False)

    return run


@inlined
def _hidden(block: Array, mean: Any, gain: Any, shift: Array, scratch: Array, width: int) -> Array:
    offset = load(shift, 0, width)
    for i in range(len(block)):
        y = (load(block, i, width) - mean) * gain + offset
        store(scratch, i, where_positive(0 - y, 0, y))  # a NaN stays
    return scratch[: len(block)]
