"""Greedy nearest-neighbour matching on one score, in time that grows with the rows and no faster.

The rows are sorted by stratum and score, and those that share both form a run. Each run points to the nearest run on
either side that may still have a control, and the pointers are shortened as they are followed. The first run and the
last are empty, and in no stratum.
"""

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.kernels.compile import inlined, kernel


@inlined
def _follow(pointers: Ints, run: int) -> int:
    while pointers[run] != run:
        pointers[run] = pointers[pointers[run]]
        run = pointers[run]
    return run


@inlined
def _nearer(scores: Floats, strata: Ints, own: int, below: int, above: int, caliper: float) -> int:
    """Of two runs; or 0 if neither is in the stratum and within the caliper."""
    gap_below = scores[own] - scores[below] if strata[below] == strata[own] else np.inf
    gap_above = scores[above] - scores[own] if strata[above] == strata[own] else np.inf
    gap = min(gap_below, gap_above)
    if gap > caliper or gap == np.inf:
        return 0
    return below if gap_below <= gap_above else above


@kernel
def match_without_replacement(
    scores: Floats,
    strata: Ints,
    next_free: Ints,
    ends: Ints,
    lower: Ints,
    higher: Ints,
    runs: Ints,
    caliper: float,
    matches: Ints,
) -> None:
    """Fill `matches`, (exposed, ratio), with positions among the sorted controls. Each gets one before any gets two.

    `runs` has the run of each exposed row, in the order of matching. A run's controls lie from `next_free` to `ends`.
    """
    for turn in range(matches.shape[1]):
        for row in range(len(runs)):
            own = runs[row]
            run = _nearer(scores, strata, own, _follow(lower, own), _follow(higher, own), caliper)
            if run == 0:
                continue
            matches[row, turn] = next_free[run]
            next_free[run] += 1
            if next_free[run] == ends[run]:
                lower[run], higher[run] = run - 1, run + 1


@kernel
def match_with_replacement(
    scores: Floats,
    strata: Ints,
    starts: Ints,
    ends: Ints,
    lower: Ints,
    higher: Ints,
    runs: Ints,
    caliper: float,
    matches: Ints,
) -> None:
    """The same, but a control may serve again. Those of a run take turns, so that ties waste none of them."""
    served = np.zeros(len(scores), dtype=np.int64)
    for row in range(len(runs)):
        own, found = runs[row], 0
        below, above = _follow(lower, own), _follow(higher, own + 1)
        while found < matches.shape[1]:
            run = _nearer(scores, strata, own, below, above, caliper)
            if run == 0:
                break
            size = ends[run] - starts[run]
            for _ in range(min(size, matches.shape[1] - found)):
                matches[row, found] = starts[run] + served[run] % size
                served[run] += 1
                found += 1
            if run == below:
                below = _follow(lower, below - 1)
            else:
                above = _follow(higher, above + 1)
