"""Estimate a user's own effect again in R."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.analysis.effect import effect as estimate_effect
from covadjust.data.shipped import R_REFERENCE
from covadjust.effects.aipw import aipw
from covadjust.effects.ipw import ipw
from covadjust.effects.standardization import ESTIMANDS, StandardizedEffect, standardize
from covadjust.effects.tmle import tmle
from covadjust.effects.weighted import WeightedEffect
from covadjust.errors import InputError, listing
from covadjust.formula.syntax import quote
from covadjust.formula.table import Table
from covadjust.inference.effect import Effect
from covadjust.models.fit import Fit
from covadjust.models.generalized import glm
from covadjust.models.penalized import firth, flac, flic
from covadjust.parity.comparison import Comparison, compare_values
from covadjust.parity.formula_inputs import formula_inputs
from covadjust.rbridge.session import RSession
from covadjust.rbridge.tolerances import Tolerance
from covadjust.results.origin import Origin
from covadjust.study.terms import covariate_formula

_SCRIPTS = ("model.R", "formula_packages.R", "glm.R", "logistf.R", "effects.R", "weighting.R", "crosscheck.R")
_QUESTION = {"data", "fit", "outcome", "exposure", "covariates", "method", "estimand", "target", "family", "model"}
_ERRORS = {"variance", "cluster", "n_boot", "seed", "strata", "indices", "n_jobs", "backend", "progress"}
_KNOWN_OPTIONS = _QUESTION | _ERRORS | {"values", "by_arm", "truncate", "target_weights", "bounds"}
_ESTIMATORS: dict[str, Any] = {"effect": estimate_effect, "ipw": ipw, "aipw": aipw, "tmle": tmle}
_MODELS: dict[str, Any] = {"glm": glm, "firth": firth, "flic": flic, "flac": flac}
_PLAIN = {"propensity": "glm", "outcome_model": "glm", "missing": "drop"}
_NUMERICAL_DERIVATIVE = Tolerance(1e-6, "marginaleffects differentiates numerically")


def refusal(what: str) -> InputError:
    """For a result that R cannot make again."""
    return InputError(f"cross_validate has no counterpart in R of {what}. Use compare, with an R script of your own.")


def _origin(effect: Effect) -> Origin:
    origin = getattr(effect, "_origin", None)
    if origin is None:
        raise refusal("a part of another result")
    return origin


def _call_again(effect: Effect, **changes: Any) -> Any:
    origin = _origin(effect)
    arguments = {name: value for name, value in origin.arguments.items() if name not in ("n_boot", "indices", "strata")}
    with warnings.catch_warnings(action="ignore"):  # the result has given them already
        return _ESTIMATORS[origin.function](**arguments | changes)


def _differences(effect: Effect) -> pd.DataFrame:
    table = effect.tidy()
    return table[table.index.str.startswith("RD")]


def _weighted(effect: WeightedEffect, method: str, given: dict[str, Any]) -> tuple[str, dict[str, Any], Any, str]:
    study = effect.study
    if len(study.exposure.levels) != 2 or study.survey is not None or study.lost is not None or "values" in given:
        raise refusal("weights for a dose, for more than two levels, for a survey or for lost outcomes")
    if np.ndim(given.get("truncate", 0)):
        raise refusal("a truncation with two bounds")
    form: dict[str, Any] = {"variance": "stacked"}
    inputs = {"x": study.design.matrix[:, 1:], "y": study.y, "a": study.exposure.values * 1.0, "method": method}
    inputs |= {"estimand": effect.estimand, "family": study.family, "by_arm": bool(given.get("by_arm"))}
    inputs["truncate"] = given.get("truncate", 0)
    if method == "tmle":
        inputs["target_weights"] = given.get("target_weights", True)
        form["bounds"] = "observed"
    if "cluster" in given:
        clusters = study.table.vector(given["cluster"], "cluster")
        inputs["groups"] = pd.factorize(np.asarray(getattr(clusters, "codes", clusters))[study.rows])[0]
    in_form = _call_again(effect, **form)
    has_own_bounds = method == "tmle" and study.family != "binomial"
    ours = {
        "means": (in_form if has_own_bounds else effect).means()["estimate"].to_numpy(),
        "mean_se": in_form.means()["se"].to_numpy(),
        "se": _differences(in_form)["se"].iloc[0],
    }
    words = ", ".join(f"{option}={value!r}" for option, value in form.items())
    what = "The estimates and errors" if has_own_bounds else "The errors"
    return "weighted_on_columns", inputs, ours, f"{what} were compared with {words}. R was given our model matrix."


def _outcome_fit(effect: StandardizedEffect, given: dict[str, Any]) -> Fit:
    """The one regression that `effect` standardised. It must give that result's estimates."""
    if "fit" in given:
        return given["fit"]
    table, outcome, exposure = Table(given["data"]), given["outcome"], given["exposure"]
    if not (outcome in table and exposure in table):
        raise refusal("an outcome or an exposure that is an expression")
    covariates = covariate_formula(given["covariates"], table, {outcome, exposure}).partition("~")[2]
    formula = f"{quote(outcome)} ~ {quote(exposure)} {'+' if effect.constant_effect else '*'} ({covariates})"
    family = {"family": effect.family} if effect.model == "glm" else {}
    with warnings.catch_warnings(action="ignore"):
        return _MODELS[effect.model](formula, table, **family)


