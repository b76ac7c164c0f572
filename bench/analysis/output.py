"""Writing the figures, the tables and the page. Matplotlib and Bokeh load only when there is work."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bench.analysis.formats import as_latex, as_markdown
from bench.analysis.study import find_baseline, studies
from bench.analysis.summary import summarise
from bench.analysis.tables import tables
from bench.catalogue.settings import SETTINGS
from bench.errors import InputError
from bench.store import Results, writable, write_table
from bench.store.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STAMP = ".published"  # what the folder's files were made from, then their names; one a line
PLOTTED = ("key", "dataset", "split", "model", "curve", "depth", "seed", "status", "val_acc", "test_acc")


def plot(frame: pd.DataFrame) -> "Figure":
    """Accuracy against depth, from rows of runs.csv. `frame.attrs["sweep"]` may hold sweep.json."""
    if missing := [column for column in PLOTTED if column not in frame]:
        raise InputError(
            f"the frame lacks the columns {', '.join(missing)}; pass rows like those of runs.csv"
        )
    if (frame.groupby("dataset")["split"].nunique() > 1).any():
        raise InputError(f"the frame mixes the splits {', '.join(frame['split'].unique())}; keep one")
    runs = frame.copy()
    runs.attrs = {}  # pandas copies attrs deeply at every step
    if "sweep" not in frame.attrs:
        runs["curve"] = _told_apart(runs)
    results = Results(frame.attrs.get("sweep", {}), runs, pd.DataFrame(), pd.DataFrame())
    scored = [study for study in studies(results) if study.points]
    if not scored:
        raise InputError("the frame has no finished run to plot")

    from bench.analysis.figures.accuracy import accuracy, overview

    return accuracy(scored[0]) if len(scored) == 1 else overview(scored)


def _told_apart(runs: pd.DataFrame) -> pd.Series:
    """runs.csv holds many sweeps, so one name may stand for rows that must not be averaged together."""
    settings = runs.filter(items=list(SETTINGS)).convert_dtypes().astype(object)
    differs = settings.groupby([runs["dataset"], runs["curve"]]).transform("nunique", dropna=False) > 1
    labels = (
        ", ".join(f"{name}={value}" for name, value in row[differ].items())
        for (_, row), (_, differ) in zip(settings.iterrows(), differs.iterrows(), strict=True)
    )
    return runs["curve"] + [f" ({label})" if label else "" for label in labels]


def draw_accuracy(results: Results, folder: Path) -> list[Path]:
    """Write only each data set's headline PNG, from the runs so far."""
    from bench.analysis.figures import accuracy, stem
    from bench.analysis.figures.canvas import as_png

    writable(folder)
    (folder / STAMP).unlink(missing_ok=True)
    return [
        _write(folder / f"{stem(study, 'accuracy')}.png", as_png(accuracy.accuracy(study)))
        for study in studies(results)
        if study.points
    ]


def publish(
    results: Results, folder: Path, baseline: str | None = None, summary: pd.DataFrame | None = None
) -> list[Path]:
    """Write every figure, the tables and report.html, unless the folder has them from these results.

    Passing `summarise(results)` as `summary` saves diagnosing the runs a second time.
    """
    if results.runs.empty:
        return []
    baseline = find_baseline(results, baseline)
    stamp, fingerprint = folder / STAMP, _fingerprint(results, baseline)
    made_from, *names = stamp.read_text("utf-8").split("\n") if stamp.exists() else [""]
    if made_from == fingerprint and all((folder / name).exists() for name in names):
        return [folder / name for name in names]
    writable(folder)
    stamp.unlink(missing_ok=True)
    paths = _write_all(results, summarise(results) if summary is None else summary, folder, baseline)
    _write(stamp, "\n".join([fingerprint, *(path.name for path in paths)]).encode())
    return paths


def _write_all(results: Results, summary: pd.DataFrame, folder: Path, baseline: str) -> list[Path]:
    from bench.analysis.figures import figures
    from bench.analysis.figures.canvas import as_pdf, as_png
    from bench.analysis.page import page

    found, paths, images = studies(results), [], {}
    for stem, figure in figures(found):
        images[stem] = as_png(figure)
        paths += [
            _write(folder / f"{stem}.png", images[stem]),
            _write(folder / f"{stem}.pdf", as_pdf(figure)),
        ]
    every = [table for study in found for table in tables(study, baseline)]
    write_table(summary, folder / "summary.csv")
    texts = {
        "tables.md": "\n".join(map(as_markdown, every)),
        "tables.tex": "\n".join(["% Needs \\usepackage{booktabs,graphicx}", *map(as_latex, every)]),
        "report.html": page(found, summary, baseline, images),
    }
    return [*paths, folder / "summary.csv", *(_write(folder / n, text.encode()) for n, text in texts.items())]


def _fingerprint(results: Results, baseline: str) -> str:
    """A hash of the results and of the code that draws them. A run's key stands for its other rows."""
    digest = hashlib.sha256(results.runs.to_csv().encode())
    sizes = len(results.layers), len(results.embeddings)
    digest.update(json.dumps([results.sweep, sizes, baseline], sort_keys=True).encode())
    for source in sorted(Path(__file__).parent.rglob("*.*")):
        if source.suffix in (".py", ".html", ".css", ".js"):
            digest.update(source.read_bytes())
    return digest.hexdigest()


def _write(path: Path, content: bytes) -> Path:
    """In one step, so that a viewer never shows half a picture."""
    with replacing(path) as file:
        file.buffer.write(content)
    return path
