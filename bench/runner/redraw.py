"""Keep the headline picture up to date while a sweep runs."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from bench.runner.plan import Job

PAUSE_SECONDS = 30
TIME_SHARE = 0.02  # of one core


class Redraw:
    """Draws as soon as the first whole picture exists, and then now and again.

    It draws in a thread, so that workers get their next runs meanwhile.
    """

    def __init__(self, jobs: Sequence[Job], draw: Callable[[], None]) -> None:
        self._draw = draw
        self._left = len(jobs)
        self._outline = {job.key for job in jobs if job.in_first_picture}
        self._due = time.monotonic() + PAUSE_SECONDS
        self._thread = ThreadPoolExecutor(1)

    def add(self, job: Job) -> None:
        self._left -= 1
        completes_outline = self._outline == {job.key}
        self._outline.discard(job.key)
        if self._left and (completes_outline or time.monotonic() >= self._due):
            self._due = float("inf")
            # An error stays in the future and must not end the sweep. The final drawing will report it.
            self._thread.submit(self._timed_draw)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _timed_draw(self) -> None:
        start = time.thread_time()
        try:
            self._draw()
        finally:
            self._due = time.monotonic() + max(PAUSE_SECONDS, (time.thread_time() - start) / TIME_SHARE)
