"""The random designs with values missing at random, with lost outcomes, and under informative sampling."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit
from scipy.stats import rankdata

from covadjust.arrays import Floats
from covadjust.simulation.studies.candidate import HasTable, Method, estimate_by
from covadjust.simulation.studies.random_designs import SimulatedData, generate
from covadjust.study.survey import survey

_SETS = 5  # few, which is the harder test of Rubin's degrees of freedom


def _standing(values: pd.Series) -> Floats:
    """From -1 for the lowest value to 1 for the highest, whatever their distribution."""
    return 2 * (rankdata(values) - 0.5) / len(values) - 1


def with_imputation(method: Method, sample: SimulatedData, rng: Generator) -> HasTable:
    """A quarter lack the first covariate, the more so the higher an exposed row's outcome; a tenth lack the second."""
    data, n = sample.data, len(sample.data)
    log_odds = -1.2 + (2 * data["a"] - 1) * _standing(data["y"])
    data = data.assign(x1=data["x1"].mask(rng.random(n) < expit(log_odds)), x2=data["x2"].mask(rng.random(n) < 0.1))
    options = {"missing": "impute", "imputations": _SETS, "seed": int(rng.integers(2**63)), "progress": False}
    return estimate_by(method, sample._replace(data=data), rng, **options)


def with_lost_outcomes(method: Method, sample: SimulatedData, rng: Generator) -> HasTable:
    """A fifth to a third lack the outcome, by a logistic model of the exposure and the first covariate."""
    data = sample.data
    x = (data["x1"] - data["x1"].mean()) / (data["x1"].std() or 1.0)
    data = data.assign(y=data["y"].mask(rng.random(len(data)) < expit(-1.4 + 0.5 * data["a"] + 0.6 * x)))
    return estimate_by(method, sample._replace(data=data), rng, missing="weight")


def with_informative_sampling(method: Method, sample: SimulatedData, rng: Generator) -> HasTable:
    """Of twice the rows, each is drawn with a chance of 18% to 82% that follows its outcome, oppositely in the arms.

    Any clusters are paired into strata.
    """
    data = generate({**sample.design, "n": 2 * len(sample.data)}, rng).data
    chances = expit(1.5 * (2 * data["a"] - 1) * _standing(data["y"]))
    weights = (rng.random(len(data)) < chances) / chances
    strata = None
    if sample.cluster:
        sites = np.unique(data[sample.cluster], return_inverse=True)[1]
        strata = np.minimum(sites, sites.max() - 1) // 2
    return method(survey(data, weights, strata, sample.cluster), "y", "a", sample.covariates, family=sample.family)
