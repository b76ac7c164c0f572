from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bench.analysis import comparisons, summarise
from bench.analysis.intervals import estimate, paired_difference
from bench.analysis.study import studies

TUNED = {"name": "tuned", "model": "gcn", "candidates": [{"lr": 0.01}, {"lr": 0.001}]}


def edited(results, where, **values):
    runs = results.runs.copy()
    runs.loc[runs.eval(where), list(values)] = list(values.values())
    return replace(results, runs=runs)


@given(st.lists(st.integers(0, 1000), min_size=2, max_size=30, unique=True))
def test_the_interval_is_students(correct):
    scores = pd.Series(correct) / 1000
    low, high = stats.ttest_1samp(scores, 0).confidence_interval(0.95)
    found = estimate(scores)
    assert (found.mean - found.ci95, found.mean + found.ci95) == pytest.approx((low, high))


def test_one_seed_gives_no_interval_and_no_verdict():
    found = estimate(pd.Series([0.813]))
    assert (found.percent(), found.verdict) == ("81.3", "")


@pytest.mark.parametrize(("shift", "verdict"), [(0.02, "better"), (0, "tie"), (-0.02, "worse")])
def test_differences_are_paired_by_seed(shift, verdict):
    theirs = pd.DataFrame({"seed": range(5), "test_acc": [0.5, 0.9, 0.6, 0.8, 0.7]})
    ours = theirs.assign(test_acc=theirs["test_acc"] + shift + [0.001, -0.002, 0.003, 0, 0.1])[:4]
    found = paired_difference(ours[::-1], theirs)
    low, high = stats.ttest_rel(ours["test_acc"], theirs["test_acc"][:4]).confidence_interval()
    assert (found.mean - found.ci95, found.mean + found.ci95) == pytest.approx((low, high))
    assert (found.n, found.verdict) == (4, verdict)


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
    picks = [max((r for r in rows if r["seed"] == seed), key=lambda r: r["val_acc"]) for seed in range(6)]
    assert len({pick["lr"] for pick in picks}) == 2
    assert summary["test_acc_mean"][0] == pytest.approx(np.mean([pick["test_acc"] for pick in picks]))
    assert summary["test_f1_mean"][0] == pytest.approx(np.mean([pick["test_f1"] for pick in picks]))
    assert list(summary["untrained"]) == [0, 6, 0, 0]
    assert summary["diagnosis"][1] == "untrained"


def test_ties_go_to_the_lower_loss_and_then_the_shallower(made_up):
    results = edited(made_up([TUNED], depths=[2, 4, 6]), "seed >= 0", val_acc=0.8, val_loss=1.0)
    results = edited(results, "lr == 0.001 and depth > 2", val_loss=0.5)
    best = studies(results)[0].best_runs
    assert set(zip(best["lr"], best["depth"], strict=True)) == {(0.001, 4)}


def test_neither_test_scores_nor_the_order_of_rows_change_a_choice(made_up):
    def choices(results):
        (study,) = studies(results)
        profiles = [(p.chosen_depths, p.holds_to, p.validation) for p in comparisons.profiles(study)]
        return set(study.runs["key"]), set(study.best_runs["key"]), profiles

    results = made_up([TUNED, "appnp"], seeds=5)
    runs = results.runs.round({"val_acc": 2}).assign(val_loss=1.0)  # many ties
    noise = np.random.default_rng(0).random(len(runs))
    scrambled = runs.assign(test_acc=noise, test_f1=noise, test_auc=noise).sample(frac=1, random_state=0)
    assert choices(replace(results, runs=scrambled)) == choices(replace(results, runs=runs))


@pytest.mark.parametrize("crashed", [True, False])
def test_a_seed_that_lacks_a_candidate_is_left_out(made_up, crashed):
    results, where = made_up([TUNED], depths=[2, 4]), "seed == 1 and depth == 2 and lr == 0.01"
    if crashed:
        results = edited(results, where, status="failed", val_acc=np.nan, test_acc=np.nan)
    else:
        results = replace(results, runs=results.runs.query(f"not ({where})"))
    assert summarise(results)[["n", "failed", "incomplete"]].values.tolist() == [[2, crashed, 1], [3, 0, 0]]
    assert sorted(studies(results)[0].best_runs["seed"]) == [0, 2]


def test_diverged_runs_count(made_up):
    results = edited(
        made_up(["gcn"], depths=[2]), "seed == 0", status="diverged", test_acc=0.1, val_loss=np.nan
    )
    cell = summarise(results).iloc[0]
    assert (cell["n"], cell["diverged"]) == (3, 1)
    assert cell["test_acc_mean"] == pytest.approx(results.runs["test_acc"].mean())


def test_a_profile_by_hand(made_up):
    results = made_up(["appnp"], depths=[2, 4, 8, 16], seeds=2)
    for depth, validation, test in [(2, 0.80, 0.8), (4, 0.70, 0.9), (8, 0.78, 0.7), (16, 0.77, 0.6)]:
        results = edited(results, f"depth == {depth}", val_acc=validation, test_acc=test)
    (profile,) = comparisons.profiles(studies(results)[0])
    assert (profile.chosen_depths, profile.holds_to, profile.deepest) == ({2: 2}, 8, 16)
    assert (profile.chosen.mean, profile.at_deepest.mean, profile.parameters) == (0.8, 0.6, 8000)


def test_curves_that_share_their_runs_each_get_them(made_up):
    results = made_up(["gcn"], depths=[2, 32], details=True)
    both = pd.concat([results.runs, results.runs.assign(curve="again")])
    summary = summarise(replace(results, runs=both)).drop(columns="curve")
    pd.testing.assert_frame_equal(summary[:2], summary[2:].reset_index(drop=True))
