"""From a suite to jobs: load the data, find the keys, and put the work in order. Imports no torch."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from bench import data
from bench.catalogue.names import parse
from bench.errors import InputError
from bench.plugins.loading import Plugin, snapshot
from bench.runner import estimates
from bench.runner.options import Options, parse_shard
from bench.suite import Run, Suite


@dataclass(frozen=True, eq=False)
class Job:
    """A run that is to be made."""

    key: str
    run: Run
    seconds: float  # rough estimates, both
    memory: int
    in_first_picture: bool


@dataclass(frozen=True)
class Plan:
    suite: Suite
    datasets: dict[str, data.Dataset]
    plugins: dict[str, Plugin]  # by the name of the model that needs it
    runs: list[tuple[str, Run]]  # every run with its key; two curves may share one
    jobs: list[Job]  # this command's share, each key once, in the order of work

    def notes(self) -> Iterator[str]:
        """What was understood of the data, and which models leave part of it unused."""
        models = dict.fromkeys(curve.model for curve in self.suite.curves)
        blind = [model for model in models if not parse(model).entry.uses_weights]
        yield from self.suite.notes
        for name, dataset in self.datasets.items():
            yield from (f"{name}: {note}" for note in dataset.notes)
            if dataset.weighted and blind:
                yield f"{name}: the edge weights are ignored by {', '.join(blind)}"


def make_plan(suite: Suite, options: Options, classes: Mapping[str, type]) -> Plan:
    """`classes` holds the models that came as classes rather than as files, by name."""
    names = {curve.model: parse(curve.model) for curve in suite.curves}
    sources = {
        model: snapshot(classes.get(name.base, name.base)) for model, name in names.items() if name.is_plugin
    }
    datasets = _load(suite, options)
    for dataset, (model, name) in product(datasets.values(), names.items()):
        if name.entry.needs_edge_features and dataset.edge_features is None:
            raise InputError(f"{model} needs edge features, and {dataset.name} has none")
    curves = (
        replace(c, code_hash=sources[c.model].digest) if c.model in sources else c for c in suite.curves
    )
    suite = replace(suite, curves=tuple(curves))
    runs = [
        (run.key, run)
        for name, dataset in datasets.items()
        for run in suite.runs(name, dataset.split, dataset.metric, dataset.digest)
    ]
    jobs = _jobs(suite, runs, datasets)
    share = jobs if options.shard is None else shard(jobs, *parse_shard(options.shard))
    return Plan(suite, datasets, sources, runs, in_order(share))


def in_order(jobs: Iterable[Job]) -> list[Job]:
    """The whole picture first, then seed by seed. Long runs lead, so that the workers finish together."""
    return sorted(jobs, key=lambda job: (not job.in_first_picture, job.run.seed, -job.seconds))


def shard(jobs: Iterable[Job], index: int, count: int) -> Iterator[Job]:
    """Share `index` of 1 to `count`. Each job, longest first, goes to the share that has least work."""
    loads = [(0.0, share) for share in range(1, count + 1)]
    for job in sorted(jobs, key=lambda job: (-job.seconds, job.key)):
        load, share = loads[0]
        heapq.heapreplace(loads, (load + job.seconds, share))
        if share == index:
            yield job


def _jobs(suite: Suite, runs: list[tuple[str, Run]], datasets: dict[str, data.Dataset]) -> list[Job]:
    outline = {curve.name: _outline(curve.depths) for curve in suite.curves}
    costs: dict[tuple, tuple[float, int]] = {}  # the same for every seed
    jobs: dict[str, Job] = {}
    for key, run in runs:
        if (kind := (run.dataset, run.model, run.depth, id(run.settings))) not in costs:
            costs[kind] = (
                estimates.seconds(run, datasets[run.dataset]),
                estimates.memory(run, datasets[run.dataset]),
            )
        first = run.seed == 0 and run.depth in outline[run.curve]
        if key not in jobs or (first and not jobs[key].in_first_picture):
            jobs[key] = Job(key, run, *costs[kind], first)
    return list(jobs.values())


def _outline(depths: tuple[int, ...]) -> set[int]:
    """The few depths that show a curve's shape: its ends, and the powers of two between."""
    return {min(depths), max(depths), *(depth for depth in depths if depth.bit_count() == 1)}


def _load(suite: Suite, options: Options) -> dict[str, data.Dataset]:
    how: dict[str, Any] = {name: getattr(suite, name) for name in ("split", "metric", "largest_component")}
    datasets = {}
    for source in suite.datasets:
        dataset = data.load(source, data_dir=options.data_dir, **how)
        if dataset.name in datasets:
            raise InputError(f"the suite has two data sets called {dataset.name}")
        datasets[dataset.name] = dataset
    return datasets
