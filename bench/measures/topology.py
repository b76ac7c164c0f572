"""A graph made ready to measure on: undirected, without loops, its operators built once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from bench.data.edges import components, propagation
from bench.errors import InputError
from bench.measures.signal import as_array, reciprocal, row_squares

EDGES_AT_ONCE = 2048  # their differences stay in the cache, and memory does not grow with edges × width


@dataclass(frozen=True, eq=False)
class Subspace:
    """The span of one unit vector for each group of nodes, zero outside its group."""

    basis: sp.csr_array  # [nodes, groups]

    @classmethod
    def along(cls, direction: np.ndarray, group: np.ndarray) -> "Subspace":
        unit = direction * reciprocal(np.sqrt(np.bincount(group, direction**2)))[group]
        return cls(sp.csr_array((unit, group, np.arange(len(group) + 1))))

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Each row's squared distance from its projection. ‖X‖² − ‖UᵀX‖² would cancel near the subspace."""
        projection = self.basis @ (self.basis.T @ values)
        projection -= values
        return row_squares(projection)


@dataclass(frozen=True, eq=False)
class Differences:
    """Σ w_ij ‖s_i x_i − s_j x_j‖² over edges i < j. The form tr(XᵀLX) would cancel on smooth signals."""

    blocks: tuple[sp.csr_array, ...]  # of the incidence matrix [edges, nodes]
    edges: sp.coo_array

    @classmethod
    def along(cls, edges: sp.coo_array, node_scale: np.ndarray) -> "Differences":
        def blocks() -> Iterator[sp.csr_array]:
            for start in range(0, max(edges.nnz, 1), EDGES_AT_ONCE):
                ends = np.column_stack([end[start : start + EDGES_AT_ONCE] for end in edges.coords])
                entries = (node_scale[ends] * [1, -1]).ravel(), ends.ravel(), np.arange(0, ends.size + 1, 2)
                yield sp.csr_array(entries, shape=(len(ends), len(node_scale)))

        return cls(tuple(blocks()), edges)

    def energies(self, values: np.ndarray) -> np.ndarray:
        """The sum by node, each edge counted at its lower end."""
        by_edge = np.concatenate([row_squares(block @ values) for block in self.blocks])
        return np.bincount(self.edges.row, self.edges.data * by_edge, minlength=len(values))


@dataclass(frozen=True, eq=False)
class Topology:
    adjacency: sp.csr_array  # float64, symmetric, without loops or stored zeros

    @cached_property
    def root_degree(self) -> np.ndarray:
        """√d̃, where d̃ is the weighted degree plus one."""
        return np.sqrt(self.adjacency.sum(axis=1) + 1)

    @cached_property
    def component(self) -> np.ndarray:
        return components(self.adjacency)

    @cached_property
    def edges(self) -> sp.coo_array:
        """Each undirected edge once."""
        return sp.triu(self.adjacency, format="coo")

    @cached_property
    def propagation(self) -> sp.csr_array:
        return propagation(self.adjacency)

    @cached_property
    def limit(self) -> Subspace:
        """Where P^k X ends up: √d̃ on each component."""
        return Subspace.along(self.root_degree, self.component)

    @cached_property
    def differences(self) -> Differences:
        return Differences.along(self.edges, np.ones_like(self.root_degree))

    @cached_property
    def normalised_differences(self) -> Differences:
        return Differences.along(self.edges, 1 / self.root_degree)


def as_topology(graph: Any, nodes: int | None = None) -> Topology:
    """Take an integer edge_index [2, edges] or a dense or sparse adjacency, from NumPy, SciPy or torch.

    Loops and repeats are dropped, and an edge given in either direction counts in both.
    """
    adjacency = graph.adjacency if isinstance(graph, Topology) else _adjacency(graph, nodes)
    size = adjacency.shape[0] if nodes is None else nodes
    if adjacency.shape != (size, size):
        raise InputError(f"the adjacency must have shape {[size, size]}, got {list(adjacency.shape)}")
    if isinstance(graph, Topology):
        return graph
    wrong = adjacency.data[~(np.isfinite(adjacency.data) & (adjacency.data >= 0))]
    if len(wrong):
        raise InputError(f"edge weights must be finite and not negative, got {wrong[0]}")
    upper = sp.triu(adjacency.maximum(adjacency.T), k=1, format="csr")
    return Topology(upper + upper.T)


def _adjacency(graph: Any, nodes: int | None) -> sp.csr_array:
    if "sparse" in str(getattr(graph, "layout", "")):
        entries = graph.detach().to_sparse_coo().coalesce()
        graph = sp.coo_array((as_array(entries.values()), tuple(as_array(entries.indices()))), graph.shape)
    if sp.issparse(graph):
        return sp.csr_array(graph, dtype=np.float64, copy=True)
    array = as_array(graph)
    if array.ndim != 2:
        raise InputError(
            f"a graph is an edge_index [2, edges] or an adjacency, got shape {list(array.shape)}"
        )
    if len(array) != 2 or (array.dtype.kind not in "iu" and array.size):
        return sp.csr_array(array, dtype=np.float64)
    ends = array.astype(np.int64)
    size = int(ends.max(initial=0)) + 1 if nodes is None else nodes
    outside = ends[(ends < 0) | (ends >= size)]
    if len(outside):
        raise InputError(f"edge_index names node {outside[0]}, but the nodes are 0 to {size - 1}")
    return sp.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(size, size)).sign()


def graph_of_each_node(graph_ptr: np.ndarray) -> np.ndarray:
    """PyG's `batch` vector, from the node offsets of a set of graphs."""
    return np.repeat(np.arange(len(graph_ptr) - 1), np.diff(graph_ptr))
