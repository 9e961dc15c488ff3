"""How much of the sample a set of weights really uses."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from covadjust.arrays import Floats

EXTREME_SCORE = 0.01


class ArmSize(NamedTuple):
    """Its rows, Kish's effective sample size, and the largest weight's share of all."""

    arm: str
    n: int
    ess: float
    largest_share: float


def arm_sizes(exposed: Floats, weights: Floats) -> list[ArmSize]:
    """The unexposed, then the exposed. Rows of weight zero do not count."""
    both = {name: weights[(exposed == arm) & (weights > 0)] for arm, name in enumerate(("unexposed", "exposed"))}
    return [ArmSize(name, len(w), w.sum() ** 2 / (w @ w), w.max() / w.sum()) for name, w in both.items()]


def weight_table(exposed: Floats, weights: Floats, scores: Floats) -> pd.DataFrame:
    """`arm_sizes` with the range of the scores."""
    both = [scores[(exposed == arm) & (weights > 0)] for arm in (0, 1)]
    table = pd.DataFrame(arm_sizes(exposed, weights)).set_index("arm")
    return table.assign(lowest_score=[own.min() for own in both], highest_score=[own.max() for own in both])


def weight_note(arms: list[ArmSize], where: str = "") -> str:
    """The effective sample sizes in words."""
    sizes = [f"{row.ess:,.0f} of {row.n:,} {row.arm}" for row in arms]
    return f"Effective sample size{where}: {' and '.join(sizes)}."


def overlap_problem(
    arms: list[ArmSize], scores: Floats, estimand: str, remedy: str = "trim, or ipw with estimand='overlap'"
) -> str:
    """What makes the weights untrustworthy, or nothing. Overlap weights are bounded, so nothing does."""
    if estimand == "overlap":
        return ""
    problems = []
    # Only rows of the target population need counterparts in the other arm.
    extreme = np.zeros(len(scores), dtype=bool)
    if estimand != "ATT":
        extreme |= scores < EXTREME_SCORE
    if estimand != "ATC":
        extreme |= scores > 1 - EXTREME_SCORE
    if extreme.mean() > 0.01 or np.any(extreme & (np.minimum(scores, 1 - scores) < 1e-6)):
        problems.append(f"{extreme.sum():,} rows have a score within {EXTREME_SCORE} of 0 or 1")
    for row in arms:
        if row.largest_share > max(0.1, 5 / row.n):
            problems.append(f"one row has {row.largest_share:.0%} of the {row.arm} arm's weight")
        elif row.ess < 0.25 * row.n:
            problems.append(f"the weights use under a quarter of the {row.arm} arm")
    if not problems:
        return ""
    return (
        f"Poor overlap: {'; '.join(problems)}. {weight_note(arms)} The interval may be too narrow. Consider {remedy}."
    )
