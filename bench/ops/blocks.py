"""Cut some diagonal blocks out of a block-diagonal matrix: the graphs of a mini-batch."""

import numpy as np
import torch
from torch import Tensor

from bench.ops.compiling import Array, Kernel, kernel
from bench.ops.sparse import Pattern, Sparse


def take_blocks(
    whole: Sparse, first: np.ndarray, end: np.ndarray, device: str
) -> tuple[Sparse, Tensor, Tensor]:
    """The blocks of rows `first[b]` to `end[b]`, with the rows and the entries of `whole` that they hold.

    `whole` is on the CPU, where the cut is made, and the results are on `device`.
    """
    offsets = whole.pattern.arrays[0]
    size, count = (end - first).sum(), (offsets[end] - offsets[first]).sum()
    rows, starts = torch.empty(size, dtype=torch.int32), torch.zeros(2, size + 1, dtype=torch.int32)
    by_entry = torch.empty(4, count, dtype=torch.int32)
    _cut()(*whole.pattern.arrays, *whole.mirror.arrays, whole.order, first, end, rows, starts, by_entry)
    values = whole.values.index_select(0, by_entry[0]).to(device)
    starts, (entries, columns, mirror_columns, order) = starts.to(device), by_entry.to(device)
    blocks = Sparse(Pattern(starts[0], columns), values, Pattern(starts[1], mirror_columns), order)
    return blocks, rows.to(device), entries


@kernel
def _cut() -> Kernel:
    def run(
        starts: Array, columns: Array, mirror_starts: Array, mirror_columns: Array, order: Array,
        first: Array, end: Array, rows: Array, new_starts: Array, by_entry: Array,
    ) -> None:  # fmt: skip
        row = 0
        for block in range(len(first)):  # a block has the same range of entries in the transpose
            low, high = starts[first[block]], starts[end[block]]
            row_shift, shift = row - first[block], new_starts[0, row] - low
            for i in range(first[block], end[block]):
                rows[row] = i
                row += 1
                new_starts[0, row], new_starts[1, row] = starts[i + 1] + shift, mirror_starts[i + 1] + shift
            for e in range(np.uint32(low), np.uint32(high)):
                place = np.uint32(e + shift)
                by_entry[0, place], by_entry[3, place] = e, order[e] + shift
                by_entry[1, place], by_entry[2, place] = columns[e] + row_shift, mirror_columns[e] + row_shift

    return run
