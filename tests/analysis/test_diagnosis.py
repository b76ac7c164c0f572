import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bench import data, suite, training
from bench.analysis.diagnosis import diagnose, fits, last_hidden

FIRST = {"norm": 1, "mad": 0.8, "subspace_distance": 0.8, "rayleigh": 0.2, "dirichlet": 4, "probe_score": 0.8}
SMOOTH = {"mad": 0.1, "rayleigh": 0.001, "probe_score": 0.6}
DEAD = {"train_score": 0.15, "val_score": 0.3}


def runs_of(*changes):
    usual = {
        "model": "gcn",
        "metric": "accuracy",
        "status": "ok",
        "train_per_class": 20,
        "train_chance": 1 / 7,
    }
    scores = {"train_score": 1.0, "val_score": 0.8}
    return pd.DataFrame([{"key": f"k{seed}", **usual, **scores, **row} for seed, row in enumerate(changes)])


def layers_of(initial=None, trained=None, key="k0"):
    """Five healthy layers, one that is changed in each stage as given, and the class scores."""
    rows = []
    for stage, change in ("init", initial), ("trained", trained):
        for layer, own in enumerate([{}] * 5 + [change or {}, {"role": "scores", "probe_score": 0.1}], 1):
            place = {"key": key, "stage": stage, "layer": layer, "role": "hidden"}
            rows.append({**place, **FIRST, "weight_norm": 8, "grad_norm": 0.01, **own})
    return pd.DataFrame(rows)


@pytest.mark.parametrize(
    ("run", "initial", "trained", "expected"),
    [
        ({}, {}, {}, "healthy"),
        ({"status": "diverged"}, {}, {}, "diverged"),
        ({"val_score": 0.5}, {}, {}, "overfit"),
        ({"val_score": 0.65}, {}, {}, "unclear"),
        ({"train_score": 0.8, "val_score": 0.78}, {}, {}, "unclear"),
        ({"train_score": 0.3, "val_score": 0.75, "train_per_class": 300}, {}, {}, "unclear"),
        (DEAD, {}, {}, "untrained"),
        (DEAD, SMOOTH, SMOOTH, "over-smoothed"),
        ({"val_score": 0.6}, SMOOTH, SMOOTH, "over-smoothed"),
        (DEAD, *[SMOOTH | {"rayleigh": 0.07, "dirichlet": 0.01}] * 2, "over-smoothed"),
        (DEAD, *[SMOOTH | {"rayleigh": 0.2, "dirichlet": 4e-4, "norm": 1e-2}] * 2, "untrained"),
        (DEAD, *[SMOOTH | {"probe_score": 0.79}] * 2, "untrained"),
        (DEAD, *[SMOOTH | {"probe_score": 0.79, "mad": 1e-4}] * 2, "untrained"),
        (DEAD, *[SMOOTH | {"mad": 0.7}] * 2, "untrained"),
        (DEAD, *[SMOOTH | {"mad": 0.7, "subspace_distance": 0.05}] * 2, "over-smoothed"),
        (DEAD, {}, SMOOTH, "untrained"),
        (DEAD, SMOOTH, {}, "untrained"),
        (DEAD, SMOOTH, SMOOTH | {"weight_norm": 0.01}, "untrained"),
        (DEAD | {"model": "mlp+residual"}, SMOOTH, SMOOTH, "untrained"),
        (DEAD | {"model": "gcn+weights-only"}, SMOOTH, SMOOTH, "untrained"),
        (DEAD | {"model": "mine.py:Net", "reach": 0}, SMOOTH, SMOOTH, "untrained"),
        ({"model": "jk"}, SMOOTH, SMOOTH, "healthy"),
        (DEAD, {}, dict.fromkeys(SMOOTH, math.nan) | {"norm": 0, "dirichlet": 0}, "untrained"),
    ],
)
def test_each_rule_needs_all_of_its_signs(run, initial, trained, expected):
    verdict, evidence = diagnose(runs_of(run), layers_of(initial, trained).sample(frac=1, random_state=0))
    assert verdict == expected
    assert "%" in evidence and "nan" not in evidence


def test_a_faint_spread_is_smoothing_where_no_weights_lie_on_the_way():
    layers = layers_of(*[SMOOTH | {"probe_score": 0.79, "mad": 1e-4}] * 2)
    layers.loc[layers["layer"] < 6, "weight_norm"] = math.nan
    assert diagnose(runs_of(DEAD | {"model": "sgc"}), layers)[0] == "over-smoothed"


