"""From mean potential outcomes to RD, RR and OR, and the result that reports them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.plots.canvas import Axes
from covadjust.plots.intervals import estimators
from covadjust.resampling.replicates import Bootstrap
from covadjust.results.distributions import critical_value, two_sided_p
from covadjust.results.result import TIDY, Result, Summary, table_of


def measures_of(family: str) -> tuple[str, ...]:
    """Risks have all three, other positive means no odds ratio, and any other means only a difference."""
    return ("RD", "RR", "OR")[: 3 if family.endswith("binomial") else 1 if family == "gaussian" else 2]


@dataclass(frozen=True)
class Contrasts:
    """The means at some levels, then each measure of each later level against the first. Ratios are logs."""

    levels: tuple[str, ...]
    measures: tuple[str, ...]

    @cached_property
    def names(self) -> list[str]:
        """Of the contrasts."""
        suffixes = [f" {level}" * (len(self.levels) > 2) for level in self.levels[1:]]
        return [measure + suffix for measure in self.measures for suffix in suffixes]

    @property
    def quantities(self) -> list[str]:
        """The names of all that `values` returns."""
        return [f"mean {level}" for level in self.levels] + [n if n[:2] == "RD" else f"log {n}" for n in self.names]

    def _scales(self, means: Floats) -> list[tuple[Floats, Floats]]:
        with np.errstate(all="ignore"):
            scales = {
                "RD": (means, np.ones_like(means)),
                "RR": (np.log(means), 1 / means),
                "OR": (np.log(means) - np.log1p(-means), 1 / (means * (1 - means))),
            }
        return [scales[measure] for measure in self.measures]

    def values(self, means: Floats) -> Floats:
        """The means, then the contrasts."""
        with np.errstate(invalid="ignore"):
            return np.concatenate([means, *(scaled[1:] - scaled[0] for scaled, _ in self._scales(means))])

    def standard_errors(self, means: Floats, factor: Floats) -> Floats:
        """Of `values`, by the delta method, if the means have the covariance factor' factor."""
        with np.errstate(invalid="ignore"):
            parts = [factor[:, 1:] * slope[1:] - factor[:, :1] * slope[0] for _, slope in self._scales(means)]
        return np.linalg.norm(np.hstack([factor, *parts]), axis=0)


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Result):
    """Marginal effects of an exposure. For a ratio, limits and p come from the log scale; `se` is the ratio's."""

    title: str
    contrasts: Contrasts
    values: Floats  # as `Contrasts.values`
    errors: Floats
    bootstrap: Bootstrap | None = None
    notes: tuple[str, ...] = ()
    variance: str = field(default="the delta method", kw_only=True)
    estimator: str = field(default="Standardisation", kw_only=True)

    def _table(self, positions: range, names: list[str], alpha: float, method: str | None) -> pd.DataFrame:
        values, errors = self.values[positions], self.errors[positions]
        is_log = np.array([self.contrasts.quantities[j].startswith("log ") for j in positions])
        with np.errstate(all="ignore"):
            if self.bootstrap is None:
                if method is not None:
                    raise InputError("method chooses among bootstrap intervals. Pass n_boot to get those.")
                limits = values[:, None] + np.outer(errors, [-1, 1]) * critical_value(alpha)
                limits[is_log] = np.exp(limits[is_log])
            else:
                limits = self.bootstrap.limits(alpha, method or "percentile", positions, is_log)
            estimates, p = np.where(is_log, np.exp(values), values), two_sided_p(values / errors)
        columns = estimates, errors * np.where(is_log, estimates, 1), *limits.T, p
        return table_of(dict(zip(TIDY, columns, strict=True)), pd.Index(names, dtype=object, name="measure"))

    def means(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """The mean potential outcome (the marginal risk) at each level of the exposure."""
        levels = list(self.contrasts.levels)
        return self._table(range(len(levels)), levels, alpha, method).drop(columns="p").rename_axis("level")

    def tidy(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """Rows RD (a difference of means), RR and OR, where they apply. `method` is as for `Bootstrap.conf_int`."""
        return self._table(range(len(self.contrasts.levels), len(self.values)), self.contrasts.names, alpha, method)

    def summary(self, alpha: float = 0.05, method: str | None = None) -> Summary:
        """`tidy()` with the means and the notes."""
        means = ", ".join(
            f"{value:.5g} at {level}" for level, value in zip(self.contrasts.levels, self.values, strict=False)
        )
        source = self.variance if self.bootstrap is None else f"the {method or 'percentile'} bootstrap"
        notes = [f"Mean outcome: {means}.", f"Limits are {100 * (1 - alpha):g}%, by {source}."]
        notes += self.bootstrap.notes() if self.bootstrap else []
        return Summary(self.title, self.tidy(alpha, method), (*notes, *filter(None, self.notes)))

    def plot(
        self,
        measure: str | None = None,
        others: Mapping[str, Result] | None = None,
        alpha: float = 0.05,
        method: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of "RD" (the default), "RR" or "OR", above that of any `others`, which are results by name."""
        title = self.title.replace(f"{self.estimator}: effect", "Effect", 1)
        return estimators({self.estimator: self.tidy(alpha, method)}, others, measure, title, alpha, ax)
