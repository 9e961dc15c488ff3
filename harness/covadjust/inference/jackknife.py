"""The default uncertainty of every estimator that has an influence function.

Errors are the jackknife's, by one step for each unit, so they allow for the sampling of covariates, unequal spread,
overdispersion, weights and clusters. Limits are Student's, on the arms' effective numbers of units, and wider where
the units' influence has heavy tails or is skewed. Those of risks and counts are score limits, which hold with few
events or none.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import warn
from covadjust.inference.contrasts import MEAN, Contrasts
from covadjust.inference.limit_shape import LimitShape, welch_df
from covadjust.inference.score_limits import BoundedMean, contrast_limits, contrast_statistic
from covadjust.inference.uncertainty import Uncertainty, UnitTerms, as_reported, refuse_method
from covadjust.results.distributions import t_critical_value, two_sided_p
from covadjust.rounding import confidence_level
from covadjust.study.study import Study
from covadjust.study.units import Units
from covadjust.survey_design import SurveyDesign

_NORMAL_DF = 1e9
_FEW_EVENTS, _FEW_ROWS = 10, 15  # in an arm, under which a bootstrap's percentiles cover too rarely
_FEW_CLUSTERS = 20  # the same; and the skewness of fewer is only noise


def bounded_family(family: str, y: Floats) -> str | None:
    """ "binomial" if the outcome is of events among people, "poisson" if it is a count, and otherwise None."""
    if family.endswith("binomial") and np.all((y == 0) | (y == 1)):
        return "binomial"
    return "poisson" if family.endswith("poisson") and np.all(y == np.floor(y)) else None


def _triangular_factor(terms: Floats) -> Floats:
    """R with R'R = terms' terms, by modified Gram-Schmidt. For a few columns that is quicker than LAPACK's call."""
    rest = terms.T.copy()
    factor = np.zeros((len(rest), len(rest)))
    for k, column in enumerate(rest):
        products = rest[k:] @ column
        if products[0] != 0:
            factor[k, k:] = products / math.sqrt(products[0])
            rest[k + 1 :] -= products[1:, None] / products[0] * column
    return factor


