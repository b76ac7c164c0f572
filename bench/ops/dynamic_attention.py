"""The attention of GATv2 (Brody et al. 2022), for any number of heads."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.ops.attention import SLOPE, check_fit
from bench.ops.compiling import Array, Kernel, is_fast, kernel
from bench.ops.lanes import fold, full, larger, load, repeat, store, where_positive
from bench.ops.recomputing import recomputed
from bench.ops.sparse import Sparse, entries
from bench.ops.stretches import exponentiate


def attend_dynamically(
    edges: Sparse, z: Tensor, queries: Tensor, vectors: Tensor, bias: Tensor, gate: Tensor | None = None
) -> Tensor:
    """out_i = bias + Σ_j gate_ij · softmax_j(a·LeakyReLU(z_j + q_i)) · z_j, in each head.

    j runs over the non-zero entries in row i of `edges`, of which there must be one.
    Shapes: z and queries [nodes, heads·channels]; vectors [heads, channels]; gate [edges, heads].
    """
    for states in (z, queries):
        check_fit(edges, states, vectors.shape, bias, gate)
    if is_fast(z, z.shape[1]) and (gate is None or not gate.requires_grad):
        return _AttendDynamically.apply(z, queries, vectors, bias, gate, edges)
    return _dynamic_means(edges, z, queries, vectors, gate) + bias


@recomputed
def _dynamic_means(edges: Sparse, z: Tensor, queries: Tensor, vectors: Tensor, gate: Tensor | None) -> Tensor:
    rows, columns = edges.pattern.rows.long(), edges.pattern.columns.long()
    sent = z.index_select(0, columns).unflatten(1, vectors.shape)
    pairs = F.leaky_relu(sent + queries.index_select(0, rows).view_as(sent), SLOPE)
    scores = (pairs * vectors).sum(2).masked_fill(edges.values[:, None] == 0, -torch.inf)
    best = torch.segment_reduce(scores.detach(), "max", offsets=edges.pattern.starts, unsafe=True)
    weights = (scores - best.index_select(0, rows)).exp()
    weights = weights / torch.zeros_like(best).index_add(0, rows, weights).index_select(0, rows)
    messages = sent * (weights if gate is None else weights * gate)[..., None]
    return torch.zeros_like(z).index_add(0, rows, messages.flatten(1))


class _AttendDynamically(torch.autograd.Function):
    """Keeps one weight for each edge and head. The backward pass makes the pairs z_j + q_i again."""

    @staticmethod
    def forward(
        ctx: Any,
        z: Tensor,
        queries: Tensor,
        vectors: Tensor,
        bias: Tensor,
        gate: Tensor | None,
        edges: Sparse,
    ) -> Tensor:
        out, weights = z.new_empty(z.shape), z.new_empty(len(edges.values) * len(vectors))
        ctx.pattern, ctx.variant = edges.pattern, (*vectors.shape, gate is not None)
        given = z, queries, vectors, gate, weights
        _mix_pairs(*ctx.variant)(*edges.pattern.arrays, edges.values, *given, bias, out)
        ctx.save_for_backward(*given)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads = grad.new_zeros(grad.shape), grad.new_empty(grad.shape), grad.new_empty(ctx.variant[:2])
        room = torch.empty_like((saved := ctx.saved_tensors)[-1])  # only one row's worth is ever touched
        _pull_pairs(*ctx.variant)(*ctx.pattern.arrays, *saved, grad, room, *grads)
        return *grads, grad.sum(0), None, None


@kernel
def _mix_pairs(heads: int, channels: int, _gated: bool) -> Kernel:
    width = heads * channels

    def run(
        starts: Array, columns: Array, kept: Array, z: Array, queries: Array, vectors: Array, gate: Array,
        weights: Array, bias: Array, out: Array,
    ) -> None:  # fmt: skip
        for i in range(len(z)):
            edges, best = entries(starts, i), full(-np.inf, heads)
            for e in edges:
                pair = load(z, columns[e], width) + load(queries, i, width)
                score = fold(larger(pair, pair * SLOPE) * load(vectors, 0, width), channels)
                score += np.float32(0 if kept[e] else -np.inf)
                store(weights, e, score)
                best = larger(score, best)
            for e in edges:
                store(weights, e, load(weights, e, heads) - best)
        exponentiate(weights)
        for i in range(len(z)):
            edges, total = entries(starts, i), full(0, heads)
            for e in edges:
                total += load(weights, e, heads)
            share, mixed = 1 / total, load(bias, 0, width)
            for e in edges:
                weight = load(weights, e, heads) * share
                store(weights, e, weight)
                passed = weight if gate is None else weight * load(gate, e, heads)
                mixed += repeat(passed, channels) * load(z, columns[e], width)
            store(out, i, mixed)

    return run


@kernel
def _pull_pairs(heads: int, channels: int, _gated: bool) -> Kernel:
    width = heads * channels

    def run(
        starts: Array, columns: Array, z: Array, queries: Array, vectors: Array, gate: Array, weights: Array,
        grad: Array, room: Array, grad_z: Array, grad_queries: Array, grad_vectors: Array,
    ) -> None:  # fmt: skip
        grad_a = full(0, width)
        for i in range(len(z)):
            first, g, expected = starts[i], load(grad, i, width), full(0, heads)
            edges, grad_query = entries(starts, i), full(0, width)
            for e in edges:  # through the sum of messages
                j, weight = columns[e], load(weights, e, heads)
                passed = weight if gate is None else weight * load(gate, e, heads)
                store(grad_z, j, load(grad_z, j, width) + repeat(passed, channels) * g)
                pull = passed * fold(g * load(z, j, width), channels)
                store(room, np.intp(e) - first, pull)
                expected += pull
            for e in edges:  # through the softmax and the scores
                j, grad_score = (
                    columns[e],
                    load(room, np.intp(e) - first, heads) - load(weights, e, heads) * expected,
                )
                pair, outer = load(z, j, width) + load(queries, i, width), repeat(grad_score, channels)
                inner = where_positive(pair, outer, outer * SLOPE)
                grad_a += inner * pair
                grad_pair = inner * load(vectors, 0, width)
                grad_query += grad_pair
                store(grad_z, j, load(grad_z, j, width) + grad_pair)
            store(grad_queries, i, grad_query)
        store(grad_vectors, 0, grad_a)

    return run
