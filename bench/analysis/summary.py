"""summary.csv: the scores and the diagnosis of each curve at each depth."""

import pandas as pd

from bench.analysis.diagnosis import diagnose
from bench.analysis.statistics.selection import CELL
from bench.analysis.study import Study, studies
from bench.store import Results


def summarise(results: Results) -> pd.DataFrame:
    """One row for each data set, curve and depth. The columns are listed in docs/report.md."""
    parts = [study.cells.merge(_diagnoses(study), how="left", on=CELL) for study in studies(results)]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=[*CELL, "n", "diagnosis"])


def _diagnoses(study: Study) -> pd.DataFrame:
    layers = study.layers.groupby(CELL[1:]).indices
    rows = [
        (study.dataset, *cell, *diagnose(runs, study.layers.iloc[layers.get(cell, [])]))
        for cell, runs in study.runs.groupby(CELL[1:])
    ]
    return pd.DataFrame(rows, columns=[*CELL, "diagnosis", "evidence"]).astype({"depth": int})
