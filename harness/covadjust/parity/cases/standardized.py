"""Standardisation against marginaleffects, and its bootstrap against `boot`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from covadjust.effects.standardization import standardize
from covadjust.inference.score_limits import BoundedMean
from covadjust.models.generalized import glm
from covadjust.models.penalized import flic
from covadjust.parity.case import Case
from covadjust.parity.cases.glms import NHEFS_COVARIATES
from covadjust.resampling.rrandom import RRandom
from covadjust.results.distributions import critical_value

_BINARY = {"family": "binomial", "exposure": "a", "values": [0, 1]}
_MODELS: dict[str, dict[str, Any]] = {
    "simple": _BINARY | {"formula": "event ~ a + x + g"},
    "interaction": _BINARY | {"formula": "event ~ a * (x + g) + gappy"},
    "exposed": _BINARY | {"formula": "event ~ a * x + z", "target": "exposed"},
    "unexposed": _BINARY | {"formula": "event ~ a * x + z", "target": "unexposed"},
    "weighted": _BINARY | {"formula": "event ~ a * x + offset(o)", "weights": "w"},
    "probit": _BINARY | {"formula": "event ~ a + I(a * x) + x", "link": "probit"},
    "factor": _BINARY | {"formula": "event ~ g * x", "exposure": "g", "values": ["control", "placebo"]},
    "ordered": _BINARY | {"formula": "event ~ grade + x", "exposure": "grade", "values": ["mid", "top"]},
    "spline": _BINARY | {"formula": "event ~ ns(age, 3) * h + x", "exposure": "age", "values": [40, 65]},
    "gaussian": _BINARY | {"formula": "y ~ a * poly(x, 2)", "family": "gaussian"},
    "rate": _BINARY | {"formula": "count ~ a * x + offset(log(pos))", "family": "quasipoisson"},
}
_SCRIPTS = ("model.R", "glm.R", "logistf.R", "effects.R")


def _effects(data: Any, exposure: str, values: list[Any], target: str = "all", **model: Any) -> dict[str, Any]:
    table = standardize(glm(data=data, **model), exposure, target, values, variance="model").tidy()
    table.loc[table.index != "RD", "se"] /= table["estimate"]
    table.loc[table.index != "RD", "estimate"] = np.log(table["estimate"].drop("RD"))
    return dict(table[["estimate", "se"]].items())


def _replicates(data: Any, formula: str, model: str, exposure: str, seed: int, n_boot: int) -> dict[str, Any]:
    fit = glm(formula, data, "binomial") if model == "glm" else flic(formula, data)
    effect = standardize(fit, exposure, n_boot=n_boot, seed=RRandom(seed))
    assert effect.bootstrap is not None
    return {
        "replicates": np.exp(effect.bootstrap.replicates["log RR"]),
        "limits": effect.tidy(method="percentile").loc["RR", ["lower", "upper"]],
    }


def _jackknife(data: Any, formula: str, exposure: str, cluster: str | None = None) -> dict[str, float]:
    return dict(standardize(glm(formula, data), exposure, cluster=cluster).tidy().loc["RD", ["estimate", "se"]])


def _wilson(events: list[int], people: list[int]) -> dict[str, Any]:
    risks = np.divide(events, people)
    means = [BoundedMean(risk, risk * (1 - risk) / n, n, True) for risk, n in zip(risks, people, strict=True)]
    return {"limits": np.array([mean.limits(critical_value(0.05)) for mean in means])}


def cases() -> Iterator[Case]:
    """Kinds of exposure, model and target."""
    nhefs = {"formula": "wt82_71 ~ qsmk * smokeintensity + " + " + ".join(NHEFS_COVARIATES), "family": "gaussian"}
    for name, model in (_MODELS | {"nhefs": _BINARY | nhefs | {"exposure": "qsmk"}}).items():
        data = "data/nhefs" if name == "nhefs" else "data/mixed"
        yield Case(f"standardize/{name}", _SCRIPTS, "marginal_effects", _effects, data, model, ("marginaleffects",))
    for method in ("glm", "flic"):
        arguments = {"formula": "event ~ a * x + g", "model": method, "exposure": "a", "seed": 11, "n_boot": 40}
        yield Case(
            f"standardize/boot-{method}",
            _SCRIPTS,
            "boot_standardized",
            _replicates,
            "data/mixed",
            arguments,
            ("boot", "logistf"),
        )
    scripts = ("model.R", "jackknife.R")
    for name, units in (("rows", {}), ("clusters", {"cluster": "grade"})):
        arguments = {"formula": "y ~ a + x + z + g", "exposure": "a", **units}
        function = "coefficient_jackknife"
        yield Case(
            f"standardize/jackknife-{name}", scripts, function, _jackknife, "data/mixed", arguments, ("sandwich",)
        )
    counts = {"events": [0, 1, 13, 56, 20], "people": [19, 29, 447, 70, 20]}
    yield Case("standardize/wilson", scripts, "wilson_limits", _wilson, None, counts)
