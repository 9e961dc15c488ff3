"""scikit-learn's linear models, and those that follow its interface."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from covadjust.ports.adapters.general import floats
from covadjust.ports.capture.hooks import WatchedCall
from covadjust.ports.records import FitRecord, Rows, Skipped

_FAMILIES = {
    "LinearRegression": ("gaussian", "identity"),
    "Ridge": ("gaussian", "identity"),
    "LogisticRegression": ("binomial", "logit"),
    "FirthLogisticRegression": ("binomial", "logit"),
    "PoissonRegressor": ("poisson", "log"),
    "GammaRegressor": ("Gamma", "log"),
}


def _rows(model: Any, call: WatchedCall) -> Rows:
    given = inspect.signature(call.function).bind(*call.arguments, **call.options).arguments
    x = given["X"]
    x = np.asarray(x.toarray() if hasattr(x, "toarray") else x, dtype=float)
    y = np.asarray(given["y"])
    if hasattr(model, "classes_"):
        y = y == model.classes_[1]
    constant = np.ones((len(x), int(model.fit_intercept)))
    return Rows.of(np.hstack([constant, x]), y, given.get("sample_weight"))


def _ridge(model: Any, rows: Rows | None) -> float:
    """As a multiple of half the sum of squared slopes."""
    if hasattr(model, "C"):
        return 0.0 if getattr(model, "penalty", "l2") is None else 1 / model.C
    alpha = float(getattr(model, "alpha", 0.0))
    is_mean_deviance = type(model).__name__.endswith("Regressor")
    return alpha * rows.w.sum() if is_mean_deviance and rows is not None else alpha


def from_sklearn(model: Any, call: WatchedCall | None, rows: bool) -> Any:
    """A model forgets its data, so it has rows only if its call to `fit` was seen."""
    if not hasattr(model, "coef_"):
        return None
    slopes = floats(model.coef_)
    if len(slopes) != model.n_features_in_:
        return Skipped("it has several outcomes or classes")
    names = [str(name) for name in getattr(model, "feature_names_in_", [f"x{j + 1}" for j in range(len(slopes))])]
    if model.fit_intercept:
        record = FitRecord(["(Intercept)", *names], np.append(model.intercept_, slopes))
    else:
        record = FitRecord(names, slopes)
    kind = type(model).__name__
    if hasattr(model, "bse_"):
        record.se = floats(np.append(model.intercept_bse_, model.bse_) if model.fit_intercept else model.bse_)
    if call and rows:
        record.rows = _rows(model, call)
        record.nobs = len(record.rows.y)
        outcome = call.arguments[2] if len(call.arguments) > 2 else None
        record.formula = f"{outcome.name} ~" if isinstance(outcome, pd.Series) else ""
    if kind in _FAMILIES:
        record.method = "firth" if "Firth" in kind else "glm"
        record.family, record.link = _FAMILIES[kind]
        record.ridge = _ridge(model, record.rows)
    return record
