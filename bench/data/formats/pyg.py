"""The arrays inside a PyG `Data` object. Importing this module does not import torch."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array

from bench.data.cache import Arrays
from bench.errors import InputError

PARTS = ("train", "val", "test")


def arrays_of(data: Any) -> Arrays:
    """The keyword arguments of `from_arrays`, from one graph with a class for each node."""
    from torch_geometric.data import Data

    if not isinstance(data, Data):
        raise InputError(
            f"a graph must be a torch_geometric.data.Data, not {type(data).__name__}; "
            "for a PyG data set of one graph, give dataset[0]"
        )
    for name in "edge_index", "y":
        if name not in data:
            raise InputError(f"the Data object has no {name}; it has {', '.join(sorted(data.keys()))}")
    labels = _numpy(data.y)
    if labels.size == 1:
        raise InputError(
            "y is one label for the whole graph, and must be one for each node; "
            "to classify graphs, save them in TUDataset's text files (see docs/data.md)"
        )
    arrays = {
        "edges": _numpy(data.edge_index),
        "labels": labels[:, 0] if labels.shape[1:] == (1,) else labels,
    }
    notes = []
    if "x" in data:
        arrays["features"] = _columns(_numpy(data.x))
    if "edge_weight" in data:
        arrays["weights"] = _numpy(data.edge_weight)
    if "edge_attr" in data:
        arrays["edge_features"] = _columns(_numpy(data.edge_attr))
        notes.append("edge_attr is read as edge features, which only gine uses; weights go in edge_weight")
    masks = {part: _numpy(data[f"{part}_mask"]).T for part in PARTS if f"{part}_mask" in data}
    if masks.keys() == {"train"}:  # as in PyG's KarateClub
        notes.append("not used: train_mask, since there is no test_mask")
    elif masks:
        arrays["masks"] = stacked_masks(masks)
    return arrays | {"notes": notes}


def stacked_masks(masks: dict[str, np.ndarray]) -> np.ndarray:
    """[splits, 3, nodes] from each part's [nodes] or [splits, nodes]. Validation may be left out."""
    if missing := [part for part in ("train", "test") if part not in masks]:
        raise InputError(
            f"there is a {next(iter(masks))} mask but no {missing[0]} mask; give both or neither"
        )
    parts = [np.atleast_2d(masks.get(part, False)) for part in PARTS]
    try:
        return np.stack(np.broadcast_arrays(*parts), axis=1)
    except ValueError:
        shapes = ", ".join(f"{part} {mask.shape}" for part, mask in masks.items())
        raise InputError(f"masks must have one true or false value a node, not shapes {shapes}") from None


def _numpy(value: Any) -> Any:
    import torch

    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    value = value.detach().cpu()
    value = value.float() if value.is_floating_point() else value
    if value.layout == torch.strided:
        return value.numpy()
    value = value.to_sparse_coo().coalesce()
    return csr_array(coo_array((value.values().numpy(), tuple(value.indices().numpy())), tuple(value.shape)))


def _columns(array: Any) -> Any:
    return array[:, None] if array.ndim == 1 else array
