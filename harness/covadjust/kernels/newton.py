"""One optimiser for every fit: Newton's method under linear constraints, with a line search.

The Hessian of Firth's penalty costs p evaluations, so it is learnt from secants instead, and kept
from one fit to the next. Constraints are rows c with c'theta held where it starts.
"""

import math

import numpy as np

from covadjust.arrays import Floats
from covadjust.kernels.compile import as_int, by_problem, inlined, internal, kernel
from covadjust.kernels.families import BINOMIAL, COX, LOGIT, POISSON
from covadjust.kernels.linalg import (
    add_multiple,
    assign,
    assign_rows,
    combine,
    dot,
    gram,
    inverse_root,
    multiply,
)
from covadjust.kernels.objective import (
    AXIS,
    ETA,
    HALF_MINUS_P,
    HESSIAN,
    HESSIAN_ROOT,
    INFO,
    LAST_PENALTY_SCORE,
    MOVE,
    MOVED,
    PENALTY_HESSIAN,
    PENALTY_SCORE,
    ROOT,
    SCALARS,
    SCORE,
    SPARE,
    STEP,
    TEMPORARY,
    TRIAL,
    UNIT,
    VARIANCE,
    WHITENED,
    Problem,
    V,
    W,
    Work,
    Y,
    evaluate,
)
from covadjust.kernels.simd import borrowed, compact, out_of_line

# SEPARATED: the objective has reached its supremum while theta runs off to infinity.
# ABANDONED: the climb cannot reach `floor`, or is heading for a known maximum.
CONVERGED, SEPARATED, ABANDONED, FAILED = range(4)

FOR_ESTIMATES = 1e-19  # the squared length of the last step, in standard errors
FOR_VALUE = 3e-10  # twice the error of the objective after that step; see `is_settled`

HELD = 2.0  # variance of a linear predictor from which the penalty may hold its row; see `maxima`
_MAX_STEPS = 400


@internal
def newton_step(
    root: Floats, p: int, gradient: Floats, constraints: Floats, gaps: Floats, work: Work
) -> tuple[float, float]:
    """Set STEP to the maximum of the quadratic model among the steps with constraints @ step = gaps.

    Returns twice the gain along the constraints, and twice the loss from closing the gaps.
    """
    compact()
    whitened = work.vectors[WHITENED]
    multiply(root, p, gradient, whitened)
    m = constraints.shape[0]
    loss = 0.0
    if m > 0:
        # One constraint is the usual case, and is worth sparing the allocation.
        axes = work.vectors[AXIS : AXIS + 1] if m == 1 else np.empty((m, whitened.size))
        moves = work.vectors[SCALARS, MOVE:] if m == 1 else np.empty(m)
        for a in range(m):
            axis = axes[a]
            multiply(root, p, constraints[a], axis)
            move = gaps[a] if gaps.size else 0.0
            for b in range(a):
                overlap = dot(axis, axes[b])
                add_multiple(axis, -overlap, axes[b])
                move -= overlap * moves[b]
            scale = 1.0 / math.sqrt(dot(axis, axis))
            for j in range(p):
                axis[j] *= scale
            moves[a] = move * scale
            add_multiple(whitened, -dot(whitened, axis), axis)
        gain = dot(whitened, whitened)
        for a in range(m):
            add_multiple(whitened, moves[a], axes[a])
            loss += moves[a] ** 2
    else:
        gain = dot(whitened, whitened)
    step = work.vectors[STEP]
    combine(root, p, whitened, step, as_int(0), whitened.size)
    for a in range(m):  # far from the peak `root` is so ill conditioned that rounding would break the constraints
        miss = (gaps[a] if gaps.size else 0.0) - dot(constraints[a], step)
        add_multiple(step, miss / dot(constraints[a], constraints[a]), constraints[a])
    return gain, loss


@internal
def reset_penalty_hessian(problem: Problem, work: Work) -> None:
    """Set PENALTY_HESSIAN to z diag(h p (1 - p)) z', which is exact for a saturated model."""
    out_of_line()
    v = work.rows[V]
    variance = work.rows[VARIANCE]
    half_minus_p = work.rows[HALF_MINUS_P]
    spare = work.rows[SPARE]
    for i in range(v.size):
        spare[i] = v[i] * variance[i] * (0.25 - half_minus_p[i] * half_minus_p[i])
    assign_rows(work.squares[PENALTY_HESSIAN], gram(problem.z, spare), problem.z.shape[0])


