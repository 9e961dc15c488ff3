"""The kinds of uncertainty that an effect can have: a standard error, replicates, or posterior draws."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError, check_fraction
from covadjust.inference.contrasts import Contrasts
from covadjust.resampling.replicates import Bootstrap
from covadjust.results.distributions import LARGE_DF, critical_value, t_critical_value, two_sided_p
from covadjust.results.sandwich import cluster_sums
from covadjust.rounding import confidence_level
from covadjust.survey_design import SurveyDesign

SOURCES = {  # of an estimator's errors, by its argument `variance`
    "robust": "the jackknife",
    "stacked": "stacked estimating equations",
    "plain": "the influence function with the models taken as known",
}


def as_reported(values: Floats, is_ratio: Bools) -> Floats:
    """Logarithms of ratios as the ratios. The quantities run along the first axis."""
    reported = np.array(values, dtype=float)
    if np.count_nonzero(is_ratio):
        with np.errstate(over="ignore"):
            reported[is_ratio] = np.exp(reported[is_ratio])
    return reported


def refuse_method(method: str | None) -> None:
    """Only a bootstrap has several kinds of interval."""
    if method is not None:
        raise InputError("method chooses among bootstrap intervals. Pass n_boot to get those.")


class UnitTerms(NamedTuple):
    """How far each independent unit moves each quantity. These give the covariance of two results."""

    units: Ints  # their codes
    terms: Floats  # (units, quantities)


@dataclass(frozen=True, eq=False)
class Uncertainty(ABC):
    """The `values` of the quantities of some `contrasts`, and their standard `errors`. Ratios are logarithms."""

    contrasts: Contrasts
    values: Floats
    errors: Floats
    source: str  # of the errors, in words

    @abstractmethod
    def limits(self, positions: range, alpha: float, method: str | None) -> Floats:
        """Of some quantities, (quantities, 2), with ratios as ratios."""

    @abstractmethod
    def notes(self, alpha: float, method: str | None) -> list[str]:
        """How the limits were found."""

    def degrees_of_freedom(self) -> Floats:
        """Of each quantity's limits."""
        return np.full(len(self.values), LARGE_DF)

    def side_errors(self) -> tuple[Floats, Floats]:
        """The errors that would put each quantity's 95% t limits where its lower and its upper limit are."""
        return self.errors, self.errors

    def row(self, position: int, alpha: float, method: str | None = None) -> dict[str, float]:
        """The `estimate`, `se`, limits and `p` of one quantity that is no ratio."""
        one = range(position, position + 1)
        ((lower, upper),), p_values = self.limits(one, alpha, method), self.p_values(one)
        row = {"estimate": self.values[position], "se": self.errors[position], "lower": lower, "upper": upper}
        return row if p_values is None else row | {"p": p_values[0]}

    def unit_terms(self) -> UnitTerms | None:
        """If this kind has any."""
        return None

    def p_values(self, positions: range) -> Floats | None:
        """Against no effect, if this kind has any."""
        with np.errstate(all="ignore"):
            return two_sided_p(self.values / self.errors, self.degrees_of_freedom())[positions]


@dataclass(frozen=True, eq=False)
class Wald(Uncertainty):
    """Normal limits from standard errors; under a survey's design, t limits."""

    df: float | None = field(default=None, kw_only=True)
    terms: UnitTerms | None = None

    @classmethod
    def by_delta_method(
        cls, contrasts: Contrasts, means: Floats, factor: Floats, source: str, units: Ints | None = None
    ) -> "Wald":
        """For means with the covariance factor' factor. `units` are the codes of its rows, if they are clusters."""
        terms = UnitTerms(np.arange(len(factor)) if units is None else units, contrasts.linearised(means, factor))
        return cls(contrasts, contrasts.values(means), np.linalg.norm(terms.terms, axis=0), source, terms)

    @classmethod
    def from_influence(
        cls, contrasts: Contrasts, means: Floats, influence: Floats, clusters: Ints | None, source: str
    ) -> "Wald":
        """From each row's influence on the means, (n, levels), with no correction for small samples."""
        if clusters is None:
            return cls.by_delta_method(contrasts, means, influence, source)
        sums = cluster_sums(influence, clusters)
        return cls.by_delta_method(contrasts, means, sums, f"{source}, by cluster", np.unique(clusters))

    def unit_terms(self) -> UnitTerms | None:
        return self.terms

    def for_survey(self, survey: SurveyDesign | None) -> "Wald":
        """With the design's degrees of freedom, if there is one."""
        return self if survey is None else replace(self, df=survey.degrees_of_freedom)

    def degrees_of_freedom(self) -> Floats:
        return np.full(len(self.values), self.df or LARGE_DF)

    def limits(self, positions: range, alpha: float, method: str | None) -> Floats:
        refuse_method(method)
        critical = critical_value(alpha) if self.df is None else t_critical_value(alpha, self.df)
        margins = np.outer(self.errors[positions], [-1, 1]) * critical
        with np.errstate(invalid="ignore"):
            return as_reported(self.values[positions, None] + margins, self.contrasts.is_ratio[positions])

    def notes(self, alpha: float, method: str | None) -> list[str]:
        return [f"Limits are {confidence_level(alpha)}, by {self.source}."]


