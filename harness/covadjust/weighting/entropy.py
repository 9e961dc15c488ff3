"""Entropy balancing (Hainmueller 2012): the most even weights that give some columns exactly their target means.

Such weights are exp(x beta), where beta minimises sum(counts exp(x beta)) - target total' beta. For a dose, the columns
also hold the dose and its products with the covariates, whose covariances the weights make zero (Tübbicke 2022).
"""

from dataclasses import dataclass, replace

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.errors import InputError, listing
from covadjust.kernels.linalg import gram
from covadjust.models.family import get_family
from covadjust.models.influence import Deletion
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import find_optimum
from covadjust.study.estimands import target_counts
from covadjust.study.study import Study
from covadjust.study.units import Units
from covadjust.weighting.weights import Weights

_LINEAR = get_family("gaussian")
_MOST_STEPS, _MOST_HALVINGS = 100, 40
_SETTLED = 1e-12  # of the objective's fall in a step, over the total weight
_NEGLIGIBLE = 1e-10  # a weight over the mean weight: that of a row unlike any in the target
_BALANCED = 1e-6  # in a column's standard deviations
_LARGEST_LOG = 300


def _solve(basis: Likelihood, total: Floats) -> Floats:
    """The coefficients, by Newton's method. If no weights reach the `total`, those at which that became certain."""
    n, rank, size = basis.problem.n, basis.rank, total[0]
    z, counts, goal = basis.problem.z[:, :n], basis.w[basis.used], basis.transform @ total
    start = np.zeros(len(total))
    start[0] = np.log(size / counts.sum())
    theta = basis.theta(start)[:rank]
    lowest = size * (1 - np.log(size / counts.min()))  # the objective if one row took all the weight

    def evaluate(theta: Floats) -> tuple[Floats, float]:
        weights = counts * np.exp(np.minimum(theta @ z, _LARGEST_LOG))
        return weights, float(weights.sum() - goal @ theta)

    ridge = 1e-15 * np.eye(rank)  # for columns whose rows have lost all their weight
    weights, value = evaluate(theta)
    for _ in range(_MOST_STEPS):
        gradient = z @ weights - goal
        hessian = gram(basis.problem.z, basis.padded(weights))[:rank, :rank]
        step = np.linalg.solve(hessian + hessian.trace() * ridge, gradient)
        if gradient @ step < _SETTLED * size:
            return (theta - step) @ basis.transform
        for _ in range(_MOST_HALVINGS):
            weights, new_value = evaluate(theta - step)
            if new_value <= value + 1e-13 * size:
                break
            step = step / 2
        theta, value = theta - step, new_value
        if value < lowest - size:
            break
    return theta @ basis.transform


@dataclass(frozen=True, eq=False)
class Calibration:
    """The weights of one group of rows. The first column of `x` is the intercept."""

    x: Floats
    counts: Floats  # 0 outside the group
    target: Floats  # each row's count in the target population
    averaged: int  # how many of the first columns have their mean in the target as their goal; the others have 0
    coefficients: Floats
    weights: Floats

    @classmethod
    def of(cls, x: Floats, counts: Floats, target: Floats, averaged: int) -> "Calibration":
        """The weights may have failed: see `unbalanced`."""
        total = np.append(target @ x[:, :averaged], np.zeros(x.shape[1] - averaged))
        coefficients = _solve(Likelihood(x, counts, counts, None, _LINEAR), total)
        weights = np.exp(np.minimum(x @ coefficients, _LARGEST_LOG))
        weights[weights < _NEGLIGIBLE * target.sum() / counts.sum()] = 0
        return cls(x, counts, target, averaged, coefficients, weights)

    def unbalanced(self) -> Bools:
        """The columns that stand in the way of balance, if any do."""
        x, size = self.x, self.target.sum()
        goal = np.where(np.arange(x.shape[1]) < self.averaged, self.target @ x / size, 0)
        spread = np.ptp(x, axis=0) / 4
        spread[spread == 0] = np.maximum(np.abs(goal[spread == 0]), 1)
        is_missed = ~(np.abs((self.counts * self.weights) @ x / size - goal) <= _BALANCED * spread)
        if not is_missed.any():
            return is_missed
        own = x[self.counts > 0]
        is_beyond = (goal < own.min(axis=0) - _BALANCED * spread) | (goal > own.max(axis=0) + _BALANCED * spread)
        if is_beyond.any():
            return is_beyond
        if not np.any(is_missed & (self.coefficients != 0)):  # in this group the others determine those columns
            return is_missed
        pull = np.append(0, np.abs(self.coefficients[1:]) * x[:, 1:].std(axis=0))
        return pull >= pull.max() / 4

    def influence(self, gradient: Floats, units: Units | None) -> Floats:
        """On a quantity with this gradient in the weights; with `units`, as it is when the row's unit is left out.

        Balance takes from a row's own term the part that the columns predict, and gives it to the target's rows
        (Deville and Särndal 1992).
        """
        weights = self.counts * self.weights
        per_count = np.divide(gradient, self.counts, out=np.zeros(len(gradient)), where=self.counts > 0)
        optimum = find_optimum(Likelihood(self.x, per_count, weights, None, _LINEAR))
        residuals = weights * (per_count - optimum.eta()) if units is None else Deletion(optimum, units).scores
        of_target = self.target * (self.x[:, : self.averaged] @ optimum.beta[: self.averaged])
        return residuals - weights * per_count + of_target


