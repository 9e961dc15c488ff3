"""`ipw` for a dose: a weighted regression of the outcome on the dose alone, which is a marginal structural model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.diagnostics.checks import beyond_data_checks
from covadjust.diagnostics.codes import few_whole_values
from covadjust.effects.arm_means import FIXED_TARGET
from covadjust.effects.weighted import WeightedEffect, estimate_effect, r_variances, uncertainty_of
from covadjust.errors import InputError, check_count
from covadjust.formula.bases import ns_basis
from covadjust.inference.contrasts import Contrasts, measures_of
from covadjust.inference.dose_curve import MOST_DOSE_DF, DoseCurve
from covadjust.inference.jackknife import MeanErrors
from covadjust.inference.uncertainty import Uncertainty
from covadjust.models.family import get_family
from covadjust.models.modification import informative_counts
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.resampling.bootstrap import BootstrapOptions
from covadjust.study.levels import Level, dose_settings
from covadjust.study.study import Study
from covadjust.study.units import Units
from covadjust.weighting.weights import Weighter, Weights

_BENT_DF = 3
_ENOUGH_TO_BEND = 80  # rows, or events: 20 for each coefficient, since weights use only some of them


@dataclass(frozen=True, eq=False)
class DoseSolution:
    """The structural model, fitted with the weights."""

    weights: Weights
    fitted: FittedRegression

    @property
    def means(self) -> Floats:
        """At each dose. Every row has the same prediction there."""
        return np.array([self.fitted.predict(level)[0] for level in range(len(self.fitted.regression.levels))])

    def has_arm_on_bound(self, family: str) -> bool:
        """A dose has no arms."""
        return False

    def _of_first_row(self) -> Floats:
        return np.eye(1, len(self.weights.counts))[0]

    def _by_weight(self, influence: Floats) -> Floats:
        """A row's influence is its weight times the derivative in that weight."""
        weights = self.weights.by_level[0]
        return np.divide(influence, weights, out=np.zeros(len(weights)), where=weights > 0)

    def influence(self, variance: str) -> Floats:
        """Of each row on each mean, (n, doses)."""
        columns, n = [], np.count_nonzero(self.weights.counts)
        weights = self.weights.with_fixed_target() if variance == FIXED_TARGET else self.weights
        for level in range(len(self.means)):
            terms = self.fitted.influence(level, self._of_first_row())
            if variance == "plain":
                columns.append(terms * np.sqrt(n / (n - 1)))  # as survey has it
            else:
                columns.append(terms + weights.influence(0, self._by_weight(terms)))
        return np.array(columns).T

    def mean_errors(self, units: Units, study: Study) -> MeanErrors:
        """The same, with each unit left out of its own derivatives."""
        influence, outcome_weights, means = [], [], self.means
        for level in range(len(means)):
            by_weight = self._by_weight(self.fitted.influence(level, self._of_first_row()))
            through_fit = self.fitted.mean_influence(level, self._of_first_row(), units)
            influence.append(through_fit.influence + self.weights.jackknife(0, by_weight, units))
            outcome_weights.append(through_fit.outcome_weights)
        return MeanErrors.of_study(
            means, influence, outcome_weights, [self.weights.counts > 0] * len(means), units, study
        )


