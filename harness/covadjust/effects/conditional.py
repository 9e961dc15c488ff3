"""The conditional odds ratio, which journals expect beside the marginal measures."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.formula.design import Design
from covadjust.models.family import Family
from covadjust.models.fit import Fit
from covadjust.models.generalized import GlmFit, fit_glm
from covadjust.models.penalized import fit_penalized
from covadjust.results.distributions import t_critical_value, two_sided_p
from covadjust.results.result import TIDY
from covadjust.study.levels import Level


@dataclass(frozen=True, eq=False)
class ConditionalOddsRatio:
    """From a logistic regression with a constant effect, which is fitted when it is first needed."""

    design: Design
    family: Family
    contrasts: dict[str, tuple[str, float]]  # by row: a coefficient's name, and its multiplier
    firth: bool
    clusters: Ints | None  # of the rows in the data

    @classmethod
    def of(
        cls, design: Design, family: Family, levels: list[Level], firth: bool, cluster: Any
    ) -> "ConditionalOddsRatio | None":
        """Each later level against the first, if one coefficient gives each."""
        contrasts = {}
        for level in levels[1:]:
            change = level.change[0] - levels[0].change[0]
            if np.count_nonzero(change) != 1:
                return None
            column = np.flatnonzero(change)[0]
            label = "cOR" if len(levels) == 2 else f"cOR {level.label}"
            contrasts[label] = design.names[level.columns[column]], float(change[column])
        clusters = None
        if (codes := design.source.groups(cluster, "cluster", design.rows)) is not None:
            clusters = np.zeros(design.size, dtype=np.int64)
            clusters[design.rows] = codes
        return cls(design, family, contrasts, firth and design.survey is None, clusters)

    @property
    def _is_independent(self) -> bool:
        return self.clusters is None and self.design.survey is None

    @property
    def note(self) -> str:
        """Its model and its limits."""
        model = "Firth's logistic regression" if self.firth else "a logistic regression"
        limits = "profile-likelihood" if self._is_independent else "robust"
        return f"The conditional odds ratio, cOR, is from {model} with a constant effect, and has {limits} limits."

    @cached_property
    def _fit(self) -> Fit:
        with warnings.catch_warnings(action="ignore"):  # the marginal estimate has warned of the same data
            return fit_penalized(self.design, "firth") if self.firth else fit_glm(self.design, self.family)

    @cached_property
    def _cluster_errors(self) -> pd.Series:
        """The sandwich at the fit's coefficients. Without events it is near zero, so Firth's own error is a floor."""
        fit = self._fit
        with warnings.catch_warnings(action="ignore"):
            errors = GlmFit(fit.design, fit.response, fit.solution).robust(cluster=self.clusters).bse
        return errors.clip(lower=fit.bse) if self.firth else errors

    def _inference(self, name: str, alpha: float) -> tuple[float, float, Floats, float]:
        """A coefficient with its standard error, limits and p-value."""
        fit = self._fit
        if self._is_independent:
            return fit._profiled_row(self.design.names.index(name), alpha)
        estimate = fit.params[name]
        if self.clusters is None:
            return estimate, fit.bse[name], fit.conf_int(alpha, terms=name).to_numpy()[0], fit.pvalues[name]
        # Normal limits are too narrow with few clusters. Each arm uses up one.
        df = max(len(np.unique(self.clusters[self.design.rows])) - 2, 1)
        error = self._cluster_errors[name] * np.sqrt((df + 1) / df)
        margins = t_critical_value(alpha, df) * error * np.array([-1, 1])
        return estimate, error, estimate + margins, float(two_sided_p(estimate / error, df))

    def rows(self, alpha: float) -> dict[str, list[float]]:
        """By label, with the columns of an effect's table."""
        rows = {}
        for label, (name, multiplier) in self.contrasts.items():
            estimate, error, limits, p = self._inference(name, alpha)
            with np.errstate(over="ignore", invalid="ignore"):
                ratio, lower, upper = np.exp([multiplier * estimate, *np.sort(multiplier * limits)])
                rows[label] = [ratio, ratio * abs(multiplier) * error, lower, upper, p]
        return rows

    def tidy(self, alpha: float) -> pd.DataFrame:
        """`rows` as a table."""
        rows = self.rows(alpha)
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), dtype=object, name="measure"), TIDY, dtype=float)
