"""Effects at a horizon against riskRegression and survival, and against their definitions written out in R."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from covadjust.analysis.effect import effect
from covadjust.effects.aipw import aipw
from covadjust.effects.ipw import ipw
from covadjust.effects.standardization import standardize
from covadjust.models.survival.cox import cox
from covadjust.parity.case import Case

_COVARIATES = "age + stage + log(marker)"
_ATE: dict[str, dict[str, Any]] = {
    "ate": {"formula": f"treated + {_COVARIATES}", "horizon": 5},
    "ate-early": {"formula": "treated + age", "horizon": 0.25},
    "ate-interaction": {"formula": "treated * age + stage", "horizon": 8},
    "ate-strata": {"formula": "treated + age + strata(stage)", "horizon": 5},
    "ate-exposure-in-strata": {"formula": f"strata(treated) + {_COVARIATES}", "horizon": 5},
    "ate-augmented": {"formula": f"strata(treated) + {_COVARIATES}", "horizon": 5, "covariates": _COVARIATES},
}
# Three clusters keep R's numerical derivatives quick. `terms` and `censoring` spell out the models that we choose.
_DEFINED: dict[str, Any] = {"rows": 240, "time": "months", "event": "died", "cluster": "count", "horizon": 48}
_DEFINED |= {"covariates": "age + marker", "terms": "age + marker", "censoring": "age", "estimand": "ATE"}
_COMPETING = {"event": "fate"}
_BY_DEFINITION: dict[str, dict[str, Any]] = {
    "standardize-competing": {"method": "standardize", "terms": "age + marker + I(age * treated) + I(marker * treated)"}
    | _COMPETING,
    "ipw-censoring": {"method": "ipw"},
    "ipw-competing-ATT": {"method": "ipw", "estimand": "ATT"} | _COMPETING,
    "aipw-censoring": {"method": "aipw", "covariates": "age", "terms": "age"},
    "aipw-competing-ATT": {"method": "aipw", "estimand": "ATT"} | _COMPETING,
}


def _ate(data: Any, formula: str, horizon: float, covariates: str | None = None) -> dict[str, Any]:
    result: Any
    if covariates is None:
        result = standardize(
            cox(f"Surv(years, died) ~ {formula}", data), "treated", horizon=horizon, variance="stacked"
        )
    else:
        result = aipw(data, "Surv(years)", "treated", covariates, horizon=horizon, variance="stacked")
    return {name: np.append(result.means()[name], result.tidy()[name][["RD", "RR"]]) for name in ("estimate", "se")}


def _multistate(data: Any, rows: int, formula: str, horizon: float) -> dict[str, Any]:
    result = standardize(cox(formula, data[:rows], cause="cancer"), "treated", horizon=horizon)
    return {"risks": result.values[:2], "time": result.tidy().loc["RMTL", "estimate"]}


def _weighted(data: Any, time: str, covariates: str, horizon: float, estimand: str) -> dict[str, Any]:
    outcome = f"Surv({time}, died)"
    result = ipw(
        data,
        outcome,
        "treated",
        covariates,
        horizon=horizon,
        estimand=estimand,
        censoring_covariates=[],
        variance="plain",
    )
    values, errors = result.values, result.errors
    found = {"risks": values[:2], "risk_se": errors[:2], "time": values[-2], "time_se": errors[-2]}
    return found | {"log_hazard_ratio": values[-1], "hazard_ratio_se": errors[-1]}


def _defined(
    data: Any, rows: int, time: str, event: str, covariates: str, terms: str, censoring: str, **options: Any
) -> dict[str, Any]:
    options |= {"by_arm": True} if options["method"] == "standardize" else {"censoring_covariates": censoring}
    if event == "fate":
        options["cause"] = "cancer"
    result: Any = effect(data[:rows], f"Surv({time}, {event})", "treated", covariates, variance="stacked", **options)
    measures = np.array([quantity.measure for quantity in result.contrasts.quantities])
    values = np.where(measures == "RMST", -result.values, result.values)
    return {"estimate": values[measures != "RR"], "se": result.errors[measures != "RR"]}


def _case(name: str, function: str, python: Any, arguments: dict[str, Any], *packages: str) -> Case:
    scripts = ("model.R", "survival.R", "horizon.R")
    return Case(f"horizon/{name}", scripts, function, python, "data/cohort", arguments, ("survival", *packages))


def cases() -> Iterator[Case]:
    """Each estimator, with and without competing events."""
    for name, model in _ATE.items():
        yield _case(name, "package_ate", _ate, model, "riskRegression")
    model = {"rows": 80, "formula": "Surv(years, fate) ~ treated + age", "horizon": 5}
    yield _case("multistate", "package_multistate", _multistate, model)
    for time, horizon, estimand in (("years", 5, "ATE"), ("months", 60, "ATT"), ("months", 24, "overlap")):
        model = {"time": time, "covariates": _COVARIATES, "horizon": horizon, "estimand": estimand}
        yield _case(f"weighted-{estimand}", "package_weighted", _weighted, model)
    for name, model in _BY_DEFINITION.items():
        yield _case(name, "defined_effect", _defined, _DEFINED | model)
