"""Means over seeds, with Student-t intervals."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit


def half_width(std: ArrayLike, n: ArrayLike) -> np.ndarray:
    """Half of the 95% interval of a mean, t(0.975, n − 1) · s / √n. NaN for one seed."""
    return stdtrit(np.subtract(n, 1), 0.975) * np.divide(std, np.sqrt(n))


@dataclass(frozen=True)
class Estimate:
    """A mean of fractions over `n` seeds, and half of its 95% interval."""

    mean: float
    ci95: float
    n: int

    def percent(self, sign: str = "") -> str:
        """'81.3 ± 1.2', or '81.3' where there is no interval. `sign="+"` suits a difference."""
        mean = f"{100 * self.mean:{sign}z.1f}"
        return mean if math.isnan(self.ci95) else f"{mean} ± {100 * self.ci95:.1f}"

    @property
    def verdict(self) -> str:
        """For a difference: 'tie' if its interval contains 0, else 'better' or 'worse'. '' for one seed."""
        if math.isnan(self.ci95):
            return ""
        if abs(self.mean) <= self.ci95:
            return "tie"
        return "better" if self.mean > 0 else "worse"


def estimate(scores: pd.Series) -> Estimate:
    n = int(scores.count())
    return Estimate(float(scores.mean()), float(half_width(scores.std(), n)) if n else math.nan, n)


def paired_difference(runs: pd.DataFrame, baseline: pd.DataFrame) -> Estimate:
    """Test accuracy of `runs` minus that of `baseline`, over the seeds in both. Each has a row a seed."""
    return estimate(runs.set_index("seed")["test_acc"] - baseline.set_index("seed")["test_acc"])
