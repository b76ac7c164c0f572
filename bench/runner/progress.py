"""A progress bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from tqdm import tqdm

from bench.runner.plan import Job

LINE_SECONDS = 15


class TimeLeft:
    """Time left. Runs differ a hundredfold, so counting them would mislead: each is weighed by its expected
    cost, corrected by what the finished runs of the same model really took."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._left: dict[str, float] = defaultdict(float)
        self._expected: dict[str, float] = defaultdict(float)
        self._measured: dict[str, float] = defaultdict(float)
        for job in jobs:
            self._left[job.run.model] += job.seconds

    def add(self, job: Job, seconds: float | None) -> None:
        self._left[job.run.model] -= job.seconds
        if seconds:
            self._expected[job.run.model] += job.seconds
            self._measured[job.run.model] += seconds

    def seconds_left(self, elapsed: float) -> float | None:
        if not self._measured:
            return None
        busy = sum(self._measured.values())
        usual = busy / sum(self._expected.values())
        rates = {model: seconds / self._expected[model] for model, seconds in self._measured.items()}
        work = sum(left * rates.get(model, usual) for model, left in self._left.items())
        return max(0.0, work * elapsed / busy)


class Progress:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._total = len(jobs)
        self._statuses: Counter[str] = Counter()
        self._time_left = TimeLeft(jobs)
        self._start = self._last_line = time.monotonic()
        self._bar = tqdm(
            total=sum(job.seconds for job in jobs),
            desc=f"0/{self._total} runs",
            bar_format="{percentage:3.0f}%|{bar:24}| {desc}",
            disable=not (jobs and sys.stderr.isatty()),
        )

    def add(self, job: Job, row: dict) -> None:
        self._statuses[row.get("status", "failed")] += 1
        self._time_left.add(job, row.get("seconds"))
        now = time.monotonic()
        line = self._line(now - self._start)
        if not self._bar.disable:
            self._bar.n = min(self._bar.n + job.seconds, self._bar.total)
            self._bar.set_description_str(line)
        elif now - self._last_line >= LINE_SECONDS or self._statuses.total() == self._total:
            self._last_line = now
            print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        self._bar.close()

    def _line(self, elapsed: float) -> str:
        done, left = self._statuses.total(), self._time_left.seconds_left(elapsed)
        parts = [f"{done}/{self._total} runs in {duration(elapsed)}"]
        parts += [f"{count} {status}" for status, count in self._statuses.items() if status != "ok"]
        if left is not None and done < self._total:
            parts.append(f"about {duration(left)} left")
        return ", ".join(parts)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
