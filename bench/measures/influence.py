"""How far a model looks: the influence of each node's features on another's class scores, by hops."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.errors import InputError
from bench.measures.signal import as_array
from bench.measures.topology import as_topology

# Each class score of each sampled node takes a backward pass, so with many classes the sample shrinks.
NODES, FEWEST_NODES, PASSES = 24, 4, 240
RESOLUTION = np.finfo(np.float32).eps


@dataclass(frozen=True)
class Influence:
    """Means over the sampled nodes that anything influences."""

    by_hop: np.ndarray  # the shares of the influence from within a node's component; empty if there is none
    outside: float  # the share of all influence that comes from other components


def reach(model: Callable[..., Any], x: Any, edge_index: Any, nodes: Any = None) -> float:
    """The mean number of hops from a node to the features that decide its scores (Bamberger et al. 2025).

    `model(x, edge_index)` gives [nodes, classes], and a module is put in evaluation mode for it. The mean is
    over `nodes`, by default a fixed sample. It is NaN where nothing has influence.
    """
    return mean_hops(influence(model, x, edge_index, nodes))


def influence(model: Callable[..., Any], x: Any, edge_index: Any, nodes: Any = None) -> Influence:
    """The curve behind `reach`, which takes the same arguments."""
    import torch

    modes = {part: part.training for part in model.modules()} if isinstance(model, torch.nn.Module) else {}
    x = torch.as_tensor(x).detach().to_dense().requires_grad_()

    def pull(score: Any) -> Any:
        (gradient,) = torch.autograd.grad(score, x, retain_graph=True, materialize_grads=True)
        return gradient.abs().sum(1)

    try:
        for part in modes:
            part.training = False
        with torch.enable_grad():
            scores = model(x.clone(), edge_index)
            if not torch.is_tensor(scores) or scores.ndim != 2 or len(scores) != len(x):
                raise InputError(f"the model must give scores [{len(x)} nodes, classes] to have a reach")
            return traced(scores, pull, float(x.detach().abs().max()), edge_index, nodes)
    finally:
        for part, mode in modes.items():
            part.training = mode


def traced(scores: Any, pull: Callable[[Any], Any], size: float, graph: Any, nodes: Any = None) -> Influence:
    """`pull` gives a score's absolute gradients, summed over each node's features. `size` is their largest.

    A node counts as not influenced if changing all features by that much would be lost in its rounding.
    """
    from scipy.sparse.csgraph import shortest_path  # slow to import

    count, classes = scores.shape
    random, adjacency = np.random.RandomState(0), as_topology(graph, count).adjacency
    sample = random.permutation(count)[: np.clip(PASSES // classes, FEWEST_NODES, NODES)]
    sample, columns = sample if nodes is None else as_array(nodes), random.permutation(classes)
    curves, outside = [], []
    for node in sample.tolist() if scores.requires_grad else ():
        own = [scores[node, column] for column in columns[: PASSES // FEWEST_NODES].tolist()]
        by_node = sum(as_array(pull(score)).astype(np.float64) for score in own)[:count]  # type: ignore[index]
        hops = shortest_path(adjacency, unweighted=True, indices=node)
        within = np.isfinite(hops)
        total = by_node[within].sum()
        if math.inf > total * (size or 1) > RESOLUTION * np.abs(as_array(scores[node])).max():
            curves.append(np.trim_zeros(np.bincount(hops[within].astype(int), by_node[within]), "b") / total)
            outside.append(by_node[~within].sum() / by_node.sum())
    by_hop = np.zeros(max(map(len, curves), default=0))
    for curve in curves:
        by_hop[: len(curve)] += curve / len(curves)
    return Influence(by_hop, float(np.mean(outside)) if outside else math.nan)


def mean_hops(influence: Influence) -> float:
    return float(influence.by_hop @ np.arange(len(influence.by_hop))) if len(influence.by_hop) else math.nan


def share_outside(influence: Influence) -> float:
    return influence.outside
