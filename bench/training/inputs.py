"""What a worker is sent, and what it sends back."""

from dataclasses import dataclass
from typing import Any

from scipy.sparse import csr_array

from bench.catalogue.models import parse
from bench.data import Dataset
from bench.models.plugins import Plugin
from bench.suite import Run

Row = dict[str, Any]


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    diffused: csr_array | None = None
    plugin: Plugin | None = None


@dataclass(frozen=True)
class Outcome:
    """Rows for runs.csv, layers.csv and embeddings.csv."""

    row: Row
    layers: list[Row]
    embedding: list[Row]


def diffusion_of(run: Run) -> dict[str, Any] | None:
    """The arguments of `data.diffuse` for this run, if it asks for a diffusion."""
    kind, settings = parse(run.model).diffusion, run.settings
    if kind is None:
        return None
    strength = settings["ppr_alpha" if kind == "ppr" else "heat_t"]
    return {
        "kind": kind,
        "strength": strength,
        "top_k": settings["top_k"],
        "threshold": settings["threshold"],
    }
