"""The uncertainty of an effect over imputed sets, by Rubin's rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.inference.contrasts import MEAN, Contrasts
from covadjust.inference.uncertainty import Uncertainty, UnitTerms, as_reported, refuse_method
from covadjust.results.distributions import LARGE_DF, critical_value, t_critical_value, two_sided_p
from covadjust.results.rubin import Rubin
from covadjust.rounding import confidence_level


class WithinSet(NamedTuple):
    """What pooling needs of one set's effect."""

    contrasts: Contrasts
    source: str
    rows: Floats  # for each quantity: its value, error, degrees of freedom, and errors below and above

    @classmethod
    def of(cls, uncertainty: Uncertainty) -> "WithinSet":
        """Without the influence or the draws behind it."""
        columns = uncertainty.values, uncertainty.errors, uncertainty.degrees_of_freedom(), *uncertainty.side_errors()
        return cls(uncertainty.contrasts, uncertainty.source, np.column_stack(columns))

    def with_ratio(self, measure: str, ratio: float, error: float, lower: float, upper: float) -> "WithinSet":
        """With one more quantity, from its row of a table. It has the degrees of freedom of the last."""
        df = self.rows[-1, 2]
        with np.errstate(all="ignore"):
            sides = np.log([ratio / lower, upper / ratio]) / t_critical_value(0.05, df)
            rows = np.vstack([self.rows, [np.log(ratio), error / ratio, df, *sides]])
        return WithinSet(replace(self.contrasts, others=(*self.contrasts.others, measure)), self.source, rows)

    def rows_for(self, contrasts: Contrasts) -> Floats:
        """NaN for a quantity that this set lacks."""
        own = dict(zip(self.contrasts.quantities, self.rows, strict=True))
        return np.array([own.get(quantity, self.rows[0] * np.nan) for quantity in contrasts.quantities])


def _total_sides(rubin: Rubin, below: Floats, above: Floats) -> Floats:
    """From each set's errors on either side, (sets, quantities), to the total ones, (quantities, 2)."""
    return np.sqrt(np.mean(np.square([below, above]), axis=1) + rubin.added).T


def pooled_columns(tables: Floats, alpha: float) -> dict[str, Floats]:
    """As `Pooled` does it, for (sets, rows, 4) of estimates, errors and limits, which allow for their own samples."""
    estimates, errors, lower, upper = tables.transpose(2, 0, 1)
    rubin, normal = Rubin.of(estimates, errors**2, LARGE_DF), critical_value(alpha)
    sides = _total_sides(rubin, (estimates - lower) / normal, (upper - estimates) / normal)
    below, above = sides.T * [t_critical_value(alpha, df) for df in rubin.df]
    estimate = rubin.estimates
    return {"estimate": estimate, "se": rubin.errors, "lower": estimate - below, "upper": estimate + above}


@dataclass(frozen=True, eq=False)
class Pooled(Uncertainty):
    """t limits on Barnard and Rubin's degrees of freedom.

    A set's limits are lopsided where events are few or the outcome is skewed, and symmetric ones would then cover too
    rarely. So each side has a variance within the sets of its own, which is recovered from their limits (Zou and
    Donner 2008). If those are symmetric, both are Rubin's.
    """

    rubin: Rubin
    sides: Floats  # the total errors below and above, (quantities, 2)
    terms: UnitTerms  # the sets as units, whose squares add up to the variance that the missing values add
    has_all_units: bool = False  # whether the units within the sets follow them

    @classmethod
    def of(cls, sets: Sequence[WithinSet]) -> "Pooled":
        """A ratio is left out if it is undefined in some set."""
        contrasts = min((one.contrasts for one in sets), key=lambda own: len(own.quantities))
        values, errors, df, below, above = np.array([one.rows_for(contrasts) for one in sets]).transpose(2, 0, 1)
        rubin = Rubin.of(values, errors**2, df.mean(axis=0))
        sides = _total_sides(rubin, below, above)
        count = len(sets)
        with np.errstate(invalid="ignore"):
            terms = UnitTerms(np.arange(count), (values - rubin.estimates) * np.sqrt((1 + 1 / count) / (count - 1)))
        return cls(contrasts, rubin.estimates, rubin.errors, sets[0].source, rubin, sides, terms)

    def with_units(self, first: Uncertainty, offset: int) -> "Pooled":
        """With the units of the `first` set after the sets, scaled to the mean variance within the sets.

        Their codes start at `offset`. Results that are given the same offset share those units.
        """
        own = first.unit_terms() or UnitTerms(np.zeros(1, dtype=np.int64), first.errors[None])
        columns = own.terms[:, [first.contrasts.quantities.index(one) for one in self.contrasts.quantities]]
        with np.errstate(all="ignore"):
            within = columns * np.sqrt(self.rubin.within) / np.linalg.norm(columns, axis=0)
        units = np.concatenate([self.terms.units, self.rubin.count + offset + own.units])
        return replace(self, terms=UnitTerms(units, np.vstack([self.terms.terms, within])), has_all_units=True)

    def unit_terms(self) -> UnitTerms | None:
        return self.terms if self.has_all_units else None

    def degrees_of_freedom(self) -> Floats:
        return self.rubin.df

    def limits(self, positions: range, alpha: float, method: str | None) -> Floats:
        refuse_method(method)
        critical = np.array([t_critical_value(alpha, df) for df in self.rubin.df[positions]])
        with np.errstate(invalid="ignore"):
            limits = self.values[positions, None] + np.outer(critical, [-1, 1]) * self.sides[positions]
        measures = {*self.contrasts.measures, *self.contrasts.others}
        if "RR" in measures:  # the means are risks, rates or counts
            is_mean = [self.contrasts.quantities[position].measure == MEAN for position in positions]
            limits[is_mean] = np.clip(limits[is_mean], 0, 1 if measures & {"OR", "RMST", "RMTL"} else np.inf)
        return as_reported(limits, self.contrasts.is_ratio[positions])

    def p_values(self, positions: range) -> Floats:
        toward_zero = np.where(self.values > 0, self.sides[:, 0], self.sides[:, 1])
        with np.errstate(all="ignore"):
            return two_sided_p(self.values / toward_zero, self.rubin.df)[positions]

    def notes(self, alpha: float, method: str | None) -> list[str]:
        limits = f"Limits are {confidence_level(alpha)} t limits, by {self.source} within each set."
        return [limits, self.rubin.note(slice(len(self.contrasts.levels), None))]
