"""How feedback from the outcome biases BPSA, in a cohort like that of McCandless et al. (2009).

The size and the exposure model's slopes are the paper's (Table 1, PSA). Prevalences and the outcome model are ours.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from covadjust.arrays import Floats
from covadjust.effects.bpsa import bpsa
from covadjust.effects.psa import psa
from covadjust.inference.effect import Effect
from covadjust.simulation.scenarios import Scenario, grid
from covadjust.simulation.studies.population import Covariate, Population
from covadjust.simulation.study import Study

_EFFECT = -0.3
_SAMPLING: dict[str, Any] = {"chains": 2, "draws": 200, "warmup": 100, "thin": 1}
_DAYS = np.arange(61)
_BINARY = {  # prevalence, and log odds ratios for exposure and for death
    "female": (0.5, 0.12, -0.2),
    "cerebrovascular": (0.01, 0.25, 0.5),
    "copd": (0.06, -0.89, 0.2),
    "hyponatremia": (0.03, 0.03, 0.3),
    "metastatic": (0.01, -0.40, 1.5),
    "renal": (0.08, 0.38, 0.7),
    "arrhythmia": (0.01, 0.12, 0.3),
    "liver": (0.01, -1.11, 0.5),
    "malignancy": (0.03, -0.06, 0.9),
    "shock": (0.01, -0.12, 0.5),
    "transferred": (0.12, -0.01, 0.4),
    "digoxin": (0.3, 0.00, 0.0),
    "diuretic": (0.7, 0.72, -0.1),
    "ccb": (0.15, 0.27, -0.2),
    "ace": (0.55, 0.61, -0.2),
    "arb": (0.03, 0.53, -0.2),
    "statin": (0.1, 0.94, -0.5),
}
_COVARIATES = {
    "age": Covariate(*np.array([[0.12, 0.23, 0.4, 0.25], [0, -0.09, -0.21, -0.37], [0, 0.3, 0.6, 1.1]])),
    "stay": Covariate(0.87**_DAYS / np.sum(0.87**_DAYS), -0.005 * _DAYS, 0.015 * _DAYS),
    **{name: Covariate.binary(*values) for name, values in _BINARY.items()},
}
_TERMS = ["factor(age)", "stay", *_BINARY]


def population(scenario: Scenario) -> Population:
    """Risk depends on the "covariates" in its own way; or on the "score" alone, as BPSA's outcome model has it."""
    tied = {name: one._replace(on_outcome=-one.on_exposure) for name, one in _COVARIATES.items()}
    return Population(tied if scenario["risk"] == "score" else _COVARIATES, -1.6, -1.15, _EFFECT)


def _generate(scenario: Scenario, rng: Generator) -> dict[str, Floats]:
    return population(scenario).draw(scenario["n"], rng)


def _truth(scenario: Scenario) -> dict[str, float]:
    return {"log_cOR": _EFFECT, "RD": population(scenario).risk_difference()}


def _estimate(feedback: bool | None, data: dict[str, Floats], rng: Generator) -> dict[str, Any]:
    """By PSA if `feedback` is None."""
    run: dict[str, Any] = _SAMPLING | {"seed": int(rng.integers(2**63)), "n_jobs": 1, "progress": False}
    result: Effect
    if feedback is None:
        result = psa(data, "y", "a", _TERMS, by_arm=False, variance="model")
    else:
        result = bpsa(data, "y", "a", _TERMS, feedback, debias=False, **run)
    table = result.tidy()[["estimate", "se", "lower", "upper"]]
    ratio, se, lower, upper = table.loc["cOR"]
    return {"log_cOR": (math.log(ratio), se / ratio, math.log(lower), math.log(upper)), "RD": tuple(table.loc["RD"])}


def study() -> Study:
    """PSA, BPSA with the feedback cut, and the joint model."""
    return Study(
        "bpsa-feedback",
        grid(n=6969, risk=["covariates", "score"]),
        _generate,
        {name: partial(_estimate, feedback) for name, feedback in {"psa": None, "cut": False, "joint": True}.items()},
        _truth,
        reps=200,
        chunk=2,
        settings=_SAMPLING,
    )
