"""How alike the rows of an embedding are. None of these measures reads a label.

`x` is [nodes, width] and `graph` an edge_index or an adjacency. Given PyG's `batch` vector, a measure is
taken within each graph and averaged over the graphs where it is defined. Undefined is NaN.
"""

import math
from typing import Any

import numpy as np
from scipy.special import entr

from bench.errors import InputError
from bench.measures.signal import Signal, as_array, as_signal
from bench.measures.topology import Subspace, as_topology


def norm(x: Any) -> float:
    """The root mean square length of a row, ‖X‖_F / √n."""
    x = as_signal(x)
    return math.sqrt(x.squares.mean()) * x.scale


def dirichlet(x: Any, graph: Any, batch: Any = None) -> float:
    """(1/n) Σ_i Σ_{j∈N(i)} w_ij ‖x_i − x_j‖² (Rusch et al. 2023). Zero on constant rows."""
    x = as_signal(x)
    energies = as_topology(graph, len(x.values)).differences.energies(x.values)
    return _mean(_ratios(2 * energies, np.ones(len(energies)), batch)) * x.scale * x.scale


def dirichlet_normalised(x: Any, graph: Any, batch: Any = None) -> float:
    """tr(Xᵀ(I − P)X), with GCN's propagation matrix P. Zero on GCN's limit, where row i is ∝ √d̃_i."""
    x = as_signal(x)
    by_graph = np.bincount(_groups(batch, len(x.values)), _normalised_energies(x, graph))
    return _mean(by_graph) * x.scale * x.scale


def rayleigh(x: Any, graph: Any, batch: Any = None) -> float:
    """tr(Xᵀ(I − P)X) / ‖X‖_F²: the normalised energy, free of scale. Between 0 and 2."""
    x = as_signal(x)
    return _mean(_ratios(_normalised_energies(x, graph), x.squares, batch))


def mad(x: Any, batch: Any = None) -> float:
    """The mean of 1 − cos(x_i, x_j) over all pairs of different non-zero rows (Chen et al. 2020).

    For m unit rows u with mean ū this is Σ‖u_i − ū‖² / (m − 1), which is linear in m.
    """
    x = as_signal(x)
    group, nonzero = _groups(batch, len(x.values)), (x.squares > 0).astype(np.float64)
    spread = np.bincount(group, Subspace.along(nonzero, group).residuals(x.unit_rows()))
    others = np.bincount(group, nonzero) - 1
    return _mean(spread[others > 0] / others[others > 0])


def subspace_distance(x: Any, graph: Any, batch: Any = None) -> float:
    """‖X − UUᵀX‖_F / ‖X‖_F, where U has one unit column ∝ √d̃ per component (Oono & Suzuki 2020)."""
    x = as_signal(x)
    residuals = as_topology(graph, len(x.values)).limit.residuals(x.values)
    return _mean(np.sqrt(_ratios(residuals, x.squares, batch)))


def effective_rank(x: Any) -> float:
    """exp(−Σ p ln p), where p = σ / Σσ are the singular values' shares. Between 1 and the width."""
    squares = _squared_singular_values(as_signal(x))
    if squares[-1] == 0:
        return math.nan
    # The Gram matrix is far cheaper than an SVD, but its smallest eigenvalues are only rounding.
    singular = np.sqrt(squares[squares > squares[-1] * 1e-14])
    return math.exp(entr(singular / singular.sum()).sum())


def numerical_rank(x: Any) -> float:
    """Σσ² / σ₁², where σ₁ is the largest singular value. Between 1 and the width."""
    squares = _squared_singular_values(as_signal(x))
    return float(squares.sum() / squares[-1]) if squares[-1] else math.nan


def dead_units(x: Any) -> float:
    """The share of columns that are zero in every row."""
    x = as_signal(x)
    return math.nan if math.isnan(x.scale) else float(np.mean(~(x.values != 0).any(axis=0)))


def _normalised_energies(x: Signal, graph: Any) -> np.ndarray:
    differences = as_topology(graph, len(x.values)).normalised_differences
    if differences not in x.shared:
        x.shared[differences] = differences.energies(x.values)
    return x.shared[differences]


def _squared_singular_values(x: Signal) -> np.ndarray:
    """In rising order."""
    if "spectrum" not in x.shared:
        tall = x.values if len(x.values) >= x.values.shape[1] else x.values.T
        x.shared["spectrum"] = np.linalg.eigvalsh(tall.T @ tall)
    return x.shared["spectrum"]


def _groups(batch: Any, nodes: int) -> np.ndarray:
    if batch is None:
        return np.zeros(nodes, dtype=np.int64)
    group = as_array(batch)
    if group.shape != (nodes,) or group.dtype.kind != "i" or group.min() < 0:
        raise InputError(
            f"batch must number the graph of each of the {nodes} nodes from 0, "
            f"got {group.dtype} of shape {list(group.shape)}"
        )
    return group


def _ratios(above: np.ndarray, below: np.ndarray, batch: Any) -> np.ndarray:
    """Σ above / Σ below over the nodes of each graph, for the graphs where that is defined."""
    group = _groups(batch, len(above))
    above, below = np.bincount(group, above), np.bincount(group, below)
    return above[below > 0] / below[below > 0]


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan
