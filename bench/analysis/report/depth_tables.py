"""The tables on why a model fails with depth, and on whether it uses its depth."""

import math
from itertools import takewhile

import pandas as pd

from bench.analysis.causes import causes
from bench.analysis.report.layout import Cell, Table, grid
from bench.analysis.study import Study
from bench.catalogue.measures import MEASURES
from bench.catalogue.metrics import IN_RANGE
from bench.catalogue.parts import SHALLOW

SOLVED, LOST = 0.95, 0.3  # mean test accuracies on a generated task
FEWEST_DEPTHS = 3  # for a correlation


def cause_table(study: Study) -> Table:
    rows = []
    for cause in causes(study):
        losses = cause.lost, cause.weights, cause.propagation, cause.rest, cause.trainable
        texts = [cause.curve, str(cause.depth), *(loss.percent() if loss.n else "" for loss in losses)]
        rows.append([Cell(text) for text in texts])
    note = (
        f"Each is the plain model's score at depth {SHALLOW} less a score at this depth, paired by seed. "
        f"The rest is what the model loses beyond its two controls' sum. {study.sampling.note()}"
    )
    header = ["curve", "depth", "lost", "weights alone", "propagation alone", "rest", "if trainable"]
    return Table(f"Points of test {study.metric.label} lost with depth: {study.caption}", header, rows, note)


def reach_table(study: Study) -> Table:
    traced = study.cells.dropna(subset="reach")
    cells = {(cell.curve, cell.depth): Cell(f"{cell.reach:.1f}") for cell in traced.itertuples()}
    note = (
        "The mean distance of the features that decide a node's scores, over the seeds that were traced. "
        "It is blank where none was, or where nothing has influence."
    )
    return grid(f"Reach (hops): {study.dataset}", study, cells, note)


def range_table(study: Study) -> Table:
    cells = {}
    for cell, ranges in study.runs.dropna(subset="range").groupby(["curve", "depth"])["range"]:
        middle, low, high = map(hop_text, (math.floor(ranges.median()), ranges.min(), ranges.max()))
        cells[cell] = Cell(middle if low == high else f"{middle} ({low} to {high})")
    note = (
        f"The last hop up to which the test accuracy is at least {IN_RANGE:.0%}: the median over the seeds, "
        "with the least and the greatest."
    )
    return grid(f"Range (hops): {study.caption}", study, cells, note)


def distance_table(study: Study) -> Table:
    """For a series such as ring:R."""
    rows = []
    for curve in study.scored_curves if study.facts.get("series") else ():
        scores = study.points[curve.name].set_index("depth")["test_acc_mean"].round(9)
        solved = max(takewhile(lambda depth: scores[depth] >= SOLVED, scores.index), default="none")  # noqa: B023
        theirs = [*curve.published_distances.get(study.facts["series"], ("", "")), "none"]
        texts = [curve.name, solved, theirs[0], min(scores.index[scores < LOST], default="none"), theirs[1]]
        rows.append([Cell(str(text)) for text in (*texts, curve.source)])
    note = (
        f"Of the distances tried, each at that depth: the last up to which the mean test accuracy is "
        f"at least {SOLVED:.0%}, and the first at which it is under {LOST:.0%}."
    )
    header = ["curve", "solved up to", "theirs", "lost from", "theirs", "source"]
    return Table(f"How far the signal gets: {study.caption}", header, rows, note, prose=(0, 5))


def correlation_table(study: Study) -> Table:
    runs = study.measured_runs
    columns = {"all runs": runs, "trained runs only": runs[~runs["untrained"] & ~runs["diverged"]]}
    rows = []
    for name, measure in MEASURES.items():
        if name in runs:
            found = [_correlations(part, name) for part in columns.values()]
            texts = [f"{each.mean():+z.2f} ({len(each)})" if len(each) else "" for each in found]
            rows += [[Cell(measure.title), *map(Cell, texts)]] * any(texts)
    note = (
        f"Spearman's correlation between the measure and the test {study.metric.label} over a curve's runs, "
        "averaged over the curves; their number is in brackets. A layer's measure is of the last hidden one. "
        "One that follows the score only over all runs tells live networks from dead ones, and no more."
    )
    title = f"How well each measure follows the score across depths: {study.dataset}"
    return Table(title, ["measure", *columns], rows, note)


def hop_text(hop: float) -> str:
    return "none" if hop < 0 else f"{hop:.0f}"


def _correlations(runs: pd.DataFrame, measure: str) -> pd.Series:
    curves = runs.dropna(subset=[measure, "test_score"]).groupby("curve")
    pairs = (rows[[measure, "test_score"]] for _, rows in curves if rows["depth"].nunique() >= FEWEST_DEPTHS)
    return pd.Series([pair.corr("spearman").iloc[0, 1] for pair in pairs], dtype=float).dropna()
