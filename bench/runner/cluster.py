"""Workers on a Dask cluster. They need this package, but share no folder with the client."""

import pickle
import queue
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import cloudpickle
import distributed

from bench.errors import InputError
from bench.runner.plan import Task
from bench.runner.work import Job, Reply, Supplies
from bench.suite import Run
from bench.training.inputs import Inputs

CONNECT_SECONDS = 10
MENTION_AFTER, GIVE_UP_AFTER = 5, 120  # seconds with no worker
DIED = "the run kept killing its Dask worker: out of memory, or a crash"


class ClusterPool:
    def __init__(self, address: str, device: str, supplies: Supplies, say: Callable[[str], None]) -> None:
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
        self._address = address
        self._device = device
        self._supplies = supplies
        self._say = say
        self._parts: dict[str, distributed.Future] = {}

    def map(self, job: Job, tasks: Iterable[Task]) -> Iterator[tuple[Task, Reply]]:
        # Dask blames every task that a dying worker held, so each suspect is tried again on its own.
        suspects = []
        try:
            for task, reply in self._stream(job, iter(tasks)):
                if reply.error == DIED:
                    suspects.append(task)
                else:
                    yield task, reply
            for task in suspects:
                yield from self._stream(job, iter([task]))
        except InputError:
            raise
        except Exception as error:  # jobs raise nothing, so it is the cluster: gone, or set up otherwise
            raise InputError(
                f"the cluster at {self._address} failed ({error!r}). Finished runs are saved: see that "
                "it is up and has this package everywhere, and repeat the command"
            ) from error

    def close(self) -> None:
        self._client.close()

    def _stream(self, job: Job, waiting: Iterator[Task]) -> Iterator[tuple[Task, Reply]]:
        running: dict[distributed.Future, Task] = {}
        ended: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
        while True:
            room = 2 * self._await_workers() - len(running)  # one run going and one ready on each
            for task in islice(waiting, max(room, 0)):
                running[future := self._submit(job, task.run)] = task
                future.add_done_callback(ended.put)
            if not running:
                return
            with suppress(queue.Empty):  # time to see whether there are still workers
                future = ended.get(timeout=1)
                yield running.pop(future), self._reply(future)

    def _submit(self, job: Job, run: Run) -> distributed.Future:
        parts = {field: self._part(name) for field, name in self._supplies.needs(run).items()}
        return self._client.submit(_serve, job, run, self._device, **parts, key=f"run-{uuid.uuid4().hex}")

    def _part(self, name: str) -> distributed.Future:
        """A task's result rather than scattered data, so that it is made again if its workers die."""
        if name not in self._parts or self._parts[name].status == "error":
            content = cloudpickle.dumps(self._supplies.parts[name])
            self._parts[name] = self._client.submit(pickle.loads, content, key=f"part-{uuid.uuid4().hex}")
        return self._parts[name]

    def _reply(self, future: distributed.Future) -> Reply:
        try:
            return future.result()
        except distributed.KilledWorker:
            return Reply(error=DIED)

    def _await_workers(self) -> int:
        """The number of workers, once there is one."""
        start, mentioned = time.monotonic(), False
        while not (workers := len(self._client.nthreads())):
            waited = time.monotonic() - start
            if waited > GIVE_UP_AFTER:
                raise InputError(
                    f"{self._address} has had no worker for {waited:.0f} s: start some and repeat"
                )
            if waited > MENTION_AFTER and not mentioned:
                self._say(f"{self._address} has no worker; waiting up to {GIVE_UP_AFTER} s for one")
                mentioned = True
            time.sleep(0.25)
        return workers


def _serve(job: Job, run: Run, device: str, **parts: Any) -> Reply:
    import torch

    on_card = device != "cpu" and torch.cuda.is_available()
    if device == "cuda" and not on_card:
        return Reply(refusal="device 'cuda' needs a CUDA GPU, and a worker has none; choose from auto, cpu")
    return job(run, Inputs(**parts), "cuda" if on_card else "cpu")
