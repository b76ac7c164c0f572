"""Workers on a Dask cluster. They need this package, but share no folder with the client."""

import logging
import os
import pickle
import queue
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count, islice
from typing import Any

import cloudpickle
import distributed

from bench import training
from bench.errors import InputError
from bench.runner.cards import usable_cards
from bench.runner.plan import Job
from bench.runner.watch import LOOK_SECONDS, Beat, Watch
from bench.runner.work import Order, Supplies
from bench.training.inputs import Inputs, Outcome

CONNECT_SECONDS = 10
MENTION_AFTER, GIVE_UP_AFTER = 5, 120  # seconds with no worker
DIED = "the run kept killing its Dask worker: out of memory, or a crash"
LOGGERS = ("distributed", "tornado", "asyncio")  # they print tracebacks of what we report in one line

_ONE_AT_A_TIME = threading.Lock()  # so that a run's clock does not start while it waits for another thread's
_CHOSEN: dict[str, tuple[str, tuple[str, ...]]] = {}  # in a worker: its `own_card` for each device asked for


class ClusterPool:
    def __init__(
        self, address: str, device: str, supplies: Supplies, watch: Watch, say: Callable[[str], None]
    ) -> None:
        self._address, self._device, self._supplies, self._watch, self._say = (
            address,
            device,
            supplies,
            watch,
            say,
        )
        self._items: dict[str, distributed.Future] = {}
        self._ranks: dict[str, int] = {}
        self._topic = f"bench-{uuid.uuid4().hex}"
        self._news: queue.SimpleQueue[Any] = queue.SimpleQueue()  # futures that have ended, and beats
        with ExitStack() as stack:
            names = list(logging.root.manager.loggerDict)  # at once, as another thread may be importing
            own_levels = [name for name in names if name.startswith(LOGGERS)]
            for logger in map(logging.getLogger, [*LOGGERS, *own_levels]):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
            try:
                self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
            stack.callback(self._disconnect)
            self._client.subscribe_topic(self._topic, lambda event: self._news.put(event[1]))
            self._cleanup = stack.pop_all()

    def map(self, jobs: Iterable[Job], only_check: bool = False) -> Iterator[tuple[Job, Outcome]]:
        # Dask blames every job that a dying worker held, so each suspect is tried again on its own. So is one
        # that failed on a card, and if it finds no memory there it goes to the CPU.
        suspects = []
        try:
            for job, outcome in self._stream(iter(jobs), only_check, self._device):
                if outcome.error == DIED or outcome.on_card:
                    suspects.append(job)
                else:
                    yield job, outcome
            for job in suspects:
                [(_, outcome)] = self._stream(iter([job]), only_check, self._device)
                if outcome.out_of_memory:
                    [(_, outcome)] = self._stream(iter([job]), only_check, "cpu")
                yield job, outcome
        except InputError:
            raise
        except Exception as error:  # orders raise nothing, so it is the cluster: gone, or set up otherwise
            raise InputError(
                f"the cluster at {self._address} failed ({error!r}). Finished runs are saved: see that "
                "it is up and has this package everywhere, and repeat the command"
            ) from error

    def close(self) -> None:
        self._cleanup.close()

    def _disconnect(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            self._client.close()

    def _stream(self, waiting: Iterator[Job], only_check: bool, device: str) -> Iterator[tuple[Job, Outcome]]:
        running: dict[Any, tuple[Job, distributed.Future]] = {}  # by the future's key
        places: dict[Any, str] = {}  # the worker that each was last heard from
        while True:
            room = 2 * self._await_workers() - len(running)  # one run going and one ready on each
            for job in islice(waiting, max(room, 0)):
                future = self._submit(Order(job, only_check, self._watch.time_limit), device)
                running[future.key] = job, future
                future.add_done_callback(self._news.put)
            if not running:
                return
            ended: dict[Any, Outcome] = {}
            for news in self._latest_news():
                if isinstance(news, distributed.Future):
                    ended |= {news.key: self._outcome(news)} if news.key in running else {}
                elif news["key"] in running:
                    places[news["key"]] = news["worker"]
                    self._watch.hear(running[news["key"]][0], Beat(news["seconds"], news["counting"]))
            for key, (job, future) in running.items():
                if (
                    key not in ended
                    and (cause := self._watch.verdict(job))
                    and self._end(future, places[key])
                ):
                    ended[key] = Outcome(error=cause)
            for key, outcome in ended.items():
                job, future = running.pop(key)
                if outcome.on_card:  # a CUDA error spoils its process for good
                    self._end(future, next(iter(self._client.who_has([future]).get(key, ())), ""))
                self._watch.forget(job)
                yield job, outcome

    def _latest_news(self) -> list[Any]:
        """All that has arrived. It waits only briefly, so that the workers and the watch are seen to."""
        news = []
        with suppress(queue.Empty):
            news.append(self._news.get(timeout=LOOK_SECONDS))
            while True:
                news.append(self._news.get_nowait())
        return news

    def _end(self, future: distributed.Future, worker: str) -> bool:
        """A thread cannot be stopped, so its worker is restarted. If that is gone, the run awaits another."""
        if worker not in self._client.nthreads():
            return False
        future.cancel()
        self._client.restart_workers([worker], raise_for_error=False)
        return True

    def _submit(self, order: Order, device: str) -> distributed.Future:
        items = {field: self._item(name) for field, name in self._supplies.needs(order.job.run).items()}
        key = f"run-{uuid.uuid4().hex}"
        return self._client.submit(
            _serve, order, device, self._ranks.copy(), (self._topic, key), **items, key=key
        )

    def _item(self, name: str) -> distributed.Future:
        """A task's result rather than scattered data, so that it is made again if its workers die."""
        if name not in self._items or self._items[name].status == "error":
            content = cloudpickle.dumps(self._supplies.items[name])
            self._items[name] = self._client.submit(pickle.loads, content, key=f"item-{uuid.uuid4().hex}")
        return self._items[name]

    def _outcome(self, future: distributed.Future) -> Outcome:
        try:
            return future.result()
        except distributed.KilledWorker:
            return Outcome(error=DIED)

    def _await_workers(self) -> int:
        """The number of workers, once there is one."""
        start, mentioned = time.monotonic(), False
        while not (workers := self._client.nthreads()):
            waited = time.monotonic() - start
            if waited > GIVE_UP_AFTER:
                raise InputError(
                    f"{self._address} has had no worker for {waited:.0f} s: start some and repeat"
                )
            if waited > MENTION_AFTER and not mentioned:
                self._say(f"{self._address} has no worker; waiting up to {GIVE_UP_AFTER} s for one")
                mentioned = True
            time.sleep(0.25)
        self._ranks = ranked(workers, self._ranks)
        return len(workers)


def ranked(addresses: Collection[str], known: Mapping[str, int]) -> dict[str, int]:
    """Each worker's place among those of its host, which decides its card. A new one takes the first gap."""
    ranks = {address: rank for address, rank in known.items() if address in addresses}
    for address in sorted(set(addresses) - ranks.keys()):
        taken = {
            rank for other, rank in ranks.items() if other.rpartition(":")[0] == address.rpartition(":")[0]
        }
        ranks[address] = next(rank for rank in count() if rank not in taken)
    return ranks


def _serve(
    order: Order, device: str, ranks: dict[str, int], channel: tuple[str, str], **items: Any
) -> Outcome:
    (topic, key), worker = channel, distributed.get_worker()

    def send(beat: Beat) -> None:
        worker.log_event(topic, {"key": key, "worker": worker.address, **vars(beat)})

    with _ONE_AT_A_TIME:
        training.tune_allocator()
        try:
            if device not in _CHOSEN:
                _CHOSEN[device] = own_card(device, ranks.get(worker.address, os.getpid()))
        except InputError as error:
            return Outcome(refusal=InputError(f"on a worker, {error}"))
        card, notes = _CHOSEN[device]
        outcome = order.carry_out(Inputs(**items), card, send)
    return replace(outcome, notes=(*notes, *outcome.notes))


def own_card(device: str, rank: int) -> tuple[str, tuple[str, ...]]:
    """The device of the worker of this rank on its host, and a line for each card that is left out."""
    cards, notes = usable_cards(device)
    return list(cards)[rank % len(cards)] if cards else "cpu", notes
