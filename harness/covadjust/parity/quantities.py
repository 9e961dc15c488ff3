"""A fit's quantities under the names that `r_reference/glm.R` and `logistf.R` give them."""

import math
from typing import Any

from covadjust.models.fit import Fit
from covadjust.models.generalized import GlmFit
from covadjust.models.penalized import FirthFit


def fit_quantities(fit: Fit, limits: bool, alpha: float = 0.05) -> dict[str, Any]:
    """Estimates, tests and likelihoods; and profile limits if `limits`."""
    found: dict[str, Any] = {"columns": list(fit.design.names), "coef": fit.params, "se": fit.bse, "p": fit.pvalues}
    found |= {"nobs": fit.nobs, "loglik": fit.llf}
    if limits:  # R's take normal quantiles even where the dispersion is estimated
        found |= dict((fit.with_df(math.inf) if isinstance(fit, GlmFit) else fit).conf_int(alpha).items())
    if isinstance(fit, GlmFit):
        found |= {"deviance": fit.deviance, "null_deviance": fit.null_deviance, "df_resid": fit.df_resid}
        found |= {"dispersion": fit.scale, "aic": fit.aic, "bic": fit.bic}
    elif isinstance(fit, FirthFit) and fit.design.intercept and fit.df_model:
        found["null_loglik"] = fit.llnull
    return found
