"""An embedding made safe to measure: float64, finite, and rescaled so that no square underflows."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from bench.errors import InputError


@dataclass(frozen=True, eq=False)
class Signal:
    """The matrix `scale * values`, whose `values` [rows, width] peak between 1/2 and 1.

    Non-finite input becomes zeros with a NaN scale. Every measure is then NaN with no case of its own:
    those with a unit are multiplied by the scale, and the scale-free ones are undefined at zero.
    """

    values: np.ndarray
    scale: float
    shared: dict[object, np.ndarray] = field(default_factory=dict)  # passes that several measures need

    @cached_property
    def squares(self) -> np.ndarray:
        """The squared length of each row of `values`."""
        return row_squares(self.values)

    def unit_rows(self) -> np.ndarray:
        """A new matrix with every row at length 1. Zero rows stay zero."""
        return self.values * reciprocal(np.sqrt(self.squares))[:, None]


def as_signal(x: Any) -> Signal:
    """Take a matrix [rows, width], or a vector as one column."""
    if isinstance(x, Signal):
        return x
    matrix = as_array(x)
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or matrix.size == 0 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"an embedding is a real matrix [rows, width], got {matrix.dtype} of shape {list(matrix.shape)}"
        )
    peak = max(float(matrix.max()), -float(matrix.min()))
    if not math.isfinite(peak):
        return Signal(np.zeros(matrix.shape), math.nan)
    # A power of two rounds nothing. The limits keep both it and its reciprocal normal numbers.
    scale = 2.0 ** min(max(math.frexp(peak)[1], -1022), 1022)
    return Signal(np.multiply(matrix, 1 / scale, dtype=np.float64, order="C"), scale)


def as_array(x: Any) -> np.ndarray:
    """A dense NumPy view or copy of a list, a SciPy matrix or a torch tensor, without importing torch."""
    if hasattr(x, "edge_index"):
        raise InputError(
            f"give the tensors of a {type(x).__name__}, such as its x or edge_index, not all of it"
        )
    if hasattr(x, "detach"):
        x = x.detach().cpu().to_dense()
        # NumPy has no bfloat16.
        return (x.float() if x.is_floating_point() and x.element_size() < 4 else x).numpy()
    return x.toarray() if sp.issparse(x) else np.asarray(x)


def row_squares(matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", matrix, matrix)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 where they are 0."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values != 0)
