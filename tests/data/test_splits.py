from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import data
from bench.errors import InputError


def path_graph(labels, **arrays):
    nodes = np.arange(arrays["graph_ptr"][-1] if "graph_ptr" in arrays else len(labels))
    later = np.setdiff1d(nodes, arrays.get("graph_ptr", [0]))
    return data.from_arrays("path", edges=np.stack([later, later - 1]), labels=np.array(labels), **arrays)


def everything(split):
    return np.concatenate([split.train, split.val, split.test])


def test_random_has_the_papers_sizes_and_follows_the_seed(cora):
    split = data.split(cora, 3)
    assert np.bincount(cora.labels[split.train]).tolist() == [20] * 7
    assert (len(split.val), len(split.test), len(set(everything(split)))) == (500, 1000, 1640)
    assert data.split(cora, 3).digest == split.digest != data.split(cora, 4).digest


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.integers(0, 5), st.integers(0, 99))
def test_a_small_graph_gets_a_stratified_split_that_fits(sizes, unlabelled, seed):
    sizes = np.array([3, *sizes])
    dataset = path_graph([-1] * unlabelled + np.repeat(np.arange(len(sizes)), sizes).tolist())
    split = data.split(dataset, seed)
    assert sorted(everything(split)) == list(range(unlabelled, len(dataset.labels)))
    assert set(dataset.labels[split.train]) == set(range(len(sizes)))
    for part in split.val, split.test:
        assert (abs(np.bincount(dataset.labels[part], minlength=len(sizes)) - sizes / 5) < 1).all()
        assert part.dtype == np.int64 and (np.diff(part) > 0).all()


@pytest.mark.parametrize(("folds", "arrays"), [(5, {}), (10, {"graph_ptr": 2 * np.arange(204)})])
def test_folds_are_one_shuffled_stratified_partition(folds, arrays):
    dataset = replace(path_graph([0] * 130 + [1] * 73, **arrays), split="kfold")
    splits = [data.split(dataset, seed) for seed in range(folds)]
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(203))
    for split in splits:
        assert sorted(everything(split)) == list(range(203))
        assert (abs(np.bincount(dataset.labels[split.test]) - np.array([130, 73]) / folds) < 1).all()
        assert abs(len(split.val) - len(split.train) / 9) < 2
        assert len(set(np.diff(split.test))) > 3
    further = [data.split(dataset, folds + fold).test for fold in range(folds)]
    assert sorted(np.concatenate(further)) == list(range(203))
    assert not {tuple(test) for test in further} & {tuple(split.test) for split in splits}


@pytest.mark.parametrize(
    ("sizes", "metric"),
    [
        ([100, 200], "accuracy"),
        ([99, 201], "auc"),
        ([201, 99], "auc"),
        ([200, 50, 50], "accuracy"),
        ([49, 201, 50], "balanced_accuracy"),
        ([298, 2], "auc"),  # the validation set has none of the two
        ([299, 1], "accuracy"),  # nor has the test set the one
    ],
)
def test_the_metric_suits_the_sizes_of_the_classes(sizes, metric, tmp_path):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    np.savez(path := tmp_path / "g.npz", edges=[[0, 1]], node_labels=np.append(labels, [-1] * 300))
    dataset = data.load(path)
    assert dataset.metric == metric and ("only one class" in dataset.notes[-1]) == (min(sizes) < 3)
    if min(sizes) > 1:
        assert data.load(path, metric="macro_f1").metric == "macro_f1"
    else:
        with pytest.raises(InputError, match="has only one class"):
            data.load(path, metric="auc")


def test_development_keeps_one_test_set_in_the_largest_component(data_dir):
    cora = data.load("cora", split="development", data_dir=data_dir)
    first, second = data.split(cora, 0), data.split(cora, 1)
    assert (len(cora.labels), len(first.val), len(first.test)) == (2485, 1360, 985)
    assert np.bincount(cora.labels[first.train]).tolist() == [20] * 7
    assert np.array_equal(first.test, second.test) and not np.array_equal(first.train, second.train)


def test_given_splits_are_taken_in_turn_and_are_part_of_the_digest():
    masks = np.array([[np.arange(9) % 3 == (part + turn) % 3 for part in range(3)] for turn in range(2)])
    dataset = path_graph([0, 1] * 4 + [-1], masks=masks)
    assert [data.split(dataset, seed).test.tolist() for seed in range(3)] == [[2, 5], [0, 3, 6], [2, 5]]
    assert dataset.digest != path_graph([0, 1] * 4 + [-1], masks=masks[:1]).digest


def test_a_split_with_an_empty_part_is_refused():
    with pytest.raises(InputError, match="no labelled node for validation"):
        data.split(path_graph([0, 0, 1, 1]), 0)
