"""Cox's likelihood with a factor of many levels, whose indicator columns are never built.

The levels' block of the information is not diagonal, as it is in a glm, since levels share risk sets. With S(t) the
total risk of each level in a slot, and d and T the slot's events and total risk, the block is

    diag(each level's expected events) - sum over slots of d / T^2 S(t) S(t)'.

A row that joins or leaves changes one entry of S, and so one row and column of that sum. It takes rows times levels
steps, where the columns would take rows times levels squared.
"""

import math
from typing import NamedTuple

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from covadjust.arrays import Floats, Ints
from covadjust.kernels.compile import inlined, internal, kernel
from covadjust.kernels.cox.objective import MEANS, CoxProblem, set_derivatives, set_linear_predictor, sweep_through
from covadjust.kernels.cox.risk_sets import RiskSets, Sweep, expected_sums
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.linalg import clear
from covadjust.kernels.newton import separates
from covadjust.kernels.objective import CONDITION, ETA, INFO, RESIDUAL, ROOT, SCALARS, SCORE, STEP, V, Work, evaluate

_FAR = 0.01  # a step that gains next to nothing and is longer than this leads to infinity
_LOWER = ord("U")  # Fortran's upper triangle


def _lapack(name: str, arguments: int) -> types.ExternalFunction:
    """A routine of SciPy's. It is linked by name, since a cached kernel must hold no address."""
    add_symbol(f"covadjust_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(f"covadjust_{name}", types.void(*[types.voidptr] * arguments))


_cholesky, _invert_triangle = _lapack("dpotrf", 5), _lapack("dtrtri", 6)


class GroupedCoxProblem(NamedTuple):
    """The fields of a `Problem`, the problem of the other columns, and the levels. Their coordinates come last."""

    z: Floats  # (coordinates, 0), of which the optimiser reads only the shape
    rows: Floats
    n: int
    family: int
    link: int
    firth: bool
    others: CoxProblem
    codes: Ints  # of each row, counted from 1; and 0 for a level without a coordinate


@inlined
def _subtract_pairs(sets: RiskSets, sweep: Sweep, codes: Ints, by_slot: Floats, p: int, rank: int, out: Floats) -> None:
    """Take from the levels' block half of the sum over slots: each move's products with the moves before it."""
    joined, first_death, slots = sets.joined, sets.first_death, sets.slots
    rows, risks, moved, afresh, _, totals = sweep
    times = first_death.size
    # What a product counts for in all the slots that have both moves, if none, one or both die at the later's time.
    factors = np.empty((times, 3))
    later = 0.0
    for k in range(times - 1, -1, -1):
        none = one = both = later
        for slot in range(slots[k], slots[k + 1]):
            factor, share = by_slot[slot] * sets.slot_weight[slot] / totals[slot] / totals[slot], sets.slot_share[slot]
            none += factor
            one += factor * share
            both += factor * share * share
        factors[k, 0], factors[k, 1], factors[k, 2] = none, one, both
        later = 0.0 if afresh[k] else none

    at_risk, dying = np.zeros(rank - p), np.zeros(rank - p)  # the two parts of S
    for k in range(times):
        if afresh[k]:
            at_risk[:] = 0.0
        first_dying = moved[k + 1] - (joined[k + 1] - first_death[k])
        for m in range(moved[k], moved[k + 1]):
            level, dies = codes[rows[m]] - 1, m >= first_dying
            if level < 0:
                continue
            with_others = risks[m] * factors[k, 1 if dies else 0]
            with_own_kind = risks[m] * factors[k, 2 if dies else 0]
            row = out[p + level, p:rank]
            for j in range(row.size):
                row[j] -= with_others * at_risk[j] + with_own_kind * dying[j]
            row[level] -= 0.5 * with_own_kind * risks[m]
            if dies:
                dying[level] += risks[m]
            else:
                at_risk[level] += risks[m]
        for m in range(first_dying, moved[k + 1]):
            level = codes[rows[m]] - 1
            if level >= 0:
                at_risk[level] += dying[level]
                dying[level] = 0.0
        allow_interrupt((moved[k + 1] - moved[k]) * rank)


@kernel
def add_levels(
    problem: GroupedCoxProblem, sweep: Sweep, means: Floats, by_slot: Floats, v: Floats, out: Floats
) -> None:
    """Fill in the levels' rows and columns of the information, which are zero in `out`.

    Each slot's part is multiplied by a value. `v` are the `expected_sums` of those, and `means` the `risk_means` of z.
    """
    z, sets, codes = problem.others.z, problem.others.sets, problem.codes
    p, rank = z.shape[0], problem.z.shape[0]
    _subtract_pairs(sets, sweep, codes, by_slot, p, rank, out)
    for j in range(p, rank):
        for k in range(p, j + 1):
            out[j, k] = out[k, j] = out[j, k] + out[k, j]
    for i in range(codes.size):
        if codes[i] > 0:
            out[p - 1 + codes[i], p - 1 + codes[i]] += v[i]

    weighted_means, expected = np.empty(sweep.totals.size), np.empty(codes.size)
    for j in range(p):
        for slot in range(weighted_means.size):
            weighted_means[slot] = by_slot[slot] * means[j, slot]
        expected_sums(sets, sweep, weighted_means, expected)
        for i in range(codes.size):
            if codes[i] > 0:
                out[j, p - 1 + codes[i]] += v[i] * z[j, i] - expected[i]
        for k in range(p, rank):
            out[k, j] = out[j, k]


@inlined
def _large_inverse_root(a: Floats, p: int, root: Floats) -> float:
    """As `inverse_root`, which does not work in blocks, and so is ten times slower on thousands of columns."""
    clear(root, p + 3)
    for j in range(p):
        for k in range(j + 1):
            root[j, k] = a[j, k]
    letters, numbers = np.empty(2, np.uint8), np.zeros(3, np.int32)
    letters[0], letters[1] = _LOWER, ord("N")
    numbers[0], numbers[1] = p, root.shape[1]
    triangle, general_diagonal = letters.ctypes, letters[1:].ctypes
    size, stride, failure = numbers.ctypes, numbers[1:].ctypes, numbers[2:].ctypes
    _cholesky(triangle, size, root.ctypes, stride, failure)
    worst = 1.0
    for j in range(p):
        share = root[j, j] ** 2 / a[j, j]
        if numbers[2] != 0 or not share > 1e-14:
            return 0.0
        worst = min(worst, share)
    _invert_triangle(triangle, general_diagonal, size, root.ctypes, stride, failure)
    return worst


@evaluate.register(GroupedCoxProblem)
@kernel
def evaluate_grouped_cox(problem: GroupedCoxProblem, work: Work, theta: Floats, observed: bool) -> float:
    """As `evaluate_cox`, without a penalty."""
    others, codes = problem.others, problem.codes
    p, rank = others.z.shape[0], problem.z.shape[0]
    eta, score, info = work.rows[ETA], work.vectors[SCORE], work.squares[INFO]
    set_linear_predictor(others, work, theta)
    for i in range(problem.n):
        if codes[i] > 0:
            eta[i] += theta[p - 1 + codes[i]]
    sweep, value = sweep_through(others, eta)
    if not math.isfinite(value):
        return -math.inf

    clear(info, rank)
    set_derivatives(others, work, sweep)
    clear(info[p:], rank - p)  # where the blocks of `add_gram` overhang
    for i in range(problem.n):
        if codes[i] > 0:
            score[p - 1 + codes[i]] += work.rows[RESIDUAL, i]
    add_levels(problem, sweep, work.scratch[MEANS:], np.ones(sweep.totals.size), work.rows[V], info)
    work.vectors[SCALARS, CONDITION] = _large_inverse_root(info, rank, work.squares[ROOT])
    return value if work.vectors[SCALARS, CONDITION] > 0.0 else -math.inf


@separates.register(GroupedCoxProblem)
@internal
def _is_flat(problem: GroupedCoxProblem, work: Work) -> bool:
    """As `is_flat`. Each coordinate moves the linear predictor by about its own change."""
    far = 0
    for change in work.vectors[STEP]:
        far += abs(change) > _FAR
    return far > 0
