"""SIMD vectors for Numba, so that a kernel handles a whole row of features as one value.

`load(x, i, 64)` is row i of x in 64 float32 lanes. LLVM maps them onto whatever registers the
processor has (AVX-512, AVX2, NEON). Arithmetic works lane by lane, also with a scalar.
Lane counts must be constants when a kernel is compiled: see `compiling.kernel`.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_FUSED = ("contract",)  # allow multiply-add, but keep NaN and the order of sums
_intrinsic: Callable[[Any], Any] = intrinsic(prefer_literal=True)


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        self.vector = ir.VectorType(ir.FloatType(), count)
        super().__init__(f"lanes{count}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _shuffle(builder: Any, vector: Any, order: Iterable[int]) -> Any:
    picks = list(order)
    return builder.shuffle_vector(
        vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    )


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, count: int) -> Any:
    if isinstance(kind, Lanes):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.Constant(Lanes(1).vector, None), scalar, ir.IntType(32)(0))
    return _shuffle(builder, single, [0] * count)


def _row(context: Any, builder: Any, signature: Any, arguments: Any, lanes: Lanes) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    first = builder.gep(array.data, [builder.mul(row, row.type(lanes.count))])
    return builder.bitcast(first, lanes.vector.as_pointer())


@_intrinsic
def load(_: Any, array: Any, row: Any, count: Any) -> Any:
    """Row `row` of a contiguous array, seen as rows of `count` numbers."""
    lanes = Lanes(count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, signature, arguments, lanes), align=4, typ=lanes.vector)

    return lanes(array, row, count), emit


@_intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row(context, builder, signature, arguments, lanes), align=4)

    return types.void(array, row, lanes), emit


@_intrinsic
def prefetch(_: Any, array: Any, row: Any, count: Any) -> Any:
    """Start fetching a row into the cache. It may lie past the array's end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        i32, row = ir.IntType(32), _row(context, builder, signature, arguments, Lanes(count.literal_value))
        first = builder.bitcast(row, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, i32, i32, i32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, 4 * count.literal_value, 64):
            builder.call(hint, [builder.gep(first, [i32(offset)]), i32(0), i32(2), i32(1)])

    return types.void(array, row, count), emit


@_intrinsic
def full(_: Any, value: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], value, count.literal_value)

    return Lanes(count.literal_value)(value, count), emit


@_intrinsic
def repeat(_: Any, lanes: Any, times: Any) -> Any:
    """Each lane `times` over: (a, b) becomes (a, a, b, b)."""
    order = [lane for lane in range(lanes.count) for _ in range(times.literal_value)]
    return Lanes(len(order))(lanes, times), lambda _, builder, __, values: _shuffle(builder, values[0], order)


@_intrinsic
def fold(_: Any, lanes: Any, size: Any) -> Any:
    """The sum of every `size` neighbouring lanes: (a, b, c, d) becomes (a + b, c + d)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, left = arguments[0], size.literal_value
        while left > 1:
            step = left if left % 2 else 2
            parts = [
                _shuffle(builder, vector, range(first, vector.type.count, step)) for first in range(step)
            ]
            vector, left = parts[0], left // step
            for part in parts[1:]:
                vector = builder.fadd(vector, part)
        return vector

    return Lanes(lanes.count // size.literal_value)(lanes, size), emit


@_intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(lanes.vector, [lanes.vector])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{lanes.count}f32"), arguments
        )

    return lanes(lanes), emit


@_intrinsic
def where_positive(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b, c = (
            _as_vector(context, builder, *p, test.count) for p in zip(arguments, signature.args, strict=True)
        )
        return builder.select(builder.fcmp_ordered(">", a, ir.Constant(test.vector, None)), b, c)

    return test(test, then, otherwise), emit


def _define(function: Callable[..., Any], instruction: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Lanes) else right

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return instruction(builder, *(_as_vector(context, builder, *pair, lanes.count) for pair in pairs))

        return lanes(left, right), emit

    @overload(function)
    def on_lanes(left, right):  # type: ignore[no-untyped-def]  # Numba wants it to match the lambda
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: apply(left, right)
        return None


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define(operator.iadd, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
