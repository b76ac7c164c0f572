"""From format 1 to format 2. Nothing is removed or changed: empty cells are filled, and entries added.

Format 1 judged every run by accuracy, and its rows did not say which data, code or choice of settings
they belonged to. Where a sweep's record lists a row, the record tells.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bench.catalogue.datasets import FOLDS
from bench.catalogue.names import parse
from bench.suite import Curve

_SCORES = {
    "train_score": "train_acc",
    "val_score": "val_acc",
    "test_score": "test_acc",
    "last_train_score": "last_train_acc",
    "train_chance": "train_majority",
}
_NEW_SETTINGS = ("activation", "schedule", "plateau_epochs", "stop_at")
_FROM_RECORDS = ["data_hash", "code_hash", "pick", "train_per_class"]


def upgraded_sweep(sweep: dict[str, Any]) -> dict[str, Any]:
    if sweep["format"] > 1:
        return sweep
    suite = sweep["suite"]
    curves = [
        curve
        | {"candidates": [_settings(curve["model"], suite["task"]) | each for each in curve["candidates"]]}
        | {"code_hash": sweep.get("plugins", {}).get(curve["model"], "")}
        for curve in suite["curves"]
    ]
    datasets = {name: _facts(facts, suite) for name, facts in sweep["datasets"].items()}
    return sweep | {"format": 2, "suite": suite | {"curves": curves}, "datasets": datasets}


def upgraded_runs(runs: pd.DataFrame, sweeps: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """The cells may be numbers, or the file's own text."""
    if not (old := runs.reindex(columns=["data_hash", "task", "metric"]).isna().any(axis=1)).any():
        return runs
    rows = runs[old]
    tasks = pd.Series(np.where(_column(rows, "batch_size").isna(), "node", "graph"), rows.index)
    by_accuracy = rows[(metrics := _column(rows, "metric")).isna() | (metrics == "accuracy")]
    models = rows["model"].fillna("")
    settings = pd.DataFrame(
        {model: _settings(model, "node") for model in models.unique() if model}, dtype=object
    ).T
    cells = {
        "task": tasks,
        **{name: models.map(values.dropna()) for name, values in settings.items()},
        "metric": pd.Series("accuracy", rows.index),
        **{new: _column(by_accuracy, column) for new, column in _SCORES.items()},
        **dict(_recorded(sweeps).reindex(rows["key"]).set_axis(rows.index).items()),
    }
    return _filled(runs, cells)


def upgraded_layers(layers: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """`runs` are the upgraded rows of runs.csv."""
    if not (old := _column(layers, "role").isna()).any():
        return layers
    rows, runs = layers[old], runs.drop_duplicates("key", keep="last").set_index("key")
    names = {model: parse(model) for model in runs["model"].dropna().unique()}
    ours = [model for model, name in names.items() if name.ends_in_scores("node") and not name.is_plugin]
    run = runs.reindex(rows["key"]).set_axis(rows.index)
    layer, width = pd.to_numeric(rows["layer"]), pd.to_numeric(_column(rows, "width"))
    ends_our_stack = (
        run["model"].isin(ours) & (run["task"] == "node") & (layer == pd.to_numeric(run["depth"]))
    )
    # Of a user's model only the widths are known.
    stage = [rows["key"], rows["stage"]]
    narrows = (layer == layer.groupby(stage).transform("max")) & (
        width != width.groupby(stage).transform("first")
    )
    roles = pd.Series(np.where(ends_our_stack | narrows & width.notna(), "scores", "hidden"), rows.index)
    return _filled(layers, {"role": roles, "probe_score": _column(rows, "probe_acc")})


def with_assumed_labels(runs: pd.DataFrame) -> pd.DataFrame:
    """Where no record has the size of the training set, take what the split has as a rule. Never stored."""
    unknown = runs[_column(runs, "train_per_class").isna()]
    usual = unknown["split"].isin(["random", "public", "development"]) & (unknown["task"] == "node")
    return _filled(runs, {"train_per_class": pd.Series(20.0, unknown.index[usual])})


def _settings(model: str, task: str) -> dict[str, Any]:
    """The settings that format 1 lacked, at the values that it had built in."""
    defaults = parse(model).defaults(task)
    return {name: defaults[name] for name in _NEW_SETTINGS if name in defaults} | {"metric": "accuracy"}


def _facts(facts: dict[str, Any], suite: dict[str, Any]) -> dict[str, Any]:
    new = {"metric": "accuracy", "constant_score": facts.get("constant_acc"), "coverage": facts.get("reach")}
    if size := re.search(r"^split: \w+, ([\d,]+) train", "\n".join(facts.get("notes", ())), re.MULTILINE):
        new["train_per_class"] = int(size[1].replace(",", "")) / len(facts["classes"])
    if facts["split"] == "kfold" and suite["seeds"] > FOLDS[suite["task"]]:
        new["repeats_folds"] = True
    return {name: value for name, value in facts.items() if name != "reach"} | new


def _recorded(sweeps: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """What the records say of each key."""
    rows = {}
    for sweep in sweeps:
        curves = {spec["name"]: Curve.of(spec) for spec in sweep["suite"]["curves"]}
        picks = {name: curve.pick or np.nan for name, curve in curves.items()}
        for run in sweep["runs"]:
            facts, name = sweep["datasets"][run["dataset"]], run["curve"]
            code = curves[name].code_hash or np.nan
            rows[run["key"]] = facts["digest"], code, picks[name], facts.get("train_per_class")
    return pd.DataFrame(list(rows.values()), list(rows), _FROM_RECORDS).astype({"train_per_class": float})


def _filled(frame: pd.DataFrame, cells: dict[str, pd.Series]) -> pd.DataFrame:
    """Each series fills the empty cells of its column, in the rows that it has."""
    filled = {
        name: _column(frame, name).astype(object).combine_first(values.astype(object)).infer_objects()
        for name, values in cells.items()
    }
    return frame.assign(**filled)


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    return frame[name] if name in frame else pd.Series(np.nan, frame.index)
