"""An activation and the dropout after it, in one pass: on their own, or as the end of another kernel."""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from numba import types
from torch import Tensor

from bench.catalogue.settings import ACTIVATIONS, FUSED_ACTIVATIONS
from bench.errors import unknown
from bench.ops.compiling import Array, Kernel, empty, inlined, is_fast, kernel
from bench.ops.lanes import full, larger, literal_intrinsic, spread, where_positive
from bench.ops.sparse import Sparse
from bench.ops.stretches import STRETCH, counted_from, exp_minus_one, put, take

Mask = tuple[int, int, int, float]  # two random keys, the hash under which an entry drops, the others' scale
_IDENTITY, _RELU, _ELU = map(FUSED_ACTIVATIONS.index, ("identity", "relu", "elu"))


def dropout[Matrix: (Tensor, Sparse)](x: Matrix, rate: float) -> Matrix:
    """Zero each entry with probability `rate` and scale up the rest. Sparse features stay sparse."""
    if not rate:
        return x
    if isinstance(x, Sparse):
        return x.with_values(activate(x.values, "identity", rate))
    return activate(x, "identity", rate)


def activate(x: Tensor, activation: str | Callable[[Tensor], Tensor], rate: float = 0.0) -> Tensor:
    """`dropout(activation(x), rate)`, by name or as a function. Any but the identity may overwrite x."""
    if callable(activation):
        return dropout(activation(x), rate)
    if activation == "identity" and not rate:
        return x
    if activation == "relu" and not rate:
        return x.relu_()  # torch's own step of autograd is the cheaper
    if not is_fast(x):
        x = _function(activation)(x)
        return F.dropout(x, rate) if rate else x
    if activation not in FUSED_ACTIVATIONS:
        return dropout(_function(activation)(x), rate)
    step = _Activate.apply if x.requires_grad else _activated
    return step(x.contiguous(), Ending.drawn(activation, rate))


class Ending(NamedTuple):
    """The activation and the dropout that a kernel ends in. No mask is stored: its keys are hashed again."""

    activation: int  # its place among the fused ones
    mask: Mask | None
    unfused: tuple[str, float] | None = None  # what is left to do after the kernel

    @staticmethod
    def drawn(activation: str, rate: float) -> "Ending":
        if activation == "identity" and not rate:
            return NO_ENDING
        if activation not in FUSED_ACTIVATIONS:
            return Ending(_IDENTITY, None, (activation, rate))
        mask: Any = (
            (*torch.randint(2**32, (2,)).tolist(), int(rate * 2**32), 1 / (1 - rate)) if rate else None
        )
        return Ending(FUSED_ACTIVATIONS.index(activation), mask)

    @property
    def variant(self) -> tuple[int, bool]:
        return self.activation, self.mask is not None

    def rest(self, out: Tensor) -> Tensor:
        return out if self.unfused is None else activate(out, *self.unfused)

    def kept(self, out: Tensor) -> Tensor | None:
        """What `pulled` needs of the result."""
        return None if self.activation == _IDENTITY else out

    def pulled(self, grad: Tensor, kept: Tensor | None) -> Tensor:
        """The gradient before this ending, from the one after it."""
        if kept is None and self.mask is None:
            return grad
        out = empty(*grad.shape)
        _backward(*self.variant)(grad, grad if kept is None else kept, self.mask, out)
        return out


NO_ENDING = Ending(_IDENTITY, None)


def identity(x: Tensor) -> Tensor:
    return x


@functools.cache
def _function(activation: str) -> Callable[[Tensor], Tensor]:
    if activation not in ACTIVATIONS:
        raise unknown("activation", activation, ACTIVATIONS)
    return pkgutil.resolve_name(ACTIVATIONS[activation])


def _activated(x: Tensor, ending: Ending) -> Tensor:
    out = empty(*x.shape) if ending.activation == _IDENTITY else None
    _forward(*ending.variant)(x, ending.mask, out)
    return x if out is None else out


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, ending: Ending) -> Tensor:
        out, ctx.ending = _activated(x, ending), ending
        if out is x:
            ctx.mark_dirty(x)
        ctx.save_for_backward(ending.kept(out))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.ending.pulled(grad, *ctx.saved_tensors), None


@literal_intrinsic
def _survivors(_: Any, stretch: Any, place: Any, low: Any, high: Any, cut: Any) -> Any:
    """The stretch that starts at this place, with 0 where a keyed multiply-xorshift hash is under the cut."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, place, low, *more = arguments
        high, cut = (spread(builder, each, STRETCH) for each in more)
        h, words = counted_from(builder, builder.add(place, low)), cut.type
        for shift, key, factor in (
            (16, words(0), 0x21F0AAAD),
            (15, high, 0x735A2D97),
            (15, words(0), 0x9E3779B1),
        ):
            h = builder.mul(builder.xor(builder.xor(h, builder.lshr(h, words(shift))), key), words(factor))
        return builder.select(builder.icmp_unsigned(">=", h, cut), values, values.type(None))

    return stretch(stretch, *[types.uint32] * 4), emit


@inlined
def _factors(place: int, mask: Mask) -> Any:
    """0 or the scale, for each entry of the stretch at this place."""
    low, high, cut, scale = mask
    return _survivors(full(scale, STRETCH), place, low, high, cut)


@inlined
def finish(x: Array, place: int, activation: int, mask: Any, out: Any) -> None:
    """Activate and drop out, in x itself if there is no `out`. x starts at this `place` of the whole."""
    if activation == _IDENTITY and mask is None and out is None:
        return
    for start in range(0, x.size, STRETCH):
        y = take(x, start)
        if activation == _RELU:
            y = larger(0, y)
        if activation == _ELU:
            y = where_positive(0 - y, exp_minus_one(y), y)
        put(x if out is None else out, start, y if mask is None else y * _factors(place + start, mask))


@kernel
def _forward(activation: int, _masked: bool) -> Kernel:
    def run(x: Array, mask: Mask, out: Array) -> None:
        finish(x, 0, activation, mask, out)

    return run


@inlined
def pull_through(grad: Array, y: Array, place: int, activation: int, mask: Any, out: Array) -> None:
    """Store the gradient before `finish`, from the one after it and its results y."""
    for start in range(0, grad.size, STRETCH):
        if activation == _RELU:  # what is positive has not been dropped, so no hash is needed
            slope = where_positive(take(y, start), 1 if mask is None else mask[3], 0)
        else:
            slope = full(1, STRETCH) if mask is None else _factors(place + start, mask)
        if activation == _ELU:  # below zero, its slope is its value plus one
            slope = slope - larger(0, 0 - take(y, start))
        put(out, start, take(grad, start) * slope + 0)  # never minus zero, which would count as live


@kernel
def _backward(activation: int, _masked: bool) -> Kernel:
    def run(grad: Array, y: Array, mask: Mask, out: Array) -> None:
        pull_through(grad, y, 0, activation, mask, out)

    return run
