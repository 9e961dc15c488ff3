"""The quantities of Cox fits and of curves, under the names that `r_reference/survival.R` gives them."""

from typing import Any

import numpy as np

from covadjust.models.survival.cox import RESIDUALS, CoxFit
from covadjust.models.survival.kaplan_meier import KaplanMeier
from covadjust.models.survival.proportional import TRANSFORMS

LIMITS = ["lower", "upper"]


def cox_quantities(fit: CoxFit, limits: bool) -> dict[str, Any]:
    """Estimates, tests and likelihoods; and profile limits if `limits`."""
    found: dict[str, Any] = {"coef": fit.params, "se": fit.bse, "p": fit.pvalues}
    if limits:
        found |= dict(fit.conf_int(method="profile").items())
    if fit.firth:
        return found | {"ratio": fit.llr}
    found |= {"columns": list(fit.design.names), "nobs": fit.nobs, "events": fit.n_events}
    found |= {"loglik": fit.llf, "null_loglik": fit.llnull, "aic": fit.aic, "bic": fit.bic}
    return found | {"score": fit.tests().loc["score", "statistic"]}


def cox_diagnostics(fit: CoxFit, shown: int = 15, transforms: tuple[str, ...] = TRANSFORMS) -> dict[str, Any]:
    """The first residuals of each kind, and the tests of proportional hazards."""
    kinds = [kind for kind in RESIDUALS if kind != "scaled schoenfeld"]
    found: dict[str, Any] = {kind: np.column_stack([fit.residuals(kind)])[:shown] for kind in kinds}
    return found | {"zph": {one: fit.proportional_hazards(one)["statistic"].to_numpy() for one in transforms}}


def curve_quantities(
    curves: KaplanMeier, times: Any = None, method: str = "log", horizon: float | None = None
) -> dict[str, Any]:
    """The curves, their medians, and with a `horizon` their restricted means."""
    table = curves.tidy(times, method=method)
    found = {name: table[name].to_numpy() for name in ("estimate", "se", *LIMITS, "events")}
    if not curves.has_competing_events:
        found["at_risk"] = table["at_risk"].to_numpy()
        found["medians"] = curves.medians(method=method)[["estimate", *LIMITS]].to_numpy()
    if horizon is not None:
        means = curves.restricted_means(horizon)
        found["mean"] = means["estimate"].to_numpy()
        if not curves.has_competing_events:
            found["mean_se"] = means["se"].to_numpy()
    return found
