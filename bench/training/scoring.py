"""The scores in a run's row. This is the only place that reads test labels."""

import pkgutil
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.catalogue.metrics import FIXED_COLUMNS, IN_RANGE, METRICS
from bench.data import Dataset, Split
from bench.training.inputs import Row


@dataclass(frozen=True)
class Scorer:
    """A metric by name, for one data set's classes. It takes tensors or arrays."""

    metric: str
    rare_class_first: bool

    @cached_property
    def _function(self) -> Any:
        return pkgutil.resolve_name(f"bench.training.{METRICS[self.metric].target}")

    def __call__(self, scores: Any, labels: Any) -> Tensor:
        scores, labels = torch.as_tensor(scores), torch.as_tensor(labels)
        if self.rare_class_first and scores.shape[1] == 2:
            scores, labels = scores.flip(1), 1 - labels
        return self._function(scores, labels)


def score(scores: Tensor, dataset: Dataset, split: Split, metric: str) -> Row:
    """`scores` is [nodes or graphs, classes]."""
    labels, parts = torch.tensor(dataset.labels), vars(split)
    columns = {f"{part}_score": metric for part in parts} | {
        column: name
        for column, name in FIXED_COLUMNS.items()
        if scores.shape[1] == 2 or not METRICS[name].ranks
    }
    row: Row = {}
    for column, name in columns.items():
        rows = parts[column.partition("_")[0]]
        row[column] = float(Scorer(name, dataset.rare_class_first)(scores[rows], labels[rows]))
    shares = dataset.shares(split.train)
    return row | {
        "val_loss": float(F.cross_entropy(scores[split.val], labels[split.val])),
        "train_chance": METRICS[metric].chance(shares),
        "train_majority": max(shares),
        "train_per_class": len(split.train) / len(dataset.classes),
    }


def score_journey(scores: Tensor, dataset: Dataset, split: Split) -> tuple[Row, dict[int, Row]]:
    """For a generated task: more columns of the run's row, and the test accuracies by hop.

    The range is the last hop up to which the accuracy is at least `IN_RANGE`, or −1.
    """
    if dataset.journey is None:
        return {}, {}
    predicted, labels = scores.argmax(1).numpy()[split.test], dataset.labels[split.test]
    hops, aspects = dataset.journey.hops[split.test], dataset.journey.aspects
    hits = {f"test_{name}_acc": of[predicted] == of[labels] for name, of in aspects.items()}
    by_hop = {
        hop: {
            name: float(right[hops == hop].mean())
            for name, right in {"test_acc": predicted == labels, **hits}.items()
        }
        for hop in np.unique(hops).tolist()
    }
    row = {name: float(right.mean()) for name, right in hits.items()}
    if 0 in by_hop:
        row["range"] = max(takewhile(lambda hop: by_hop[hop]["test_acc"] >= IN_RANGE, by_hop), default=-1)
    return row, by_hop


def constant_scores(labels: np.ndarray, split: Split, classes: int) -> Tensor:
    """The prediction of the most common training class, for a run with no finite epoch."""
    counts = np.bincount(labels[split.train], minlength=classes) + 1
    return torch.tensor(counts).log().expand(len(labels), classes)
