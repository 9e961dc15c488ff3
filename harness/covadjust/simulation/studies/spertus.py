"""A design of our own at the size of Spertus and Normand's (2017), whose slides do not give theirs.

As there, n is 1,000, 18 of 100 covariates do not affect treatment, and about a tenth have the event.
"""

from functools import partial
from typing import Any

from numpy.random import Generator

from covadjust.arrays import Floats
from covadjust.effects.bayes_ipw import bayes_ipw
from covadjust.effects.ipw import ipw
from covadjust.effects.tmle import tmle
from covadjust.simulation.scenarios import Scenario
from covadjust.simulation.studies.population import Covariate, Population
from covadjust.simulation.study import Study
from covadjust.weighting.bayesian import MODELS, bayes_propensity

_COUNT, _UNRELATED = 100, 18
_SAMPLING: dict[str, Any] = {"chains": 2, "draws": 500, "thin": 2}
# The slides count an arm by its rows, and have no model of the outcome.
_STEPS: dict[str, dict[str, Any]] = {
    "integrated": {"size": "arm", "debias": False},
    "mean": {"size": "arm", "debias": False, "integrate": False},
}


def _covariate(j: int) -> Covariate:
    """A few strong confounders and many weak ones, of either sign; then covariates that affect only the outcome."""
    prevalence, sign = 0.05 * (10 - j % 10), (-1) ** j
    if j >= _COUNT - _UNRELATED:
        return Covariate.binary(prevalence, 0, 0.2 * sign)
    strength = sign * round((j + 1) ** -0.5, 2)
    return Covariate.binary(prevalence, strength, strength / 2)


POPULATION = Population({f"x{j + 1}": _covariate(j) for j in range(_COUNT)}, 0.0, -2.2, -0.3)


def _generate(scenario: Scenario, rng: Generator) -> dict[str, Floats]:
    return POPULATION.draw(scenario["n"], rng)


def _two_steps(model: str, data: dict[str, Floats], rng: Generator) -> dict[str, Any]:
    names = list(POPULATION.covariates)
    run: dict[str, Any] = {"seed": int(rng.integers(2**63)), "n_jobs": 1, "progress": False}
    scores = bayes_propensity(data, "a", names, model, **_SAMPLING | run)
    return {
        f"{model}_{step}": bayes_ipw(data, "y", "a", [], scores=scores, **options | run)
        for step, options in _STEPS.items()
    }


def _frequentist(method: Any, covariates: Any, data: dict[str, Floats], rng: Generator) -> Any:
    return method(data, "y", "a", covariates, variance="stacked")


def study() -> Study:
    """The risk difference by each prior, pooled over the scores' draws or at their means, and by three others."""
    bayesian = {tuple(f"{model}_{step}" for step in _STEPS): partial(_two_steps, model) for model in MODELS}
    others = {"naive": (ipw, []), "ipw": (ipw, "."), "tmle": (partial(tmle, target_weights=False), ".")}
    return Study(
        "spertus",
        [{"n": 1000}],
        _generate,
        {**bayesian, **{name: partial(_frequentist, *how) for name, how in others.items()}},
        {"RD": POPULATION.risk_difference()},
        reference="ipw",
        reps=500,
        chunk=2,
        settings=_SAMPLING,
    )
