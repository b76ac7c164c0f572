"""Reading results folders. It takes no lock and writes nothing, so it works during a sweep and read-only."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.errors import InputError
from bench.store.layout import embeddings_table, layers_table, parse_runs, runs_table
from bench.store.merge import merged
from bench.store.table import Table, require_known_format

SWEEP_ENTRIES = {"format", "protocol", "suite", "runs", "datasets"}


@dataclass(frozen=True)
class Results:
    sweep: dict  # sweep.json
    runs: pd.DataFrame  # one row per curve and key of the sweep that is on file, failed ones included
    layers: pd.DataFrame  # key, stage, layer and the measures
    embeddings: pd.DataFrame  # key, label, x, y


def read(*folders: Path | str) -> Results:
    """The last sweep of a results folder, or those of several as one."""
    paths = [Path(folder) for folder in folders]
    for path in paths:
        if not (path / "sweep.json").is_file():
            raise InputError(f"{path} is not a results folder such as results/depth: it has no sweep.json")
        table = runs_table(path)
        parse_runs(table, table.lines())  # all of it, or a row with a mangled key would just be missed
    return read_sweep(merged({path: last_sweep(path) for path in paths}), paths)


def last_sweep(folder: Path) -> dict:
    """The folder's sweep.json, or an empty dict."""
    path = folder / "sweep.json"
    if not path.is_file():
        return {}
    try:
        sweep = json.loads(path.read_bytes())
        if not isinstance(sweep, dict) or not sweep.keys() >= SWEEP_ENTRIES:
            raise ValueError("entries are missing")
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}): delete it and repeat the sweep's command") from error
    require_known_format(sweep["format"], path)
    return sweep


def read_sweep(sweep: dict, folders: Sequence[Path], *, details: bool = True) -> Results:
    """The rows of one sweep, in its order. Without `details`, layers and embeddings are left empty."""
    wanted = pd.DataFrame(sweep["runs"], columns=["key", "dataset", "curve"], dtype=str)
    keys = set(wanted["key"].tolist())
    rows = _stacked(parse_runs(table, table.lines(keys=keys)) for table in map(runs_table, folders))
    # The last row of a key wins, but never a failure over a result: a spreadsheet may have sorted them.
    rows = rows.sort_values("status", key=lambda status: status != "failed", kind="stable")
    rows = rows.drop_duplicates("key", keep="last")
    runs = wanted.merge(rows.drop(columns=["dataset", "curve"]), on="key")[rows.columns]

    if not details:
        return Results(sweep, runs, pd.DataFrame(), pd.DataFrame())
    done = set(runs["key"][runs["status"] != "failed"].tolist())
    layers = _details(map(layers_table, folders), done, ["key", "stage", "layer"])
    embeddings = _details(map(embeddings_table, folders), done, ["key", "point"])
    return Results(sweep, runs, layers, embeddings.drop(columns="point"))


def _details(tables: Iterable[Table], keys: set[str], identity: list[str]) -> pd.DataFrame:
    frames = []
    for table in tables:
        frame = table.parse(table.lines(keys=keys))
        try:
            frames.append(frame.assign(**{c: pd.to_numeric(frame[c]) for c in frame if c not in table.text}))
        except ValueError as error:
            raise table.damaged(str(error)) from error
    rows = _stacked(frames).drop_duplicates(identity, keep="last")
    return rows.sort_values(identity, ignore_index=True)  # not in the order that workers happened to finish


def _stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    every = list(frames)
    return pd.concat([frame for frame in every if len(frame)] or every[:1], ignore_index=True)
