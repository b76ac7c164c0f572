"""Why a model scores what it does at one depth. docs/diagnosis.md explains the rules.

Each run is judged alone, from its training and validation scores and its own layers. The seeds then vote.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from bench.catalogue.models import parse

# A fit goes this share of the way from the largest training class to 100%. A network can learn the 20
# nodes a class of these splits by heart. It cannot do so with most of a graph, or with a set of graphs.
FEW_LABELS = ("random", "public", "development")
FIT_OF_FEW, FIT_OF_MANY = 0.5, 0.1
FULL_FIT_OF_FEW = 0.85  # what `healthy` asks
FIRST_LAYERS = 4  # a little propagation helps, so the probe is compared with the best of these
SPREAD_LEFT, ENERGY_LEFT = 0.5, 0.1  # of the first layer's value, after smoothing
PROBE_FALL = 0.05
WEIGHTS_LEFT = 0.1  # of their initial norm, once they have vanished
FADED = 1e-3  # of a signal or gradient, once it has vanished across the layers
SHORTFALL = 0.1  # by which a model may trail the probe, whose best of many tries flatters it
LEAST_GAP = 0.15  # between training and validation accuracy, for overfitting

SMOOTHNESS = ("norm", "subspace_distance", "mad", "rayleigh", "dirichlet")
OPENINGS = {
    "diverged": "The loss became NaN or infinite",
    "over-smoothed": "Rows grow alike with the weights intact",
    "untrained": "Does not fit",
    "overfit": "Fits what does not carry over",
    "healthy": "Fits",
    "unclear": "Fits only in part, or trails its own first layers",
}
COUNTING = "Fits, but its rows are alike, and their sum may only count the nodes"

Row = dict[str, Any]


def fits(runs: pd.DataFrame, of_few: float = FIT_OF_FEW) -> pd.Series:
    """Whether each run fitted its training set, at the reported epoch or at the last."""
    few = runs["split"].isin(FEW_LABELS).to_numpy() & np.isnan(_numbers(runs, "batch_size"))
    majority = np.nan_to_num(_numbers(runs, "train_majority"))
    needed = majority + np.where(few, of_few, FIT_OF_MANY) * (1 - majority)
    return pd.Series(
        np.fmax(_numbers(runs, "train_acc"), _numbers(runs, "last_train_acc")) >= needed, runs.index
    )


def last_hidden(layers: pd.DataFrame) -> pd.DataFrame:
    """For each key and stage, the row of the last layer that is as wide as the first."""
    if layers.empty:
        return layers
    layers = layers.sort_values("layer", kind="stable")
    hidden = layers["width"] == layers.groupby(["key", "stage"])["width"].transform("first")
    return layers[hidden].groupby(["key", "stage"]).tail(1)


def diagnose(runs: pd.DataFrame, layers: pd.DataFrame) -> tuple[str, str]:
    """The diagnosis of one data set, curve and depth, and a sentence of evidence."""
    cases = _cases(runs, layers)
    if not cases:
        return "unclear", "No run finished."
    votes = Counter(case.verdict for case in cases).most_common()
    verdict, count = votes[0]
    tally = ", ".join(f"{count} {verdict}" for verdict, count in votes)
    some_dead = verdict == "healthy" and not all(case.fits and not case.diverged for case in cases)
    if some_dead or 2 * count <= len(cases):
        return "unclear", f"The seeds disagree ({tally}): {_scores(cases)}."
    evidence = _evidence(verdict, [case for case in cases if case.verdict == verdict])
    return verdict, f"{evidence} (seeds: {tally})." if len(votes) > 1 else f"{evidence}."


@dataclass(frozen=True)
class Trend:
    """From the first to the last hidden layer, in one stage. What is unknown is NaN, and passes no rule."""

    probe_first: float = math.nan
    probe_last: float = math.nan
    spread_left: float = math.nan
    energy_left: float = math.nan
    norm_left: float = math.nan

    @classmethod
    def of(cls, layers: list[Row]) -> "Trend":
        hidden = [layer for layer in layers if layer["width"] == layers[0]["width"]]
        if not hidden:
            return cls()
        first, last = hidden[0], hidden[-1]
        left = {name: _ratio(last[name], first[name]) for name in SMOOTHNESS}
        # GCN's limit, which differs between components, empties the first of each pair. Equal rows, the
        # limit of a mean or of attention, empty the second.
        spreads = left["subspace_distance"], left["mad"]
        energies = left["rayleigh"], _ratio(left["dirichlet"], left["norm"] * left["norm"])
        probe = max(_known(layer["probe_acc"] for layer in hidden[:FIRST_LAYERS]))
        return cls(probe, last["probe_acc"], min(_known(spreads)), min(_known(energies)), left["norm"])

    @property
    def smooths(self) -> bool:
        alike = self.spread_left <= SPREAD_LEFT and self.energy_left <= ENERGY_LEFT
        return alike and self.probe_first - self.probe_last >= PROBE_FALL


@dataclass(frozen=True)
class Case:
    """What the rules read of one run."""

    diverged: bool
    fits: bool
    fits_fully: bool
    has_edges: bool
    sums_last_layer: bool  # over each graph's nodes, and reads no other
    train: float  # at the reported epoch or the last, whichever is higher
    val: float
    majority: float
    initial: Trend
    trained: Trend
    weights_left: float  # the smallest trained / initial norm of any layer, at either epoch
    signal_left: float  # the last hidden layer's norm over the first's, before training
    gradient_left: float  # the first layer's over the last's, before training

    @property
    def counts_nodes(self) -> bool:
        """Whether the graphs' mean rows say nothing any more, so that only their sizes reach the head."""
        spent = self.trained.probe_last - self.majority < PROBE_FALL
        return self.sums_last_layer and self.trained.smooths and spent

    @property
    def verdict(self) -> str:
        if self.diverged:
            return "diverged"
        # Learned biases and shrinking weights make rows alike with no graph at all. So propagation gets
        # the blame only if the untrained network smooths too, and the weights pass a signal.
        smooths = self.has_edges and self.initial.smooths and self.trained.smooths
        vanished = self.weights_left < WEIGHTS_LEFT or self.signal_left < FADED or self.gradient_left < FADED
        behind_probe = self.trained.probe_first - self.val  # a model that reads every layer loses nothing
        if smooths and not vanished and behind_probe >= PROBE_FALL:
            return "over-smoothed"
        if not self.fits:
            return "untrained"
        if self.train - self.val >= max(LEAST_GAP, (self.train - self.majority) / 2):
            return "overfit"
        doubtful = behind_probe > SHORTFALL or not self.fits_fully or self.counts_nodes
        return "unclear" if doubtful else "healthy"


