"""Selection against `logistf::backward`, against loops of tests where that refuses, and against `step`."""

from collections.abc import Callable, Iterator
from typing import Any

from covadjust.models.generalized import glm
from covadjust.models.penalized import firth
from covadjust.parity.case import Case
from covadjust.parity.cases.penalized import FITTERS
from covadjust.stepwise.selection import Selection, backward, forward

_NUMERIC = "event ~ a + x + z + pos + k + age + ties + o"
_RICH = "a + x * h + g + ns(z, 2) + grade + gappy + flag"
_FAULTS: dict[str, tuple[str, dict[str, Any]]] = {
    "last-term": ("backward() keeps the last variable however weak", {"formula": "event ~ pos + o"}),
    "scope": ("The documented form of scope is an error", {"formula": _NUMERIC, "keep": "a", "scope": "a"}),
    "all-protected": (
        "Running out of unprotected terms is an error",
        {"formula": "event ~ a + x + pos", "keep": ["a", "x"]},
    ),
    "factor": ("backward() refuses factors", {"formula": "event ~ x + site + pos"}),
    "interaction": ("backward() fails on interactions", {"formula": "event ~ x * pos + z"}),
    "rows": ("With missing values, the rows change between steps", {"formula": "event ~ x + z + gappy"}),
    "wald": (
        "With one variable left, backward() switches to Wald inference",
        {"formula": "event ~ x + pos", "quantity": "p"},
    ),
}


def _path(selection: Selection) -> dict[str, Any]:
    steps = selection.steps
    return {"steps": ["", *steps["term"]], "p": [1.0, *steps["p"]], "coef": selection.fit.params}


def _loop(procedure: Callable[..., Selection]) -> Callable[..., Any]:
    def python(
        data: Any, formula: str, model: str, family: str = "", weights: Any = None, **rule: Any
    ) -> dict[str, Any]:
        fit = glm(formula, data, family, weights=weights) if model == "glm" else FITTERS[model](formula, data, weights)
        return _path(procedure(fit, **rule))

    return python


def _package(data: Any, formula: str, scope: Any = None, quantity: str = "", **rule: Any) -> Any:
    fit = backward(firth(formula, data), **rule).fit
    return fit.pvalues if quantity == "p" else fit.params


def _step(data: Any, formula: str, family: str, direction: str, **rule: Any) -> dict[str, Any]:
    found = _path((backward if direction == "backward" else forward)(glm(formula, data, family), **rule))
    return {name: found[name] for name in ("steps", "coef")}


def _case(name: str, function: str, python: Any, data: str = "mixed", difference: str = "", **arguments: Any) -> Case:
    scripts = ("model.R", "glm.R", "logistf.R", "selection.R")
    return Case(name, scripts, function, python, f"data/{data}", arguments, ("logistf",), difference=difference)


def cases() -> Iterator[Case]:
    """Each procedure for each method."""
    for alpha in (0.05, 0.157, 0.5):
        yield _case(f"selection/package-{alpha}", "package_backward", _package, formula=_NUMERIC, keep="a", alpha=alpha)
    models: list[dict[str, Any]] = [{"model": model, "formula": f"event ~ {_RICH}"} for model in FITTERS]
    for family, outcome in {"binomial": "event", "gaussian": "y", "quasipoisson": "count"}.items():
        models.append({"model": "glm", "family": family, "formula": f"{outcome} ~ {_RICH}"})
    for model in models:
        name = f"selection/{model.get('family', model['model'])}"
        yield _case(f"{name}-backward", "loop_backward", _loop(backward), keep="a", alpha=0.157, **model)
        yield _case(f"{name}-weighted", "loop_backward", _loop(backward), alpha=0.01, weights="w", **model)
        yield _case(f"{name}-forward", "loop_forward", _loop(forward), keep="a", alpha=0.3, **model)
        yield _case(f"{name}-augmented", "loop_backward", _loop(backward), keep="a", alpha=0.2, tau=0.03, **model)
    yield _case(
        "selection/exposure-passive",
        "loop_backward",
        _loop(backward),
        keep="a",
        alpha=0.05,
        tau=0.02,
        passive="a",
        **models[0],
    )
    cabg: dict[str, Any] = {"formula": "Postoperative.stroke ~ .", "model": "flic", "keep": "CT", "alpha": 0.157}
    yield _case("selection/cabg", "loop_backward", _loop(backward), "cabg", **cabg)
    for family, outcome in {"binomial": "event", "gaussian": "y", "poisson": "count", "Gamma": "cost"}.items():
        formula = f"{outcome} ~ {_RICH.replace(' + gappy', '')}"
        for criterion, direction in (("aic", "backward"), ("bic", "backward"), ("aic", "forward")):
            rule: dict[str, Any] = {"keep": "a", "criterion": criterion, "direction": direction}
            yield _case(
                f"selection/step-{family}-{criterion}-{direction}",
                "glm_step",
                _step,
                formula=formula,
                family=family,
                **rule,
            )
    for name, (what, arguments) in _FAULTS.items():
        yield _case(
            f"difference/backward-{name}", "backward_fault", _package, difference=what, alpha=0.157, **arguments
        )
