"""Fits with coefficients held fixed, and the limits of profile-likelihood intervals."""

import math
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.kernels.compile import as_bool, as_int, by_problem, inlined, internal, kernel
from covadjust.kernels.families import LOGIT
from covadjust.kernels.linalg import add_multiple, assign, assign_rows, combine, dot, multiply
from covadjust.kernels.maxima import maximise, other_starts
from covadjust.kernels.newton import (
    ABANDONED,
    CONVERGED,
    FAILED,
    FOR_VALUE,
    breaks_constraints,
    climb,
    hessian_root,
    is_known,
    is_settled,
    newton_step,
    secant_update,
)
from covadjust.kernels.objective import (
    LAST_PENALTY_SCORE,
    MOVED,
    PENALTY_HESSIAN,
    PENALTY_SCORE,
    SCALARS,
    SCORE,
    STEP,
    TEMPORARY,
    TRIAL,
    UNIT,
    WHITENED,
    Problem,
    Work,
    evaluate,
    logistic_score,
)
from covadjust.kernels.simd import borrowed, compact

_FOR_LIMITS = 1e-9  # in standard errors
_CHEAP_STEPS = 3
_CHEAP_FROM = 6  # columns from which `approximate` is much cheaper than `evaluate`


class Peak(NamedTuple):
    """An unrestricted maximum, with what restricted fits need to start well."""

    theta: Floats
    value: float
    root: Floats  # from `hessian_root`
    penalty_hessian: Floats
    maxima: Floats  # from `maximise`
    penalty: float  # Firth's penalty and its gradient; zero without one
    penalty_score: Floats


@internal
def move_onto(root: Floats, p: int, work: Work, theta: Floats, constraints: Floats, targets: Floats) -> float:
    """Move `theta` onto constraints @ theta = targets at least cost. Returns the Wald statistic."""
    compact()
    gaps = np.empty(targets.size)
    for a in range(targets.size):
        gaps[a] = targets[a] - dot(constraints[a], theta)
    nothing = work.vectors[TRIAL]
    nothing[:] = 0.0
    statistic = newton_step(root, p, nothing, constraints, gaps, work)[1]
    add_multiple(theta, 1.0, work.vectors[STEP])
    return statistic


@by_problem
@internal
def approximate(problem: Problem, work: Work, peak: Peak, theta: Floats) -> float:
    """As `evaluate` for a logistic model, but with the penalty's expansion about the peak and no information.

    It costs one pass over the design, where `evaluate` costs p.
    """
    compact()
    score = work.vectors[SCORE]
    move = work.vectors[TRIAL]
    hessian_move = work.vectors[WHITENED]
    value = logistic_score(problem, work, theta)
    add_multiple(score, 1.0, peak.penalty_score)
    assign(move, theta)
    add_multiple(move, -1.0, peak.theta)
    multiply(peak.penalty_hessian, problem.z.shape[0], move, hessian_move)
    add_multiple(score, -1.0, hessian_move)
    return value + peak.penalty + dot(peak.penalty_score, move) - 0.5 * dot(move, hessian_move)


@internal
def _note_move(work: Work, peak: Peak, theta: Floats) -> None:
    """Let PENALTY_HESSIAN learn from the way from the peak, once `theta` is evaluated."""
    assign(work.vectors[STEP], theta)
    add_multiple(work.vectors[STEP], -1.0, peak.theta)
    assign(work.vectors[LAST_PENALTY_SCORE], peak.penalty_score)


@inlined
def _improve_start(problem: Problem, work: Work, peak: Peak, theta: Floats, constraints: Floats) -> None:
    """Take cheap steps with the peak's curvature, for as long as they clearly converge."""
    step, last_step = work.vectors[STEP], work.vectors[LAST_PENALTY_SCORE]
    last_gain = 1.0
    last_step[:] = 0.0
    for _ in range(_CHEAP_STEPS):
        approximate(problem, work, peak, theta)
        gain = newton_step(peak.root, problem.z.shape[0], work.vectors[SCORE], constraints, step[:0], work)[0]
        if not gain < last_gain:
            add_multiple(theta, -0.5, last_step)
            return
        add_multiple(theta, 1.0, step)
        assign(last_step, step)
        if gain < 1e-5:
            return
        last_gain = gain


@inlined
def _follow(problem: Problem, work: Work, theta: Floats, constraints: Floats, targets: Floats) -> None:
    """Walk `theta` from the peak to the targets along the ridge, with shorter steps where it breaks."""
    p = problem.z.shape[0]
    no = as_bool(False)
    last, stops = theta.copy(), targets.copy()
    left, stride = 1.0, 0.25
    evaluate(problem, work, theta, no)
    for _ in range(100):
        share = min(stride / left, 1.0)
        for a in range(targets.size):
            stops[a] = share * targets[a] + (1.0 - share) * dot(constraints[a], theta)
        move_onto(hessian_root(problem, work), p, work, theta, constraints, stops)
        if climb(problem, work, theta, constraints, 1e-3, -math.inf, constraints[:0], no)[0] == FAILED:
            assign(theta, last)
            evaluate(problem, work, theta, no)
            stride *= 0.25
        elif share == 1.0:
            return
        else:
            assign(last, theta)
            left -= stride
            stride = min(1.5 * stride, 0.25)
    theta[0] = math.nan


