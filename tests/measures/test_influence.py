import math
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric import nn as gnn
from torch_geometric.utils import from_networkx

from bench import data, measures, suite
from bench.measures.influence import influence
from bench.plugins.loading import snapshot
from bench.store.layout import COSTS
from bench.training import Inputs, execute
from bench.training.preparing import prepared
from bench.training.tracing import influence_on

EXAMPLE = Path(__file__).parents[2] / "examples" / "my_model.py"
RING = from_networkx(nx.cycle_graph(40)).edge_index
GATED = """
import torch

class Gated(torch.nn.Module):
    def __init__(self, in_channels, hidden_channels, out_channels, num_layers):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index):  # it reads the features both through a linear map and as they are
        x = self.linear(x) * x.mean(1, keepdim=True).sigmoid()
        return x.index_add(0, edge_index[1], x[edge_index[0]])
"""


def mean_steps(count):
    def model(x, edge_index):
        for _ in range(count):
            x = gnn.SimpleConv("mean")(x, edge_index)
        return x

    return model


@pytest.mark.parametrize("steps", [0, 1, 2, 7])
def test_mean_steps_on_a_ring_reach_as_far_as_a_random_walk(steps):
    walk = np.bincount(
        [abs(2 * k - steps) for k in range(steps + 1)], [math.comb(steps, k) for k in range(steps + 1)]
    )
    x = torch.rand(40, 3)
    assert influence(mean_steps(steps), x, RING).by_hop == pytest.approx(walk / 2**steps)
    assert measures.reach(mean_steps(steps), x, RING) == pytest.approx(walk @ range(steps + 1) / 2**steps)


@pytest.mark.parametrize(
    "model", [lambda x, _: 0 * x + 1, lambda x, _: 1e-12 * x + 1, lambda x, _: x.detach()]
)
def test_a_dead_network_has_no_reach(model):
    assert math.isnan(measures.reach(model, torch.rand(40, 3), RING))


def test_a_module_is_measured_in_evaluation_mode_and_left_as_it_was():
    model, x = gnn.GCN(3, 8, 2, 2, dropout=0.9), torch.rand(40, 3)
    assert measures.reach(model, x, RING) == measures.reach(model, x, RING) and model.training
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.fixture(scope="module", params=["sparse", "dense"])
def small(request):
    """Two components of 24 nodes in all, so that the sample is every node."""
    random = np.random.default_rng(0)
    graph = nx.disjoint_union(nx.random_labeled_tree(18, seed=0), nx.cycle_graph(6))
    features = random.random((24, 70)) * (random.random((24, 70)) < (0.2 if request.param == "sparse" else 1))
    labels = np.arange(24) % 3
    return data.from_arrays(
        "small", edges=np.array(graph.edges).T, labels=labels, features=features, scaling="raw"
    )


@pytest.mark.parametrize(
    "name",
    [
        *["gcn", "gat", "sage+skip", "jk", "appnp", "gcnii", "sgc", "gcn+pairnorm", "gcn+virtual"],
        *[f"{EXAMPLE}:Net", f"{EXAMPLE}:MaxConv", "torch_geometric.nn:GraphSAGE", "gated.py:Gated"],
    ],
)
def test_a_runs_reach_equals_that_from_the_dense_jacobian(small, name, tmp_path, monkeypatch):
    (tmp_path / "gated.py").write_text(GATED)
    monkeypatch.chdir(tmp_path)
    (run,) = suite.load(models=[name], depths=3, seeds=1).runs("small", "random")
    plugin = {reference: snapshot(reference) for reference in run.references}
    with prepared(run, Inputs(small, data.transformed(small, name, run.settings), plugin), "cpu") as (
        model,
        task,
    ):
        found, x = influence_on(model, task), getattr(task.whole.x, "dense", task.whole.x)
        assert all(parameter.requires_grad for parameter in model.parameters())
        jacobian = torch.autograd.functional.jacobian(lambda x: model(x, task.whole.graph), x)
    weights = jacobian.abs().sum((1, 3))[:24, :24].double().numpy()
    hops = nx.floyd_warshall_numpy(nx.from_scipy_sparse_array(small.adjacency))
    within = weights * np.isfinite(hops)
    reach = np.mean((within * np.nan_to_num(hops, posinf=0)).sum(1) / within.sum(1))
    outside = np.mean(1 - within.sum(1) / weights.sum(1))
    assert measures.take(influence=found) == pytest.approx(
        {"reach": reach, "reach_outside": outside}, abs=1e-5
    )
    assert (outside > 1e-9) == (name in ("gcn+pairnorm", "gcn+virtual"))


def test_tracing_changes_no_score_and_a_network_killed_by_decay_has_no_reach(small):
    alive, dead = (
        suite.load(models="gcn", depths=6, seeds=1, settings=settings).runs("small", "random")[0]
        for settings in ({"epochs": 5}, {"weight_decay": 100, "select": "last"})
    )
    plain, traced = (execute(alive, Inputs(small), traced=traced) for traced in (False, True))
    assert all(traced.row[name] == plain.row[name] for name in plain.row.keys() - {*COSTS})
    assert sum(row["hop"] * row["influence"] for row in traced.hops) == pytest.approx(traced.row["reach"])
    outcome = execute(dead, Inputs(small), traced=True)
    assert math.isnan(outcome.row["reach"]) and outcome.hops == []


@pytest.mark.parametrize("values", [[1], [2, 2, 2], [3, 1, 0.5]])
def test_the_numerical_rank_follows_the_singular_values(values):
    left, right = (np.linalg.qr(np.random.default_rng(0).normal(size=(n, len(values))))[0] for n in (30, 8))
    assert measures.numerical_rank(left * values @ right.T) == pytest.approx(
        np.square(values).sum() / max(values) ** 2
    )
    assert math.isnan(measures.numerical_rank(np.zeros((3, 3))))
