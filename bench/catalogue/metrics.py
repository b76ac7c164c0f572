"""The scores that a run can be judged by. Each lies between 0 and 1, and more is better."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

RARE = 1 / 3  # a share of the labels
IN_RANGE = 0.9  # the accuracy up to which a hop of the relay counts as carried


@dataclass(frozen=True)
class Metric:
    """`target` is a function under bench.training, from class scores and labels to a score.

    `chance` is what the best constant prediction scores, given each class's share of the labels.
    """

    label: str  # as it stands inside a sentence
    target: str
    chance: Callable[[Sequence[float]], float]
    ranks: bool = False  # it reads the order of the scores, and not only the highest


def _occurring(shares: Sequence[float]) -> int:
    return sum(share > 0 for share in shares)


METRICS = {
    "accuracy": Metric("accuracy", "metrics:accuracy", max),
    "balanced_accuracy": Metric(
        "balanced accuracy", "metrics:balanced_accuracy", lambda shares: 1 / _occurring(shares)
    ),
    "macro_f1": Metric(
        "macro-F1", "metrics:macro_f1", lambda shares: 2 / (1 + 1 / max(shares)) / _occurring(shares)
    ),
    "auc": Metric("ROC AUC", "metrics:auc", lambda shares: 0.5, ranks=True),
    "average_precision": Metric(
        "average precision",
        "metrics:average_precision",
        lambda shares: shares[1] if len(shares) == 2 else 1 / _occurring(shares),
        ranks=True,
    ),
}

# The columns that runs.csv has beside the chosen metric's own, whichever that is. A metric that ranks is
# among them only with two classes.
FIXED_COLUMNS = {
    "test_acc": "accuracy",
    "train_acc": "accuracy",
    "val_acc": "accuracy",
    "test_f1": "macro_f1",
    "test_auc": "auc",
    "val_auc": "auc",
}


def suitable(shares: Sequence[float]) -> str:
    """The metric for classes of these sizes: accuracy, unless the largest class alone would decide it."""
    if len(shares) == 2:
        return "auc" if round(min(shares) - RARE, 12) < 0 else "accuracy"
    return "balanced_accuracy" if round(1 - max(shares) - RARE, 12) < 0 else "accuracy"
