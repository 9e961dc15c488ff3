"""Firth, FLIC and FLAC against logistf."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from covadjust.models.penalized import firth, flac, flic
from covadjust.parity.case import Case
from covadjust.parity.cases.glms import NHEFS_COVARIATES, nested_table
from covadjust.parity.quantities import fit_quantities
from covadjust.rbridge.tolerances import Tolerance

FITTERS = {"firth": firth, "flic": flic, "flac": flac}
_INNER_GLM = Tolerance(1e-6, "logistf finds FLIC's intercept with a glm whose default epsilon cannot be changed")
_MODELS: dict[str, dict[str, Any]] = {
    "simple": {"formula": "event ~ x + a"},
    "rare": {"formula": "rare ~ x + z + g + h"},
    "interaction": {"formula": "event ~ g * h + x"},
    "spline": {"formula": "event ~ ns(x, 3) + grade"},
    "missing": {"formula": "event ~ gappy + flag"},
    "weights": {"formula": "rare ~ x + site", "weights": "w"},
    "fractional-weights": {"formula": "event ~ a + x", "weights": "ipw"},
    "zero-weights": {"formula": "event ~ x + h", "weights": "ties"},
    "offsets": {"formula": "event ~ x + a + offset(z / 3)", "offset": "o", "weights": "w"},
    "counts": {"formula": "cbind(s, f) ~ x + a"},
    "text-outcome": {"formula": "answer ~ x + z", "alpha": 0.01},
    "units": {"formula": "event ~ I(x / 1e7) + I(age + 1950) + I(z * 1e6)"},
}


def penalized_summary(model: str, data: Any, limits: bool = True, alpha: float = 0.05, **given: Any) -> dict[str, Any]:
    """The Python side of `firth_summary`, `flic_summary` and `flac_summary` in logistf.R."""
    return fit_quantities(FITTERS[model](data=data, **given), limits, alpha)


def _package_summary(data: Any, model: str, alpha: float = 0.05, **given: Any) -> dict[str, Any]:
    fit = FITTERS[model](data=data, **given)
    found = fit_quantities(fit, True, alpha) | {"vcov": fit.cov_params()}
    names = ["coef", "se", "p", "loglik", "null_loglik", "lower", "upper", "vcov"]
    return {name: found[name] for name in names[: {"flic": 2, "flac": 5, "firth": 8}[model]]}


def _tests(data: Any, formula: str, table: str, terms: Any = None, **given: Any) -> Any:
    return nested_table(lambda formula: firth(formula, data, **given), formula, table, terms)


def _curve(data: Any, term: str, values: list[float], **given: Any) -> Any:
    return firth(data=data, **given).profile(term, values)["statistic"]


def _predictions(data: Any, formula: str, new_rows: list[int]) -> dict[str, Any]:
    fit = firth(formula, data)
    new = data.iloc[np.array(new_rows) - 1]
    link = fit.predict(new, "link", alpha=0.05)
    return {"link": link["estimate"], "se": link["se"], "response": fit.predict(new)}


def _case(name: str, function: str, python: Callable[..., Any], data: str = "mixed", **arguments: Any) -> Case:
    return Case(name, ("model.R", "logistf.R"), function, python, f"data/{data}", arguments, ("logistf",))


def cases() -> Iterator[Case]:
    """Each method on each model, then logistf's own calls and its methods on fits."""
    for model in FITTERS:
        both = f"{model}_summary", partial(penalized_summary, model)
        for name, arguments in _MODELS.items():
            yield _case(f"{model}/{name}", *both, **arguments)
        yield _case(f"{model}/nhefs", *both, "nhefs", formula="death ~ qsmk + " + " + ".join(NHEFS_COVARIATES[:6]))
        for name in ("simple", "rare", "interaction", "spline"):
            case = _case(f"{model}/package-{name}", "package_summary", _package_summary, model=model, **_MODELS[name])
            yield replace(case, tolerances={"coef": _INNER_GLM}) if model == "flic" else case
    both = "firth_summary", partial(penalized_summary, "firth")
    yield _case("firth/cabg", *both, "cabg", formula="Postoperative.stroke ~ .")
    yield _case("firth/no-intercept", *both, formula="event ~ 0 + g + x")
    yield _case("firth/separated", *both, formula="rare ~ I(rare == 1 & k < 3) + x")
    for name in ("missing", "weights", "offsets"):
        yield _case(f"firth/package-{name}", "package_summary", _package_summary, model="firth", **_MODELS[name])
    for name, weights in (("", None), ("-weighted", "w")):
        model_arguments: dict[str, Any] = {"formula": "rare ~ x + g + ns(pos, 2) + z", "weights": weights}
        for table, terms in {"drop1": None, "add1": ["site", "a"], "nested": "rare ~ x + g"}.items():
            yield _case(f"firth/{table}{name}", "logistf_tests", _tests, table=table, terms=terms, **model_arguments)
        yield _case(f"firth/curve{name}", "logistf_curve", _curve, term="x", values=[-1.0, 0.1, 2.5], **model_arguments)
    yield _case("firth/predictions", "logistf_predictions", _predictions, formula="rare ~ x + g", new_rows=[1, 2, 9])
