"""Rough estimates of a run's time and memory, for planning. They need no torch."""

import numpy as np
from scipy.sparse import issparse

from bench.catalogue.models import parse
from bench.data import Dataset
from bench.suite import Run

PROCESS = 450 * 2**20  # Python with torch and Numba, before any data
_DECOUPLED = ("appnp", "gprgnn", "dagnn")
_PRODUCTS = {
    "sage": 1.8,
    "gat": 1.7,
    "gin": 2.3,
    "gine": 4.0,
    "diffpool": 2.0,
}  # a layer's cost, in GCN layers
_PLUGIN_SLOWDOWN = 7
_PATIENCES = 6  # a run that stops early lasts about so many times its patience


def seconds(run: Run, dataset: Dataset) -> float:
    """On one core of the machine in docs/performance.md."""
    name, (nodes, entries, features, width) = parse(run.model), _sizes(run, dataset)
    hidden = run.settings.get("hidden", len(dataset.classes))
    epochs = min(run.settings["epochs"], _PATIENCES * run.settings["patience"] or run.settings["epochs"])
    steps = 1 if dataset.task == "node" else 1 + len(dataset.labels) / run.settings["batch_size"]
    layer = 4e-11 * nodes * width * (width + 16) + 1.2e-10 * entries * width + 3e-5 * steps
    if name.base == "sgc":
        return epochs * 1e-9 * features + run.depth * 1e-8 * features
    layer *= _PLUGIN_SLOWDOWN if name.is_plugin else _PRODUCTS.get(name.base, 1)
    first = (3e-10 if name.is_plugin else 1e-10) * features * hidden
    return epochs * (first + 5e-4 * steps + (run.depth - 0.9) * layer)


def memory(run: Run, dataset: Dataset) -> int:
    """The worker's peak, in bytes. Measuring takes the whole data set at once, also a set of graphs."""
    name, (nodes, entries, features, width) = parse(run.model), _sizes(run, dataset)
    kept = nodes * width * (1 + len(name.remedies) + (name.base in ("gat", "gin")) * 2)
    kept += entries * (2 * width if name.is_plugin or name.base == "gine" else run.settings.get("heads", 0))
    layers = 0 if name.base == "sgc" else run.depth
    weights = 0 if name.base in _DECOUPLED else layers * width**2
    weights += dataset.features.shape[1] * run.settings.get("hidden", 1)
    return int(
        PROCESS + 4 * (layers * kept + 12 * nodes * width + 16 * entries + 8 * features + 16 * weights)
    )


def _sizes(run: Run, dataset: Dataset) -> tuple[int, int, int, int]:
    """Nodes, entries of the propagation matrix, stored feature values, and the width that is propagated."""
    name, (nodes, channels) = parse(run.model), dataset.features.shape
    entries = nodes * min(nodes, run.settings["top_k"]) if name.diffusion else dataset.adjacency.nnz + nodes
    stays_sparse = not (name.is_plugin or name.base == "sgc" or run.settings["features"] == "standard")
    features = (
        dataset.features.size if stays_sparse and issparse(dataset.features) else np.prod([nodes, channels])
    )
    if name.base == "sgc":
        return nodes, entries, int(features), channels
    return (
        nodes,
        entries,
        int(features),
        len(dataset.classes) if name.base in _DECOUPLED else run.settings["hidden"],
    )
