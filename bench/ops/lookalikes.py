"""For each node, a mean over the nodes that it resembles but is not joined to. The cost is quadratic.

The kernels hold the weights of only one tile of pairs at a time, and use each tile for its mirror image too.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from bench.ops.compiling import Array, Kernel, inlined, is_fast, kernel
from bench.ops.intrinsics import scratch
from bench.ops.lanes import fold, full, load, store
from bench.ops.live import transpose
from bench.ops.sparse import Entries, Sparse, add_rows, entries
from bench.ops.stretches import exponentiate
from bench.ops.tiles import multiply

_TILE = 64  # nodes along each side


def lookalikes(x: Tensor, edges: Sparse, starts: Tensor | None = None) -> Tensor:
    """out_i = Σ_j softmax_j(cos(x_i, x_j)) · x_j. In a batch, graph g has the nodes from `starts[g]` on.

    j runs over the nodes of i's graph that have no non-zero entry in row i of `edges`. With none, out_i is 0.
    """
    lengths = torch.linalg.vector_norm(x, dim=1, keepdim=True)
    units = x / lengths.where(lengths > 0, 1)
    joins = edges.pattern.rows, edges.pattern.columns, edges.values != 0
    if is_fast(x, x.shape[1]) and _is_mutual(edges):
        bounds = np.array([0, len(x)], np.int32) if starts is None else starts.numpy()
        sums, totals = _PairSums.apply(x, units, edges.arrays, bounds)
    elif starts is None:  # the backward pass makes the weights again, so that only one layer's are held
        sums, totals = checkpoint(
            _within_graph, 0, x, units, *joins, use_reentrant=False, preserve_rng_state=False
        )
    else:
        sizes, counts = starts.diff().tolist(), edges.pattern.starts[starts].diff().tolist()
        pieces = x.split(sizes), units.split(sizes), *(each.split(counts) for each in joins)
        sums, totals = map(torch.cat, zip(*map(_within_graph, starts.tolist(), *pieces), strict=True))
    return sums / totals.where(totals > 0, 1)[:, None]


def _within_graph(
    first: int, x: Tensor, units: Tensor, rows: Tensor, columns: Tensor, kept: Tensor
) -> tuple[Tensor, Tensor]:
    joined = kept.new_zeros(len(x), len(x)).index_put_((rows - first, columns - first), kept)
    weights = (units @ units.T).masked_fill_(joined, -torch.inf).exp_()
    return weights @ x, weights.sum(1)


def _is_mutual(edges: Sparse) -> bool:
    return all(map(np.array_equal, edges.arrays, edges.mirrored_arrays))


class _PairSums(torch.autograd.Function):
    """Σ_j w_ij x_j and Σ_j w_ij, with w_ij = exp(u_i·u_j − 1)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, units: Tensor, edges: Entries, bounds: Array) -> tuple[Tensor, Tensor]:
        sums, totals, ctx.graphs = x.new_zeros(x.shape), x.new_zeros(len(x) + _TILE), (edges, bounds)
        _sum_pairs(x.shape[1])(*ctx.graphs, x, units, sums, totals)
        ctx.save_for_backward(x, units)
        return sums, totals[: len(x)].clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor, grad_totals: Tensor) -> tuple[Tensor | None, ...]:
        grads = grad.new_zeros(grad.shape), grad.new_zeros(grad.shape)
        padded = torch.cat([grad_totals, grad.new_zeros(_TILE)])
        _pull_pair_sums(grad.shape[1])(*ctx.graphs, *ctx.saved_tensors, grad, padded, *grads)
        return *grads, None, None


