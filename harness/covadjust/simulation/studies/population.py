"""A population with independent, discrete covariates and logistic models, in which the true effect is exact."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from covadjust.arrays import Floats

_STEP = 0.001  # effects on the outcome are multiples of this


class Covariate(NamedTuple):
    """For each of the values 0, 1, ...: its probability, and what it adds to the two log odds."""

    probability: Floats
    on_exposure: Floats
    on_outcome: Floats

    @classmethod
    def binary(cls, prevalence: float, on_exposure: float, on_outcome: float) -> "Covariate":
        """With log odds ratios."""
        return cls(np.array([1 - prevalence, prevalence]), np.array([0, on_exposure]), np.array([0, on_outcome]))


@dataclass(frozen=True, eq=False)
class Population:
    """The two levels are the mean log odds of exposure, and of the outcome without exposure."""

    covariates: dict[str, Covariate]
    exposure_level: float
    outcome_level: float
    effect: float  # the conditional log odds ratio

    def draw(self, n: int, rng: Generator) -> dict[str, Floats]:
        """The covariates, the exposure `a` and the outcome `y`."""
        data = {}
        exposure = np.full(n, self.exposure_level)
        outcome = np.full(n, self.outcome_level)
        for name, (probability, on_exposure, on_outcome) in self.covariates.items():
            values = np.searchsorted(np.cumsum(probability)[:-1], rng.random(n))
            data[name] = values.astype(float)
            exposure += on_exposure[values] - probability @ on_exposure
            outcome += on_outcome[values] - probability @ on_outcome
        a = (rng.random(n) < expit(exposure)).astype(float)
        return data | {"a": a, "y": (rng.random(n) < expit(outcome + self.effect * a)).astype(float)}

    def risk_difference(self) -> float:
        """By convolving the covariates' contributions to the outcome's log odds."""
        mass = np.ones(1)
        lowest = self.outcome_level
        for probability, _, on_outcome in self.covariates.values():
            places = np.round((on_outcome - on_outcome.min()) / _STEP).astype(int)
            mass = np.convolve(mass, np.bincount(places, probability))
            lowest += on_outcome.min() - probability @ on_outcome
        eta = lowest + _STEP * np.arange(len(mass))
        return float(mass @ (expit(eta + self.effect) - expit(eta)))
