"""What a worker does, on this machine or on a cluster. A job returns its errors and raises none."""

import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from bench import data, training
from bench.errors import InputError
from bench.runner.plan import Plan, Task
from bench.suite import Run
from bench.training.inputs import Inputs, diffusion_of

ATTEMPTS = 2  # of a run that crashes, always with the same seed


@dataclass(frozen=True)
class Reply:
    row: dict[str, Any] = field(default_factory=dict)
    layers: Sequence[dict] = ()
    embedding: Sequence[dict] = ()
    notes: Sequence[str] = ()
    error: str = ""
    refusal: str = ""  # the user's mistake, found by the check


Job = Callable[[Run, Inputs, str], Reply]


class Pool(Protocol):
    def map(self, job: Job, tasks: Iterable[Task]) -> Iterator[tuple[Task, Reply]]:
        """Each task with its reply, as they end. A task is taken only when a worker is about to be free."""

    def close(self) -> None:
        """Stop now, abandoning what is running."""


class Supplies:
    """The bulky inputs of the runs, each made once and named, so that a pool sends it to a worker once."""

    def __init__(self, plan: Plan, tasks: Iterable[Task]) -> None:
        self._plan = plan
        self.parts: dict[str, Any] = {}
        for task in tasks:  # up front, so that a diffusion that is refused stops the sweep before it starts
            self.needs(task.run)

    def needs(self, run: Run) -> dict[str, str]:
        """For each field of the run's Inputs, the name of its part."""
        dataset = self._plan.datasets[run.dataset]
        needs = {"dataset": f"dataset {run.dataset}"}
        self.parts[needs["dataset"]] = dataset
        if run.model in self._plan.plugins:
            needs["plugin"] = f"plugin {run.model}"
            self.parts[needs["plugin"]] = self._plan.plugins[run.model]
        if diffusion := diffusion_of(run):
            name = needs["diffused"] = f"diffused {run.dataset} {diffusion}"
            if name not in self.parts:
                self.parts[name] = data.diffuse(dataset, **diffusion)
        return needs


def train(run: Run, inputs: Inputs, device: str) -> Reply:
    for _ in range(ATTEMPTS):
        try:
            outcome = training.execute(run, inputs, device)
            return Reply(outcome.row, outcome.layers, outcome.embedding)
        except BaseException as error:  # a user's model may even call sys.exit
            cause = _described(error)
    return Reply(error=cause)


def check(run: Run, inputs: Inputs, device: str) -> Reply:
    try:
        return Reply(notes=training.check(run, inputs))
    except InputError as error:
        return Reply(refusal=str(error))
    except BaseException as error:
        return Reply(error=_described(error))


def _described(error: BaseException) -> str:
    """The error and the place that raised it, on one line and without this machine's folders."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {str(error)[:500]} ({Path(frame.filename).name}, line {frame.lineno})"