@dataclass(frozen=True, eq=False)
class DoseEstimator:
    """A weighter, and a model of the outcome in a natural spline of the dose."""

    weighter: Weighter
    regression: Regression

    @classmethod
    def of(cls, study: Study, weighter: Weighter, values: Sequence[Any], df: int) -> "DoseEstimator":
        """With one degree of freedom the spline is a line."""
        dose = study.exposure.values
        boundary = np.array([dose.min(), dose.max()])
        knots = np.setdiff1d(np.quantile(dose, np.arange(1, df) / df), boundary)
        basis = ns_basis(dose, knots, boundary, intercept=False)
        columns, levels = np.arange(1, basis.shape[1] + 1), []
        for label, amount in dose_settings(study.exposure.name, values).items():
            change = ns_basis(np.array([amount]), knots, boundary, intercept=False) - basis
            levels.append(Level(label, dose == amount, columns, change))
        matrix = np.column_stack([np.ones(len(dose)), basis])
        family = get_family(study.family)
        return cls(weighter, Regression(matrix, study.rates, study.person_time, None, family, "glm", levels))

    def solve(self, counts: Floats) -> DoseSolution:
        """With each row counted so many times."""
        weights = self.weighter.fit(counts)
        return DoseSolution(weights, self.regression.fit(counts * weights.by_level[0]))

    @property
    def labels(self) -> tuple[str, ...]:
        """Of the doses."""
        return tuple(level.label for level in self.regression.levels)


def _default_df(study: Study) -> int:
    """A curve that can bend, if there are the doses, rows and events for it. Counts decide, not a test."""
    informative = informative_counts(np.zeros(len(study.y), dtype=np.int64), study.y, study.family)[0]
    return min(_BENT_DF, len(np.unique(study.exposure.values)) - 1) if informative >= _ENOUGH_TO_BEND else 1


def _default_values(study: Study) -> list[float]:
    """The lower and the upper quartile, which must be amounts and not codes."""
    name, dose = study.exposure.name, study.exposure.values
    quartiles = np.quantile(dose, [0.25, 0.75], method="nearest")
    if quartiles[0] == quartiles[1] or few_whole_values(dose) is not None:
        raise InputError(
            f"The exposure '{name}' has {len(np.unique(dose)):,} values. If it is a dose, name two to compare, as in "
            f"values=(0, 10). If they are categories, write exposure='factor({name})'."
        )
    return study.table.shared("(doses)", quartiles.tolist())


def _at_doses(
    study: Study, weighter: Weighter, df: int, variance: str, cluster: Any, doses: list[float]
) -> Uncertainty:
    estimator = DoseEstimator.of(study, weighter, doses, df)
    solution = estimator.solve(study.counts)
    return uncertainty_of(solution, Contrasts(estimator.labels, measures_of(study.family)), study, variance, cluster)


def dose_effect(
    name: str,
    study: Study,
    weighter: Weighter,
    values: Sequence[Any] | None,
    df: int | None,
    variance: str,
    n_boot: int | None,
    resampling: BootstrapOptions,
) -> WeightedEffect:
    """The contrasts between some doses, with the whole curve behind them."""
    if df is not None:
        check_count("dose_df", df, 1, min(MOST_DOSE_DF, len(np.unique(study.exposure.values)) - 1))
    notes = [] if values is not None else ["The doses compared are the upper and the lower quartile."]
    values = _default_values(study) if values is None else values
    df = df or _default_df(study)
    estimator = DoseEstimator.of(study, weighter, values, df)
    width = estimator.regression.matrix.shape[1] - 1
    shape = "a line" if width == 1 else f"a natural spline with {width} degrees of freedom"
    notes.append(f"The outcome's model is {shape} in the dose, on the {estimator.regression.family.link} scale.")
    notes += beyond_data_checks(study.exposure, [level.amount for level in estimator.regression.levels])

    result = estimate_effect(name, study, estimator, estimator.labels, variance, n_boot, resampling, notes)
    reference, *others = estimator.labels
    assert study.outcome is not None
    at_doses = partial(_at_doses, study, weighter, df, variance, resampling.get("cluster"))
    again = partial(dose_effect, name, study, weighter, values, df, n_boot=None, resampling=resampling)
    r_forms = {f'variance="{kind}"': partial(again, variance=kind) for kind in r_variances(weighter)}
    return replace(
        result,
        comparison=f"{study.exposure.name} = {', '.join(others)} against {reference} on {study.outcome.name}",
        _dose_curve=DoseCurve(study.exposure, at_doses),
        _r_forms=r_forms if result.bootstrap is None else {},
    )
