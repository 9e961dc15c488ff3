"""The two experiments of Luijken et al. (2022), section 4. Estimands are the logs of the cOR and the mRR."""

import math
from functools import cache, lru_cache, partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.formula.design import Design
from covadjust.formula.plain import design_from_arrays
from covadjust.inference.standardized import standardized_means
from covadjust.models.estimation import estimate
from covadjust.models.family import LOGISTIC
from covadjust.models.likelihood import Likelihood
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.models.penalized import FlicFit
from covadjust.models.response import Response
from covadjust.simulation.scenarios import Scenario, grid
from covadjust.simulation.study import Study
from covadjust.stepwise.candidates import Rule
from covadjust.stepwise.paths import Procedure, full_candidate
from covadjust.study.levels import Level

_STRENGTHS = np.log([1, 1.05, 1.2])
_CORRELATION, _FIXED, _IN_A_SET = 0.3, 12, 3
_EXPOSURE = "x1"  # the design is the intercept, the exposure, then the covariates
_ELIMINATION = Procedure(Rule(alpha=0.157), frozenset([_EXPOSURE]), {})

# A mixture is four sets of covariates. A set is two digits, which place its effects on the exposure and on the
# outcome among _STRENGTHS: "20" is a strong instrument, and "00" noise.
MIXTURES = [" ".join(sets) for sets in combinations_with_replacement([a + y for a in "012" for y in "012"], 4)]


class LogOddsRatios(NamedTuple):
    """Log odds ratios of standard normal covariates, and the outcome's other coefficients."""

    on_exposure: Floats
    on_outcome: Floats
    intercept: float
    effect: float


@cache
def _nodes() -> tuple[Floats, Floats]:
    """Gauss-Hermite's, for a standard normal."""
    points, weights = np.polynomial.hermite_e.hermegauss(80)
    return points, weights / weights.sum()


def _covariance(first: Floats, second: Floats) -> float:
    """Of two sums of the covariates."""
    return float((1 - _CORRELATION) * first @ second + _CORRELATION * first.sum() * second.sum())


@lru_cache(maxsize=8)
def mechanism(mixture: str, odds_ratio: float, event_fraction: float) -> LogOddsRatios:
    """With the intercept that gives the event fraction. The two linear predictors are jointly normal."""
    from scipy.optimize import brentq

    sets = np.repeat([[int(digit) for digit in pair] for pair in mixture.split()], _IN_A_SET, axis=0)
    a, y = _STRENGTHS[np.vstack([np.ones((_FIXED, 2), dtype=int), sets]).T]
    z, weights = _nodes()
    spread = math.sqrt(_covariance(y, y))
    effect = math.log(odds_ratio)
    shared = _covariance(a, y) / spread
    exposed = expit(shared * z[:, None] + math.sqrt(max(_covariance(a, a) - shared**2, 0)) * z) @ weights

    def excess(intercept: float) -> float:
        eta = intercept + spread * z
        return weights @ (exposed * expit(eta + effect) + (1 - exposed) * expit(eta)) - event_fraction

    centre = logit(event_fraction)
    return LogOddsRatios(a, y, brentq(excess, centre - 10, centre + 10, xtol=1e-13), effect)


def _mechanism_of(scenario: Scenario) -> LogOddsRatios:
    return mechanism(scenario["mixture"], scenario["odds_ratio"], scenario["event_fraction"])


def _truth(scenario: Scenario) -> dict[str, float]:
    _, y, intercept, effect = _mechanism_of(scenario)
    z, weights = _nodes()
    eta = intercept + math.sqrt(_covariance(y, y)) * z
    return {"log_cOR": effect, "log_mRR": math.log(weights @ expit(eta + effect) / (weights @ expit(eta)))}


def _draw(n: int, model: LogOddsRatios, correlation: float, rng: Generator) -> Design:
    x = np.ones((2 + len(model.on_exposure), n))
    rng.standard_normal(out=x[1:])
    covariates = x[2:]
    if correlation:  # the exposure's row lends the part that they share
        covariates *= math.sqrt(1 - correlation)
        covariates += math.sqrt(correlation) * x[1]
    x[1] = rng.random(n) < expit(model.on_exposure @ covariates)
    y = rng.random(n) < expit(model.intercept + model.effect * x[1] + model.on_outcome @ covariates)
    return design_from_arrays(y, x.T)


def _first(scenario: Scenario, rng: Generator) -> Design:
    model = LogOddsRatios(
        np.array([scenario["on_exposure"]]), np.array([scenario["on_outcome"]]), scenario["intercept"], 0
    )
    return _draw(scenario["n"], model, 0, rng)


def _second(scenario: Scenario, rng: Generator) -> Design:
    return _draw(scenario["n"], _mechanism_of(scenario), _CORRELATION, rng)


def _flic(design: Design, response: Response) -> FlicFit:
    likelihood = Likelihood(design.matrix, response.y, response.weights, None, LOGISTIC, firth=True)
    if not likelihood.full_rank:
        raise InputError("The exposure is constant, or there are too few rows for the covariates.")
    return FlicFit(design, response, estimate("flic", likelihood))


def _effects(fit: FlicFit, levels: list[Level]) -> dict[str, Any]:
    """The cOR with its Wald error. The mRR has none: the paper's interval for it is the bootstrap's."""
    fitted = FittedRegression(Regression.of_fit(fit, levels), fit.solution)
    unexposed, exposed = standardized_means(fitted, fit.response.weights)
    factor = fit.cov_factor[:, 1]
    return {"log_cOR": (fit.coefficients[1], math.sqrt(factor @ factor)), "log_mRR": math.log(exposed / unexposed)}


def _models(eliminate: bool, design: Design, rng: Generator) -> dict[str, dict[str, Any]]:
    """The full model, the one without covariates, and that after backward elimination."""
    a = design.matrix[:, 1]
    response = Response(np.asarray(design.response), np.ones(design.size))
    levels = [Level(str(value), a == value, np.array([1]), value - a[:, None], 0.0) for value in (0, 1)]
    full = _flic(design, response)
    fits = {"full": full, "omit": _flic(design.subset([_EXPOSURE]), response)}
    if eliminate:
        columns = _ELIMINATION.run(full_candidate(design, full.solution))[1]
        fits["selected"] = _flic(design.subset(design.names[j] for j in columns[1:]), response)
    return {name: _effects(fit, levels) for name, fit in fits.items()}


def experiment_1() -> Study:
    """One covariate, always included or always omitted, and no effect. About 50% or 20% have the event."""
    strengths = [k / 10 for k in range(6)]
    return Study(
        "luijken-1",
        grid(n=[60, 120], intercept=[0.0, -1.65], on_outcome=strengths, on_exposure=strengths),
        _first,
        {("full", "omit"): partial(_models, False)},
        truth={"log_cOR": 0, "log_mRR": 0},
        reps=10_000,
        chunk=2500,
    )


def experiment_2() -> Study:
    """Twenty-four covariates: the full model against backward elimination, and against no adjustment."""
    rows = grid(odds_ratio=[1.0, 1.5], event_fraction=[0.2, 0.03], events=[50, 200])
    return Study(
        "luijken-2",
        [
            {**row, "n": round(row["events"] / row["event_fraction"]), "mixture": mixture}
            for row in rows
            for mixture in MIXTURES
        ],
        _second,
        {("full", "selected", "omit"): partial(_models, True)},
        _truth,
        chunk=500,
    )
