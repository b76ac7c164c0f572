"""The Weisfeiler-Lehman test: what k rounds of message passing can tell apart at best.

Each round recolours a node by its own colour and the multiset of its neighbours' colours. Two graphs are
told apart once their multisets of colours differ. Edge weights and edge features are not read.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp

from bench.data import Dataset
from bench.errors import InputError
from bench.measures.signal import as_array
from bench.measures.topology import as_topology


def refine(graph: Any, x: Any = None) -> Iterator[np.ndarray]:
    """Yield the nodes' colours after 0, 1, 2... rounds, until a round would change nothing.

    Nodes start with one colour, or with one for each distinct row (or value) of `x`.
    """
    adjacency, colours = _coloured(graph, x)
    while True:
        yield colours
        neighbours = _multisets(colours[adjacency.indices], adjacency.indptr)
        refined = _number_rows(np.column_stack([colours, neighbours]))
        if refined.max() == colours.max():
            return
        colours = refined


def rounds_to_distinguish(first: Any, second: Any, first_x: Any = None, second_x: Any = None) -> int | None:
    """The number of rounds after which two graphs differ, or None if they never do.

    A graph is an edge_index or an adjacency. With an edge_index, isolated last nodes need an `x`.
    """
    if (first_x is None) != (second_x is None):
        raise InputError("give node features for both graphs, or for neither")
    graphs = [_coloured(first, first_x)[0], _coloured(second, second_x)[0]]
    x = None
    if first_x is not None:
        first_x, second_x = _rows(first_x), _rows(second_x)
        if first_x.shape[1] != second_x.shape[1]:
            raise InputError(f"the features differ in width: {first_x.shape[1]} and {second_x.shape[1]}")
        x = np.concatenate([first_x, second_x])
    offsets = np.cumsum([0] + [graph.shape[0] for graph in graphs])
    for rounds, colours in enumerate(refine(sp.block_diag(graphs), x)):
        if _multisets(colours, offsets).any():
            return rounds
    return None


def share_distinguished(dataset: Dataset, rounds: int = 32) -> list[float]:
    """After 0 to `rounds` rounds, the share of a set's graphs that differ from every other one.

    It stays under 1 where the set holds copies of a graph. Nodes start coloured by their features.
    """
    if not isinstance(dataset, Dataset):
        raise InputError(
            f"give a set of graphs as bench.data.load returns it, not a {type(dataset).__name__}"
        )
    if dataset.graph_ptr is None:
        raise InputError(
            f"the Weisfeiler-Lehman curve needs a set of graphs, but {dataset.name!r} is one graph"
        )
    shares = []
    for colours in islice(refine(dataset.adjacency, dataset.features), rounds + 1):
        kind = _multisets(colours, dataset.graph_ptr)
        shares.append(float(np.mean(np.bincount(kind)[kind] == 1)))
    return shares + shares[-1:] * (rounds + 1 - len(shares))


def _coloured(graph: Any, x: Any) -> tuple[sp.csr_array, np.ndarray]:
    if x is None:
        adjacency = as_topology(graph).adjacency
        return adjacency, np.zeros(adjacency.shape[0], dtype=np.int64)
    colours = _number_rows(_rows(x))
    return as_topology(graph, len(colours)).adjacency, colours


def _rows(x: Any) -> np.ndarray:
    x = as_array(x)
    return x[:, None] if x.ndim == 1 else x


def _multisets(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Number the segments of `values` from 0, giving one number to those that are equal as multisets.

    Segments of one length are compared as the sorted rows of a matrix: exact, where hashes could collide.
    """
    lengths = np.diff(offsets)
    numbers, used = np.empty(len(lengths), dtype=np.int64), 0
    for length in np.unique(lengths):
        chosen = lengths == length
        rows = np.sort(values[offsets[:-1][chosen, None] + np.arange(length)])
        numbers[chosen] = used + _number_rows(rows)
        used = numbers[chosen].max() + 1
    return numbers


def _number_rows(rows: np.ndarray) -> np.ndarray:
    """Number the distinct rows from 0. Several times faster than `np.unique(axis=0)`."""
    numbers = np.zeros(len(rows), dtype=np.int64)
    if rows.size:
        order = np.lexsort(rows.T)
        ordered = rows[order]
        numbers[order[1:]] = np.cumsum((ordered[1:] != ordered[:-1]).any(axis=1))
    return numbers
