"""A layer's dense products, with the sparse product before them and the activation after, as one primitive.

The libraries fall short on a tall matrix of node states and a small one of weights, and they take each step
over the whole matrix. Here a block of rows takes all the steps while it is in the nearest cache.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.ops.compiling import MAX_LANES, Array, Kernel, empty, is_fast, kernel
from bench.ops.intrinsics import scratch
from bench.ops.live import BLOCK, SCANNED, project, pull, transpose
from bench.ops.pointwise import Ending, Mask, activate, finish
from bench.ops.sparse import Sparse, add_rows, sum_rows


def linear(
    x: Tensor | Sparse,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str = "identity",
    rate: float = 0.0,
) -> Tensor:
    """`activate(x @ weight + bias, activation, rate)`, for x [nodes, in] and weight [in, out]."""
    return convolve(None, x, weight, bias, None, activation, rate)


def convolve(
    matrix: Sparse | None,
    x: Tensor | Sparse,
    weight: Tensor,
    bias: Tensor | None,
    root: Tensor | None = None,
    activation: str = "identity",
    rate: float = 0.0,
) -> Tensor:
    """`activate(matrix @ x @ weight + x @ root + bias, activation, rate)`.

    The matrix may be anything that has a `times`, or None for the identity. It acts on the narrower side of
    the weight.
    """
    if suits(matrix, x, weight):
        ending, step = Ending.drawn(activation, rate), _Fused.apply if torch.is_grad_enabled() else computed
        return ending.rest(step(x, weight, bias, root, matrix, ending))  # type: ignore[arg-type]
    plus = bias if root is None else linear(x, root, bias)
    if matrix is not None:
        out = matrix.times(linear(x, weight), plus)
    elif isinstance(x, Sparse):
        out = x.times(weight, plus)
    else:
        out = x @ weight if plus is None else torch.addmm(plus, x, weight)
    return activate(out, activation, rate)


def suits(matrix: Any, x: Any, weight: Tensor) -> bool:
    """Whether the kernels take this convolution as a whole."""
    inputs, width = weight.shape
    if not (isinstance(x, Tensor) and x.ndim == 2 and inputs and is_fast(x, width)):
        return False
    fixed = isinstance(matrix, Sparse) and not matrix.values.requires_grad
    return matrix is None or (fixed and matrix.is_square and inputs <= width)


def computed(
    x: Tensor, weight: Tensor, bias: Tensor | None, root: Tensor | None, matrix: Sparse | None, ending: Ending
) -> Tensor:
    inputs, width = weight.shape
    out = empty(x.shape[0], width)
    entries = None if matrix is None else matrix.arrays
    run = _forward(
        min(inputs, SCANNED), 0 if matrix is None else inputs, width, root is not None, *ending.variant
    )
    run(entries, x, weight, _ZEROS[:width] if bias is None else bias, root, ending.mask, out)
    return out


_ZEROS = np.zeros(MAX_LANES, np.float32)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        root: Tensor | None,
        matrix: Sparse | None,
        ending: Ending,
    ) -> Tensor:
        out = computed(x, weight, bias, root, matrix, ending)
        ctx.matrix, ctx.ending = matrix, ending
        ctx.save_for_backward(x, weight, root, ending.kept(out))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, root, out = ctx.saved_tensors
        needs = ctx.needs_input_grad[:4]
        return *gradients(x, weight, root, ctx.matrix, ctx.ending.pulled(grad, out), needs), None, None


def gradients(
    x: Tensor, weight: Tensor, root: Tensor | None, matrix: Sparse | None, grad: Tensor, needs: Sequence[bool]
) -> list[Tensor | None]:
    """Of x, the weight, the bias and the root in `computed`, from the gradient before its ending.

    `needs` says which of the four are wanted. The others are None.
    """
    (inputs, width), (needs_x, needs_weight, _, needs_root) = weight.shape, needs
    grad_weight, grad_bias = x.new_empty(inputs * needs_weight, width), x.new_empty(width)
    grad_root = None if root is None else x.new_empty(inputs * needs_root, width)
    grad_x = empty(*x.shape) if needs_x and inputs <= MAX_LANES else None
    entries = None if matrix is None else matrix.mirrored_arrays
    pulled = 0 if grad_x is None else inputs
    run = _backward(min(inputs, SCANNED), pulled, width, matrix is not None, root is not None)
    run(entries, x, weight, root, grad, grad_x, grad_weight, grad_bias, grad_root)
    if needs_x and grad_x is None:  # so there is no matrix
        grad_x = grad @ (weight if root is None else weight + root).T
    grads = grad_x, grad_weight, grad_bias, grad_root
    return [each if needed else None for each, needed in zip(grads, needs, strict=True)]


@kernel
def _forward(lanes: int, gathered: int, width: int, _rooted: bool, activation: int, _masked: bool) -> Kernel:
    def run(entries: Any, x: Array, weight: Array, bias: Array, root: Any, mask: Mask, out: Array) -> None:
        fits = (
            x.shape[1] == len(weight) and bias.size == width and (root is None or root.shape == weight.shape)
        )
        if not fits or (entries is not None and len(entries[0]) != len(x) + 1):
            raise RuntimeError("the shapes of the states, the weights, the bias and the matrix do not fit")
        room = scratch(np.float32, BLOCK, gathered)
        for first in range(0, len(x), BLOCK):
            sent = own = x[first : first + BLOCK]
            results = out[first : first + BLOCK]
            if entries is not None:
                sent = room[: len(own)]
                sum_rows(entries, first, x, None, sent, gathered)
            project(sent, weight, results, len(own), bias, False, own, lanes, width)
            if root is not None:
                project(own, root, results, len(own), bias, True, None, lanes, width)
            finish(results, first * width, activation, mask, None)

    return run


@kernel
def _backward(input_lanes: int, inputs: int, width: int, _gathered: bool, _rooted: bool) -> Kernel:
    lanes = min(width, SCANNED)

    def run(
        entries: Any, x: Array, weight: Array, root: Any, grad: Array,
        grad_x: Any, grad_weight: Array, grad_bias: Array, grad_root: Any,
    ) -> None:  # fmt: skip
        room, back = scratch(np.float32, BLOCK, width), scratch(np.float32, width, inputs)
        transpose(weight, back)
        grad_weight.fill(0)
        grad_bias.fill(0)
        if root is not None:
            root_back = scratch(np.float32, width, inputs)
            transpose(root, root_back)
            grad_root.fill(0)
        for first in range(0, len(x), BLOCK):
            block = x[first : first + BLOCK]
            received = own = grad[first : first + BLOCK]
            add_rows(own, grad_bias, width)
            if entries is not None:
                received = room[: len(own)]
                sum_rows(entries, first, grad, None, received, width)
            pull(
                block,
                received,
                back,
                grad_weight,
                grad_x,
                first,
                False,
                block,
                inputs,
                input_lanes,
                width,
                lanes,
            )
            if root is not None:
                pull(
                    block,
                    own,
                    root_back,
                    grad_root,
                    grad_x,
                    first,
                    True,
                    None,
                    inputs,
                    input_lanes,
                    width,
                    lanes,
                )

    return run
