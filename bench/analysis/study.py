"""A sweep's results, arranged by data set: what every table and figure is made from."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from bench.analysis.diagnosis import fits
from bench.analysis.intervals import half_width
from bench.analysis.selection import CELL, choose_depths, choose_settings
from bench.errors import InputError, unknown
from bench.store import Results

SCORES = ("test_acc", "train_acc", "val_acc", "test_f1", "test_auc")
NUMBERS = (*SCORES, "val_loss", "parameters", "seconds")
COUNTS = ("untrained", "diverged", "failed", "incomplete")


@dataclass(frozen=True)
class Curve:
    """One line of a figure."""

    name: str
    model: str
    variant: int  # its place among the suite's curves of the same model
    one_depth: bool  # so it is a point, with no line
    candidates: int
    published: dict[int, float]  # depth -> accuracy, as a fraction
    source: str


@dataclass(frozen=True, eq=False)
class Study:
    """What a sweep found on one data set."""

    dataset: str
    facts: dict[str, Any]
    curves: tuple[Curve, ...]
    attempts: pd.DataFrame  # every run: each candidate, and the failures too
    results: Results

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The runs that count: for each curve, depth and seed, the candidate that validation chose."""
        runs = choose_settings(self.attempts, {curve.name: curve.candidates for curve in self.curves})
        runs = runs.sort_values(["curve", "depth", "seed"])
        return runs.assign(untrained=~fits(runs), diverged=runs["status"] == "diverged")

    @cached_property
    def best_runs(self) -> pd.DataFrame:
        """For each curve and seed, the run at the depth that validation chose."""
        return choose_depths(self.runs)

    @cached_property
    def layers(self) -> pd.DataFrame:
        """The per-layer measures of `runs`, with each one's curve, depth and seed."""
        return self._of_runs(self.results.layers)

    @cached_property
    def embeddings(self) -> pd.DataFrame:
        return self._of_runs(self.results.embeddings)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """One row for each curve and depth, in the suite's order: means, intervals and counts of seeds."""
        attempts = self.attempts.assign(failed=self.attempts["status"] == "failed")
        cells = attempts.groupby(CELL).agg(
            model=("model", "first"), failed=("failed", "sum"), incomplete=("seed", "nunique")
        )
        runs = self.runs.groupby(CELL)
        cells["n"] = runs.size().reindex(cells.index, fill_value=0)
        cells["test_auc_n"] = runs["test_auc"].count().reindex(cells.index, fill_value=0)
        cells["incomplete"] -= cells["n"]
        cells[["untrained", "diverged"]] = (
            runs[["untrained", "diverged"]].sum().reindex(cells.index, fill_value=0)
        )
        for score in SCORES:
            cells[f"{score}_mean"] = runs[score].mean()
            cells[f"{score}_ci95"] = half_width(runs[score].std(), runs[score].count())
        cells[["parameters", "seconds"]] = runs[["parameters", "seconds"]].mean()
        scores = [f"{score}_{part}" for score in SCORES for part in ("mean", "ci95")]
        columns = ["dataset", "model", "curve", "depth", "n", *scores, *COUNTS, "parameters", "seconds"]
        place = {curve.name: index for index, curve in enumerate(self.curves)}
        cells = cells.reset_index().sort_values("curve", key=lambda names: names.map(place), kind="stable")
        return cells[[*columns, "test_auc_n"]].reset_index(drop=True)

    @cached_property
    def points(self) -> dict[str, pd.DataFrame]:
        """For each curve with a result, its cells that have one. `hollow`: most seeds did not fit."""
        cells = self.cells[self.cells["n"] > 0]
        cells = cells.assign(hollow=2 * cells["untrained"] > cells["n"])
        return dict(list(cells.groupby("curve", sort=False)))

    @property
    def scored_curves(self) -> list[Curve]:
        return [curve for curve in self.curves if curve.name in self.points]

    @property
    def depths(self) -> list[int]:
        return sorted(self.runs["depth"].unique().tolist())

    @property
    def split(self) -> str:
        return self.attempts["split"].iloc[0]

    @property
    def protocol(self) -> str:
        """'random split, 10 seeds', or '3 to 5 seeds' where cells differ."""
        counts = self.cells["n"]
        fewest = f"{counts[counts > 0].min()} to " if counts[counts > 0].nunique() > 1 else ""
        return f"{self.split} split, {fewest}{plural(counts.max(), 'seed')}"

    @property
    def caption(self) -> str:
        return f"{self.dataset}, {self.protocol}"

    def _of_runs(self, rows: pd.DataFrame) -> pd.DataFrame:
        runs = self.runs[["key", "curve", "depth", "seed"]]
        return runs.iloc[:0] if rows.empty else runs.merge(rows, on="key")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def studies(results: Results) -> list[Study]:
    """One study for each data set that has a run on file, in the sweep's order."""
    if results.runs.empty:
        return []
    # A column is absent until some run has written it: failed runs have no scores, most have no AUC.
    numbers = results.runs.reindex(columns=NUMBERS).astype(float)
    runs = results.runs.assign(**numbers).drop_duplicates(["dataset", "curve", "key"], keep="last")
    runs = runs.reset_index(drop=True)
    facts = results.sweep.get("datasets", {})
    found = dict(list(runs.groupby("dataset")))
    return [
        Study(name, facts.get(name, {}), _curves(results.sweep, found[name]), found[name], results)
        for name in {**facts, **found}
        if name in found
    ]


