"""Wald tests and limits on degrees of freedom that the user chooses."""

import math
from copy import copy
from typing import Any, Self

from covadjust.errors import check_count


class GivenDf:
    """For a fit whose Wald tests have no one right number of degrees of freedom."""

    _given_df: Any = None  # a count, or infinity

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
