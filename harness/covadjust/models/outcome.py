"""`Model`: what an estimator needs of a model of the outcome. A regression is one."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError
from covadjust.formula.grouped import Columns, GroupedMatrix, built_columns, grouped, some_columns, with_appended
from covadjust.models.estimation import Estimate, estimate
from covadjust.models.family import Family, get_family
from covadjust.models.fit import Fit
from covadjust.models.grouped.likelihood import likelihood_of
from covadjust.models.influence import Deletion, RowInfluence, influence_through
from covadjust.models.prediction import undetermined
from covadjust.study.levels import Level, indicator_levels
from covadjust.study.study import Study
from covadjust.study.units import Units


class FittedModel(Protocol):
    """A `level` is a position among the exposure's levels."""

    @property
    def separated_rows(self) -> int:
        """How many rows the model predicts exactly, by infinite coefficients."""

    def predict(self, level: int) -> Floats:
        """Each row's mean outcome, had it had that level."""

    def can_predict(self, level: int, rows: Bools) -> bool:
        """Whether the data determine those predictions in some rows."""

    def influence(self, level: int, gradient: Floats) -> Floats:
        """Each row's influence, by way of the fit, on a quantity with this gradient in `predict(level)`."""

    def jackknife(self, level: int, gradient: Floats, units: Units) -> RowInfluence:
        """`influence` as it is when the row's unit is left out, which is larger in small samples."""


class Model(Protocol):
    """A model of one study's outcome."""

    def fit(self, counts: Floats) -> FittedModel:
        """With each row counted so many times: ones for the data, and others for a replicate or after trimming."""


@dataclass(frozen=True, eq=False)
class Regression:
    """A glm, or Firth's logistic regression, whose matrix is known at each level of the exposure."""

    matrix: Columns
    y: Floats
    weights: Floats
    offset: Floats | None
    family: Family
    method: str  # "glm", "firth", "flic" or "flac"
    levels: list[Level]

    @classmethod
    def of_fit(cls, fit: Fit, levels: list[Level]) -> "Regression":
        """The model of a user's own fit."""
        design, response = fit.design, fit.response
        return cls(design.columns, response.y, response.weights, design.offset, fit.family, fit.model, levels)

    @classmethod
    def of_study(cls, study: Study, x: Columns) -> "Regression":
        """A glm on `x`, whose first column is the intercept, and on the exposure."""
        exposure = study.exposure
        own = exposure.values[None] if exposure.is_dose else exposure.indicators
        matrix = with_appended(x, own.T)
        columns = np.arange(x.shape[1], matrix.shape[1])
        levels = indicator_levels(exposure.compared, exposure.values, columns, np.ones((len(x), 1)))
        return cls(matrix, study.rates, study.person_time, None, get_family(study.family), "glm", levels)

    def with_modifiers(self, modifiers: list[int]) -> "Regression":
        """With the products of the exposure's columns and some others, so that the effect can vary with those."""
        own, x = self.levels[0].columns, built_columns(self.matrix, modifiers).T

        def products(factors: Floats) -> Floats:
            return (factors.T[:, None] * x).reshape(-1, len(factors)).T

        matrix = with_appended(self.matrix, products(built_columns(self.matrix, own)))
        columns = np.concatenate([own, np.arange(self.matrix.shape[1], matrix.shape[1])])
        levels = []
        for level in self.levels:
            change = np.asarray(with_appended(level.change, products(level.change)))
            levels.append(replace(level, columns=columns, change=change))
        return replace(self, matrix=matrix, levels=levels)

    def on_rows(self, rows: Ints, y: Floats, weights: Floats) -> "Regression":
        """Some rows, which may repeat, with new outcomes and weights."""
        offset = None if self.offset is None else self.offset[rows]
        levels = [level.on_rows(rows) for level in self.levels]
        return replace(self, matrix=self.matrix[rows], y=y, weights=weights, offset=offset, levels=levels)

    def matrix_at(self, level: int) -> Columns:
        """The model matrix with everyone at one level."""
        columns, change = self.levels[level].columns, self.levels[level].change
        if isinstance(self.matrix, GroupedMatrix):
            copy = self.matrix.with_columns(range(self.matrix.shape[1]), built=columns.tolist())
            copy.others[:, np.cumsum(~copy.is_indicator)[columns] - 1] += change
            return copy
        matrix = self.matrix.copy()
        matrix[:, columns] += change
        return matrix

    @cached_property
    def columns(self) -> Columns:
        """The matrix, grouped if it holds a large factor."""
        return grouped(self.matrix)

    def fit(self, counts: Floats, near: Floats | None = None) -> "FittedRegression":
        """`near` are coefficients to start from. Columns that the counts leave aliased are dropped."""
        is_penalised = self.method != "glm"
        likelihood = likelihood_of(self.columns, self.y, self.weights * counts, self.offset, self.family, is_penalised)
        return FittedRegression(self, estimate(self.method, likelihood, near if likelihood.full_rank else None))


