"""Dense products on one block of rows, without the columns and rows that hold only zeros.

After a ReLU, whole columns of a block are zero, and in a collapsed network nearly all are. The gradient's
rows are zero at every node that is too far from a label. A block is scanned in far less time than multiplied.
"""

from typing import Any

import numpy as np

from bench.ops.compiling import Array, inlined
from bench.ops.intrinsics import scratch
from bench.ops.lanes import full, is_zero, load, store
from bench.ops.tiles import BLOCK, multiply

SCANNED = 64  # columns at a time


@inlined
def project(
    x: Array,
    weight: Array,
    out: Array,
    rows: Any,
    start: Array,
    adding: bool,
    later: Any,
    lanes: int,
    width: int,
) -> None:
    """Set these `rows` of `out` to `x @ weight + start`, or add the product. A scan takes `lanes` of x."""
    room = scratch(np.intp, 1, SCANNED)[0]
    for first in range(0, x.shape[1], lanes):
        columns = room[: _list_live_columns(x, first, room, lanes)]
        multiply(x, weight, out, rows, columns, start, adding or first > 0, later, width)


@inlined
def pull(
    x: Array, grad: Array, back: Array, grad_weight: Array, grad_x: Any, top: int, adding: bool, later: Any,
    inputs: int, input_lanes: int, width: int, lanes: int,
) -> None:  # fmt: skip
    """Add `x.T @ grad` to `grad_weight`, unless that has no rows.

    Store or add `grad @ back` in any `grad_x`, from row `top`.
    """
    room, listed, count = scratch(np.intp, 1, SCANNED)[0], scratch(np.intp, 1, BLOCK)[0], 0
    for i in range(len(grad)):
        listed[count] = i
        count += not is_zero(load(grad, i, width))
    rows = listed[:count]
    for first in range(0, len(grad_weight) if count else 0, input_lanes):
        columns = room[: _list_live_columns(x, first, room, input_lanes)]
        multiply(x.T, grad, grad_weight, columns, rows, grad_weight, True, None, width)
    if grad_x is not None:
        zeros = scratch(np.float32, 1, inputs)
        store(zeros, 0, full(0, inputs))
        for i in range(0 if adding or count == len(grad) else len(grad)):
            store(grad_x, top + i, full(0, inputs))
        project(grad, back, grad_x[top:], rows, zeros, adding, later, lanes, inputs)


@inlined
def transpose(weight: Array, out: Array) -> None:
    for i in range(out.shape[1]):
        for j in range(out.shape[0]):
            out[j, i] = weight[i, j]


@inlined
def _list_live_columns(x: Array, first: int, room: Array, lanes: int) -> int:
    """Put into `room` those of the `lanes` columns from `first` on that hold anything, and count them."""
    left, seen, marks = min(first, x.shape[1] - lanes), full(0, lanes), scratch(np.float32, 1, lanes)
    for i in range(len(x)):
        seen = seen | load(x[i, np.uint64(left) :], 0, lanes)
    store(marks, 0, seen)
    count = np.uint64(0)
    for column in range(np.uint64(first - left), np.uint64(lanes)):
        room[count] = left + np.intp(column)
        count += np.uint64(marks[0, column] != 0)
    return int(count)
