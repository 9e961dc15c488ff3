"""A few aggregates that tell a column from any other, so that columns can be matched without their rows."""

from typing import Any

import numpy as np

from covadjust.arrays import Floats

_GOLDEN_RATIO = (5**0.5 - 1) / 2
# The rows of a signature. Only BY_POSITION depends on the order of the rows. It can give single values away, so
# golden files from version 2 on have NaN there, and NaN matches anything.
MEAN, SPREAD, SKEW, BY_POSITION, WITH_OUTCOME = range(5)


def signature(columns: Floats, y: Floats | None = None) -> Floats:
    """Aggregates of each of (n, columns), all in the column's own units: (5, columns)."""
    n = len(columns)
    if not n:
        return np.zeros((5, columns.shape[1]))
    mean = columns.mean(axis=0)
    centred = columns - mean
    square = centred * centred
    spread = np.sqrt(square.mean(axis=0))
    skew = np.einsum("ij,ij->j", square, centred) / n / np.where(spread > 0, spread**2, 1)
    outcome = np.zeros(n) if y is None else (y - y.mean()) / (y.std() or 1)
    position = np.modf(np.arange(1, n + 1) * _GOLDEN_RATIO)[0] - 0.5
    return np.array([mean, spread, skew, position @ centred / np.sqrt(n), outcome @ centred / n])


def same_signature(a: Floats, b: Floats, rows: Any = slice(None), tolerance: float = 1e-6) -> Any:
    """Whether signatures agree in some of their rows, column by column. What `a` withholds matches anything."""
    allowed = tolerance * a[SPREAD] + 1e-11 * np.abs(a[MEAN])
    is_same = np.isnan(a) | (np.abs(a - b) <= allowed)
    return np.all(is_same[rows], axis=0)
