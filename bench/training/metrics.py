"""The metrics: class scores [rows, classes] and labels [rows] in, a float64 score out.

They run after every epoch, so none makes a GPU wait. An undefined score is NaN.
"""

import torch
from torch import Tensor


def accuracy(scores: Tensor, labels: Tensor) -> Tensor:
    return (scores.argmax(1) == labels).mean(dtype=torch.float64)


def balanced_accuracy(scores: Tensor, labels: Tensor) -> Tensor:
    """The mean recall of the classes that occur. With only one, a constant prediction would be perfect."""
    hits, labelled, _ = _counts(scores, labels)
    return (hits / labelled).nanmean().where(labelled.max() < len(labels), torch.nan)


def macro_f1(scores: Tensor, labels: Tensor) -> Tensor:
    """The mean F1 of the classes that occur or are predicted."""
    hits, labelled, predicted = _counts(scores, labels)
    return (2 * hits / (labelled + predicted)).nanmean()


def auc(scores: Tensor, labels: Tensor) -> Tensor:
    """The chance that a member of a class is ranked above another row. A tie counts half."""
    confidence, member = _ranked(scores, labels)
    ranks = torch.searchsorted(confidence, confidence) + torch.searchsorted(
        confidence, confidence, right=True
    )
    members = member.sum(1)
    wins = ((member * ranks).sum(1) - members.square()) / 2
    return (wins / (members * (len(labels) - members))).nanmean()


def average_precision(scores: Tensor, labels: Tensor) -> Tensor:
    """The mean, over the members of a class, of the class's share among the rows ranked at least as high."""
    confidence, member = _ranked(scores, labels)
    below, members = torch.searchsorted(confidence, confidence), member.sum(1, keepdim=True)
    precision = (members - (member.cumsum(1) - member).gather(1, below)) / (len(labels) - below)
    return ((member * precision).sum(1, keepdim=True) / members).nanmean()


def _counts(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each class: its right predictions, its labels and its predictions."""
    predicted = scores.argmax(1)
    hits, none = (predicted == labels).double(), scores.new_zeros(scores.shape[1], dtype=torch.float64)
    ones = torch.ones_like(hits)
    return (
        none.index_add(0, labels, hits),
        none.index_add(0, labels, ones),
        none.index_add(0, predicted, ones),
    )


def _ranked(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """A row for each class: the sorted confidences in it, and which belong to its members.

    Of two classes only the second has a row. With more, each stands against the rest.
    """
    if scores.shape[1] == 2:
        confidence, member = (scores[:, 1] - scores[:, 0])[None], (labels == 1)[None]
    else:
        confidence = scores.double().log_softmax(1).T.contiguous()
        member = labels == torch.arange(scores.shape[1], device=labels.device)[:, None]
    confidence, order = confidence.sort(1)
    return confidence, member.gather(1, order).double()
