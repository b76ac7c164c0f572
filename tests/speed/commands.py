"""Each feature as a user meets it: a whole process, on a small and a large input."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bench.catalogue.datasets import data_folder

ROOT = Path(__file__).parents[2]
ONE_RUN = {"models": "gcn", "depths": 4, "seeds": 1}
OWN_NORM = "gcn+torch_geometric.nn:GraphNorm"
SWEEPS = {
    ("one GCN run", "texas"): ONE_RUN | {"dataset": "texas"},
    ("one GCN run", "pubmed"): ONE_RUN | {"dataset": "pubmed"},
    ("own model", "texas"): ONE_RUN | {"dataset": "texas", "models": "my_model.py:Net"},
    ("own model", "actor"): ONE_RUN | {"dataset": "actor", "models": "my_model.py:Net"},
    ("one GCN run", "tolokers"): ONE_RUN | {"dataset": "tolokers"},
    ("one GCN run", "photo"): ONE_RUN | {"dataset": "photo"},
    ("own norm", "texas"): ONE_RUN | {"dataset": "texas", "models": OWN_NORM},
    ("own norm", "photo"): ONE_RUN | {"dataset": "photo", "models": OWN_NORM},
    ("explain", "texas"): ONE_RUN | {"dataset": "texas", "explain": True},
    ("explain", "photo"): ONE_RUN | {"dataset": "photo", "explain": True},
    ("8 trials", "texas"): ONE_RUN | {"dataset": "texas", "tune": 8},
    ("8 trials", "photo"): ONE_RUN | {"dataset": "photo", "tune": 8},
    ("graphs, GIN", "imdb-binary"): ONE_RUN | {"dataset": "imdb-binary", "models": "gin"},
    ("graphs, GIN", "mutag"): ONE_RUN | {"dataset": "mutag", "models": "gin"},
    ("graphs, GIN", "proteins"): ONE_RUN | {"dataset": "proteins", "models": "gin"},
}
DIFFUSE = (
    "from bench import data; from bench.data.transforms.diffusion import ppr;"
    "ppr(data.load({!r}), 0.05, 128, 0)"
)
MEASURE = (
    "import numpy as np; from bench import measures; r = np.random.default_rng(0); n = {}; "
    "x, edges = r.random((n, 64)), r.integers(n, size=(2, 10 * n)); "
    "measures.rayleigh(x, edges), measures.mad(x), measures.effective_rank(x)"
)
OWN_GRAPH = "-m bench.depth --nodes {0}-nodes.csv --edges {0}-edges.csv --dry-run --device cpu"
COMMANDS = {
    "--help": ["-m", "bench.depth", "--help"],
    "reading CSV: 500 edges": OWN_GRAPH.format(100).split(),
    "reading CSV: 1,000,000 edges": OWN_GRAPH.format(200_000).split(),
    "ppr: texas": ["-c", DIFFUSE.format("texas")],
    "ppr: pubmed": ["-c", DIFFUSE.format("pubmed")],
    "three measures: 1,000 nodes": ["-c", MEASURE.format(1000)],
    "three measures: 200,000 nodes": ["-c", MEASURE.format(200_000)],
    "report: sage-tutorial": ["-m", "bench.report", ROOT / "results/reference/sage-tutorial"],
    "report: depth": ["-m", "bench.report", ROOT / "results/reference/depth"],
}


@dataclass(frozen=True)
class Workplace:
    folder: Path

    def environment(self, code=ROOT):
        folders = {
            "BENCH_DATA": data_folder().resolve(),
            "XDG_CACHE_HOME": self.folder / "cache",
            "PYTHONPATH": code,
        }
        warm = {"PYTHONDONTWRITEBYTECODE": ""}  # some containers forbid bytecode, which an installation has
        return os.environ | warm | {name: str(path) for name, path in folders.items()}

    def seconds(self, *arguments):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder,
            env=self.environment(),
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - start

    def sweep_seconds(self, api=True, **options):
        """The command draws every figure and the page. The API call returns a frame and draws nothing."""
        shutil.rmtree(self.folder / "results", ignore_errors=True)
        command = [
            "-m",
            "bench.depth",
            *(f"--{name}" + f"={value}" * (value is not True) for name, value in options.items()),
        ]
        times = {"command": self.seconds(*command), "repeated": self.seconds(*command)}
        return (
            times | {"API": self.seconds("-c", f"import bench; bench.sweep(**{options})")} if api else times
        )


@contextmanager
def workplace():
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(ROOT / "examples/my_model.py", name)
        for nodes in (100, 200_000):
            table = pd.DataFrame(random.random((nodes, 8)).round(4)).add_prefix("x")
            table.assign(label=random.integers(5, size=nodes)).to_csv(
                f"{name}/{nodes}-nodes.csv", index_label="id"
            )
            edges = pd.DataFrame(random.integers(nodes, size=(5 * nodes, 2)), columns=["source", "target"])
            edges.to_csv(f"{name}/{nodes}-edges.csv", index=False)
        yield Workplace(Path(name))
