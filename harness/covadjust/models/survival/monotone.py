"""Prove that a partial likelihood is monotone, and find which estimates are infinite.

It rises for ever along a direction in which nobody at risk ever lies above someone who dies, and somebody lies below
(Bryson and Johnson 1981). That is separation in the differences between such pairs of rows. All the pairs would be
rows times event times, so we start from those that imply the rest if nobody enters late, and add any that are missed.
"""

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.kernels.objective import OFFSET
from covadjust.models.separation import Separation, find_separation, proven_separation
from covadjust.models.survival.likelihood import PartialLikelihood

_FAR_BELOW = 3.0  # in the linear predictor; a climb to the supremum leaves a separated pair much further apart
_MOST_ROUNDS = 20


def _lowest_between(values: Floats, low: Ints, high: Ints) -> Ints:
    """The position of the least of values[low:high], for each pair, from runs that double in length."""
    lowest = low.copy()
    runs = np.arange(len(values))  # where the least is, in the run that starts at each position
    length = 1
    while len(runs):
        fits = np.flatnonzero((high - low >= length) & (high - low < 2 * length))
        first, second = runs[low[fits]], runs[high[fits] - length]
        lowest[fits] = np.where(values[first] <= values[second], first, second)
        first, second = runs[:-length], runs[length:]
        runs = np.where(values[first] <= values[second], first, second)
        length *= 2
    return lowest


@find_separation.register
def find_monotone(likelihood: PartialLikelihood, eta: Floats) -> Separation | None:
    """The directions along which the likelihood rises for ever. Their `rows` are pairs of rows."""
    sets, n = likelihood.events.layout.sets, likelihood.problem.n
    z = likelihood.problem.z[:, :n]
    eta = eta[:n] - likelihood.problem.rows[OFFSET, :n]  # an offset separates nothing
    rows = np.arange(n)
    entries = np.repeat(np.arange(len(sets.first_death)), np.diff(sets.joined))
    death = sets.first_death  # one for each time
    tied = rows[rows > death[entries]]
    linked = np.flatnonzero(sets.exits[death[:-1]] > np.arange(1, len(death)))
    above = np.concatenate([death[entries], tied, death[linked + 1]])
    below = np.concatenate([rows, death[entries[tied]], death[linked]])
    pairs = np.unique(above * n + below)  # each as one number

    def lowest_pairs(heights: Floats) -> tuple[Ints, Floats]:
        """Each row with the lowest death that it is at risk for, and how far that lies above it."""
        lowest = death[_lowest_between(heights[death], entries, sets.exits)]
        return lowest * n + rows, heights[lowest] - heights

    if len(sets.leaving):
        with_highest = lowest_pairs(-eta)[0]  # or no pair might show a row that lies far below some deaths
        pairs = np.unique(np.concatenate([pairs, lowest_pairs(eta)[0], with_highest]))
    for _ in range(_MOST_ROUNDS):
        above, below = np.divmod(pairs, n)
        near = eta[above] - eta[below] > _FAR_BELOW
        if not near.any():
            return None
        separation = proven_separation(z[:, above] - z[:, below], near, np.ones(len(pairs)))
        if separation is None or not len(sets.leaving):
            return separation
        known = len(pairs)
        for direction in separation.extremes():
            found, gaps = lowest_pairs(direction @ z)
            pairs = np.union1d(pairs, found[gaps < -1e-7])
        if len(pairs) == known:
            return separation
    return None
