from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from sklearn.preprocessing import normalize
from torch_geometric.nn import global_mean_pool

from bench import data, measures
from bench.measures import Meter, meter, sample_embedding, smoothness
from bench.measures.topology import as_topology


@pytest.fixture(scope="module")
def cora():
    return data.load("cora")


@pytest.fixture(scope="module")
def rings():
    sizes = np.arange(60) % 7 + 3
    edges = np.array(nx.disjoint_union_all(map(nx.cycle_graph, sizes.tolist())).edges).T
    return data.from_arrays("rings", edges=edges, labels=sizes % 2, graph_ptr=np.cumsum([0, *sizes]))


def noise(dataset, width):
    return np.random.default_rng(0).normal(size=(dataset.adjacency.shape[0], width)).astype(np.float32)


def plain_functions(x, examples, dataset, split, batch=None):
    seen = np.concatenate([split.train, split.val])
    with_graph = ("dirichlet", "dirichlet_normalised", "rayleigh", "subspace_distance")
    return {
        "width": x.shape[1],
        **{
            name: getattr(measures, name)(x)
            for name in ("norm", "effective_rank", "numerical_rank", "dead_units")
        },
        **{name: getattr(measures, name)(x, dataset.adjacency, batch) for name in with_graph},
        "mad": measures.mad(x, batch),
        "class_separation": measures.class_separation(examples[seen], dataset.labels[seen]),
        **dict.fromkeys(
            ["probe_acc", "probe_score"], measures.probe_acc(examples, dataset.labels, split.train, split.val)
        ),
    }


def test_meter_gives_the_plain_functions_and_leaves_its_input_alone(cora):
    x, split = noise(cora, 16), data.split(cora, 0)
    x.flags.writeable = False
    assert Meter(cora, split)(x) == pytest.approx(plain_functions(x, x, cora, split))


def test_graph_sets_are_measured_within_graphs_and_classified_pooled(rings):
    x, split = noise(rings, 4), data.split(rings, 0)
    batch = torch.arange(60).repeat_interleave(torch.tensor(np.diff(rings.graph_ptr)))
    pooled = global_mean_pool(torch.tensor(x).double(), batch)
    assert Meter(rings, split)(x) == pytest.approx(plain_functions(x, pooled, rings, split, batch))


def test_labels_outside_training_and_validation_are_not_read(cora):
    x, split = noise(cora, 8), data.split(cora, 0)
    labels = cora.labels.copy()
    labels[split.test] = labels[split.test][::-1]
    assert Meter(replace(cora, labels=labels), split)(x) == Meter(cora, split)(x)


@pytest.mark.filterwarnings("error")
def test_a_non_finite_layer_has_only_a_width_and_no_picture(cora):
    x = noise(cora, 8)
    x[5, 5] = np.inf
    found = Meter(cora, data.split(cora, 0))(x)
    assert found.pop("width") == 8
    assert np.isnan(list(found.values())).all()
    assert sample_embedding(x, cora) == []


def test_wide_layers_are_remembered_by_content_graph_and_split(rings, monkeypatch):
    monkeypatch.setattr(meter, "_remembered", {})
    ranks = []
    monkeypatch.setattr(smoothness, "entr", lambda shares: ranks.append(shares) or shares)
    x, doubled = noise(rings, meter.WIDE + 1), replace(rings, adjacency=2 * rings.adjacency)
    cases = [(rings, 0, x), (rings, 0, x.copy()), (rings, 1, x), (rings, 0, x + 1), (doubled, 0, x)]

    def measure_all():
        return [Meter(dataset, data.split(dataset, seed))(layer) for dataset, seed, layer in cases]

    remembered = measure_all()
    assert len(ranks) == 3
    monkeypatch.setattr(meter, "WIDE", 10_000)
    assert remembered == measure_all()


def test_the_rank_of_a_huge_layer_is_taken_on_a_sample(cora, monkeypatch):
    monkeypatch.setattr(meter, "LARGEST_RANK", 28)
    measure, x = Meter(cora, data.split(cora, 0)), noise(cora, 29)
    assert measure(x)["effective_rank"] == pytest.approx(measures.effective_rank(x[::97]))
    assert measure(x[:, :28])["effective_rank"] == pytest.approx(measures.effective_rank(x[:, :28]))


def test_probe_on_propagated_features_gives_the_known_figures(data_dir):
    cora = data.load("cora", split="public", data_dir=data_dir)
    split, propagation = data.split(cora, 0), as_topology(cora.adjacency).propagation
    x, found = data.scaled_features(cora, "row").toarray(), {}
    for step in range(1, 17):
        x = propagation @ x
        if step in (2, 8, 16):
            found[step] = measures.probe_acc(x, cora.labels, split.train, split.test)
    assert found == pytest.approx({2: 0.817, 8: 0.824, 16: 0.808}, abs=0.003)


def coordinates(points):
    return np.array([[point["x"], point["y"]] for point in points])


def test_the_picture_of_a_flat_embedding_keeps_its_distances(rings):
    x = np.repeat(noise(rings, 2)[:60], np.diff(rings.graph_ptr), axis=0)
    split = data.split(rings, 0)
    seen = np.union1d(split.train, split.val)
    points = sample_embedding(1e-20 * x, rings)
    assert [point["label"] for point in points] == rings.labels[seen].tolist()
    assert pdist(coordinates(points)) == pytest.approx(pdist(normalize(x[rings.graph_ptr[seen]])), abs=1e-5)


def test_the_picture_is_of_one_fixed_sample_without_test_nodes(cora):
    x = noise(cora, 8)
    points = sample_embedding(x, cora)
    x[data.split(cora, 0).test] = 0
    assert len(points) == 400
    assert sample_embedding(x, cora) == points


@pytest.mark.parametrize("width", [1, 5])
@pytest.mark.parametrize("length", [0, 1])
def test_parallel_rows_meet_in_one_point(cora, width, length):
    x = length * np.abs(noise(cora, 1)) * np.ones(width)
    assert not coordinates(sample_embedding(x, cora)).any()
