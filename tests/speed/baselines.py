"""Our architectures written with PyG's own layers, as a PyG user would.

Stock: `edge_index`, cached normalisation, dense features and `F.dropout`.
Tuned: a CSR adjacency (GAT keeps `edge_index`), dropout on the non-zero features only, and fused Adam.
"""

import math
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import issparse
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader, DenseDataLoader
from torch_geometric.transforms import ToDense
from torch_geometric.utils import to_torch_csr_tensor

from bench import data


def convolution(name, inputs, outputs, last=False, cached=True):
    if name == "sage":
        return gnn.SAGEConv(inputs, outputs)
    if name == "gat":
        return gnn.GATConv(inputs, outputs) if last else gnn.GATConv(inputs, outputs // 8, heads=8)
    if name == "gin":
        return gnn.GINConv(
            nn.Sequential(
                nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(), nn.Linear(outputs, outputs)
            )
        )
    return gnn.GCNConv(inputs, outputs, cached=cached)


class NodeModel(nn.Module):
    """Takes features that have had their dropout."""

    def __init__(self, name, inputs, hidden, classes, depth):
        super().__init__()
        self.name = name
        if name == "appnp":
            self.stem, self.head = nn.Linear(inputs, hidden), nn.Linear(hidden, classes)
            self.propagate = gnn.APPNP(depth, 0.1, cached=True)
            return
        widths = [inputs, *[hidden] * (depth - 1), hidden if name == "jk" else classes]
        self.convs = nn.ModuleList(
            convolution(name, *pair, last=i == depth - 1) for i, pair in enumerate(pairwise(widths))
        )
        if name == "jk":
            self.jump, self.head = gnn.JumpingKnowledge("max"), nn.Linear(hidden, classes)

    def drop(self, x):
        return F.dropout(x, 0.5, self.training)

    def forward(self, x, edges):
        if self.name == "appnp":
            return self.propagate(self.head(self.drop(self.stem(x).relu())), edges)
        activation, states = F.elu if self.name == "gat" else F.relu, []
        for conv in self.convs[:-1]:
            states.append(activation(conv(x, edges)))
            x = self.drop(states[-1])
        x = self.convs[-1](x, edges)
        return self.head(self.drop(self.jump([*states, x.relu()]))) if self.name == "jk" else x


def head(hidden, classes):
    return nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Dropout(0.5), nn.Linear(hidden, classes))


class GraphModel(nn.Module):
    def __init__(self, name, inputs, hidden, classes, depth):
        super().__init__()
        widths = [inputs, *[hidden] * depth]
        self.convs = nn.ModuleList(convolution(name, *pair, cached=False) for pair in pairwise(widths))
        self.head, self.penalty = head(hidden, classes), 0

    def forward(self, batch):
        x = batch.x
        for conv in self.convs:
            x = conv(x, batch.edge_index).relu()
        return self.head(gnn.global_add_pool(x, batch.batch))


class DenseDiffPool(nn.Module):
    def __init__(self, inputs, hidden, classes, depth, clusters=16):
        super().__init__()
        self.convs = nn.ModuleList(gnn.DenseSAGEConv(*pair) for pair in pairwise([inputs, *[hidden] * depth]))
        self.assignments = nn.ModuleList(
            gnn.DenseSAGEConv(hidden, k) for k in (clusters, math.ceil(clusters / 4))
        )
        self.head = head(hidden, classes)

    def forward(self, batch):
        x, adj, mask, level, self.penalty = batch.x, batch.adj, batch.mask, 0, 0
        for layer, conv in enumerate(self.convs):
            if 3 * layer // len(self.convs) > level:
                x, adj, link, entropy = gnn.dense_diff_pool(
                    x, adj, self.assignments[level](x, adj, mask), mask
                )
                mask, level, self.penalty = None, level + 1, self.penalty + link + entropy
            x = conv(x, adj, mask).relu()
        return self.head(x.sum(1))


def tensors(dataset):
    x = data.scaled_features(dataset)
    edge_index = torch.tensor(np.stack(dataset.adjacency.nonzero()[::-1])).long()
    return torch.tensor(x.toarray() if issparse(x) else x), edge_index, torch.tensor(dataset.labels)


def node_epoch(run, dataset, tuned):
    """A function that takes one training step and makes one evaluation."""
    (x, edges, y), split = tensors(dataset), data.split(dataset, 0)
    model = NodeModel(run.model, x.shape[1], run.settings["hidden"], len(dataset.classes), run.depth)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4, fused=tuned or None)
    if tuned and run.model != "gat":
        edges = to_torch_csr_tensor(edges.flip(0), size=len(x))
    places = x.nonzero(as_tuple=True) if tuned and issparse(dataset.features) else None
    values, dropped = (x[places], torch.zeros_like(x)) if places else (None, None)

    def epoch():
        model.train()
        optimiser.zero_grad()
        noisy = dropped.index_put_(places, model.drop(values)) if places else model.drop(x)
        F.cross_entropy(model(noisy, edges)[split.train], y[split.train]).backward()
        optimiser.step()
        with torch.no_grad():
            return validate(model.eval()(x, edges)[split.val], y[split.val])

    return epoch


def graph_list(dataset):
    x, edges, y = tensors(dataset)
    entries = dataset.adjacency.indptr
    return [
        Data(x[first:end], edges[:, entries[first] : entries[end]] - first, y=y[graph, None])
        for graph, (first, end) in enumerate(pairwise(dataset.graph_ptr.tolist()))
    ]


def graph_epoch(run, dataset):
    graphs, split, loader = graph_list(dataset), data.split(dataset, 0), DataLoader
    sizes = dataset.features.shape[1], run.settings["hidden"], len(dataset.classes), run.depth
    if run.model == "diffpool":
        pad = ToDense(max(graph.num_nodes for graph in graphs))
        model, graphs, loader = DenseDiffPool(*sizes), [pad(graph) for graph in graphs], DenseDataLoader
    else:
        model = GraphModel(run.model, *sizes)
    train = loader([graphs[i] for i in split.train], batch_size=128, shuffle=True)
    validation = loader([graphs[i] for i in split.val], batch_size=128)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)

    def epoch():
        model.train()
        for batch in train:
            optimiser.zero_grad()
            (F.cross_entropy(model(batch), batch.y.view(-1)) + model.penalty).backward()
            optimiser.step()
        with torch.no_grad():
            return [validate(model.eval()(batch), batch.y.view(-1)) for batch in validation]

    return epoch


def validate(scores, labels):
    return int((scores.argmax(1) == labels).sum()), float(F.cross_entropy(scores, labels))
