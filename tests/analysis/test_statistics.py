from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from bench.analysis import summarise
from bench.analysis.report import comparisons
from bench.analysis.statistics.intervals import Sampling, as_family
from bench.analysis.study import studies

DRAWN = Sampling({seed: seed for seed in range(100)})
TUNED = {"name": "tuned", "model": "gcn", "candidates": [{"lr": 0.01}, {"lr": 0.001}]}


def edited(results, where, **values):
    runs = results.runs.copy()
    runs.loc[runs.eval(where), list(values)] = list(values.values())
    return replace(results, runs=runs)


@given(st.lists(st.integers(0, 1000), min_size=2, max_size=30, unique=True))
def test_the_interval_is_students(correct):
    scores = pd.Series(correct) / 1000
    low, high = stats.ttest_1samp(scores, 0).confidence_interval(0.95)
    found = DRAWN.estimate(scores)
    assert (found.mean - found.ci95, found.mean + found.ci95) == pytest.approx((low, high))


def test_one_seed_gives_no_interval_and_no_verdict():
    found = DRAWN.estimate({0: 0.813})
    assert (found.percent(), found.verdict) == ("81.3", "")


@pytest.mark.parametrize(("shift", "verdict"), [(0.02, "better"), (0, "tie"), (-0.02, "worse")])
def test_differences_are_paired_by_seed(shift, verdict):
    theirs = pd.DataFrame({"seed": range(5), "test_score": [0.5, 0.9, 0.6, 0.8, 0.7]})
    ours = theirs.assign(test_score=theirs["test_score"] + shift + [0.001, -0.002, 0.003, 0, 0.1])[:4]
    found = DRAWN.difference(ours[::-1], theirs)
    low, high = stats.ttest_rel(ours["test_score"], theirs["test_score"][:4]).confidence_interval()
    assert (found.mean - found.ci95, found.mean + found.ci95) == pytest.approx((low, high))
    assert (found.n, found.verdict) == (4, verdict)


def sampling(split, seeds, distinct):
    hashes = [f"s{seed % distinct}" for seed in range(seeds)]
    return Sampling.of(
        pd.DataFrame({"seed": range(seeds), "split": split, "split_hash": hashes, "task": "graph"})
    )


def coverage(how, scores, truth):
    found = [how.estimate(dict(enumerate(row))) for row in scores]
    return np.mean([abs(each.mean - truth) <= each.ci95 for each in found])


@pytest.mark.parametrize(("seeds", "distinct"), [(5, 5), (30, 10), (12, 10), (20, 2), (10, 1)])
def test_95_percent_of_intervals_hold_the_truth_when_seeds_repeat_splits(seeds, distinct):
    """With one split, the truth is that split's own mean, as the note says."""
    random, how = np.random.default_rng(0), sampling("standard", seeds, distinct)
    by_split = random.normal(0, 0.03 * (distinct > 1), (3000, distinct))[:, np.arange(seeds) % distinct]
    assert coverage(how, 0.8 + by_split + random.normal(0, 0.01, (3000, seeds)), 0.8) == pytest.approx(
        0.95, abs=0.012
    )
    assert ("initial weights only" in how.note()) == (distinct == 1)


