"""Refit a user's own model in R."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.data.shipped import R_REFERENCE
from covadjust.effects.survival.result import SurvivalEffect
from covadjust.errors import InputError, RWarning, warn
from covadjust.formula.values import Factor
from covadjust.inference.effect import Effect
from covadjust.kernels.objective import evaluate
from covadjust.models.fit import Fit
from covadjust.models.generalized import GlmFit
from covadjust.models.nested import check_fit
from covadjust.models.survival.cox import CoxFit
from covadjust.models.survival.kaplan_meier import KaplanMeier
from covadjust.parity.comparison import Comparison, compare_values
from covadjust.parity.effect_crosscheck import cross_validate_effect
from covadjust.parity.formula_inputs import array_inputs, formula_inputs
from covadjust.parity.quantities import fit_quantities
from covadjust.parity.survival_crosscheck import cross_validate_at_horizon, cross_validate_cox, cross_validate_curves
from covadjust.rbridge.session import DEFAULT_TIMEOUT, Reply, RSession
from covadjust.results.distributions import t_critical_value, two_sided_p


def _why(fit: Fit, theirs: pd.Series) -> str:
    """Judge two sets of coefficients by the one objective that both claim to maximise."""
    likelihood = fit.optimum.likelihood
    if fit.optimum.separation:
        return "The data are separated, so neither side has an answer for the infinite estimates. Use firth."
    if fit.model == "flac" or theirs.index.tolist() != list(fit.design.names) or theirs.isna().any():
        return ""
    beta = theirs.to_numpy().copy()
    beta[0] -= fit.coefficients[0] - fit.optimum.beta[0]  # FLIC's correction
    gap = fit.optimum.height - evaluate(likelihood.problem, likelihood.work(), likelihood.theta(beta), False)
    if abs(gap) < 1e-9 * (1 + abs(fit.optimum.height)):
        return "Both sides' estimates reach the same objective, to rounding."
    if gap < 0:
        return f"R's estimates have the higher objective, by {-gap:.3g}. Please report this as a fault of covadjust."
    return f"Our estimates have the higher objective, by {gap:.3g}: R stopped short, or at a lower maximum."


def _scripts(*names: str) -> list[Path]:
    return [R_REFERENCE / name for name in ("model.R", "formula_packages.R", *names)]


def _judged(fit: Fit, reply: Reply, ours: dict[str, Any], notes: list[str]) -> Comparison:
    for message in reply.warnings:
        warn(f"R warns: {message}", RWarning)
    comparison = compare_values(reply.decoded, ours)
    if not comparison.ok:
        notes = [*notes, _why(fit, reply.decoded["coef"]), *(f"R warned: {message}" for message in reply.warnings)]
    versions = ", ".join(f"{name} {reply.versions[name]}" for name in ("R", "logistf") if name in reply.versions)
    return replace(comparison, notes=(*filter(None, notes), f"Checked with {versions}."))


def _sandwich(fit: GlmFit, inputs: dict[str, Any], session: RSession) -> Comparison:
    """Robust errors against the package sandwich, where that has the same."""
    ours = fit.bse.to_numpy()[~np.isnan(fit.params.to_numpy())]
    if fit.optimum.separation or np.isnan(ours).any() or not fit.response.weights.all():
        reason = "R's do not allow for separation, for weights of zero, or for an estimate that rests on one unit"
        return Comparison((), (f"The robust errors were not compared, since {reason}.",))
    options = {"type": fit.cov_type.removeprefix("cluster-robust "), "cluster": fit.clusters}
    reply = session.call(_scripts("glm.R", "glm_inference.R"), "sandwich_errors", inputs | options)
    return compare_values({"robust_se": reply.decoded}, {"robust_se": ours})


def _cross_validate_glm(fit: GlmFit, inputs: dict[str, Any], limits: bool, session: RSession) -> Comparison:
    plain = replace(fit, cov_type="model", clusters=None, _robust_factor=None, _lone_factor=None)
    inputs = inputs | {"family": fit.family.name, "link": fit.family.link}
    limits = limits and not fit.optimum.separation
    ours = fit_quantities(plain, limits=False)
    if limits:
        ours |= dict(plain.conf_int().items())
    # R profiles to a normal quantile, so it gets the level at which that is t's.
    alpha = float(two_sided_p(t_critical_value(0.05, plain.wald_df))) if plain.wald_df else 0.05
    reply = session.call(_scripts("glm.R"), "glm_summary", inputs | {"limits": limits, "alpha": alpha})
    comparison = _judged(plain, reply, ours, [])
    if fit.cov_type == "model":
        return comparison
    robust = _sandwich(fit, inputs, session)
    return Comparison(comparison.checks + robust.checks, robust.notes + comparison.notes)


def cross_validate(
    fit: Fit | Effect | KaplanMeier,
    limits: bool = True,
    timeout: float = DEFAULT_TIMEOUT,
    session: RSession | None = None,
) -> Comparison:
    """Refit the model in R, from its formula and data, and compare every quantity.

    R is made to converge tightly, and its known faults are routed around (see docs/parity.md). The
    result has `ok` and `assert_ok()`; if the sides differ, its notes say which has the better optimum.
    `limits=False` skips the profile limits, which take most of R's time.

    An effect of `standardize`, `ipw`, `aipw` or `tmle` is estimated again too. Its default errors have no counterpart
    in R, so they are compared in the form that R has, which the notes name.

    >>> import covadjust as ca
    >>> fit = ca.firth("death ~ qsmk + age + education", ca.load_nhefs())
    >>> ca.cross_validate(fit).ok  # doctest: +SKIP
    True
    """
    if session is None:
        with RSession(timeout) as session:
            return cross_validate(fit, limits, session=session)
    if isinstance(fit, SurvivalEffect):
        return cross_validate_at_horizon(fit, session)
    if isinstance(fit, KaplanMeier):
        return cross_validate_curves(fit, session)
    if isinstance(fit, Effect):
        return cross_validate_effect(fit, session)
    check_fit(fit)
    if fit.design.survey is not None:
        raise InputError(
            "cross_validate does not take a fit to a survey. Use compare, with an R script that calls svyglm."
        )
    if isinstance(fit, CoxFit):
        return cross_validate_cox(fit, limits, session)
    inputs = array_inputs(fit.design) if fit.design.parsed is None else formula_inputs(fit.design)
    if isinstance(fit, GlmFit):
        return _cross_validate_glm(fit, inputs, limits, session)
    notes = []
    if fit.response.trials is not None or isinstance(fit.design.response, Factor) or np.any(fit.response.y % 1):
        notes.append("logistf takes only a 0/1 outcome, so R was given one, with weights for any counts.")
    reply = session.call(_scripts("logistf.R"), f"{fit.model}_summary", inputs | {"limits": limits})
    return _judged(fit, reply, fit_quantities(fit, limits), notes)
