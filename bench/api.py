"""`bench.sweep` and `bench.train`: the command's own code, for scripts and notebooks."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bench import store, training
from bench.errors import InputError, shown
from bench.runner import console, resources
from bench.runner.options import Options
from bench.runner.plan import make_plan
from bench.runner.progress import Progress
from bench.runner.sweep import Sweep
from bench.runner.work import Supplies
from bench.suite import load
from bench.training.inputs import Inputs

ModelOrName = str | type


def sweep(
    models: ModelOrName | Iterable[ModelOrName] | None = None,
    depths: str | int | Iterable[int] | None = None,
    seeds: int | None = None,
    *,
    dataset: Any = None,
    split: str | None = None,
    suite: str | Path = "depth",
    jobs: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    data_dir: str | Path | None = None,
    out: str | Path | None = None,
    explain: bool = False,
    add: bool = False,
    baseline: str | None = None,
    time_limit: float | None = None,
    verbose: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Run a suite in worker processes, and return its rows as runs.csv has them.

    The arguments are the options of `python -m bench.depth`, and any other keyword is a setting, as in
    `epochs=50`. A model may also be a class, and `dataset` a PyG Data. With `out`, results and plots are
    kept there and a second call trains only what is missing; without it no file is left.
    `attrs["sweep"]` holds sweep.json, and `attrs["notes"]` what `verbose` would print.
    """
    options = Options(
        jobs, device, scheduler, None, Path(data_dir) if data_dir else None, time_limit, add, baseline
    )
    names, classes = (None, {}) if models is None else _named(models)
    asked = {"models": names, "depths": depths, "seeds": seeds, "dataset": dataset, "split": split}
    chosen = load(suite, **asked, settings=settings, explain=explain, data_dir=options.data_dir)
    notes: list[str] = []

    def say(message: str) -> None:
        notes.append(message)
        if verbose:
            console.say(message)

    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        call = _call(
            suite=str(suite), **asked, **settings, explain=explain or None, add=add or None, baseline=baseline
        )
        run = Sweep(chosen, root, options, call, say, classes)
        store.writable(run.plots)
        with closing(Progress(run.todo if verbose else [])) as progress, closing(run.run()) as finished:
            for job, outcome in finished:
                if verbose:
                    progress.add(job, outcome.row)
        results = run.results(details=False) if out is None else run.publish().results
    results.runs.attrs = {"sweep": results.sweep, "notes": notes}
    return results.runs


def train(
    model: ModelOrName,
    depth: int,
    seed: int = 0,
    *,
    dataset: Any = None,
    split: str | None = None,
    suite: str | Path = "depth",
    device: str = "auto",
    data_dir: str | Path | None = None,
    **settings: Any,
) -> "training.Fitted":
    """Train one run of a sweep in this process. Returns its `model`, per-layer `embeddings` and `row`."""
    if not hasattr(seed, "__index__") or seed < 0:
        raise InputError(f"the seed must be a whole number of at least 0, not {shown(seed)}")
    options = Options(device=device, data_dir=Path(data_dir) if data_dir else None)
    names, classes = _named(model)
    asked = {"models": names, "depths": depth, "seeds": seed + 1, "dataset": dataset, "split": split}
    chosen = load(suite, **asked, settings=settings, data_dir=options.data_dir)
    plan = make_plan(replace(chosen, explain=False), options, classes)
    jobs = [job for job in plan.jobs if job.run.seed == seed]
    if len(jobs) != 1:
        raise InputError(f"train makes one run, and this is {len(jobs)}: give one value each, or use sweep")
    job, supplies = jobs[0], Supplies(plan, jobs)
    inputs = Inputs(**{field: supplies.items[name] for field, name in supplies.needs(job.run).items()})
    [card] = resources.assign(jobs, 1, resources.find_machine(device))
    if inputs.plugin:
        from bench.plugins.checking import check  # loads torch

        check(job.run, inputs)
    fitted = training.fit(job.run, inputs, card)
    return replace(fitted, row=job.run.columns() | fitted.row)


def _named(models: ModelOrName | Iterable[ModelOrName]) -> tuple[list[str], dict[str, type]]:
    """The models' names, and the classes behind those that came as classes."""
    if isinstance(models, str):
        return models.split(","), {}
    names, classes = [], dict[str, type]()
    for model in models if isinstance(models, Iterable) and not hasattr(models, "forward") else [models]:
        if not isinstance(model, str | type):
            raise InputError(f"a model is a name or a class, not an instance of {type(model).__name__}")
        names.append(model if isinstance(model, str) else f"{model.__module__.strip('_')}:{model.__name__}")
        if isinstance(model, type) and classes.setdefault(names[-1], model) is not model:
            raise InputError(f"two of the classes are called {model.__name__}: rename one")
    return names, classes


def _call(**arguments: Any) -> str:
    """The call, as the report shows it."""
    given = (f"{name}={value!r}" for name, value in arguments.items() if value is not None)
    return f"bench.sweep({', '.join(given)})"
