"""A real `dask scheduler` and `dask worker` processes, on loopback only."""

import json
import logging
import os
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from bench.errors import InputError
from bench.runner import cluster

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
KILLER = """
import os, torch

class Killer(torch.nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)
        if in_channels == out_channels == 64:  # only past the depths of the check
            os._exit(9)

    def forward(self, x, edge_index):
        return super().forward(x)
"""


@pytest.fixture
def dask(tmp_path_factory):
    """Starts a dask command, in a folder that is not the client's."""
    folder, started = tmp_path_factory.mktemp("cluster"), []
    # Dask then gives up on every task of a dead worker at once: the hardest case for the bystanders.
    environment = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        started.append(psutil.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL))
        return started[-1]

    start.started = started
    yield start
    for parent in started:
        with suppress(psutil.NoSuchProcess):
            for process in [parent, *parent.children(recursive=True)]:
                process.kill()
        parent.wait()


@pytest.fixture
def address(dask, tmp_path, wait_until):
    file = tmp_path / "scheduler.json"
    dask("scheduler", "--port", 0, "--scheduler-file", file)
    wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    return json.loads(file.read_text())["address"]


def test_a_cluster_that_loses_a_worker_gives_the_local_numbers(project, uninterrupted, dask, address):
    doomed = dask("worker", address, "--nthreads", 1, "--no-nanny")
    dask("worker", address, "--nthreads", 2)
    sweep = project.sweep(scheduler=address)
    (project.root / "mine.py").unlink()  # so the source can only come from the client
    for count, _ in enumerate(sweep.run()):
        if count == 8:
            doomed.kill()
    assert project.numbers() == uninterrupted.numbers()

    (project.root / "killer.py").write_text(KILLER)
    outcomes = project.sweep("gcn,killer.py:Killer", "4", 1, scheduler=address).run()
    assert {job.run.model: outcome.error for job, outcome in outcomes} == {
        "gcn": "",
        "killer.py:Killer": cluster.DIED,
    }


def test_a_cluster_with_no_worker_says_so(project, address, monkeypatch):
    monkeypatch.setattr(cluster, "MENTION_AFTER", 0)
    monkeypatch.setattr(cluster, "GIVE_UP_AFTER", 0.2)
    said = []
    with pytest.raises(InputError, match="has had no worker"):
        list(project.sweep("gcn", scheduler=address, say=said.append).run())
    assert "has no worker" in said[-1]


def test_a_stuck_run_is_ended_and_its_worker_replaced(project, dask, address):
    dask("worker", address, "--nthreads", 1)
    (project.root / "stuck.py").write_text(KILLER.replace("os._exit(9)", "os.read(os.pipe()[0], 1)"))
    outcomes = project.sweep(
        "stuck.py:Killer,gcn", "4", 1, scheduler=address, dataset="ring:2", time_limit=5
    ).run()
    errors = {job.run.model: outcome.error for job, outcome in outcomes}
    assert errors == {"gcn": "", "stuck.py:Killer": "ended at the time limit of 5 s"}


def test_a_lost_scheduler_is_one_line(project, dask, address, wait_until):
    dask("worker", address, "--nthreads", 1)
    command = project.command("--scheduler", address, models="gcn", seeds=500)
    wait_until(lambda: project.rows() or command.poll() is not None)
    dask.started[0].kill()
    output = command.communicate(timeout=120)[0]
    assert command.returncode == 2 and "Traceback" not in output, output
    assert output.splitlines()[-1].startswith(f"error: the cluster at {address} failed")


def test_connecting_bears_libraries_that_load_meanwhile(monkeypatch):
    """The command imports matplotlib in another thread, and each of its modules adds a logger."""
    loggers = logging.root.manager.loggerDict.copy()
    monkeypatch.setattr(logging.root.manager, "loggerDict", loggers)

    class Interrupting(str):
        def startswith(self, prefixes):
            logging.getLogger("loaded-meanwhile")
            return False

    loggers[Interrupting("earlier")] = logging.Logger("earlier")
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        cluster.ClusterPool("nonsense://127.0.0.1:1", "cpu", None, None, print)
