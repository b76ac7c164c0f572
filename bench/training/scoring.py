"""The scores in a run's row. This is the only place that reads test labels."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.stats import rankdata
from torch import Tensor

from bench.data import Split
from bench.training.inputs import Row


def score(scores: Tensor, labels: np.ndarray, split: Split) -> Row:
    """`scores` is [nodes or graphs, classes]. ROC AUC is given for two classes only."""
    predicted = scores.argmax(1).numpy()
    parts = {"train": split.train, "val": split.val, "test": split.test}
    row: Row = {
        f"{name}_acc": float(np.mean(predicted[rows] == labels[rows])) for name, rows in parts.items()
    }
    row["test_f1"] = _macro_f1(predicted[split.test], labels[split.test])
    row["val_loss"] = float(F.cross_entropy(scores[split.val], torch.tensor(labels[split.val])))
    if scores.shape[1] == 2:
        margin = (scores[:, 1] - scores[:, 0]).numpy()
        row |= {
            f"{name}_auc": _auc(margin[parts[name]], labels[parts[name]] == 1) for name in ("val", "test")
        }
    row["top_class_share"] = _largest_share(predicted)
    row["train_majority"] = _largest_share(labels[split.train])
    return row


def constant_scores(labels: np.ndarray, split: Split, classes: int) -> Tensor:
    """The prediction of the most common training class, for a run with no finite epoch."""
    counts = np.bincount(labels[split.train], minlength=classes) + 1
    return torch.tensor(counts).log().expand(len(labels), classes)


def _largest_share(classes: np.ndarray) -> float:
    return float(np.bincount(classes).max() / len(classes))


def _macro_f1(predicted: np.ndarray, labels: np.ndarray) -> float:
    both = np.bincount(np.concatenate([predicted, labels]))
    hits = np.bincount(labels[predicted == labels], minlength=len(both))
    return float(np.mean(2 * hits[both > 0] / both[both > 0]))


def _auc(margin: np.ndarray, positive: np.ndarray) -> float:
    count, others = positive.sum(), (~positive).sum()
    if not (count and others):
        return np.nan
    return float((rankdata(margin)[positive].sum() - count * (count + 1) / 2) / (count * others))
