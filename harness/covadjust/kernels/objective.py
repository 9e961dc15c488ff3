"""The function that every fit maximises, with its gradient and information.

With the linear predictor eta = theta'z + offset, the working weights v and the information I = z diag(v) z',

    objective(theta) = log L(theta) + 1/2 log det I(theta).

The log-likelihood is at dispersion 1 and up to a constant. The second term is Firth's penalty, and is there only for
his method. Its gradient is z (h (1/2 - p)), where h = v z' inv(I) z is each row's leverage and p its fitted risk.
"""

import math
from typing import Any, NamedTuple

from covadjust.arrays import Floats
from covadjust.kernels.compile import as_int, by_problem, inlined, internal, kernel
from covadjust.kernels.families import BINOMIAL, LOGIT, POISSON, general_rows, logistic_rows
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.linalg import (
    CHUNK,
    add_gram,
    add_multiple,
    add_products,
    aligned_zeros,
    clear,
    combine,
    inverse_root,
    mirror,
    squared_norms,
)


class Problem(NamedTuple):
    """A model and its data. Padding has weight zero."""

    z: Floats  # (p, padded n)
    rows: Floats  # (3, padded n): Y, W, OFFSET
    n: int
    family: int
    link: int
    firth: bool


class FirthProblem(Problem):
    """A logistic problem with the penalty. Only for this class is the search for other maxima compiled."""


class Work(NamedTuple):
    """What the last evaluation left, and room to work in."""

    rows: Floats  # ETA ... SPARE
    vectors: Floats  # SCORE ... SCALARS
    squares: Floats  # INFO ... HESSIAN_ROOT
    scratch: Floats


Z, FIRTH = Problem._fields.index("z"), Problem._fields.index("firth")  # for `with_field`
Y, W, OFFSET = range(3)

# Work.rows has a value for each observation.
ETA = 0  # the linear predictor
V = 1  # the working weight
RESIDUAL = 2  # the derivative of the log-likelihood with respect to eta
HALF_MINUS_P = 3  # 1/2 - p, in a logistic model
VARIANCE = 4  # z' inv(I) z, the variance of eta; V times this is the leverage
SPARE = 5

# Work.vectors has a value for each column. The optimiser owns those after the first two.
SCORE = 0  # the gradient of the whole objective
PENALTY_SCORE = 1  # the penalty's part of it
STEP = 2
TRIAL = 3  # a point that is being tried
LAST_PENALTY_SCORE = 4  # before the last step
WHITENED = 5  # a vector times a root, so that its length is in standard errors
TEMPORARY = 6
AXIS = 7  # a constraint, whitened
SCALARS = 8  # the single numbers below

# Work.squares. Hessians are stored with their sign changed, and a root is an `inverse_root`.
INFO = 0
ROOT = 1  # of INFO
PENALTY_HESSIAN = 2  # an estimate, unless `exact_penalty_hessian` has set it
HESSIAN = 3  # INFO + PENALTY_HESSIAN
HESSIAN_ROOT = 4

# Work.vectors[SCALARS].
UNIT = 0  # the change in the objective that counts as 1 in tolerances
CONDITION = 1  # what `inverse_root` returned for INFO
MOVED = 2  # 1 if STEP led to the next start from a point with LAST_PENALTY_SCORE, which gives a secant
MOVE = 3  # the step along AXIS

LINK_OPERATIONS = 100  # about what a row's link and deviance cost, for `allow_interrupt`


