"""Stabilised weights for a dose (Robins, Hernán and Brumback 2000).

A row's weight is the density of its dose in the whole sample, over that among rows with its covariates. Both are
normal, the second around a linear regression.
"""

from dataclasses import dataclass, field

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.models.family import get_family
from covadjust.models.grouped.likelihood import likelihood_of
from covadjust.models.influence import Deletion, influence_through
from covadjust.models.optimum import Optimum, find_optimum
from covadjust.study.study import Study
from covadjust.study.units import Units
from covadjust.weighting.weights import Weights

_LARGEST_LOG = 300


@dataclass(frozen=True, eq=False)
class DensityWeights(Weights):
    """`by_level` has one entry, the weights at the doses that were observed."""

    optimum: Optimum
    deviations: Floats  # of each dose from the mean, in standard deviations
    residuals: Floats  # the same from the regression
    residual_sd: float
    _deletions: dict[Units, Deletion] = field(default_factory=dict, init=False)

    def _through_moments(self, by_log_weight: Floats) -> Floats:
        """By way of the dose's mean, its variance and the residuals' variance."""
        excess, residual_excess = self.deviations**2 - 1, self.residuals**2 - 1
        through_mean = (by_log_weight @ self.deviations) * self.deviations
        through_variance = (by_log_weight @ excess) * excess / 2
        through_residual_variance = -(by_log_weight @ residual_excess) * residual_excess / 2
        return self.counts / self.counts.sum() * (through_mean + through_variance + through_residual_variance)

    def _gradients(self, gradient: Floats) -> tuple[Floats, Floats]:
        """From one in the weights to those in their logarithms, and in the regression's predictions."""
        by_log_weight = gradient * self.by_level[0]
        return by_log_weight, -by_log_weight * self.residuals / self.residual_sd

    def influence(self, level: int, gradient: Floats) -> Floats:
        by_log_weight, by_prediction = self._gradients(gradient)
        through_fit = influence_through(self.optimum, by_prediction @ self.optimum.likelihood.x)
        return through_fit + self._through_moments(by_log_weight)

    def jackknife(self, level: int, gradient: Floats, units: Units) -> Floats:
        if units not in self._deletions:
            self._deletions[units] = Deletion(self.optimum, units)
        by_log_weight, by_prediction = self._gradients(gradient)
        through_fit = self._deletions[units].of_quantity(by_prediction @ self.optimum.likelihood.x, by_prediction)
        return through_fit.influence + self._through_moments(by_log_weight)


@dataclass(frozen=True, eq=False)
class DensityWeighter:
    """All the moments are by maximum likelihood."""

    study: Study
    estimand: str = "ATE"

    def fit(self, counts: Floats) -> DensityWeights:
        dose, shares = self.study.exposure.values, counts / counts.sum()
        optimum = find_optimum(likelihood_of(self.study.design.columns, dose, counts, None, get_family("gaussian")))
        deviations, residuals = dose - shares @ dose, dose - optimum.eta()
        sd, residual_sd = np.sqrt(shares @ deviations**2), np.sqrt(shares @ residuals**2)
        if not residual_sd > 1e-7 * sd:
            name = self.study.exposure.name
            raise InputError(f"The covariates determine '{name}' exactly, so no rows compare. Remove those that do.")
        deviations, residuals = deviations / sd, residuals / residual_sd
        weights = residual_sd / sd * np.exp(np.minimum((residuals**2 - deviations**2) / 2, _LARGEST_LOG))
        return DensityWeights(counts, counts, [weights], optimum, deviations, residuals, float(residual_sd))

    def notes(self, weights: Weights) -> list[str]:
        return ["Weights are stabilised normal densities of the dose, from a linear regression on the covariates."]
