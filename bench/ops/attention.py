"""Graph attention (Veličković et al. 2018), for any number of heads."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.ops.compiling import Array, Kernel, aligned, exp_parts, is_fast, kernel
from bench.ops.lanes import fold, full, load, prefetch, repeat, store, where_positive
from bench.ops.sparse import Sparse

_SLOPE = 0.2  # of the leaky ReLU
_AHEAD = 16  # edges: z has left the cache by the backward pass


def attend(edges: Sparse, z: Tensor, vectors: Tensor, bias: Tensor, gate: Tensor | None = None) -> Tensor:
    """out_i = bias + Σ_j gate_ij · softmax_j(LeakyReLU(a·z_j + b·z_i)) · z_j, in each head.

    j runs over the non-zero entries in row i of `edges`, of which there must be one.
    Shapes: z [nodes, heads·channels]; vectors = (a, b) [2, heads, channels]; gate [edges, heads].
    """
    if is_fast(z, z.shape[1]) and (gate is None or not gate.requires_grad):  # the kernels take it as constant
        return _Attend.apply(z, vectors, bias, gate, edges)
    rows, columns = edges.pattern.rows.long(), edges.pattern.columns.long()
    z = z.view(len(z), *vectors.shape[1:])
    sent, received = (z * vectors[:, None]).sum(-1)
    scores = F.leaky_relu(sent.index_select(0, columns) + received.index_select(0, rows), _SLOPE)
    scores = scores.masked_fill(edges.values[:, None] == 0, -torch.inf)
    top = torch.full_like(sent, -torch.inf).scatter_reduce(
        0, rows[:, None].expand_as(scores), scores.detach(), "amax"
    )
    weights = (scores - top.index_select(0, rows)).exp()
    totals = torch.zeros_like(sent).index_add(0, rows, weights)
    messages = z.index_select(0, columns) * (weights if gate is None else weights * gate)[..., None]
    return (torch.zeros_like(z).index_add(0, rows, messages) / totals[..., None]).flatten(1) + bias


class _Attend(torch.autograd.Function):
    """Keeps one number for each edge and head, where the portable form keeps a whole message."""

    @staticmethod
    def forward(
        ctx: Any, z: Tensor, vectors: Tensor, bias: Tensor, gate: Tensor | None, edges: Sparse
    ) -> Tensor:
        _, heads, channels = vectors.shape
        ctx.variant, ctx.pattern = (heads, channels, gate is not None), edges.pattern
        graph = edges.pattern.arrays
        halves, out = z.new_empty(2, z.shape[0], heads), z.new_empty(*z.shape)
        # From NumPy: glibc can seldom give torch a freed block again, as aligning needs a little more room.
        weights = torch.from_numpy(np.empty((edges.values.shape[0], heads), np.float32))
        _scores(heads, channels)(*graph, edges.values, z, vectors, halves, weights)
        _weighted_means(*ctx.variant)(*graph, z, weights, gate, bias, out)
        ctx.save_for_backward(z, vectors, halves, weights, gate)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        z, vectors, halves, weights, gate = ctx.saved_tensors
        graph = ctx.pattern.arrays
        grad_z, grad_vectors = z.new_zeros(z.shape), vectors.new_empty(vectors.shape)
        _gradients(*ctx.variant)(
            *graph, z, vectors, halves, weights, gate, grad, torch.zeros_like(halves), grad_z, grad_vectors
        )
        return grad_z, grad_vectors, grad.sum(0), None, None


@kernel
def _scores(heads: int, channels: int) -> Kernel:
    """Fill `halves` with a·z and b·z, and `weights` with exp(score − the row's best score)."""
    width = heads * channels

    def run(
        starts: Array, columns: Array, kept: Array, z: Array, vectors: Array, halves: Array, weights: Array
    ) -> None:
        nodes = len(z)
        a, b = load(vectors, 0, width), load(vectors, 1, width)
        for i in range(nodes):
            store(halves, i, fold(load(z, i, width) * a, channels))
            store(halves, nodes + i, fold(load(z, i, width) * b, channels))
        for i in range(nodes):
            first, last = np.uint32(starts[i]), np.uint32(starts[i + 1])
            received, top = load(halves, nodes + i, heads), full(-np.inf, heads)
            for e in range(first, last):
                score = load(halves, columns[e], heads) + received
                score = where_positive(score, score, score * _SLOPE) + (0 if kept[e] else -np.inf)
                top = where_positive(score - top, score, top)
                store(weights, e, score)
            for e in range(first, last):
                store(weights, e, load(weights, e, heads) - top)
        flat = weights.ravel()
        for k in range(len(flat)):
            power, rest = exp_parts(flat[k])
            flat[k] = power * rest + power

    return run


@kernel
def _weighted_means(heads: int, channels: int, _gated: bool) -> Kernel:
    """Normalise `weights` in place, and sum the messages."""
    width = heads * channels

    def run(
        starts: Array, columns: Array, z: Array, weights: Array, gate: Array, bias: Array, out: Array
    ) -> None:
        for i in range(len(z)):
            first, last = np.uint32(starts[i]), np.uint32(starts[i + 1])
            total = full(0, heads)
            for e in range(first, last):
                total += load(weights, e, heads)
            scale, mean = 1 / total, load(bias, 0, width)
            for e in range(first, last):
                weight = load(weights, e, heads) * scale
                store(weights, e, weight)
                if gate is not None:
                    weight = weight * load(gate, e, heads)
                mean += repeat(weight, channels) * load(z, columns[e], width)
            store(out, i, mean)

    return run


@kernel
def _gradients(heads: int, channels: int, _gated: bool) -> Kernel:
    width = heads * channels

    def run(
        starts: Array, columns: Array, z: Array, vectors: Array, halves: Array, weights: Array, gate: Array,
        grad: Array, grad_halves: Array, grad_z: Array, grad_vectors: Array,
    ) -> None:  # fmt: skip
        nodes, degree = len(z), 0
        for i in range(nodes):
            degree = max(degree, starts[i + 1] - starts[i])
        grad_weights = aligned(degree, heads)  # of one row at a time, so it stays in the cache
        for i in range(nodes):
            first, last = np.uint32(starts[i]), np.uint32(starts[i + 1])
            g, expected = load(grad, i, width), full(0, heads)
            for e in range(first, last):  # through the sum of messages
                j, weight = columns[e], load(weights, e, heads)
                ahead = columns[min(e + _AHEAD, len(columns) - 1)]
                prefetch(z, ahead, width)
                if gate is not None:
                    weight = weight * load(gate, e, heads)
                pull = weight * fold(g * load(z, j, width), channels)
                expected += pull
                store(grad_weights, e - first, pull)
                store(grad_z, j, load(grad_z, j, width) + repeat(weight, channels) * g)
            received, grad_received = load(halves, nodes + i, heads), full(0, heads)
            for e in range(first, last):  # through the softmax and the leaky ReLU
                j = columns[e]
                pull = load(grad_weights, e - first, heads) - load(weights, e, heads) * expected
                pull = where_positive(load(halves, j, heads) + received, pull, pull * _SLOPE)
                grad_received += pull
                store(grad_halves, j, load(grad_halves, j, heads) + pull)
            store(grad_halves, nodes + i, grad_received)
        a, b = load(vectors, 0, width), load(vectors, 1, width)
        grad_a = grad_b = full(0, width)
        for i in range(nodes):  # through a·z and b·z
            pull_a = repeat(load(grad_halves, i, heads), channels)
            pull_b = repeat(load(grad_halves, nodes + i, heads), channels)
            grad_a += pull_a * load(z, i, width)
            grad_b += pull_b * load(z, i, width)
            store(grad_z, i, load(grad_z, i, width) + pull_a * a + pull_b * b)
        store(grad_vectors, 0, grad_a)
        store(grad_vectors, 1, grad_b)

    return run
