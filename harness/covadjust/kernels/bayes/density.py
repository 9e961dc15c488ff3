"""BPSA's log posterior: a logistic model alone, or with an outcome model in a spline of its linear predictor.

A point holds the exposure's coefficients gamma, and in the joint model then beta and the three xi. Under the
uniform prior a coefficient is `bound` times the hyperbolic tangent of its coordinate, so no point is outside.
"""

import math
from typing import NamedTuple

from covadjust.arrays import Floats
from covadjust.kernels.compile import as_bool, as_int, inlined, internal, kernel, scalar
from covadjust.kernels.elementary import exp_negative, expit, log1p_unit
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.linalg import CHUNK, add_products, aligned_zeros, combine, gram, inverse_root, square

OUTCOME_TERMS = 4
_MAX_STEPS = 100


class Logistic(NamedTuple):
    """`a` given the padded design `z`; if there are `knots`, also `y` given `a` and the spline."""

    z: Floats
    a: Floats
    y: Floats
    knots: Floats
    sd: float  # of the normal priors, unless they are uniform within a `bound` above zero
    bound: float
    rows: Floats  # room for a chunk's work, (2, as long as a row of z)


@scalar
def spline_at(z: float, q1: float, q2: float, q3: float) -> tuple[float, float, float]:
    """g2 and g3 of the natural cubic spline with three knots, and the slope of g3."""
    unit = 1.0 / (q3 - q1)
    weight = (q3 - q1) / (q3 - q2)
    inside = min(z, q3)
    first = max(inside - q1, 0.0) * unit
    second = max(inside - q2, 0.0) * unit
    slope = 3.0 * (first * first - weight * second * second) * unit
    cubic = first * first * first - weight * second * second * second
    return (z - q2) * unit, cubic + slope * (z - inside), slope


@scalar
def _bernoulli(y: float, eta: float) -> tuple[float, float]:
    """The log-likelihood and its slope."""
    log_likelihood = y * eta - max(eta, 0.0) - log1p_unit(exp_negative(-abs(eta)))
    return log_likelihood, y - expit(eta)


@kernel
def fill_spline(scores: Floats, knots: Floats, linear: Floats, cubic: Floats) -> None:
    """g2 and g3 of each score."""
    q1, q2, q3 = knots[0], knots[1], knots[2]
    for i in range(scores.size):
        linear[i], cubic[i], _ = spline_at(scores[i], q1, q2, q3)


@inlined
def _add_outcome(model: Logistic, theta: Floats, gradient: Floats, low: int, high: int) -> float:
    p, q1, q2, q3 = model.z.shape[0], model.knots[0], model.knots[1], model.knots[2]
    a = model.a[low:high]
    y = model.y[low:high]
    eta = model.rows[0, low:high]
    r = model.rows[1, low:high]
    beta, xi1, xi2, xi3 = theta[p], theta[p + 1], theta[p + 2], theta[p + 3]
    total = by_beta = by_xi1 = by_xi2 = by_xi3 = 0.0
    for i in range(a.size):
        g2, g3, slope = spline_at(eta[i], q1, q2, q3)
        log_p, e = _bernoulli(y[i], beta * a[i] + xi1 + xi2 * g2 + xi3 * g3)
        total += log_p
        by_beta += e * a[i]
        by_xi1 += e
        by_xi2 += e * g2
        by_xi3 += e * g3
        r[i] += e * (xi2 / (q3 - q1) + xi3 * slope)
    gradient[p] += by_beta
    gradient[p + 1] += by_xi1
    gradient[p + 2] += by_xi2
    gradient[p + 3] += by_xi3
    return total


@internal
def coefficients_at(model: Logistic, point: Floats, theta: Floats) -> None:
    """The coefficients that a point stands for."""
    for j in range(point.size):
        theta[j] = model.bound * math.tanh(point[j]) if model.bound else point[j]


@kernel
def log_density(model: Logistic, point: Floats, theta: Floats, gradient: Floats) -> float:
    """The log posterior of a point, up to a constant. Sets its coefficients `theta` and its `gradient`."""
    (p, length), total = model.z.shape, 0.0
    coefficients_at(model, point, theta)
    for j in range(point.size):
        gradient[j] = 0.0
    for low in range(0, model.a.size, CHUNK):
        high = min(low + CHUNK, length)
        combine(model.z, p, theta, model.rows[0], low, high)
        a, eta, r = model.a[low:high], model.rows[0, low:high], model.rows[1, low:high]
        for i in range(a.size):
            log_p, r[i] = _bernoulli(a[i], eta[i])
            total += log_p
        if model.knots.size:
            total += _add_outcome(model, theta, gradient, low, high)
        add_products(model.z, p, model.rows[1], gradient, low, high)
    allow_interrupt(length * (2 * p + 100))
    for j in range(point.size):
        if model.bound:
            jacobian = 1.0 / math.cosh(point[j]) ** 2
            total += math.log(jacobian)
            gradient[j] = gradient[j] * model.bound * jacobian - 2.0 * theta[j] / model.bound
        else:
            total -= 0.5 * (point[j] / model.sd) ** 2
            gradient[j] -= point[j] / model.sd**2
    return total


@internal
def times_root(root: Floats, transposed: bool, v: Floats, factor: float, out: Floats) -> None:
    """out += factor root v, or the same with the transpose."""
    for j in range(v.size):
        row = root[j]
        if transposed:
            for m in range(v.size):
                out[m] += factor * v[j] * row[m]
        else:
            total = 0.0
            for m in range(v.size):
                total += row[m] * v[m]
            out[j] += factor * total


@kernel
def find_mode(model: Logistic, point: Floats, closeness: float) -> Floats:
    """Move `point` to a logistic model's mode, to within `closeness` standard deviations, by Fisher scoring.

    Returns R such that R'R is the covariance of the normal approximation there.
    """
    p = point.size
    root = square(point.size)
    work = aligned_zeros(as_int(4), p)
    theta = work[0, :p]
    gradient = work[1, :p]
    whitened = work[2, :p]
    trial = work[3, :p]
    log_p = log_density(model, point, theta, gradient)
    for _ in range(_MAX_STEPS):
        v = model.rows[1]
        for i in range(model.a.size):
            v[i] = abs(v[i]) * (1.0 - abs(v[i]))
        information = gram(model.z, v)
        for j in range(p):
            jacobian = 1.0 - (theta[j] / model.bound) ** 2 if model.bound else 1.0
            trial[j] = jacobian * model.bound if model.bound else 1.0
            whitened[j] = 0.0
            for m in range(j + 1):
                information[j, m] = information[m, j] = information[j, m] * trial[j] * trial[m]
            information[j, j] += 1.0 + jacobian if model.bound else model.sd**-2
        inverse_root(information, p, root)
        times_root(root, as_bool(False), gradient, 1.0, whitened)
        distance = 0.0
        share = 1.0
        before = log_p
        for j in range(p):
            distance += whitened[j] ** 2
        while distance > closeness**2 and share > 1e-9:
            for j in range(p):
                trial[j] = point[j]
            times_root(root, as_bool(True), whitened, share, trial)
            log_p = log_density(model, trial, theta, gradient)
            if log_p > before + 0.1 * share * distance:
                break
            share *= 0.5
        if log_p <= before or share <= 1e-9:
            break
        for j in range(p):
            point[j] = trial[j]
    return root
