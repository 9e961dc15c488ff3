"""The linked Bayesian bootstrap of a regression on the propensity score (Stephens, Nobre, Moodie and Schmidt 2023).

A draw gives the rows Dirichlet weights, and uses the same ones to fit the score, fit the outcome and standardise.
"""

import math

import numpy as np
from numpy.random import Generator

from covadjust.arrays import Floats
from covadjust.kernels.bayes.density import fill_spline
from covadjust.kernels.compile import as_bool, as_int, internal, kernel
from covadjust.kernels.elementary import expit
from covadjust.kernels.families import LOGIT
from covadjust.kernels.linalg import assign, combine
from covadjust.kernels.newton import FAILED, climb
from covadjust.kernels.objective import CONDITION, ETA, SCALARS, Problem, W, Work, make_work

# The rows of the outcome's design: its main effects, then the exposure times the spline.
ONE, G2, G3, EXPOSURE, EXPOSURE_G2, EXPOSURE_G3 = range(6)
MAIN_EFFECTS, ALL_EFFECTS = 4, 6
_TOLERANCE = 1e-3  # the squared length of the last Newton step, in standard errors; what it leaves is its square
_ATTEMPTS = 20


@internal
def _fit(problem: Problem, work: Work, theta: Floats, least_condition: float) -> bool:
    """From `theta` as it is. A failure leaves it at zero, for the next attempt."""
    none = problem.z[:0]
    status, _ = climb(problem, work, theta, none, _TOLERANCE, -math.inf, none, as_bool(False))
    if status == FAILED or work.vectors[SCALARS, CONDITION] < least_condition:
        theta[:] = 0.0
        return False
    return True


@internal
def _standardised_mean(outcome: Problem, theta: Floats, arm: float) -> float:
    """With everyone in one arm. `theta` is zero beyond the model's own columns."""
    level = theta[ONE] + arm * theta[EXPOSURE]
    on_g2 = theta[G2] + arm * theta[EXPOSURE_G2]
    on_g3 = theta[G3] + arm * theta[EXPOSURE_G3]
    g2, g3, weights = outcome.z[G2], outcome.z[G3], outcome.rows[W]
    is_logistic = outcome.link == LOGIT
    total = weight = 0.0
    for i in range(outcome.n):
        eta = level + on_g2 * g2[i] + on_g3 * g3[i]
        total += weights[i] * (expit(eta) if is_logistic else eta)
        weight += weights[i]
    return total / weight


@kernel
def draw_linked(
    random: Generator,
    exposure: Problem,
    start: Floats,
    outcome: Problem,
    knots: Floats,
    by_arm: bool,
    least_condition: float,
    out: Floats,
) -> None:
    """Fill each row of `out`: the score's theta, the outcome's main effects if it is binary, and the two means.

    It overwrites the weights of both problems, and the spline in the outcome's design, which has all six rows.
    New weights are drawn if a fit fails, or if the model `by_arm` is conditioned worse than `least_condition`, by
    `inverse_root`'s measure. A draw is NaN if fit after fit fails.
    """
    p, n = exposure.z.shape[0], exposure.n
    z = outcome.z
    main_model = Problem(z[:MAIN_EFFECTS], outcome.rows, n, outcome.family, outcome.link, outcome.firth)
    score_work = make_work(p, n)
    outcome_work = make_work(z.shape[0], n)
    gamma = np.zeros(score_work.vectors.shape[1])
    main_effects, interacted = np.zeros(outcome_work.vectors.shape[1]), np.zeros(outcome_work.vectors.shape[1])
    log_odds = score_work.rows[ETA]
    for draw in range(out.shape[0]):
        out[draw] = math.nan
        for _ in range(_ATTEMPTS):
            for i in range(n):
                exposure.rows[W, i] = outcome.rows[W, i] = random.standard_exponential()
            assign(gamma[:p], start)
            if not _fit(exposure, score_work, gamma, 0.0):
                continue
            combine(exposure.z, p, gamma, log_odds, as_int(0), log_odds.size)
            fill_spline(log_odds[:n], knots, z[G2], z[G3])
            for i in range(n):
                z[EXPOSURE_G2, i] = z[EXPOSURE, i] * z[G2, i]
                z[EXPOSURE_G3, i] = z[EXPOSURE, i] * z[G3, i]
            if (outcome.link == LOGIT or not by_arm) and not _fit(main_model, outcome_work, main_effects, 0.0):
                continue
            if by_arm and not _fit(outcome, outcome_work, interacted, least_condition):
                continue
            assign(out[draw, :p], gamma)
            assign(out[draw, p : p + MAIN_EFFECTS], main_effects)
            for arm in range(2):
                mean = _standardised_mean(outcome, interacted if by_arm else main_effects, float(arm))
                out[draw, p + MAIN_EFFECTS + arm] = mean
            break
