"""What is classified: the nodes of one graph, or whole graphs in mini-batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array, issparse
from torch import Tensor, nn

from bench import data
from bench.catalogue.names import parse
from bench.data.edges import with_loops
from bench.data.features import spread
from bench.models.dense import Features, dense
from bench.models.graph import Graph
from bench.models.network import Design
from bench.ops import Sparse, take_blocks
from bench.suite import Run
from bench.training.inputs import Inputs
from bench.training.scoring import Scorer


@dataclass(frozen=True)
class Batch:
    """A model's input, and the labels of the `rows` of its output that count (all, if None)."""

    x: Features
    graph: Graph
    labels: Tensor
    rows: Tensor | None = None

    def scores(self, model: nn.Module) -> Tensor:
        scores = model(self.x, self.graph)
        return scores if self.rows is None else scores.index_select(0, self.rows)


class Task:
    """Node classification: every step sees the whole graph. No batch holds a test label."""

    def __init__(self, run: Run, inputs: Inputs, device: str) -> None:
        dataset = self.dataset = inputs.dataset
        self.device, self.split = device, data.split(dataset, run.seed)
        self.metric = Scorer(run.settings["metric"], dataset.rare_class_first)
        self.report_progress: Callable[[], None] = lambda: None
        seen = inputs.transformed or dataset
        self.weights = seen.adjacency if seen.normalised else with_loops(seen.adjacency)
        features = data.scaled_features(seen, run.settings["features"])
        self.graph_ptr, self.own_nodes = seen.graph_ptr, None
        if seen.own_nodes is not None:
            features = spread(features, seen.own_nodes, self.weights.shape[0])
            self.own_nodes = self.tensor(seen.own_nodes)
        edge_features = _with_loop_features(seen, self.weights)
        self.design = Design(
            name=parse(run.model),
            task=run.task,
            in_channels=features.shape[1],
            out_channels=len(dataset.classes),
            depth=run.depth,
            settings=run.settings,
            edge_channels=0 if edge_features is None else edge_features.shape[1],
        )
        x = Sparse.from_scipy(features, device) if issparse(features) else self.tensor(features)
        graph = Graph(
            weights=Sparse.from_scipy(self.weights, device),
            normalised=seen.normalised,
            edge_features=None if edge_features is None else self.tensor(edge_features),
            members=None if seen.graph_ptr is None else self.members(np.diff(seen.graph_ptr)),
        )
        self.whole, self.validation = (
            Batch(x, graph, self.tensor(dataset.labels[rows]), self.tensor(rows))
            for rows in (self.split.train, self.split.val)
        )

    def training_batches(self) -> Iterator[Batch]:
        yield self.whole

    def of_own_nodes(self, rows: Tensor) -> Tensor:
        """Of a row for each node, those of the data set's own nodes: not of any that a transform added."""
        return rows if self.own_nodes is None else rows.index_select(0, self.own_nodes)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def members(self, sizes: np.ndarray) -> Sparse:
        starts = np.append(0, sizes.cumsum()).astype(np.int32)
        return Sparse.groups(self.tensor(starts), torch.ones(starts[-1], device=self.device))


class GraphTask(Task):
    """Graph classification. A mini-batch is cut from the block-diagonal whole."""

    def __init__(self, run: Run, inputs: Inputs, device: str) -> None:
        super().__init__(run, inputs, device)
        self.on_cpu = self.whole.graph.weights if device == "cpu" else Sparse.from_scipy(self.weights)
        self.validation = self._batch(self.split.val)
        self.shuffler = np.random.default_rng(run.seed)  # its own stream: all models see the same batches

    def training_batches(self) -> Iterator[Batch]:
        order, size = self.shuffler.permutation(self.split.train), self.design["batch_size"]
        for first in range(0, len(order), size):
            yield self._batch(order[first : first + size])

    def _batch(self, graphs: np.ndarray) -> Batch:
        assert self.graph_ptr is not None
        whole, first, end = self.whole.graph, self.graph_ptr[graphs], self.graph_ptr[graphs + 1]
        weights, nodes, entries = take_blocks(self.on_cpu, first, end, self.device)
        edge_features = None if whole.edge_features is None else whole.edge_features.index_select(0, entries)
        graph = Graph(weights, whole.normalised, edge_features, self.members(end - first), (whole, entries))
        return Batch(
            dense(self.whole.x).index_select(0, nodes), graph, self.tensor(self.dataset.labels[graphs])
        )


def task_for(run: Run, inputs: Inputs, device: str) -> Task:
    return (Task if inputs.dataset.task == "node" else GraphTask)(run, inputs, device)


def _with_loop_features(dataset: data.Dataset, weights: csr_array) -> np.ndarray | None:
    """The edge features in the order of `weights`, with zeros for its loops."""
    if dataset.edge_features is None:
        return None
    features = np.zeros((weights.nnz, dataset.edge_features.shape[1]), np.float32)
    features[weights.tocoo().row != weights.indices] = dataset.edge_features
    return features
