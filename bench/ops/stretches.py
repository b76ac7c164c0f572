"""Entry-by-entry work on a contiguous array of any shape, a stretch of four registers at a time.

Left to itself, LLVM takes a long formula one register at a time, and the processor then waits for each step's
result.
"""

from typing import Any

from llvmlite import ir
from numba import types

from bench.ops import processor
from bench.ops.compiling import Array, inlined
from bench.ops.lanes import (
    Lanes,
    larger,
    literal_intrinsic,
    numbers_of,
    read,
    read_masked,
    rint,
    spread,
    write,
    write_masked,
)

STRETCH = 4 * processor.TARGET.lanes


@literal_intrinsic
def take(_: Any, array: Any, start: Any) -> Any:
    """The stretch from entry `start` on. It is 0 beyond the array's end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, is_whole, within = _located(context, builder, signature, arguments)
        with builder.if_else(is_whole, likely=True) as (whole, last):
            with whole:
                found = [(read(builder, pointer, STRETCH), builder.block)]
            with last:
                found.append((read_masked(builder, pointer, within), builder.block))
        stretch = builder.phi(found[0][0].type)
        for value, block in found:
            stretch.add_incoming(value, block)
        return stretch

    return Lanes(STRETCH)(array, types.intp), emit


@literal_intrinsic
def put(_: Any, array: Any, start: Any, stretch: Any) -> Any:
    """Store the stretch from entry `start` on, as far as the array goes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, is_whole, within = _located(context, builder, signature, arguments)
        with builder.if_else(is_whole, likely=True) as (whole, last):
            with whole:
                write(builder, pointer, arguments[2], STRETCH)
            with last:
                write_masked(builder, pointer, arguments[2], within)

    return types.void(array, types.intp, stretch), emit


def counted_from(builder: Any, first: Any) -> Any:
    """A stretch of the whole numbers from this one on."""
    steps = ir.Constant(ir.VectorType(first.type, STRETCH), list(range(STRETCH)))
    return builder.add(spread(builder, first, STRETCH), steps)


def _located(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """A stretch's address, whether the array holds all of it, and otherwise which of its lanes."""
    array, start = numbers_of(context, builder, signature.args[0], arguments[0]), arguments[1]
    left, word = builder.sub(array.nitems, start), ir.IntType(32)
    lanes, end = counted_from(builder, word(0)), spread(builder, builder.trunc(left, word), STRETCH)
    is_whole = builder.icmp_signed(">=", left, left.type(STRETCH))
    return builder.gep(array.data, [start]), is_whole, builder.icmp_signed("<", lanes, end)


@inlined
def exponentiate(x: Array) -> None:
    """Replace each entry, which is at most 0, by its exponential."""
    for start in range(0, x.size, STRETCH):
        power, rest = _exp_parts(take(x, start))
        put(x, start, power * rest + power)


@inlined
def exp_minus_one(x: Any) -> Any:
    """For lanes that are at most 0. It stays exact near 0."""
    power, rest = _exp_parts(x)
    return power * rest + (power - 1)


@inlined
def _exp_parts(x: Any) -> tuple[Any, Any]:
    """(s, r) with exp(x) = s·(1 + r), to float32 precision."""
    x = larger(-88, x)  # there s is exactly 0
    n = rint(x * 1.442695041)
    t = x - n * 0.693359375 + n * 2.12194440e-4  # ln 2 in two parts
    tail = 1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040)))
    return _two_to(n), t + t * t * (1 / 2 + t * (1 / 6 + t * tail))


@literal_intrinsic
def _two_to(_: Any, whole: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), whole.vector.count)
        exponents = builder.add(builder.fptosi(arguments[0], words), words(127))
        return builder.bitcast(builder.shl(exponents, words(23)), whole.vector)

    return whole(whole), emit
