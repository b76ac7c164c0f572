"""Whole commands against an earlier release, the time left that they show, and the cost of measuring."""

import io
import re
import shutil
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager

import pandas as pd

from bench import suite, training
from bench.runner.options import Options
from bench.runner.plan import make_plan
from bench.runner.work import Supplies
from tests.speed.commands import ROOT, workplace
from tests.speed.goals import at_least, at_most, show
from tests.speed.timing import new_process

EARLIER = "a114ca5"
ONE_RUN = ["--models=gcn", "--depths=4", "--seeds=1"]
SAMPLE = ["--depths=1,4,7,10,13,16,20,23,26,29,32", "--seeds=2"]  # their mean is that of all 32 depths


@contextmanager
def both_releases():
    """A place to work, and each side's code with its kernels compiled. It needs the git history."""
    with workplace() as place:
        archive = subprocess.check_output(["git", "archive", EARLIER, "bench", "suites"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as file:
            file.extractall(earlier := place.folder / EARLIER, filter="data")
        sides = {"now": ROOT, EARLIER: earlier}
        for code in sides.values():
            sweep(place, code, ["--depths=1,3", "--seeds=1", "--epochs=200"])
        yield place, sides


def sweep(place, code, options):
    """Its seconds, and after the first picture each time left that it showed, with the true one."""
    for folder in ("results", "plots"):
        shutil.rmtree(place.folder / folder, ignore_errors=True)
    command, shown, drawn = [sys.executable, "-m", "bench.depth", *options], [], False
    began, pipe = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=place.folder, env=place.environment(code), text=True, **pipe) as child:
        for line in child.stdout:
            drawn |= line.startswith("The picture so far")
            if left := re.search(r"about (\d+) (s|min) left", line):
                seconds = int(left[1]) * (60 if left[2] == "min" else 1)
                shown += [(seconds, time.perf_counter())] * drawn
            if re.match(r"(\d+)/\1 runs", line):
                trained = time.perf_counter()
    assert child.returncode == 0
    return time.perf_counter() - began, [(seconds, trained - when) for seconds, when in shown]


def start():
    """Seconds for one run as a command, with figures and page, in turn with commit a114ca5."""
    with both_releases() as (place, sides):
        rounds = [{side: sweep(place, code, ONE_RUN)[0] for side, code in sides.items()} for _ in range(7)]
    show(seconds := pd.DataFrame(rounds).median())
    yield at_least(f"one GCN run as a command: times {EARLIER}", seconds[EARLIER] / seconds["now"], 2)


def release():
    """Seconds for a sample of the default sweep as a command, beside commit a114ca5."""
    with both_releases() as (place, sides):
        samples = {side: sweep(place, code, SAMPLE) for side, code in sides.items()}
    show(seconds := pd.Series({side: sample[0] for side, sample in samples.items()}))
    yield at_least(f"a sample of the default sweep: times {EARLIER}", seconds[EARLIER] / seconds["now"], 1.5)
    shown, true = samples["now"][1][0]
    yield at_most("time left after the first picture: error as a share", abs(shown / true - 1), 0.2)


def _first_sgc_run():
    training.tune_allocator()  # as in a worker
    outcomes = []
    for dataset, depth in (("texas", 2), ("cora", 32)):  # the first loads the kernels
        plan = make_plan(suite.load(dataset=dataset, models="sgc", depths=depth, seeds=1), Options(), {})
        run = plan.jobs[0].run
        outcomes.append(training.execute(run, Supplies(plan, plan.jobs).inputs(run)))
    return outcomes[1].row["seconds"], outcomes[1].seconds


def measuring():
    """SGC at depth 32 on Cora, in a new worker: seconds of training, and of all else but reach."""
    with new_process() as worker:
        trained, whole = worker.submit(_first_sgc_run).result()
    show(pd.Series({"training": trained, "measuring": whole - trained}))
    yield at_most("SGC's first measuring over its training", whole / trained - 1, 1)
