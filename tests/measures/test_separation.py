import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import calinski_harabasz_score
from sklearn.preprocessing import normalize

from bench.errors import InputError
from bench.measures import class_separation, probe_acc
from bench.measures.separation import PENALTIES

SEEDS = st.integers(0, 2**32 - 1)
TRAIN, VAL = np.arange(20), np.arange(20, 120)


def blobs(seed, width=5, noise=2):
    rng = np.random.default_rng(seed)
    labels = np.arange(120) % 3
    return rng.normal(size=(3, width))[labels] + noise * rng.normal(size=(120, width)), labels


@given(SEEDS, st.sampled_from([1, 1e-20, -1e200]))
def test_separation_is_the_variance_ratio_at_any_scale_and_offset(seed, scale):
    x, labels = blobs(seed)
    expected = calinski_harabasz_score(x, labels) * (3 - 1) / (120 - 3)
    assert class_separation((x + 1e6) * scale, labels) == pytest.approx(expected)


def test_separation_leaves_out_unlabelled_rows():
    assert class_separation([0, 2, 4, 6, 99], [0, 0, 1, 1, -1]) == pytest.approx(16 / 4)


@pytest.mark.parametrize(
    ("x", "labels"),
    [([1, 2, 3], [0, 0, 0]), ([0.1] * 7, [0, 0, 0, 1, 1, 1, 1]), ([1, 2], [0, 1]), ([1, 2], [-1, -1])],
)
def test_separation_needs_two_classes_and_some_variance(x, labels):
    assert math.isnan(class_separation(x, labels))


@pytest.mark.parametrize("width", [5, 60], ids=["primal", "dual"])
@pytest.mark.parametrize("seed", range(3))
def test_probe_equals_scikit_learns_ridge(seed, width):
    x, labels = blobs(seed, width, noise=math.sqrt(width))
    rows, targets = normalize(x), np.eye(3)[labels]
    scores = [
        Ridge(alpha, solver="svd").fit(rows[TRAIN], targets[TRAIN]).predict(rows[VAL]) for alpha in PENALTIES
    ]
    assert probe_acc(x, labels, TRAIN, VAL) == max(np.mean(s.argmax(1) == labels[VAL]) for s in scores)


@given(SEEDS)
def test_probe_ignores_the_length_of_each_row(seed):
    x, labels = blobs(seed)
    lengths = 10 ** np.random.default_rng(seed).uniform(-25, -15, (120, 1))
    assert probe_acc(x * lengths, labels, TRAIN, VAL) == probe_acc(x, labels, TRAIN, VAL)


def test_probe_finds_classes_that_are_faint_but_present():
    x, labels = blobs(0, noise=0.01)
    assert probe_acc(1 + 1e-4 * x, labels, TRAIN, VAL) == 1


def test_probe_predicts_the_largest_class_from_equal_rows():
    assert probe_acc(np.full((7, 3), 0.1), [0, 1, 1, 1, 0, 0, 0], [0, 1, 2], [3, 4, 5, 6]) == 0.25


def test_probe_takes_tensors_and_masks():
    x, labels = blobs(0)
    train = torch.arange(120) < 20
    assert probe_acc(torch.tensor(x), torch.tensor(labels), train, ~train) == probe_acc(x, labels, TRAIN, VAL)


def test_probe_is_undefined_without_a_signal_or_validation_rows():
    x, labels = blobs(0)
    assert math.isnan(probe_acc(0 * x, labels, TRAIN, VAL))
    assert math.isnan(probe_acc(math.inf * x, labels, TRAIN, VAL))
    assert math.isnan(probe_acc(x, labels, TRAIN, VAL[:0]))


def test_labels_and_indices_must_match_the_rows():
    x, labels = blobs(0)
    with pytest.raises(InputError, match="120 integers"):
        class_separation(x, labels[:5])
    with pytest.raises(InputError, match="index 120"):
        probe_acc(x, labels, TRAIN, VAL + 1)
