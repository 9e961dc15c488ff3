"""The nine sample quantiles of Hyndman and Fan (1996), rounded as R's are.

The last bit matters: a quantile is often a break of `cut`, and an observation that lies on it must fall on R's side.
"""

import numpy as np

from covadjust.arrays import Floats

# Types 4 to 9 put the k-th smallest of n values at the probability (k - a) / (n + 1 - a - b).
_A_AND_B = {4: (0, 1), 5: (0.5, 0.5), 6: (0, 0), 7: (1, 1), 8: (1 / 3, 1 / 3), 9: (3 / 8, 3 / 8)}
_FUZZ = 4 * np.finfo(float).eps


def _rank_and_weight(n: int, probabilities: Floats, kind: int) -> tuple[Floats, Floats]:
    """Each quantile lies between the values of ranks j and j + 1: j, and the weight of the second."""
    if kind == 7:
        position = 1 + (n - 1) * probabilities
        rank = np.floor(position)
        return rank, position - rank
    if kind > 3:
        a, b = _A_AND_B[kind]
        position = a + probabilities * (n + 1 - a - b)
        rank = np.floor(position * (1 + _FUZZ))
        weight = position - rank
        return rank, np.where(weight < _FUZZ, 0.0, weight)
    if kind == 3:  # the nearest rank, and the even one in a tie
        position = n * probabilities - 0.5
        rank = np.floor(position * (1 + _FUZZ))
        return rank, np.where(position == rank, rank % 2, 1.0)
    position = n * probabilities
    rank = np.floor(position * (1 + _FUZZ))
    weight_on_a_step = 0.5 if kind == 2 else 0.0
    return rank, np.where(position > rank, 1.0, weight_on_a_step)


def quantiles(values: Floats, probabilities: Floats, kind: int = 7) -> Floats:
    """R's `quantile(values, probabilities, type = kind)`, of values with no NaN."""
    ordered = np.sort(values)
    rank, weight = _rank_and_weight(len(ordered), probabilities, kind)
    below = ordered.take(rank.astype(int) - 1, mode="clip")
    above = ordered.take(rank.astype(int), mode="clip")
    between = (1 - weight) * below + weight * above
    return np.where(below == above, below, between)
