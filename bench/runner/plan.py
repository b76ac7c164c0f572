"""From a suite to tasks: load the data, find the keys, and put the work in order. Imports no torch."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bench import data
from bench.catalogue.models import parse
from bench.errors import InputError
from bench.models import plugins
from bench.runner.options import Options, parse_shard
from bench.suite import Run, Suite
from bench.training import cost


@dataclass(frozen=True)
class Task:
    key: str
    run: Run
    seconds: float  # rough estimates, both
    memory: int
    in_first_picture: bool


@dataclass(frozen=True)
class Plan:
    suite: Suite
    datasets: dict[str, data.Dataset]
    plugins: dict[str, plugins.Plugin]  # by the name of the model that needs it
    runs: list[tuple[str, Run]]  # every run with its key; two curves may share one
    tasks: list[Task]  # this command's share, each key once, in the order of work

    def notes(self) -> Iterator[str]:
        """What was understood of the data, and which models leave part of it unused."""
        models = dict.fromkeys(curve.model for curve in self.suite.curves)
        blind = [model for model in models if not parse(model).uses_weights]
        yield from self.suite.notes
        for name, dataset in self.datasets.items():
            yield from (f"{name}: {note}" for note in dataset.notes)
            if dataset.weighted and blind:
                yield f"{name}: the edge weights are ignored by {', '.join(blind)}"


def make_plan(suite: Suite, options: Options, classes: Mapping[str, type]) -> Plan:
    """`classes` holds the models that came as classes rather than as files, by name."""
    names = {curve.model: parse(curve.model) for curve in suite.curves}
    sources = {
        model: plugins.snapshot(classes.get(name.base, name.base))
        for model, name in names.items()
        if name.is_plugin
    }
    datasets = _load(suite, options)
    for dataset in datasets.values():
        if dataset.edge_features is None and any(name.base == "gine" for name in names.values()):
            raise InputError(f"gine needs edge features, and {dataset.name} has none; gin needs none")
    runs = [
        (run.key(dataset.digest, sources[run.model].digest if run.model in sources else ""), run)
        for name, dataset in datasets.items()
        for run in suite.runs(name, dataset.split)
    ]
    tasks = _tasks(suite, runs, datasets)
    share = tasks if options.shard is None else shard(tasks, *parse_shard(options.shard))
    return Plan(suite, datasets, sources, runs, in_order(share))


def in_order(tasks: Iterable[Task]) -> list[Task]:
    """The whole picture first, then seed by seed. Long runs lead, so that the workers finish together."""
    return sorted(tasks, key=lambda task: (not task.in_first_picture, task.run.seed, -task.seconds))


def shard(tasks: Iterable[Task], index: int, count: int) -> Iterator[Task]:
    """Share `index` of 1 to `count`. Each task, longest first, goes to the share that has least work."""
    loads = [(0.0, share) for share in range(1, count + 1)]
    for task in sorted(tasks, key=lambda task: (-task.seconds, task.key)):
        load, share = loads[0]
        heapq.heapreplace(loads, (load + task.seconds, share))
        if share == index:
            yield task


def _tasks(suite: Suite, runs: list[tuple[str, Run]], datasets: dict[str, data.Dataset]) -> list[Task]:
    outline = {curve.name: _outline(curve.depths) for curve in suite.curves}
    costs: dict[tuple, tuple[float, int]] = {}  # the same for every seed
    tasks: dict[str, Task] = {}
    for key, run in runs:
        if (kind := (run.dataset, run.model, run.depth, id(run.settings))) not in costs:
            costs[kind] = cost.seconds(run, datasets[run.dataset]), cost.memory(run, datasets[run.dataset])
        first = run.seed == 0 and run.depth in outline[run.curve]
        if key not in tasks or (first and not tasks[key].in_first_picture):
            tasks[key] = Task(key, run, *costs[kind], first)
    return list(tasks.values())


def _outline(depths: tuple[int, ...]) -> set[int]:
    """The few depths that show a curve's shape: its ends, and the powers of two between."""
    return {min(depths), max(depths), *(depth for depth in depths if depth.bit_count() == 1)}


def _load(suite: Suite, options: Options) -> dict[str, data.Dataset]:
    how: dict[str, Any] = {"split": suite.split, "largest_component": suite.largest_component}
    datasets = {}
    for source in suite.datasets:
        dataset = data.load(source, data_dir=options.data_dir, **how)
        if dataset.name in datasets:
            raise InputError(f"the suite has two data sets called {dataset.name}")
        datasets[dataset.name] = dataset
    return datasets
