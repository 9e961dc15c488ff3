"""Subgroups, rates and dose-response curves from one fit, against marginaleffects."""

from collections.abc import Callable, Iterator
from typing import Any

from covadjust.effects.standardization import standardize
from covadjust.effects.subgroups import SubgroupEffect
from covadjust.models.generalized import glm
from covadjust.parity.case import Case
from covadjust.rbridge.tolerances import Tolerance

_BY_DIFFERENCES = Tolerance(1e-7, "marginaleffects finds its gradients by central differences")


def _columns(table: Any) -> dict[str, Any]:
    return {name: table[name].to_numpy() for name in ("estimate", "se")}


def _by(data: Any, formula: str, family: str, exposure: str, by: str) -> dict[str, Any]:
    result = standardize(glm(formula, data, family), exposure, by=by, variance="model")
    assert isinstance(result, SubgroupEffect)
    return _columns(result.tidy().filter(like="RD", axis=0)) | {"interaction": result.interaction()["F"].to_numpy()}


def _rates(data: Any, formula: str, exposure: str, person_time: str) -> dict[str, Any]:
    result = standardize(glm(formula, data, "poisson"), exposure, person_time=person_time, variance="model")
    return {"estimate": result.values[2:], "se": result.errors[2:]}


def _curve(data: Any, formula: str, family: str, exposure: str, doses: list[float]) -> dict[str, Any]:
    result = standardize(glm(formula, data, family), exposure, values=doses[:2], variance="model")
    return _columns(result.dose_response(doses))


def _case(name: str, function: str, python: Callable[..., Any], arguments: dict[str, Any]) -> Case:
    scripts, tolerances = ("model.R", "glm.R", "subgroups.R"), dict.fromkeys(("se", "interaction"), _BY_DIFFERENCES)
    return Case(
        f"standardize/{name}", scripts, function, python, "data/mixed", arguments, ("marginaleffects",), tolerances
    )


def cases() -> Iterator[Case]:
    """One of each."""
    logistic = {"family": "binomial"}
    yield _case("by", "effects_by", _by, logistic | {"formula": "event ~ a * h + x", "exposure": "a", "by": "flag"})
    rates = {"formula": "count ~ a * x + z + offset(log(pos))", "exposure": "a", "person_time": "pos"}
    yield _case("rates", "standardized_rates", _rates, rates)
    curve = {"formula": "event ~ pos + I(pos^2) + pos:z + x", "exposure": "pos", "doses": [0.7, 1, 1.5, 2]}
    yield _case("curve", "standardized_curve", _curve, logistic | curve)
