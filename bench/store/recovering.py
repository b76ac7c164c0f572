"""The curves behind rows that no sweep's record lists: a DataFrame's, or format 1's earlier sweeps'."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from bench.catalogue.datasets import FOLDS, is_series
from bench.catalogue.names import parse
from bench.catalogue.settings import Settings
from bench.store.history import Record
from bench.store.joining import Trace, fingerprint, joined
from bench.store.log import FORMAT
from bench.suite import PROTOCOL, Run

UNKNOWN = "#"  # begins a stand-in for a hash that cannot be found


def recovered(rows: pd.DataFrame, known: pd.DataFrame) -> Record:
    """A record of the curves of `rows`, which are in the order of their making.

    Rows of format 1 lack their hashes and their `pick`. They get those of the `known` rows that fit them.
    """
    runs = _with_hashes(rows, known)
    picks = [json.loads(pick) for pick in known["pick"].dropna().unique()] if "pick" in known else []
    guessed = set(rows["key"][rows["data_hash"].isna()])
    trained = defaultdict(list)
    for (key, _), run in runs.items():
        trained[_origin(key, run), fingerprint(run.model, run.settings)].append((key, run.depth))

    curves: dict[tuple, tuple[str, Run, list[Settings]]] = {}
    for (key, _), run in runs.items():
        origin, candidates = _origin(key, run), [run.settings]
        for choices in [json.loads(run.pick)] if run.pick else picks * (key in guessed):
            tried = [run.settings | choice for choice in choices if choice.keys() <= run.settings.keys()]
            prints = [fingerprint(run.model, settings) for settings in tried]
            complete = all((origin, each) in trained for each in prints)
            if run.pick or (complete and fingerprint(run.model, run.settings) in prints):
                candidates = tried
        identity = origin, *(fingerprint(run.model, settings) for settings in candidates)
        curves.pop(identity, None)  # so that the latest comes last
        curves[identity] = key, run, candidates

    sweep: Record = {"format": FORMAT, "protocol": PROTOCOL, "command": "", "suite": {"seeds": 0}}
    traces = []
    for (origin, *prints), (key, run, candidates) in curves.items():
        keys, depths = zip(*(each for one in prints for each in trained.get((origin, one), ())), strict=True)
        curve = {"name": run.curve, "model": run.model, "depths": sorted(set(depths)), "published": {}}
        curve |= {"candidates": candidates, "code_hash": run.code_hash}
        traces.append(Trace(sweep, curve, run.dataset, _facts(key, run), list(keys)))
    return joined(traces)


def _origin(key: str, run: Run) -> tuple:
    """What a curve's rows share, the settings aside. Without a hash, only equal names are taken as equal."""
    names = (run.dataset, run.curve) if run.data_hash.startswith(UNKNOWN) else ()
    return *_facts(key, run).values(), run.model, run.code_hash, *names


def _facts(key: str, run: Run) -> dict[str, Any]:
    facts = {"digest": run.data_hash, "split": run.split, "metric": run.settings["metric"], "task": run.task}
    if is_series(run.dataset):
        facts |= {"digest": run.dataset, "series": run.dataset}
    repeats = run.split == "kfold" and run.seed >= FOLDS[run.task] and run.key_under("kfold") == key
    return facts | ({"repeats_folds": True} if repeats else {})


def _with_hashes(rows: pd.DataFrame, known: pd.DataFrame) -> dict[tuple[str, str], Run]:
    """By key and curve. A row's key proves which known hashes are its own.

    Where none is, a row that repeats another shows a new version of a user's code, or else of the data. A
    sweep begins with its deepest runs, so the deeper ones just before that row are of the new version too.
    """
    data, codes = _hashes(known, ["dataset", "split"], "data_hash"), _hashes(known, ["model"], "code_hash")
    runs: dict[tuple[str, str], Run] = {}
    versions: Counter[tuple] = Counter()
    unproven: dict[tuple, dict[tuple, tuple[str, str]]] = defaultdict(dict)  # the current version's, by cell
    current: dict[tuple, str] = {}  # the data that the rows before were made on
    for row in rows.to_dict("records"):
        key, run = row["key"], Run.of(row)
        source, is_plugin = (run.dataset, run.split), parse(run.model).is_plugin
        pairs = product(data[source], codes[run.model,] if is_plugin else [""])
        guesses = (replace(run, data_hash=digest, code_hash=code) for digest, code in pairs)
        proven = run if run.data_hash else next((g for g in guesses if g.key_under(g.split) == key), None)
        runs[place := (key, run.curve)] = proven or run
        if proven is None:
            owner = (run.model,) if is_plugin else source
            cell = (source, run.curve, run.model, fingerprint(run.model, run.settings), run.depth, run.seed)
            new = {cell: place}
            if unproven[owner].get(cell, place) != place:
                versions[owner] += 1
                new = _deeper_before(run, unproven.pop(owner), runs) | new
            unproven[owner] |= new
            digest = f"{UNKNOWN}{run.dataset} {versions[source] + 1}"
            digest = current.get(source) or next(iter(data[source]), digest) if is_plugin else digest
            code = f"{UNKNOWN}{versions[owner] + 1}" if is_plugin else ""
            runs |= {each: replace(runs[each], data_hash=digest, code_hash=code) for each in new.values()}
        current[source] = runs[place].data_hash
    return runs


def _deeper_before(run: Run, earlier: dict[tuple, tuple[str, str]], runs: dict[tuple[str, str], Run]) -> dict:
    """The last of the `earlier` cells, as far back as each has the run's seed and is deeper than the next."""
    found: dict[tuple, tuple[str, str]] = {}
    for cell, place in reversed(earlier.items()):
        if runs[place].seed != run.seed or runs[place].depth <= run.depth:
            break
        found, run = {cell: place} | found, runs[place]
    return found


def _hashes(rows: pd.DataFrame, owner: Sequence[str], column: str) -> dict[tuple, list[str]]:
    found = defaultdict(list)
    for *names, digest in rows.reindex(columns=[*owner, column]).dropna().drop_duplicates().to_numpy():
        found[tuple(names)].append(digest)
    return found
