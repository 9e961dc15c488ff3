"""Look for the highest maximum of Firth's penalised likelihood.

The penalty rewards a row for staying near p = 1/2, so it can hold a far-out row where the other
rows would not have it. Let q be the variance of a row's linear predictor with that row left out.
Along the row's own direction the objective is concave unless q > 13.5, and rows that are held
together each have a variance above 2. Only such rows lead to further starts. In a small problem with
several of them, some starts are also scattered widely.
"""

import math

import numpy as np

from covadjust.arrays import Floats
from covadjust.kernels.compile import as_bool, as_int, by_problem, inlined, internal, kernel
from covadjust.kernels.linalg import (
    add_multiple,
    add_products,
    aligned_zeros,
    assign,
    assign_rows,
    combine,
    dot,
    gram,
    inverse_root,
)
from covadjust.kernels.newton import ABANDONED, CONVERGED, HELD, breaks_constraints, climb, is_known, newton_step
from covadjust.kernels.objective import (
    ETA,
    FIRTH,
    HALF_MINUS_P,
    HESSIAN_ROOT,
    INFO,
    PENALTY_HESSIAN,
    RESIDUAL,
    ROOT,
    SCORE,
    SPARE,
    STEP,
    TRIAL,
    VARIANCE,
    FirthProblem,
    Problem,
    V,
    W,
    Work,
    Y,
    evaluate,
    make_work,
)
from covadjust.kernels.simd import borrowed, compact, out_of_line, with_field

MAX_MAXIMA = 12
_LOOSE = 8.0  # q from which a row is tried on its own
_CHEAP = 50_000  # rows x columns^2 below which a search costs less than judging whether to make it
_ROWS_TRIED = 40
_ROW_STARTS = 16
_SCATTERED, _SCATTER = 8, 20.0  # how many starts, and up to how many standard errors away on each axis


@internal
def _count_held(work: Work) -> int:
    """The cheapest sign of other maxima: rows whose linear predictor is poorly determined."""
    out_of_line()
    count = 0
    for variance in work.rows[VARIANCE]:
        count += variance > HELD
    return count


@internal
def _set_left_out_variances(work: Work) -> int:
    """Put each row's q in SPARE. Returns how many are loose."""
    out_of_line()
    v, variance, q = work.rows[V], work.rows[VARIANCE], work.rows[SPARE]
    count = 0
    for i in range(v.size):
        rest = 1.0 - v[i] * variance[i]  # 0 for a row alone in its category, which cannot be held
        q[i] = variance[i] / rest if rest > 1e-12 else 0.0
        count += q[i] > _LOOSE
    return count


@internal
def _release_together(problem: Problem, work: Work, constraints: Floats) -> bool:
    """Set STEP to where the other rows would take the fit without those that may be held.

    Returns whether that sends one of those rows well further toward its own outcome.
    """
    out_of_line()
    z = problem.z
    v = work.rows[V]
    variance = work.rows[VARIANCE]
    spare = work.rows[SPARE]
    p, width = z.shape
    zero = as_int(0)
    leverage = 0.0
    for i in range(width):
        leverage += v[i] * variance[i] if variance[i] > HELD else 0.0
    if leverage < 0.5:
        return False
    for i in range(width):
        spare[i] = v[i] * 1e-6 if variance[i] > HELD else v[i]
    root, gradient = work.squares[HESSIAN_ROOT], work.vectors[TRIAL]
    if inverse_root(gram(z, spare), p, root) == 0.0:
        return False
    for i in range(width):
        held = work.rows[RESIDUAL, i] + v[i] * variance[i] * work.rows[HALF_MINUS_P, i]
        spare[i] = -held if variance[i] > HELD else 0.0
    assign(gradient, work.vectors[SCORE])
    add_products(z, p, spare, gradient, zero, width)
    newton_step(root, p, gradient, constraints, gradient[:0], work)
    combine(z, p, work.vectors[STEP], spare, zero, width)
    for i in range(problem.n):
        outward = spare[i] * (2.0 * problem.rows[Y, i] - 1.0)
        if variance[i] > HELD and outward > 2.0 and v[i] * variance[i] > 1e-3:
            return True
    return False


