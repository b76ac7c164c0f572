"""The raw files of each public family, parsed by PyG into the keyword arguments of `from_arrays`."""

import io
import shutil
import tempfile
import warnings
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np

from bench.data.cache import Arrays
from bench.data.features import compact
from bench.data.npz import read_npz
from bench.data.pyg import arrays_of

# In the order of Planetoid's class numbers. The files have no names; the class sizes identify them.
_CORA_CLASSES = [
    "Theory",
    "Reinforcement_Learning",
    "Genetic_Algorithms",
    "Neural_Networks",
    "Probabilistic_Methods",
    "Case_Based",
    "Rule_Learning",
]


def read_planetoid(raw: Path, name: str) -> Arrays:
    """Unpickles the files, so their digests must have been checked."""
    from torch_geometric.io import read_planetoid_data

    with warnings.catch_warnings(action="ignore"):  # the pickles name modules that have since moved
        arrays = arrays_of(read_planetoid_data(str(raw), name))
    # PyG fills the gaps in CiteSeer's numbering with 15 empty nodes of a made-up class.
    arrays["labels"][~arrays["features"].any(axis=1)] = -1
    arrays["features"] = compact(arrays["features"])
    return arrays | ({"class_names": _CORA_CLASSES} if name == "Cora" else {})


def read_geom_gcn(raw: Path, name: str) -> Arrays:
    from torch_geometric.datasets import Actor, WebKB

    # These classes write beside the raw files and announce it, so they work on a copy, unheard.
    with tempfile.TemporaryDirectory() as root, redirect_stderr(io.StringIO()):
        (copy := Path(root, name, "raw")).mkdir(parents=True)
        for file in filter(Path.is_file, raw.iterdir()):
            shutil.copyfile(file, copy / file.name)
        arrays = arrays_of((Actor(str(copy.parent)) if name == "Actor" else WebKB(root, name))[0])
    return arrays | {"features": compact(arrays["features"])}


def read_yandex(raw: Path, name: str) -> Arrays:
    return read_npz(raw / f"{name}.npz")


def read_tu(raw: Path, name: str) -> Arrays:
    """Nodes and edges are described by their one-hot labels, or failing those by their attributes."""
    from torch_geometric.io import read_tu_data

    data, slices, sizes = read_tu_data(str(raw), name)
    graph_of_node, graph_labels = (
        np.loadtxt(raw / f"{name}_{file}.txt", dtype=np.int64) for file in ("graph_indicator", "graph_labels")
    )
    class_names, labels = np.unique(graph_labels, return_inverse=True)
    graph_ptr = np.bincount(graph_of_node).cumsum()  # graphs are numbered from 1, so this starts at 0
    if len(labels) != len(graph_ptr) - 1:
        raise ValueError(f"{len(graph_ptr) - 1} graphs have {len(labels)} labels")
    edge_counts = np.diff(slices["edge_index"].numpy())
    edges = data.edge_index.numpy() + np.repeat(graph_ptr[: len(edge_counts)], edge_counts)
    arrays = {"edges": edges, "labels": labels, "class_names": class_names, "graph_ptr": graph_ptr}
    for key, part, values in ("features", "node", data.x), ("edge_features", "edge", data.edge_attr):
        if values is not None:  # attributes first, then labels; a width of 0 takes all
            arrays[key] = values.numpy()[:, -sizes[f"num_{part}_labels"] :]
    if data.x is not None and not sizes["num_node_labels"]:
        arrays["notes"] = ["features: there are no node labels, so the node attributes are used"]
    return arrays
