"""How far apart two columns of numbers are, and the usual slips that turn one into the other."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats
from covadjust.ports.diagnosis.equality import p_error
from covadjust.ports.names import column_key
from covadjust.rbridge.tolerances import largest_finite, relative_errors

_NOISE = 1e-12  # a difference under this is rounding, except between what may be p-values
_SHORT = 100  # values. A short column may mix quantities, so its largest does not excuse its smallest
_SMALL_VALUES = 100  # times the tolerance, for a value far below the largest in its column
_MOST_DECIMALS = 8
_P_LIKE = re.compile(r"^(p|q|fdr|padj|qvalue|adjp\w*|pr>.*)$|pval|padj")


def looks_like_p(label: str) -> bool:
    """By a heading or a name."""
    return bool(_P_LIKE.search(column_key(label)))


def cell_errors(theirs: Floats, mine: Floats, named_p: Bools | bool, tolerance: float) -> Floats:
    """Relative errors. `named_p` says which values a heading or a label calls p-values."""
    both = np.concatenate([theirs, mine])
    known = both[np.isfinite(both)]
    if np.array_equal(known, np.round(known)):  # counts, codes and identifiers
        return np.where(relative_errors(theirs, mine) > 0, np.inf, 0.0)
    largest = largest_finite(theirs)
    noise = _NOISE / max(tolerance, _NOISE)
    errors = relative_errors(theirs, mine, max(0.01 * largest, noise))
    if len(theirs) <= _SHORT:
        own_size = relative_errors(theirs, mine, max(1e-6 * largest, noise / _SMALL_VALUES))
        errors = np.maximum(errors, own_size / _SMALL_VALUES)
    fractions = (theirs >= 0) & (theirs <= 1) & (mine >= 0) & (mine <= 1)
    on_log_scale = p_error(theirs, mine)
    may_be_p = fractions & (theirs > 0) & (mine > 0) & (len(theirs) <= 3 or known.min() >= 0)
    errors = np.where(may_be_p, np.maximum(errors, on_log_scale / _SMALL_VALUES), errors)
    return np.where(fractions & named_p, on_log_scale, errors)


def decimals_of(values: Floats) -> int | None:
    """To how many decimals they were rounded; None if they were not."""
    known = values[np.isfinite(values)]
    for decimals in range(_MOST_DECIMALS + 1):
        if np.allclose(known, np.round(known, decimals), rtol=1e-13, atol=0):
            return decimals
    return None


def rounded_alike(theirs: Floats, mine: Floats) -> int | None:
    """The decimals that one side kept, if rounding the other to them gives it."""
    decimals = [decimals_of(values) for values in (theirs, mine)]
    if decimals[0] == decimals[1]:
        return None
    fewest = min(count for count in decimals if count is not None)
    within = np.isclose(theirs, mine, rtol=1e-7, atol=0.5 * 10.0**-fewest, equal_nan=True)
    return fewest if within.all() else None


def _days_and_months_swapped(days: Floats) -> Floats:
    dates = pd.to_datetime(pd.Series(days), unit="D", errors="coerce").dt
    swapped = pd.to_datetime({"year": dates.year, "month": dates.day, "day": dates.month}, errors="coerce")
    return ((swapped - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(dtype=float) + days % 1


def slips(theirs: Floats, mine: Floats, is_date: bool) -> Iterator[tuple[str, str, Floats]]:
    """Causes, each with its words and with Python's values once the slip is undone. Pass only cells that differ."""
    if is_date:
        yield "day-month", "With day and month swapped, Python's dates are R's.", _days_and_months_swapped(mine)
        return
    with np.errstate(all="ignore"):
        yield "exp", "R's values are the exponentials of Python's.", np.exp(mine)
        yield "exp", "Python's values are the exponentials of R's.", np.log(mine)
        yield "swapped-arms", "Python's values are R's with the other sign.", -mine
        yield "swapped-arms", "Python's values are the reciprocals of R's.", 1 / mine
        yield "percent", "R's values are 100 times Python's.", mine * 100
        yield "percent", "Python's values are 100 times R's.", mine / 100
        are_counts = np.array_equal(theirs, np.round(theirs)) and np.array_equal(mine, np.round(mine))
        for power in () if are_counts else (2, 1):  # a standard deviation, or a variance
            ratio = np.maximum(theirs / mine, mine / theirs) ** power
            sizes = np.round(ratio / (ratio - 1))
            if np.all((sizes >= 2) & (np.abs(ratio / (ratio - 1) - sizes) < 1e-5)):
                direction = np.sign(theirs - mine)
                words = f"One side divides by n - 1 and the other by n, with n = {sizes[0]:,.0f}."
                yield "ddof", words, mine * (sizes / (sizes - 1)) ** (direction / power)