@dataclass(frozen=True, eq=False)
class Replicates(Uncertainty):
    """Limits from a bootstrap of the whole estimator."""

    bootstrap: Bootstrap
    substitute: Uncertainty | None = None  # whose limits are the default, where the replicates' cannot hold
    reason: str = ""  # why they cannot

    @classmethod
    def of(
        cls, contrasts: Contrasts, bootstrap: Bootstrap, substitute: Uncertainty | None = None, reason: str = ""
    ) -> "Replicates":
        """For a bootstrap of the contrasts' quantities. The `substitute` is used only if there is a `reason`."""
        used = substitute if reason else None
        errors = bootstrap.errors if used is None else used.errors
        return cls(contrasts, bootstrap.estimates, errors, "the bootstrap", bootstrap, used, reason)

    def limits(self, positions: range, alpha: float, method: str | None) -> Floats:
        if self.substitute is not None and method is None:
            return self.substitute.limits(positions, alpha, None)
        with np.errstate(all="ignore"):
            return self.bootstrap.limits(alpha, method or "percentile", positions, self.contrasts.is_ratio[positions])

    def degrees_of_freedom(self) -> Floats:
        if self.substitute is not None:
            return self.substitute.degrees_of_freedom()
        return np.full(len(self.values), self.bootstrap.resampler.degrees_of_freedom or LARGE_DF)

    def side_errors(self) -> tuple[Floats, Floats]:
        return super().side_errors() if self.substitute is None else self.substitute.side_errors()

    def p_values(self, positions: range) -> Floats | None:
        return super().p_values(positions) if self.substitute is None else self.substitute.p_values(positions)

    def notes(self, alpha: float, method: str | None) -> list[str]:
        notes = [f"Limits are {confidence_level(alpha)}, by the {method or 'percentile'} bootstrap."]
        if self.substitute is not None and method is None:
            notes = [*self.substitute.notes(alpha, None), f"They replace the bootstrap's, since {self.reason}."]
        elif self.substitute is not None:
            notes.append(f"They are too narrow, since {self.reason}; se and p are by {self.substitute.source}.")
        return [*notes, *self.bootstrap.notes()]


@dataclass(frozen=True, eq=False)
class PosteriorDraws(Uncertainty):
    """Central credible limits. The values are posterior means, so a ratio's estimate is its geometric mean."""

    draws: Floats  # (draws, quantities)

    @classmethod
    def of(cls, contrasts: Contrasts, draws: Floats) -> "PosteriorDraws":
        """For draws of the contrasts' quantities."""
        return cls(contrasts, draws.mean(axis=0), draws.std(axis=0, ddof=1), "the posterior", draws)

    def limits(self, positions: range, alpha: float, method: str | None) -> Floats:
        refuse_method(method)
        check_fraction("alpha", alpha)
        quantiles = np.quantile(self.draws[:, positions], [alpha / 2, 1 - alpha / 2], axis=0)
        return as_reported(quantiles.T, self.contrasts.is_ratio[positions])

    def p_values(self, positions: range) -> None:
        return None

    def notes(self, alpha: float, method: str | None) -> list[str]:
        return [f"Limits are {confidence_level(alpha)} credible limits."]
