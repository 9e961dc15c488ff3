"""What the results of glm, firth, flic, flac and cox have in common."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats
from covadjust.errors import InputError, check_choice, check_count, listed, suggestion
from covadjust.formula.design import Design
from covadjust.formula.grouped import Columns
from covadjust.models.estimation import Estimate
from covadjust.models.family import Family
from covadjust.models.grouped.profiling import profiler_of
from covadjust.models.optimum import Optimum
from covadjust.models.prediction import new_columns, squared_lengths
from covadjust.models.response import Response
from covadjust.plots import curves, intervals
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.results.distributions import chi_square_p, critical_value
from covadjust.results.result import TIDY, Result, Summary, rows_note, table_of
from covadjust.rounding import confidence_level

_QUICK = 2e10  # rows x columns^3 up to which a bare display computes profile limits


@lru_cache(maxsize=32)
def _term_index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names, dtype=object, name="term")


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A fitted regression. Whatever needs further fits is computed when it is first asked for."""

    design: Design
    response: Response
    solution: Estimate
    notes: tuple[str, ...] = ()
    selected: bool = field(default=False, kw_only=True)  # whether its terms were chosen on the same data
    _limits: dict[float, dict[int, list[float]]] = field(default_factory=dict, init=False)  # by alpha and column

    @property
    def model(self) -> str:
        """One of "glm", "firth", "flic" and "flac"."""
        return self.solution.model

    @property
    def family(self) -> Family:
        """The family and link."""
        return self.solution.base.likelihood.family

    @property
    def optimum(self) -> Optimum:
        """The maximum behind the tests and the profile limits."""
        return self.solution.tested

    @property
    def coefficients(self) -> Floats:
        """`params` as an array, with 0 where aliased."""
        return self.solution.coefficients

    @property
    @abstractmethod
    def cov_factor(self) -> Floats:
        """F with covariance F'F. Sums of squares of it avoid the cancellation in x'Vx."""

    @property
    @abstractmethod
    def llf(self) -> float:
        """The log-likelihood."""

    @abstractmethod
    def _pvalues(self) -> Floats: ...

    @abstractmethod
    def _description(self) -> tuple[str, list[str]]:
        """The method's name, and notes on the fit."""

    @property
    def _intervals(self) -> tuple[str, ...]:
        """The kinds of limits that it has, with the default first."""
        return ("profile", "wald")

    @property
    def _default_interval(self) -> str:
        return self._intervals[0]

    @property
    def _dispersion(self) -> float:
        return 1.0

    def _critical_value(self, alpha: float) -> float:
        return critical_value(alpha)

    @cached_property
    def _index(self) -> pd.Index:
        return _term_index(self.design.names).view()

    @cached_property
    def _estimable(self) -> Bools:
        return self.optimum.likelihood.kept[: len(self.coefficients)]

    def _series(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(np.where(self._estimable, values, np.nan), self._index, name=name, copy=False)

    @property
    def formula(self) -> str:
        """The model, term by term."""
        return self.design.formula

    @property
    def params(self) -> pd.Series:
        """The coefficients, by R's names; NaN for an aliased column."""
        return self._series(self.coefficients, "estimate")

    def lacks_error(self, contrasts: Columns) -> Bools:
        """For each row c of `contrasts`, whether c'params has no standard error, whatever `cov_factor` gives."""
        return np.zeros(len(contrasts), dtype=bool)

    @cached_property
    def _lacks_error(self) -> Bools:
        return np.zeros(len(self.coefficients), dtype=bool)

    def _variances(self) -> Floats:
        return np.square(self.cov_factor).sum(axis=0)

    @cached_property
    def _se(self) -> Floats:
        se = np.sqrt(self._variances())
        se[self._lacks_error] = np.nan
        return se

    @property
    def bse(self) -> pd.Series:
        """Standard errors."""
        return self._series(self._se, "se")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values: Wald for glm, (penalised) likelihood ratio otherwise."""
        return self._series(self._pvalues(), "p")

    @property
    def nobs(self) -> int:
        """Rows used, without those of weight zero."""
        return int(np.count_nonzero(self.response.weights))

    @property
    def rank(self) -> int:
        """Coefficients estimated."""
        return int(self._estimable.sum())

    @property
    def df_resid(self) -> int:
        """Residual degrees of freedom."""
        return self.nobs - self.rank

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted mean of each row used."""
        return self.predict()

    def _eta(self) -> Floats:
        return self.design.columns @ self.coefficients + (0 if self.design.offset is None else self.design.offset)

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the coefficients (R's `vcov`)."""
        factor = np.where(self._estimable & ~self._lacks_error, self.cov_factor, np.nan)
        return pd.DataFrame(factor.T @ factor, self._index, self._index)

    def _columns(self, terms: str | Iterable[str] | None) -> list[int]:
        names = self.design.names
        if terms is None:
            return list(range(len(names)))
        columns: list[int] = []
        for term in listed(terms):
            try:
                if term in names:
                    columns.append(names.index(term))
                else:
                    columns += self.design.term_columns[self.design.find_term(term)]
            except InputError:
                known = [*names, *self.design.term_columns]
                raise InputError(f"The model has no coefficient or term '{term}'. {suggestion(term, known)}") from None
        return columns

    @cached_property
    def _profiled(self) -> list[bool]:
        """Whether each coefficient has a profile."""
        return (self._estimable & (self._dispersion > 0)).tolist()

    @cached_property
    def _ratio_statistics(self) -> Floats:
        """For each coefficient, the (penalised) likelihood-ratio statistic against zero."""
        profiler = profiler_of(self.optimum, self.rank)
        names = self.design.names
        statistics = np.full(len(names), np.nan)
        for j, name in enumerate(names):
            if self._profiled[j]:
                statistics[j] = profiler.statistic(range(j, j + 1), name)
        return statistics

    def conf_int(
        self, alpha: float = 0.05, method: str | None = None, terms: str | Iterable[str] | None = None
    ) -> pd.DataFrame:
        """Limits `lower` and `upper` at level 1 - alpha, for all coefficients or for some `terms`.

        `method` is "profile" (the default; R's `confint`, but exact) or "wald" (`confint.default`).
        """
        columns = self._columns(terms)
        index = self._index if terms is None else self._index[columns]
        lower, upper = self._interval(columns, alpha, method).T
        return table_of({"lower": lower, "upper": upper}, index)

    def _interval(self, columns: list[int], alpha: float, method: str | None) -> Floats:
        method = method or self._default_interval
        z = self._critical_value(alpha)
        check_choice("method", method, self._intervals)
        limits = self.coefficients[:, None] + self._se[:, None] * np.array([-z, z])
        limits[~self._estimable] = np.nan
        if method == "profile" and not self.family.is_least_squares:
            profiled = [j for j in columns if self._profiled[j]]
            known = self._limits.setdefault(alpha, {})
            if new := [j for j in profiled if j not in known]:
                drop = self._dispersion * z * z / 2  # in the log-likelihood at dispersion 1
                found = profiler_of(self.optimum, 2 * len(new)).limits(new, self.design.names, drop)
                known |= zip(new, found.tolist(), strict=True)
            for j in profiled:
                limits[j] = known[j]
        return limits[columns]

    def _profiled_row(self, column: int, alpha: float) -> tuple[float, float, Floats, float]:
        """One coefficient with its standard error, and its profile's limits and p-value. It builds no table."""
        name, limits = self.design.names[column], self._interval([column], alpha, None)[0]
        if not np.isfinite(limits).all():
            return self.params[name], self.bse[name], limits, self.pvalues[name]
        statistic = profiler_of(self.optimum).statistic([column], name) / self._dispersion
        return self.coefficients[column], self._se[column], limits, float(chi_square_p(statistic, 1))

    def profile(self, term: str, values: Iterable[float] | None = None, points: int = 101) -> pd.DataFrame:
        """The profile likelihood of one coefficient, by default over its 99.9% interval.

        Columns: the coefficient's `value`; `statistic`, the likelihood-ratio statistic against it; and
        `z`, the signed root of that. R's equivalent is `profile(fit, variable = term)`.
        """
        columns = self._columns(term)
        if len(columns) != 1 or not self._profiled[columns[0]]:
            raise InputError(f"'{term}' has no single profile. Name one estimated slope, as in fit.params.")
        if values is None:
            ends = self.conf_int(0.001, terms=term).to_numpy()[0]
            check_count("points", points, 2, 100_000)
            low, high = np.where(np.isfinite(ends), ends, self.coefficients[columns[0]])
            values = np.linspace(low, high, points)
        grid = np.array(list(values), dtype=float)
        profiler = profiler_of(self.optimum)
        statistic = np.array([profiler.statistic(columns, term, value) for value in grid]) / self._dispersion
        z = np.sign(grid - self.coefficients[columns[0]]) * np.sqrt(statistic)
        return pd.DataFrame({"value": grid, "statistic": statistic, "z": z})

    def predict(
        self, data: Any = None, scale: str = "response", offset: Any = None, alpha: float | None = None
    ) -> pd.Series | pd.DataFrame:
        """Predictions for new `data`, or for the rows used, on the "response" or the "link" scale.

        With `alpha` the result is a table of `estimate`, `se`, `lower` and `upper`. The limits are Wald's
        on the link scale, carried over. An offset given as values needs new values in `offset`.
        """
        check_choice("scale", scale, ["response", "link"])
        matrix, shift, index = new_columns(self.design, self.optimum.likelihood, data, offset)
        eta = matrix @ self.coefficients + shift
        mean, _, slope, _ = self.family.means(eta) if scale == "response" else (eta, 0, 1.0, 0)
        if alpha is None:
            return pd.Series(mean, index, name="estimate")
        se = np.sqrt(squared_lengths(matrix, self.cov_factor))
        se[self.lacks_error(matrix)] = np.nan
        ends = eta + np.outer([-1, 1], self._critical_value(alpha) * se)
        if scale == "response":
            if self.family.link in ("inverse", "sqrt"):  # the link is monotone only on one side of 0
                ends = np.where(ends * eta < 0, np.copysign(0.0, eta), ends)
            first, second = (self.family.means(end)[0] for end in ends)
            ends = np.minimum(first, second), np.maximum(first, second)
        return table_of({"estimate": mean, "se": se * np.abs(slope), "lower": ends[0], "upper": ends[1]}, index)

    def tidy(self, alpha: float = 0.05, method: str | None = None, exponentiate: bool = False) -> pd.DataFrame:
        """One row per coefficient. `exponentiate` gives ratios; `se` stays on the log scale."""
        limits = self._interval(self._columns(None), alpha, method)
        values = np.where(self._estimable, [self.coefficients, self._se, *limits.T, self._pvalues()], np.nan)
        if exponentiate:
            with np.errstate(over="ignore"):
                values[[0, 2, 3]] = np.exp(values[[0, 2, 3]])
        return table_of(dict(zip(TIDY, values, strict=True)), self._index)

    def _summary(self, table: pd.DataFrame, remark: str) -> Summary:
        method, notes = self._description()
        aliased = [name for name, kept in zip(self.design.names, self._estimable, strict=True) if not kept]
        notes = [rows_note(len(self.design.rows), self.design.size), self.response.note, remark, *notes]
        if aliased:
            notes.append(f"Not estimated, as earlier columns determine them: {', '.join(aliased)}.")
        return Summary(f"{method}: {self.formula}", table, (*filter(None, notes), *self.design.notes, *self.notes))

    def summary(self, alpha: float = 0.05, method: str | None = None, exponentiate: bool = False) -> Summary:
        """`tidy()` with the rows used and notes on the method."""
        kind = "Wald" if (method or self._default_interval) == "wald" else "profile-likelihood"
        remark = f"Limits are {confidence_level(alpha)} {kind} limits."
        if exponentiate:
            remark += " Estimates and limits are exponentiated; se is on the log scale."
        return self._summary(self.tidy(alpha, method, exponentiate), remark)

    def plot(
        self,
        alpha: float = 0.05,
        method: str | None = None,
        exponentiate: bool = False,
        top: int | None = MOST_ROWS,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of `tidy()`, without the intercept. Of many coefficients it shows the `top` strongest."""
        table = self.tidy(alpha, method, exponentiate)
        if self.design.intercept and self.rank > 1:
            table = table.iloc[1:]
        label = intervals.with_level("Exponentiated coefficient" if exponentiate else "Coefficient", alpha)
        title = f"{self._description()[0]} of {self.design.response_name}"
        return intervals.forest(table, title, label, exponentiate, top, ax)

    def plot_profile(self, term: str, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
        """The `profile` of one coefficient with its limits, beside the parabola that Wald's limits assume."""
        curve = self.profile(term)
        (column,) = self._columns(term)
        limits = self._interval([column], alpha, "profile")[0]
        cutoff = critical_value(alpha) ** 2
        return curves.profile(curve, self.coefficients[column], self._se[column], limits, cutoff, term, ax)

    def _display(self) -> Summary:
        if self.nobs * self.rank**3 < _QUICK:
            try:
                return self.summary()
            except ArithmeticError:
                pass
        return self._summary(pd.concat([self.params, self.bse], axis=1), "Call summary() for limits and p-values.")
