"""Time one cell in a process of its own kind, as our workers tune the allocator and PyG's users don't."""

import multiprocessing
import os
import resource
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from unittest import mock

import numpy as np
import torch
from numba.core.registry import CPUDispatcher

from bench import data, ops, suite, training
from bench.catalogue.settings import trainable
from bench.ops import processor
from bench.training.isolation import isolated
from bench.training.loop import Trainer
from bench.training.preparing import prepared
from bench.training.stopwatch import Stopwatch
from bench.training.tracing import influence_on

SECONDS, FEWEST, LONGEST = 0.5, 3, 2.0  # to time for, in so many epochs unless that takes so many seconds
TURNS = 10
HAS_AVX512 = processor.TARGET.lanes == 16
HELD_TO_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    **dict.fromkeys(["MKL_ENABLE_INSTRUCTIONS", "ONEDNN_MAX_CPU_ISA", "FBGEMM_ENABLE_INSTRUCTIONS"], "AVX2"),
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt",
}


@dataclass(frozen=True)
class Generated:
    """A random graph with dense features."""

    nodes: int
    edges: int

    def __str__(self):
        return f"{self.nodes:,} nodes, {self.edges:,} edges"


@dataclass(frozen=True)
class Cell:
    model: str
    depth: int
    dataset: str | Generated = "cora"
    hidden: int | None = None
    trainable: bool = False  # under the recipe that keeps a deep network's units alive
    held: bool = False  # to AVX2, on a processor that has more


@cache
def load(source):
    if isinstance(source, str):
        return data.load(source)
    random = np.random.default_rng(0)
    return data.from_arrays(
        "generated",
        edges=random.integers(source.nodes, size=(2, source.edges)),
        labels=random.integers(8, size=source.nodes),
        features=random.standard_normal((source.nodes, 128), np.float32),
    )


@contextmanager
def epoch_of(contender, cell):
    dataset, settings = load(cell.dataset), {"hidden": cell.hidden} if cell.hidden else {}
    sweep = suite.load(dataset=cell.dataset, models=cell.model, depths=cell.depth, settings=settings)
    run = sweep.runs(dataset.name, dataset.split)[0]
    run = replace(run, settings=trainable(run.settings)) if cell.trainable else run
    inputs = training.Inputs(dataset, data.transformed(dataset, run.model, run.settings))
    assert not cell.held or (torch.backends.cpu.get_cpu_capability(), processor.TARGET.lanes) == ("AVX2", 8)
    if contender == "ours":
        training.tune_allocator()
        with prepared(run, inputs, "cpu") as (model, task):
            yield Trainer(model, task).epoch
        return
    from tests.speed import baselines  # PyG's import must not count towards our memory

    warnings.filterwarnings("ignore", "Sparse")
    with isolated(0, "cpu"):
        if dataset.task == "graph":
            yield baselines.graph_epoch(run, dataset)
        else:
            yield baselines.node_epoch(run, dataset, inputs.transformed, tuned=contender == "tuned")


def _seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def median_ms(function):
    function()
    times = []
    while sum(times) < (SECONDS if len(times) >= FEWEST else LONGEST):
        times.append(_seconds(function))
    return 1000 * statistics.median(times)


def _epoch_ms(contender, cell):
    with epoch_of(contender, cell) as epoch:
        return median_ms(epoch)


_open, _epochs = ExitStack(), {}  # in a process that is taking turns: each contender's epoch


def _enter(contender, cell):
    if contender == "ours":
        with epoch_of(contender, cell) as epoch:
            epoch()
            epoch()  # the kernels are now loaded
    _epochs[contender] = _open.enter_context(epoch_of(contender, cell))


def _take_turn(contender, epochs):
    """The seconds of each of so many epochs. With none, it goes on for its share of the time."""
    times = [_seconds(_epochs[contender]) for _ in range(epochs or 1)]
    while not epochs and sum(times) < SECONDS / TURNS:
        times.append(_seconds(_epochs[contender]))
    return times


def _leave():
    _epochs.clear()
    _open.close()


def _kernel_share(cell):
    spent, call = [], CPUDispatcher.__call__

    def timed(*arguments):
        start = time.perf_counter()
        call(*arguments)
        spent.append(time.perf_counter() - start)

    with epoch_of("ours", cell) as epoch, mock.patch.object(CPUDispatcher, "__call__", timed):
        epoch()
        epoch()
        spent.clear()
        with Stopwatch(time.perf_counter) as whole:
            median_ms(epoch)
    return sum(spent) / whole.seconds


def _trace_seconds(cell):
    run = suite.load(models=cell.model, depths=cell.depth, settings={"init": "he"}).runs("cora", "random")[0]
    training.tune_allocator()
    with prepared(run, training.Inputs(load("cora")), "cpu") as (model, task):
        with Stopwatch(time.perf_counter) as stopwatch:
            influence_on(model, task)
        return stopwatch.seconds


def _product_ms():
    x, weight = torch.randn(2708, 64), torch.randn(64, 64)
    with isolated(0, "cpu"), torch.no_grad():
        return median_ms(lambda: ops.linear(x, weight))


def _with_peak(contender, cell):
    return _epoch_ms(contender, cell), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def new_process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))


def process(is_ours, held=False):
    return _process(is_ours, held)


@cache
def _process(is_ours, held):
    if not held:
        return new_process()
    with mock.patch.dict(os.environ, HELD_TO_AVX2):  # the libraries read these as they are imported
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        pool.submit(int).result()
    return pool


def epoch_ms(contender, cell):
    """Milliseconds for one training pass and one evaluation. The contender is ours, stock or tuned."""
    return process(contender == "ours", cell.held).submit(_epoch_ms, contender, cell).result()


def ms_in_turns(cell, contenders):
    """Each one's mean epoch. They take short turns, as a shared machine's speed changes by the second.

    `contenders` gives each the epochs of its whole run, or 0 for a sample after one epoch to warm up.
    """
    places = {who: process(who == "ours", cell.held) for who in contenders}
    counts = {who: epochs // TURNS for who, epochs in contenders.items()}
    for who, place in places.items():
        place.submit(_enter, who, cell).result()
        if not counts[who]:
            place.submit(_take_turn, who, 1).result()
    times = {who: [] for who in contenders}
    for _, (who, place) in product(range(TURNS), places.items()):
        if counts[who] or sum(times[who]) < TURNS * SECONDS:  # the slowest forms take seconds an epoch
            times[who] += place.submit(_take_turn, who, counts[who]).result()
    for place in places.values():
        place.submit(_leave).result()
    return {who: 1000 * statistics.mean(each) for who, each in times.items()}


def kernel_share(cell):
    """The share of our first epochs that compiled kernels take. The rest is Python, autograd and torch."""
    return process(True, cell.held).submit(_kernel_share, cell).result()


def trace_seconds(cell):
    """For the reach of one run on Cora."""
    return process(True).submit(_trace_seconds, cell).result()


def product_ms(held):
    """One hidden layer's dense product on Cora, which is what the floor is made of."""
    return process(True, held).submit(_product_ms).result()


def ms_and_peak_mb(contender, cell):
    with new_process() as fresh:
        return fresh.submit(_with_peak, contender, cell).result()
