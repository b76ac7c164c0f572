"""From the verdicts on a cell's runs to one diagnosis, with a sentence of evidence."""

import math
from collections import Counter
from collections.abc import Iterable
from statistics import median

import pandas as pd

from bench.analysis.diagnosis.rules import FADED, WEIGHTS_LEFT, Case, cases_of, known
from bench.catalogue.metrics import METRICS

OPENINGS = {
    "diverged": "The loss became NaN or infinite",
    "over-smoothed": "Rows grow alike with the weights intact",
    "untrained": "Does not fit",
    "overfit": "Fits what does not carry over",
    "healthy": "Fits",
    "unclear": "Fits only in part, or trails its own first layers",
}
COUNTING = "Fits, but its rows are alike, and their sum may only count the nodes"


def diagnose(runs: pd.DataFrame, layers: pd.DataFrame) -> tuple[str, str]:
    """The diagnosis of one data set, curve and depth, and a sentence of evidence."""
    cases = cases_of(runs, layers)
    if not cases:
        return "unclear", "No run finished."
    verdicts = _verdicts(cases)
    votes = Counter(verdicts).most_common()
    verdict, count = votes[0]
    tally = ", ".join(f"{count} {verdict}" for verdict, count in votes)
    some_dead = verdict == "healthy" and not all(case.fits and not case.diverged for case in cases)
    if some_dead or 2 * count <= len(cases):
        return "unclear", f"The seeds disagree ({tally}): {_scores(cases)}."
    evidence = _evidence(verdict, [case for case, own in zip(cases, verdicts, strict=True) if own == verdict])
    return verdict, f"{evidence} (seeds: {tally})." if len(votes) > 1 else f"{evidence}."


def _verdicts(cases: list[Case]) -> list[str]:
    """A seed whose layers are missing follows the measured seeds whose scores tell the same story."""
    measured = [case for case in cases if case.measured]
    verdicts = []
    for number, case in enumerate(cases):
        alike = [other for other in measured if other.unmeasured.verdict == case.verdict]
        # Scores alone can show a failure, but not its cause, nor that the layers are sound.
        alike = alike or [
            other for other in measured if other.verdict == "over-smoothed" and not case.diverged
        ]
        verdicts.append(case.verdict if case.measured or not alike else alike[number % len(alike)].verdict)
    return verdicts


def _evidence(verdict: str, cases: list[Case]) -> str:
    """The medians over the seeds that got this verdict."""
    measured = [case for case in cases if case.measured]
    counting = verdict == "unclear" and 2 * sum(case.counts_nodes for case in measured) > len(measured)
    clauses = [f"{COUNTING if counting else OPENINGS[verdict]}: {_scores(cases)}"]
    if verdict == "over-smoothed":
        spread = _median(case.trained.spread_left for case in cases)
        energy = _median(case.trained.energy_left for case in cases)
        clauses.append(f"their spread falls to {spread:.1g} and their energy to {energy:.1g} of layer 1's")
    if verdict == "untrained":
        if not math.isnan(chance := _median(case.chance for case in cases)):
            clauses.append(f"a constant prediction gets {chance:.0%} on the training set")
        clauses += _what_vanished(cases)
    first = _median(case.trained.probe_first for case in cases)
    last = _median(case.trained.probe_last for case in cases)
    at_last = "" if math.isnan(last) else f" and {last:.0%} from the last"
    probe = f"a linear probe gets {first:.0%} from the first hidden layers{at_last}"
    return "; ".join([*clauses, "no layer could be probed" if math.isnan(first) else probe])


def _what_vanished(cases: list[Case]) -> list[str]:
    if weights := [case.weights_left for case in cases if case.weights_left < WEIGHTS_LEFT]:
        seeds = "" if len(weights) == len(cases) else f" in {len(weights)} of {len(cases)} seeds"
        return [f"the weights vanished{seeds}, to {median(weights):.1g} of their initial norm"]
    if (signal := _median(case.signal_left for case in cases)) < FADED:
        return [f"at initialisation the signal fades to {signal:.1g} of layer 1's"]
    if (gradient := _median(case.gradient_left for case in cases)) < FADED:
        return [f"at initialisation the first layer's gradient is {gradient:.1g} of the last's"]
    return []


def _scores(cases: list[Case]) -> str:
    train, val = _median(case.train for case in cases), _median(case.val for case in cases)
    validation = "" if math.isnan(val) else f", validation {val:.0%}"
    return f"training {METRICS[cases[0].metric].label} reaches {train:.0%}{validation}"


def _median(values: Iterable[float]) -> float:
    return median(known(values))
