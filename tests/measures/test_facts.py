import json
import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch_geometric.utils import homophily

from bench import data
from bench.measures import describe, facts


def dataset_of(graph, **given):
    nodes = len(graph)
    arrays = {"labels": np.arange(nodes) % 2, "features": np.random.default_rng(0).normal(size=(nodes, 3))}
    edges = np.array(graph.edges, dtype=np.int64).reshape(-1, 2).T
    return data.from_arrays("test", edges=edges, **arrays | given)


def propagation_of(graph):
    looped = nx.to_numpy_array(graph, weight=None) + np.eye(len(graph))
    return looped / np.sqrt(np.outer(looped.sum(1), looped.sum(1)))


def test_cora_has_its_known_facts():
    found = describe(data.load("cora"))
    counts = [found[name] for name in ("nodes", "edges", "features", "components", "largest_component")]
    assert counts == [2708, 5278, 1433, 78, 2485]
    assert found["lambda2"] == pytest.approx(0.99638, abs=1e-5)
    assert found["homophily"] == pytest.approx(0.81, abs=0.001)
    assert found["coverage"][-1] == pytest.approx((2485 / 2708) ** 2, abs=0.03)
    assert found["steps"][-1] == 512
    assert all(decay <= bound for decay, bound in zip(found["decay"], found["bound"], strict=True))


def test_facts_equal_networkx_and_dense_algebra():
    core = nx.lollipop_graph(10, 15)
    graph = nx.disjoint_union_all([core, nx.cycle_graph(16), *[nx.path_graph(3)] * 20, nx.empty_graph(2)])
    dataset = dataset_of(graph)
    found = describe(dataset)

    distances = nx.floyd_warshall_numpy(graph)
    assert found["hops"] == list(range(nx.diameter(core) + 1))
    assert found["coverage"] == pytest.approx([np.mean(distances <= hops) for hops in found["hops"]])
    edge_index = torch.tensor(list(graph.edges)).T
    assert found["homophily"] == pytest.approx(homophily(edge_index, torch.tensor(dataset.labels)))

    spectrum, vectors = np.linalg.eigh(propagation_of(core))
    rest = vectors[:, :-1].T @ dataset.features[: len(core)]
    left = [np.linalg.norm(spectrum[:-1, None] ** step * rest) for step in found["steps"]]
    assert found["decay"] == pytest.approx(np.array(left) / left[0])
    assert found["bound"] == pytest.approx(spectrum[-2] ** np.array(found["steps"]))


@pytest.mark.parametrize(
    "graph",
    [nx.complete_bipartite_graph(5, 5), nx.complete_bipartite_graph(130, 130), nx.complete_graph(260)],
    ids=["negative", "negative-large", "zero"],
)
def test_the_rate_is_the_largest_eigenvalue_by_size(graph):
    expected = np.abs(np.linalg.eigvalsh(propagation_of(graph))[:-1]).max()
    assert describe(dataset_of(graph))["lambda2"] == pytest.approx(expected, abs=1e-6)


def test_homophily_counts_only_labelled_ends():
    assert describe(dataset_of(nx.path_graph(4), labels=np.array([0, 0, 1, -1])))["homophily"] == 0.5


@pytest.mark.filterwarnings("error")
def test_tiny_and_edgeless_graphs_give_strict_json():
    pair = describe(dataset_of(nx.path_graph(2)))
    edgeless = describe(replace(dataset_of(nx.path_graph(4)), adjacency=csr_array((4, 4))))
    smooth = describe(dataset_of(nx.cycle_graph(5), features=np.ones((5, 1))))
    assert [edgeless[name] for name in ("homophily", "lambda2", "decay", "coverage")] == [None] * 3 + [[0.25]]
    assert pair["lambda2"] == pytest.approx(0) and pair["decay"] == [1]
    assert smooth["lambda2"] == pytest.approx((1 + 2 * math.cos(2 * math.pi / 5)) / 3)
    assert smooth["decay"] is None
    for found in edgeless, pair, smooth:
        assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_work_is_bounded_on_a_graph_that_mixes_slowly(monkeypatch):
    monkeypatch.setattr(facts, "WORK", 1e5)
    found = describe(dataset_of(nx.cycle_graph(3000)))
    assert found["lambda2"] is None and found["bound"] is None
    assert found["steps"] == [0, 1, 2, 4, 8]
    assert found["coverage"] == pytest.approx([(2 * hops + 1) / 3000 for hops in range(facts.HOPS + 1)])


def test_a_set_of_graphs_has_the_wl_curve_instead():
    graph = nx.disjoint_union(nx.path_graph(3), nx.cycle_graph(3))
    given = {"labels": np.arange(2), "features": np.ones((6, 1)), "graph_ptr": np.array([0, 3, 6])}
    found = describe(dataset_of(graph, **given))
    assert found["graphs"] == 2 and found["wl"][:3] == [0, 1, 1]
    assert found["coverage"] is None and found["lambda2"] is None
