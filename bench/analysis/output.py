"""Making the figures, the tables and the page. Matplotlib loads only when there is work."""

import hashlib
import importlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bench import store
from bench.analysis import folder as plots
from bench.analysis.forking import on_all_cores
from bench.analysis.report.formats import PREAMBLE, as_latex, as_markdown
from bench.analysis.report.paper import PaperOptions, paper
from bench.analysis.report.tables import tables
from bench.analysis.study import find_baseline, studies
from bench.analysis.summary import summarise
from bench.store import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def load_libraries() -> None:
    """What `publish` will load. A sweep can do that while it waits for its first runs."""
    from bench.analysis.report.page import template

    template()
    for module in ("matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf", "fontTools.subset"):
        importlib.import_module(module)


def draw_headline(results: Results, folder: Path, alone: bool = False) -> list[Path]:
    """Write only each data set's headline PNG, from the runs so far. If `alone`, remove our other files."""
    from bench.analysis.figures import HEADLINE, headline, stem
    from bench.analysis.figures.canvas import as_png

    scored = [study for study in studies(results) if study.points]
    files = {f"{stem(study.dataset, HEADLINE)}.png": as_png(headline.headline(study)) for study in scored}
    return plots.write(folder, files, _figure_names(results), alone=alone)


def publish(
    results: Results,
    folder: Path,
    baseline: str | None = None,
    summary: pd.DataFrame | None = None,
    *,
    for_paper: PaperOptions | None = None,
    command: str = "",
) -> list[Path]:
    """Write every figure, the tables and report.html, unless the folder has them from these results.

    Passing `summarise(results)` as `summary` saves diagnosing the runs a second time. `command` draws this
    page again, where the sweep's own command would draw another.
    """
    if not studies(results):
        return []
    baseline = find_baseline(results.sweep, baseline, set(results.runs["curve"]))
    for_paper = for_paper or PaperOptions()
    fingerprint = _fingerprint(results, [baseline, vars(for_paper), command])
    if paths := plots.drawn_from(fingerprint, folder):
        return paths
    summary = summarise(results) if summary is None else summary
    files = _files(results, summary, baseline, for_paper, command)
    return plots.write(folder, files, _figure_names(results), fingerprint=fingerprint)


def _files(
    results: Results, summary: pd.DataFrame, baseline: str, for_paper: PaperOptions, command: str
) -> dict[str, bytes]:
    from bench.analysis.figures import drawings
    from bench.analysis.figures.canvas import as_pdf, as_png
    from bench.analysis.report.page import page

    def rendered(draw: Callable[[], "Figure | None"]) -> dict[str, bytes]:
        figure = draw()
        return {} if figure is None else {"png": as_png(figure), "pdf": as_pdf(figure)}

    jobs = drawings(found := studies(results))
    drawn = dict(zip(jobs, on_all_cores(rendered, list(jobs.values())), strict=True))
    files = {f"{stem}.{suffix}": content for stem in drawn for suffix, content in drawn[stem].items()}
    by_study = [tables(study, summary, baseline) for study in found]
    every = [table for by_topic in by_study for each in by_topic.values() for table in each]
    texts = {
        "summary.csv": store.as_csv(summary),
        "tables.md": "\n".join(map(as_markdown, every)),
        "tables.tex": "\n".join([PREAMBLE, *map(as_latex, every)]),
        "paper.tex": paper(found, for_paper),
    }
    files |= {name: text.encode() for name, text in texts.items()}
    return files | {"report.html": page(found, summary, by_study, files, command).encode()}


def _figure_names(results: Results) -> Iterator[str]:
    """Of every figure that a sweep in this results folder may have drawn."""
    from bench.analysis.figures import FIGURES, OVERVIEW, stem

    datasets = set(results.on_file.get("dataset", ()))
    stems = [stem(str(name), kind) for name in datasets for kind in FIGURES] + [OVERVIEW] * (
        len(datasets) > 1
    )
    return (f"{each}.{suffix}" for each in stems for suffix in ("png", "pdf"))


def _fingerprint(results: Results, options: list[object]) -> str:
    """A hash of the results and of the code that draws them. A run's key stands for its other rows."""
    digest = hashlib.sha256(results.runs.to_csv().encode())
    sizes = len(results.layers), len(results.embeddings), len(results.on_file)  # which may hold controls
    digest.update(json.dumps([results.sweep, sizes, options], sort_keys=True).encode())
    here = Path(__file__).parent
    for source in sorted([*here.rglob("*.*"), *here.with_name("catalogue").iterdir()]):
        if source.suffix in (".py", ".html", ".css", ".js"):
            digest.update(source.read_bytes())
    return digest.hexdigest()
