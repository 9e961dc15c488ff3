"""Our own results."""

import contextlib
import pickle
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import covadjust
from covadjust.errors import ConvergenceError
from covadjust.ports.adapters.general import already_made, estimates, frames_of, several_tests
from covadjust.ports.capture.hooks import WatchedCall
from covadjust.ports.findings import fault_words
from covadjust.ports.records import BootstrapRecord, FitRecord, Parts, Rows, Variant

_BACPRIOR_CUTOFF = 1e-4
_MOST_PROFILE_WORK = 1e10  # rows times the cube of the columns
_MOST_ARGUMENT_BYTES = 50_000_000  # of a call that may be made again


def _fit(fit: Any, rows: bool) -> FitRecord:
    design, response = fit.design, fit.response
    model = FitRecord(
        list(design.names),
        fit.params.to_numpy(),
        fit.bse.to_numpy(),
        method=fit.model,
        family=fit.family.name,
        link=fit.family.link,
    )
    if not rows:
        return model
    model.rows = Rows.of(design.matrix, response.y, response.weights, design.offset)
    model.nobs = len(model.rows.y)
    model.frames = frames_of(design.table.frame) if design.table else []
    if fit.model != "glm" and fit.nobs * fit.rank**3 < _MOST_PROFILE_WORK:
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


def _in_r_forms(name: str, saved_call: bytes, r: FitRecord) -> dict[str, Any]:
    arguments, options = pickle.loads(saved_call)
    effect = getattr(covadjust, name)(*arguments, **options)
    return {words: from_covadjust(form, None, rows=False) for words, form in effect.as_in_r().items()}


def _r_forms(call: WatchedCall) -> list[Variant]:
    """The call is saved, and made again only if the result differs from R's."""
    try:
        saved_call = pickle.dumps((call.arguments, call.options))
    except (pickle.PicklingError, TypeError, AttributeError):
        return []
    if len(saved_call) > _MOST_ARGUMENT_BYTES:
        return []
    return [Variant("our-default", "with", partial(_in_r_forms, call.function.__name__, saved_call))]


def from_covadjust(result: Any, call: WatchedCall | None, rows: bool) -> Any:
    """None for what is no result."""
    if not hasattr(result, "tidy"):
        return None
    result = copy(result)  # asking for limits fills a cache
    name = type(result).__name__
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
        return table
    if call and rows and hasattr(result, "as_in_r"):
        record.variants += _r_forms(call)
    return record
