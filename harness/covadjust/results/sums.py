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


def distinct(positions: Ints) -> Ints:
    """As `np.unique`, which hashes whole numbers and so takes many times as long."""
    rising = np.sort(positions)
    is_new = np.ones(len(rising), dtype=bool)
    is_new[1:] = rising[1:] != rising[:-1]
    return rising[is_new]


def count_below(rising: Ints, positions: Ints) -> Ints:
    """As `np.searchsorted`. Where a table of all positions is not much larger than they are, it is far quicker."""
    size = int(positions.max(initial=0)) + 1
    if size > 20 * len(positions):
        return np.searchsorted(rising, positions)
    return np.cumsum(np.bincount(rising + 1, minlength=size))[positions]
