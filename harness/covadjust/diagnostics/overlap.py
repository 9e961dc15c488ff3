"""How much of the sample a set of weights really uses."""

from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.plots import distributions
from covadjust.plots.canvas import Axes

_EXTREME_SCORE = 0.01


def weight_table(exposed: Floats, weights: Floats, scores: Floats | None = None) -> pd.DataFrame:
    """By arm: rows, Kish's effective sample size, the largest weight's share of all, and the scores' range."""
    rows = {}
    for name, arm in (("unexposed", 0), ("exposed", 1)):
        used = (exposed == arm) & (weights > 0)
        w = weights[used]
        rows[name] = {"n": len(w), "ess": w.sum() ** 2 / (w @ w), "largest_share": w.max() / w.sum()}
        if scores is not None:
            rows[name] |= {"lowest_score": scores[used].min(), "highest_score": scores[used].max()}
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="arm"))


def weight_note(table: pd.DataFrame) -> str:
    """The effective sample sizes in words."""
    sizes = " and ".join(f"{row.ess:,.0f} of {row.n:,} {row.Index}" for row in table.itertuples())
    return f"Effective sample size: {sizes}."


def overlap_problem(table: pd.DataFrame, scores: Floats, estimand: str) -> str:
    """What makes the weights untrustworthy, or nothing. Overlap weights are bounded, so nothing does."""
    if estimand == "overlap":
        return ""
    problems = []
    # Only rows of the target population need counterparts in the other arm.
    extreme = (scores < _EXTREME_SCORE) * (estimand != "ATT") | (scores > 1 - _EXTREME_SCORE) * (estimand != "ATC")
    if extreme.mean() > 0.01 or np.any(extreme & (np.minimum(scores, 1 - scores) < 1e-6)):
        problems.append(f"{extreme.sum():,} rows have a score within {_EXTREME_SCORE} of 0 or 1")
    for row in table.itertuples():
        if row.ess < 0.25 * row.n or row.largest_share > max(0.1, 5 / row.n):
            problems.append(f"one row has {row.largest_share:.0%} of the {row.Index} arm's weight")
    if not problems:
        return ""
    return (
        f"Poor overlap: {'; '.join(problems)}. {weight_note(table)} The interval may be too narrow. "
        "Consider trim, or ipw with estimand='overlap'."
    )


class WeightPlots:
    """The figures of a result that has a `study`, `scores`, `weights` and their `overlap`."""

    def plot_overlap(self: Any, ax: Axes | None = None) -> Axes:
        """Mirrored histograms of each arm's scores, before and after weighting."""
        a = self.study.exposure
        return distributions.overlap(self.scores.to_numpy(), a.values, self.weights.to_numpy(), a.labels, ax)

    def plot_weights(self: Any, ax: Axes | None = None) -> Axes:
        """Histograms of each arm's weights."""
        a, title = self.study.exposure, weight_note(self.overlap)
        return distributions.weight_histograms(self.weights.to_numpy(), a.values, a.labels, title, ax)
