"""The verdict on one run."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from bench.analysis.diagnosis.fit import FULL_FIT, fits, numbers
from bench.catalogue.names import parse

FIRST_LAYERS = 4  # a little propagation helps, so the probe is compared with the best of these
SPREAD_LEFT, ENERGY_LEFT = 0.5, 0.1  # of the first layer's value, after smoothing
PROBE_FALL = 0.05
FAINT = 0.01  # of the first layer's spread: the closed-form probe may still read it, but training cannot
WEIGHTS_LEFT = 0.1  # of their initial norm, once they have vanished
FADED = 1e-3  # of a signal or gradient, once it has vanished across the layers
SHORTFALL = 0.1  # by which a model may trail the probe, whose best of many tries flatters it
LEAST_GAP = 0.15  # between training and validation scores, for overfitting

SMOOTHNESS = ("norm", "subspace_distance", "mad", "rayleigh", "dirichlet")

Row = dict[str, Any]


def last_hidden(layers: pd.DataFrame) -> pd.DataFrame:
    """For each key and stage, the row of what the classifier reads, or else of the class scores."""
    if layers.empty:
        return layers
    layers = layers.sort_values("layer", kind="stable")
    return layers[(layers["role"] != "scores") | (layers["layer"] == 1)].groupby(["key", "stage"]).tail(1)


@dataclass(frozen=True)
class Trend:
    """From the first to the last hidden layer, in one stage. What is unknown is NaN, and passes no rule."""

    probe_first: float = math.nan
    probe_last: float = math.nan
    spread_left: float = math.nan
    energy_left: float = math.nan
    norm_left: float = math.nan
    only_propagates: bool = False  # no layer on the way has weights

    @classmethod
    def of(cls, layers: list[Row]) -> "Trend":
        hidden = [layer for layer in layers if layer["role"] != "scores"] or layers
        if not hidden:
            return cls()
        first, last = hidden[0], hidden[-1]
        left = {name: _ratio(last[name], first[name]) for name in SMOOTHNESS}
        # GCN's limit, which differs between components, empties the first of each pair. Equal rows, the
        # limit of a mean or of attention, empty the second.
        spreads = left["subspace_distance"], left["mad"]
        energies = left["rayleigh"], _ratio(left["dirichlet"], left["norm"] * left["norm"])
        probe = max(known(layer["probe_score"] for layer in hidden[:FIRST_LAYERS]))
        bare = all(math.isnan(layer["weight_norm"]) for layer in hidden[1:-1])
        return cls(probe, last["probe_score"], min(known(spreads)), min(known(energies)), left["norm"], bare)

    @property
    def smooths(self) -> bool:
        alike = self.spread_left <= SPREAD_LEFT and self.energy_left <= ENERGY_LEFT
        # A stack of weight layers makes the spread faint by itself, so there the probe must fall.
        faint = self.only_propagates and self.spread_left <= FAINT
        return alike and (self.probe_first - self.probe_last >= PROBE_FALL or faint)


@dataclass(frozen=True)
class Case:
    """What the rules read of one run."""

    metric: str
    measured: bool
    diverged: bool
    fits: bool
    fits_fully: bool
    has_edges: bool
    sums_last_layer: bool  # over each graph's nodes, and reads no other
    train: float  # at the reported epoch or the last, whichever is higher
    val: float
    chance: float  # what a constant prediction scores on the training set
    initial: Trend
    trained: Trend
    weights_left: float  # the smallest trained / initial norm of any layer, at either epoch
    signal_left: float  # the last hidden layer's norm over the first's, before training
    gradient_left: float  # the first layer's over the last's, before training

    @property
    def unmeasured(self) -> "Case":
        """As it would be known by its scores alone."""
        return replace(self, measured=False, initial=Trend(), trained=Trend())

    @property
    def counts_nodes(self) -> bool:
        """Whether the graphs' mean rows say nothing any more, so that only their sizes reach the head."""
        spent = self.trained.probe_last - self.chance < PROBE_FALL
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
        if self.train - self.val >= max(LEAST_GAP, (self.train - self.chance) / 2):
            return "overfit"
        doubtful = behind_probe > SHORTFALL or not self.fits_fully or self.counts_nodes
        return "unclear" if doubtful else "healthy"


def cases_of(runs: pd.DataFrame, layers: pd.DataFrame) -> list[Case]:
    stages: dict[tuple[str, str], list[Row]] = defaultdict(list)
    measures = ("layer", *SMOOTHNESS, "probe_score", "weight_norm", "grad_norm")
    for layer in sorted(_rows(layers, ("key", "stage", "role"), measures), key=lambda layer: layer["layer"]):
        stages[layer["key"], layer["stage"]].append(layer)

    def case(run: Row, fitted: bool, fully: bool) -> Case:
        name = parse(run["model"])
        initial, trained = stages[run["key"], "init"], stages[run["key"], "trained"]
        before = {layer["layer"]: layer["weight_norm"] for layer in initial}
        weights = (_ratio(layer["weight_norm"], before.get(layer["layer"], math.nan)) for layer in trained)
        gradients = known(layer["grad_norm"] for layer in initial)
        trend = Trend.of(initial)
        # Norms that use batch statistics restore the scale, which stored rows may have been measured without.
        may_fade = len(gradients) > 1 and not name.batch_statistics
        return Case(
            metric=run["metric"],
            measured=bool(initial or trained),
            diverged=run["status"] == "diverged",
            fits=fitted,
            fits_fully=fully,
            has_edges=name.may_smooth and run["reach"] != 0,
            sums_last_layer=run["readout"] == "sum"
            and run["readout_layers"] != "all"
            and not name.filling("join"),
            train=max(known([run["train_score"], run["last_train_score"]])),
            val=run["val_score"],
            chance=run["train_chance"],
            initial=trend,
            trained=Trend.of(trained),
            weights_left=min(known([*weights, run["last_weight_share"]])),
            # Without weights on the way, it is propagation that shrinks centred features.
            signal_left=trend.norm_left if may_fade else math.nan,
            gradient_left=_ratio(gradients[0], gradients[-1]) if may_fade else math.nan,
        )

    rows = _rows(
        runs,
        ("key", "model", "metric", "status", "readout", "readout_layers"),
        ("train_score", "last_train_score", "val_score", "train_chance", "last_weight_share", "reach"),
    )
    judged = zip(rows, fits(runs), fits(runs, FULL_FIT), strict=True)
    return [case(run, fitted, fully) for run, fitted, fully in judged if run["status"] != "failed"]


def _rows(frame: pd.DataFrame, texts: tuple[str, ...], numeric: tuple[str, ...]) -> list[Row]:
    """Plain rows: grouping in pandas would cost a sweep's few hundred diagnoses seconds."""
    if frame.empty:
        return []
    columns = [frame[name].tolist() if name in frame else [None] * len(frame) for name in texts]
    columns += [numbers(frame, name).tolist() for name in numeric]
    return [dict(zip(texts + numeric, row, strict=True)) for row in zip(*columns, strict=True)]


def known(values: Iterable[float]) -> list[float]:
    """The values that are not NaN, or one NaN."""
    return [value for value in values if not math.isnan(value)] or [math.nan]


def _ratio(above: float, below: float) -> float:
    return above / below if below else math.nan
