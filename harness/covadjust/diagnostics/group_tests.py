"""p-values for differences between groups."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.results.distributions import chi_square_p, f_p


def welch(groups: list[Floats]) -> float:
    """R's `oneway.test`, which for two groups is `t.test`."""
    k, n = len(groups), np.array([len(group) for group in groups])
    if n.min() < 2:
        return np.nan
    means, spread = np.array([(group.mean(), group.var(ddof=1)) for group in groups]).T / [[1] * k, n]
    if k == 2 and spread.any():  # this form allows one group to be constant
        return float(f_p(np.ptp(means) ** 2 / spread.sum(), 1, spread.sum() ** 2 / np.sum(spread**2 / (n - 1))))
    if not spread.all():
        return np.nan
    shares = 1 / spread / np.sum(1 / spread)
    lack = np.sum((1 - shares) ** 2 / (n - 1)) / (k * k - 1)
    statistic = np.sum((means - shares @ means) ** 2 / spread) / ((k - 1) * (1 + 2 * (k - 2) * lack))
    return float(f_p(statistic, k - 1, 1 / (3 * lack)))


def chi_square(counts: Floats) -> float:
    """R's `chisq.test`, with Yates's correction for two by two."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    gaps = np.maximum(np.abs(counts - expected) - 0.5 * (counts.shape == (2, 2)), 0)
    freedom = (len(counts) - 1) * (counts.shape[1] - 1)
    return float(chi_square_p(np.sum(gaps**2 / expected), freedom))
