"""Candidates for the study of random designs: three arms, doses, entropy, matching, learners, rates and subgroups."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, logit, ndtr, softmax

from covadjust.arrays import Bools, Floats
from covadjust.effects.aipw import aipw
from covadjust.effects.ipw import ipw
from covadjust.effects.match import match
from covadjust.effects.outcome_regression import standardize_data
from covadjust.effects.tmle import tmle
from covadjust.simulation.scenarios import Scenario
from covadjust.simulation.studies.candidate import Candidate, HasTable, Method, estimate_by
from covadjust.simulation.studies.random_designs import SimulatedData, correlated, draw_outcomes, mechanism

_ADDITIVE = ("normal", "skewed")
_ENOUGH_FOR_SUBGROUPS = 60  # exposed rows that are expected


def _latent(sample: SimulatedData, correlation: float, rng: Generator) -> Floats:
    """Standard normal, with that correlation within a cluster."""
    own = rng.normal(size=len(sample.data))
    if sample.cluster is None:
        return own
    sites = sample.data[sample.cluster].to_numpy()
    shared = rng.normal(size=int(sample.design["clusters"]))[sites]
    return correlated(shared, own, correlation)


def _with_outcomes(
    sample: SimulatedData, exposure: Any, means: Floats, is_exposed: Bools, rng: Generator
) -> SimulatedData:
    latent = _latent(sample, sample.design["outcome_correlation"], rng)
    y = draw_outcomes(sample.design, means, is_exposed * 1.0, latent, rng)
    return sample._replace(data=sample.data.assign(a=exposure, y=y))


def _three_arms(method: Method, sample: SimulatedData, rng: Generator) -> HasTable:
    """A third arm, which depends on the first covariate, has the means of the unexposed."""
    population, members = mechanism(sample.design), sample.members
    first = population.x[:, 0]
    third = sample.design["confounding"] * (first - first.mean()) / first.std() / 2 - 0.5
    scores = softmax([np.zeros(len(members)), logit(population.scores[members]), third[members]], axis=0)
    uniform = ndtr(_latent(sample, sample.design["exposure_correlation"], rng))
    arms = np.sum(uniform > scores.cumsum(axis=0)[:2], axis=0)
    means = population.means[(arms == 1).astype(int), members]
    return estimate_by(method, _with_outcomes(sample, pd.Categorical(arms, [0, 1, 2]), means, arms == 1, rng), rng)


def _dose(method: Method, sample: SimulatedData, rng: Generator) -> HasTable:
    """A dose around 0.5 with the sd 0.5. Those of 0 and 1 act as the two arms do, and others in line on the link."""
    design, population, members = sample.design, mechanism(sample.design), sample.members
    log_odds, correlation = logit(population.scores), design["confounding"] / 2
    predicted = correlation * (log_odds[members] - log_odds.mean()) / log_odds.std()
    dose = (1 + predicted + math.sqrt(1 - correlation**2) * _latent(sample, design["exposure_correlation"], rng)) / 2
    link, inverse = (logit, expit) if design["outcome"] == "binary" else (np.log, np.exp)
    if design["outcome"] in _ADDITIVE:
        link, inverse = np.asarray, np.asarray
    at_zero, at_one = link(population.means[:, members])
    means = inverse(at_zero + dose * (at_one - at_zero))
    return estimate_by(method, _with_outcomes(sample, dose, means, dose > 0.5, rng), rng, values=(0, 1))


def _rates(method: Method, sample: SimulatedData, rng: Generator) -> HasTable:
    """The design's means are rates, in follow-up of very uneven length."""
    exposed, years = sample.data["a"].to_numpy(), rng.exponential(size=len(sample.data)) + 0.01
    means = mechanism(sample.design).means[exposed, sample.members] * years
    counted = sample._replace(design={**sample.design, "outcome": "count"}, family="poisson")
    return estimate_by(method, _with_outcomes(counted, exposed, means, exposed == 1, rng), rng, person_time=years)


def _learned(method: Method, sample: SimulatedData, rng: Generator) -> HasTable:
    from sklearn.linear_model import LinearRegression, LogisticRegression

    scores = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    seed = int(rng.integers(2**32))
    return estimate_by(method, sample, rng, propensity=scores, outcome_model=LinearRegression(), seed=seed)


class _Interaction(NamedTuple):
    """A table that stands for a result."""

    table: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        return self.table


def _upper_half(design: Scenario) -> Bools:
    """Of the population, by the first covariate."""
    first = mechanism(design).x[:, 0]
    return first > first.mean()


def _interaction(sample: SimulatedData, rng: Generator) -> _Interaction:
    by_subgroup: Any = estimate_by(aipw, sample, rng, by=_upper_half(sample.design)[sample.members])
    return _Interaction(by_subgroup.interaction())


def _true_interaction(design: Scenario) -> float:
    effects, is_upper = np.diff(mechanism(design).means, axis=0)[0], _upper_half(design)
    return float(effects[is_upper].mean() - effects[~is_upper].mean())


def _effect_in_exposed(design: Scenario) -> float:
    population = mechanism(design)
    return float(np.average(population.means[1] - population.means[0], weights=population.scores))


def _is_additive(design: Scenario) -> bool:
    """Balanced means remove all confounding if the outcome is linear. For the ATT a logistic score also does."""
    return design["outcome"] in _ADDITIVE


def _has_positive_means(design: Scenario) -> bool:
    return not _is_additive(design)


def _has_one_slope(design: Scenario) -> bool:
    return design["outcome"] != "cost" and not design["modification"]


def _has_one_rate_ratio(design: Scenario) -> bool:
    return design["outcome"] in ("cost", "count") and not design["modification"]


def _has_room_for_subgroups(design: Scenario) -> bool:
    return design["n"] * design["exposed"] >= _ENOUGH_FOR_SUBGROUPS


_entropy = partial(ipw, propensity="entropy")
_candidate = partial(Candidate, reps=30)
CANDIDATES = {
    "ipw three arms": _candidate(partial(_three_arms, ipw), row="RD 1"),
    "tmle three arms": _candidate(partial(_three_arms, tmle), row="RD 1"),
    "entropy": Candidate(partial(estimate_by, _entropy), _is_additive, reps=60),
    "entropy ATT": _candidate(partial(estimate_by, _entropy, estimand="ATT"), truth=_effect_in_exposed),
    "effect dose": _candidate(partial(_dose, standardize_data), _has_one_slope),
    "ipw dose": _candidate(partial(_dose, ipw)),
    "entropy dose": _candidate(partial(_dose, _entropy), _is_additive),
    "match": Candidate(partial(estimate_by, match), truth=_effect_in_exposed, reps=60),
    "match replace": _candidate(partial(estimate_by, match, replace=True), truth=_effect_in_exposed),
    "aipw learners": Candidate(partial(_learned, aipw), reps=15),
    "effect rates": _candidate(partial(_rates, standardize_data), _has_one_rate_ratio),
    "ipw rates": _candidate(partial(_rates, ipw), _has_positive_means),
    "aipw interaction": _candidate(_interaction, _has_room_for_subgroups, truth=_true_interaction),
}
