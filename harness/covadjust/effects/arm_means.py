"""Each level's mean from its weights and any outcome model, with the stacked estimating equations.

With t marking the target population, w a level's weights and m its outcome predictions, each estimates the level's
mean as sum(t m + w (y - m)) / sum(t). IPW takes the constant m that makes the second term vanish; TMLE shifts the
outcome model's m until it does; AIPW takes m as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.inference.jackknife import MeanErrors
from covadjust.models.outcome import FittedModel, Model
from covadjust.study.study import Study
from covadjust.study.units import Units
from covadjust.weighting.weights import Weighter, Weights

FIXED_TARGET = "fixed_target"  # as a variance


class Arm(NamedTuple):
    """The data from which one level's mean is estimated. Each has a value for every row of the study."""

    y: Floats  # with person-time, a rate
    used: Floats  # each row's count
    counts: Floats  # the same times any person-time, but 0 for rows of other levels or without an outcome
    target: Floats  # t
    potential_weights: Floats  # had the row had this level
    predictions: Floats | None  # m, if there is an outcome model

    @property
    def weights(self) -> Floats:
        """w: 0 for rows of other levels."""
        return self.counts * self.potential_weights


class ArmMean(NamedTuple):
    """A mean that solves sum(population (m - mean) + w (y - m)) = 0, with the derivatives of that sum."""

    mean: float
    population: Floats
    predictions: Floats | float  # m, after any update
    by_weight: Floats  # the derivative in each row's potential weight
    by_prediction: Floats | None  # that in the outcome model's prediction for it
    residual_factor: float = 1.0  # on w (y - m), where an update of m was itself estimated
    update_information: Floats | None = None  # each row's part in the information for that update


class ArmSolution(NamedTuple):
    """The means, with the fits behind them."""

    weights: Weights
    fitted: FittedModel | None
    arms: list[Arm]
    estimates: list[ArmMean]

    @property
    def means(self) -> Floats:
        """At each level."""
        return np.array([estimate.mean for estimate in self.estimates])

    def has_arm_on_bound(self, family: str) -> bool:
        """Whether some arm has no events, or only events."""
        outcomes = [arm.y[arm.weights > 0] for arm in self.arms]
        return any(y.max() == 0 or (family == "binomial" and y.min() == 1) for y in outcomes)

    def influence(self, variance: str) -> Floats:
        """Of each row on each mean, (n, levels)."""
        columns = []
        weights = self.weights.with_fixed_target() if variance == FIXED_TARGET else self.weights
        for level, (arm, estimate) in enumerate(zip(self.arms, self.estimates, strict=True)):
            terms = estimate.population * (estimate.predictions - estimate.mean)
            residuals = arm.weights * (arm.y - estimate.predictions)
            if variance == "plain":
                n = np.count_nonzero(arm.used)
                terms = (terms + residuals) * np.sqrt(n / (n - 1))  # as survey and tmle have it
            else:
                terms = terms + estimate.residual_factor * residuals
                terms += weights.influence(level, estimate.by_weight)
                if self.fitted is not None and estimate.by_prediction is not None:
                    terms += self.fitted.influence(level, estimate.by_prediction)
            columns.append(terms / estimate.population.sum())
        return np.array(columns).T

    def mean_errors(self, units: Units, study: Study) -> MeanErrors:
        """The same equations, with each unit left out of its own derivatives."""
        influence, outcome_weights = [], []
        for level, (arm, estimate) in enumerate(zip(self.arms, self.estimates, strict=True)):
            weights = estimate.residual_factor * arm.weights
            residuals = weights * (arm.y - estimate.predictions)
            if estimate.update_information is not None:
                residuals /= units.share_of_others(estimate.update_information)
            terms = estimate.population * (estimate.predictions - estimate.mean) + residuals
            terms += self.weights.jackknife(level, estimate.by_weight, units)
            if self.fitted is not None and estimate.by_prediction is not None:
                through_model = self.fitted.jackknife(level, estimate.by_prediction, units)
                terms += through_model.influence
                weights = weights + through_model.outcome_weights
            influence.append(terms / (estimate.population.sum() * units.share_of_others(estimate.population)))
            outcome_weights.append(weights)
        observed = [arm.counts > 0 for arm in self.arms]
        return MeanErrors.of_study(self.means, influence, outcome_weights, observed, units, study)


@dataclass(frozen=True, eq=False)
class WeightedEstimator:
    """A weighter, perhaps an outcome model, and the rule that makes a level's mean of them."""

    study: Study
    weighter: Weighter
    model: Model | None
    arm_mean: Callable[[Arm], ArmMean]

    def solve(self, counts: Floats) -> ArmSolution:
        """With each row counted so many times."""
        weights = self.weighter.fit(counts)
        study, arms = self.study, []
        followed = weights.counts if study.lost is None else weights.counts * ~study.lost
        fitted = None if self.model is None else self.model.fit(followed)
        at_risk, target = followed * study.person_time, weights.target * study.person_time
        for level, potential in enumerate(weights.by_level):
            if fitted is not None and not fitted.can_predict(level, weights.target > 0):
                raise InputError(
                    "The outcome model cannot predict some rows under the other exposure: the covariates determine "
                    "the exposure, or a level occurs in one arm only. Remove or merge such covariates."
                )
            predictions = None if fitted is None else fitted.predict(level)
            own_counts = at_risk * (study.exposure.values == level)
            arms.append(Arm(study.rates, weights.counts, own_counts, target, potential, predictions))
        return ArmSolution(weights, fitted, arms, [self.arm_mean(arm) for arm in arms])
