"""Wald tests and limits from Student's t, on degrees of freedom that the user may choose."""

import math
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import check_count
from covadjust.results.distributions import critical_value, t_critical_value, two_sided_p


class StudentTests:
    """For a fit whose Wald tests have no one right number of degrees of freedom."""

    _given_df: Any = None  # a count, or infinity

    if TYPE_CHECKING:  # the fit that it is mixed into has these

        @property
        def coefficients(self) -> Floats: ...

        @cached_property
        def _se(self) -> Floats: ...

        @property
        def wald_df(self) -> int | None: ...

    def _pvalues(self) -> Floats:
        with np.errstate(all="ignore"):
            statistic = self.coefficients / self._se
        return two_sided_p(statistic, self.wald_df)

    def _critical_value(self, alpha: float) -> float:
        return t_critical_value(alpha, self.wald_df) if self.wald_df else critical_value(alpha)

    def with_df(self, df: float) -> Self:
        """The same fit, with tests and limits from Student's t on `df` degrees of freedom, or the normal for inf.

        R's `coeftest` of an `lm` has `df_resid`, `svyglm` has `df_resid + 1 - rank`, and `confint` of a `glm` has inf.
        """
        if df != math.inf:
            check_count("df", df)
        fit = copy(self)
        object.__setattr__(fit, "_given_df", df)
        object.__setattr__(fit, "_limits", {})
        return fit