@kernel
def hessian_root(problem: Problem, work: Work) -> Floats:
    """The `inverse_root` of a positive definite estimate of minus the Hessian."""
    compact()
    if problem.firth:
        p = problem.z.shape[0]
        hessian = work.squares[HESSIAN]
        for attempt in range(2):
            if attempt:
                reset_penalty_hessian(problem, work)
            assign_rows(hessian, work.squares[INFO], p)
            for j in range(p):
                add_multiple(hessian[j], 1.0, work.squares[PENALTY_HESSIAN, j])
            if inverse_root(hessian, p, work.squares[HESSIAN_ROOT]) > 0.0:
                return work.squares[HESSIAN_ROOT]
    return work.squares[ROOT]


@internal
def secant_update(p: int, work: Work, length: float) -> float:
    """Make PENALTY_HESSIAN agree with the change from LAST_PENALTY_SCORE to PENALTY_SCORE over length * STEP.

    Returns how far off it was, relative to the information.
    """
    compact()
    penalty_hessian, step = work.squares[PENALTY_HESSIAN], work.vectors[STEP]
    miss, whitened = work.vectors[TEMPORARY], work.vectors[WHITENED]
    multiply(penalty_hessian, p, step, miss)
    for j in range(p):
        miss[j] = (work.vectors[LAST_PENALTY_SCORE, j] - work.vectors[PENALTY_SCORE, j]) / length - miss[j]
    multiply(work.squares[ROOT], p, miss, whitened)
    along, size = dot(miss, step), dot(whitened, whitened)
    multiply(work.squares[INFO], p, step, whitened)
    span = dot(whitened, step)
    if not span * length * length > 1e-16:  # the change is mostly rounding
        return 1.0
    if along * along > 0.01 * size * span:  # the symmetric rank-one update, where it is stable
        for j in range(p):
            add_multiple(penalty_hessian[j], miss[j] / along, miss)
    else:  # the least change in the metric of the information
        for j in range(p):
            add_multiple(penalty_hessian[j], whitened[j] / span, miss)
            add_multiple(penalty_hessian[j], (miss[j] - along * whitened[j] / span) / span, whitened)
    return math.sqrt(size / span)


@inlined
def _penalty_hessian_is_stale(p: int, work: Work) -> bool:
    """Whether it dwarfs the information, as after a far-out row has lost its weight. Steps would then stall."""
    stale = 0
    for j in range(p):
        stale += abs(work.squares[PENALTY_HESSIAN, j, j]) > 30.0 * work.squares[INFO, j, j]
    return stale > 0


@internal
def _change_in_eta(problem: Problem, work: Work) -> Floats:
    change = work.rows[SPARE]
    combine(problem.z, problem.z.shape[0], work.vectors[STEP], change, as_int(0), change.size)
    return change


@by_problem
@internal
def is_settled(problem: Problem, work: Work, size: float, miss: float, allowed: float) -> bool:
    """Whether the quadratic model gives twice the objective after STEP, of squared length `size`, to within `allowed`.

    The error is `size` times that of the curvature. Along the step a logistic likelihood's curvature changes by
    at most the change in eta. The penalty's is off by about its last `miss`, and by more if the step moves rows
    of unusual variance, such as those of a rare category. Nothing is assumed where the penalty may hold a row.
    """
    out_of_line()
    if size <= allowed:
        return True
    if problem.link != LOGIT or not (size < 1e-5 and size * miss < allowed):
        return False
    change = _change_in_eta(problem, work)
    v = work.rows[V]
    variance = work.rows[VARIANCE]
    weight = variance_moved = 0.0
    for i in range(change.size):
        weight += v[i]
        variance_moved += v[i] * variance[i] * change[i] * change[i]
    penalty_error = miss * max(size, variance_moved * weight / problem.z.shape[0])
    most = min(3.0 * (allowed - penalty_error) / size, 0.01)  # the change in eta that the rest allows
    beyond = 0
    for i in range(change.size):
        beyond += (abs(change[i]) > most) | (variance[i] > HELD)
    return beyond == 0


@by_problem
@internal
def separates(problem: Problem, work: Work) -> bool:
    """Whether STEP moves some means toward their bounds and leaves all others where they are."""
    compact()
    change = _change_in_eta(problem, work)
    y = problem.rows[Y]
    right = wrong = 0.0
    for i in range(problem.n):
        if problem.rows[W, i] > 0.0:
            at_bound = y[i] == 0.0 if change[i] < 0.0 else y[i] == 1.0 and problem.family == BINOMIAL
            if at_bound:
                right = max(right, abs(change[i]))
            else:
                wrong = max(wrong, abs(change[i]))
    return right > 0.01 and wrong < 1e-6 * right


@internal
def is_flat(problem: Problem, work: Work) -> bool:
    """Whether STEP, which gains next to nothing, still moves some rows. It is a sign of separation, not proof."""
    far = 0
    for change in _change_in_eta(problem, work):
        far += abs(change) > 0.01
    return far > 0