@kernel
def restricted(
    problem: Problem, work: Work, peak: Peak, constraints: Floats, targets: Floats, floor: float
) -> tuple[int, float, Floats]:
    """The highest maximum with constraints @ theta = targets: status, objective and theta.

    It starts from the one-step update. Where that fails, or where there may be several maxima, it
    also follows the ridge from the peak and starts from each of the other unrestricted maxima.
    """
    compact()
    problem, work, peak = borrowed((problem, work, peak))
    p = problem.z.shape[0]
    status = FAILED
    value = -math.inf
    best = peak.theta.copy()
    theta = best.copy()
    anchor = best.copy()
    searched = constraints[:0]
    for attempt in range(2 + peak.maxima.shape[0]):
        assign(theta, peak.theta if attempt < 2 else peak.maxima[attempt - 2])
        theta[-1] = 0.0
        if attempt >= 2 and peak.maxima[attempt - 2, -1] == peak.value:
            continue
        assign_rows(work.squares[PENALTY_HESSIAN], peak.penalty_hessian, p)
        if attempt == 1:
            _follow(problem, work, theta, constraints, targets)
        else:
            move_onto(peak.root, p, work, theta, constraints, targets)
        if attempt == 0:
            assign(anchor, theta)
            if problem.link == LOGIT and p > _CHEAP_FROM:
                _improve_start(problem, work, peak, theta, constraints)
            _note_move(work, peak, theta)
            work.vectors[SCALARS, MOVED] = 1.0
        elif searched.shape[0] > 0:  # a search from the same maximum would find nothing new
            end = climb(problem, work, theta, constraints, FOR_VALUE, -math.inf, searched, as_bool(False))[0]
            if end == ABANDONED or (end == CONVERGED and is_known(p, work, theta, searched, 1e-2)):
                continue
        end, height, maxima = maximise(problem, work, theta, constraints, FOR_VALUE, floor, as_bool(True))
        if end != FAILED and height > value and not breaks_constraints(constraints, theta, anchor):
            status, value, searched = end, height, maxima
            assign(best, theta)
        if status != FAILED and maxima.shape[0] == 0 and peak.maxima.shape[0] <= 1:
            break
    return status, value, best


@inlined
def _limit(
    problem: Problem, work: Work, peak: Peak, constraint: Floats, side: float, drop: float
) -> tuple[float, bool]:
    """One limit, on the side -1 or 1, and whether it is in doubt. Each step solves the quadratic model for it."""
    p = problem.z.shape[0]
    zero = as_int(0)
    contrast = constraint[0]
    theta = peak.theta.copy()
    root = peak.root
    value = peak.value
    step = work.vectors[STEP]
    whitened = work.vectors[WHITENED]
    axis = work.vectors[TEMPORARY]
    assign_rows(work.squares[PENALTY_HESSIAN], peak.penalty_hessian, p)
    work.vectors[SCORE] = 0.0
    cheap = _CHEAP_STEPS if problem.link == LOGIT and p > _CHEAP_FROM else 0
    exact = 0
    last_size = math.inf
    miss = 0.0
    for _ in range(25):
        multiply(root, p, work.vectors[SCORE], whitened)
        multiply(root, p, contrast, axis)
        room = 2.0 * (value - peak.value + drop) + dot(whitened, whitened)
        if not room > 0.0:
            break
        add_multiple(whitened, side * math.sqrt(room / dot(axis, axis)), axis)
        combine(root, p, whitened, step, zero, step.size)
        size = dot(whitened, whitened)
        if exact == 0 and size > 0.5 * last_size:  # the peak's curvature does not hold out here
            cheap = 0
        else:
            add_multiple(theta, 1.0, step)
        if exact > 0 and is_settled(problem, work, size, miss, _FOR_LIMITS * min(drop, work.vectors[SCALARS, UNIT])):
            other_branch = problem.firth and other_starts(problem, work, theta, constraint).shape[0] > 0
            return dot(contrast, theta), other_branch
        last_size = size
        if cheap > 0 and size > 1e-5:
            value = approximate(problem, work, peak, theta)
            cheap -= 1
            continue
        assign(work.vectors[LAST_PENALTY_SCORE], work.vectors[PENALTY_SCORE])
        if exact == 0:
            _note_move(work, peak, theta)
        cheap = 0
        exact += 1
        value = evaluate(problem, work, theta, problem.link != LOGIT)
        if value == -math.inf:
            break
        if problem.firth:
            miss = secant_update(p, work, 1.0)
        root = hessian_root(problem, work)
    return math.nan, True


@kernel
def profile_limits(problem: Problem, work: Work, peak: Peak, constraints: Floats, drop: float) -> tuple[Floats, Bools]:
    """Where the profile of each row of constraints @ theta lies `drop` below the peak: (rows, lower and upper).

    This is the method of Venzon and Moolgavkar (1988): it moves the limit and the other parameters at once.
    A limit is NaN if that does not settle on its own side. Also returns whether another branch could lie higher.
    """
    compact()
    problem, work, peak = borrowed((problem, work, peak))
    limits = np.empty((constraints.shape[0], 2))
    doubtful = np.empty((constraints.shape[0], 2), np.bool_)
    for j in range(constraints.shape[0]):
        for k in range(2):
            side = 2.0 * k - 1.0
            limit, doubt = _limit(problem, work, peak, constraints[j : j + 1], side, drop)
            settled = side * (limit - dot(constraints[j], peak.theta)) > 0.0
            limits[j, k] = limit if settled else math.nan
            doubtful[j, k] = doubt or not settled
    return limits, doubtful
