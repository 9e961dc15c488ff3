"""The objective of a model with an intercept for each of many levels, at the best values of those intercepts.

The levels' block of the information is diagonal, with each level's total weight D on it. So each intercept is found by
itself, and the optimiser sees only the other columns z. With m the weighted mean of z in a row's level,

    their information is    S = (z - m) diag(v) (z - m)',
    log det I is            log det S + the sum of log D, and
    the variance of eta is  1 / D + k, where k = (z - m)' inv(S) (z - m).

Rows with the code 0 have no intercept of their own, as in a factor's reference level. For them m and 1 / D are zero.
"""

import math
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.kernels.compile import as_bool, as_int, internal, kernel
from covadjust.kernels.families import GAUSSIAN, LOGIT, general_rows, logistic_rows
from covadjust.kernels.hessian import exact_penalty_hessian
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.linalg import (
    CHUNK,
    add_gram,
    add_multiple,
    add_products,
    clear,
    combine,
    inverse_root,
    mirror,
    squared_norms,
)
from covadjust.kernels.newton import is_flat, is_settled, separates
from covadjust.kernels.objective import (
    CONDITION,
    ETA,
    HALF_MINUS_P,
    INFO,
    LINK_OPERATIONS,
    OFFSET,
    PENALTY_SCORE,
    RESIDUAL,
    ROOT,
    SCALARS,
    SCORE,
    SPARE,
    UNIT,
    VARIANCE,
    V,
    W,
    Work,
    Y,
    evaluate,
    set_unit,
)
from covadjust.kernels.profile import Peak, approximate

WITHIN = SPARE + 1  # a further row of Work.rows, which holds k

# After its usual three rows, Work.scratch has a value for each level, by its code.
INTERCEPT = 3
TOTAL = 4  # D
SLOPE = 5  # the objective's derivative in the intercept
CURVATURE = 6  # and minus its second derivative
BELOW, ABOVE = 7, 8  # values between which the best intercept lies
TILT, BREADTH = 9, 10  # half the first and the second derivative of D
MEANS = 11  # from here on, m for each column of z; and then room for a chunk of z - m

_FOUND = 1e-9  # a step in an intercept that is too short to matter
_LONGEST_FIRST_STEP = 3.0
_MOST_STEPS = 100


class GroupedProblem(NamedTuple):
    """The fields of a `Problem`, and the levels."""

    z: Floats
    rows: Floats
    n: int
    family: int
    link: int
    firth: bool
    codes: Ints  # unsigned; of each row, with 0 for padding
    negligible: Floats  # by code, the slope at which an intercept that is running off to infinity is left alone


@kernel
def centre_in_levels(z: Floats, n: int, codes: Ints, count: int) -> Floats:
    """Take each level's mean from the rows of z, and return those means. What is constant becomes exactly zero."""
    centres = np.zeros((z.shape[0], count))
    sizes = np.zeros(count)
    first = np.zeros(count)
    for i in range(n):
        sizes[codes[i]] += 1.0
    for j in range(z.shape[0]):
        row, centre = z[j], centres[j]
        for i in range(n):
            first[codes[i]] = row[i]
        for i in range(n):
            centre[codes[i]] += row[i] - first[codes[i]]
        for level in range(count):
            centre[level] = first[level] + centre[level] / sizes[level] if level else 0.0
        for i in range(n):
            row[i] -= centre[codes[i]]
        allow_interrupt(10 * n)
    return centres


@internal
def _sum_by_level(codes: Ints, values: Floats, sums: Floats) -> None:
    sums[:] = 0.0
    for i in range(values.size):
        sums[codes[i]] += values[i]


@internal
def _fill_rows(problem: GroupedProblem, work: Work, observed: bool) -> tuple[float, float]:
    """From eta: the log-likelihood and Pearson's statistic, and each level's TOTAL, SLOPE and CURVATURE."""
    y, w = problem.rows[Y], problem.rows[W]
    eta, v, residual = work.rows[ETA], work.rows[V], work.rows[RESIDUAL]
    if problem.link == LOGIT:
        value, pearson = logistic_rows(y, w, eta, v, residual, work.rows[HALF_MINUS_P]), 0.0
    else:
        value, pearson = general_rows(problem.family, problem.link, observed, y, w, eta, v, residual)
    total, slope, curvature = work.scratch[TOTAL], work.scratch[SLOPE], work.scratch[CURVATURE]
    total[:] = 0.0
    slope[:] = 0.0
    for i in range(problem.n):
        total[problem.codes[i]] += v[i]
        slope[problem.codes[i]] += residual[i]
    for level in range(problem.negligible.size):
        curvature[level] = total[level]
    allow_interrupt(problem.n * LINK_OPERATIONS)
    return value, pearson


