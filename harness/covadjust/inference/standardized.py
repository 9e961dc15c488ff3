"""The mean predictions of a regression at each level of the exposure, and their errors."""

from collections.abc import Sequence

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.errors import InputError
from covadjust.inference.contrasts import Contrasts, measures_of
from covadjust.inference.jackknife import MeanErrors, bounded_family
from covadjust.inference.uncertainty import Wald
from covadjust.models.by_arm import FittedArms
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.study.units import Units

VARIANCES = ("robust", "model")


def contrasts_of(regression: Regression) -> Contrasts:
    """The measures that suit a model's family, between its levels."""
    return Contrasts(tuple(level.label for level in regression.levels), measures_of(regression.family.name))


def standardized_means(
    fitted: FittedRegression | FittedArms, population: Floats, person_time: Floats | float = 1.0
) -> Floats:
    """The mean prediction at each level, per unit of any `person_time`.

    It refuses one that would depend on which aliased column was dropped.
    """
    if not population.any():
        raise InputError("The target population has no rows. Use target='all'.")
    means = []
    for position, level in enumerate(fitted.regression.levels):
        if not fitted.can_predict(position, population > 0):
            raise InputError(
                f"The data say nothing about the outcome at the level {level.label} for some rows: the exposure "
                "is constant, redundant, or absent from a cell of an interaction. Simplify the model."
            )
        means.append(population @ fitted.predict(position))
    return np.array(means) / np.sum(population * person_time)


def by_delta_method(
    fitted: FittedRegression, population: Floats, cov_factor: Floats, person_time: Floats | float = 1.0
) -> Wald:
    """With the covariates held fixed, and the coefficients' covariance cov_factor' cov_factor."""
    means = standardized_means(fitted, population, person_time)
    shares = population / np.sum(population * person_time)
    gradient = np.column_stack([fitted.coefficient_gradient(level, shares) for level in range(len(means))])
    return Wald.by_delta_method(contrasts_of(fitted.regression), means, cov_factor @ gradient, "the delta method")


def standardized_errors(
    fitted: FittedRegression | FittedArms,
    population: Floats,
    units: Units,
    is_dose: bool = False,
    further_influence: Sequence[Floats] | None = None,
    person_time: Floats | float = 1.0,
) -> MeanErrors:
    """A row moves each mean as one of the population, and through the fit. `further_influence` is by level."""
    regression = fitted.regression
    means = standardized_means(fitted, population, person_time)
    shares = population / np.sum(population * person_time)
    others = units.share_of_others(population * person_time)
    influence, outcome_weights = [], []
    for level, mean in enumerate(means):
        through_fit = fitted.mean_influence(level, shares, units)
        terms = shares / others * (fitted.predict(level) - mean * person_time) + through_fit.influence
        if further_influence is not None:
            terms += further_influence[level]
        influence.append(terms)
        outcome_weights.append(through_fit.outcome_weights)
    is_used = regression.weights > 0
    observed: list[Bools] = [is_used if is_dose else is_used & level.observed for level in regression.levels]
    family = bounded_family(regression.family.name, regression.y)
    return MeanErrors.of(means, influence, outcome_weights, observed, units, regression.y, family, person_time)


def constant_effect_note(regression: Regression) -> str:
    """That the model gives everyone the same effect, if it does."""
    reference, *others = regression.levels
    for level in others:
        for column in range(len(reference.columns)):
            change = level.change[:, column] - reference.change[:, column]
            if np.ptp(change) > 1e-9 * np.abs(change).max():
                return ""
    if regression.family.link == "identity":
        return "A constant effect is assumed, so this one number stands for the ATE, the ATT and the ATC."
    return f"A constant effect on the {regression.family.link} scale is assumed."
