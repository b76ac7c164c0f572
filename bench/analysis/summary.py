"""summary.csv: the scores and the diagnosis of each curve at each depth."""

import pandas as pd

from bench.analysis.causes import causes
from bench.analysis.diagnosis import by_controls, diagnose
from bench.analysis.statistics.selection import CELL
from bench.analysis.study import Study, studies
from bench.store import Results


def summarise(results: Results) -> pd.DataFrame:
    """One row for each data set, curve and depth. The columns are listed in docs/results.md."""
    parts = [study.cells.merge(_diagnoses(study), how="left", on=CELL) for study in studies(results)]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=[*CELL, "n", "diagnosis"])


def _diagnoses(study: Study) -> pd.DataFrame:
    layers = study.layers.groupby(CELL[1:]).indices
    # Only some runs are traced. A curve that never looks past a node itself is known to use no edges.
    every = study.runs.assign(reach=study.runs.groupby("curve")["reach"].transform("max"))
    found = {
        cell: diagnose(runs, study.layers.iloc[layers.get(cell, [])])
        for cell, runs in every.groupby(CELL[1:])
    }
    for cause in causes(study, "val_score"):
        losses = cause.lost.mean, cause.weights.mean, cause.propagation.mean
        found[cause.curve, cause.depth] = by_controls(found[cause.curve, cause.depth], *losses)
    rows = [(study.dataset, *cell, *diagnosis) for cell, diagnosis in found.items()]
    return pd.DataFrame(rows, columns=[*CELL, "diagnosis", "evidence"]).astype({"depth": int})
