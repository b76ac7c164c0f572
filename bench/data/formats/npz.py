"""A graph in one .npz file, laid out as by Platonov et al. 2023 (the heterophilous graphs)."""

import zipfile
from pathlib import Path

import numpy as np

from bench.catalogue.datasets import Request
from bench.data.cache import Arrays
from bench.data.formats.pyg import PARTS, stacked_masks
from bench.errors import InputError


def read(request: Request) -> Arrays:
    return read_npz(request.file) | {"name": request.file.stem}


def read_npz(path: Path) -> Arrays:
    """The keyword arguments of `from_arrays`.

    The file holds `edges` [m, 2] and `node_labels` [nodes], and may hold `node_features` [nodes, width] and
    `train_masks`, `val_masks` and `test_masks` [splits, nodes].
    """
    try:
        with path.open("rb") as file:
            stored = dict(np.load(file).items())
    except (OSError, ValueError, EOFError, AttributeError, zipfile.BadZipFile):
        raise InputError("not a whole .npz file of plain arrays, as numpy.savez writes") from None
    for name in "edges", "node_labels":
        if name not in stored:
            raise InputError(f"no array is called {name}; the file holds {', '.join(stored)}")
    edges, labels = stored.pop("edges"), stored.pop("node_labels")
    arrays = {"edges": edges.T if edges.shape[1:] == (2,) else edges, "labels": labels}
    if "node_features" in stored:
        arrays["features"] = stored.pop("node_features")
    if masks := {part: stored.pop(f"{part}_masks") for part in PARTS if f"{part}_masks" in stored}:
        arrays["masks"] = stacked_masks(masks)
    return arrays | ({"notes": [f"arrays not used: {', '.join(stored)}"]} if stored else {})