@kernel
def work_arrays(p: int, n: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The fields of a `Work`, for problems of n observations and at most p columns."""
    rows = aligned_zeros(as_int(6), n)
    vectors = aligned_zeros(as_int(SCALARS + 1), p + 2)
    squares = aligned_zeros(5 * (p + 3), p + 2)
    scratch = aligned_zeros(as_int(3), min(n, CHUNK))
    return rows, vectors, squares.reshape(5, p + 3, squares.shape[1]), scratch


@inlined
def make_work(p: int, n: int) -> Work:
    """For kernels. Python builds its own from `work_arrays`."""
    rows, vectors, squares, scratch = work_arrays(p, n)
    return Work(rows, vectors, squares, scratch)


@internal
def set_unit(problem: Any, work: Work, weight: float, pearson: float, size: float) -> None:
    """Set UNIT, from the sums of the prior weights, of Pearson's terms and of v eta^2."""
    counts = problem.family == BINOMIAL or problem.family == POISSON
    if problem.firth:
        unit = 1.0
    elif counts:
        unit = min(weight / problem.n, 1.0)
    else:
        unit = pearson / problem.n  # about the dispersion
    work.vectors[SCALARS, UNIT] = unit + 1e-11 * size / problem.n  # the second term is the floor that rounding sets


@kernel
def logistic_score(problem: Problem, work: Work, theta: Floats) -> float:
    """The log-likelihood of a logistic model, without any penalty. Sets its SCORE, in one pass over the design."""
    z = problem.z
    eta = work.rows[ETA]
    residual = work.rows[RESIDUAL]
    score = work.vectors[SCORE]
    p, n = z.shape
    value = 0.0
    score[:] = 0.0
    for low in range(0, n, CHUNK):
        high = min(low + CHUNK, n)
        combine(z, p, theta, eta, low, high)
        add_multiple(eta[low:high], 1.0, problem.rows[OFFSET, low:high])
        y, w = problem.rows[Y, low:high], problem.rows[W, low:high]
        v, half_minus_p = work.rows[V, low:high], work.rows[HALF_MINUS_P, low:high]
        value += logistic_rows(y, w, eta[low:high], v, residual[low:high], half_minus_p)
        add_products(z, p, residual, score, low, high)
        allow_interrupt((high - low) * (p + LINK_OPERATIONS))
    return value


@by_problem
@kernel
def evaluate(problem: Problem, work: Work, theta: Floats, observed: bool) -> float:
    """The objective, or minus infinity where it is undefined. Fills `work`.

    The information is the observed one if `observed` and if that is positive definite.
    """
    z = problem.z
    y = problem.rows[Y]
    w = problem.rows[W]
    offset = problem.rows[OFFSET]
    eta = work.rows[ETA]
    v = work.rows[V]
    residual = work.rows[RESIDUAL]
    half_minus_p = work.rows[HALF_MINUS_P]
    score, scalars = work.vectors[SCORE], work.vectors[SCALARS]
    info, root = work.squares[INFO], work.squares[ROOT]
    p, n = z.shape
    logistic = problem.link == LOGIT
    while True:
        value = pearson = weight = size = 0.0
        score[:] = 0.0
        clear(info, p + 2)
        for low in range(0, n, CHUNK):
            high = min(low + CHUNK, n)
            combine(z, p, theta, eta, low, high)
            ys, ws, etas = y[low:high], w[low:high], eta[low:high]
            vs, residuals = v[low:high], residual[low:high]
            add_multiple(etas, 1.0, offset[low:high])
            if logistic:
                value += logistic_rows(ys, ws, etas, vs, residuals, half_minus_p[low:high])
            else:
                part = general_rows(problem.family, problem.link, observed, ys, ws, etas, vs, residuals)
                value += part[0]
                pearson += part[1]
            for i in range(high - low):
                weight += ws[i]
                size += abs(vs[i]) * etas[i] * etas[i]
            add_products(z, p, residual, score, low, high)
            add_gram(z, p, v, info, work.scratch, low, high)
            allow_interrupt((high - low) * (p * p + LINK_OPERATIONS))
        if not math.isfinite(value):
            return -math.inf
        mirror(info, p)
        scalars[CONDITION] = inverse_root(info, p, root)
        if scalars[CONDITION] > 1e-8 or logistic or not observed:
            break
        observed = False
    if scalars[CONDITION] == 0.0:
        return -math.inf
    set_unit(problem, work, weight, pearson, size)
    if problem.firth:
        variance = work.rows[VARIANCE]
        spare = work.rows[SPARE]
        penalty_score = work.vectors[PENALTY_SCORE]
        penalty_score[:] = 0.0
        for low in range(0, n, CHUNK):
            high = min(low + CHUNK, n)
            squared_norms(z, p, root, variance, low, high)
            vs = v[low:high]
            variances = variance[low:high]
            half_minus_ps = half_minus_p[low:high]
            out = spare[low:high]
            for i in range(high - low):
                out[i] = vs[i] * variances[i] * half_minus_ps[i]
            add_products(z, p, spare, penalty_score, low, high)
            allow_interrupt((high - low) * p * p)
        add_multiple(score, 1.0, penalty_score)
        for j in range(p):
            value -= math.log(root[j, j])
    return value