def narrow(results: Results, names: Collection[str] = (), depths: Collection[int] = ()) -> Results:
    """Keep the runs of the named models or curves, at the given depths. Naming none keeps all."""
    runs = results.runs
    if names:
        choices = dict.fromkeys([*runs["model"], *runs["curve"]])
        for name in names:
            if name not in choices:
                raise unknown("model or curve", name, choices)
        runs = runs[runs["model"].isin(names) | runs["curve"].isin(names)]
    if depths:
        if not runs["depth"].isin(depths).any():
            on_file = ", ".join(map(str, sorted(runs["depth"].unique())))
            raise InputError(f"no results at those depths; choose from {on_file}")
        runs = runs[runs["depth"].isin(depths)]
    return replace(results, runs=runs)


def find_baseline(results: Results, name: str | None) -> str:
    """The curve to compare with: `name` (a curve, or a model with one), else the suite's, else the first."""
    models = {curve.name: curve.model for curve in _curves(results.sweep, results.runs)}
    if name is None:
        name = results.sweep.get("suite", {}).get("baseline")
        return name if name in models else next(iter(models))
    matches = [name] if name in models else [curve for curve, model in models.items() if model == name]
    if len(matches) != 1:
        raise unknown("baseline", name, matches or models)
    return matches[0]


def _curves(sweep: dict[str, Any], runs: pd.DataFrame) -> tuple[Curve, ...]:
    """The curves among `runs`, in the suite's order. One that the suite lacks is read from its rows."""
    specs = {spec["name"]: spec for spec in sweep.get("suite", {}).get("curves", [])}
    for name, rows in runs[~runs["curve"].isin(specs)].groupby("curve", sort=False):
        tries = rows.groupby(["dataset", "depth", "seed"]).size().max()
        specs[name] = {"model": rows["model"].iloc[0], "candidates": [{}] * tries}
    # A curve of one depth has no line, so it leaves the plainest dashes to those that have.
    one_depth = {name: len(spec.get("depths", ())) == 1 for name, spec in specs.items()}
    order = sorted(specs, key=one_depth.__getitem__)
    models = [specs[name]["model"] for name in order]
    present = set(runs["curve"])
    return tuple(
        Curve(
            name,
            spec["model"],
            variant=models[: order.index(name)].count(spec["model"]),
            one_depth=one_depth[name],
            candidates=len(spec["candidates"]),
            published={int(depth): percent / 100 for depth, percent in spec.get("published", {}).items()},
            source=spec.get("source") or "",
        )
        for name, spec in specs.items()
        if name in present
    )
