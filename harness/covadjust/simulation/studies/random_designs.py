"""Designs drawn at random, each with its data and its exact average treatment effect.

A design has a finite population of covariates, from which a data set draws its rows with replacement. The exposure
follows a logistic model in them. Clusters act through a Gaussian copula, which changes neither marginal model.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import expit, gammaincinv, ndtr

from covadjust.arrays import Floats, Ints
from covadjust.data.examples import load_nhefs
from covadjust.simulation.scenarios import Scenario

OUTCOMES = ("normal", "skewed", "cost", "binary", "count")
_FEWEST_EXPOSED = 10  # expected; with fewer, many data sets would have no arm to compare
_POPULATION = 5000
_NHEFS_COLUMNS = ["age", "wt71", "smokeintensity", "smokeyrs", "ht", "sex", "race", "education", "exercise", "active"]


def _uniform(rng: Generator, low: float, high: float) -> float:
    return round(low + (high - low) * rng.random(), 2)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return round(low * (high / low) ** rng.random(), 3)


def _half_the_time(rng: Generator, value: float, otherwise: float = 0.0) -> float:
    return value if rng.random() < 0.5 else otherwise


def draw_design(number: int) -> Scenario:
    """The design with this number. Effects are in error sds for an additive outcome, and otherwise halved, as logs."""
    rng = np.random.default_rng([2027, number])
    n, exposed = 0, 0.0
    while n * exposed < _FEWEST_EXPOSED:
        n = round(_log_uniform(rng, 50, 5000))
        exposed = _log_uniform(rng, 0.03, 0.5)
    outcome = OUTCOMES[number % len(OUTCOMES)] if number % 6 else "binary"
    most_covariates = min(10, int(n * exposed / 4))
    clusters = int(_log_uniform(rng, 10, min(100, n / 3))) if rng.random() < 0.25 else 0
    shapes = {
        "normal": _half_the_time(rng, _log_uniform(rng, 0.5, 2), otherwise=1.0),  # the exposed arm's sd
        "skewed": _uniform(rng, 1, 3),  # the errors' skewness
        "cost": _uniform(rng, 0.5, 1),  # the sd of the logarithm
        "binary": _log_uniform(rng, 0.02, 0.4),  # the risk without exposure
        "count": _uniform(rng, 0, 1),  # the sd of a log-normal frailty
    }
    return {
        "design": number,
        "outcome": outcome,
        "n": n,
        "exposed": exposed,
        "source": ("normal", "mixed", "nhefs")[int(3 * rng.random())],
        "covariates": 2 + int((most_covariates - 1) * rng.random()),
        "confounding": _uniform(rng, 0.2, 1),  # the sd of the log odds of exposure
        "prognosis": _uniform(rng, 0.3, 2),  # the sd of the covariates' part in the outcome
        "effect": 0.0 if rng.random() < 0.25 else _uniform(rng, -1.4, 1.4),
        "modification": _half_the_time(rng, _uniform(rng, 0.3, 1)),  # for one sd of the first covariate
        "shape": shapes[outcome],
        "clusters": clusters,
        "exposure_correlation": _uniform(rng, 0, 0.5) if clusters else 0.0,  # within a cluster, on the latent scale
        "outcome_correlation": _uniform(rng, 0.02, 0.2) if clusters else 0.0,
    }


@cache
def _nhefs() -> Floats:
    return load_nhefs()[_NHEFS_COLUMNS].astype(float).to_numpy()


def _covariates(source: str, count: int, rng: Generator) -> Floats:
    if source == "nhefs":
        return _nhefs()[:, np.argsort(rng.random(len(_NHEFS_COLUMNS)))[:count]]
    shared = rng.normal(size=(_POPULATION, 1))
    x = math.sqrt(0.2) * shared + math.sqrt(0.8) * rng.normal(size=(_POPULATION, count))
    if source == "mixed":  # by turns skewed, binary and normal
        x[:, 0::3] = np.exp(0.4 * x[:, 0::3])
        x[:, 1::3] = x[:, 1::3] > 0.5
    return x


def _standardised(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _intercept_for(share: float, log_odds: Floats) -> float:
    return brentq(lambda intercept: expit(intercept + log_odds).mean() - share, -30, 30, xtol=1e-14)


@dataclass(frozen=True, eq=False)
class Mechanism:
    """For each member of a design's population: covariates, propensity score, and mean outcome in both arms."""

    x: Floats
    scores: Floats
    means: Floats  # (2, members)

    @cached_property
    def effect(self) -> float:
        """The average treatment effect."""
        return float(np.mean(self.means[1] - self.means[0]))


