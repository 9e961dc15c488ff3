"""Coefficients whose tests and limits come from their covariance alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError, listed
from covadjust.formula.design import Design
from covadjust.plots import intervals
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.results.distributions import f_p, t_columns
from covadjust.results.result import Result, Summary, table_of
from covadjust.rounding import confidence_level

_SINGULAR = 1e-12  # the least eigenvalue of a correlation matrix that counts as positive


def is_invertible(covariance: Floats) -> bool:
    """Whether a joint test can be made. A design has no more independent directions than degrees of freedom."""
    errors = np.sqrt(covariance.diagonal())
    if not (errors.size and np.all(errors > 0)):
        return False
    return bool(np.linalg.eigvalsh(covariance / np.outer(errors, errors))[0] > _SINGULAR)


def hotelling_test(estimates: Floats, covariance: Floats, df: float) -> tuple[float, float]:
    """Wald's statistic as an F that allows for a covariance on `df` (Korn and Graubard 1990), and its denominator's."""
    size = len(estimates)
    if size > df or not is_invertible(covariance):
        return np.nan, np.nan
    wald = float(estimates @ np.linalg.solve(covariance, estimates))
    return wald * (df - size + 1) / (df * size), df - size + 1


class WaldTests(ABC):
    """A fit that has no likelihood to compare, so that `drop1` tests its terms by their covariance."""

    design: Design

    if TYPE_CHECKING:  # the fit that it is mixed into has these

        @property
        def params(self) -> pd.Series: ...

    @abstractmethod
    def _joint_test(self, positions: list[int]) -> tuple[float, float]:
        """F against some coefficients all being zero, and its denominator's degrees of freedom."""

    def _tests(self, columns: dict[str, Iterable[int]]) -> pd.DataFrame:
        """A row for each group of the design's columns, which is tested in every equation of the model."""
        is_estimated = self.params.notna().to_numpy()
        column_of = np.arange(len(is_estimated)) % len(self.design.names)
        tested = [np.flatnonzero(is_estimated & np.isin(column_of, list(own))).tolist() for own in columns.values()]
        df = np.array([len(positions) for positions in tested], dtype=int)
        statistic, df_resid = np.reshape([self._joint_test(positions) for positions in tested], (-1, 2)).T
        table = {"df": df, "df_resid": df_resid, "statistic": statistic, "p": f_p(statistic, df, df_resid)}
        return pd.DataFrame(table, pd.Index(list(columns), dtype=object, name="term"))

    def _test_terms(self, terms: str | Iterable[str] | None) -> pd.DataFrame:
        """The table of `drop1`."""
        design = self.design
        if terms is None:
            terms = [term for term in design.term_columns if term not in design.within]
        labels = [design.find_term(term) for term in listed(terms)]
        return self._tests({label: design.term_columns[label] for label in labels})

    def _test_beyond(self, smaller: "WaldTests") -> pd.DataFrame:
        """A row of `anova`: the test of the columns that a smaller model lacks."""
        own, other = self.design, smaller.design
        if type(smaller) is not type(self) or other.response_name != own.response_name:
            raise InputError("anova compares fits of one method and outcome. Refit one of them.")
        if not np.array_equal(own.rows, other.rows):
            raise InputError("The fits use different rows. Drop the rows with missing values, then fit both again.")
        if not set(other.names) < set(own.names):
            raise InputError(
                f"For Wald's test, '{own.formula}' must have every column of '{other.formula}', and more. "
                "Write it as the smaller model plus further terms."
            )
        return self._tests({own.formula: [j for j, name in enumerate(own.names) if name not in other.names]})


class WaldFit(Result, WaldTests):
    """A fit with Wald's tests and limits."""

    @property
    @abstractmethod
    def params(self) -> pd.Series:
        """The coefficients; NaN for an aliased column."""

    @abstractmethod
    def cov_params(self) -> pd.DataFrame:
        """The covariance of the coefficients (R's `vcov`)."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The method and the formula."""

    @abstractmethod
    def _df(self) -> Any:
        """Of the t distribution, for all coefficients or for each."""

    @abstractmethod
    def _notes(self) -> list[str]: ...

    @property
    def formula(self) -> str:
        """The model, term by term."""
        return self.design.formula

    @property
    def bse(self) -> pd.Series:
        """Standard errors."""
        return pd.Series(np.sqrt(self.cov_params().to_numpy().diagonal()), self.params.index, name="se")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values."""
        return self.tidy()["p"]

    def tidy(self, alpha: float = 0.05, method: str | None = None, exponentiate: bool = False) -> pd.DataFrame:
        """One row per coefficient. `exponentiate` gives ratios; `se` stays on the log scale."""
        if method not in (None, "wald"):
            raise InputError(f"method={method!r} is not supported: this fit has only Wald's limits. Leave it out.")
        columns = t_columns(self.params.to_numpy(), self.bse.to_numpy(), self._df(), alpha)
        if exponentiate:
            with np.errstate(over="ignore"):
                columns |= {name: np.exp(columns[name]) for name in ("estimate", "lower", "upper")}
        return table_of(columns, self.params.index)

    def conf_int(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """The limits `lower` and `upper` of `tidy()`."""
        return self.tidy(alpha, method)[["lower", "upper"]]

    def summary(self, alpha: float = 0.05, method: str | None = None, exponentiate: bool = False) -> Summary:
        """`tidy()` with the rows used and notes on the method."""
        remark = f"Limits are {confidence_level(alpha)} Wald limits."
        if exponentiate:
            remark += " Estimates and limits are exponentiated; se is on the log scale."
        return Summary(self.title, self.tidy(alpha, method, exponentiate), (remark, *filter(None, self._notes())))

    def plot(
        self, alpha: float = 0.05, exponentiate: bool = False, top: int | None = MOST_ROWS, ax: Axes | None = None
    ) -> Axes:
        """A forest plot of `tidy()`, without intercepts. Of many coefficients it shows the `top` strongest."""
        table, width = self.tidy(alpha, None, exponentiate), len(self.design.names)
        if self.design.intercept and width > 1:
            table = table[np.arange(len(table)) % width > 0]
        label = intervals.with_level("Exponentiated coefficient" if exponentiate else "Coefficient", alpha)
        return intervals.forest(table, self.title, label, exponentiate, top, ax)
