"""Noticing runs that are slow or stuck. A worker sends beats, and the sweep's watch listens to them."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bench.runner.plan import Job
from bench.runner.progress import duration

BEAT_SECONDS = 1
LOOK_SECONDS = 0.25  # between two looks of the watch
GRACE_SECONDS = 2  # past the time limit, for a run to end by itself
NAME_AFTER, NAME_FACTOR = 30, 10  # a run is named past so many seconds, and so many times its estimate
STUCK_AFTER, STUCK_EPOCHS = 300, 100  # and ended after so many seconds, and estimated epochs, without a step


@dataclass(frozen=True)
class Beat:
    """A run has made progress."""

    seconds: float  # that it has taken so far
    counting: bool  # whether more are being added, which they are not while it compiles


class OutOfTime(BaseException):
    """No `except Exception` in a user's model catches it."""


def over_limit(time_limit: float) -> str:
    return f"ended at the time limit of {time_limit:g} s"


@contextmanager
def beating(send: Callable[[Beat], None], time_limit: float | None) -> Iterator[Callable[[], None]]:
    """In the worker. Gives the function to call after each step, which raises OutOfTime past the limit."""
    from bench.training.stopwatch import Stopwatch  # loads Numba, which only workers need

    sent = -math.inf

    def beat() -> None:
        nonlocal sent
        sent = stopwatch.seconds
        send(Beat(sent, stopwatch.running))

    def on_progress() -> None:
        if time_limit and stopwatch.seconds > time_limit:
            raise OutOfTime(over_limit(time_limit))
        if stopwatch.seconds - sent >= BEAT_SECONDS:
            beat()

    stopwatch = Stopwatch(time.monotonic, beat)
    with stopwatch:
        yield on_progress


class Watch:
    """In the sweep's process. It names a run that is far past its estimate, and says which to end."""

    def __init__(self, time_limit: float | None, say: Callable[[str], None]) -> None:
        self.time_limit, self._say = time_limit, say
        self._heard: dict[Job, tuple[Beat, float]] = {}
        self._named: set[Job] = set()
        self._now, self._looked = 0.0, time.monotonic()

    def hear(self, job: Job, beat: Beat) -> None:
        self._heard[job] = beat, self._clock()

    def forget(self, job: Job) -> None:
        self._heard.pop(job, None)

    def verdict(self, job: Job) -> str:
        """Why the job must be ended now, or "" if it may go on."""
        if job not in self._heard:
            return ""
        (beat, when), run = self._heard[job], job.run
        silence = self._clock() - when
        taken = beat.seconds + silence * beat.counting
        if self.time_limit and beat.counting:
            if taken > self.time_limit + GRACE_SECONDS:
                return over_limit(self.time_limit)
        elif silence > max(STUCK_AFTER, STUCK_EPOCHS * job.seconds / run.settings["epochs"]):
            return f"ended after {duration(silence)} with no epoch finished; --time-limit can allow more"
        if taken > max(NAME_AFTER, NAME_FACTOR * job.seconds) and job not in self._named:
            self._named.add(job)
            moving = silence < taken / 2
            state = "it is making progress" if moving else f"it has finished no epoch for {duration(silence)}"
            self._say(
                f"{run.curve} at depth {run.depth}, seed {run.seed} on {run.dataset} has run for "
                f"{duration(taken)}, far past its estimate of {duration(max(job.seconds, 1))}; {state}"
            )
        return ""

    def _clock(self) -> float:
        """It skips long gaps between looks: the whole command was then suspended, and the run with it."""
        looked, self._looked = self._looked, time.monotonic()
        self._now += min(self._looked - looked, 20 * LOOK_SECONDS)
        return self._now
