"""Why a model scores what it does at one depth. docs/diagnosis.md explains the rules.

Each run is judged alone, from training and validation scores and its own layers. The seeds then vote.
"""

from typing import Any

import numpy as np
import pandas as pd

from bench.catalogue.models import parse

FEW_LABELS = ("random", "public", "development")  # splits whose training nodes a network can learn by heart
FIT_FEW, FIT_MANY = 0.6, 0.1  # share of the way from the largest training class to 100% that counts as a fit
VANISHED = 0.01  # share of its initial norm under which a layer's weights have vanished
FIRST_LAYERS = 4
SMOOTHER = 0.5  # share of the first layer's value that the scale-free measures must fall under
PROBE_FALL = 0.07
OVERFIT_GAP = 0.35

SCORES = ["train_acc", "val_acc", "train_majority"]
SMOOTHNESS = ["mad", "rayleigh"]
MEASURES = ["width", *SMOOTHNESS, "probe_acc", "weight_norm"]


def fits(runs: pd.DataFrame) -> pd.Series:
    """Whether each run fitted its training set, at the reported epoch."""
    scores = runs.reindex(columns=SCORES).astype(float)
    majority = scores["train_majority"].fillna(0)
    needed = np.where(runs["split"].isin(FEW_LABELS), FIT_FEW, FIT_MANY)
    return scores["train_acc"] >= majority + needed * (1 - majority)


def last_hidden(layers: pd.DataFrame) -> pd.DataFrame:
    """For each key and stage, the row of the last layer that is as wide as the first."""
    return layers if layers.empty else _hidden(layers).groupby(["key", "stage"]).tail(1)


def diagnose(runs: pd.DataFrame, layers: pd.DataFrame) -> tuple[str, str]:
    """The diagnosis of one data set, curve and depth, and a sentence of evidence."""
    runs = runs[runs["status"] != "failed"]
    if runs.empty:
        return "unclear", "No run finished."
    signs = _signs(runs, layers)
    verdicts = _verdicts(signs)
    votes = verdicts.value_counts()
    tally = ", ".join(f"{count} {verdict}" for verdict, count in votes.items())
    if 2 * votes.iloc[0] <= len(runs):
        return "unclear", f"The seeds disagree: {tally}."
    verdict = votes.index[0]
    evidence = _evidence(verdict, signs[verdicts == verdict].median())
    return verdict, f"{evidence} (seeds: {tally})." if len(votes) > 1 else f"{evidence}."


def _hidden(layers: pd.DataFrame) -> pd.DataFrame:
    layers = layers.sort_values("layer", kind="stable")
    return layers[layers["width"] == layers.groupby(["key", "stage"])["width"].transform("first")]


def _signs(runs: pd.DataFrame, layers: pd.DataFrame) -> pd.DataFrame:
    """One row a run, with the numbers that the rules read. Those of missing layers are NaN."""
    runs = runs.set_index("key")
    layers = layers.reindex(columns=["key", "stage", "layer", *MEASURES])
    layers = layers.astype(dict.fromkeys(MEASURES, float)).drop_duplicates(["key", "stage", "layer"])
    initial, trained = (layers[layers["stage"] == stage] for stage in ("init", "trained"))
    before, after = (rows.set_index(["key", "layer"])["weight_norm"] for rows in (initial, trained))
    hidden = _hidden(trained).groupby("key")
    first, last = hidden.head(1).set_index("key"), hidden.tail(1).set_index("key")
    return (
        runs.reindex(columns=SCORES)
        .astype(float)
        .assign(
            diverged=runs["status"] == "diverged",
            fits=fits(runs),
            has_edges=parse(runs["model"].iloc[0]).base != "mlp",
            weights=(after / before).groupby("key").min(),
            layer=last["layer"],
            probe_first=hidden.head(FIRST_LAYERS).groupby("key")["probe_acc"].max(),
            probe_last=last["probe_acc"],
            **{f"{name}_first": first[name] for name in SMOOTHNESS},
            **{f"{name}_last": last[name] for name in SMOOTHNESS},
        )
        .astype(float)
    )


def _verdicts(signs: pd.DataFrame) -> pd.Series:
    smoother = (signs["mad_last"] < SMOOTHER * signs["mad_first"]) & (
        signs["rayleigh_last"] < SMOOTHER * signs["rayleigh_first"]
    )
    forgets = signs["probe_first"] - signs["probe_last"] >= PROBE_FALL
    vanished = signs["weights"] < VANISHED
    rules: dict[str, Any] = {
        "diverged": signs["diverged"] == 1,
        "over-smoothed": (signs["has_edges"] == 1) & smoother & forgets & ~vanished,
        "untrained": signs["fits"] == 0,
        "overfit": signs["train_acc"] - signs["val_acc"] >= OVERFIT_GAP,
        "healthy": ~forgets,
    }
    return pd.Series(np.select(list(rules.values()), list(rules), "unclear"), signs.index)


def _evidence(verdict: str, typical: pd.Series) -> str:
    return f"Training accuracy is {typical.train_acc:.0%} and validation accuracy {typical.val_acc:.0%}"
