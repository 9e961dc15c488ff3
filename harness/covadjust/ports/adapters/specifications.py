"""What a Python fit's record lacks, and R needs to fit it again. `r_reference/refit.R` reads these."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from covadjust.ports.adapters.of_covadjust import saved_effect
from covadjust.ports.capture.hooks import WatchedCall

_SOLVER_OPTIONS = {"solver", "max_iter", "tol", "random_state", "n_jobs", "verbose", "warm_start", "fit_intercept"}
_NEGLIGIBLE_PENALTY = 1e8  # as scikit-learn's C
_NO_PENALTY: dict[str, tuple[Any, ...]] = {"penalty": (None, "none"), "alpha": (0,)}


def _codes(groups: Any) -> Any:
    return None if groups is None else pd.factorize(np.asarray(groups))[0] + 1


def _of_statsmodels(result: Any) -> dict[str, Any]:
    model = result.model
    kind = type(model).__name__
    found: dict[str, Any] = {"covariance": getattr(result, "cov_type", "nonrobust")}
    found["has_formula"] = isinstance(getattr(model, "formula", None), str)
    if found["covariance"] == "cluster":
        found["cluster"] = _codes(result.cov_kwds["groups"])
    if kind == "OLS":
        found["ignores_weights"] = bool(np.ptp(model.weights))
    elif kind in ("GLM", "Logit", "Probit", "Poisson"):
        found["ignores_weights"] = "weights" in model._init_keys
    if isinstance(model.endog_names, list) and all(name.endswith("]") for name in model.endog_names):
        found["models_first_level"] = len(model.endog_names) == 2
    if kind == "GLM":
        found["frequencies"] = np.asarray(model.freq_weights, dtype=float)
        if type(model.family).__name__ == "NegativeBinomial":
            found["theta"] = 1 / model.family.alpha
    if kind in ("GEE", "MixedLM"):
        found["cluster"] = _codes(model.groups)
    if kind == "GEE":
        found["correlation"] = type(model.cov_struct).__name__.lower()
    if kind == "MixedLM" and not model.k_vc:
        found |= {"random": np.asarray(model.exog_re, dtype=float), "reml": bool(model.reml)}
    if kind in ("MNLogit", "OrderedModel"):
        found |= {"x": np.asarray(model.exog, dtype=float), "y": np.asarray(model.endog, dtype=float)}
        found["distribution"] = getattr(getattr(model, "distr", None), "name", "")
    if kind == "PHReg":
        found |= {"stop": model.endog, "start": model.entry, "strata": _codes(model.strata), "ties": model.ties}
        found["cluster"] = _codes(getattr(model, "groups", None))
    return found


def _of_lifelines(fit: Any, call: WatchedCall) -> dict[str, Any]:
    if type(fit).__name__ == "KaplanMeierFitter":
        return {"stop": fit.durations, "y": fit.event_observed * 1.0, "w": fit.weights, "start": fit.entry}
    data = call.arguments[1] if len(call.arguments) > 1 else call.options["df"]
    return {
        "stop": data[fit.duration_col].to_numpy(dtype=float),
        "start": data[fit.entry_col].to_numpy(dtype=float) if fit.entry_col else None,
        "strata": data.groupby(fit.strata).ngroup().to_numpy() if fit.strata else None,
        "cluster": _codes(data[fit.cluster_col]) if fit.cluster_col else None,
        "covariance": "robust" if fit.robust else "nonrobust",
        "own_options": ["penalizer"] if np.any(fit.penalizer) else [],
    }


def _of_sklearn(model: Any) -> dict[str, Any]:
    defaults = inspect.signature(type(model)).parameters
    chosen = {name: value for name, value in model.get_params().items() if repr(value) != repr(defaults[name].default)}
    turns_penalty_off = {name for name, off in _NO_PENALTY.items() if name in chosen and chosen[name] in off}
    if chosen.get("C", 0) >= _NEGLIGIBLE_PENALTY:
        turns_penalty_off.add("C")
    options = sorted(chosen.keys() - _SOLVER_OPTIONS - turns_penalty_off)
    if type(model).__name__ == "Ridge":
        options = ["alpha"]
    return {"own_options": options, "has_formula": True}


def _of_covadjust(result: Any) -> dict[str, Any]:
    result = getattr(result, "fit", result) if type(result).__name__ == "Selection" else result
    return {"saved": saved_effect(result)}


def _of_scipy(call: WatchedCall) -> dict[str, Any]:
    given = dict(inspect.signature(call.function).bind(*call.arguments, **call.options).arguments)
    given |= given.pop("kwds", {}) | given.pop("kwargs", {})
    samples = [*given.pop("samples", ()), *given.pop("args", ())]
    samples += [given.pop(name) for name in list(given) if np.ndim(given[name]) > 0]
    return {
        "test": call.function.__name__,
        "samples": [np.asarray(own, dtype=float) for own in samples],
        "options": given,
    }


def specification_of(value: Any, call: WatchedCall) -> dict[str, Any]:
    """Empty where the object does not have the members that its library's fits usually have."""
    if call.function.__name__ == "get_prediction":
        return {"is_prediction": True}
    try:
        match call.function.__module__.partition(".")[0]:
            case "statsmodels":
                return _of_statsmodels(value)
            case "lifelines":
                return _of_lifelines(value, call)
            case "covadjust":
                return _of_covadjust(value)
            case "scipy":
                return _of_scipy(call)
            case "sklearn":
                return _of_sklearn(value)
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    return {}