@internal
def _add_penalty_to_levels(problem: GroupedProblem, work: Work) -> None:
    """Add Firth's part to SLOPE and CURVATURE, with k as it was last measured."""
    v, half_minus_p, within = work.rows[V], work.rows[HALF_MINUS_P], work.rows[WITHIN]
    total, slope, curvature = work.scratch[TOTAL], work.scratch[SLOPE], work.scratch[CURVATURE]
    tilt, breadth = work.scratch[TILT], work.scratch[BREADTH]
    tilt[:] = 0.0
    breadth[:] = 0.0
    for i in range(problem.n):
        level = problem.codes[i]
        first = v[i] * half_minus_p[i]
        second = v[i] * (3.0 * half_minus_p[i] ** 2 - 0.25)
        tilt[level] += first
        breadth[level] += second
        slope[level] += within[i] * first
    for level in range(1, problem.negligible.size):
        mean_tilt = tilt[level] / total[level]
        slope[level] += mean_tilt
        exact = total[level] + 2.0 * mean_tilt**2 - breadth[level] / total[level]
        curvature[level] = max(exact, 0.1 * total[level])  # it is negative between two peaks


@internal
def _step_intercepts(problem: GroupedProblem, work: Work, longest: float) -> bool:
    """Take one Newton step in each intercept, or halve its bracket, and move eta along. False if none was needed."""
    intercept, slope, curvature = work.scratch[INTERCEPT], work.scratch[SLOPE], work.scratch[CURVATURE]
    below, above = work.scratch[BELOW], work.scratch[ABOVE]
    steps = work.scratch[TILT]
    steps[0] = largest = 0.0
    for level in range(1, problem.negligible.size):
        now = intercept[level]
        step = 0.0
        if abs(slope[level]) > problem.negligible[level]:
            step = min(max(slope[level] / curvature[level], -longest), longest)
        if step > _FOUND:
            below[level] = now
        elif step < -_FOUND:
            above[level] = now
        if abs(step) > _FOUND and not below[level] <= now + step <= above[level]:
            step = 0.5 * (below[level] + above[level]) - now
        steps[level] = step
        largest = max(largest, abs(step))
    if largest <= _FOUND and longest < math.inf:
        return False
    for level in range(problem.negligible.size):
        intercept[level] += steps[level]
    eta = work.rows[ETA]
    for i in range(problem.n):
        eta[i] += steps[problem.codes[i]]
    return True


@internal
def _fit_intercepts(problem: GroupedProblem, work: Work, observed: bool) -> tuple[float, float, int]:
    """The log-likelihood and Pearson's statistic at the best intercepts, and the number of steps to those."""
    work.scratch[BELOW] = -math.inf
    work.scratch[ABOVE] = math.inf
    is_linear = problem.family == GAUSSIAN  # one step is exact, and has the outcome's units
    longest = math.inf if is_linear else _LONGEST_FIRST_STEP
    for steps in range(_MOST_STEPS):
        value, pearson = _fill_rows(problem, work, observed)
        if not math.isfinite(value):
            break
        if problem.firth:
            _add_penalty_to_levels(problem, work)
        if (is_linear and steps > 0) or not _step_intercepts(problem, work, longest):
            return value, pearson, steps
        longest *= 1.5
    return -math.inf, 0.0, 0


@internal
def _centred_chunk(problem: GroupedProblem, work: Work, low: int, high: int) -> Floats:
    """z - m, for some rows."""
    p = problem.z.shape[0]
    chunk = work.scratch[MEANS + p :]
    codes = problem.codes[low:high]
    for j in range(p):
        source, means, out = problem.z[j, low:high], work.scratch[MEANS + j], chunk[j]
        for i in range(codes.size):
            out[i] = source[i] - means[codes[i]]
    return chunk


