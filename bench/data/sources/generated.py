"""Tasks that cannot be solved without depth. They are made on the spot, the same each time.

In each, a source node holds a colour that nodes up to R hops away must name.
"""

import numpy as np
from numpy.random import RandomState

from bench.catalogue.datasets import Request
from bench.data.cache import Arrays
from bench.data.dataset import Journey

COLOURS = 3  # of the relay: far ones, and own ones
PATTERNS = (50, 15, 15)  # of own colours: for training, validation and test
SPLITS = 10
TRANSFER_CLASSES = 5


def relay(request: Request) -> Arrays:
    """Paths whose first node shows a far colour, and every node an own colour. The class is the pair.

    Each pattern of own colours comes with all far colours, in one part of the split. So no network can
    tell the far colour from the pattern, and the ceiling is exact.
    """
    distance, random = request.distance, RandomState(0)
    own = random.randint(COLOURS, size=(sum(PATTERNS), distance + 1)).repeat(COLOURS, axis=0)
    far = np.broadcast_to(np.arange(len(own))[:, None] % COLOURS, own.shape)
    hops = np.broadcast_to(np.arange(distance + 1), own.shape).ravel()
    one_hot = np.eye(COLOURS)
    parts = np.repeat(range(3), PATTERNS)
    part_of = np.array([random.permutation(parts) for _ in range(SPLITS)]).repeat(COLOURS * (distance + 1), 1)
    later, classes = np.flatnonzero(hops), np.arange(COLOURS**2)
    return {
        "name": f"relay:{distance}",
        "edges": np.stack([later - 1, later]),
        "features": np.hstack([one_hot[far.ravel()] * (hops == 0)[:, None], one_hot[own.ravel()]]),
        "scaling": "raw",
        "labels": (far * COLOURS + own).ravel(),
        "class_names": [f"far {label // COLOURS + 1}, own {label % COLOURS + 1}" for label in classes],
        "masks": part_of[:, None] == np.arange(3)[:, None],
        "journey": Journey(hops, 1 / COLOURS, {"far": classes // COLOURS, "own": classes % COLOURS}),
    }


def ring(request: Request) -> Arrays:
    """A cycle of 2R nodes."""
    return _transfer("ring", request.distance, _cycle(2 * request.distance), source=request.distance)


def crossed_ring(request: Request) -> Arrays:
    """A cycle whose two arcs are joined crosswise, which gives more paths and no shorter one."""
    distance = request.distance
    nodes, upper = 2 * distance, np.arange(distance)
    crossings = [np.stack([upper, nodes - 1 - upper]), np.stack([upper, nodes + 1 - upper])[:, 2:]]
    return _transfer("crossed-ring", distance, np.hstack([_cycle(nodes), *crossings]), source=distance)


def clique_path(request: Request) -> Arrays:
    """A clique of R − 1 nodes, from which a path of as many leads to the source."""
    size = request.distance - 1
    path = np.arange(size, 2 * size)
    edges = np.hstack([np.triu_indices(size, 1), np.stack([path - 1, path])])
    return _transfer("clique-path", request.distance, edges, source=2 * size - 1)


def karate(request: Request) -> Arrays:
    """Zachary's karate club, which comes with PyG."""
    from torch_geometric.datasets import KarateClub

    from bench.data.formats.pyg import arrays_of

    graph = KarateClub()[0]
    del graph.train_mask
    return arrays_of(graph) | {"name": request.name, "scaling": "raw"}


def _cycle(nodes: int) -> np.ndarray:
    return np.stack([np.arange(nodes), np.roll(np.arange(nodes), -1)])


def _transfer(kind: str, distance: int, edges: np.ndarray, source: int) -> Arrays:
    """Graph transfer (Di Giovanni et al. 2023). Node 0 is blank, and must name the source's class.

    All other nodes are ones. Only one graph a class exists, so every part of the split has a copy of each.
    """
    size, copies = edges.max() + 1, np.arange(3 * TRANSFER_CLASSES)
    features, labels = np.ones((len(copies), size, TRANSFER_CLASSES)), np.full((len(copies), size), -1)
    labels[:, 0] = copies % TRANSFER_CLASSES
    features[:, 0], features[:, source] = 0, np.eye(TRANSFER_CLASSES)[labels[:, 0]]
    return {
        "name": f"{kind}:{distance}",
        "edges": np.hstack([np.unique(np.sort(edges, 0), axis=1) + size * copy for copy in copies]),
        "features": features.reshape(-1, TRANSFER_CLASSES),
        "scaling": "raw",
        "labels": labels.ravel(),
        "masks": (copies.repeat(size) // TRANSFER_CLASSES == np.arange(3)[:, None])[None],
        "journey": Journey(np.full(labels.size, distance), 1 / TRANSFER_CLASSES),
    }
