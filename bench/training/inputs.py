"""What a worker is sent, and what it sends back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bench.data import Dataset
from bench.plugins.loading import Plugin

Row = dict[str, Any]


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    transformed: Dataset | None = None  # what the model sees instead, if it has a graph transform
    plugin: Plugin | None = None


@dataclass(frozen=True)
class Outcome:
    """Rows for runs.csv, layers.csv, embeddings.csv and hops.csv, or the reason why there are none."""

    row: Row = field(default_factory=dict)
    layers: Sequence[Row] = ()
    embedding: Sequence[Row] = ()
    hops: Sequence[Row] = ()
    notes: Sequence[str] = ()
    error: str = ""
    refusal: str = ""  # the user's mistake, which ends the sweep
