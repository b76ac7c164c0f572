"""Workers on this machine: one process each, so that a crash or a hang affects only the run to blame.

They are joblib's loky processes, which unlike Python's own do not run the caller's script again.
"""

import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

import psutil
from joblib.externals.loky.backend import get_context
from joblib.externals.loky.backend import resource_tracker as loky_tracker

from bench import training
from bench.command import uninterrupted
from bench.runner.plan import Job
from bench.runner.watch import LOOK_SECONDS, Beat, Watch
from bench.runner.work import ATTEMPTS, Order, Supplies
from bench.training.inputs import Inputs, Outcome

ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
DIED = "the worker process died: it was killed, ran out of memory or crashed"


class LocalPool:
    def __init__(self, devices: Sequence[str], supplies: Supplies, watch: Watch) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True)
        self._workers = [_Worker(device, supplies, self._scratch.name) for device in devices]
        self._watch = watch

    def map(self, jobs: Iterable[Job], only_check: bool = False) -> Iterator[tuple[Job, Outcome]]:
        waiting = iter(jobs)
        running: dict[_Worker, tuple[Job, int]] = {}

        def give(worker: _Worker, job: Job | None, attempt: int = 1) -> None:
            if job is not None:
                running[worker] = job, attempt
                worker.give(Order(job, only_check, self._watch.time_limit))
                self._watch.hear(job, Beat(0, counting=False))

        first = list(zip(self._workers, waiting, strict=False))
        for worker, _ in first:  # all start at once, as giving waits for the worker to listen
            worker.start()
        for worker, job in first:
            give(worker, job)
        while running:
            wait([worker.pipe for worker in running], LOOK_SECONDS)
            for worker, (job, attempt) in list(running.items()):
                if (outcome := self._outcome(worker, job)) is None:
                    continue
                del running[worker]
                self._watch.forget(job)
                if outcome.error == DIED and attempt < ATTEMPTS:
                    give(worker, job, attempt + 1)
                else:
                    give(worker, next(waiting, None))  # first, so that it trains while the caller saves
                    yield job, outcome

    def close(self) -> None:
        with uninterrupted():
            for worker in self._workers:
                worker.stop()
            self._scratch.cleanup()

    def _outcome(self, worker: "_Worker", job: Job) -> Outcome | None:
        """None while the job goes on."""
        while isinstance(message := worker.receive(), Beat):
            self._watch.hear(job, message)
        if message is None and (cause := self._watch.verdict(job)):
            worker.stop()
            return Outcome(error=cause)
        if message and message.error and worker.device != "cpu":  # a CUDA error spoils its process for good
            worker.stop()
        return message


class _Worker:
    """The parent's handle on one process, which starts again whenever it is needed and gone."""

    pipe: Connection

    def __init__(self, device: str, supplies: Supplies, scratch: str) -> None:
        self.device, self._supplies, self._scratch = device, supplies, scratch
        self._process: Any = None
        self._sent: set[str] = set()

    def start(self) -> None:
        if self._process is not None and self._process.is_alive():
            return
        self.stop()
        context = get_context("loky")
        with uninterrupted():  # on their own, since starting one lifts the hold on Ctrl-C
            for tracker in (resource_tracker, loky_tracker) if os.name == "posix" else ():
                tracker.ensure_running()
        with uninterrupted():
            self.pipe, theirs = context.Pipe()
            arguments = theirs, self.device, os.getpid(), self._scratch
            process = context.Process(target=_serve, args=arguments, env=ONE_THREAD)
            process.start()
            self._process, self._sent = process, set()
            theirs.close()

    def give(self, order: Order) -> None:
        self.start()
        needs = self._supplies.needs(order.job.run)
        items = {name: self._supplies.items[name] for name in needs.values() if name not in self._sent}
        self._sent.update(items)
        with suppress(OSError):  # it has died, as `receive` will find
            self.pipe.send((order, needs, items))

    def receive(self) -> Beat | Outcome | None:
        """The next message, without waiting for one."""
        alive = self._process.is_alive()
        with suppress(EOFError, OSError):
            if self.pipe.poll():
                return self.pipe.recv()
            if alive:
                return None
        self.stop()
        return Outcome(error=DIED)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        with suppress(psutil.Error):
            family = (
                [own := psutil.Process(process.pid), *own.children(recursive=True)]
                if process.is_alive()
                else []
            )
            for member in family:
                member.kill()
        process.join()
        self.pipe.close()


# What follows runs in the worker.


def _serve(pipe: Connection, device: str, parent: int, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent decides
    threading.Thread(target=_end_with, args=(parent, scratch), daemon=True).start()
    tempfile.tempdir = scratch  # PyG leaves generated code there
    items: dict[str, Any] = {}
    with suppress(EOFError, ConnectionError):
        while True:
            order, needs, new = pipe.recv()
            if not items:  # only now, so that the parent need not wait for torch to load
                training.tune_allocator()
            items |= new
            inputs = Inputs(**{field: items[name] for field, name in needs.items()})
            pipe.send(order.carry_out(inputs, device, pipe.send))
    _end_with(parent, scratch)


def _end_with(parent: int, scratch: str) -> None:
    """A parent that gets SIGKILL cannot stop its workers, so they watch it."""
    while os.getppid() == parent:
        time.sleep(0.2)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