@internal
def _other_peak(eta: float, y: float, w: float, q: float, side: float) -> float:
    """Where, to one side of `eta`, the objective may have another peak along one row's direction.

    The other rows are taken as normal with variance q. Returns NaN if the slope stays clearly
    downhill or the ground is far lower.
    """
    centre = top = last = 0.0
    x, turned = eta, False
    for k in range(40):
        p = 1.0 / (1.0 + math.exp(-x))
        vq = w * p * (1.0 - p) * q
        slope = w * (y - p) + (0.5 - p) * vq / (1.0 + vq)
        height = w * (y * x - max(x, 0.0) - math.log1p(math.exp(-abs(x)))) + 0.5 * math.log1p(vq)
        if k == 0:
            centre = eta - q * slope
        slope = side * (slope - (x - centre) / q)
        height -= 0.5 * (x - centre) ** 2 / q
        if k == 0:
            top = height
            if side * (centre - eta) > 30.0:  # so far out that the row counts for nothing there, or against
                there = w * (y * centre - max(centre, 0.0))
                if there > top - 4.0:
                    return centre
        elif height < top - 4.0 and side * x > 0.0:
            break
        elif slope > last:
            turned = True
        elif turned:  # past the stretch where it is convex
            return x if last > -0.25 and height > top - 4.0 else math.nan
        last = slope
        # Far from p = 1/2 nothing but the normal term bends, so stride toward the middle.
        x += side * (max(0.75, 0.3 * (abs(x) - math.log(q))) if side * x < 0.0 else 0.75)
    return math.nan


@inlined
def _levels_off(problem: Problem, point: Floats, direction: Floats, scale: float) -> bool:
    """Whether the objective itself has nearly stopped falling at `point`, along direction * scale.

    `_other_peak` takes the other rows' information as fixed. In a rare category without events it fades
    together with the row's own, and the objective goes on falling by 1/2 for each unit of eta.
    """
    probe = make_work(problem.z.shape[0], problem.n)
    if evaluate(problem, probe, point, as_bool(False)) == -math.inf:
        return False
    return dot(probe.vectors[SCORE], direction) * scale > -0.38


@inlined
def _scatter(problem: Problem, work: Work, theta: Floats, constraints: Floats, starts: Floats) -> None:
    """Fill `starts` with points all around `theta`, from a fixed stream of numbers."""
    p = problem.z.shape[0]
    zero = as_int(0)
    state = 1
    step, row = work.vectors[STEP], work.vectors[TRIAL]
    for k in range(starts.shape[0]):
        for j in range(p):
            state = state * 950_706_376 % 2_147_483_647
            row[j] = _SCATTER * (state / 2.0**30 - 1.0)
        combine(work.squares[ROOT], p, row, step, zero, step.size)
        combine(work.squares[INFO], p, step, row, zero, row.size)
        newton_step(work.squares[ROOT], p, row, constraints, row[:0], work)
        assign(starts[k], theta)
        add_multiple(starts[k], 1.0, step)


@by_problem
@internal
def other_starts(problem: Problem, work: Work, theta: Floats, constraints: Floats) -> Floats:
    """Points from which a climb may find another maximum than `theta`, where `work` was evaluated."""
    return constraints[:0]


@other_starts.register(FirthProblem)
@internal
def _firth_starts(problem: FirthProblem, work: Work, theta: Floats, constraints: Floats) -> Floats:
    compact()
    problem, work = borrowed((problem, work))
    held = _count_held(work)
    if held == 0:
        return constraints[:0]
    starts = aligned_zeros(as_int(_ROW_STARTS + _SCATTERED + 6), theta.size - 1)
    z = problem.z
    v = work.rows[V]
    loose = work.rows[SPARE]
    p = z.shape[0]
    step, row = work.vectors[STEP], work.vectors[TRIAL]
    count = 0
    if _release_together(problem, work, constraints):
        assign(starts[0], theta)
        add_multiple(starts[0], 1.0, step)
        count = 1
    many = _set_left_out_variances(work)
    still_loose = 0
    cheap = problem.n * p * p < _CHEAP
    for _ in range(min(many, _ROWS_TRIED)):
        chosen = 0
        for i in range(problem.n):
            if loose[i] > loose[chosen]:
                chosen = i
        loose[chosen] = 0.0
        row[:] = 0.0
        for j in range(p):
            row[j] = z[j, chosen]
        free = newton_step(work.squares[ROOT], p, row, constraints, row[:0], work)[0]
        q = free / (1.0 - v[chosen] * free)
        eta = work.rows[ETA, chosen]
        still_loose += q > _LOOSE  # under the constraints
        for side in (-1.0, 1.0):
            if q > _LOOSE and count < _ROW_STARTS:
                target = _other_peak(eta, problem.rows[Y, chosen], problem.rows[W, chosen], q, side)
                if not math.isnan(target):
                    assign(starts[count], theta)
                    add_multiple(starts[count], (target - eta) / free, step)
                    if not cheap and not _levels_off(problem, starts[count], step, side / free):
                        continue
                    count += 1
                    if side * eta > 0.0:  # one row set free may take others with it
                        assign(starts[count], theta)
                        add_multiple(starts[count], side * min(2.0 * q, 200.0) / free, step)
                        count += 1
    if cheap and (still_loose > 1 or (4 * held > problem.n and many + count > 0)):
        _scatter(problem, work, theta, constraints, starts[count : count + _SCATTERED])
        count += _SCATTERED
    if count > 0 or (cheap and still_loose > 0):  # near separation the maxima also lie along the ray through theta
        combine(work.squares[INFO], p, theta, row, as_int(0), row.size)
        newton_step(work.squares[ROOT], p, row, constraints, row[:0], work)
        for stretch in (-1.0, 2.0, 10.0):
            assign(starts[count], theta)
            add_multiple(starts[count], stretch, step)
            count += 1
        for _ in range(2):  # `maximise` takes these two toward the maximum-likelihood estimate
            assign(starts[count], theta)
            count += 1
    return starts[:count]


