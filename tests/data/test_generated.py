from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.io import read_npz
from torch_geometric.transforms import VirtualNode
from torch_geometric.utils import to_dense_adj

from bench import data, measures, suite, training
from bench.data.transforms import rewiring
from bench.errors import InputError
from bench.training.scoring import score_journey


def graph_of(dataset):
    return nx.from_scipy_sparse_array(dataset.adjacency)


@pytest.mark.parametrize("depth", [0, 2, 5])
def test_the_relays_ceiling_is_what_the_best_local_model_gets(depth):
    """That model knows the test labels, and answers with the commonest among the nodes that look alike."""
    relay = data.load("relay:5")
    test, paths = data.split(relay, 3).test, relay.features.reshape(-1, 6, 6)
    views = {}
    for node in test:
        path, hop = divmod(node, 6)
        views.setdefault((hop, paths[path, max(hop - depth, 0) : hop + depth + 1].tobytes()), []).append(
            relay.labels[node]
        )
    best = sum(max(Counter(labels).values()) for labels in views.values()) / len(test)
    assert (
        measures.describe(relay)["ceilings"][depth]
        == pytest.approx(best)
        == (depth + 1 + (5 - depth) / 3) / 6
    )


def test_the_relays_class_is_the_far_and_the_own_colour():
    relay = data.load("Relay:4")
    for nodes in map(sorted, nx.connected_components(graph_of(relay))):
        x = relay.features[nodes]
        assert (
            nx.is_isomorphic(graph_of(relay).subgraph(nodes), nx.path_graph(5))
            if nodes[0] == 0
            else not x[1:, :3].any()
        )
        assert relay.labels[nodes].tolist() == (3 * x[0, :3].argmax() + x[:, 3:].argmax(1)).tolist()


def test_a_short_sighted_prediction_keeps_its_own_colour_and_has_its_range():
    relay = data.load("relay:8")
    seen = np.where(np.arange(len(relay.labels)) % 9 <= 3, relay.labels, relay.labels % 3)
    row, by_hop = score_journey(torch.eye(9)[seen], relay, data.split(relay, 0))
    assert row == pytest.approx({"range": 3, "test_own_acc": 1, "test_far_acc": (4 + 5 / 3) / 9})
    assert [by_hop[hop]["test_acc"] for hop in (3, 4)] == pytest.approx([1, 1 / 3])


@pytest.mark.parametrize("distance", [3, 4, 9])
@pytest.mark.parametrize("kind", ["ring", "crossed-ring", "clique-path"])
def test_the_source_is_r_hops_from_the_one_labelled_node(kind, distance):
    dataset = data.load(f"{kind}:{distance}")
    graph, r = graph_of(dataset), distance
    edges = {"ring": 2 * r, "crossed-ring": 4 * r - 4, "clique-path": (r - 1) * r // 2}[kind]
    assert graph.number_of_edges() == 15 * edges
    for nodes in map(sorted, nx.connected_components(graph)):
        x, (source,) = dataset.features[nodes], np.flatnonzero(dataset.features[nodes].sum(1) == 1)
        assert nx.shortest_path_length(graph, nodes[0], nodes[source]) == distance
        assert dataset.labels[nodes].tolist() == [x[source].argmax()] + [-1] * (len(nodes) - 1)
        assert not x[0].any() and x.sum() == 5 * (len(nodes) - 2) + 1


@pytest.mark.parametrize(("depth", "accuracy"), [(3, 0.2), (4, 1)])
def test_a_ring_is_solved_only_at_its_depth(depth, accuracy):
    run = suite.load("transfer", models="gcn+batchnorm", depths=depth, settings={"epochs": 300}).runs("", "")[
        0
    ]
    assert training.execute(run, training.Inputs(data.load("ring:4"))).row["test_acc"] == accuracy


@pytest.mark.parametrize("name", ["relay:0", "clique-path:2", "ring:1025", "ring:R"])
def test_a_distance_out_of_range_is_refused(name):
    with pytest.raises(InputError, match="needs a distance from"):
        data.load(name)


def test_karate_needs_no_download(mirror):
    assert nx.is_isomorphic(graph_of(data.load("karate")), nx.karate_club_graph()) and mirror.requests == []


def test_photo_is_what_pyg_reads(data_dir):
    ours, theirs = (
        data.load("photo", data_dir=data_dir),
        read_npz(data_dir / "Photo/raw/amazon_electronics_photo.npz"),
    )
    assert np.array_equal(
        ours.features.toarray() if ours.features.size < 7650 * 745 else ours.features, theirs.x
    )
    assert np.array_equal(np.stack(ours.adjacency.nonzero()), theirs.edge_index)
    assert np.array_equal(ours.labels, theirs.y) and ours.scaling == "row"


@pytest.mark.parametrize(("name", "nodes"), [("chameleon-filtered", 890), ("squirrel_filtered", 2223)])
def test_the_filtered_graphs_keep_their_features_and_splits(name, nodes, data_dir):
    dataset = data.load(name, data_dir=data_dir)
    assert (dataset.masks.shape, dataset.scaling, dataset.split) == ((10, 3, nodes), "raw", "standard")


def test_the_virtual_node_is_pygs_in_every_graph(graphs):
    seen = rewiring.virtual(graphs)
    for graph in range(40):
        old, new = (slice(*dataset.graph_ptr[graph : graph + 2]) for dataset in (graphs, seen))
        edges = torch.tensor(np.stack(graphs.adjacency[old, old].nonzero())).long()
        theirs = VirtualNode()(Data(edge_index=edges, num_nodes=old.stop - old.start))
        assert np.array_equal(seen.adjacency[new, new].toarray(), to_dense_adj(theirs.edge_index)[0])
        assert seen.own_nodes[old].tolist() == list(range(new.start, new.stop - 1))


def dense_fosr(a, count):
    x = np.random.RandomState(0).uniform(-1, 1, len(a))
    for steps in [5] + [1] * (count - 1):
        degree = a.sum(1)
        for _ in range(steps):
            x = x - np.sqrt(degree) * (x @ np.sqrt(degree)) / degree.sum()
            x = x + a / np.sqrt(np.outer(degree, degree)) @ x
        y = x / np.sqrt(1 + degree)
        u, v = np.unravel_index(np.where(a + np.eye(len(a)), np.inf, np.outer(y, y)).argmin(), a.shape)
        a[u, v] = a[v, u] = 1
    return a


@pytest.mark.parametrize(
    "graph", [nx.barbell_graph(6, 8), nx.random_labeled_tree(60, seed=1), nx.wheel_graph(9)]
)
def test_fosr_equals_its_dense_form_and_widens_the_gap(graph):
    dataset = data.from_arrays("g", edges=np.array(graph.edges).T, labels=np.arange(len(graph)) % 2)
    rewired = rewiring.fosr(dataset, 6)
    assert np.array_equal(
        rewired.adjacency.toarray(), dense_fosr(dataset.adjacency.toarray().astype(float), 6)
    )
    before, after = (nx.normalized_laplacian_spectrum(graph_of(each))[1] for each in (dataset, rewired))
    assert after > before


def test_fosr_stays_within_each_graph_and_stops_at_a_complete_one(graphs):
    rewired, sizes = rewiring.fosr(graphs, 4).adjacency, np.diff(graphs.graph_ptr)
    for first, size in zip(graphs.graph_ptr, sizes, strict=False):
        old, new = (matrix[first : first + size].nnz for matrix in (graphs.adjacency, rewired))
        assert (
            new == rewired[first : first + size, first : first + size].nnz == min(old + 8, size * (size - 1))
        )
