"""The weighted means and variances of a model's columns. A large factor's come from its codes."""

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.formula.grouped import Columns, GroupedMatrix, dense_part
from covadjust.formula.values import ranges


def _dense_moments(x: Floats, shares: Floats) -> tuple[Floats, Floats]:
    origin = x[0]  # a distant one would cancel in the variance, and this one leaves a constant exactly 0
    shifted = x - origin
    shifts = shares @ shifted
    variances = shares @ np.square(shifted, out=shifted) - shifts * shifts
    return origin + shifts, np.maximum(variances, 0)


def column_moments(x: Columns, weights: Floats) -> tuple[Floats, Floats]:
    """Under each row of `weights`, (any, n): the means and the variances, each (any, columns).

    The variances are over the total weight, so a binary column's is p (1 - p).
    """
    shares = weights / weights.sum(axis=1, keepdims=True)
    if not isinstance(x, GroupedMatrix):
        return _dense_moments(x, shares)
    means = shares @ x
    variances = np.maximum(means * (1 - means), 0)
    means[:, ~x.is_indicator], variances[:, ~x.is_indicator] = _dense_moments(x.others, shares)
    return means, variances


def column_ranges(x: Columns) -> tuple[Floats, Floats, Bools]:
    """Each column's least and greatest value, and whether it has no others."""
    if not isinstance(x, GroupedMatrix):
        return ranges(x.T)
    numbers, is_dense = dense_part(x)
    low, high, binary = np.zeros(x.shape[1]), np.ones(x.shape[1]), np.ones(x.shape[1], dtype=bool)
    low[is_dense], high[is_dense], binary[is_dense] = ranges(numbers.T)
    return low, high, binary