@dataclass(frozen=True, eq=False)
class EntropyWeights(Weights):
    """A level that is itself the target population has no calibration."""

    calibrations: list[Calibration | None]

    def with_fixed_target(self) -> "EntropyWeights":
        nobody = np.zeros(len(self.counts))
        return replace(self, calibrations=[own and replace(own, target=nobody) for own in self.calibrations])

    def influence(self, level: int, gradient: Floats) -> Floats:
        own = self.calibrations[level]
        return super().influence(level, gradient) if own is None else own.influence(gradient, None)

    def jackknife(self, level: int, gradient: Floats, units: Units) -> Floats:
        own = self.calibrations[level]
        return super().influence(level, gradient) if own is None else own.influence(gradient, units)


@dataclass(frozen=True, eq=False)
class EntropyWeighter:
    """For an exposure with any number of levels, or a dose."""

    study: Study
    estimand: str

    def _checked(self, calibration: Calibration, whose: str) -> Calibration:
        is_unbalanced, design = calibration.unbalanced(), self.study.design
        if not is_unbalanced.any():
            return calibration
        by_column = is_unbalanced.reshape(-1, len(design.names))  # a product is named by its covariate
        terms = [term for term, columns in design.term_columns.items() if by_column[:, columns].any()]
        raise InputError(
            f"Entropy balancing cannot balance {listing(terms or design.term_columns)}: no weights of {whose}. "
            "Merge rare levels, leave out or coarsen those covariates, choose another estimand, or use "
            "propensity='glm'."
        )

    def _of_level(self, level: int, counts: Floats, target: Floats) -> Calibration | None:
        exposure, x = self.study.exposure, self.study.design.matrix
        own = counts * (exposure.values == level)
        if not (own.any() and target.any()):
            raise InputError("One arm has no rows.")
        if np.array_equal(own, target):
            return None
        whose = f"the rows with {exposure.labels[level]} give them the means of the {self.estimand}'s population"
        return self._checked(Calibration.of(x, own, target, x.shape[1]), whose)

    def _of_dose(self, counts: Floats) -> Calibration:
        shares, exposure = counts / counts.sum(), self.study.exposure
        x = self.study.design.matrix - shares @ self.study.design.matrix
        x[:, 0] = 1
        columns = np.vstack([x.T, x.T * (exposure.values - shares @ exposure.values)]).T
        whose = f"these rows make them uncorrelated with '{exposure.name}'"
        return self._checked(Calibration.of(columns, counts, counts, x.shape[1] + 1), whose)

    def fit(self, counts: Floats) -> EntropyWeights:
        exposure = self.study.exposure
        target = target_counts(self.estimand, exposure.values, len(exposure.compared), counts)
        calibrations = [self._of_level(level, counts, target) for level in range(len(exposure.compared))]
        if exposure.is_dose:
            calibrations = [self._of_dose(counts)]
        by_level = [np.ones(len(counts)) if own is None else own.weights for own in calibrations]
        return EntropyWeights(counts, target, by_level, calibrations)

    def notes(self, weights: Weights) -> list[str]:
        if self.study.exposure.is_dose:
            return ["Weights are by entropy balancing, which leaves each covariate uncorrelated with the dose."]
        return ["Weights are by entropy balancing, which gives each arm the covariates' means in the target exactly."]