@pytest.mark.parametrize("seeds", [10, 30])
def test_cross_validations_intervals_hold_the_truth(seeds):
    """A real learner, the nearest neighbour, on many data sets drawn from one distribution."""
    random, scores = np.random.default_rng(0), []
    for _ in range(500):
        labels = random.integers(2, size=200)
        x = random.normal(size=(200, 2)) + labels[:, None]
        distances = cdist(x, x)
        tests = [test for _ in range(seeds // 10) for test in random.permutation(200).reshape(10, 20)]
        others = [np.where(np.isin(np.arange(200), test), np.inf, distances[test]) for test in tests]
        scores.append(
            [np.mean(labels[far.argmin(1)] == labels[test]) for test, far in zip(tests, others, strict=True)]
        )
    truth = np.mean(scores)
    assert coverage(sampling("random", seeds, seeds), scores, truth) < 0.93
    assert 0.935 <= coverage(sampling("kfold", seeds, seeds), scores, truth) <= 0.99


def test_the_correction_for_folds_is_nadeau_and_bengios():
    scores = np.random.default_rng(0).random(10)
    expected = stats.t.ppf(0.975, 9) * np.sqrt((1 / 10 + 1 / 9) * scores.var(ddof=1))
    assert sampling("kfold", 10, 10).estimate(dict(enumerate(scores))).ci95 == pytest.approx(expected)


def test_one_family_of_true_ties_in_twenty_has_a_false_verdict():
    noise = np.random.default_rng(0).normal(size=(1000, 20, 5))
    families = [{i: DRAWN.estimate(dict(enumerate(row))) for i, row in enumerate(table)} for table in noise]

    def mistaken(families):
        return np.mean([any(each.verdict != "tie" for each in family.values()) for family in families])

    assert mistaken(families) > 0.5
    assert mistaken(map(as_family, families)) == pytest.approx(0.05, abs=0.015)


def test_holms_correction_by_hand():
    family = {p: replace(DRAWN.estimate({0: 1, 1: 2}), p=p) for p in (0.04, 0.01, 0.03, 0.005)}
    assert [each.p for each in as_family(family).values()] == pytest.approx([0.06, 0.03, 0.06, 0.02])


def test_repeats_of_a_split_do_not_shrink_the_summarys_interval(made_up):
    once = made_up(["appnp"], depths=[2], seeds=3)
    runs = once.runs
    twice = replace(once, runs=pd.concat([runs, runs.assign(seed=runs["seed"] + 3, key=runs["key"] + "b")]))
    few, many = (summarise(results).iloc[0] for results in (once, twice))
    assert (many["n"], many["splits"], many["test_score_ci95"]) == (
        6,
        3,
        pytest.approx(few["test_score_ci95"]),
    )


def test_the_summary_holds_the_mean_of_each_seeds_own_choice(made_up):
    results = made_up([TUNED, "appnp"], depths=[2, 32], seeds=6)
    summary = summarise(results)
    assert list(summary[:0])[:7] == [
        "dataset",
        "model",
        "curve",
        "depth",
        "n",
        "test_acc_mean",
        "test_acc_ci95",
    ]
    assert list(summary["curve"]) == ["tuned", "tuned", "appnp", "appnp"]
    rows = results.runs.query("curve == 'tuned' and depth == 2").to_dict("records")
    picks = [max((r for r in rows if r["seed"] == seed), key=lambda r: r["val_score"]) for seed in range(6)]
    assert len({pick["lr"] for pick in picks}) == 2
    assert summary["test_score_mean"][0] == pytest.approx(np.mean([pick["test_score"] for pick in picks]))
    assert summary["test_f1_mean"][0] == pytest.approx(np.mean([pick["test_f1"] for pick in picks]))
    assert list(summary["untrained"]) == [0, 6, 0, 0]
    assert summary["diagnosis"][1] == "untrained"


def test_ties_go_to_the_lower_loss_and_then_the_shallower(made_up):
    results = edited(made_up([TUNED], depths=[2, 4, 6]), "seed >= 0", val_score=0.8, val_loss=1.0)
    results = edited(results, "lr == 0.001 and depth > 2", val_loss=0.5)
    best = studies(results)[0].best_runs
    assert set(zip(best["lr"], best["depth"], strict=True)) == {(0.001, 4)}


def test_neither_test_scores_nor_the_order_of_rows_change_a_choice(made_up):
    def choices(results):
        (study,) = studies(results)
        profiles = [(p.chosen_depths, p.holds_to, p.validation) for p in comparisons.profiles(study)]
        return set(study.runs["key"]), set(study.best_runs["key"]), profiles

    results = made_up([TUNED, "appnp"], seeds=5)
    runs = results.runs.round({"val_score": 2}).assign(val_loss=1.0)  # many ties
    noise = np.random.default_rng(0).random(len(runs))
    scrambled = runs.assign(test_score=noise, test_f1=noise, test_auc=noise).sample(frac=1, random_state=0)
    assert choices(replace(results, runs=scrambled)) == choices(replace(results, runs=runs))


@pytest.mark.parametrize("crashed", [True, False])
def test_a_seed_that_lacks_a_candidate_is_left_out(made_up, crashed):
    results, where = made_up([TUNED], depths=[2, 4]), "seed == 1 and depth == 2 and lr == 0.01"
    if crashed:
        results = edited(results, where, status="failed", val_score=np.nan, test_score=np.nan)
    else:
        results = replace(results, runs=results.runs.query(f"not ({where})"))
    assert summarise(results)[["n", "failed", "incomplete"]].values.tolist() == [[2, crashed, 1], [3, 0, 0]]
    assert sorted(studies(results)[0].best_runs["seed"]) == [0, 2]


def test_diverged_runs_count(made_up):
    results = edited(
        made_up(["gcn"], depths=[2]), "seed == 0", status="diverged", test_score=0.1, val_loss=np.nan
    )
    cell = summarise(results).iloc[0]
    assert (cell["n"], cell["diverged"]) == (3, 1)
    assert cell["test_score_mean"] == pytest.approx(results.runs["test_score"].mean())


def test_a_profile_by_hand(made_up):
    results = made_up(["appnp"], depths=[2, 4, 8, 16], seeds=2)
    for depth, validation, test in [(2, 0.80, 0.8), (4, 0.70, 0.9), (8, 0.78, 0.7), (16, 0.77, 0.6)]:
        results = edited(results, f"depth == {depth}", val_score=validation, test_score=test)
    (profile,) = comparisons.profiles(studies(results)[0])
    assert (profile.chosen_depths, profile.holds_to, profile.deepest) == ({2: 2}, 8, 16)
    assert (profile.chosen.mean, profile.at_deepest.mean, profile.parameters) == (0.8, 0.6, 8000)


def test_curves_that_share_their_runs_each_get_them(made_up):
    results = made_up(["gcn"], depths=[2, 32], details=True)
    both = pd.concat([results.runs, results.runs.assign(curve="again")])
    results.sweep["suite"]["curves"].append(results.sweep["suite"]["curves"][0] | {"name": "again"})
    summary = summarise(replace(results, runs=both)).drop(columns="curve")
    pd.testing.assert_frame_equal(summary[:2], summary[2:].reset_index(drop=True))
