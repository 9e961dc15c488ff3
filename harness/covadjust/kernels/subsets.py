"""Fit the models that subsets of covariates make. Each is scored by -BIC / 2, up to a constant."""

import math
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.kernels.compile import as_bool, as_int, inlined, internal, kernel
from covadjust.kernels.elementary import expit
from covadjust.kernels.families import GAUSSIAN, LOGIT, inverse_link, logistic_rows
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.linalg import add_multiple, add_products, aligned_zeros, assign, combine, dot, multiply
from covadjust.kernels.newton import CONVERGED, FAILED, FOR_ESTIMATES, climb
from covadjust.kernels.objective import (
    ETA,
    HALF_MINUS_P,
    LINK_OPERATIONS,
    RESIDUAL,
    ROOT,
    SCORE,
    SPARE,
    TEMPORARY,
    WHITENED,
    Problem,
    V,
    W,
    Work,
    Y,
    work_arrays,
)

ALIASED = 1e-11  # share of a column's sum of squares below which earlier columns determine it
_TOLERANCE = 1e-9
LOGLIK, RANK, EFFECT, EFFECT_VARIANCE, STATUS = range(5)  # the columns of a table of fits


class Space(NamedTuple):
    """All models for one response.

    The rows of z are those in every model, then covariate m's in starts[m]:starts[m + 1], then, in an
    outcome model, the exposure. `gram` has a further last row, so that a subset's residual sum of squares in it
    is the model's own if that is linear, and otherwise approximates its loss in deviance.
    """

    problem: Problem
    gram: Floats
    starts: Ints
    size: float  # the sum of the weights
    level: float  # the intercept of the model with nothing else
    binary_exposure: bool


class SubsetWork(NamedTuple):
    """Room for one fit at a time. `z` holds the rows `loaded` of the space's."""

    z: Floats
    loaded: Ints
    columns: Ints
    factor: Floats
    theta: Floats
    work: Work


@kernel
def standardise(source: Floats, w: Floats, z: Floats) -> Floats:
    """Fill z with the rows of `source` at mean 0 and variance 1, and return their centres and scales.

    A constant row becomes zero, with the scale 0.
    """
    moments = np.empty((2, source.shape[0]))
    weight = w.sum()
    for j in range(source.shape[0]):
        row, out, first = source[j], z[j], source[j, 0]
        total = squares = 0.0
        for i in range(w.size):
            out[i] = row[i] - first  # exact for a constant row, which the mean is not
            total += w[i] * out[i]
        mean = total / weight
        for i in range(w.size):
            squares += w[i] * (out[i] - mean) ** 2
        scale = math.sqrt(squares / weight)
        factor = 1.0 / scale if scale > 1e-13 * abs(first) else 0.0
        for i in range(w.size):
            out[i] = (out[i] - mean) * factor
        moments[0, j] = first + mean
        moments[1, j] = scale if factor else 0.0
    return moments


@kernel
def _subset_arrays(space: Space) -> tuple[Floats, Ints, Ints, Floats, Floats, tuple[Floats, Floats, Floats, Floats]]:
    p = space.problem.z.shape[0]
    n = 0 if space.problem.family == GAUSSIAN else space.problem.n  # linear models need only `gram`
    work = work_arrays(p, n)
    loaded = np.full(p, -1)
    columns = np.zeros(p, np.int64)
    factor = np.zeros((p + 1, p + 1))
    theta = np.zeros(work[1].shape[1])  # as wide as the vectors
    return aligned_zeros(p, n), loaded, columns, factor, theta, work


def make_subset_work(space: Space) -> SubsetWork:
    """Room for any model of a space."""
    z, loaded, columns, factor, theta, work = _subset_arrays(space)
    return SubsetWork(z, loaded, columns, factor, theta, Work(work[0], work[1], work[2], work[3]))


new_subset_work = inlined(make_subset_work)  # the same, for kernels


