"""How much of the sample a set of weights really uses."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats
from covadjust.study.variables import Exposure

EXTREME_SCORE = 0.01


class ArmSize(NamedTuple):
    """Its rows, Kish's effective sample size, and the largest weight's share of all."""

    arm: str
    n: int
    ess: float
    largest_share: float


def _arm_rows(exposure: Exposure, weights: Floats) -> dict[str, Bools]:
    """The rows of positive weight in each arm, by words that follow a number. A dose has one arm."""
    if exposure.is_dose:
        return {"rows": weights > 0}
    names = ["unexposed", "exposed"] if len(exposure.levels) == 2 else [f"at {level}" for level in exposure.compared]
    return {name: (exposure.values == arm) & (weights > 0) for arm, name in enumerate(names)}


def arm_sizes(exposure: Exposure, weights: Floats) -> list[ArmSize]:
    """The reference first. Rows of weight zero do not count."""
    sizes = []
    for name, rows in _arm_rows(exposure, weights).items():
        own = weights.compress(rows)
        total = own.sum()
        sizes.append(ArmSize(name, len(own), total**2 / (own @ own), own.max() / total))
    return sizes


def weight_table(exposure: Exposure, weights: Floats, scores: Floats | None) -> pd.DataFrame:
    """`arm_sizes` with the range of any scores. With three or more levels, those are of the arm's own level."""
    table = pd.DataFrame(arm_sizes(exposure, weights)).set_index("arm")
    if len(exposure.levels) > 2:
        table.index = pd.Index(exposure.compared, name="arm")
    if scores is None:
        return table
    by_arm = np.broadcast_to(scores, (len(exposure.levels), len(weights)))
    own = [by_arm[arm][rows] for arm, rows in enumerate(_arm_rows(exposure, weights).values())]
    return table.assign(lowest_score=[arm.min() for arm in own], highest_score=[arm.max() for arm in own])


def weight_note(arms: list[ArmSize], where: str = "") -> str:
    """The effective sample sizes in words."""
    sizes = [f"{row.ess:,.0f} of {row.n:,} {row.arm}" for row in arms]
    return f"Effective sample size{where}: {(' and ' if len(sizes) == 2 else ', ').join(sizes)}."


def _lacking_counterparts(scores: Floats, compared: int, estimand: str) -> int:
    """How many rows have next to no chance of a level at which the target needs counterparts; 0 if that is a few."""
    by_level = np.array([1 - scores, scores]) if scores.ndim == 1 else scores[:compared]
    if estimand == "ATC" or (estimand == "ATT" and compared == 2):
        by_level = np.delete(by_level, int(estimand == "ATT"), axis=0)  # which is itself the target
    least = by_level.min(axis=0)
    count = int(np.count_nonzero(least < EXTREME_SCORE))
    return count if count / len(least) > 0.01 or least.min() < 1e-6 else 0


def overlap_problem(arms: list[ArmSize], scores: Floats | None, estimand: str, remedy: str) -> str:
    """What makes the weights untrustworthy, or nothing. Overlap weights are bounded, so nothing does."""
    if estimand == "overlap":
        return ""
    problems = []
    if scores is not None and (count := _lacking_counterparts(scores, len(arms), estimand)):
        problems.append(f"{count:,} rows have a score within {EXTREME_SCORE} of 0 or 1")
    for row in arms:
        arm = f"the {row.n:,} {row.arm}"
        if row.largest_share > max(0.1, 5 / row.n):
            problems.append(f"one row has {row.largest_share:.0%} of the weight of {arm}")
        elif row.ess < 0.25 * row.n:
            problems.append(f"the weights use under a quarter of {arm}")
    if not problems:
        return ""
    return (
        f"Poor overlap: {'; '.join(problems)}. {weight_note(arms)} The interval may be too narrow. Consider {remedy}."
    )
