"""How well an embedding still tells the classes apart. Rows with a negative label are left out."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, SupportsFloat

import numpy as np

from bench.errors import InputError
from bench.measures.signal import as_array, as_signal
from bench.measures.topology import Subspace

# Strong penalties suit noisy early layers. Weak ones find what smoothing has made faint but not removed.
PENALTIES = 10.0 ** np.arange(1, -9, -1)

Scoring = Callable[[np.ndarray, np.ndarray], SupportsFloat]  # of class scores and labels


def class_separation(x: Any, labels: Any) -> float:
    """Variance between the class centroids over variance within classes: Σ n_c‖μ_c − μ‖² / Σ‖x_i − μ_c(i)‖².

    NaN with fewer than two classes, or when nothing varies within them.
    """
    values, labels = _labelled(as_signal(x).values, labels)
    classes, group = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        return math.nan
    # Shifting by a row is exact for equal rows, where the mean would leave its rounding to be measured.
    values = values - values[0]
    values -= values.mean(axis=0)
    centroids = Subspace.along(np.ones(len(group)), group)
    between, within = np.square(centroids.basis.T @ values).sum(), centroids.residuals(values).sum()
    return float(between / within) if within > 1e-24 * between else math.nan


@dataclass(frozen=True, eq=False)
class Probe:
    """A ridge regression in the eigenvectors of its Gram matrix, where every penalty is one product."""

    rows: np.ndarray  # of the validation set
    labels: np.ndarray
    spectrum: np.ndarray
    targets: np.ndarray
    prior: np.ndarray

    def scores(self) -> Iterator[np.ndarray]:
        """The validation set's class scores under each of `PENALTIES`."""
        for penalty in PENALTIES:
            yield self.rows @ (self.targets / (self.spectrum + penalty)[:, None]) + self.prior


def accuracy(scores: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(scores.argmax(axis=1) == labels))


def probe_acc(x: Any, labels: Any, train: Any, val: Any) -> float:
    """The validation accuracy of ridge regression from rows to one-hot labels, at the best of `PENALTIES`.

    Rows are scaled to length 1, then centred on the training mean. The solution is in closed form, so an
    ill-conditioned embedding is not mistaken for an empty one. `train` and `val` are indices or masks.
    """
    return probe_score(fit_probe(x, labels, train, val))


def probe_score(probe: Probe | None, metric: Scoring = accuracy) -> float:
    return math.nan if probe is None else max(float(metric(each, probe.labels)) for each in probe.scores())


def fit_probe(x: Any, labels: Any, train: Any, val: Any) -> Probe | None:
    """None where there is nothing to fit or to score."""
    x = as_signal(x)
    known, known_labels = _labelled(x.values, labels, train)
    held, held_labels = _labelled(x.values, labels, val)
    if not (known.any() and len(held)):
        return None
    known, held = as_signal(known).unit_rows(), as_signal(held).unit_rows()
    centre = known.mean(axis=0)
    known -= centre
    held -= centre
    classes = np.union1d(known_labels, held_labels)
    targets = (known_labels[:, None] == classes).astype(np.float64)
    prior = targets.mean(axis=0)
    targets -= prior

    # (XᵀX + λ)⁻¹XᵀY = Xᵀ(XXᵀ + λ)⁻¹Y. One eigendecomposition of the smaller serves every λ.
    if known.shape[1] <= len(known):
        gram, targets = known.T @ known, known.T @ targets
    else:
        gram, held = known @ known.T, held @ known.T
    spectrum, vectors = np.linalg.eigh(gram)
    return Probe(held @ vectors, classes.searchsorted(held_labels), spectrum, vectors.T @ targets, prior)


def _labelled(values: np.ndarray, labels: Any, among: Any = None) -> tuple[np.ndarray, np.ndarray]:
    labels = as_array(labels)
    if labels.shape != (len(values),) or labels.dtype.kind not in "biu":
        raise InputError(
            f"labels must be {len(values)} integers, got {labels.dtype} of shape {list(labels.shape)}"
        )
    rows = np.arange(len(values))
    if among is not None:
        try:
            rows = rows[as_array(among)]
        except IndexError as error:
            raise InputError(f"train and val must be indices or masks of the rows: {error}") from None
    rows = rows[labels[rows] >= 0]
    return values[rows], labels[rows]
