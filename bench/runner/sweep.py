"""One sweep, from a suite to rows on file. The command and the Python API both run this."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from bench import analysis, store
from bench.errors import InputError
from bench.runner import resources, work
from bench.runner.local import LocalPool
from bench.runner.manifest import manifest
from bench.runner.options import Options
from bench.runner.plan import Task, make_plan
from bench.suite import Suite


@dataclass(frozen=True)
class Published:
    results: store.Results
    summary: pd.DataFrame
    paths: list[Path]


class Sweep:
    """Creating one reads the data and the folder, and writes nothing. `say` gets each message once."""

    def __init__(
        self,
        suite: Suite,
        out: Path,
        options: Options,
        command: str,
        say: Callable[[str], None],
        classes: Mapping[str, type] | None = None,
    ) -> None:
        self.folder, self.plots = (out / part / store.safe_name(suite.name) for part in ("results", "plots"))
        self.options = options
        self._command = command
        self._say = say
        self._said: set[str] = set()
        self.plan = make_plan(suite, options, classes or {})
        for note in self.plan.notes():
            self.say(note)
        self._store = store.Store(self.folder)
        self._previous = store.last_sweep(self.folder)
        self.todo = [task for task in self.plan.tasks if task.key not in self._store.done]
        self.devices = self._find_devices()

    @cached_property
    def manifest(self) -> dict:
        return manifest(self.plan, self._command, self._previous)

    def say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._say(message)

    def run(self) -> Generator[tuple[Task, work.Reply], None, None]:
        """Train what is missing, and yield each run once it is saved. Closing this stops the workers."""
        for path in self._store.recover():
            self.say(f"{path} ended in an unfinished save, which was dropped")
        if not self.todo:
            self._store.save_sweep(self.manifest)
            return
        with closing(self._pool()) as pool:
            self._check_plugins(pool)
            self._store.save_sweep(self.manifest)  # only now, so that a refused command replaces nothing
            # Lazy, so that what another command on this folder finishes meanwhile is not trained again.
            missing = (task for task in self.todo if task.key not in self._store.done)
            for task, reply in pool.map(work.train, missing):
                self._heed(reply)
                result = {"status": "failed", "error": reply.error} if reply.error else reply.row
                row = {"key": task.key, **task.run.columns(), **result}
                self._store.save(row, reply.layers, reply.embedding)
                yield task, reply

    def check(self) -> None:
        """Try users' models as `run` would, and train nothing."""
        if self.todo and self.plan.plugins:
            with closing(self._pool()) as pool:
                self._check_plugins(pool)

    def has_results(self) -> bool:
        return any(key in self._store.done for key, _ in self.plan.runs)

    def results(self, *, details: bool = True) -> store.Results:
        return store.read_sweep(self.manifest, [self.folder], details=details)

    def publish(self) -> Published:
        """Write the summary, the figures and the page."""
        results = self.results()
        summary = analysis.summarise(results)
        self._store.save_sweep(self.manifest)  # again, since another command may have written its own
        store.write_table(summary, self.folder / "summary.csv")
        figures = analysis.publish(results, self.plots, summary=summary)
        return Published(results, summary, [*sorted(self.folder.glob("*.csv")), *figures])

    def _find_devices(self) -> list[str]:
        """One for each local worker. A sweep with nothing to do looks only for cards that were asked for."""
        if self.options.scheduler or (not self.todo and self.options.device == "auto"):
            return []
        machine = resources.find_machine(self.options.device)
        return resources.assign(self.todo, self.options.jobs, machine) if self.todo else []

    def _pool(self) -> work.Pool:
        supplies = work.Supplies(self.plan, self.todo)
        if self.options.scheduler is None:
            return LocalPool(self.devices, supplies)
        from bench.runner.cluster import ClusterPool

        return ClusterPool(self.options.scheduler, self.options.device, supplies, self._say)

    def _check_plugins(self, pool: work.Pool) -> None:
        """A crash is no refusal: the runs will record it, and the other models go on."""
        tasks = {(t.run.dataset, t.run.curve): t for t in self.todo if t.run.model in self.plan.plugins}
        for _, reply in list(pool.map(work.check, tasks.values())):  # no worker is stopped in mid-job
            self._heed(reply)

    def _heed(self, reply: work.Reply) -> None:
        if reply.refusal:
            raise InputError(reply.refusal)
        for note in reply.notes:
            self.say(note)
