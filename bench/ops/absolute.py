"""The absolute sum of each row of a product that is too wide to write out."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.ops.compiling import Array, Kernel, is_fast, kernel
from bench.ops.intrinsics import scratch
from bench.ops.lanes import fold, full, is_zero, larger, load, store
from bench.ops.live import BLOCK, SCANNED, project

_COLUMNS = 64  # of the product at a time, in the kernel
_ENTRIES = 2**20  # of the product at a time, in the portable form


@torch.no_grad()
def absolute_sums(x: Tensor, weight: Tensor) -> Tensor:
    """`(x @ weight).abs().sum(1)`, with no gradient. A row of zeros costs next to nothing."""
    (nodes, inputs), width = x.shape, weight.shape[1]
    sums = x.new_zeros(nodes)
    if is_fast(x, inputs) and inputs == len(weight):
        slices = F.pad(weight, (0, -width % _COLUMNS)).unflatten(1, (-1, _COLUMNS)).transpose(0, 1)
        _store_sums(inputs)(x, slices, sums)
        return sums
    for rows in x.any(1).nonzero().view(-1).split(-(-_ENTRIES // width)):
        sums[rows] = (x[rows] @ weight).abs_().sum(1)
    return sums


@kernel
def _store_sums(inputs: int) -> Kernel:
    lanes = min(inputs, SCANNED)

    def run(x: Array, slices: Array, sums: Array) -> None:
        rows, live = scratch(np.intp, 1, BLOCK)[0], scratch(np.float32, BLOCK, inputs)
        products, zeros = scratch(np.float32, BLOCK, _COLUMNS), scratch(np.float32, 1, _COLUMNS)
        totals, count = scratch(np.float32, BLOCK, _COLUMNS), 0
        store(zeros, 0, full(0, _COLUMNS))
        for node in range(len(x)):
            rows[count] = node
            store(live, count, load(x, node, inputs))
            store(totals, count, full(0, _COLUMNS))
            count += not is_zero(load(x, node, inputs))
            if count == BLOCK or node == len(x) - 1:
                for place in range(len(slices)):
                    project(live[:count], slices[place], products, count, zeros, False, None, lanes, _COLUMNS)
                    for i in range(count):
                        product = load(products, i, _COLUMNS)
                        store(totals, i, load(totals, i, _COLUMNS) + larger(product, 0 - product))
                for i in range(count):
                    store(sums, rows[i], fold(load(totals, i, _COLUMNS), _COLUMNS))
                count = 0

    return run
