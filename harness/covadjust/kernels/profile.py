"""Fits with coefficients held fixed, and the limits of profile-likelihood intervals."""

import math
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.kernels.compile import internal, kernel
from covadjust.kernels.families import LOGIT
from covadjust.kernels.linalg import add_multiple, assign, assign_rows, combine, dot, multiply
from covadjust.kernels.maxima import maximise, may_be_held
from covadjust.kernels.newton import FAILED, FOR_VALUE, climb, curvature_root, learn_bend, newton_step
from covadjust.kernels.objective import (
    BEND,
    LAST_PULL,
    NOTES,
    PULL,
    SCORE,
    STEP,
    TEMPORARY,
    TRIAL,
    UNIT,
    WHITE,
    Problem,
    Work,
    evaluate,
)


class Peak(NamedTuple):
    """An unrestricted maximum, with what restricted fits need to start well."""

    theta: Floats
    value: float
    root: Floats  # from `curvature_root`
    bend: Floats
    maxima: Floats  # from `maximise`


@kernel
def keep_curvature(problem: Problem, work: Work) -> tuple[Floats, Floats]:
    """Copies of `curvature_root` and BEND."""
    return curvature_root(problem, work).copy(), work.squares[BEND].copy()


@internal
def move_onto(root: Floats, p: int, work: Work, theta: Floats, constraints: Floats, targets: Floats) -> float:
    """Move `theta` onto constraints @ theta = targets at least cost. Returns the Wald statistic."""
    gaps = np.empty(targets.size)
    for a in range(targets.size):
        gaps[a] = targets[a] - dot(constraints[a], theta)
    nothing = work.vectors[TRIAL]
    nothing[:] = 0.0
    statistic = newton_step(root, p, nothing, constraints, gaps, work)[1]
    add_multiple(theta, 1.0, work.vectors[STEP])
    return statistic


@internal
def _follow(problem: Problem, work: Work, theta: Floats, constraints: Floats, targets: Floats) -> None:
    """Walk `theta` from the peak to the targets along the ridge, with shorter steps where it breaks."""
    p, no = problem.z.shape[0], np.bool_(False)
    last, stops = theta.copy(), targets.copy()
    left, stride = 1.0, 0.25
    evaluate(problem, work, theta, no)
    for _ in range(100):
        share = min(stride / left, 1.0)
        for a in range(targets.size):
            stops[a] = share * targets[a] + (1.0 - share) * dot(constraints[a], theta)
        move_onto(curvature_root(problem, work), p, work, theta, constraints, stops)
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
    p = problem.z.shape[0]
    status, value, best = FAILED, -math.inf, peak.theta.copy()
    theta = best.copy()
    for attempt in range(2 + peak.maxima.shape[0]):
        assign(theta, peak.theta if attempt < 2 else peak.maxima[attempt - 2])
        theta[-1] = 0.0
        if attempt >= 2 and peak.maxima[attempt - 2, -1] == peak.value:
            continue
        assign_rows(work.squares[BEND], peak.bend, p)
        if attempt == 1:
            _follow(problem, work, theta, constraints, targets)
        else:
            move_onto(peak.root, p, work, theta, constraints, targets)
        end, height, maxima = maximise(problem, work, theta, constraints, FOR_VALUE, floor, np.bool_(True))
        if end != FAILED and height > value:
            status, value = end, height
            assign(best, theta)
        if status != FAILED and maxima.shape[0] == 0 and peak.maxima.shape[0] <= 1:
            break
    return status, value, best


@kernel
def profile_limit(
    problem: Problem, work: Work, peak: Peak, contrast: Floats, side: float, drop: float
) -> tuple[float, bool]:
    """Where the profile of contrast'theta lies `drop` below the peak, on the side -1 or 1.

    This is the method of Venzon and Moolgavkar (1988): it moves the limit and the other parameters
    at once. Returns NaN if that does not settle, and whether another branch could lie higher.
    """
    p, zero = problem.z.shape[0], np.int64(0)
    theta, root, value = peak.theta.copy(), peak.root, peak.value
    step, white, axis = work.vectors[STEP], work.vectors[WHITE], work.vectors[TEMPORARY]
    assign_rows(work.squares[BEND], peak.bend, p)
    work.vectors[SCORE] = 0.0
    for iteration in range(25):
        multiply(root, p, work.vectors[SCORE], white)
        multiply(root, p, contrast, axis)
        room = 2.0 * (value - peak.value + drop) + dot(white, white)
        if not room > 0.0:
            break
        add_multiple(white, side * math.sqrt(room / dot(axis, axis)), axis)
        combine(root, p, white, step, zero, step.size)
        add_multiple(theta, 1.0, step)
        if iteration > 0 and dot(white, white) < FOR_VALUE * min(drop, work.vectors[NOTES, UNIT]):
            return dot(contrast, theta), problem.firth and may_be_held(work)
        assign(work.vectors[LAST_PULL], work.vectors[PULL])
        value = evaluate(problem, work, theta, problem.link != LOGIT)
        if value == -math.inf:
            break
        if problem.firth and iteration > 0:
            learn_bend(p, work, 1.0)
        root = curvature_root(problem, work)
    return math.nan, True
