"""Backward elimination for a logistic likelihood: find the weakest term, drop it, and go on.

A logistic log-likelihood cannot flatten faster than exp(-|change in eta|). So a term with Wald statistic
r^2 has a likelihood-ratio statistic of at least 2 (exp(-s r) + s r - 1) / s^2, where s^2 is the largest
variance of a linear predictor. Terms whose bound cannot beat the weakest so far need no fit. Firth's penalty
takes at most variance / 2 of a row's curvature away, so r^2 is computed from what is left. That holds at the
maximum only, so it is used only while no other maxima are in sight, and is checked by simulation.
"""

import math

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.kernels.compile import as_bool, as_int, inlined, kernel
from covadjust.kernels.linalg import aligned_zeros, assign, dot, gram, inverse_root, multiply, squared_norms
from covadjust.kernels.maxima import maximise
from covadjust.kernels.newton import ABANDONED, CONVERGED, FAILED, FOR_VALUE, hessian_root
from covadjust.kernels.objective import (
    CONDITION,
    HESSIAN_ROOT,
    PENALTY_HESSIAN,
    PENALTY_SCORE,
    ROOT,
    SCALARS,
    SPARE,
    VARIANCE,
    Problem,
    V,
    Work,
    Z,
    make_work,
)
from covadjust.kernels.profile import Peak, move_onto, restricted
from covadjust.kernels.simd import with_field

TIE = 1e-7  # strengths this close are tied, and the earlier term leaves


