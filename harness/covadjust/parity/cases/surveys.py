"""Fits to a survey, against the survey package."""

from collections.abc import Iterator
from typing import Any

from covadjust.models.generalized import glm
from covadjust.models.nested import drop1
from covadjust.models.survival.cox import cox
from covadjust.parity.case import Case
from covadjust.study.survey import Survey, survey

FULL = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
_LONELY = FULL | {"without": "(stratum == 1) & (psu == 2)"}
DESIGNS: dict[str, dict[str, str]] = {
    "full": FULL,
    "weights": {"weights": "weight"},
    "strata": {"weights": "weight", "strata": "stratum"},
    "clusters": {"cluster": "stratum"},
    "population": {"strata": "stratum", "cluster": "psu", "population": "population"},
    "fraction": FULL | {"population": "fraction", "without": "(stratum == 12) & (psu == 2)"},
    "domain": FULL | {"domain": "age > 66 & female == 1"},
    **{f"lonely-{rule}": _LONELY | {"lonely": rule} for rule in ("adjust", "average", "certainty")},
}
_MODELS: dict[str, dict[str, str]] = {
    "binomial": {"formula": "event ~ a + ns(age, 2) + group", "family": "binomial", "term": "group"},
    "probit": {"formula": "event ~ a + x", "family": "binomial", "link": "probit"},
    "poisson": {"formula": "visits ~ a * x + offset(log(time))", "family": "poisson"},
    "gamma": {"formula": "time ~ a + x", "family": "Gamma", "link": "log"},
    "gaps": {"formula": "y_seen ~ a + bmi + group", "term": "group"},
}


def design_of(data: Any, design: dict[str, str]) -> Survey:
    """As in `r_reference/survey.R`."""
    data, options = data.assign(population=4 + data["stratum"] % 5, fraction=data["stratum"] / 12), dict(design)
    domain, without = options.pop("domain", None), options.pop("without", None)
    sample = survey(data if without is None else data.query(f"not ({without})"), **options)
    return sample if domain is None else sample.subset(domain)


def _glm(data: Any, design: dict[str, str], term: str | None = None, **model: Any) -> dict[str, Any]:
    fit: Any = glm(data=design_of(data, design), **model)
    found = {"coef": fit.params, "vcov": fit.cov_params(), "df": fit.df_resid, "p": fit.pvalues}
    found |= dict(fit.conf_int().items())
    found["package"] = {"p": fit.with_df(fit.df_resid + 1 - fit.rank).pvalues}
    if term is not None:
        test = drop1(fit, term).iloc[0]
        found["wald"] = test["statistic"] * test["df"] * fit.df_resid / test["df_resid"]
    return found


def _cox(data: Any, design: dict[str, str], **model: Any) -> dict[str, Any]:
    fit = cox(data=design_of(data, design), **model)
    return {"coef": fit.params, "se": fit.bse}


def _case(name: str, function: str, python: Any, arguments: dict[str, Any]) -> Case:
    scripts = ("model.R", "glm.R", "survey.R")
    return Case(f"survey/{name}", scripts, function, python, "data/sampled", arguments, ("survey",))


def cases() -> Iterator[Case]:
    """Each kind of design, and each kind of model."""
    for name, design in DESIGNS.items():
        yield _case(f"glm-{name}", "survey_glm", _glm, {"design": design, "formula": "y ~ a + x"})
    for name, model in _MODELS.items():
        yield _case(f"glm-{name}", "survey_glm", _glm, {"design": FULL} | model)
    for name in ("full", "weights", "domain"):
        arguments = {"design": DESIGNS[name], "formula": "Surv(time, died) ~ a + x"}
        yield _case(f"cox-{name}", "survey_cox", _cox, arguments)
    stratified = {"design": FULL, "formula": "Surv(time, died) ~ a + bmi + strata(group)", "ties": "breslow"}
    yield _case("cox-stratified", "survey_cox", _cox, stratified)