@internal
def _factorise(space: Space, included: Bools, subset: SubsetWork) -> tuple[int, float]:
    """Cholesky-factor the model's part of `gram`, passing over aliased columns; the response is row `rank`.

    Returns the rank and the residual sum of squares.
    """
    gram = space.gram
    starts = space.starts
    factor = subset.factor
    columns = subset.columns
    p = space.problem.z.shape[0]
    k = 0
    m = -1
    for j in range(p + 1):
        while m < included.size and j >= starts[m + 1]:
            m += 1
        if 0 <= m < included.size and not included[m]:
            continue
        left = gram[j, j]
        for a in range(k):
            value = gram[j, columns[a]]
            for b in range(a):
                value -= factor[k, b] * factor[a, b]
            factor[k, a] = value * factor[a, a]
            left -= factor[k, a] ** 2
        if j < p and left > ALIASED * gram[j, j]:
            factor[k, k] = 1.0 / math.sqrt(left)  # the diagonal is kept as its reciprocal
            columns[k] = j
            k += 1
    return k, left


@internal
def _back_substitute(factor: Floats, k: int, x: Floats) -> None:
    for a in range(k - 1, -1, -1):
        x[a] *= factor[a, a]
        for b in range(a):
            x[b] -= factor[a, b] * x[a]


@internal
def _load(space: Space, subset: SubsetWork, k: int) -> Problem:
    whole = space.problem
    for a in range(k):
        if subset.loaded[a] != subset.columns[a]:
            assign(subset.z[a], whole.z[subset.columns[a]])
            subset.loaded[a] = subset.columns[a]
    return Problem(subset.z[:k], whole.rows, whole.n, whole.family, whole.link, whole.firth)


@internal
def _iterate_cheaply(problem: Problem, subset: SubsetWork) -> float:
    """Newton steps that keep the curvature in `factor`. Returns the maximum, or NaN if they are too slow."""
    z = problem.z
    rows = subset.work.rows
    step = subset.work.vectors[SCORE]
    factor = subset.factor
    zero = as_int(0)
    k, n = z.shape
    last_gain = math.inf
    for _ in range(12):
        combine(z, k, subset.theta, rows[ETA], zero, n)
        value = logistic_rows(problem.rows[Y], problem.rows[W], rows[ETA], rows[V], rows[RESIDUAL], rows[HALF_MINUS_P])
        step[:] = 0.0
        add_products(z, k, rows[RESIDUAL], step, zero, n)
        for a in range(k):
            for b in range(a):
                step[a] -= factor[a, b] * step[b]
            step[a] *= factor[a, a]
        gain = dot(step, step)
        if not gain < 0.2 * last_gain:
            break
        _back_substitute(factor, k, step)
        add_multiple(subset.theta, 1.0, step)
        if gain < _TOLERANCE:
            return value + 0.5 * gain
        last_gain = gain
    return math.nan


@inlined
def _maximise(space: Space, problem: Problem, subset: SubsetWork) -> tuple[int, float]:
    theta, free = subset.theta, subset.z[:0]
    value = _iterate_cheaply(problem, subset) if problem.link == LOGIT else math.nan
    if not math.isnan(value):
        return CONVERGED, value
    for _ in range(2):
        status, value = climb(problem, subset.work, theta, free, _TOLERANCE, -math.inf, free, as_bool(True))
        if status != FAILED:
            break
        theta[:] = 0.0
        theta[0] = space.level
    return status, value


@inlined
def _marginal_effect(space: Space, problem: Problem, subset: SubsetWork) -> tuple[float, float]:
    """The mean difference between exposure 1 and 0, or the mean slope, with its delta-method variance."""
    work = subset.work
    k = problem.z.shape[0]
    climb(problem, work, subset.theta, subset.z[:0], FOR_ESTIMATES, -math.inf, subset.z[:0], as_bool(True))
    exposure, beta, slopes = problem.z[k - 1], subset.theta[k - 1], work.rows[SPARE]
    effect = own = 0.0
    slopes[:] = 0.0
    for i in range(problem.n):
        eta = work.rows[ETA, i]
        share = problem.rows[W, i] / space.size
        if space.binary_exposure:
            low, _, low_slope, _ = inverse_link(problem.link, eta - beta * exposure[i])
            high, _, high_slope, _ = inverse_link(problem.link, eta + beta * (1.0 - exposure[i]))
            effect += share * (high - low)
            slopes[i] = share * (high_slope - low_slope)
            own += share * high_slope - slopes[i] * exposure[i]
        else:
            _, _, slope, second_derivative = inverse_link(problem.link, eta)
            effect += share * beta * slope
            slopes[i] = share * beta * second_derivative
            own += share * slope
    gradient, whitened = work.vectors[TEMPORARY], work.vectors[WHITENED]
    gradient[:] = 0.0
    add_products(problem.z, k, slopes, gradient, as_int(0), slopes.size)
    gradient[k - 1] += own
    multiply(work.squares[ROOT], k, gradient, whitened)
    return effect, dot(whitened, whitened)


