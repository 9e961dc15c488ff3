"""Our own results."""

import contextlib
import pickle
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import ConvergenceError
from covadjust.ports.adapters.general import already_made, estimates, frames_of, several_tests
from covadjust.ports.capture.hooks import WatchedCall
from covadjust.ports.findings import fault_words
from covadjust.ports.records import (
    BootstrapRecord,
    CurveRecord,
    FitRecord,
    HypothesisTest,
    Parts,
    Rows,
    Several,
    Skipped,
    Variant,
)

_BACPRIOR_CUTOFF = 1e-4
_MOST_PROFILE_WORK = 1e10  # rows times the cube of the columns
_MOST_SAVED_BYTES = 50_000_000


def _fit(fit: Any, rows: bool) -> FitRecord:
    design, response = fit.design, fit.response
    model = FitRecord(list(design.names), fit.params.to_numpy(), fit.bse.to_numpy(), formula=fit.formula)
    if fit.model.endswith("cox"):
        model.method = "cox"
        model.loglik = None if np.isnan(fit.llf) else fit.llf
    else:
        model.method, model.family, model.link = fit.model, fit.family.name, fit.family.link
    if hasattr(type(fit), "wald_df"):
        model.df = float(fit.wald_df or np.inf)
    if not rows:
        return model
    model.rows = Rows.of(design.matrix, response.y, response.weights, design.offset)
    model.nobs = len(model.rows.y)
    model.frames = frames_of(design.table.frame) if design.table else []
    if fit.model not in ("glm", "cox") and fit.nobs * fit.rank**3 < _MOST_PROFILE_WORK:
        with contextlib.suppress(ConvergenceError):  # the rest can still be compared
            model.lower, model.upper = fit.conf_int().to_numpy().T
    return model


def _bac(result: Any) -> FitRecord:
    """With what BACprior.lm would give, if the models are linear and few enough for it to keep them all."""
    from covadjust.averaging.exact import exact_posteriors
    from covadjust.averaging.spaces import Spaces

    layout = result.layout
    omegas = [posterior.omega for posterior in result.posteriors]
    labels = [f"omega {omega:g}" for omega in omegas]
    table = result.tidy()
    record = estimates(labels, table["estimate"], table["se"])
    if layout.study.family != "gaussian" or layout.study.exposure.levels or not 1 < len(layout.candidates) <= 16:
        return record
    spaces = Spaces(replace(layout, sizes=(1, len(layout.candidates))))
    without_null, with_cutoff = [], []
    for posterior in exact_posteriors(spaces, omegas, with_models=True):
        models: Any = posterior.outcome
        effect, variance = models.effects
        weights = models.probability * (models.probability > _BACPRIOR_CUTOFF)
        mean = weights @ effect
        without_null.append([posterior.estimate, posterior.se])
        with_cutoff.append([mean, np.sqrt(weights @ (variance + effect**2) - mean**2)])
    for name, values in (("bacprior-null-models", without_null), ("bacprior-cutoff", with_cutoff)):
        record.variants.append(already_made("r-fault", fault_words(name), estimates(labels, *np.transpose(values))))
    return record


def _in_r_forms(saved: bytes, r: FitRecord) -> dict[str, Any]:
    forms = pickle.loads(saved).as_in_r()
    return {words: from_covadjust(form, None, rows=False) for words, form in forms.items()}


def saved_effect(effect: Any) -> bytes | None:
    """As bytes, since opening an effect loads the compiler. None if it is too large, or holds what cannot be saved."""
    try:
        saved = pickle.dumps(effect)
    except (pickle.PicklingError, TypeError, AttributeError):
        return None
    return saved if len(saved) <= _MOST_SAVED_BYTES else None


def _curves(fit: Any) -> Any:
    if fit.has_competing_events:
        return Skipped("its curves have several states")
    groups = fit.tidy().groupby("group", sort=False)
    return Several(CurveRecord.of(label, own.time, own.estimate, own.at_risk, own.events) for label, own in groups)


def from_covadjust(result: Any, call: WatchedCall | None, rows: bool) -> Any:
    """None for what is no result."""
    if isinstance(result, pd.DataFrame) and call and {"statistic", "p"} <= set(result.columns):
        return several_tests(result.index, result["p"], result["statistic"])  # as from drop1 and anova
    if not hasattr(result, "tidy"):
        return None
    result = copy(result)  # asking for limits fills a cache
    name = type(result).__name__
    if name == "KaplanMeier":
        return _curves(result)
    if name == "LogRank":
        return HypothesisTest("Log-rank test", result.p, result.statistic, np.array([float(result.df)]))
    if name == "MultinomialFit":
        record = estimates(result.params.index, result.params, result.bse)
        return replace(record, method="multinomial", nobs=result.nobs, loglik=result.llf)
    if hasattr(result, "solution"):
        return _fit(result, rows)
    if name == "Selection":
        return _fit(copy(result.fit), rows)
    if name == "Bootstrap":
        return BootstrapRecord(result.estimates, result.draws)
    if name == "OmegaChoice":
        return Parts(best=result.best, criterion=result.criterion)
    table = result.tidy()
    if name in ("Bac", "BacGrid"):
        record = _bac(result)
    elif {"estimate", "se"} <= set(table.columns):
        record = estimates(table.index, table["estimate"], table["se"])
    elif {"statistic", "p"} <= set(table.columns):
        return several_tests(table.index, table["p"], table["statistic"])
    else:
        return None if call else table
    if rows and hasattr(result, "as_in_r") and (saved := saved_effect(result)):
        record.variants.append(Variant("our-default", "with", partial(_in_r_forms, saved)))
    return record
