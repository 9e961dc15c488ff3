"""Wald tests and limits on degrees of freedom that the user chooses."""

from copy import copy
from typing import Self

from covadjust.errors import check_count


class GivenDf:
    """For a fit whose Wald tests have no one right number of degrees of freedom."""

    _given_df: int | None = None

    def with_df(self, df: int) -> Self:
        """The same fit, with its Wald tests and limits from Student's t on `df` degrees of freedom.

        R's `coeftest` of a linear model has `df_resid`, and its `svyglm` has `df_resid + 1 - rank`.
        """
        check_count("df", df)
        fit = copy(self)
        object.__setattr__(fit, "_given_df", int(df))
        return fit
