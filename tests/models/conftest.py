import numpy as np
import pytest
import torch

from bench import data, suite
from bench.ops import compiling
from bench.training import Inputs
from bench.training.execution import prepared


@pytest.fixture(params=["kernels", "portable"])
def path(request, monkeypatch):
    monkeypatch.setattr(compiling, "PORTABLE", request.param == "portable")


@pytest.fixture(scope="session")
def nodes():
    """300 nodes with sparse features. The last five are isolated, and one has no features."""
    random = np.random.default_rng(0)
    features = random.random((300, 80)) * (random.random((300, 80)) < 0.2)
    features[7] = 0
    edges, labels = random.integers(295, size=(2, 600)), random.integers(7, size=300)
    return data.from_arrays("nodes", edges=edges, labels=labels, features=features, scaling="raw")


@pytest.fixture(scope="session")
def graphs():
    """40 graphs of 1 to 70 nodes, with edge features."""
    random = np.random.default_rng(0)
    sizes = np.append([1, 70], random.integers(2, 20, size=38))
    starts = np.append(0, sizes.cumsum())
    edges = np.hstack(
        [random.integers(a, a + size, size=(2, 2 * size)) for a, size in zip(starts, sizes, strict=False)]
    )
    edges = np.unique(np.sort(edges, 0), axis=1)
    return data.from_arrays(
        "graphs",
        edges=edges,
        labels=np.arange(40) % 2,
        features=random.random((starts[-1], 4)),
        edge_features=random.random((edges.shape[1], 3)),
        graph_ptr=starts,
        scaling="raw",
    )


@pytest.fixture
def build():
    """(model, task), with no parameter left at zero."""

    def build(name, depth, dataset, diffused=None, **settings):
        source = "mutag" if dataset.task == "graph" else "cora"
        run = suite.load(dataset=source, models=name, depths=depth, settings=settings).runs("", "")[0]
        with prepared(run, Inputs(dataset, diffused), "cpu") as (model, task), torch.no_grad():
            for parameter in model.parameters():
                parameter += 0.05 * torch.randn_like(parameter)
        return model.eval(), task

    return build