@kernel
def measure(problem: GroupedProblem, work: Work, with_variances: bool) -> float:
    """From V and RESIDUAL, set each level's TOTAL and MEANS, and INFO, ROOT and SCORE. Returns the CONDITION.

    `with_variances` also sets each row's WITHIN and VARIANCE, and PENALTY_SCORE.
    """
    p, n = problem.z.shape
    zero = as_int(0)
    codes, v, spare = problem.codes, work.rows[V], work.rows[SPARE]
    total, score, penalty_score = work.scratch[TOTAL], work.vectors[SCORE], work.vectors[PENALTY_SCORE]
    info, root = work.squares[INFO], work.squares[ROOT]
    _sum_by_level(codes, v, total)
    total[0] = math.inf
    for j in range(p):
        row, means = problem.z[j], work.scratch[MEANS + j]
        means[:] = 0.0
        for i in range(n):
            means[codes[i]] += v[i] * row[i]
        for level in range(problem.negligible.size):
            means[level] /= total[level]
    score[:] = 0.0
    clear(info, p + 2)
    for low in range(0, n, CHUNK):
        high = min(low + CHUNK, n)
        chunk = _centred_chunk(problem, work, low, high)
        add_products(chunk, p, work.rows[RESIDUAL, low:high], score, zero, high - low)
        add_gram(chunk, p, v[low:high], info, work.scratch, zero, high - low)
        allow_interrupt((high - low) * p * p)
    mirror(info, p)
    condition = inverse_root(info, p, root)
    if condition == 0.0 or not with_variances:
        return condition

    within, variance, half_minus_p = work.rows[WITHIN], work.rows[VARIANCE], work.rows[HALF_MINUS_P]
    penalty_score[:] = 0.0
    for low in range(0, n, CHUNK):
        high = min(low + CHUNK, n)
        chunk = _centred_chunk(problem, work, low, high)
        squared_norms(chunk, p, root, within[low:high], zero, high - low)
        for i in range(low, high):
            variance[i] = within[i] + 1.0 / total[codes[i]]
            spare[i] = v[i] * variance[i] * half_minus_p[i]
        add_products(chunk, p, spare[low:high], penalty_score, zero, high - low)
        allow_interrupt((high - low) * p * p)
    return condition


@evaluate.register(GroupedProblem)
@kernel
def evaluate_grouped(problem: GroupedProblem, work: Work, theta: Floats, observed: bool) -> float:
    """As `evaluate`. The search for the intercepts starts from those of the last call."""
    p, n = problem.z.shape
    eta, v, scalars = work.rows[ETA], work.rows[V], work.vectors[SCALARS]
    intercept = work.scratch[INTERCEPT]
    for low in range(0, n, CHUNK):
        combine(problem.z, p, theta, eta, low, min(low + CHUNK, n))
    add_multiple(eta, 1.0, problem.rows[OFFSET])
    for i in range(problem.n):
        eta[i] += intercept[problem.codes[i]]

    # Firth's penalty ties the intercepts together through k, so they are found again until k leaves them in place.
    for turn in range(_MOST_STEPS + 1):
        value, pearson, steps = _fit_intercepts(problem, work, observed)
        if value == -math.inf or turn == _MOST_STEPS:
            return -math.inf
        if turn > 0 and steps == 0:
            break
        scalars[CONDITION] = measure(problem, work, problem.firth)
        if scalars[CONDITION] == 0.0:
            return -math.inf
        if not problem.firth:
            break

    weight = size = 0.0
    for i in range(n):
        weight += problem.rows[W, i]
        size += abs(v[i]) * eta[i] * eta[i]
    set_unit(problem, work, weight, pearson, size)
    if problem.firth:
        add_multiple(work.vectors[SCORE], 1.0, work.vectors[PENALTY_SCORE])
        for j in range(p):
            value -= math.log(work.squares[ROOT, j, j])
        for level in range(1, problem.negligible.size):
            value += 0.5 * math.log(work.scratch[TOTAL, level])
    return value


@is_settled.register(GroupedProblem)
@internal
def _is_short(problem: GroupedProblem, work: Work, size: float, miss: float, allowed: float) -> bool:
    """The intercepts move too, so the error of the quadratic model has no cheap bound."""
    return size <= min(allowed, 1e-14 * work.vectors[SCALARS, UNIT])


@approximate.register(GroupedProblem)
@internal
def _no_cheaper_way(problem: GroupedProblem, work: Work, peak: Peak, theta: Floats) -> float:
    return evaluate_grouped(problem, work, theta, as_bool(False))


separates.register(GroupedProblem)(is_flat)


@exact_penalty_hessian.register(GroupedProblem)
def _keep_secants(problem: GroupedProblem, work: Work) -> None:
    """The climb's own estimate stays."""