@dataclass(frozen=True, eq=False)
class MeanErrors:
    """How the means at some levels vary from sample to sample."""

    means: Floats
    factor: Floats  # their covariance is factor' factor
    terms: Floats  # the influence of each unit, (units, levels)
    people: Floats  # the effective number behind each mean; of a rate, the effective person-time
    units: Floats  # the same in independent units, and 0 if there is only one
    clusters: int | None
    family: str | None  # as `bounded_family` gives it
    fewest_events: float  # or non-events, in any level
    cluster_codes: Ints | None = None  # of the rows of `terms`
    survey: SurveyDesign | None = field(default=None, kw_only=True)

    @classmethod
    def of(
        cls,
        means: Floats,
        influence: Sequence[Floats],
        outcome_weights: Sequence[Floats],
        observed: Sequence[Bools],
        units: Units,
        y: Floats,
        family: str | None,
        person_time: Floats | float = 1.0,
    ) -> "MeanErrors":
        """For each level: each row's `influence` and weight in its mean, and the rows that have it.

        Every row informs the mean at a dose, so for a dose all are `observed`. If the means are rates, the weights
        are those of the counts `y`, in their `person_time`.
        """
        takes_part = np.logical_or.reduce([*observed, *(values != 0 for values in influence)])
        total = units.count(takes_part)
        terms = np.array([units.independent_terms(values) for values in influence]).T
        factor = _triangular_factor(terms) * math.sqrt((total - 1) / total)

        survey, units = units.survey, units.as_drawn()
        own_weights = np.abs(outcome_weights) * observed
        people = units.without_clusters().effective_numbers(own_weights, person_time)
        numbers = units.effective_numbers(own_weights * person_time)
        has_several = np.array([units.count(rows) > 1 for rows in observed])

        fewest_events = math.inf
        if family is not None:
            means = np.clip(means, 0, 1 if family == "binomial" else np.inf)
            counts = np.ones(len(y)) if units.people is None else units.people
            outcomes = [y, 1 - y] if family == "binomial" else [y > 0]
            fewest_events = min(float((counts * rows) @ values) for rows in observed for values in outcomes)
        clusters = None if units.clusters is None else units.count(takes_part)
        return cls(
            means,
            factor,
            terms,
            people,
            numbers * has_several,
            clusters,
            family,
            fewest_events,
            units.given_codes,
            survey=survey,
        )

    @classmethod
    def of_study(
        cls,
        means: Floats,
        influence: Sequence[Floats],
        rate_weights: Sequence[Floats],
        observed: Sequence[Bools],
        units: Units,
        study: Study,
    ) -> "MeanErrors":
        """For means of a study's `rates`, which without person-time are its outcomes."""
        outcome_weights = [weights / study.person_time for weights in rate_weights]
        family = bounded_family(study.family, study.y)
        return cls.of(means, influence, outcome_weights, observed, units, study.y, family, study.person_time)

    def degrees_of_freedom(self, levels: list[int]) -> float:
        """Of a mean or a difference: Welch's, if each unit has the same spread (Bell and McCaffrey 2002)."""
        df = welch_df(self.units[level] for level in levels)
        if self.survey is not None:
            return float(min(max(df * self.survey.free_share, 1), self.survey.degrees_of_freedom))
        return float(df if self.clusters is None else min(df, self.clusters - 1))

    def moved_to(self, difference: float, scale: float = 1.0, added_variance: float = 0.0) -> "MeanErrors":
        """For a like estimator of two means, which has this `difference` and a variance that is scaled and added to."""
        reference = self.means[0]
        if self.family is not None:  # the reference gives way if the other mean would cross a bound
            highest = 1 if self.family == "binomial" else np.inf
            reference = np.clip(reference + difference, 0, highest) - difference
        factor = np.vstack([self.factor * math.sqrt(scale), [0, math.sqrt(added_variance)]])
        return replace(self, means=np.array([reference, reference + difference]), factor=factor)

    @property
    def has_few_clusters(self) -> bool:
        """Whether there are too few to show the shape of their distribution."""
        return self.clusters is not None and self.clusters < _FEW_CLUSTERS

    @property
    def against_bootstrap(self) -> str:
        """Why a bootstrap's percentiles would not hold, if they would not."""
        if self.fewest_events < _FEW_EVENTS:
            return f"an arm has only {self.fewest_events:,.0f} events or non-events"
        if self.has_few_clusters and self.survey is None:  # a survey's bootstrap allows for its degrees of freedom
            return f"there are only {self.clusters} clusters"
        if self.clusters is None and self.units.min() < _FEW_ROWS:
            return f"an arm's effective size is only {self.units.min():.0f}"
        return ""


