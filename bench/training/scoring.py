"""The scores in a run's row. This is the only place that reads test labels."""

import pkgutil
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from bench.catalogue.metrics import FIXED_COLUMNS, METRICS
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


def constant_scores(labels: np.ndarray, split: Split, classes: int) -> Tensor:
    """The prediction of the most common training class, for a run with no finite epoch."""
    counts = np.bincount(labels[split.train], minlength=classes) + 1
    return torch.tensor(counts).log().expand(len(labels), classes)
