"""Bootstrap intervals for one quantity (Davison and Hinkley 1997, chapter 5)."""

from statistics import NormalDist

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError, warn
from covadjust.results.distributions import critical_value
from covadjust.results.quantiles import quantiles

METHODS = ("percentile", "percentile-boot", "basic", "normal", "bca")
_NORMAL = NormalDist()


def _order_statistics(replicates: Floats, levels: list[float]) -> Floats:
    """`boot.ci`'s rule: the (R + 1) q-th smallest, interpolated on the normal scale."""
    ordered = np.sort(replicates)
    count = len(replicates)
    limits = []
    for level in levels:
        rank = (count + 1) * level
        if not 1 <= round(rank, 9) <= count:
            warn("A limit is the most extreme replicate. Use more replicates for this level.")
        k = min(max(int(rank), 1), count)
        limits.append(ordered[k - 1])
        if k < rank < count:
            low, high = (_NORMAL.inv_cdf(j / (count + 1)) for j in (k, k + 1))
            limits[-1] += (_NORMAL.inv_cdf(level) - low) / (high - low) * (ordered[k] - ordered[k - 1])
    return np.array(limits)


def interval(estimate: float, replicates: Floats, alpha: float, method: str, acceleration: float = 0.0) -> Floats:
    """Lower and upper limit. "percentile" is R's `quantile`; the others are those of `boot.ci`."""
    z = critical_value(alpha)
    tails = [alpha / 2, 1 - alpha / 2]
    if method == "percentile":
        return quantiles(replicates, tails)
    if method == "normal":
        return 2 * estimate - replicates.mean() + np.array([-z, z]) * replicates.std(ddof=1)
    if method == "basic":
        return 2 * estimate - _order_statistics(replicates, tails[::-1])
    if method == "bca" and np.ptp(replicates) > 0:
        below = float(np.mean(replicates < estimate))
        bias = _NORMAL.inv_cdf(below) if 0 < below < 1 else np.inf
        if not (np.isfinite(bias) and all(acceleration * (bias + end) < 1 for end in (-z, z))):
            raise InputError("BCa is undefined here: the replicates are too one-sided. Use method='percentile'.")
        tails = [_NORMAL.cdf(bias + (bias + end) / (1 - acceleration * (bias + end))) for end in (-z, z)]
    return _order_statistics(replicates, tails)
