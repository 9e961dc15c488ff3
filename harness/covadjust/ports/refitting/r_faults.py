"""Where R's own result is wrong or unsafe, and what the right value is."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import CovadjustError, listing
from covadjust.ports.findings import AGREES, UNCHECKED, Finding, explained
from covadjust.ports.records import FitRecord
from covadjust.ports.refitting.calls import PythonCall
from covadjust.ports.refitting.model_calls import Specification

_PREDICTION_TOLERANCE = 1e-4


def _fault(name: str, detail: str, stage: str = "estimates") -> Finding:
    return explained("r-fault", f"{detail} This is R's known fault '{name}'.", stage)


def _firth_call(call: PythonCall) -> PythonCall | None:
    options: dict[str, Any] = {name: call.options[name] for name in ("weights", "offset") if name in call.options}
    if call.function == "ca.cox":
        return PythonCall("ca.cox", call.arguments, options | {"firth": True})
    is_logistic = call.record.link == "logit"
    return PythonCall("ca.firth", call.arguments[:2], options) if call.function == "ca.glm" and is_logistic else None


def separation(r: FitRecord, call: PythonCall) -> Finding | None:
    """Whether the likelihood has no maximum, whatever R printed."""
    optimum = getattr(call.result, "optimum", None)
    if not getattr(optimum, "separation", None):
        return None
    infinite = np.flatnonzero(np.isinf(call.record.coef) | ~np.isfinite(call.record.se) & ~np.isnan(r.coef))
    slopes = [j for j in infinite if r.names[j] != "(Intercept)"] or list(infinite)
    j = slopes[0] if slopes else int(np.nanargmax(np.abs(r.coef)))
    detail = (
        f"The data are separated: '{r.names[j]}' has no finite estimate, and R's {r.coef[j]:.4g} is where it stopped."
    )
    try:
        if firth := _firth_call(call):
            detail += f" Firth's estimate is {firth.result.params.iloc[j]:.4g}."
    except CovadjustError:
        pass  # the warning stands without it
    return explained("separation", detail)


def no_convergence(r: FitRecord, ours: FitRecord) -> Finding:
    """For a fit that R itself marks as not converged, or that the script told to stop early."""
    j = int(np.nanargmax(np.abs(r.coef - ours.coef) / ours.se))
    detail = f"R's fit did not converge. Its '{r.names[j]}' is {r.coef[j]:.6g}, and should be {ours.coef[j]:.6g}."
    return explained("r-fault", detail)


def elimination_fault(r: FitRecord, full: Any, backward: dict[str, Any]) -> Finding | None:
    """Of what logistf's `backward` made of the `full` model."""
    from covadjust.stepwise.selection import backward as eliminate

    with warnings.catch_warnings(action="ignore"):
        right = eliminate(full, alpha=backward["alpha"])
    kept = listing(right.selected) or "no term"
    if r.nobs != full.nobs:
        detail = f"backward() went from {full.nobs:,} rows to {r.nobs:,}. On the same rows throughout it keeps {kept}."
        return _fault("backward-rows", detail, "rows")
    if not right.selected and len(r.names) == 2:
        detail = f"backward() keeps '{r.names[1]}', whose p is {right.path[-1].p:.3g}. The rule keeps no term."
        return _fault("backward-last-term", detail, "design")
    if len(r.names) != right.fit.rank:
        return explained("r-fault", f"backward() keeps {listing(r.names[1:])}, and its rule keeps {kept}.", "design")
    if backward["is_wald"]:
        lower, upper = right.fit.conf_int().iloc[-1]
        detail = (
            f"backward() gives Wald's limits for '{r.names[-1]}'. The profile limits are {lower:.4g} and {upper:.4g}."
        )
        return _fault("backward-wald", detail, "intervals")
    return None


def _same(theirs: Any, ours: Any) -> bool:
    scale = np.nanmax(np.abs(ours), initial=0)
    return bool(np.allclose(theirs, ours, rtol=0, atol=_PREDICTION_TOLERANCE * scale, equal_nan=True))


def _faulty_predictions(fit: Any, data: pd.DataFrame | None) -> dict[str, Any]:
    """The linear predictors that R's known faults would give."""
    from covadjust.formula.design import build_design
    from covadjust.formula.table import Table

    beta = np.nan_to_num(fit.params.to_numpy())
    name = "firth-predict-offset" if fit.model == "firth" else "flic-predict-offset"
    if data is None:
        return {name: fit.design.matrix @ beta}
    found = {name: fit.design.for_new_data(Table(data))[0] @ beta}
    afresh = build_design(f"~{fit.formula.partition('~')[2]}", data)
    if afresh.matrix.shape == (len(data), len(beta)):
        found["formula-state"] = afresh.matrix @ beta + (0 if afresh.offset is None else afresh.offset)
    return found


def prediction_finding(fit: Any, aside: Specification) -> Finding:
    """Of one call of R's `predict`. It differs only where a known fault gives R's numbers."""
    theirs, data, scale = np.atleast_1d(aside["values"]), aside.get("data"), aside["scale"]
    ours = fit.predict(data, scale).to_numpy()
    if ours.shape != theirs.shape:
        return Finding(UNCHECKED, "covadjust predicts for other rows.", binding=False)
    if _same(theirs, ours):
        upper = None if aside.get("upper") is None else fit.predict(data, scale, alpha=0.05)["upper"].to_numpy()
        if upper is None or scale == "link" or _same(aside["upper"], upper):
            return Finding(AGREES, f"Compared {len(ours):,} predictions.")
        detail = f"R's first upper limit is {np.ravel(aside['upper'])[0]:.4g}, and the right one {upper[0]:.4g}."
        return _fault("firth-predict-limits", detail, "intervals")
    row = int(np.nanargmax(np.abs(theirs - ours)))
    detail = f"For row {row + 1} R predicts {theirs[row]:.6g}, and the right value is {ours[row]:.6g}."
    for name, linear in _faulty_predictions(fit, data).items():
        if _same(theirs, linear if scale == "link" else fit.family.means(linear)[0]):
            return _fault(name, detail, "values")
    return Finding(UNCHECKED, "No call of covadjust's is known to give these predictions.", binding=False)


def omega_finding(aside: Specification) -> Finding:
    """Of BACprior.CV, whose `best` should have the least criterion."""
    right = np.atleast_1d(aside["omega"])[np.argmin(aside["criterion"])]
    if right == aside["best"]:
        return Finding(AGREES, "Its best omega has the least criterion.")
    return _fault(
        "bacprior-best", f"R's best omega is {aside['best']:g}, but its criterion is least at {right:g}.", "values"
    )


def rows_finding(aside: Specification) -> Finding:
    """Of two models whose likelihoods one statement compares."""
    (first, second), sizes = aside["formulas"], aside["sizes"]
    finding = explained("different-rows", f"{first} uses {sizes[0]:,} rows and {second} uses {sizes[1]:,}.")
    if sizes[0] == sizes[1]:
        return replace(finding, detail=f"{first} and {second} each use {sizes[0]:,} rows, but not the same ones.")
    return finding
