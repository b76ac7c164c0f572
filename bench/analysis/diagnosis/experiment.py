"""The verdict where a model's controls are on file. An experiment outranks a signature."""

import math

LEAST_LOSS = 0.05  # of validation score, for there to be anything to explain
ENOUGH = 0.5  # of that loss, for a control to account for it


def by_controls(
    signature: tuple[str, str], lost: float, weights: float, propagation: float
) -> tuple[str, str]:
    """The diagnosis and evidence, from the signature's and from mean losses of validation score."""
    verdict, evidence = signature
    if verdict == "diverged" or math.isnan(lost + weights + propagation):
        return signature
    if lost < LEAST_LOSS:
        verdict = "unclear" if verdict == "over-smoothed" else verdict
    elif max(weights, propagation) < ENOUGH * lost:
        verdict = "unclear"
    elif propagation > weights:
        verdict = "over-smoothed"
    elif verdict != "overfit":
        verdict = "untrained"
    found = (
        f"Controls: against depth 2 it loses {100 * lost:z.0f} points on validation, its weight layers alone "
        f"{100 * weights:z.0f} and its propagation alone {100 * propagation:z.0f}."
    )
    return verdict, f"{found} {'' if verdict == signature[0] else 'The signature alone differs. '}{evidence}"
