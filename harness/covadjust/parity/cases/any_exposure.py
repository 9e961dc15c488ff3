"""Weights for any exposure, entropy balancing, balance and matching, against WeightIt, cobalt, MatchIt and others."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from covadjust.effects.aipw import aipw
from covadjust.effects.balance import balance
from covadjust.effects.ipw import ipw
from covadjust.effects.match import MatchedEffect, match
from covadjust.effects.weighted import WeightedEffect
from covadjust.parity.case import Case
from covadjust.rbridge.tolerances import EXACT, Tolerance
from covadjust.study.estimands import ESTIMANDS

_BY_OPTIM = Tolerance(1e-7, "R's optim stops on the objective's value, so its estimates have half the digits")
_BY_DIFFERENCES = Tolerance(1e-6, "each row's influence is found by central differences in its weight")
_TWO: dict[str, Any] = {"outcome": "y", "exposure": "event", "covariates": ["x", "z", "site", "gappy"]}
_LEVELS = _TWO | {"exposure": "site", "covariates": ["x", "z", "h", "gappy"]}
_DOSE = _TWO | {"exposure": "pos", "covariates": ["x", "z", "h"], "values": [0.8, 1.2, 2]}


def _weighted(data: Any, focal: str | None = None, **model: Any) -> WeightedEffect:
    """WeightIt's focal level is our first, whose rows are the population of the ATC."""
    if focal:
        model["estimand"] = "ATC"
    result = ipw(data, missing="drop", **model)
    assert isinstance(result, WeightedEffect)
    return result


def _differences(result: WeightedEffect) -> dict[str, Any]:
    table = result.tidy().filter(like="RD", axis=0)
    return {"RD": table["estimate"].to_numpy(), "se": table["se"].to_numpy()}


def _as_weightit(data: Any, **model: Any) -> WeightedEffect:
    return _weighted(data, variance="fixed_target" if model.get("propensity") == "entropy" else "stacked", **model)


def _entropy_error(data: Any, **model: Any) -> dict[str, float]:
    return {"se": _weighted(data, propensity="entropy", variance="stacked", **model).tidy().loc["RD", "se"]}


def _means(data: Any, **model: Any) -> dict[str, Any]:
    result = _as_weightit(data, **model)
    arm_means = result.weights.groupby(result.study.exposure.values).transform("mean")
    return {"weights": (result.weights / arm_means).to_numpy()} | _differences(result)


def _survey(data: Any, **model: Any) -> dict[str, Any]:
    return _differences(_weighted(data, variance="plain", **model))


def _curve(data: Any, **model: Any) -> dict[str, Any]:
    result = _as_weightit(data, **model)
    curve, weights = result.dose_response(model["values"]), result.weights.to_numpy()
    return {"weights": weights / weights.mean(), "means": curve["estimate"].to_numpy(), "se": curve["se"].to_numpy()}


def _rates(data: Any, **model: Any) -> dict[str, Any]:
    result = _weighted(data, variance="stacked", **model)
    ratio = result.tidy().loc["RR"]
    return {"rates": result.means()["estimate"].to_numpy(), "RR": ratio["estimate"], "se": ratio["se"]}


def _balance(data: Any, **model: Any) -> dict[str, Any]:
    table = balance(data, **model).tidy().filter(regex="^(smd|vr|correlation)_")
    return {name: column.to_numpy() for name, column in table.items()}


def _aipw(data: Any, **model: Any) -> dict[str, Any]:
    result = aipw(data, variance="stacked", missing="drop", **model)
    means, errors = result.means()[["estimate", "se"]].to_numpy().T
    return {"means": means, "mean_se": errors, "se": result.tidy().loc["RD", "se"]}


def _match(data: Any, **model: Any) -> dict[str, Any]:
    result = match(data, variance="plain", **model)
    assert isinstance(result, MatchedEffect)
    pairs = {name: np.array(result.pairs[name], dtype=float) for name in ("exposed", "unexposed")}
    row = result.tidy().loc["RD"]
    return pairs | {"RD": row["estimate"], "se": row["se"], "smd": result.balance().tidy()["smd_after"].to_numpy()}