@by_problem
@kernel
def maximise(
    problem: Problem,
    work: Work,
    theta: Floats,
    constraints: Floats,
    tolerance: float,
    floor: float,
    watch_separation: bool,
) -> tuple[int, float, Floats]:
    """Move `theta` to the highest maximum that can be found, and leave `work` evaluated there.

    Returns a status, the objective, and `maxima`. That has no rows if nothing called for a search;
    otherwise it holds each maximum found, with its objective in the last column.
    """
    none = constraints[:0]
    status, value = climb(problem, work, theta, constraints, tolerance, floor, none, watch_separation)
    return status, value, none


@maximise.register(FirthProblem)
@kernel
def _climb_and_search(
    problem: FirthProblem,
    work: Work,
    theta: Floats,
    constraints: Floats,
    tolerance: float,
    floor: float,
    watch_separation: bool,
) -> tuple[int, float, Floats]:
    compact()
    none = constraints[:0]
    status, value = climb(problem, work, theta, constraints, tolerance, floor, none, watch_separation)
    if (status != CONVERGED and status != ABANDONED) or constraints.shape[0] == problem.z.shape[0]:
        return status, value, none
    return _search(problem, work, theta, constraints, tolerance, floor, status, value)


@inlined
def _search(
    problem: FirthProblem,
    work: Work,
    theta: Floats,
    constraints: Floats,
    tolerance: float,
    floor: float,
    status: int,
    value: float,
) -> tuple[int, float, Floats]:
    """Go on from where a first climb ended with `status` and `value`. Each new maximum gives further starts."""
    p = problem.z.shape[0]
    none = constraints[:0]
    no = as_bool(False)
    starts = other_starts(problem, work, theta, constraints)
    if starts.shape[0] == 0:
        return status, value, none

    found = aligned_zeros(as_int(MAX_MAXIMA), theta.size - 1)
    values = np.empty(MAX_MAXIMA)
    penalty_hessian = aligned_zeros(p, theta.size - 1)
    assign_rows(penalty_hessian, work.squares[PENALTY_HESSIAN], p)
    assign(found[0], theta)
    values[0] = value
    total, best, source = 1, 0, 0
    unpenalised = with_field(problem, FIRTH, no)
    while True:
        for k in range(starts.shape[0]):
            if total == MAX_MAXIMA:
                break
            assign_rows(work.squares[PENALTY_HESSIAN], penalty_hessian, p)
            start = starts[k]
            left = starts.shape[0] - k
            if left <= 2:  # part of the way to where no penalty holds any row back
                climb(unpenalised, work, start, constraints, 0.5 if left == 2 else 0.01, -math.inf, none, no)
            end, height = climb(problem, work, start, constraints, tolerance, floor, found[:total], no)
            if end == CONVERGED and not (
                breaks_constraints(constraints, start, theta) or is_known(p, work, start, found[:total], 1e-2)
            ):
                assign(found[total], start)
                values[total] = height
                if height > values[best] + 1e-10:
                    best, status = total, CONVERGED
                total += 1
        source += 1
        if source == total:
            break
        evaluate(problem, work, found[source], no)
        starts = other_starts(problem, work, found[source], constraints)
    assign(theta, found[best])
    assign_rows(work.squares[PENALTY_HESSIAN], penalty_hessian, p)
    evaluate(problem, work, theta, no)
    for k in range(total):
        found[k, -1] = values[k]
    return status, values[best], found[:total]
