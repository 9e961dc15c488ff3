"""IPW, AIPW, TMLE and balance against survey and tmle, and against their definitions written out in R."""

from collections.abc import Iterator
from typing import Any

from covadjust.effects.aipw import aipw
from covadjust.effects.balance import balance
from covadjust.effects.ipw import ipw
from covadjust.effects.tmle import tmle
from covadjust.parity.case import Case
from covadjust.parity.cases.glms import NHEFS_COVARIATES
from covadjust.study.estimands import ESTIMANDS

_MIXED: dict[str, Any] = {"outcome": "y", "exposure": "event", "covariates": ["x", "z", "g", "gappy"]}
_BINARY = _MIXED | {"outcome": "rare", "family": "binomial"}
_NHEFS: dict[str, Any] = {"outcome": "wt82_71", "exposure": "qsmk", "covariates": NHEFS_COVARIATES}
_R_TMLE: dict[str, Any] = {"target_weights": False, "bounds": "observed"}
_ESTIMATORS: dict[str, Any] = {"ipw": ipw, "aipw": aipw, "tmle": tmle}


def _survey(data: Any, **model: Any) -> dict[str, float]:
    return dict(ipw(data, variance="plain", **model).tidy().loc["RD", ["estimate", "se"]])


def _tmle(data: Any, **model: Any) -> dict[str, float]:
    table = tmle(data, variance="plain", **_R_TMLE | model).tidy()
    return dict(table["estimate"]) | {"se": table.loc["RD", "se"]}


def _stacked(data: Any, method: str, **model: Any) -> dict[str, Any]:
    result = _ESTIMATORS[method](data, variance="stacked", **(_R_TMLE | model if method == "tmle" else model))
    return {"means": result.means()["estimate"], "mean_se": result.means()["se"], "se": result.tidy().loc["RD", "se"]}


def _balance(data: Any, **model: Any) -> dict[str, Any]:
    table = balance(data, **model).tidy().drop(columns=["mean_unexposed", "mean_exposed"])
    table = table.rename(index=lambda name: name.replace(" = ", ""))  # as R names a level's column
    return dict(table.items()) | {"ess": _ESTIMATORS["ipw"](data, "death", **model).overlap["ess"]}


def _case(name: str, function: str, python: Any, package: str, arguments: dict[str, Any]) -> Case:
    data = "data/nhefs" if arguments["exposure"] == "qsmk" else "data/mixed"
    packages = (package,) if package else ()
    return Case(name, ("model.R", "glm.R", "weighting.R"), function, python, data, arguments, packages)


def cases() -> Iterator[Case]:
    """Each estimator for each estimand and kind of outcome."""
    for estimand in ESTIMANDS:
        chosen = {"estimand": estimand}
        yield _case(f"ipw/svyglm-{estimand}", "survey_ipw", _survey, "survey", _NHEFS | chosen)
        if estimand != "overlap":  # those weights balance means exactly, and zero has no relative error
            covariates = {"exposure": "qsmk", "covariates": ["sex", "age", "education", "cholesterol"]}
            yield _case(f"balance/{estimand}", "weighted_balance", _balance, "", covariates | chosen)
        for method in ["ipw"] if estimand == "overlap" else _ESTIMATORS:
            for name, model in (("continuous", _MIXED), ("binary", _BINARY)):
                yield _case(f"{method}/{name}-{estimand}", "stacked", _stacked, "", model | chosen | {"method": method})
    variants: dict[str, dict[str, Any]] = {"nhefs": _NHEFS, "truncated": _MIXED | {"truncate": 0.25}}
    variants |= {"count": _MIXED | {"outcome": "count", "family": "poisson"}, "cluster": _BINARY | {"cluster": "id"}}
    for method in _ESTIMATORS:
        for name, model in (variants | ({} if method == "ipw" else {"by-arm": _MIXED | {"by_arm": True}})).items():
            yield _case(f"{method}/{name}", "stacked", _stacked, "", model | {"method": method, "estimand": "ATE"})
    packaged = {
        "continuous": _MIXED | {"family": "gaussian"},
        "binary": _BINARY,
        "nhefs": _NHEFS | {"family": "gaussian"},
    }
    packaged["weights"] = _BINARY | {"target_weights": True}
    yield _case("tmle/weights", "stacked", _stacked, "", packaged["weights"] | {"method": "tmle", "estimand": "ATE"})
    for name, model in packaged.items():
        yield _case(f"tmle/package-{name}", "package_tmle", _tmle, "tmle", model)