def _case(
    name: str,
    function: str,
    python: Callable[..., Any],
    arguments: dict[str, Any],
    packages: tuple[str, ...] = ("WeightIt",),
    tolerances: Mapping[str, Tolerance] | None = None,
) -> Case:
    scripts = "model.R", "glm.R", "weighting.R", "matchit.R" if "MatchIt" in packages else "weightit.R"
    if packages == ("WeightIt",) and (arguments.get("propensity") == "entropy" or function == "entropy_error"):
        packages += ("rootSolve",)
    return Case(name, scripts, function, python, "data/mixed", arguments, packages, tolerances or {})


def _weighting_cases() -> Iterator[Case]:
    by_optim = dict.fromkeys(("weights", "RD", "se"), _BY_OPTIM)
    for estimand in ESTIMANDS:
        yield _case(f"ipw/weightit-{estimand}", "weightit_means", _means, _TWO | {"estimand": estimand})
    for estimand in ("ATE", "ATT", "ATC"):
        chosen = {"estimand": estimand, "propensity": "entropy"}
        yield _case(f"entropy/{estimand}", "weightit_means", _means, _TWO | chosen)
    for name, chosen in {"ATE": {}, "focal": {"estimand": "ATT", "focal": "west"}}.items():
        yield _case(f"ipw/levels-{name}", "weightit_means", _means, _LEVELS | chosen, tolerances=by_optim)
        yield _case(f"entropy/levels-{name}", "weightit_means", _means, _LEVELS | chosen | {"propensity": "entropy"})
    yield _case("ipw/levels-overlap", "weightit_means", _means, _LEVELS | {"estimand": "overlap"}, tolerances=by_optim)
    yield _case("ipw/levels-nnet", "multinom_ipw", _survey, _LEVELS, ("nnet", "survey"), by_optim)

    curves: dict[str, Any] = {"line": {"dose_df": 1}, "spline": {"dose_df": 3}}
    curves["binary"] = {"dose_df": 2, "outcome": "event", "family": "binomial"}
    for name, curve in curves.items():
        yield _case(f"ipw/dose-{name}", "weightit_curve", _curve, _DOSE | curve)
        yield _case(f"entropy/dose-{name}", "weightit_curve", _curve, _DOSE | curve | {"propensity": "entropy"})
    fixed = _case("difference/weightit-entropy", "entropy_error", _entropy_error, _TWO | {"estimand": "ATT"})
    fault = "lm_weightit() takes the means that entropy balancing aims at as known, so its errors are off"
    yield replace(fixed, difference=fault, tolerances={"se": _BY_DIFFERENCES})
    yield _case("ipw/rates", "weightit_rates", _rates, _TWO | {"outcome": "count", "person_time": "pos"})
    yield _case("aipw/riskregression", "package_aipw", _aipw, _TWO | {"outcome": "rare"}, ("riskRegression",))


def _balance_cases() -> Iterator[Case]:
    given = {"exposure": "event", "covariates": ["x", "a", "grade", "gappy"], "weights": "ipw"}
    variants = {estimand: {"estimand": estimand} for estimand in ("ATE", "ATT", "ATC")}
    for name, variant in (variants | {"levels": {"exposure": "site"}, "dose": {"exposure": "pos"}}).items():
        yield _case(f"balance/cobalt-{name}", "cobalt_balance", _balance, given | variant, ("cobalt",))


def _matching_cases() -> Iterator[Case]:
    variants: dict[str, dict[str, Any]] = {
        "nearest": {},
        "ratio": {"ratio": 3},
        "caliper": {"ratio": 2, "caliper": 0.05},
        "replace": {"ratio": 3, "replace": True},
        "exact": {"exact": ["site", "a"], "ratio": 2},
        "all": {"exact": ["site"], "ratio": 2, "caliper": 0.2, "replace": True},
        "few-controls": {"exposure": "event"},
    }
    model = {"outcome": "y", "exposure": "rare", "covariates": ["x", "z", "gappy"]}
    exact = {"exposed": EXACT, "unexposed": EXACT}
    for name, variant in variants.items():
        yield _case(f"match/{name}", "package_match", _match, model | variant, ("MatchIt", "sandwich"), exact)


def cases() -> Iterator[Case]:
    """Each kind of weight for each kind of exposure."""
    yield from _weighting_cases()
    yield from _balance_cases()
    yield from _matching_cases()
