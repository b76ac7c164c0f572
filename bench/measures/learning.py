"""Measures of what a network has learned: its weights, their gradients and its predictions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.measures.signal import as_array


def joint_norm(matrices: Sequence[Any]) -> float:
    """The Frobenius norm of several matrices together. NaN if there is none."""
    squares = [np.square(as_array(matrix), dtype=np.float64).sum() for matrix in matrices]
    return math.sqrt(sum(squares)) if squares else math.nan


def top_class_share(scores: Any) -> float:
    """The share of all predictions that the most predicted class has."""
    predicted = as_array(scores).argmax(axis=1)
    return float(np.bincount(predicted).max() / len(predicted))
