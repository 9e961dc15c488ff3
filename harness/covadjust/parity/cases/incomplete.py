"""Effects and characteristics in a survey, against survey and marginaleffects; lost outcomes, against tmle."""

from collections.abc import Iterator
from typing import Any

from covadjust.diagnostics.description import characteristics
from covadjust.effects.aipw import aipw
from covadjust.effects.ipw import ipw
from covadjust.effects.standardization import standardize
from covadjust.effects.tmle import tmle
from covadjust.models.generalized import glm
from covadjust.parity.case import Case
from covadjust.parity.cases.surveys import DESIGNS, FULL, design_of

_ESTIMATORS: dict[str, Any] = {"ipw": ipw, "aipw": aipw}
_ROLES: dict[str, Any] = {"exposure": "a", "covariates": ["x", "age", "group"]}
_LOST = {
    "continuous": _ROLES | {"outcome": "y_seen", "family": "gaussian"},
    "binary": _ROLES | {"outcome": "event_seen", "family": "binomial"},
}


def _tmle(data: Any, **model: Any) -> dict[str, float]:
    table = tmle(data, missing="weight", variance="plain", bounds="observed", **model).tidy()
    return dict(table["estimate"]) | {"se": table.loc["RD", "se"]}


def _svyglm(data: Any, design: dict[str, str], **model: Any) -> dict[str, float]:
    return dict(ipw(design_of(data, design), variance="plain", **model).tidy().loc["RD"].drop("p"))


def _linearised(data: Any, design: dict[str, str], method: str, **model: Any) -> dict[str, float]:
    result = _ESTIMATORS[method](design_of(data, design), missing="weight", variance="stacked", **model)
    return dict(result.tidy().loc["RD", ["estimate", "se"]])


def _margins(data: Any, design: dict[str, str], formula: str, exposure: str, family: str) -> dict[str, Any]:
    means = standardize(glm(formula, design_of(data, design), family), exposure, variance="model").means()
    return {"means": means["estimate"].to_numpy(), "mean_se": means["se"].to_numpy()}


def _characteristics(data: Any, design: dict[str, str], exposure: str, number: str, category: str) -> dict[str, Any]:
    data = data.assign(female=data["female"] + 1)  # so that both its levels are shown
    table = characteristics(design_of(data, design), exposure, [number, category]).tidy()
    numbers, levels = table.loc[number], table.loc[category]
    return {
        "mean": numbers["mean"].to_numpy(),
        "sd": numbers["sd"].to_numpy(),
        "quartiles": numbers[["q1", "median", "q3"]].to_numpy().ravel(),
        "percent": levels["percent"].to_numpy(),
        "number": {"p": numbers["p"].iloc[0]},
        "category": {"p": levels["p"].iloc[0]},
    }


def _case(name: str, function: str, python: Any, arguments: dict[str, Any], *packages: str) -> Case:
    scripts = ("model.R", "glm.R", "survey.R", "incomplete.R")
    return Case(name, scripts, function, python, "data/sampled", arguments, packages or ("survey",))


def cases() -> Iterator[Case]:
    """Lost outcomes, then surveys with and without them."""
    for name, model in _LOST.items():
        for form, in_fit in (("", False), ("-weights", True)):
            yield _case(f"tmle/lost-{name}{form}", "tmle_with_delta", _tmle, model | {"target_weights": in_fit}, "tmle")
    for name in ("full", "weights"):
        yield _case(f"survey/ipw-{name}", "svyglm_ipw", _svyglm, _ROLES | {"design": DESIGNS[name], "outcome": "y"})
    for method, outcome in (("ipw", "continuous"), ("aipw", "binary")):
        arguments = _LOST[outcome] | {"design": FULL, "method": method, "covariates": ["x"]}
        yield _case(f"survey/{method}-lost", "linearised_effect", _linearised, arguments)
    margins = {"design": FULL, "formula": "event ~ a * x + age", "exposure": "a", "family": "binomial"}
    yield _case("survey/standardize", "predictive_margins", _margins, margins, "survey", "marginaleffects")
    tables = {"arms": (FULL, "a", "group"), "levels": (FULL | {"domain": "age > 40"}, "group", "female")}
    for name, (design, exposure, category) in tables.items():
        table = {"design": design, "exposure": exposure, "number": "x", "category": category}
        yield _case(f"survey/characteristics-{name}", "survey_characteristics", _characteristics, table)
