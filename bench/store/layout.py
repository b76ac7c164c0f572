"""The three tables of a results folder, and what makes their rows valid."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.store.table import Table

STATUSES = ("ok", "diverged", "failed")
SCORES = ("train_acc", "val_acc", "test_acc", "test_f1")
COUNTS = ("best_epoch", "epochs_run", "parameters", "seconds")
DIGITS = ".7g"  # measures come from float32, and these tables are the large ones


def runs_table(folder: Path) -> Table:
    names = ("key", "dataset", "split", "model", "curve")
    columns = (*names, "depth", "seed", "status", *SCORES, *COUNTS, "device", "error")
    return Table(folder / "runs.csv", columns, text=(*names, "status", "device", "error", "split_hash"))


def layers_table(folder: Path) -> Table:
    return Table(folder / "layers.csv", ("key", "stage", "layer"), ("key", "stage"), DIGITS)


def embeddings_table(folder: Path) -> Table:
    return Table(folder / "embeddings.csv", ("key", "point", "label", "x", "y"), ("key",), DIGITS)


def parse_runs(table: Table, lines: Sequence[bytes]) -> pd.DataFrame:
    """Rows of runs.csv, refused with the cause if a spreadsheet or an editor has changed their meaning."""
    runs = table.parse(lines)

    def require(valid: pd.Series, column: str, expected: str) -> None:
        if not valid.all():
            row = runs[~valid].astype(object).fillna("").iloc[0]
            raise table.damaged(
                f"{column} is {str(row[column])!r} in the row of {row['key']!r}, not {expected}"
            )

    require(runs["key"].str.fullmatch(r"[A-Za-z][\w-]*", na=False), "key", "a run's key")
    require(runs["status"].isin(STATUSES), "status", " or ".join(STATUSES))
    for column in ("depth", "seed", *SCORES, *COUNTS):
        numbers = pd.to_numeric(runs[column], errors="coerce")
        if column in SCORES:
            absent = runs[column].isna() & (runs["status"] == "failed")
            require(numbers.between(0, 1) | absent, column, "a fraction")
        elif column in COUNTS:
            require(numbers.notna() | runs[column].isna(), column, "a number")
        else:
            require(numbers % 1 == 0, column, "a whole number")
        runs[column] = numbers if column in SCORES + COUNTS else numbers.astype(int)
    return runs
