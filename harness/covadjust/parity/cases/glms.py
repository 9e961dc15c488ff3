"""`glm`, its tests, predictions and sandwich covariance, against stats and sandwich."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from covadjust.models.generalized import glm
from covadjust.models.nested import add1, anova, drop1
from covadjust.parity.case import Case
from covadjust.parity.quantities import fit_quantities

NHEFS_COVARIATES = [
    *("sex", "race", "age", "I(age^2)", "education", "smokeintensity", "I(smokeintensity^2)"),
    *("smokeyrs", "I(smokeyrs^2)", "exercise", "active", "wt71", "I(wt71^2)"),
]
_OUTCOMES = {  # a family's outcome, and its links
    "gaussian": ("y", ["identity", "log", "inverse"]),
    "binomial": ("event", ["logit", "probit", "cloglog", "cauchit"]),
    "quasibinomial": ("cbind(s, f)", ["logit", "probit", "log", "identity"]),
    "poisson": ("count", ["log", "identity", "sqrt"]),
    "quasipoisson": ("count", ["log", "sqrt"]),
    "Gamma": ("cost", ["inverse", "log", "identity"]),
}
_SPECIAL: dict[str, dict[str, Any]] = {
    "text-outcome": {"formula": "answer ~ x + a", "family": "binomial"},
    "logical-outcome": {"formula": "flag ~ x + grade", "family": "binomial"},
    "compared-outcome": {"formula": "I(y > 3) ~ x * h", "family": "binomial"},
    "counts": {"formula": "cbind(s, f) ~ x + g", "family": "binomial", "weights": "w"},
    "proportion": {"formula": "I(k / 5) ~ x", "family": "quasibinomial", "weights": "age"},
    "risk-ratio": {"formula": "cbind(s, f) ~ a + x", "family": "binomial", "link": "log"},
    "ip-weights": {"formula": "event ~ a", "family": "binomial", "weights": "ipw"},
    "two-offsets": {"formula": "count ~ x + offset(log(pos))", "family": "poisson", "offset": "o"},
    "missing-offset": {"formula": "count ~ x", "family": "poisson", "offset": "gappy"},
    "zero-weights": {"formula": "y ~ x + g", "weights": "ties"},
    "aliased": {"formula": "event ~ x + a + I(1 - a) + g:h", "family": "binomial"},
    "no-intercept": {"formula": "cost ~ 0 + g + x", "family": "Gamma", "link": "log"},
    "intercept-only": {"formula": "event ~ 1", "family": "binomial"},
    "uncentred-powers": {"formula": "y ~ I(age + 1900) + I((age + 1900)^2)"},
    "tiny-units": {"formula": "event ~ I(x / 1e8) + I(z * 1e8)", "family": "binomial"},
    "level-90": {"formula": "rare ~ x + a", "family": "binomial", "alpha": 0.1},
}
_T_LIMITS: dict[str, dict[str, Any]] = {
    "lm": {"formula": "y ~ x + a + g"},
    "lm-weighted-90": {"formula": "y ~ x * h + gappy + offset(o)", "weights": "ties", "alpha": 0.1},
    "gamma": {"formula": "cost ~ x + a + g", "family": "Gamma", "link": "log"},
    "quasipoisson": {"formula": "count ~ x + g", "family": "quasipoisson", "weights": "w"},
    "quasibinomial": {"formula": "cbind(s, f) ~ x + a", "family": "quasibinomial"},
}
_NHEFS: dict[str, dict[str, Any]] = {
    "propensity": {"formula": "qsmk ~ " + " + ".join(NHEFS_COVARIATES), "family": "binomial"},
    "weight-gain": {"formula": "wt82_71 ~ qsmk * smokeintensity + " + " + ".join(NHEFS_COVARIATES)},
    "death": {"formula": "death ~ qsmk + ns(age, 3) + sex + cholesterol", "family": "binomial", "link": "cloglog"},
    "pressure": {"formula": "sbp ~ qsmk + age + income", "family": "Gamma", "link": "log"},
    "cigarettes": {"formula": "smokeintensity ~ sex * education", "family": "quasipoisson"},
}


def glm_summary(data: Any, limits: bool = False, alpha: float = 0.05, **model: Any) -> dict[str, Any]:
    """The Python side of `glm_summary` in glm.R."""
    return fit_quantities(glm(data=data, **model), limits, alpha)


def _default_limits(data: Any, alpha: float = 0.05, **model: Any) -> dict[str, Any]:
    return dict(glm(data=data, **model).conf_int(alpha).items())


def _t_limits() -> Iterator[Case]:
    """Where the dispersion is estimated."""
    scripts = ("model.R", "glm.R", "glm_inference.R")
    for name, model in _T_LIMITS.items():
        function = "t_profile_limits" if "family" in model else "lm_limits"
        yield Case(f"glm/t-limits-{name}", scripts, function, _default_limits, "data/mixed", model)


def _predictions(data: Any, new_rows: list[int], **model: Any) -> dict[str, Any]:
    fit = glm(data=data, **model)
    new = data.iloc[np.array(new_rows) - 1]
    found = {"wald": fit.with_df(np.inf).conf_int(method="wald"), "vcov": fit.cov_params()}
    found |= {scale: fit.predict(new, scale, alpha=0.05)[["estimate", "se"]] for scale in ("link", "response")}
    kinds = ("deviance", "pearson", "working", "response")
    return found | {f"residual_{kind}": fit.residuals(kind).iloc[:6] for kind in kinds}


def _robust(data: Any, type: str, cluster: str | None = None, **model: Any) -> dict[str, Any]:
    fit = glm(data=data, **model).robust(type, cluster)
    return {"vcov": fit.cov_params(), "p": fit.pvalues}


def nested_table(
    fit_to: Callable[[str], Any], formula: str, table: str, terms: Any, test: str | None = None
) -> pd.DataFrame:
    """The table of one kind of test; for "nested", `terms` is the smaller model's formula."""
    fit = fit_to(formula)
    if table == "nested":
        return anova(fit_to(terms), fit, test=test)
    if table == "add1":
        return add1(fit, terms, test)
    return drop1(fit, test=test) if table == "drop1" else anova(fit, test=test)


