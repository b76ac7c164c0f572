"""Graph attention (Veličković et al. 2018), for any number of heads."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.ops.compiling import Array, Kernel, empty, inlined, is_fast, kernel
from bench.ops.intrinsics import keep_rolled, scratch
from bench.ops.lanes import fold, full, is_zero, larger, load, prefetch, repeat, store, where_positive
from bench.ops.pointwise import Ending, Mask, activate, finish, pull_through
from bench.ops.recomputing import recomputed
from bench.ops.sparse import Sparse, add_rows, entries
from bench.ops.stretches import exponentiate
from bench.ops.tiles import BLOCK

SLOPE = 0.2  # of the leaky ReLU
_AHEAD = 24  # edges: z has left the cache by the backward pass


def attend(
    edges: Sparse,
    z: Tensor,
    vectors: Tensor,
    bias: Tensor,
    gate: Tensor | None = None,
    activation: str = "identity",
    rate: float = 0.0,
) -> Tensor:
    """out_i = bias + Σ_j gate_ij · softmax_j(LeakyReLU(a·z_j + b·z_i)) · z_j, in each head.

    j runs over the non-zero entries in row i of `edges`, of which there must be one. `activate` follows.
    Shapes: z [nodes, heads·channels]; vectors = (a, b) [2, heads, channels]; gate [edges, heads].
    """
    check_fit(edges, z, vectors.shape[1:], bias, gate)
    if is_fast(z, z.shape[1]) and (gate is None or not gate.requires_grad):  # the kernels take it as constant
        given = z, vectors, bias, gate, edges, (ending := Ending.drawn(activation, rate))
        return ending.rest(_Attend.apply(*given) if torch.is_grad_enabled() else _attended(*given)[0])
    return activate(_attention_means(edges, z, vectors, gate) + bias, activation, rate)


def check_fit(edges: Sparse, z: Tensor, shape: torch.Size, bias: Tensor, gate: Tensor | None) -> None:
    """`shape` is that of an attention vector: [heads, channels]."""
    (nodes, width), (heads, channels) = z.shape, shape
    fits = edges.shape == (nodes, nodes) and width == heads * channels == bias.numel()
    if not fits or (gate is not None and gate.shape != (edges.values.shape[0], heads)):
        raise RuntimeError(
            "the shapes of the edges, the states, the vectors, the bias and the gate do not fit"
        )


@recomputed
def _attention_means(edges: Sparse, z: Tensor, vectors: Tensor, gate: Tensor | None) -> Tensor:
    rows, columns = edges.pattern.rows.long(), edges.pattern.columns.long()
    z = z.view(len(z), *vectors.shape[1:])
    sent, received = (z * vectors[:, None]).sum(-1)
    scores = F.leaky_relu(sent.index_select(0, columns) + received.index_select(0, rows), SLOPE)
    scores = scores.masked_fill(edges.values[:, None] == 0, -torch.inf)
    top = torch.full_like(sent, -torch.inf).scatter_reduce(
        0, rows[:, None].expand_as(scores), scores.detach(), "amax"
    )
    weights = (scores - top.index_select(0, rows)).exp()
    totals = torch.zeros_like(sent).index_add(0, rows, weights)
    messages = z.index_select(0, columns) * (weights if gate is None else weights * gate)[..., None]
    return (torch.zeros_like(z).index_add(0, rows, messages) / totals[..., None]).flatten(1)


def _attended(
    z: Tensor, vectors: Tensor, bias: Tensor, gate: Tensor | None, edges: Sparse, ending: Ending
) -> tuple[Tensor, Tensor]:
    _, heads, channels = vectors.shape
    terms, out = z.new_empty(4, z.shape[0], heads), empty(*z.shape)
    run = _forward(heads, channels, gate is not None, *ending.variant)
    run(
        *edges.pattern.arrays,
        edges.values,
        z,
        vectors,
        bias,
        gate,
        ending.mask,
        _room(edges, heads),
        terms,
        out,
    )
    return out, terms


def _room(edges: Sparse, heads: int) -> Array:
    """For a number of each head on the edges of a block. Only its start is ever touched."""
    return np.empty((len(edges.pattern.arrays[1]), heads), np.float32)


class _Attend(torch.autograd.Function):
    """Keeps four `terms` for each node and head: a·z, b·z, the row's best score and 1 / the softmax's sum.

    The weights of the edges exist only for a block of rows, and the backward pass computes them again.
    """

    @staticmethod
    def forward(
        ctx: Any, z: Tensor, vectors: Tensor, bias: Tensor, gate: Tensor | None, edges: Sparse, ending: Ending
    ) -> Tensor:
        out, terms = _attended(z, vectors, bias, gate, edges, ending)
        ctx.edges, ctx.ending = edges, ending
        ctx.save_for_backward(z, vectors, terms, gate, ending.kept(out))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (z, vectors, terms, gate, out), edges, ending = ctx.saved_tensors, ctx.edges, ctx.ending
        _, heads, channels = vectors.shape
        grads = empty(*z.shape), z.new_empty(2, heads, channels), z.new_empty(heads * channels)
        rooms = _room(edges, heads), _room(edges, heads), np.empty((2, z.shape[0], heads), np.float32)
        run = _backward(heads, channels, gate is not None, *ending.variant)
        given = z, vectors, terms, gate, grad, grad if out is None else out, ending.mask
        run(*edges.pattern.arrays, edges.values, *given, *rooms, *grads)
        return *grads, None, None, None


@kernel
def _forward(heads: int, channels: int, _gated: bool, activation: int, _masked: bool) -> Kernel:
    width = heads * channels

    def run(
        starts: Array, columns: Array, kept: Array, z: Array, vectors: Array, bias: Array, gate: Array,
        mask: Mask, weights: Array, terms: Array, out: Array,
    ) -> None:  # fmt: skip
        sent, received, best, shares = terms[0], terms[1], terms[2], terms[3]
        for i in range(len(z)):
            store(sent, i, fold(load(z, i, width) * load(vectors, 0, width), channels))
            store(received, i, fold(load(z, i, width) * load(vectors, 1, width), channels))
        for first in range(0, len(z), BLOCK):
            end, base = min(first + BLOCK, len(z)), starts[first]
            for i in range(first, end):
                top = full(-np.inf, heads)
                for e in entries(starts, i):
                    keep_rolled()
                    top = larger(_sent(sent, columns, kept, e, heads), top)
                store(best, i, _leaky(top + load(received, i, heads)))
            _weigh(starts, columns, kept, terms, first, end, weights, heads)
            for i in range(first, end):
                prefetch(out, i + BLOCK, width)
                total, mean = full(0, heads), full(0, width)
                for e in entries(starts, i):
                    keep_rolled()
                    weight = load(weights, e - base, heads)
                    total += weight
                    if gate is not None:
                        weight = weight * load(gate, e, heads)
                    mean += repeat(weight, channels) * load(z, columns[e], width)
                share = 1 / total
                store(shares, i, share)
                store(out, i, mean * repeat(share, channels) + load(bias, 0, width))
            finish(out[first:end], first * width, activation, mask, None)

    return run


@kernel
def _backward(heads: int, channels: int, _gated: bool, activation: int, _masked: bool) -> Kernel:
    width = heads * channels

    def run(
        starts: Array, columns: Array, kept: Array, z: Array, vectors: Array, terms: Array, gate: Array,
        grad: Array, out: Array, mask: Mask, weights: Array, pulls: Array, grad_terms: Array,
        grad_z: Array, grad_vectors: Array, grad_bias: Array,
    ) -> None:  # fmt: skip
        sent, received, shares, room = terms[0], terms[1], terms[3], scratch(np.float32, BLOCK, width)
        grad_sent, grad_received = grad_terms[0], grad_terms[1]
        for i in range(len(z)):
            prefetch(sent, i, heads)
            store(grad_z, i, full(0, width))
        grad_terms.fill(0)
        grad_bias.fill(0)
        for first in range(0, len(z), BLOCK):
            end, base = min(first + BLOCK, len(z)), starts[first]
            pull_through(grad[first:end], out[first:end], first * width, activation, mask, room)
            add_rows(room[: end - first], grad_bias, width)
            _weigh(starts, columns, kept, terms, first, end, weights, heads)
            for i in range(first, end):
                prefetch(grad, i + BLOCK, width)
                prefetch(out, i + BLOCK, width)
                g, share = load(room, i - first, width), load(shares, i, heads)
                if is_zero(g):
                    continue
                g, expected = g * repeat(share, channels), full(0, heads)
                for e in entries(starts, i):  # through the sum of messages
                    keep_rolled()
                    prefetch(z, columns[min(e + _AHEAD, len(columns) - 1)], width)
                    j, weight = columns[e], load(weights, e - base, heads)
                    if gate is not None:
                        weight = weight * load(gate, e, heads)
                    pull = weight * fold(g * load(z, j, width), channels)
                    expected += pull
                    store(pulls, e - base, pull)
                    store(grad_z, j, load(grad_z, j, width) + repeat(weight, channels) * g)
                expected, own, total = expected * share, load(received, i, heads), full(0, heads)
                for e in entries(starts, i):  # through the softmax and the leaky ReLU
                    keep_rolled()
                    j = columns[e]
                    pull = load(pulls, e - base, heads) - load(weights, e - base, heads) * expected
                    pull = where_positive(load(sent, j, heads) + own, pull, pull * SLOPE)
                    total += pull
                    store(grad_sent, j, load(grad_sent, j, heads) + pull)
                store(grad_received, i, total)
        a, b = load(vectors, 0, width), load(vectors, 1, width)
        grad_a = grad_b = full(0, width)
        for i in range(len(z)):  # through a·z and b·z
            pull_a = repeat(load(grad_sent, i, heads), channels)
            pull_b = repeat(load(grad_received, i, heads), channels)
            grad_a += pull_a * load(z, i, width)
            grad_b += pull_b * load(z, i, width)
            store(grad_z, i, load(grad_z, i, width) + pull_a * a + pull_b * b)
        store(grad_vectors, 0, grad_a)
        store(grad_vectors, 1, grad_b)

    return run


@inlined
def _weigh(
    starts: Array, columns: Array, kept: Array, terms: Array, first: int, end: int, weights: Array, heads: int
) -> None:
    """Fill `weights` with exp(score − the row's best score), for the edges of these rows."""
    sent, base = terms[0], starts[first]
    for i in range(first, end):
        own, top = load(terms[1], i, heads), load(terms[2], i, heads)
        for e in entries(starts, i):
            keep_rolled()
            store(weights, e - base, _leaky(_sent(sent, columns, kept, e, heads) + own) - top)
    exponentiate(weights[: starts[end] - base])


@inlined
def _sent(sent: Array, columns: Array, kept: Array, e: int, heads: int) -> Any:
    return load(sent, columns[e], heads) + np.float32(0 if kept[e] else -np.inf)


@inlined
def _leaky(x: Any) -> Any:
    return larger(x, x * SLOPE)
