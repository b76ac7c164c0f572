import pytest

from bench import data, suite
from bench.catalogue.models import parse
from bench.models.plugins import snapshot
from bench.training import Inputs
from bench.training.inputs import diffusion_of


@pytest.fixture
def job(nodes):
    """(run, inputs) for one short run."""

    def job(model="gcn", depth=2, dataset=nodes, **settings):
        source = "mutag" if dataset.task == "graph" else "cora"
        sweep = suite.load(dataset=source, models=[model], depths=depth, settings={"epochs": 10} | settings)
        run, name = sweep.runs(dataset.name, dataset.split)[0], parse(model)
        diffused = data.diffuse(dataset, **diffusion_of(run)) if name.diffusion else None
        return run, Inputs(dataset, diffused, snapshot(name.base) if name.is_plugin else None)

    return job
