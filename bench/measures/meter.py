"""Every measure of one layer of one run."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from xxhash import xxh3_128_digest

from bench.data import Dataset, Split
from bench.measures import separation, smoothness
from bench.measures.graph import as_graph, graph_of_each_node
from bench.measures.signal import Signal, as_array, as_signal

# Layers wider than this are in practice propagated features, the same in every stage, seed and depth.
# Remembering their measures takes a few hundred bytes, and saves a large eigendecomposition.
WIDE = 256
MOST_REMEMBERED = 20_000
_remembered: dict[tuple, dict[str, float]] = {}

# The effective rank is cubic in the matrix's shorter side. Past this it is taken on evenly spaced rows.
LARGEST_RANK = 1500


class Meter:
    """Measures layer outputs [nodes, width] on a data set's own graph, reading no test label.

    In a set of graphs, smoothness is averaged over the graphs, and classes are read from their mean rows.
    """

    def __init__(self, dataset: Dataset, split: Split) -> None:
        self._dataset, self._split = dataset, split
        self._graph = as_graph(dataset.adjacency)
        self._batch = None if dataset.graph_ptr is None else graph_of_each_node(dataset.graph_ptr)
        seen = np.concatenate([split.train, split.val])
        pool = pooling(dataset)[seen]
        self._nodes = np.unique(pool.indices)  # the few rows that the label-based measures need
        self._pool = pool[:, self._nodes]
        self._labels = dataset.labels[seen]
        self._train = np.arange(len(seen)) < len(split.train)

    def __call__(self, x: Any) -> dict[str, float]:
        x, key = as_array(x), None
        if x.shape[-1] > WIDE:
            key = (self._dataset.digest, x.shape, x.dtype, xxh3_128_digest(np.ascontiguousarray(x).data))
        found = _remember(key, lambda: self._label_free(as_signal(x)))
        if math.isnan(found["norm"]):
            return found | {"class_separation": math.nan, "probe_acc": math.nan}
        return found | _remember(key and (*key, self._split.digest), lambda: self._by_label(x))

    def _label_free(self, x: Signal) -> dict[str, float]:
        nodes, width = x.values.shape
        energy, quotient = smoothness.normalised_energies(x, self._graph, self._batch)
        ranked = x if min(nodes, width) <= LARGEST_RANK else x.values[:: math.ceil(nodes / LARGEST_RANK)]
        return {
            "width": width,
            "norm": smoothness.norm(x),
            "dirichlet": smoothness.dirichlet(x, self._graph, self._batch),
            "dirichlet_normalised": energy,
            "rayleigh": quotient,
            "mad": smoothness.mad(x, self._batch),
            "subspace_distance": smoothness.subspace_distance(x, self._graph, self._batch),
            "effective_rank": smoothness.effective_rank(ranked),
            "dead_units": smoothness.dead_units(x),
        }

    def _by_label(self, x: np.ndarray) -> dict[str, float]:
        rows = as_signal(x[self._nodes])
        examples = Signal(self._pool @ rows.values, rows.scale)
        return {
            "class_separation": separation.class_separation(examples, self._labels),
            "probe_acc": separation.probe_acc(examples, self._labels, self._train, ~self._train),
        }


def _remember(key: tuple | None, measure: Callable[[], dict[str, float]]) -> dict[str, float]:
    if key is None:
        return measure()
    if key not in _remembered:
        if len(_remembered) >= MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = measure()
    return _remembered[key]


def pooling(dataset: Dataset) -> sp.csr_array:
    """The matrix [labels, nodes] that gives each label its row: its own node's, or its graph's mean."""
    nodes = dataset.adjacency.shape[0]
    offsets = np.arange(nodes + 1) if dataset.graph_ptr is None else dataset.graph_ptr
    sizes = np.diff(offsets)
    return sp.csr_array((1 / np.repeat(sizes, sizes), np.arange(nodes), offsets), shape=(len(sizes), nodes))
