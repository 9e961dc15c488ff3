"""Every default estimator of the average treatment effect, beside those of R's packages, on designs drawn at random.

A new method joins with a row in `CANDIDATES`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from covadjust.averaging.bac import bac
from covadjust.effects.aipw import aipw
from covadjust.effects.bayes_ipw import bayes_ipw
from covadjust.effects.bpsa import bpsa
from covadjust.effects.ipw import ipw
from covadjust.effects.outcome_regression import standardize_data
from covadjust.effects.psa import psa
from covadjust.effects.standardization import standardize
from covadjust.effects.tmle import tmle
from covadjust.inference.effect import Effect
from covadjust.models.generalized import glm
from covadjust.simulation.scenarios import Scenario
from covadjust.simulation.studies import any_exposure, event_times
from covadjust.simulation.studies.candidate import Candidate, Method, always, estimate_by, nearly_always_supports
from covadjust.simulation.studies.incomplete import with_imputation, with_informative_sampling, with_lost_outcomes
from covadjust.simulation.studies.random_designs import SimulatedData, draw_design, generate, mechanism
from covadjust.simulation.study import Study

DESIGNS = 120
# One short chain adds a little noise to the limits, and so lowers their coverage by under half a point.
_SAMPLING: dict[str, Any] = {"chains": 1, "draws": 200, "warmup": 100, "thin": 1}


def _without_clusters(method: Callable[..., Any], sample: SimulatedData, rng: Generator) -> Effect:
    return method(sample.data, "y", "a", sample.covariates, family=sample.family)


def _sampled(method: Callable[..., Effect], sample: SimulatedData, rng: Generator) -> Effect:
    seed = int(rng.integers(2**63))
    return method(sample.data, "y", "a", sample.covariates, seed=seed, n_jobs=1, progress=False, **_SAMPLING)


def _as_marginaleffects(sample: SimulatedData, rng: Generator) -> Effect:
    fit = glm(f"y ~ a + {' + '.join(sample.covariates)}", sample.data, sample.family)
    return standardize(fit.robust(cluster=sample.cluster) if sample.cluster else fit, "a", variance="model")


def _has_arms_for(design: Scenario, columns: int) -> bool:
    """Whether nearly every data set has the rows and events for a model of so many columns in each arm."""
    population = mechanism(design)
    informative = np.ones_like(population.means)
    if design["outcome"] == "binary":
        informative = population.means
    elif design["outcome"] == "count":
        informative = -np.expm1(-population.means)
    expected = design["n"] * np.mean(informative * [1 - population.scores, population.scores], axis=1).min()
    return nearly_always_supports(expected, columns)


# The exposure's model is right in every design, and a glm of the outcome in all but those of costs.
def _main_effects_are_right(design: Scenario) -> bool:
    return design["outcome"] != "cost" and not design["modification"]


def _outcome_model_is_right(design: Scenario) -> bool:
    if design["modification"] and not _has_arms_for(design, 1 + design["covariates"]):
        return False
    return design["outcome"] != "cost"


def _score_model_can_follow(additive_outcomes: tuple[str, ...], design: Scenario) -> bool:
    """The effect is constant on the model's scale, or each arm can have its own spline."""
    is_constant = not design["modification"] and (design["outcome"] in additive_outcomes or not design["effect"])
    return is_constant or _has_arms_for(design, 3)


def _at_horizon(method: Method, row: str, reps: int, holds: Callable[[Scenario], bool] = always) -> Candidate:
    estimate, truth = partial(event_times.at_horizon, method), partial(event_times.true_effect, row)
    return Candidate(estimate, holds, row=row, truth=truth, reps=reps)


_for_psa = partial(_score_model_can_follow, ("normal", "skewed", "binary", "count"))
_for_bpsa = partial(_score_model_can_follow, ("normal", "skewed", "binary"))  # it has no model of counts
_svyglm = partial(ipw, variance="plain")
_r_tmle = partial(tmle, variance="plain", bounds="observed")
CANDIDATES = {
    "effect": Candidate(partial(estimate_by, standardize_data), _outcome_model_is_right),
    "ipw": Candidate(partial(estimate_by, ipw)),
    "aipw": Candidate(partial(estimate_by, aipw)),
    "tmle": Candidate(partial(estimate_by, tmle)),
    "bac": Candidate(partial(_without_clusters, bac), _main_effects_are_right, takes_clusters=False),
    "psa": Candidate(partial(_without_clusters, psa), _for_psa, takes_clusters=False),
    "bayes_ipw": Candidate(partial(_sampled, bayes_ipw), takes_clusters=False, reps=100),
    "bpsa": Candidate(partial(_sampled, bpsa), _for_bpsa, takes_clusters=False, reps=100),
    "effect imputed": Candidate(partial(with_imputation, standardize_data), _outcome_model_is_right, reps=25),
    "effect lost": Candidate(partial(with_lost_outcomes, standardize_data), _outcome_model_is_right, reps=50),
    "ipw lost": Candidate(partial(with_lost_outcomes, ipw), reps=50),
    "effect survey": Candidate(partial(with_informative_sampling, standardize_data), _outcome_model_is_right, reps=50),
    "ipw survey": Candidate(partial(with_informative_sampling, ipw), reps=50),
    **any_exposure.CANDIDATES,
    "survival effect": _at_horizon(standardize_data, "RD", 50, event_times.cox_model_is_right),
    "survival ipw": _at_horizon(ipw, "RD", 50),
    "survival aipw": _at_horizon(aipw, "RD", 15),
    "survival ipw HR": _at_horizon(ipw, "HR", 15, event_times.has_events),
    "survival ipw RMST": _at_horizon(ipw, "RMST", 15, event_times.has_one_cause),
    "R marginaleffects": Candidate(_as_marginaleffects, _main_effects_are_right, is_ours=False, reps=100),
    "R survey": Candidate(partial(estimate_by, _svyglm), is_ours=False, reps=100),
    "R tmle": Candidate(partial(estimate_by, _r_tmle), is_ours=False, reps=100),
}


def study(first: int = 1) -> Study:
    """The designs from `first` on. Develop a method on those from 1001, so that the recorded ones stay a fair test."""
    designs = [draw_design(number) for number in range(first, first + DESIGNS)]
    return Study("random-designs", designs, generate, CANDIDATES, {"error": 0.0}, reps=200, settings=_SAMPLING)


def study_of(name: str, first: int = 1) -> Study:
    """One candidate's part of the study, named as its recorded run is."""
    whole, candidate = study(first), CANDIDATES[name]
    designs = [design for design in whole.scenarios if candidate.holds_in(design)]
    label = f"{whole.name}-{name.replace(' ', '-')}"
    return replace(whole, name=label, scenarios=designs, estimators={name: candidate}, reps=candidate.reps)