@pytest.mark.parametrize(
    ("change", "probe", "expected"),
    [
        ({}, 0.6, "unclear"),
        ({}, 0.7, "healthy"),
        ({"readout_layers": "all"}, 0.6, "healthy"),
        ({"model": "gin+jk", "readout_layers": math.nan}, 0.6, "healthy"),
    ],
)
def test_a_sum_of_equal_rows_is_not_healthy(change, probe, expected):
    run = {"readout": "sum", "readout_layers": "last", "train_per_class": 450, "train_chance": 0.6}
    runs = runs_of(run | {"train_score": 0.75, "val_score": 0.75} | change)
    verdict, evidence = diagnose(runs, layers_of({}, SMOOTH | {"probe_score": probe}))
    assert (verdict, "count the nodes" in evidence) == (expected, expected == "unclear")


def test_a_gradient_that_never_reaches_the_first_layer_is_not_smoothing():
    layers = layers_of(SMOOTH, SMOOTH)
    layers.loc[layers["layer"] == 1, "grad_norm"] = 1e-8
    verdict, evidence = diagnose(runs_of(DEAD), layers)
    assert verdict == "untrained" and "gradient is 1e-06 of the last's" in evidence


def test_a_fading_signal_is_smoothing_only_without_weights_on_the_way():
    layers = layers_of(*[SMOOTH | {"norm": 1e-5}] * 2)
    assert diagnose(runs_of(DEAD), layers)[0] == "untrained"
    layers.loc[layers["layer"] < 7, ["weight_norm", "grad_norm"]] = math.nan
    assert diagnose(runs_of(DEAD), layers)[0] == "over-smoothed"


def test_the_evidence_says_what_vanished():
    layers = pd.concat([layers_of(trained={"weight_norm": 0.0016}), layers_of(key="k1")])
    assert "weights vanished in 1 of 2 seeds, to 0.0002" in diagnose(runs_of(DEAD, DEAD), layers)[1]
    assert "signal fades to 1e-05" in diagnose(runs_of(DEAD), layers_of({"norm": 1e-5}))[1]
    assert "vanished" not in diagnose(runs_of(DEAD), layers_of())[1]


def test_a_model_without_layer_rows_is_judged_by_its_scores():
    plugin = {"model": "mine.py:Net"}
    assert diagnose(runs_of(plugin | DEAD), pd.DataFrame())[0] == "untrained"
    verdict, evidence = diagnose(runs_of(plugin), layers_of().iloc[:0])
    assert verdict == "healthy" and "no layer could be probed" in evidence


def test_seeds_need_a_majority_and_crashes_have_no_vote():
    crash, none = {"status": "failed", "train_score": None, "val_score": None}, pd.DataFrame()
    verdict, evidence = diagnose(runs_of(DEAD, DEAD, {}, crash, crash), none)
    assert verdict == "untrained" and "2 untrained, 1 healthy" in evidence
    verdict, evidence = diagnose(runs_of({}, DEAD), none)
    assert verdict == "unclear" and "1 healthy, 1 untrained" in evidence
    assert diagnose(runs_of(crash), none) == ("unclear", "No run finished.")


def test_a_fit_is_judged_against_the_largest_class_and_the_number_of_labels():
    cases = [
        ({"train_score": 0.9}, True),
        ({"train_score": 0.45}, False),
        ({"train_score": 0.3, "train_per_class": 21}, False),
        ({"train_score": 0.45, "train_chance": 0.26, "train_per_class": 730}, True),
        ({"train_score": 0.72, "train_chance": 0.6, "train_per_class": 450}, True),
        ({"train_score": 0.61, "train_chance": 0.6, "train_per_class": 450}, False),
        ({"train_score": None}, False),
    ]
    assert fits(runs_of(*(run for run, _ in cases))).tolist() == [expected for _, expected in cases]


def test_last_hidden_skips_the_class_scores():
    layers = pd.concat([layers_of(), layers_of(key="k1").query("layer == 1").assign(role="scores")]).iloc[
        ::-1
    ]
    found = last_hidden(layers).set_index(["key", "stage"])["layer"].to_dict()
    assert found == {("k0", "init"): 6, ("k0", "trained"): 6, ("k1", "init"): 1, ("k1", "trained"): 1}
    assert last_hidden(pd.DataFrame()).empty


@pytest.fixture(scope="module")
def cora():
    return data.load("cora")


