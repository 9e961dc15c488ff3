"""p-values for differences between groups."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.results.distributions import chi_square_p, f_p, welch_correction


def welch(groups: list[Floats]) -> float:
    """R's `oneway.test`, which for two groups is `t.test`."""
    k, n = len(groups), np.array([len(group) for group in groups])
    if n.min() < 2:
        return np.nan
    means = np.array([group.mean() for group in groups])
    variances = np.array([group.var(ddof=1) for group in groups]) / n
    if k == 2 and variances.any():  # this form allows one group to be constant
        df = variances.sum() ** 2 / np.sum(variances**2 / (n - 1))
        return float(f_p((means[1] - means[0]) ** 2 / variances.sum(), 1, df))
    if not variances.all():
        return np.nan
    overall = np.average(means, weights=1 / variances)
    df, divisor = welch_correction(variances, n - 1)
    statistic = np.sum((means - overall) ** 2 / variances) / (k - 1) / divisor
    return float(f_p(statistic, k - 1, df))


def chi_square(counts: Floats) -> float:
    """R's `chisq.test`, with Yates's correction for two by two."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    gaps = np.maximum(np.abs(counts - expected) - 0.5 * (counts.shape == (2, 2)), 0)
    freedom = (len(counts) - 1) * (counts.shape[1] - 1)
    return float(chi_square_p(np.sum(gaps**2 / expected), freedom))
