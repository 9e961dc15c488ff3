"""Sums over positions, such as a follow-up's times."""

import numpy as np

from covadjust.arrays import Floats, Ints


def sums_by(positions: Ints, weights: Floats, size: int = 0) -> Floats:
    """The total weight at each position, of which there are at least `size`."""
    return np.asarray(np.bincount(positions, weights, size), dtype=float)


def running_sums(steps: Floats) -> Floats:
    """Of the first none, one, two and so on, along the last axis."""
    return np.concatenate([np.zeros((*steps.shape[:-1], 1)), np.cumsum(steps, axis=-1)], axis=-1)


def sums_from(steps: Floats) -> Floats:
    """Of all from each one on, and lastly of none."""
    return running_sums(steps[::-1])[::-1]


def sums_between(first: Ints, last: Ints, weights: Floats, size: int) -> Floats:
    """At each position k under `size`, the total weight of the rows with first <= k < last."""

    def totals(values: Floats) -> Floats:
        return sums_from(sums_by(last, values, size + 1) - sums_by(first, values, size + 1))[1:-1]

    if not first.any():
        return totals(weights)
    return np.where(totals(1.0 * (weights > 0)) > 0, totals(weights), 0.0)  # or rounding would be left, in place of 0