@kernel
def fit_model(space: Space, included: Bools, subset: SubsetWork, with_effect: bool, out: Floats) -> int:
    """Fill `out` with LOGLIK ... STATUS, and return the rank; `subset` keeps the columns and their theta."""
    p = space.problem.z.shape[0]
    k, residual = _factorise(space, included, subset)
    allow_interrupt(k * k * k + 10 * subset.z.shape[1] * (k + LINK_OPERATIONS))
    theta = subset.theta
    theta[:] = 0.0
    assign(theta[:k], subset.factor[k])
    _back_substitute(subset.factor, k, theta)
    with_effect = with_effect and space.starts[-1] < p
    out[RANK] = k
    out[STATUS] = CONVERGED
    out[EFFECT] = math.nan
    out[EFFECT_VARIANCE] = math.nan
    with_effect = with_effect and subset.columns[k - 1] == p - 1  # unless the exposure is aliased
    if space.problem.family == GAUSSIAN:
        out[LOGLIK] = -0.5 * space.size * math.log(residual)
        if with_effect:
            out[EFFECT] = theta[k - 1]
            out[EFFECT_VARIANCE] = residual / (space.size - k) * subset.factor[k - 1, k - 1] ** 2
        return k
    problem = _load(space, subset, k)
    out[STATUS], out[LOGLIK] = _maximise(space, problem, subset)
    if with_effect:
        out[EFFECT], out[EFFECT_VARIANCE] = _marginal_effect(space, problem, subset)
    return k


@kernel
def average_predictions(space: Space, models: Bools, weights: Floats) -> tuple[Floats, int]:
    """Fit `models`, and average their predictions under each column of `weights`.

    Returns (columns, settings, padded n), where the settings are exposure 0 and 1 for an outcome model; and the
    number of fits that failed.
    """
    whole = space.problem
    subset = new_subset_work(space)
    zero = as_int(0)
    p, n = whole.z.shape
    settings = 2 if space.starts[-1] < p else 1
    averages = np.zeros((weights.shape[1], settings, n))
    thetas = np.zeros((weights.shape[1], p))
    found = np.empty(5)
    rows = subset.work.rows
    failed = 0
    for model in range(models.shape[0]):
        k = fit_model(space, models[model], subset, as_bool(False), found)
        failed += found[STATUS] == FAILED or (settings == 2 and subset.columns[k - 1] != p - 1)
        if whole.family == GAUSSIAN:  # linear predictions can be made once, from the averaged coefficients
            for a in range(k):
                for c in range(weights.shape[1]):
                    thetas[c, subset.columns[a]] += weights[model, c] * subset.theta[a]
            continue
        combine(subset.z, k + 1 - settings, subset.theta, rows[ETA], zero, n)
        for setting in range(settings):
            eta = rows[ETA]
            mean = rows[SPARE]
            shift = setting * subset.theta[k - 1]
            if whole.link == LOGIT:
                for i in range(n):
                    mean[i] = expit(eta[i] + shift)
            else:
                for i in range(n):
                    mean[i] = math.exp(eta[i] + shift)
            for c in range(weights.shape[1]):
                if weights[model, c] > 0.0:
                    add_multiple(averages[c, setting], weights[model, c], mean)
    for c in range(weights.shape[1] if whole.family == GAUSSIAN else 0):
        for setting in range(settings):
            combine(whole.z, p + 1 - settings, thetas[c], averages[c, setting], zero, n)
            for i in range(n):
                averages[c, setting, i] += setting * thetas[c, p - 1]
    return averages, failed