def trained(dataset, model, depth, **settings):
    """A real run's rows, without its test scores."""
    sweep = suite.load(models=[model], depths=[depth], seeds=1, settings=settings)
    (run,) = sweep.runs(dataset.name, dataset.split, dataset.metric)
    outcome = training.execute(run, training.Inputs(dataset))
    row = {name: value for name, value in outcome.row.items() if not name.startswith("test_")}
    return pd.DataFrame([run.columns() | row]).assign(key="k"), pd.DataFrame(outcome.layers).assign(key="k")


def test_planted_huge_weight_decay_is_untrained(cora):
    verdict, evidence = diagnose(*trained(cora, "gcn", 2, weight_decay=10.0, epochs=60))
    assert verdict == "untrained" and "weights vanished" in evidence


def test_planted_long_propagation_is_over_smoothed(cora):
    # The 300 commonest words smooth like all 1,433, and are measured in a tenth of the time.
    common = np.sort(np.argsort(cora.features.sum(axis=0), kind="stable")[-300:])
    narrow = replace(cora, features=cora.features[:, common].toarray())
    assert diagnose(*trained(narrow, "sgc", 512, epochs=20))[0] == "over-smoothed"


@pytest.mark.parametrize("init", ["glorot", "he", "torch"])
def test_planted_depth_without_edges_is_not_over_smoothed_under_any_name(cora, init):
    runs, layers = trained(cora, "mlp", 32, init=init, epochs=10)
    assert diagnose(runs, layers)[0] == "untrained"
    assert diagnose(runs.assign(model="mine.py:Net"), layers)[0] == "untrained"


def test_planted_shuffled_labels_are_overfit(cora):
    shuffled = replace(cora, labels=np.random.RandomState(0).permutation(cora.labels))
    assert diagnose(*trained(shuffled, "gcn", 2))[0] == "overfit"


def test_planted_deep_appnp_is_healthy(cora):
    assert diagnose(*trained(cora, "appnp", 32, epochs=60))[0] == "healthy"


def test_the_usual_deep_gcn_is_untrained_and_the_shallow_one_healthy(cora):
    verdict, evidence = diagnose(*trained(cora, "gcn", 16, epochs=60))
    assert verdict == "untrained" and "weights vanished" in evidence
    assert diagnose(*trained(cora, "gcn", 2))[0] == "healthy"


def test_a_cell_with_a_dead_seed_is_not_healthy():
    verdict, evidence = diagnose(runs_of({}, {}, DEAD), pd.DataFrame())
    assert verdict == "unclear" and "2 healthy, 1 untrained" in evidence


def test_seeds_without_layers_do_not_outvote_a_measured_one():
    smoothed = layers_of(SMOOTH, SMOOTH)
    assert diagnose(runs_of(*[DEAD] * 5), smoothed)[0] == "over-smoothed"
    assert diagnose(runs_of(*[{"val_score": 0.65}] * 5), layers_of())[0] == "unclear"
    assert diagnose(runs_of({}, *[DEAD] * 4), layers_of())[0] == "untrained"


def test_the_same_split_gets_the_same_verdict_under_any_name(cora):
    masks = np.array([[np.isin(np.arange(2708), part) for part in vars(data.split(cora, 0)).values()]])
    given = replace(cora, split="standard", masks=masks)
    (runs, layers), renamed = (trained(dataset, "gcn", 2, epochs=3, lr=0.001) for dataset in (cora, given))
    assert 0.25 < runs["last_train_score"][0] < 0.5
    assert diagnose(runs, layers) == diagnose(*renamed) and diagnose(*renamed)[0] == "untrained"


def test_a_model_that_ranks_a_rare_class_well_is_not_untrained(tmp_path):
    random = np.random.default_rng(0)
    labels = np.arange(900) < 70
    features = random.normal(size=(900, 4)) + 0.6 * labels[:, None]
    np.savez(path := tmp_path / "g.npz", edges=[[0, 1]], node_labels=labels, node_features=features)
    runs, layers = trained(data.load(path), "gcn", 2)
    assert runs["last_train_acc"][0] < runs["train_majority"][0] + 0.005
    verdict, evidence = diagnose(runs, layers)
    assert verdict == "healthy" and "training ROC AUC" in evidence


def test_a_signal_that_batch_norm_restores_has_not_vanished():
    """Stored rows may have been measured before the norm had any statistics."""
    faded = layers_of({"norm": 1e-5})
    assert "fades" not in diagnose(runs_of(DEAD | {"model": "gcn+batchnorm"}), faded)[1]
