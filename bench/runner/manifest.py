"""The content of sweep.json: what was asked for, which keys answer it, and facts about the data."""

from importlib.metadata import version

import numpy as np

from bench import data, measures, store
from bench.runner.plan import Plan
from bench.suite import PROTOCOL

LIBRARIES = ("oversmoothing-bench", "torch", "torch_geometric", "numpy", "scipy", "numba")


def manifest(plan: Plan, command: str, previous: dict) -> dict:
    """Facts that the `previous` sweep of the folder has worked out are not worked out again."""
    versions = {library: version(library) for library in LIBRARIES}
    current = previous.get("protocol") == PROTOCOL and previous.get("versions") == versions
    return {
        "format": store.FORMAT,
        "protocol": PROTOCOL,
        "command": command,
        "versions": versions,
        "suite": plan.suite.resolved(),
        "plugins": {model: plugin.digest for model, plugin in plan.plugins.items()},
        "datasets": {
            name: _facts(dataset, plan.suite.seeds, previous["datasets"].get(name, {}) if current else {})
            for name, dataset in plan.datasets.items()
        },
        "runs": [{"key": key, "dataset": run.dataset, "curve": run.curve} for key, run in plan.runs],
    }


def constant_accuracy(dataset: data.Dataset, seeds: int) -> float:
    """The mean test accuracy, over the seeds' splits, of always answering the one best class."""
    tests = [dataset.labels[data.split(dataset, seed).test] for seed in range(seeds)]
    shares = [np.bincount(labels, minlength=len(dataset.classes)) / len(labels) for labels in tests]
    return float(np.mean(shares, axis=0).max())


def _facts(dataset: data.Dataset, seeds: int, known: dict) -> dict:
    if (known.get("digest"), known.get("split")) != (dataset.digest, dataset.split):
        known = measures.describe(dataset)
    return known | {
        "classes": list(dataset.classes),
        "notes": list(dataset.notes),
        "constant_acc": constant_accuracy(dataset, seeds),
    }