@internal
def _safe_length(problem: Problem, work: Work) -> float:
    """The part of STEP that cannot throw a row far into the flat tail of the logistic curve."""
    out_of_line()
    change = _change_in_eta(problem, work)
    eta = work.rows[ETA]
    worst = 1.0
    for i in range(problem.n):
        allowed = 6.0 + 2.0 * abs(eta[i])
        if abs(change[i]) > worst * allowed:
            worst = abs(change[i]) / allowed
    return 1.0 / worst


@internal
def is_known(p: int, work: Work, point: Floats, known: Floats, radius: float) -> bool:
    """Whether `point` is within `radius` standard errors of a row of `known`."""
    compact()
    gap, pushed = work.vectors[TEMPORARY], work.vectors[WHITENED]
    for k in range(known.shape[0]):
        assign(gap, point)
        add_multiple(gap, -1.0, known[k])
        multiply(work.squares[INFO], p, gap, pushed)
        if dot(gap, pushed) < radius * radius:
            return True
    return False


@internal
def breaks_constraints(constraints: Floats, point: Floats, anchor: Floats) -> bool:
    """Whether `point` has left the constraints that `anchor` meets, as rounding can on a long way out and back."""
    compact()
    count = 0
    for a in range(constraints.shape[0]):
        row = constraints[a]
        gap = dot(row, point) - dot(row, anchor)
        rounding = 1e-20 * dot(row, row) * (1.0 + dot(anchor, anchor))
        count += not gap**2 <= rounding  # a NaN counts too
    return count > 0


@kernel
def climb(
    problem: Problem,
    work: Work,
    theta: Floats,
    constraints: Floats,
    tolerance: float,
    floor: float,
    known: Floats,
    watch_separation: bool,
) -> tuple[int, float]:
    """Move `theta` to a local maximum, and return a status and the objective there."""
    compact()
    problem, work, theta, constraints, known = borrowed((problem, work, theta, constraints, known))
    p = problem.z.shape[0]
    step = work.vectors[STEP]
    trial = work.vectors[TRIAL]
    scalars = work.vectors[SCALARS]
    observed = problem.link != LOGIT
    bounded = problem.family == BINOMIAL or problem.family == POISSON or problem.family == COX
    watch_separation = watch_separation and bounded and not problem.firth
    moved = scalars[MOVED] > 0.0
    scalars[MOVED] = 0.0
    value = evaluate(problem, work, theta, observed)
    if value == -math.inf:
        return FAILED, value
    miss = 0.0  # the relative error of PENALTY_HESSIAN
    if problem.firth:
        miss = secant_update(p, work, 1.0) if moved else 1.0
    last_gain = math.inf
    for _ in range(_MAX_STEPS):
        if problem.firth and _penalty_hessian_is_stale(p, work):
            reset_penalty_hessian(problem, work)
            miss = 1.0
        root = hessian_root(problem, work)
        gain = newton_step(root, p, work.vectors[SCORE], constraints, step[:0], work)[0]
        unit = scalars[UNIT]
        slow = gain > 0.1 * last_gain
        if watch_separation and slow and gain < 1e-9 * (abs(value) + unit) and separates(problem, work):
            return SEPARATED, value + gain
        assign(trial, theta)
        add_multiple(trial, 1.0, step)
        assumed_miss = miss if tolerance >= FOR_VALUE else 1.0  # estimates do not rely on the secants
        settled = is_settled(problem, work, gain, assumed_miss, tolerance * unit)
        only_rounding_is_left = gain < 1e-15 * unit and gain >= last_gain
        if settled or only_rounding_is_left:
            assign(theta, trial)
            return CONVERGED, value + 0.5 * gain
        if gain < 0.25 and (value + 4.0 * gain < floor or is_known(p, work, trial, known, 0.03)):
            return ABANDONED, value
        last_gain = gain
        length = _safe_length(problem, work) if problem.link == LOGIT and gain > unit else 1.0
        assign(work.vectors[LAST_PENALTY_SCORE], work.vectors[PENALTY_SCORE])
        rounding = 1e-11 * (abs(value) + unit)
        while True:
            assign(trial, theta)
            add_multiple(trial, length, step)
            reached = evaluate(problem, work, trial, observed)
            if reached >= value + 0.05 * length * gain - rounding:
                break
            # The peak of the parabola through the two values and the first slope.
            length *= min(0.5, max(0.1, 0.5 * length * gain / (length * gain + value - reached)))
            if not length * gain > 1e-25 * unit or length < 1e-30:
                evaluate(problem, work, theta, observed)
                return FAILED, value
        assign(theta, trial)
        value = reached
        if problem.firth:
            miss = secant_update(p, work, length)
    return FAILED, value