@kernel
def _sum_pairs(width: int) -> Kernel:
    def run(edges: Entries, bounds: Array, x: Array, units: Array, sums: Array, totals: Array) -> None:
        weights, across = scratch(np.float32, _TILE, _TILE), scratch(np.float32, width, _TILE)
        for graph in range(len(bounds) - 1):
            end = bounds[graph + 1]
            for left in range(bounds[graph], end, _TILE):
                columns = slice(left, min(left + _TILE, end))
                _stand_up(units[columns], across)
                for top in range(left, end, _TILE):
                    rows = slice(top, min(top + _TILE, end))
                    _weigh_tile(edges, units, across, rows, columns, weights)
                    _add_products(weights, x, rows, columns, sums, width)
                    for i in range(top, rows.stop):
                        store(totals, i, load(totals, i, 1) + fold(load(weights, i - top, _TILE), _TILE))
                    if top != left:
                        add_rows(weights[: rows.stop - top], totals[left:], _TILE)

    return run


@kernel
def _pull_pair_sums(width: int) -> Kernel:
    def run(
        edges: Entries, bounds: Array, x: Array, units: Array,
        grad: Array, grad_totals: Array, grad_x: Array, grad_units: Array,
    ) -> None:  # fmt: skip
        weights, pulls = scratch(np.float32, _TILE, _TILE), scratch(np.float32, _TILE, _TILE)
        units_across, x_across = scratch(np.float32, width, _TILE), scratch(np.float32, width, _TILE)
        grad_across = scratch(np.float32, width, _TILE)
        for graph in range(len(bounds) - 1):
            end = bounds[graph + 1]
            for left in range(bounds[graph], end, _TILE):
                columns, theirs = slice(left, min(left + _TILE, end)), grad_totals[left:]
                _stand_up(units[columns], units_across)
                _stand_up(x[columns], x_across)
                _stand_up(grad[columns], grad_across)
                for top in range(left, end, _TILE):
                    rows, height = slice(top, min(top + _TILE, end)), min(_TILE, end - top)
                    _weigh_tile(edges, units, units_across, rows, columns, weights)
                    _add_products(weights, grad, rows, columns, grad_x, width)
                    # A pair's cosine gets the gradients of both its weights, w_ij and w_ji.
                    multiply(grad[rows], x_across, pulls, height, width, theirs, False, None, _TILE)
                    multiply(x[rows], grad_across, pulls, height, width, theirs, True, None, _TILE)
                    for i in range(height):
                        both = load(pulls, i, _TILE) + grad_totals[top + i]
                        store(pulls, i, both * load(weights, i, _TILE))
                    _add_products(pulls, units, rows, columns, grad_units, width)

    return run


@inlined
def _stand_up(x: Array, across: Array) -> None:
    """Make x's rows the first columns of `across`, and the others 0."""
    for i in range(len(across)):
        store(across, i, full(0, _TILE))
    transpose(x, across[:, : len(x)])


@inlined
def _weigh_tile(edges: Entries, units: Array, across: Array, rows: Any, columns: Any, weights: Array) -> None:
    """The weights are 0 for joined pairs, and in the columns beyond the graph."""
    (starts, senders, values), height, start = edges, rows.stop - rows.start, scratch(np.float32, 1, _TILE)
    for j in range(_TILE):
        start[0, j] = -1 if columns.start + j < columns.stop else -np.inf
    multiply(units[rows], across, weights, height, len(across), start, False, None, _TILE)
    exponentiate(weights[:height])
    for i in range(rows.start, rows.stop):
        for e in entries(starts, i):
            if np.uint64(senders[e] - columns.start) < np.uint64(_TILE) and values[e]:
                weights[i - rows.start, senders[e] - columns.start] = 0


@inlined
def _add_products(tile: Array, x: Array, rows: Any, columns: Any, out: Array, width: int) -> None:
    """Add `tile @ x[columns]` to `out[rows]`, and off the diagonal the mirror image of that."""
    height, length = rows.stop - rows.start, columns.stop - columns.start
    multiply(tile, x[columns], out[rows], height, length, out, True, None, width)
    if rows.start != columns.start:
        multiply(tile.T, x[rows], out[columns], length, height, out, True, None, width)