@kernel
def strength(statistic: float, df: int, charge: float) -> float:
    """How strongly a term holds its place: statistic - charge * df, or -log p if `charge` is NaN."""
    if not math.isnan(charge):
        return statistic - charge * df
    half = 0.5 * max(statistic, 0.0)
    if half > 600.0:  # the tail underflows; only the order matters this far out
        return half - (0.5 * df - 1.0) * math.log(half) + math.lgamma(0.5 * df)
    shape = 0.5 * (df % 2)
    tail = math.erfc(math.sqrt(half)) if df % 2 else 0.0
    term = math.exp(-half) * (2.0 * math.sqrt(half / math.pi) if df % 2 else 1.0)
    for _ in range(df // 2):
        tail += term
        shape += 1.0
        term *= half / shape
    return -math.log(tail)


@inlined
def _bounds(problem: Problem, work: Work, peak: Peak, rows: Floats, spans: Ints, charge: float) -> Floats:
    """A lower bound on each term's strength; infinity for one that has left."""
    p, n = problem.z.shape
    if not problem.firth:
        squared_norms(problem.z, p, work.squares[ROOT], work.rows[VARIANCE], as_int(0), n)
    largest = 1e-4
    for variance in work.rows[VARIANCE]:
        largest = max(largest, variance)
    root, bounded = work.squares[ROOT], True
    if problem.firth:
        spare, root = work.rows[SPARE], work.squares[HESSIAN_ROOT]
        for i in range(n):
            spare[i] = work.rows[V, i] * max(1.0 - 0.5 * work.rows[VARIANCE, i], 1e-3)
        bounded = inverse_root(gram(problem.z, spare), p, root) > 0.0
    bounds = np.empty(spans.shape[0])
    theta = peak.theta.copy()
    zeros = np.zeros(p)
    for t in range(bounds.size):
        low, high = spans[t, 0], spans[t, 1]
        if low == high or not bounded:
            bounds[t] = math.inf if low == high else -math.inf
            continue
        if high - low == 1:
            multiply(root, p, rows[low], theta)
            wald = dot(rows[low], peak.theta) ** 2 / dot(theta, theta)
        else:
            assign(theta, peak.theta)
            wald = move_onto(root, p, work, theta, rows[low:high], zeros[low:high])
        reach = math.sqrt(largest * wald)
        bound = 2.0 * (math.expm1(-reach) + reach) / largest
        bounds[t] = strength(bound, high - low, charge)
    return bounds


@inlined
def _weakest(
    problem: Problem,
    work: Work,
    theta: Floats,
    value: float,
    maxima: Floats,
    rows: Floats,
    spans: Ints,
    charge: float,
) -> tuple[int, float, Floats]:
    """The weakest term at the maximum where `work` was evaluated, its statistic and its restricted theta.

    Returns -1 for the term if a restricted fit fails or lies above the maximum. Overwrites `work`.
    """
    p = problem.z.shape[0]
    penalty = 0.0
    for j in range(p if problem.firth else 0):
        penalty -= math.log(work.squares[ROOT, j, j])
    root = hessian_root(problem, work).copy()
    penalty_hessian = work.squares[PENALTY_HESSIAN].copy()
    peak = Peak(theta, value, root, penalty_hessian, maxima, penalty, work.vectors[PENALTY_SCORE].copy())
    bounds = _bounds(problem, work, peak, rows, spans, charge)
    zeros = np.zeros(p)
    screen = maxima.shape[0] == 0
    best = -1
    least = math.inf
    best_statistic = 0.0
    best_theta = theta
    for _ in range(bounds.size):
        t = 0
        for other in range(bounds.size):
            if bounds[other] < bounds[t]:
                t = other
        if bounds[t] == math.inf or (screen and bounds[t] > least + 10.0 * TIE):
            break
        bounds[t] = math.inf
        low, high = spans[t, 0], spans[t, 1]
        floor = -math.inf
        if screen and best >= 0 and high - low <= spans[best, 1] - spans[best, 0]:
            floor = value - 0.5 * best_statistic - 1e-5
        status, height, end = restricted(problem, work, peak, rows[low:high], zeros[low:high], floor)
        if status == FAILED or height > value + 1e-6 * (1.0 + abs(value)):
            best = -1
            break
        if status != ABANDONED:
            statistic = max(2.0 * (value - height), 0.0)
            own = strength(statistic, high - low, charge)
            if own < least - TIE or (own < least + TIE and t < best):
                best, least, best_statistic, best_theta = t, own, statistic, end
    return best, best_statistic, best_theta


@inlined
def _drop(problem: Problem, work: Work, theta: Floats, low: int, high: int) -> tuple[Problem, Work, Floats]:
    """Delete rows low:high of z in place. Returns the smaller problem, its work, and the rest of `theta`."""
    z = problem.z
    gone = high - low
    p = z.shape[0] - gone
    fresh = make_work(p, problem.n)
    start = np.zeros(fresh.vectors.shape[1])
    for j in range(p):
        source = j if j < low else j + gone
        if j >= low:
            assign(z[j], z[source])
        start[j] = theta[source]
        for k in range(p):
            fresh.squares[PENALTY_HESSIAN, j, k] = work.squares[PENALTY_HESSIAN, source, k if k < low else k + gone]
    return with_field(problem, Z, z[:p]), fresh, start


@kernel
def eliminate(
    problem: Problem,
    work: Work,
    theta: Floats,
    value: float,
    maxima: Floats,
    rows: Floats,
    spans: Ints,
    goes_on: Bools,
    charge: float,
    threshold: float,
) -> tuple[Floats, int]:
    """Find the weakest term at the maximum where `work` was evaluated; then, while that is safe, the next.

    Term t is constrained by rows[spans[t, 0]:spans[t, 1]]. If `goes_on[t]`, those are its own rows of z, which are
    deleted in place. It stops after a term stronger than `threshold`, and at any sign of other maxima. Returns a row
    (term, statistic, strength) for each term found, and their number: 0 if a restricted fit fails. Overwrites
    `work` and `spans`.
    """
    found = np.empty((spans.shape[0], 3))
    count = 0
    while True:
        t, statistic, theta = _weakest(problem, work, theta, value, maxima, rows, spans, charge)
        if t < 0:
            break
        low, high = spans[t, 0], spans[t, 1]
        found[count, 0] = t
        found[count, 1] = statistic
        found[count, 2] = strength(statistic, high - low, charge)
        count += 1
        if found[count - 1, 2] > threshold or not goes_on[t] or count == spans.shape[0]:
            break
        problem, work, theta = _drop(problem, work, theta, low, high)
        status, value, maxima = maximise(problem, work, theta, rows[:0], FOR_VALUE, -math.inf, as_bool(True))
        if status != CONVERGED or maxima.shape[0] > 0 or not work.vectors[SCALARS, CONDITION] > 1e-5:
            break
        rows = aligned_zeros(problem.z.shape[0], theta.size - 1)
        for j in range(rows.shape[0]):
            rows[j, j] = 1.0
        for other in range(spans.shape[0]):
            for end in range(2):
                spans[other, end] -= high - low if spans[other, end] >= high else 0
    return found, count
