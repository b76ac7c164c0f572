"""Batch norm, a ReLU and a dense product as one primitive: a perceptron, with or without its first map.

The hidden states exist only a block of rows at a time, and the backward pass computes them again.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.ops.compiling import Array, Kernel, empty, inlined, is_fast, kernel
from bench.ops.dense import computed, convolve, gradients, linear, suits
from bench.ops.intrinsics import scratch
from bench.ops.lanes import full, load, prefetch, store, where_positive
from bench.ops.live import BLOCK, SCANNED, project, pull, transpose
from bench.ops.normalise import EPSILON, factors, find_moments, pull_back, standardise
from bench.ops.pointwise import NO_ENDING, Ending, Mask, finish, pull_through
from bench.ops.sparse import Sparse, add_rows


def norm_relu_linear(
    x: Tensor,
    scale: Tensor,
    shift: Tensor,
    running: Tensor,
    weight: Tensor,
    bias: Tensor,
    activation: str = "identity",
    rate: float = 0.0,
) -> Tensor:
    """`linear(relu(standardise(x, scale, shift, running)), weight, bias, activation, rate)`."""
    if not is_fast(x, max(weight.shape)):
        return linear(standardise(x, scale, shift, running, False, "relu"), weight, bias, activation, rate)
    ending = Ending.drawn(activation, rate)
    return ending.rest(_Perceptron.apply(x, None, None, scale, shift, weight, bias, None, running, ending))


def convolve_perceptron(
    matrix: Sparse | None, x: Tensor | Sparse, first: Tensor, first_bias: Tensor, scale: Tensor,
    shift: Tensor, running: Tensor, weight: Tensor, bias: Tensor, training: bool,
    activation: str = "identity", rate: float = 0.0,
) -> Tensor:  # fmt: skip
    """`norm_relu_linear(convolve(matrix, x, first, first_bias), ...)`, as one step of autograd.

    Outside `training`, the norm takes the `running` moments.
    """
    if training and suits(matrix, x, first) and is_fast(weight, weight.shape[1]):
        ending = Ending.drawn(activation, rate)
        out = _Perceptron.apply(x, first, first_bias, scale, shift, weight, bias, matrix, running, ending)
        return ending.rest(out)
    z = convolve(matrix, x, first, first_bias)
    if training:
        return norm_relu_linear(z, scale, shift, running, weight, bias, activation, rate)
    if is_fast(z, max(weight.shape)) and not torch.is_grad_enabled():
        ending = Ending.drawn(activation, rate)
        return ending.rest(_normed(z, scale, shift, weight, bias, None, running, ending))
    hidden = F.batch_norm(z, running[0], running[1], scale, shift, eps=EPSILON).relu_()
    return linear(hidden, weight, bias, activation, rate)


def _normed(
    z: Tensor, scale: Tensor, shift: Tensor, weight: Tensor, bias: Tensor, running: Tensor | None,
    moments: Tensor | Array, ending: Ending,
) -> Tensor:  # fmt: skip
    """With `running` moments to move, the `moments` are those of z, and are filled in."""
    inputs, width = weight.shape
    run, out = _forward(inputs, width, running is not None, *ending.variant), empty(z.shape[0], width)
    run(z, scale, shift, weight, bias, running, ending.mask, moments, out)
    return out


class _Perceptron(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, first: Tensor | None, first_bias: Tensor | None, scale: Tensor, shift: Tensor,
        weight: Tensor, bias: Tensor, matrix: Sparse | None, running: Tensor, ending: Ending,
    ) -> Tensor:  # fmt: skip
        z = x if first is None else computed(x, first, first_bias, None, matrix, NO_ENDING)
        ctx.moments = np.empty(running.shape, np.float32)
        out = _normed(z, scale, shift, weight, bias, running, ctx.moments, ending)
        ctx.matrix, ctx.ending = matrix, ending
        ctx.save_for_backward(x, first, ending.kept(out), z, scale, shift, weight)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, first, out, *saved), ending = ctx.saved_tensors, ctx.ending
        grads = [*(part.new_empty(*part.shape) for part in saved), grad.new_empty(grad.shape[1])]
        run = _backward(*saved[-1].shape, *ending.variant)
        run(*saved, ctx.moments, grad, grad if out is None else out, ending.mask, *grads)
        grad_z, *later = grads
        if first is None:
            return grad_z, None, None, *later, None, None, None
        earlier = gradients(x, first, None, ctx.matrix, grad_z, (*ctx.needs_input_grad[:3], False))
        return *earlier[:3], *later, None, None, None


@kernel
def _forward(inputs: int, width: int, _training: bool, activation: int, _masked: bool) -> Kernel:
    lanes = min(inputs, SCANNED)

    def run(
        x: Array, scale: Array, shift: Array, weight: Array, bias: Array,
        running: Array, mask: Mask, moments: Array, out: Array,
    ) -> None:  # fmt: skip
        if not x.shape[1] == scale.size == shift.size == moments.size // 2 == inputs or bias.size != width:
            raise RuntimeError("the shapes of the states, the norm and the weights do not fit")
        if running is not None:
            find_moments(x, running, moments, inputs, False)
        mean, _, gain = factors(moments, scale, inputs)
        room = scratch(np.float32, BLOCK, inputs)
        for first in range(0, len(x), BLOCK):
            rows = slice(first, first + BLOCK)
            hidden = room[: len(x) - first]
            _fill_hidden(x[rows], mean, gain, shift, hidden, inputs)
            project(hidden, weight, out[rows], len(hidden), bias, False, x[rows], lanes, width)
            finish(out[rows], first * width, activation, mask, None)

    return run


@kernel
def _backward(inputs: int, width: int, activation: int, _masked: bool) -> Kernel:
    input_lanes, lanes = min(inputs, SCANNED), min(width, SCANNED)

    def run(
        x: Array, scale: Array, shift: Array, weight: Array, moments: Array, grad: Array,
        out: Array, mask: Mask, grad_x: Array, grad_scale: Array, grad_shift: Array, grad_weight: Array,
        grad_bias: Array,
    ) -> None:  # fmt: skip
        grad_weight.fill(0)
        grad_bias.fill(0)
        mean, _, gain = factors(moments, scale, inputs)
        back, room = scratch(np.float32, width, inputs), scratch(np.float32, BLOCK, inputs)
        grad_room = scratch(np.float32, BLOCK, width)
        transpose(weight, back)
        total = along = full(0, inputs)
        for first in range(0, len(x), BLOCK):
            rows = slice(first, first + BLOCK)
            hidden = room[: len(x) - first]
            _fill_hidden(x[rows], mean, gain, shift, hidden, inputs)
            pulled = grad_room[: len(hidden)]
            pull_through(grad[rows], out[rows], first * width, activation, mask, pulled)
            add_rows(pulled, grad_bias, width)
            pull(
                hidden,
                pulled,
                back,
                grad_weight,
                grad_x,
                first,
                False,
                x[rows],
                inputs,
                input_lanes,
                width,
                lanes,
            )
            for i in range(first, first + len(hidden)):
                prefetch(grad, i + BLOCK, width)
                prefetch(out, i + BLOCK, width)
                passed = where_positive(load(hidden, i - first, inputs), load(grad_x, i, inputs), 0)
                store(grad_x, i, passed)
                total += passed
                along += passed * (load(x, i, inputs) - mean)
        pull_back(x, scale, moments, total, along, grad_x, grad_scale, grad_shift, inputs, False)

    return run


@inlined
def _fill_hidden(block: Array, mean: Any, gain: Any, shift: Array, out: Array, width: int) -> None:
    offset = load(shift, 0, width)
    for i in range(len(block)):
        y = (load(block, i, width) - mean) * gain + offset
        store(out, i, where_positive(0 - y, 0, y))  # a NaN stays
