"""The numbers behind the tables and findings: by curve, against a baseline, against the papers."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from bench.analysis.intervals import Estimate, estimate, paired_difference
from bench.analysis.study import Curve, Study

TOLERANCE = 0.02  # a depth "holds" while it is within this much accuracy of the best one


@dataclass(frozen=True)
class Profile:
    """What depth does to one curve."""

    curve: str
    chosen_depths: Counter[int]  # depth -> the number of seeds that chose it
    chosen: Estimate  # test accuracy of those choices
    validation: float  # and their validation accuracy, by which curves are ranked
    holds_to: int  # the deepest depth within TOLERANCE of the best mean validation accuracy
    deepest: int
    at_deepest: Estimate
    change: Estimate  # from the chosen depths to the deepest, paired by seed
    parameters: float  # of the chosen runs, like the seconds
    seconds: float


@dataclass(frozen=True)
class Reproduction:
    """Our test accuracy beside a paper's."""

    curve: Curve
    depth: int
    ours: Estimate
    theirs: float

    @property
    def difference(self) -> float:
        return self.ours.mean - self.theirs


def score(cell: pd.Series, name: str = "test_acc") -> Estimate:
    """One score of a row of `Study.cells`. A test set of one class has no ROC AUC, so that has its own n."""
    return Estimate(cell[f"{name}_mean"], cell[f"{name}_ci95"], int(cell.get(f"{name}_n", cell["n"])))


def profiles(study: Study) -> list[Profile]:
    """One for each curve in which some seed has finished every depth."""
    best = dict(list(study.best_runs.groupby("curve")))
    return [_profile(study, name, best[name]) for name in study.points if name in best]


def _profile(study: Study, name: str, chosen: pd.DataFrame) -> Profile:
    points, runs = study.points[name], study.runs[study.runs["curve"] == name]
    validation = points["val_acc_mean"]
    shortfall = (validation.max() - validation).round(9)  # so that exactly two points is within two
    return Profile(
        name,
        chosen_depths=Counter(sorted(chosen["depth"])),
        chosen=estimate(chosen["test_acc"]),
        validation=float(chosen["val_acc"].mean()),
        holds_to=points.loc[shortfall <= TOLERANCE, "depth"].max(),
        deepest=points["depth"].max(),
        at_deepest=score(points.iloc[-1]),
        change=paired_difference(runs[runs["depth"] == points["depth"].max()], chosen),
        parameters=chosen["parameters"].mean(),
        seconds=chosen["seconds"].mean(),
    )


def differences_by_depth(study: Study, baseline: str) -> dict[tuple[str, int], Estimate]:
    """(curve, depth) -> its paired difference from the baseline at the same depth."""
    cells = dict(list(study.runs[["curve", "depth", "seed", "test_acc"]].groupby(["curve", "depth"])))
    differences = {
        (curve, depth): paired_difference(runs, cells[baseline, depth])
        for (curve, depth), runs in cells.items()
        if curve != baseline and (baseline, depth) in cells
    }
    return {cell: difference for cell, difference in differences.items() if difference.n}


def differences_at_best(study: Study, baseline: str) -> dict[str, Estimate]:
    """curve -> its paired difference from the baseline, each at the depths that validation chose."""
    best = study.best_runs
    differences = {
        name: paired_difference(best[best["curve"] == name], best[best["curve"] == baseline])
        for name in study.points
        if name != baseline
    }
    return {name: difference for name, difference in differences.items() if difference.n}


def reproductions(study: Study) -> list[Reproduction]:
    return [
        Reproduction(curve, cell["depth"], score(cell), curve.published[cell["depth"]])
        for curve in study.scored_curves
        if curve.published
        for _, cell in study.points[curve.name].iterrows()
        if cell["depth"] in curve.published
    ]