def _cases(runs: pd.DataFrame, layers: pd.DataFrame) -> list[Case]:
    stages: dict[tuple[str, str], list[Row]] = defaultdict(list)
    measures = ("layer", "width", *SMOOTHNESS, "probe_acc", "weight_norm", "grad_norm")
    for layer in sorted(_rows(layers, ("key", "stage"), measures), key=lambda layer: layer["layer"]):
        stages[layer["key"], layer["stage"]].append(layer)

    def case(run: Row, fitted: bool, fully: bool) -> Case:
        name = parse(run["model"])
        initial, trained = stages[run["key"], "init"], stages[run["key"], "trained"]
        before = {layer["layer"]: layer["weight_norm"] for layer in initial}
        weights = (_ratio(layer["weight_norm"], before.get(layer["layer"], math.nan)) for layer in trained)
        gradients = _known(layer["grad_norm"] for layer in initial)
        trend = Trend.of(initial)
        return Case(
            diverged=run["status"] == "diverged",
            fits=fitted,
            fits_fully=fully,
            has_edges=name.base != "mlp",
            sums_last_layer=run["readout"] == "sum"
            and run["readout_layers"] != "all"
            and "jk" not in name.remedies,
            train=max(_known([run["train_acc"], run["last_train_acc"]])),
            val=run["val_acc"],
            majority=run["train_majority"],
            initial=trend,
            trained=Trend.of(trained),
            weights_left=min(_known([*weights, run["last_weight_share"]])),
            # Without weights on the way, it is propagation that shrinks centred features.
            signal_left=trend.norm_left if len(gradients) > 1 else math.nan,
            gradient_left=_ratio(gradients[0], gradients[-1]),
        )

    rows = _rows(
        runs,
        ("key", "model", "status", "readout", "readout_layers"),
        ("train_acc", "last_train_acc", "val_acc", "train_majority", "last_weight_share"),
    )
    judged = zip(rows, fits(runs), fits(runs, FULL_FIT_OF_FEW), strict=True)
    return [case(run, fitted, fully) for run, fitted, fully in judged if run["status"] != "failed"]


