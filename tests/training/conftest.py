import pytest

from bench import data, suite
from bench.catalogue.names import parse
from bench.plugins.loading import snapshot
from bench.training import Inputs


@pytest.fixture
def job(nodes):
    """(run, inputs) for one short run."""

    def job(model="gcn", depth=2, dataset=nodes, metric="accuracy", **settings):
        source = "mutag" if dataset.task == "graph" else "cora"
        sweep = suite.load(dataset=source, models=[model], depths=depth, settings={"epochs": 10} | settings)
        run, name = sweep.runs(dataset.name, dataset.split, metric, dataset.digest)[0], parse(model)
        seen = data.transformed(dataset, model, run.settings)
        return run, Inputs(dataset, seen, snapshot(name.base) if name.is_plugin else None)

    return job
