import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    python("-m", "build", "--wheel", "--no-isolation", "--outdir", ".", ROOT)
    python("-m", "zipfile", "--extract", *tmp_path.glob("*.whl"), "site")
    assert str(tmp_path) in python("-c", "import bench.suite; print(bench.suite.shipped()['depth'])")
    python("-m", "bench.depth", "--models", "appnp,gcn", "--depths", 1, "--seeds", 1, "--epochs", 2)
    assert len((tmp_path / "results/depth/runs.csv").read_text().splitlines()) == 3
    assert (tmp_path / "plots/depth/report.html").is_file()