def _tests(data: Any, formula: str, table: str, test: str, terms: Any = None, **model: Any) -> Any:
    return nested_table(lambda formula: glm(formula, data, **model), formula, table, terms, test)


def _case(name: str, function: str, python: Callable[..., Any], data: str = "mixed", **arguments: Any) -> Case:
    packages = ("sandwich",) if python is _robust else ()
    return Case(f"glm/{name}", ("model.R", "glm.R"), function, python, f"data/{data}", arguments, packages)


def cases() -> Iterator[Case]:
    """Every family and link, plain and weighted; then the special inputs and the methods on fits."""
    for family, (outcome, links) in _OUTCOMES.items():
        for link in links:
            model: dict[str, Any] = {"family": family, "link": link, "limits": True}
            yield _case(f"{family}-{link}", "glm_summary", glm_summary, formula=f"{outcome} ~ x + a + g", **model)
            formula = f"{outcome} ~ x * h + gappy + offset(o / 20)"
            yield _case(f"{family}-{link}-weighted", "glm_summary", glm_summary, formula=formula, weights="w", **model)
        model = {"formula": f"{outcome} ~ x * h + g + ns(z, 2)", "family": family, "weights": "w"}
        yield _case(f"{family}-predictions", "glm_predictions", _predictions, new_rows=[3, 50, 99], **model)
        for test in ["LRT"] if family in ("binomial", "poisson") else ["LRT", "F"]:
            tables = {"drop1": None, "anova": None, "add1": ["grade", "x:g"], "nested": f"{outcome} ~ x + z"}
            for table, terms in tables.items():
                yield _case(
                    f"{family}-{table}-{test}", "glm_tests", _tests, table=table, test=test, terms=terms, **model
                )
    for name, model in _SPECIAL.items():
        yield _case(name, "glm_summary", glm_summary, limits=True, **model)
    yield from _t_limits()
    for name, model in _NHEFS.items():
        yield _case(f"nhefs-{name}", "glm_summary", glm_summary, "nhefs", limits=name != "weight-gain", **model)
    for family, link in (("gaussian", "identity"), ("quasibinomial", "probit"), ("poisson", "log")):
        model = {"formula": f"{_OUTCOMES[family][0]} ~ x + g", "family": family, "link": link, "weights": "ipw"}
        for kind in ("HC0", "HC1", "HC2", "HC3"):
            yield _case(f"{family}-{kind}", "glm_robust", _robust, type=kind, **model)
        for kind in ("HC0", "HC1"):
            yield _case(f"{family}-cluster-{kind}", "glm_robust", _robust, type=kind, cluster="id", **model)
