"""The statistic of a score test whose variance may be singular."""

import numpy as np

from covadjust.arrays import Floats

ROUNDING = 1e-11  # as a share of a variance's scale


def score_statistic(score: Floats, variance: Floats, scale: Floats) -> tuple[float, int]:
    """And its degrees of freedom. A direction whose variance is only rounding, beside `scale`, is left out."""
    units = np.sqrt(np.where(scale > 0, scale, 1))
    sizes, axes = np.linalg.eigh(variance / np.outer(units, units))
    kept = sizes > ROUNDING
    statistic = float(np.sum(((score / units) @ axes[:, kept]) ** 2 / sizes[kept]))
    return statistic if kept.any() else np.nan, int(kept.sum())
