"""Tail probabilities that stay accurate far out. SciPy takes 0.1 s to import, so normal tails do without it."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import check_fraction

LARGE_DF = 1e12  # degrees of freedom that stand for the normal distribution


def critical_value(alpha: float) -> float:
    """The normal quantile of a two-sided interval."""
    check_fraction("alpha", alpha)
    return -NormalDist().inv_cdf(alpha / 2)


def t_critical_value(alpha: float, df: float) -> float:
    """Student's quantile of a two-sided interval."""
    from scipy import special

    check_fraction("alpha", alpha)
    return -float(special.stdtrit(df, alpha / 2))


def _normal_tails(statistic: Any) -> Floats:
    scaled = np.abs(np.asarray(statistic, dtype=float)) * math.sqrt(0.5)
    tails = np.array([math.erfc(value) for value in scaled.ravel().tolist()])
    return tails.reshape(scaled.shape)[()]


def two_sided_p(statistic: Any, df: Any = None) -> Floats:
    """From the normal distribution, or from Student's t on `df`."""
    if df is None:
        return _normal_tails(statistic)
    from scipy import special

    return 2 * special.stdtr(df, -np.abs(statistic))


def normal_columns(estimate: Any, se: Any, alpha: float) -> dict[str, Any]:
    """A tidy table's columns, by normal theory."""
    margin = critical_value(alpha) * se
    limits = {"lower": estimate - margin, "upper": estimate + margin}
    return {"estimate": estimate, "se": se, **limits, "p": two_sided_p(estimate / se)}


def t_columns(estimates: Floats, errors: Floats, df: Any, alpha: float) -> dict[str, Floats]:
    """A tidy table's columns, by Student's t on `df`, which is one number or one for each estimate."""
    margins = errors * [t_critical_value(alpha, one) for one in np.broadcast_to(df, estimates.shape)]
    with np.errstate(all="ignore"):
        p = two_sided_p(estimates / errors, df)
        return {"estimate": estimates, "se": errors, "lower": estimates - margins, "upper": estimates + margins, "p": p}


def chi_square_p(statistic: Any, df: Any) -> Floats:
    """The upper tail; NaN on no degrees of freedom."""
    if isinstance(df, int) and df == 1:
        return _normal_tails(np.sqrt(np.maximum(statistic, 0)))
    from scipy import special

    return special.chdtrc(np.where(np.asarray(df) > 0, df, np.nan), np.maximum(statistic, 0))


def f_p(statistic: Any, df: Any, df_residual: Any) -> Floats:
    """The upper tail of F."""
    from scipy import special

    return special.fdtrc(df, df_residual, np.maximum(statistic, 0))


def welch_correction(variances: Floats, dfs: Any) -> tuple[float, float]:
    """Welch's (1951) second degrees of freedom for a test of equal means, and the divisor of its F statistic."""
    count = len(variances)
    shares = 1 / variances / np.sum(1 / variances)
    lack = float(np.sum((1 - shares) ** 2 / dfs)) / (count**2 - 1)
    return 1 / (3 * lack), 1 + 2 * (count - 2) * lack