@dataclass(frozen=True, eq=False)
class FittedRegression:
    """A `Regression` with its estimate, which may be that of only some of its `columns`."""

    regression: Regression
    solution: Estimate
    columns: Any = None
    _deletions: dict[Units, Deletion] = field(default_factory=dict, init=False)

    @property
    def separated_rows(self) -> int:
        separation = self.solution.base.separation
        return 0 if separation is None else int(separation.rows.sum())

    @cached_property
    def coefficients(self) -> Floats:
        """Of all the regression's columns, with 0 for those left out."""
        if self.columns is None:
            return self.solution.coefficients
        coefficients = np.zeros(self.regression.matrix.shape[1])
        coefficients[self.columns] = self.solution.coefficients
        return coefficients

    @cached_property
    def linear_predictor(self) -> Floats:
        """Of the rows as they were observed."""
        eta = self.regression.columns @ self.coefficients
        return eta if self.regression.offset is None else eta + self.regression.offset

    @cached_property
    def _predictions(self) -> list[tuple[Floats, Floats]]:
        """At each level, the means and their derivatives in the linear predictor."""
        predictions = []
        for level in self.regression.levels:
            eta = self.linear_predictor + level.change @ self.coefficients[level.columns] + level.offset_change
            mean, _, slope, _ = self.regression.family.means(eta)
            predictions.append((mean, slope))
        return predictions

    def predict(self, level: int) -> Floats:
        return self._predictions[level][0]

    def slope(self, level: int) -> Floats:
        """The derivative of `predict(level)` in the linear predictor."""
        return self._predictions[level][1]

    def can_predict(self, level: int, rows: Bools) -> bool:
        likelihood = self.solution.base.likelihood
        if likelihood.full_rank:
            return True
        matrix = self.regression.matrix_at(level)[rows]
        if self.columns is not None:
            matrix = some_columns(matrix, self.columns)
        return not undetermined(likelihood, matrix).any()

    def coefficient_gradient(self, level: int, gradient: Floats) -> Floats:
        """From a quantity's gradient in `predict(level)` to its gradient in the coefficients."""
        by_linear_predictor = gradient * self.slope(level)
        at_level = self.regression.levels[level]
        by_coefficient = by_linear_predictor @ self.regression.columns
        by_coefficient[at_level.columns] += by_linear_predictor @ at_level.change
        return by_coefficient

    def influence(self, level: int, gradient: Floats) -> Floats:
        return influence_through(self.solution.base, self.coefficient_gradient(level, gradient))

    def refit(self, counts: Floats) -> "FittedRegression":
        """To a replicate, starting from this fit."""
        if not counts @ self.regression.weights > 0:
            raise InputError("No row is left, or none of one arm.")
        return self.regression.fit(counts, None if self.separated_rows else self.solution.base.beta)

    def deletion(self, units: Units) -> Deletion:
        """The fit's changes without each unit."""
        if units not in self._deletions:
            eta = None if self.regression.method == "glm" else self.linear_predictor
            self._deletions[units] = Deletion(self.solution.base, units, eta)
        return self._deletions[units]

    def jackknife(self, level: int, gradient: Floats, units: Units) -> RowInfluence:
        own_slopes = gradient * self.slope(level) * self.regression.levels[level].observed
        return self.deletion(units).of_quantity(self.coefficient_gradient(level, gradient), own_slopes)

    def mean_influence(self, level: int, shares: Floats, units: Units) -> RowInfluence:
        """`jackknife` for the mean prediction in a population, of which each row is a small share."""
        return self.deletion(units).of_quantity(self.coefficient_gradient(level, shares))
