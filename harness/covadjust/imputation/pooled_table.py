"""Rubin's rules for any table of estimates and standard errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import InputError
from covadjust.imputation.walk import Walk
from covadjust.results.distributions import LARGE_DF, t_columns
from covadjust.results.result import Result, Summary, table_of
from covadjust.results.rubin import Rubin
from covadjust.rounding import confidence_level


@dataclass(frozen=True, eq=False, repr=False)
class PooledTable(Result):
    """Estimates that were pooled on the scale on which they were given."""

    index: pd.Index
    rubin: Rubin
    notes: tuple[str, ...]

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """With t limits on Barnard and Rubin's degrees of freedom."""
        return table_of(t_columns(self.rubin.estimates, self.rubin.errors, self.rubin.df, alpha), self.index)

    def pooling(self) -> pd.DataFrame:
        """The variances `within` and `between` the sets, `df`, `missing_information` and `monte_carlo_error`."""
        return table_of(self.rubin.columns(), self.index)

    def summary(self, alpha: float = 0.05) -> Summary:
        """`tidy()` with the share of missing information."""
        level = f"Limits are {confidence_level(alpha)} t limits."
        return Summary("Pooled estimates", self.tidy(alpha), (level, self.rubin.note(), *self.notes))


def _estimates(result: Any) -> pd.DataFrame:
    if hasattr(result, "params") and hasattr(result, "bse"):
        return pd.DataFrame({"estimate": result.params, "se": result.bse})
    table = result.tidy() if isinstance(result, Result) else result
    if not (isinstance(table, pd.DataFrame) and {"estimate", "se"} <= set(table.columns)):
        raise InputError(
            f"A {type(result).__name__} cannot be pooled. Pass fits, effects, or tables of estimate and se."
        )
    if table.index.name == "measure" and not table.index.astype(str).str.startswith(("RD", "RMST")).all():
        raise InputError("Ratios must be pooled as logarithms. Pass the effects themselves, not their tables.")
    return table


def pool_tables(walk: Walk) -> PooledTable:
    """The complete data's degrees of freedom are the results' `df_resid`, if they have one."""

    def keep(result: Any) -> tuple[Any, float]:
        return _estimates(result)[["estimate", "se"]].to_numpy(float).T, float(getattr(result, "df_resid", LARGE_DF))

    columns, df = zip(*walk.collect(keep, lambda result: _estimates(result).index), strict=True)
    estimates, errors = np.swapaxes(columns, 0, 1)
    rubin = Rubin.of(estimates, errors**2, float(np.mean(df)))
    return PooledTable(_estimates(walk.first).index, rubin, tuple(walk.notes()))
