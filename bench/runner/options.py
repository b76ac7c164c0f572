"""How a sweep is run and reported. Standard library only, so that mistakes are refused at once."""

import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path

from bench.catalogue.settings import Setting
from bench.errors import InputError, shown, unknown

TIME_LIMIT = Setting("the time limit", None, "end a run as failed after so many seconds", exclusive=True)


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    device: str = "auto"
    scheduler: str | None = None
    shard: str | None = None
    data_dir: Path | None = None
    time_limit: float | None = None  # seconds for one run
    add: bool = False  # join this sweep to the folder's last
    baseline: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and (not hasattr(self.jobs, "__index__") or self.jobs < 1):
            raise InputError(f"jobs must be a whole number of at least 1, not {shown(self.jobs)}")
        if self.time_limit is not None:
            TIME_LIMIT.checked(self.time_limit)
        if not re.fullmatch(r"auto|cpu|cuda|cuda:\d+(,cuda:\d+)*", self.device):
            raise unknown("device", self.device, ["auto", "cpu", "cuda", "cards such as cuda:0,cuda:1"])
        if self.shard is not None:
            parse_shard(self.shard)
        if self.scheduler is not None:
            self._check_cluster()

    def _check_cluster(self) -> None:
        if not self.scheduler:
            raise InputError("the scheduler's address is empty; it looks like tcp://HOST:8786")
        if self.jobs is not None:
            raise InputError("jobs does not apply with a scheduler: the cluster's workers set the number")
        if ":" in self.device:
            raise InputError("with a scheduler the device is auto, cpu or cuda: each worker has its own card")
        if importlib.util.find_spec("distributed") is None:
            raise InputError("a scheduler needs Dask: pip install 'oversmoothing-bench[cluster]'")


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"a shard is I/N with I from 1 to N, as in 2/8; got {text!r}")
    return int(match[1]), int(match[2])
