"""Copy the part of a finished suite that we commit into results/reference/ and plots/reference/."""

import shutil
import sys
from pathlib import Path

from bench import store

# All figures of all suites would take the committed results past 10 MB.
SCORES = ["*-accuracy.png", "*-auc.png", "*-curves.png", "*-wl.png", "overview.png"]
FIGURES = {"depth": ["*.png", "report.html"], "causes": ["*.png"], "datasets": SCORES}


def keep(suite: str) -> None:
    results, plots = Path("results", suite), Path("plots", suite)
    kept_results, kept_plots = (folder.parent / "reference" / suite for folder in (results, plots))
    for folder in (kept_results, kept_plots):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)

    runs = store.read(results).runs
    for name, keys in (("runs.csv", set(runs["key"])), ("layers.csv", set(runs["key"][runs["seed"] == 0]))):
        header, *lines = (results / name).read_text(encoding="utf-8").splitlines(keepends=True)
        rows = [line for line in lines if line.partition(",")[0] in keys]
        (kept_results / name).write_text("".join([header, *rows]), encoding="utf-8")
    for name in ("summary.csv", "sweep.json"):
        shutil.copy(results / name, kept_results)
    for pattern in FIGURES.get(suite, [*SCORES, "*-smoothness.png"]):
        for path in plots.glob(pattern):
            shutil.copy(path, kept_plots)


if __name__ == "__main__":
    keep(sys.argv[1])
