"""What is classified: the nodes of one graph, or whole graphs in mini-batches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array, issparse
from torch import Tensor, nn

from bench import data
from bench.catalogue.models import parse
from bench.models.graph import Graph
from bench.models.network import Design, Features
from bench.ops import Sparse
from bench.suite import Run
from bench.training.inputs import Inputs


@dataclass(frozen=True)
class Batch:
    """A model's input, and the labels of the `rows` of its output that count."""

    x: Features
    graph: Graph
    rows: Tensor
    labels: Tensor

    def scores(self, model: nn.Module) -> Tensor:
        return model(self.x, self.graph).index_select(0, self.rows)


class Task:
    """Node classification: every step sees the whole graph. No batch holds a test label."""

    def __init__(self, run: Run, inputs: Inputs, device: str) -> None:
        self.dataset, self.device = inputs.dataset, device
        self.split = data.split(self.dataset, run.seed)
        self.features = data.scaled_features(self.dataset, run.settings["features"])
        self.diffused = inputs.diffused is not None
        self.weights = _with_loops(self.dataset.adjacency) if inputs.diffused is None else inputs.diffused
        self.edge_features = None if self.diffused else _with_loop_features(self.dataset, self.weights)
        self.design = Design(
            in_channels=self.features.shape[1],
            out_channels=len(self.dataset.classes),
            depth=run.depth,
            settings=run.settings,
            remedies=parse(run.model).remedies,
            edge_channels=0 if self.edge_features is None else self.edge_features.shape[1],
        )
        x = (
            Sparse.from_scipy(self.features, device)
            if issparse(self.features)
            else self.tensor(self.features)
        )
        graph = self.graph(self.weights, self.edge_features, self.dataset.graph_ptr)
        self.whole = Batch(x, graph, *self.targets(self.split.train))
        self.validation = Batch(x, graph, *self.targets(self.split.val))

    def training_batches(self) -> Iterator[Batch]:
        yield self.whole

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def targets(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        return self.tensor(rows), self.tensor(self.dataset.labels[rows])

    def graph(self, weights: csr_array, edge_features: np.ndarray | None, starts: np.ndarray | None) -> Graph:
        graph = Graph(Sparse.from_scipy(weights, self.device), self.diffused)
        if edge_features is not None:
            graph = replace(graph, edge_features=self.tensor(edge_features))
        if starts is not None:
            ones = torch.ones(starts[-1], device=self.device)
            graph = replace(graph, members=Sparse.groups(self.tensor(starts.astype(np.int32)), ones))
        return graph


class GraphTask(Task):
    """Graph classification. A batch is cut from the block-diagonal whole in a few array operations."""

    def __init__(self, run: Run, inputs: Inputs, device: str) -> None:
        super().__init__(run, inputs, device)
        self.validation = self._batch(self.split.val)
        self.shuffler = np.random.default_rng(run.seed)  # its own stream: all models see the same batches

    def training_batches(self) -> Iterator[Batch]:
        order, size = self.shuffler.permutation(self.split.train), self.design["batch_size"]
        for first in range(0, len(order), size):
            yield self._batch(order[first : first + size])

    def _batch(self, graphs: np.ndarray) -> Batch:
        assert self.dataset.graph_ptr is not None
        first, end, indptr = (
            self.dataset.graph_ptr[graphs],
            self.dataset.graph_ptr[graphs + 1],
            self.weights.indptr,
        )
        nodes, starts = _ranges(first, end)
        entries, entry_starts = _ranges(indptr[first], indptr[end])
        columns = self.weights.indices[entries] + np.repeat(starts[:-1] - first, np.diff(entry_starts))
        rows = np.append(0, np.cumsum(indptr[nodes + 1] - indptr[nodes]))
        weights = csr_array((self.weights.data[entries], columns, rows), (len(nodes), len(nodes)))
        graph = self.graph(
            weights, None if self.edge_features is None else self.edge_features[entries], starts
        )
        every = torch.arange(len(graphs), device=self.device)
        return Batch(
            self.tensor(self.features.take(nodes, 0)), graph, every, self.tensor(self.dataset.labels[graphs])
        )


def task_for(run: Run, inputs: Inputs, device: str) -> Task:
    return (Task if inputs.dataset.task == "node" else GraphTask)(run, inputs, device)


def _with_loops(adjacency: csr_array) -> csr_array:
    return adjacency + eye_array(adjacency.shape[0], dtype=np.float32, format="csr")


def _with_loop_features(dataset: data.Dataset, weights: csr_array) -> np.ndarray | None:
    """The edge features in the order of `weights`, with zeros for its loops."""
    if dataset.edge_features is None:
        return None
    features = np.zeros((weights.nnz, dataset.edge_features.shape[1]), np.float32)
    features[weights.tocoo().row != weights.indices] = dataset.edge_features
    return features


def _ranges(first: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges from `first` to `end` one after another, and where each starts."""
    starts = np.append(0, np.cumsum(end - first))
    return np.arange(starts[-1]) + np.repeat(first - starts[:-1], end - first), starts
