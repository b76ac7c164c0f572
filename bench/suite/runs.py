"""A suite is made of curves, and a curve of runs."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from bench.catalogue.settings import SETTINGS, Settings

# Raise this when the random stream, the mathematics or the recorded measures change.
PROTOCOL = 1


@dataclass(frozen=True)
class Run:
    """One model, trained once. `settings` holds every setting that applies to it."""

    dataset: str
    split: str
    model: str
    curve: str
    depth: int
    seed: int
    settings: Settings

    def key(self, data_digest: str, plugin_digest: str = "") -> str:
        """A hash of all that decides the result. It starts with a letter, so spreadsheets keep it as text."""
        changed = {name: value for name, value in self.settings.items() if value != SETTINGS[name].default}
        facts = [PROTOCOL, data_digest, plugin_digest, self.split, self.model, self.depth, self.seed, changed]
        return "k" + hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]

    def columns(self) -> dict[str, Any]:
        """What the run's row says before it is trained."""
        columns = vars(self) | self.settings
        del columns["settings"]
        if "arguments" in columns:
            columns["arguments"] = json.dumps(columns["arguments"], sort_keys=True)
        return columns


@dataclass(frozen=True)
class Curve:
    """One line of a figure. Among several `candidates`, each seed's validation set picks."""

    name: str
    model: str
    depths: tuple[int, ...]
    candidates: tuple[Settings, ...]
    published: dict[str, float] = field(default_factory=dict)  # depth → a paper's test accuracy in percent
    source: str = ""


@dataclass(frozen=True)
class Suite:
    name: str
    description: str
    task: str
    datasets: tuple[Any, ...]
    split: str | None
    largest_component: bool
    seeds: int
    baseline: str | None
    curves: tuple[Curve, ...]
    notes: tuple[str, ...] = ()  # what was asked for and left out

    def runs(self, dataset: str, split: str) -> list[Run]:
        return [
            Run(dataset, split, curve.model, curve.name, depth, seed, settings)
            for seed in range(self.seeds)
            for curve in self.curves
            for depth in curve.depths
            for settings in curve.candidates
        ]

    def resolved(self) -> dict[str, Any]:
        """The suite as sweep.json holds it. The data sets are described beside it."""
        plain = {name: value for name, value in vars(self).items() if name not in ("datasets", "notes")}
        return json.loads(json.dumps(plain, default=asdict))