@dataclass(frozen=True, eq=False)
class Jackknife(Uncertainty):
    """Limits from `MeanErrors`. A quantity that is no function of the means has normal limits."""

    of_means: MeanErrors
    _shapes: dict[int, LimitShape] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, contrasts: Contrasts, of_means: MeanErrors, source: str = "the jackknife") -> "Jackknife":
        """A level with a single unit has no error, and nor has any contrast with it."""
        factor = of_means.factor
        if of_means.family is not None:  # an arm without events is given the variance that one event would give it
            shortfall = 1 / np.where(of_means.people > 0, of_means.people, 1) ** 2 - np.square(factor).sum(axis=0)
            factor = np.vstack([factor, np.diag(np.sqrt(np.maximum(shortfall, 0)))])
        factor = np.where(of_means.units > 0, factor, np.nan)
        errors = np.linalg.norm(contrasts.linearised(of_means.means, factor), axis=0)
        if of_means.survey is not None:
            source = "linearisation under the survey's design"
        elif of_means.clusters is not None:
            source += f" of {of_means.clusters:,} clusters"
        return cls(contrasts, contrasts.values(of_means.means), errors, source, of_means)

    def _levels(self, position: int) -> list[int]:
        """Those whose means a quantity is made of, the reference first."""
        quantity, levels = self.contrasts.quantities[position], self.contrasts.levels
        if quantity.measure == MEAN:
            return [position]
        if quantity.measure in self.contrasts.others:
            return []
        return [0, levels.index(quantity.level) if quantity.level else 1]

    @cached_property
    def _terms(self) -> Floats:
        """Each unit's influence on each quantity that is a function of the means."""
        return self.contrasts.linearised(self.of_means.means, self.of_means.terms)

    def shape(self, position: int) -> LimitShape:
        """Of a quantity's limits."""
        if position not in self._shapes:
            errors, levels = self.of_means, self._levels(position)
            shape = LimitShape(errors.degrees_of_freedom(levels) if levels else _NORMAL_DF)
            if levels and errors.family is None and not errors.has_few_clusters:
                shape = shape.with_tails_of(self._terms[:, position])
            self._shapes[position] = shape
        return self._shapes[position]

    @cached_property
    def _bounded(self) -> tuple[list[BoundedMean | None], list[list[float]]]:
        """Each mean, if it has score limits; and the means' covariance."""
        errors = self.of_means
        covariance = (errors.factor.T @ errors.factor).tolist()
        means: list[BoundedMean | None] = [None] * len(covariance)
        for k, (mean, people) in enumerate(zip(errors.means.tolist(), errors.people.tolist(), strict=True)):
            if errors.units[k] > 0:
                means[k] = BoundedMean(mean, covariance[k][k], people, errors.family == "binomial")
        return means, covariance

    def _bounded_means(self, position: int) -> tuple[list[BoundedMean], float]:
        """Those that a quantity's score limits rest on, if it has such limits, and their covariance."""
        if self.of_means.family is None:
            return [], 0.0
        levels, (means, covariance) = self._levels(position), self._bounded
        own = [means[level] for level in levels]
        found = [mean for mean in own if mean is not None]
        if not levels or len(found) < len(levels):
            return [], 0.0
        return found, covariance[levels[0]][levels[-1]]

    def _limits(self, position: int, alpha: float) -> Sequence[float]:
        shape = self.shape(position)
        means, covariance = self._bounded_means(position)
        if not means:
            return shape.limits(float(self.values[position]), float(self.errors[position]), alpha)
        critical = t_critical_value(alpha, shape.df)
        if len(means) == 1:
            return means[0].limits(critical)
        return contrast_limits(self.contrasts.quantities[position].measure, means[0], means[1], covariance, critical)

    def limits(self, positions: range, alpha: float, method: str | None) -> Floats:
        refuse_method(method)
        limits = np.array([self._limits(position, alpha) for position in positions])
        return as_reported(limits, self.contrasts.is_ratio[positions])

    def degrees_of_freedom(self) -> Floats:
        return np.array([self.shape(position).df for position in range(len(self.values))])

    def side_errors(self) -> tuple[Floats, Floats]:
        lower, upper = np.array([self._limits(position, 0.05) for position in range(len(self.values))]).T
        critical = np.array([t_critical_value(0.05, df) for df in self.degrees_of_freedom()])
        with np.errstate(invalid="ignore"):
            return (self.values - lower) / critical, (upper - self.values) / critical

    def unit_terms(self) -> UnitTerms:
        errors = self.of_means
        unknown = np.full((len(errors.terms), len(self.contrasts.others)), np.nan)
        terms = np.hstack([self._terms, unknown])
        return UnitTerms(np.arange(len(terms)) if errors.cluster_codes is None else errors.cluster_codes, terms)

    def _statistic(self, position: int) -> float:
        means, covariance = self._bounded_means(position)
        if means:
            return contrast_statistic(self.contrasts.quantities[position].measure, means[0], means[1], covariance)
        return self.shape(position).statistic(self.values[position], self.errors[position])

    def p_values(self, positions: range) -> Floats:
        statistics = np.array([self._statistic(position) for position in positions])
        return two_sided_p(statistics, np.array([self.shape(position).df for position in positions]))

    def notes(self, alpha: float, method: str | None) -> list[str]:
        kind = "t" if self.of_means.family is None else "score"
        note = f"Limits are {confidence_level(alpha)} {kind} limits, by {self.source}"
        if len(self.of_means.means) == 2:
            note += f", on {self.shape(2).df:,.0f} degrees of freedom"
        return [f"{note}."]

    def warnings(self) -> list[str]:
        """Of levels that have no error."""
        unit = "row" if self.of_means.clusters is None else "cluster"
        alone = [level for level, units in zip(self.contrasts.levels, self.of_means.units, strict=False) if units == 0]
        advice = "so its mean has no standard error, limits or p-value. More are needed."
        return [warn(f"The exposure's level {level} has only one {unit}, {advice}") for level in alone]
