"""The CSV files of a results folder, and what makes their rows valid."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.catalogue.measures import MEASURES
from bench.catalogue.metrics import METRICS
from bench.store.log import Log

STATUSES = ("ok", "diverged", "failed")
ACCURACIES = ("train_acc", "val_acc", "test_acc", "test_f1")
SCORES = ("train_score", "val_score", "test_score")  # a metric may be undefined, and format 1 had none
COUNTS = ("best_epoch", "epochs_run", "parameters", "seconds")
DIGITS = ".7g"  # measures come from float32, and these files are the large ones


def runs_log(folder: Path) -> Log:
    names = ("key", "dataset", "split", "model", "curve")
    columns = (*names, "depth", "seed", "status", *ACCURACIES, *COUNTS, "device", "error")
    text = (*names, "status", "device", "error", "split_hash", "data_hash", "code_hash", "pick")
    return Log(folder / "runs.csv", columns, text)


def layers_log(folder: Path) -> Log:
    columns, numbers = ("key", "stage", "layer"), ("layer", "width", *MEASURES)
    return Log(folder / "layers.csv", columns, ("key", "stage", "role"), numbers, DIGITS)


def embeddings_log(folder: Path) -> Log:
    numbers = ("point", "label", "x", "y")
    return Log(folder / "embeddings.csv", ("key", *numbers), ("key",), numbers, DIGITS)


def hops_log(folder: Path) -> Log:
    numbers = ("hop", "influence", "test_acc", "test_far_acc", "test_own_acc")
    return Log(folder / "hops.csv", ("key", "hop"), ("key",), numbers, DIGITS)


def parse_runs(log: Log, records: Sequence[bytes]) -> pd.DataFrame:
    """Rows of runs.csv, refused with the cause if a spreadsheet or an editor has changed their meaning."""
    runs = log.parse(records)

    def require(valid: pd.Series, column: str, expected: str) -> None:
        if not valid.all():
            row = runs[~valid].astype(object).fillna("").iloc[0]
            raise log.damaged(
                f"{column} is {str(row[column])!r} in the row of {row['key']!r}, not {expected}"
            )

    require(runs["key"].str.fullmatch(r"[A-Za-z][\w-]*", na=False), "key", "a run's key")
    require(runs["status"].isin(STATUSES), "status", " or ".join(STATUSES))
    if "metric" in runs:
        require(runs["metric"].isin(METRICS) | runs["metric"].isna(), "metric", " or ".join(METRICS))
    for column in runs.columns.intersection(["depth", "seed", *ACCURACIES, *SCORES, *COUNTS]):
        numbers, empty = pd.to_numeric(runs[column], errors="coerce"), runs[column].isna()
        if column in COUNTS:
            require(numbers.notna() | empty, column, "a number")
        elif column in ACCURACIES + SCORES:
            may_lack = (runs["status"] == "failed") | (column in SCORES)
            require(numbers.between(0, 1) | (empty & may_lack), column, "a fraction")
        else:
            require(numbers % 1 == 0, column, "a whole number")
            numbers = numbers.astype(int)
        runs[column] = numbers
    return runs
