"""Workers on this machine: joblib's loky processes, each in an executor of its own.

When a process of a shared pool dies, every task in the pool fails and nothing says which was to blame.
With one process to an executor, only the run that killed it is affected.
"""

import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor

from bench import training
from bench.runner.plan import Task
from bench.runner.work import ATTEMPTS, Job, Reply, Supplies
from bench.suite import Run
from bench.training.inputs import Inputs

ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
DIED = "the worker process died: it was killed, ran out of memory or crashed"


class LocalPool:
    def __init__(self, devices: Sequence[str], supplies: Supplies) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True)
        self._workers = [_Worker(device, supplies, self._scratch.name) for device in devices]

    def map(self, job: Job, tasks: Iterable[Task]) -> Iterator[tuple[Task, Reply]]:
        waiting = iter(tasks)
        running: dict[Future, tuple[_Worker, Task, int]] = {}

        def give(worker: _Worker, task: Task | None, attempt: int = 1) -> None:
            if task is not None:
                running[worker.submit(job, task.run)] = (worker, task, attempt)

        for worker in self._workers:
            give(worker, next(waiting, None))
        while running:
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            worker, task, attempt = running.pop(future)
            died = isinstance(future.exception(), BrokenProcessPool)
            reply = Reply(error=DIED) if died else future.result()
            if died or (reply.error and worker.device != "cpu"):  # a CUDA error spoils its process for good
                worker.restart()
            if died and attempt < ATTEMPTS:
                give(worker, task, attempt + 1)
            else:
                give(worker, next(waiting, None))  # first, so that it trains while the caller saves
                yield task, reply

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        self._scratch.cleanup()


class _Worker:
    """The parent's handle on one process, which starts with its first job."""

    def __init__(self, device: str, supplies: Supplies, scratch: str) -> None:
        self.device = device
        self._supplies = supplies
        self._scratch = scratch
        self._start()

    def submit(self, job: Job, run: Run) -> Future:
        needs = self._supplies.needs(run)
        parts = {name: self._supplies.parts[name] for name in needs.values() if name not in self._sent}
        self._sent.update(parts)
        try:
            return self._executor.submit(_serve, job, run, self.device, needs, parts)
        except BrokenProcessPool:  # killed while idle, which is no run's fault
            self.restart()
            return self.submit(job, run)

    def restart(self) -> None:
        self.stop()
        self._start()

    def stop(self) -> None:
        self._executor.shutdown(kill_workers=True)

    def _start(self) -> None:
        self._sent: set[str] = set()
        self._executor = ProcessPoolExecutor(
            1, initializer=_set_up, initargs=(os.getpid(), self._scratch), env=ONE_THREAD
        )


# What follows runs in the worker.

_parts: dict[str, Any] = {}


def _serve(job: Job, run: Run, device: str, needs: dict[str, str], parts: dict[str, Any]) -> Reply:
    _parts.update(parts)
    return job(run, Inputs(**{field: _parts[name] for field, name in needs.items()}), device)


def _set_up(parent: int, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent decides
    threading.Thread(target=_end_with, args=(parent, scratch), daemon=True).start()
    tempfile.tempdir = scratch  # PyG leaves generated code there
    # A deep run after a shallow one is no leak, but loky would replace the process and lose its parts.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    training.tune_allocator()


def _end_with(parent: int, scratch: str) -> None:
    """A parent that gets SIGKILL cannot stop its workers, so they watch it."""
    while os.getppid() == parent:
        time.sleep(0.2)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
