"""SIMD vectors for Numba, so that a kernel handles a whole row of features as one value.

`load(x, i, 64)` is row i of x in 64 float32 lanes. LLVM maps them onto whatever registers the
processor has (AVX-512, AVX2, NEON). Arithmetic works lane by lane, also with a scalar.
Lane counts must be constants when a kernel is compiled: see `compiling.kernel`.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bench.ops import processor

FUSED = ("contract",)  # allow multiply-add, but keep NaN and the order of sums
_I32 = ir.IntType(32)
literal_intrinsic: Callable[[Any], Any] = intrinsic(prefer_literal=True)


class Lanes(types.Type):
    """Its `vector` is padded to a power of two, as LLVM would carry any other through a loop as scalars."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.vector = _floats(1 << (count - 1).bit_length())
        super().__init__(f"lanes{count}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _floats(count: int) -> Any:
    return ir.VectorType(ir.FloatType(), count)


def _shuffle(builder: Any, vector: Any, order: Iterable[int | None]) -> Any:
    """A lane that is None may hold anything."""
    picks = [vector.type.count if lane is None else lane for lane in order]
    unused = ir.Constant(vector.type, ir.Undefined)
    return builder.shuffle_vector(vector, unused, ir.Constant(ir.VectorType(_I32, len(picks)), picks))


def _gathered(builder: Any, vector: Any, order: Sequence[int]) -> Any:
    """These lanes of a vector, as a value of `Lanes`."""
    return _shuffle(builder, vector, [*order, *[None] * (Lanes(len(order)).vector.count - len(order))])


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _mask(count: int) -> Any:
    """It picks `count` lanes from whole registers. None if they fill registers, or halves of one, anyway."""
    spare = -count % processor.TARGET.lanes
    if spare and count.bit_count() > 1:
        return ir.Constant(ir.VectorType(ir.IntType(1), count + spare), [1] * count + [0] * spare)
    return None


def numbers_of(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """An array's structure. Its numbers will be read as float32, so they must be."""
    if kind.dtype != types.float32:
        raise TypeError(f"the kernels take float32, not {kind.dtype}")
    return context.make_array(kind)(context, builder, value)


def read(builder: Any, pointer: Any, count: int) -> Any:
    if processor.TARGET.masks_loads and (mask := _mask(count)) is not None:
        vector = read_masked(builder, pointer, mask)
    else:
        vector = builder.load(
            builder.bitcast(pointer, _floats(count).as_pointer()), align=4, typ=_floats(count)
        )
    return _gathered(builder, vector, range(count))


def write(builder: Any, pointer: Any, vector: Any, count: int) -> None:
    if processor.TARGET.masks_stores and (mask := _mask(count)) is not None:
        padded = _shuffle(
            builder, vector, (lane if lane < count else None for lane in range(mask.type.count))
        )
        write_masked(builder, pointer, padded, mask)
    else:
        # Unfenced, a ReLU in place would store by a mask, which on a Zen 3 costs half as much as a product.
        fenced = _call(builder, f"llvm.arithmetic.fence.v{vector.type.count}f32", vector.type, vector)
        exact = _shuffle(builder, fenced, range(count))
        builder.store(exact, builder.bitcast(pointer, exact.type.as_pointer()), align=4)


def read_masked(builder: Any, pointer: Any, mask: Any) -> Any:
    zero = ir.Constant(_floats(mask.type.count), None)
    return _call(
        builder, f"llvm.masked.load.v{mask.type.count}f32.p0", zero.type, pointer, _I32(4), mask, zero
    )


def write_masked(builder: Any, pointer: Any, vector: Any, mask: Any) -> None:
    _call(
        builder, f"llvm.masked.store.v{mask.type.count}f32.p0", ir.VoidType(), vector, pointer, _I32(4), mask
    )


def fetch(builder: Any, pointer: Any, count: int) -> None:
    for offset in range(0, count, 16):
        line = builder.bitcast(builder.gep(pointer, [_I32(offset)]), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _I32(0), _I32(3), _I32(1))


def spread(builder: Any, scalar: Any, count: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, _I32(0))
    return _shuffle(builder, one, [0] * Lanes(count).vector.count)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, count: int) -> Any:
    if isinstance(kind, Lanes):
        return value
    return spread(builder, context.cast(builder, value, kind, types.float32), count)


def _row(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    array = numbers_of(context, builder, signature.args[0], arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [builder.mul(row, row.type(count))])


@literal_intrinsic
def load(_: Any, array: Any, row: Any, count: Any) -> Any:
    """Row `row` of a contiguous array, seen as rows of `count` numbers."""
    lanes = Lanes(count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return read(builder, _row(context, builder, signature, arguments, lanes.count), lanes.count)

    return lanes(array, row, count), emit


@literal_intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        write(builder, _row(context, builder, signature, arguments, lanes.count), arguments[2], lanes.count)

    return types.void(array, row, lanes), emit


@literal_intrinsic
def prefetch(_: Any, array: Any, row: Any, count: Any) -> Any:
    """Start fetching a row into the cache. It may lie past the array's end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fetch(builder, _row(context, builder, signature, arguments, count.literal_value), count.literal_value)

    return types.void(array, row, count), emit


@literal_intrinsic
def full(_: Any, value: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], value, count.literal_value)

    return Lanes(count.literal_value)(value, count), emit


@literal_intrinsic
def repeat(_: Any, lanes: Any, times: Any) -> Any:
    """Each lane `times` over: (a, b) becomes (a, a, b, b)."""
    order = [lane for lane in range(lanes.count) for _ in range(times.literal_value)]
    return Lanes(len(order))(lanes, times), lambda _, builder, __, values: _gathered(
        builder, values[0], order
    )


@literal_intrinsic
def fold(_: Any, lanes: Any, size: Any) -> Any:
    """The sum of every `size` neighbouring lanes: (a, b, c, d) becomes (a + b, c + d)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, left = _shuffle(builder, arguments[0], range(lanes.count)), size.literal_value
        while left == vector.type.count and left % 2 == 0:  # adding whole halves moves the fewest lanes
            left //= 2
            vector = builder.fadd(*(_shuffle(builder, vector, range(i, i + left)) for i in (0, left)))
        if left % 4 == 0 and vector.type.count % (4 * processor.TARGET.lanes) == 0:
            vector, left = _sums_of_four(builder, vector), left // 4
        while left > 1:
            step = left if left % 2 else 2
            parts = [
                _shuffle(builder, vector, range(first, vector.type.count, step)) for first in range(step)
            ]
            vector, left = parts[0], left // step
            for part in parts[1:]:
                vector = builder.fadd(vector, part)
        return _gathered(builder, vector, range(vector.type.count))

    return Lanes(lanes.count // size.literal_value)(lanes, size), emit


def _sums_of_four(builder: Any, vector: Any) -> Any:
    """Two rounds of sums of neighbours. They stay within 128 bits of a register, where shuffles are cheap."""
    lanes, origins = processor.TARGET.lanes, list(range(vector.type.count))
    for _ in range(2):
        pairs, quarters = range(0, vector.type.count, 2 * lanes), range(0, lanes, 4)
        firsts = [
            pair + quarter + i for pair in pairs for quarter in quarters for i in (0, 2, lanes, lanes + 2)
        ]
        vector = builder.fadd(*(_shuffle(builder, vector, [lane + i for lane in firsts]) for i in (0, 1)))
        origins = [origins[lane] for lane in firsts]
    return _shuffle(builder, vector, map(origins.index, sorted(origins)))


def _from_llvm(name: str) -> Any:
    @literal_intrinsic
    def apply(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _call(builder, f"llvm.{name}.v{lanes.vector.count}f32", lanes.vector, *arguments)

        return lanes(lanes), emit

    return apply


sqrt, rint = _from_llvm("sqrt"), _from_llvm("rint")


@literal_intrinsic
def where_positive(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b, c = (
            _as_vector(context, builder, *p, test.count) for p in zip(arguments, signature.args, strict=True)
        )
        return builder.select(builder.fcmp_ordered(">", a, ir.Constant(test.vector, None)), b, c)

    return test(test, then, otherwise), emit


@literal_intrinsic
def is_zero(_: Any, lanes: Any) -> Any:
    """Whether no bit is set. Minus zero has one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        each = _bits(builder, _shuffle(builder, arguments[0], range(lanes.count)))
        bits = _call(builder, f"llvm.vector.reduce.or.v{lanes.count}i32", _I32, each)
        return builder.icmp_unsigned("==", bits, _I32(0))

    return types.boolean(lanes), emit


def _bits(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(_I32, vector.type.count))


def larger(a: Any, b: Any) -> Any:
    """In a kernel, the maximum of each lane. It is b where either is NaN."""
    raise NotImplementedError


def _define(function: Callable[..., Any], instruction: Callable[[Any, Any, Any], Any]) -> None:
    def typer(left, right):  # type: ignore[no-untyped-def]  # Numba reads its signature
        return next((each for each in (left, right) if isinstance(each, Lanes)), None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs, count = zip(arguments, signature.args, strict=True), signature.return_type.count
        return instruction(builder, *(_as_vector(context, builder, *pair, count) for pair in pairs))

    type_callable(function)(lambda _: typer)
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(emit)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=FUSED))
_define(operator.iadd, lambda builder, a, b: builder.fadd(a, b, flags=FUSED))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=FUSED))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=FUSED))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(larger, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(
    operator.or_,
    lambda builder, a, b: builder.bitcast(builder.or_(*(_bits(builder, x) for x in (a, b))), a.type),
)