@lru_cache(maxsize=4)
def _mechanism(items: tuple[tuple[str, object], ...]) -> Mechanism:
    design: Scenario = dict(items)
    rng = np.random.default_rng([2028, design["design"]])
    x = _covariates(design["source"], design["covariates"], rng)
    scaled = _standardised(x)
    on_exposure, own = rng.normal(size=(2, x.shape[1]))
    on_outcome = own + rng.uniform(-1.5, 1.5) * on_exposure  # so that the two are related, either way
    log_odds = design["confounding"] * _standardised(scaled @ on_exposure)
    scores = expit(_intercept_for(design["exposed"], log_odds) + log_odds)

    unexposed = design["prognosis"] * _standardised(scaled @ on_outcome)
    eta = np.array([unexposed, unexposed + design["effect"] + design["modification"] * scaled[:, 0]])
    if design["outcome"] == "binary":
        return Mechanism(x, scores, expit(_intercept_for(design["shape"], eta[0] / 2) + eta / 2))
    if design["outcome"] in ("cost", "count"):
        return Mechanism(x, scores, np.exp(rng.uniform(-1, 1.5) + eta / 2))
    return Mechanism(x, scores, eta)


def mechanism(design: Scenario) -> Mechanism:
    """Of a design."""
    return _mechanism(tuple(design.items()))


def draw_outcomes(design: Scenario, means: Floats, exposed: Floats, latent: Floats, rng: Generator) -> Floats:
    """With these means, from standard normal `latent` errors."""
    shape = design["shape"]
    match design["outcome"]:
        case "normal":
            return means + latent * np.where(exposed, shape, 1)
        case "skewed":
            gamma_shape = 4 / shape**2
            return means + (gammaincinv(gamma_shape, ndtr(latent)) - gamma_shape) / math.sqrt(gamma_shape)
        case "binary":
            return (ndtr(latent) < means).astype(float)
    log_normal = means * np.exp(shape * latent - shape**2 / 2)
    return log_normal if design["outcome"] == "cost" else rng.poisson(log_normal).astype(float)


class SimulatedData(NamedTuple):
    """A data set, what its analyst knows, and where it came from."""

    data: pd.DataFrame  # the covariates, the exposure `a`, the outcome `y` and any clusters
    covariates: list[str]
    family: str
    cluster: str | None
    design: Scenario
    members: Ints  # of the design's population, one for each row


def correlated(shared: Floats, own: Floats, correlation: float) -> Floats:
    """Standard normal, from two such parts, with that correlation between the rows that have one `shared` part."""
    return math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own


def generate(design: Scenario, rng: Generator) -> SimulatedData:
    """One data set of a design."""
    population, n = mechanism(design), design["n"]
    members: Ints = rng.integers(0, len(population.x), (n,))
    sites = rng.integers(max(design["clusters"], 1), size=n)  # so their sizes vary

    def latent(correlation: float) -> Floats:
        shared = rng.normal(size=sites.max() + 1)[sites]
        return correlated(shared, rng.normal(size=(n,)), correlation)

    exposed = (ndtr(latent(design["exposure_correlation"])) < population.scores[members]).astype(int)
    y = draw_outcomes(design, population.means[exposed, members], exposed, latent(design["outcome_correlation"]), rng)
    covariates = [f"x{j + 1}" for j in range(design["covariates"])]
    columns = dict(zip(covariates, population.x[members].T, strict=True)) | {"a": exposed, "y": y}
    cluster = "site" if design["clusters"] else None
    if cluster:
        columns[cluster] = sites
    family = {"binary": "binomial", "count": "poisson"}.get(design["outcome"], "gaussian")
    return SimulatedData(pd.DataFrame(columns), covariates, family, cluster, design, members)
