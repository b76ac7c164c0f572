"""From a suite to jobs: load the data, find the keys, and put the work in order."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from bench import data
from bench.catalogue.datasets import find
from bench.catalogue.names import parse
from bench.errors import InputError
from bench.plugins.loading import Plugin, snapshot
from bench.runner import estimates
from bench.runner.options import Options, parse_shard
from bench.suite import Run, Suite, explained

SMALL_SWEEP = 64  # runs; all of these get their reach, and in a larger sweep those of the first picture


@dataclass(frozen=True, eq=False)
class Job:
    """A run that is to be made."""

    key: str
    run: Run
    seconds: float  # rough estimates, both
    memory: int
    in_first_picture: bool
    traced: bool  # its reach is measured


@dataclass(frozen=True)
class Plan:
    suite: Suite
    datasets: dict[str, data.Dataset]
    series: dict[str, str]  # for a data set that is one of a series such as ring:R, that name
    plugins: dict[str, Plugin]  # by the name of the model that needs it
    runs: list[tuple[str, Run]]  # every run with its key; two curves may share one
    jobs: list[Job]  # this command's share, each key once, in the order of work

    def notes(self) -> Iterator[str]:
        """What was understood of the data, and which models leave part of it unused."""
        models = dict.fromkeys(curve.model for curve in self.suite.curves)
        blind = [model for model in models if not parse(model).entry.uses_weights]
        yield from self.suite.notes
        for name, dataset in self.datasets.items():
            yield from (f"{name}: {note}" for note in dataset.notes if name not in self.series)
            if dataset.weighted and blind:
                yield f"{name}: the edge weights are ignored by {', '.join(blind)}"


def make_plan(suite: Suite, options: Options, classes: Mapping[str, type]) -> Plan:
    """`classes` holds the models that came as classes rather than as files, by name."""
    bases = dict.fromkeys(name.base for curve in suite.curves if (name := parse(curve.model)).is_plugin)
    snapshots = {base: snapshot(classes.get(base, base)) for base in bases}
    if suite.explain:
        suite = explained(suite, lambda name: not name.is_plugin or _is_convolution(snapshots[name.base]))
    names = {curve.model: parse(curve.model) for curve in suite.curves}
    sources = {model: snapshots[name.base] for model, name in names.items() if name.is_plugin}
    datasets, series = _load(suite, options)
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
        if name not in series or name.endswith(f":{run.depth}")
    ]
    jobs = _jobs(suite, runs, datasets)
    share = jobs if options.shard is None else shard(jobs, *parse_shard(options.shard))
    return Plan(suite, datasets, series, sources, runs, in_order(share))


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


def _is_convolution(plugin: Plugin) -> bool:
    """Only its class can tell. One that fails to load is reported by the check before the sweep."""
    from bench.plugins.adapting import is_convolution  # these load torch
    from bench.training.isolation import isolated

    with suppress(Exception, SystemExit), isolated(0, "cpu"), replace(plugin).imported() as cls:
        return is_convolution(cls)
    return False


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
            jobs[key] = Job(key, run, *costs[kind], first, first or len(runs) <= SMALL_SWEEP)
    return list(jobs.values())


def _outline(depths: tuple[int, ...]) -> set[int]:
    """The few depths that show a curve's shape: its ends, and the powers of two between."""
    return {min(depths), max(depths), *(depth for depth in depths if depth.bit_count() == 1)}


def _load(suite: Suite, options: Options) -> tuple[dict[str, data.Dataset], dict[str, str]]:
    how: dict[str, Any] = {name: getattr(suite, name) for name in ("split", "metric", "largest_component")}
    depths = sorted({depth for curve in suite.curves for depth in curve.depths})
    datasets, series = {}, {}
    for source in suite.datasets:
        follows_depth = find(source, data_dir=options.data_dir).follows_depth
        for each in [f"{source[:-1]}{depth}" for depth in depths] if follows_depth else [source]:
            dataset = data.load(each, data_dir=options.data_dir, **how)
            if dataset.name in datasets:
                raise InputError(f"the suite has two data sets called {dataset.name}")
            datasets[dataset.name] = dataset
            if follows_depth:
                series[dataset.name] = f"{dataset.name.partition(':')[0]}:R"
    return datasets, series
