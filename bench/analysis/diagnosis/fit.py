"""Whether a run fitted its training set."""

import math

import numpy as np
import pandas as pd

# A fit goes some share of the way from a constant prediction to a perfect score. A network can learn this
# many labels a class by heart, so a high share is asked of it there, and less in proportion with more.
BY_HEART = 20
FIT, FULL_FIT = (0.5, 0.1), (0.85, 0.25)  # each with the least that it shrinks to


def fits(runs: pd.DataFrame, shares: tuple[float, float] = FIT) -> pd.Series:
    """For each run, at the reported epoch or at the last."""
    by_heart = np.minimum(BY_HEART / numbers(runs, "train_per_class"), 1)
    chance = np.nan_to_num(numbers(runs, "train_chance"))
    needed = chance + np.fmax(shares[0] * by_heart, shares[1]) * (1 - chance)
    reached = np.fmax(numbers(runs, "train_score"), numbers(runs, "last_train_score"))
    return pd.Series(reached >= needed, runs.index)


def numbers(frame: pd.DataFrame, name: str) -> np.ndarray:
    """A column is absent until some run has written it."""
    return frame[name].to_numpy(float, na_value=math.nan) if name in frame else np.full(len(frame), math.nan)
