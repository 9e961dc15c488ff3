"""The function that every fit maximises, with its gradient and information.

With eta = theta'z + offset and I = z diag(v) z', it is the log-likelihood (up to a constant, at
dispersion 1), plus 1/2 log det I for Firth's method.
"""

import math
from typing import NamedTuple

from covadjust.arrays import Floats
from covadjust.kernels.compile import as_int, kernel
from covadjust.kernels.families import BINOMIAL, LOGIT, POISSON, general_rows, logistic_rows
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


class Work(NamedTuple):
    """What the last evaluation left, and room to work in."""

    rows: Floats  # ETA ... SPARE
    vectors: Floats  # SCORE ... NOTES
    squares: Floats  # INFO ... CURVED_ROOT
    scratch: Floats


Y, W, OFFSET = range(3)
# Linear predictor, information weight, score, 1/2 - p, and z' inv(I) z. The leverage is V * VARIANCE.
ETA, V, RESIDUAL, TILT, VARIANCE, SPARE = range(6)
# SCORE is the whole gradient and PULL the penalty's part of it. The others belong to the optimiser.
SCORE, PULL, STEP, TRIAL, LAST_PULL, WHITE, TEMPORARY, NOTES = range(8)
# BEND estimates minus the penalty's Hessian, CURVED is INFO + BEND, and a ROOT is an `inverse_root`.
INFO, ROOT, BEND, CURVED, CURVED_ROOT = range(5)
# In NOTES: the size of a change in the objective that counts as 1; `inverse_root`'s measure; and whether
# STEP led to the next climb's start, from a point with LAST_PULL.
UNIT, CONDITION, MOVED = range(3)


@kernel
def make_work(p: int, n: int) -> Work:
    """Room for problems of n observations and at most p columns."""
    squares = aligned_zeros(5 * (p + 3), p + 2)
    return Work(
        aligned_zeros(as_int(6), n),
        aligned_zeros(as_int(8), p + 2),
        squares.reshape(5, p + 3, squares.shape[1]),
        aligned_zeros(as_int(3), min(n, CHUNK)),
    )


@kernel
def evaluate(problem: Problem, work: Work, theta: Floats, observed: bool) -> float:
    """The objective, or minus infinity where it is undefined. Fills `work`.

    The information is the observed one if `observed` and if that is positive definite.
    """
    z, y, w, offset = problem.z, problem.rows[Y], problem.rows[W], problem.rows[OFFSET]
    eta, v, residual, tilt = work.rows[ETA], work.rows[V], work.rows[RESIDUAL], work.rows[TILT]
    score, notes = work.vectors[SCORE], work.vectors[NOTES]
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
                value += logistic_rows(ys, ws, etas, vs, residuals, tilt[low:high])
            else:
                part = general_rows(problem.family, problem.link, observed, ys, ws, etas, vs, residuals)
                value += part[0]
                pearson += part[1]
            for i in range(high - low):
                weight += ws[i]
                size += abs(vs[i]) * etas[i] * etas[i]
            add_products(z, p, residual, score, low, high)
            add_gram(z, p, v, info, work.scratch, low, high)
        if not math.isfinite(value):
            return -math.inf
        mirror(info, p)
        notes[CONDITION] = inverse_root(info, p, root)
        if notes[CONDITION] > 1e-8 or logistic or not observed:
            break
        observed = False
    if notes[CONDITION] == 0.0:
        return -math.inf
    counts = problem.family == BINOMIAL or problem.family == POISSON
    unit = 1.0 if problem.firth else min(weight / problem.n, 1.0) if counts else pearson / problem.n
    notes[UNIT] = unit + 1e-11 * size / problem.n  # the second term is the floor that rounding sets
    if problem.firth:
        variance, spare, pull = work.rows[VARIANCE], work.rows[SPARE], work.vectors[PULL]
        pull[:] = 0.0
        for low in range(0, n, CHUNK):
            high = min(low + CHUNK, n)
            squared_norms(z, p, root, variance, low, high)
            vs, variances, tilts, out = v[low:high], variance[low:high], tilt[low:high], spare[low:high]
            for i in range(high - low):
                out[i] = vs[i] * variances[i] * tilts[i]
            add_products(z, p, spare, pull, low, high)
        add_multiple(score, 1.0, pull)
        for j in range(p):
            value -= math.log(root[j, j])
    return value
