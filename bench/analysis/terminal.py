"""What a command prints when it is done."""

from itertools import groupby

import pandas as pd

from bench.analysis.formats import as_text, paragraph
from bench.analysis.study import Study, find_baseline, studies
from bench.analysis.tables import difference_table, published_table, score_table
from bench.store import Results


def terminal_report(results: Results, summary: pd.DataFrame, baseline: str | None = None) -> str:
    """For each data set: the scores, their differences if asked, the diagnoses and published figures."""
    parts = []
    for study in studies(results):
        scores = [score_table(study), score_table(study, "test_auc")]
        if baseline is not None:
            scores.append(difference_table(study, find_baseline(results, baseline)))
        parts += [as_text(table) for table in scores if table.rows]
        if study.points:
            parts.append(_diagnoses(study, summary))
        if (published := published_table(study)).rows:
            parts.append(as_text(published))
    return "\n\n".join(parts) or "No results yet."


def _diagnoses(study: Study, summary: pd.DataFrame) -> str:
    lines = ["Diagnosis by depth, and the evidence at the greatest (summary.csv has it for each depth)"]
    rows = summary[(summary["dataset"] == study.dataset) & (summary["n"] > 0)]
    for curve, cells in rows.groupby("curve", sort=False):
        stretches = []
        for diagnosis, stretch in groupby(cells.itertuples(), lambda cell: cell.diagnosis):
            first, *rest = (cell.depth for cell in stretch)
            stretches.append(f"{diagnosis} {first}" + (f"-{rest[-1]}" if rest else ""))
        deepest = cells.iloc[-1]
        lines.append(paragraph(f"{curve}: {', '.join(stretches)}"))
        lines.append(paragraph(f"depth {deepest['depth']}: {deepest['evidence']}", indent="    "))
    return "\n".join(lines)
