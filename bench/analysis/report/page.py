"""report.html: everything on one page that needs no network."""

import base64
import json
import mimetypes
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import jinja2
import pandas as pd

from bench.analysis.figures import FIGURES, OVERVIEW, stem
from bench.analysis.report import answers, wording
from bench.analysis.report.advice import advice
from bench.analysis.report.chart import chart
from bench.analysis.report.comparisons import TOLERANCE
from bench.analysis.report.findings import findings
from bench.analysis.report.layout import Table
from bench.analysis.report.paper import across_datasets
from bench.analysis.study import Study
from bench.analysis.styles import CROWD, styles

HEIGHTS = {"test_score": 350, "train_score": 220, "reach": 220}  # of the charts, in pixels


@cache
def template() -> jinja2.Template:
    """With its macros compiled too, which a sweep can have done while it waits for its runs."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("bench.analysis.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["described"] = wording.described
    templates.globals |= {"meanings": wording.DIAGNOSES, "crowd": CROWD, "tolerance": f"{100 * TOLERANCE:g}"}
    for name in templates.list_templates(["html"]):  # the environment keeps them
        templates.get_template(name)
    return templates.get_template("report.html")


def page(
    studies: Sequence[Study],
    summary: pd.DataFrame,
    tables: Sequence[dict[str, list[Table]]],
    files: Mapping[str, bytes],
    command: str,
) -> str:
    """`tables` holds each study's. The page carries the `files` inside it, so it can be sent on alone."""
    sweep, scored = studies[0].results.sweep, [study for study in studies if study.points]
    shown = {curve.name: curve for study in studies for curve in study.curves}
    looks = styles(shown.values()) if len(studies) > 1 else {}  # one look for a curve on every data set
    sections = [
        {
            "study": study,
            "answer": answers.answer(study, summary),
            "advice": advice(study),
            "findings": findings(study, summary),
            "charts": {column: chart(study, column, height) for column, height in HEIGHTS.items()},
            "looks": looks or styles(study.curves),
            "diagnoses": _diagnoses(study, summary),
            "figures": {kind: stem(study.dataset, kind) for kind in FIGURES},
            "tables": own,
        }
        for study, own in zip(studies, tables, strict=True)
    ]
    shared, own = _settings([curve for curve in sweep["suite"]["curves"] if curve["name"] in shown])
    return template().render(
        files={name: _address(name, content) for name, content in files.items()},
        sweep=sweep,
        command=command,
        sections=sections,
        curves=[curve for curve in shown.values() if any(curve.name in study.points for study in scored)],
        looks=looks,
        overall=answers.overall(studies, summary) if len(studies) > 1 else "",
        across=across_datasets(scored) if len(scored) > 1 else None,
        overview=OVERVIEW,
        shared_settings=shared,
        own_settings=own,
    )


def _address(name: str, content: bytes) -> str:
    kind = mimetypes.types_map.get(f".{name.rpartition('.')[2]}", "text/plain")
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _diagnoses(study: Study, summary: pd.DataFrame) -> dict[str, dict[int, Any]]:
    """curve -> depth -> its row of the summary."""
    rows = summary[(summary["dataset"] == study.dataset) & (summary["n"] > 0)]
    return {
        curve: {cell.depth: cell for cell in cells.itertuples()}
        for curve, cells in rows.groupby("curve", sort=False)
    }


def _settings(curves: Sequence[dict[str, Any]]) -> tuple[str, list[tuple[str, str, list[str]]]]:
    """The settings that all curves agree on; and each curve's name, model and candidates' other settings."""
    every = [settings for curve in curves for settings in curve["candidates"]]
    shared = {
        name: value
        for name, value in (every[0] if every else {}).items()
        if all(name in settings and settings[name] == value for settings in every)
    }

    def written(settings: dict[str, Any], skip: Mapping[str, Any]) -> str:
        pairs = ((name, value) for name, value in settings.items() if name not in skip and value is not None)
        return ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in pairs)

    own = [(c["name"], c["model"], [written(each, shared) for each in c["candidates"]]) for c in curves]
    return written(shared, {}), own
