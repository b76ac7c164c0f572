"""A two-dimensional picture of an embedding, small enough to store."""

import math
from typing import Any

import numpy as np

from bench import data
from bench.measures.meter import pooling
from bench.measures.signal import as_signal

POINTS = 400


def sample_embedding(x: Any, dataset: data.Dataset) -> list[dict[str, float]]:
    """`label`, `x` and `y` of a fixed sample of the first seed's training and validation nodes (or graphs).

    The coordinates are the first two principal components of the rows at length 1, not rescaled, so rows
    that point the same way meet in one point. A non-finite embedding has no picture.
    """
    signal = as_signal(x)
    if math.isnan(signal.scale):
        return []
    split = data.split(dataset, 0)
    seen = np.concatenate([split.train, split.val])
    sample = np.sort(np.random.RandomState(0).permutation(seen)[:POINTS])
    rows = as_signal(pooling(dataset)[sample] @ signal.values).unit_rows()
    left, singular, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    points = np.zeros((len(sample), 2))
    points[:, : len(singular)] = left[:, :2] * singular[:2]
    # An SVD leaves the signs open.
    points *= np.sign(points[np.abs(points).argmax(axis=0), [0, 1]])
    return [
        {"label": label, "x": across, "y": up}
        for label, (across, up) in zip(dataset.labels[sample].tolist(), points.round(6).tolist(), strict=True)
    ]