def _evidence(verdict: str, cases: list[Case]) -> str:
    """The medians over the seeds that got this verdict."""
    counting = verdict == "unclear" and 2 * sum(case.counts_nodes for case in cases) > len(cases)
    clauses = [f"{COUNTING if counting else OPENINGS[verdict]}: {_scores(cases)}"]
    if verdict == "over-smoothed":
        spread = _median(case.trained.spread_left for case in cases)
        energy = _median(case.trained.energy_left for case in cases)
        clauses.append(f"their spread falls to {spread:.1g} and their energy to {energy:.1g} of layer 1's")
    if verdict == "untrained":
        if not math.isnan(majority := _median(case.majority for case in cases)):
            clauses.append(f"one class makes up {majority:.0%} of the training set")
        clauses += _what_vanished(cases)
    first = _median(case.trained.probe_first for case in cases)
    last = _median(case.trained.probe_last for case in cases)
    at_last = "" if math.isnan(last) else f" and {last:.0%} from the last"
    probe = f"a linear probe gets {first:.0%} from the first hidden layers{at_last}"
    return "; ".join([*clauses, "no layer could be probed" if math.isnan(first) else probe])


def _what_vanished(cases: list[Case]) -> list[str]:
    if weights := [case.weights_left for case in cases if case.weights_left < WEIGHTS_LEFT]:
        seeds = "" if len(weights) == len(cases) else f" in {len(weights)} of {len(cases)} seeds"
        return [f"the weights vanished{seeds}, to {median(weights):.1g} of their initial norm"]
    if (signal := _median(case.signal_left for case in cases)) < FADED:
        return [f"at initialisation the signal fades to {signal:.1g} of layer 1's"]
    if (gradient := _median(case.gradient_left for case in cases)) < FADED:
        return [f"at initialisation the first layer's gradient is {gradient:.1g} of the last's"]
    return []


def _scores(cases: list[Case]) -> str:
    train, val = _median(case.train for case in cases), _median(case.val for case in cases)
    return f"training accuracy reaches {train:.0%}, validation {val:.0%}"


def _rows(frame: pd.DataFrame, texts: tuple[str, ...], numbers: tuple[str, ...]) -> list[Row]:
    """Plain rows: grouping in pandas would cost a sweep's few hundred diagnoses seconds."""
    if frame.empty:
        return []
    columns = [frame[name].tolist() if name in frame else [None] * len(frame) for name in texts]
    columns += [_numbers(frame, name).tolist() for name in numbers]
    return [dict(zip(texts + numbers, row, strict=True)) for row in zip(*columns, strict=True)]


def _numbers(frame: pd.DataFrame, name: str) -> np.ndarray:
    """A column is absent until some run has written it."""
    return frame[name].to_numpy(float, na_value=math.nan) if name in frame else np.full(len(frame), math.nan)


def _known(values: Iterable[float]) -> list[float]:
    """The values that are not NaN, or one NaN."""
    return [value for value in values if not math.isnan(value)] or [math.nan]


def _median(values: Iterable[float]) -> float:
    return median(_known(values))


def _ratio(above: float, below: float) -> float:
    return above / below if below else math.nan
