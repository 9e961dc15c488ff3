"""Arrays with one entry for each subset of M covariates: covariate m is bit M - 1 - m of the index."""

import math

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.kernels.compile import as_bool, as_int, internal, kernel
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.newton import FAILED
from covadjust.kernels.subsets import (
    ALIASED,
    EFFECT,
    EFFECT_VARIANCE,
    LOGLIK,
    STATUS,
    Space,
    fit_model,
    new_subset_work,
)

_BLOCK = 1 << 14  # entries that stay in the cache while their low bits are summed over


@kernel
def all_regressions(gram: Floats, p: int, starts: Ints) -> tuple[Floats, Ints, Floats, Floats]:
    """Least squares for every subset of a `Space`, by updating one factorisation along a tree.

    Returns the residual sum of squares and the rank; and, if there is an exposure, its coefficient and the
    reciprocal of its own residual sum of squares. A subset costs a constant, on average.
    """
    count = starts.size - 1
    exposure = starts[-1] < p
    size = 1 << count
    residual, ranks = np.empty(size), np.empty(size, np.int16)
    slope = np.empty(size if exposure else 0)
    reciprocal = np.empty(size if exposure else 0)
    # Level m + 1 is what is left of the lower triangle once covariate m is in, with those before it decided.
    levels = np.empty((count + 2, p + 1, p + 1))
    rank = np.zeros(count + 2, np.int64)
    for a in range(p + 1):
        for b in range(a + 1):
            levels[-1, a, b] = gram[a, b]
    for index in range(size):
        # This subset is an earlier one and its own last covariate.
        level = 0
        source = count + 1
        if index:
            level = count
            while not (index >> (count - level)) & 1:
                level -= 1
            source = level - 1
            while source and not (index >> (count - source)) & 1:
                source -= 1
        rank[level] = rank[source]
        origin = source
        for j in range(starts[level - 1] if level else 0, starts[level]):
            pivot = levels[origin, j, j]
            inverse = 1.0 / pivot if pivot > ALIASED * gram[j, j] else 0.0
            rank[level] += inverse > 0.0
            for a in range(j + 1, p + 1):
                factor = levels[origin, a, j] * inverse
                for b in range(j + 1, a + 1):
                    levels[level, a, b] = levels[origin, a, b] - factor * levels[origin, b, j]
            origin = level
        if index % 1024 == 0:
            allow_interrupt(1024 * 100)
        residual[index] = levels[level, p, p]
        ranks[index] = rank[level] + exposure
        if exposure:
            reciprocal[index] = 1.0 / levels[level, p - 1, p - 1]
            slope[index] = levels[level, p, p - 1] * reciprocal[index]
            residual[index] -= slope[index] * levels[level, p, p - 1]
    return residual, ranks, slope, reciprocal


@internal
def _log_add(a: float, b: float) -> float:
    high = max(a, b)
    return high + math.log1p(math.exp(min(a, b) - high)) if high > -math.inf else high


@internal
def _mix(values: Floats, half: int, end: int, down: float, up: float, logs: bool) -> None:
    """For each bit from `half` up to `end`, add to each subset its partner across that bit, times `down` or `up`."""
    while half < end:
        allow_interrupt(values.size * (100 if logs else 5))
        if logs or half < 8:
            for start in range(0, values.size, 2 * half):
                for i in range(start, start + half):
                    a, b = values[i], values[i + half]
                    values[i] = _log_add(a, b + down) if logs else a + down * b
                    values[i + half] = _log_add(b, a + up) if logs else b + up * a
        else:
            for start in range(0, values.size, 2 * half):
                low, high = values[start : start + half], values[start + half : start + 2 * half]
                for i in range(half):
                    a, b = low[i], high[i]
                    low[i], high[i] = a + down * b, b + up * a
        half *= 2


@kernel
def sum_over_pairs(values: Floats, down: float, up: float, logs: bool) -> None:
    """Set values[s] to the sum over t of values[t] down^|t - s| up^|s - t|, in M 2^M steps.

    With `logs`, all of these numbers are logarithms.
    """
    block = min(values.size, _BLOCK)
    for start in range(0, values.size, block):
        _mix(values[start : start + block], as_int(1), block, down, up, logs)
    _mix(values, block, values.size, down, up, logs)


@kernel
def fit_unless_bounded(
    space: Space, loglik: Floats, fitted: Bools, ignorable: Floats, effects: Floats, high: int, low: int
) -> int:
    """Visit subsets high - 1 down to low, so supersets first, and fit those that may matter.

    For a subset that is not `fitted`, `loglik` is an upper bound: no model beats a superset. It stays so if the
    bound is at most `ignorable`. Returns how many fits failed.
    """
    count = space.starts.size - 1
    subset = new_subset_work(space)
    included = np.zeros(count, np.bool_)
    found = np.empty(5)
    failed = 0
    for index in range(high - 1, low - 1, -1):
        if fitted[index]:
            continue
        for bit in range(count):
            loglik[index] = min(loglik[index], loglik[index | (1 << bit)])
        if loglik[index] > ignorable[index]:
            for m in range(count):
                included[m] = (index >> (count - 1 - m)) & 1
            fit_model(space, included, subset, as_bool(True), found)
            loglik[index] = found[LOGLIK]
            fitted[index] = True
            failed += found[STATUS] == FAILED
            if effects.shape[1]:
                effects[0, index], effects[1, index] = found[EFFECT], found[EFFECT_VARIANCE]
    return failed