def _standardized(effect: StandardizedEffect, given: dict[str, Any]) -> tuple[str, dict[str, Any], Any, str]:
    fit = _outcome_fit(effect, given)
    if not isinstance(fit, Fit) or fit.design.survey is not None or "offset" in fit.design.arguments:
        raise refusal("standardising a fit to a survey, to imputed sets or with an offset argument")
    targets = {estimand: target for target, estimand in ESTIMANDS.items()}
    target = given.get("target") or targets[given.get("estimand", "ATE")]
    exposure = given["exposure"]
    with warnings.catch_warnings(action="ignore"):
        in_form: Any = standardize(fit, exposure, target, given.get("values"), variance="model")
    estimates = _differences(effect)["estimate"].to_numpy()
    if not np.allclose(_differences(in_form)["estimate"], estimates, rtol=1e-7, atol=1e-12):
        raise refusal("an effect that is standardised to rows without an outcome. Try missing='drop'")
    inputs = formula_inputs(fit.design) | {"model": fit.model, "family": fit.family.name, "link": fit.family.link}
    inputs |= {"exposure": exposure, "levels": list(map(str, given.get("values") or effect.contrasts.levels))}
    ours = {"difference": estimates}
    note = "Only the estimates were compared, since R has no errors for them."
    if fit.model == "glm":
        ours["se"] = _differences(in_form)["se"].to_numpy()
        note = "The errors were compared with variance='model', which is marginaleffects' form."
    return "standardized_differences", inputs | {"target": target}, ours, note


def cross_validate_effect(effect: Effect, session: RSession) -> Comparison:
    """The estimates as they are, and the errors in the form that R has."""
    origin = _origin(effect)
    given = {name: value for name, value in origin.arguments.items() if value is not None}
    plain = {name for name, value in _PLAIN.items() if isinstance(given.get(name), str) and given[name] == value}
    if unknown := sorted(given.keys() - _KNOWN_OPTIONS - plain):
        raise refusal(f"an effect with {listing(unknown)}")
    method = given.get("method", origin.function)
    if type(effect) is StandardizedEffect:
        function, inputs, ours, note = _standardized(effect, given)
    elif type(effect) is WeightedEffect and method in ("ipw", "aipw", "tmle"):
        function, inputs, ours, note = _weighted(effect, method, given)
    else:
        raise refusal(f"the method '{method}'")
    reply = session.call([R_REFERENCE / name for name in _SCRIPTS], function, inputs)
    theirs = {name: np.atleast_1d(values) for name, values in reply.decoded.items()}
    tolerances = {"se": _NUMERICAL_DERIVATIVE} if function == "standardized_differences" else {}
    comparison = compare_values(theirs, {name: np.atleast_1d(values) for name, values in ours.items()}, tolerances)
    return replace(comparison, notes=(note, f"Checked with R {reply.versions['R']}."))
