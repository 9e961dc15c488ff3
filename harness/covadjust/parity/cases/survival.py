"""Cox models and curves against survival and coxphf."""

from collections.abc import Iterator
from typing import Any

from covadjust.models.nested import anova, drop1
from covadjust.models.survival.cox import cox
from covadjust.models.survival.kaplan_meier import kaplan_meier
from covadjust.parity.case import Case
from covadjust.parity.survival_quantities import LIMITS, cox_diagnostics, cox_quantities, curve_quantities
from covadjust.stepwise.selection import backward

_TERMS = "treated + age + stage + log(marker)"
_PLAIN, _TIED, _LATE = "Surv(years, died)", "Surv(months, died)", "Surv(entry, months, died)"
_NO_EVENTS = "I(died == 0 & site < 4)"  # a category without events, which makes the likelihood monotone
_RARE = "Surv(months, died * (site < 3))"

_MODELS: dict[str, dict[str, Any]] = {
    "plain": {"formula": f"{_PLAIN} ~ {_TERMS}"},
    "efron": {"formula": f"{_TIED} ~ {_TERMS}"},
    "breslow": {"formula": f"{_TIED} ~ {_TERMS}", "ties": "breslow"},
    "strata": {"formula": f"{_TIED} ~ treated + age + strata(stage, female)"},
    "entry": {"formula": f"{_LATE} ~ {_TERMS}"},
    "entry-strata-breslow": {"formula": f"{_LATE} ~ treated + age + strata(stage)", "ties": "breslow"},
    "counts": {"formula": f"{_TIED} ~ {_TERMS}", "weights": "count"},
    "weights": {"formula": f"{_TIED} ~ {_TERMS}", "weights": "weight"},
    "offset": {"formula": f"{_TIED} ~ treated + age + offset(log(marker))"},
    "cluster": {"formula": f"{_TIED} ~ {_TERMS}", "cluster": "site"},
}
_FURTHER_MODELS: dict[str, dict[str, Any]] = {
    "robust": {"formula": f"{_TIED} ~ {_TERMS}", "robust": True},
    "cluster-term": {"formula": f"{_LATE} ~ treated + age + cluster(site)", "weights": "weight"},
    "offset-argument": {"formula": f"{_TIED} ~ treated + age", "offset": "weight"},
    "missing": {"formula": f"{_TIED} ~ treated + smoker + ns(age, 3)"},
    "interaction": {"formula": f"{_TIED} ~ treated * stage + age"},
    "by-stratum": {"formula": f"{_TIED} ~ age + treated:strata(stage) + strata(stage)"},
    "many-strata": {"formula": f"{_TIED} ~ treated + age + strata(site, stage, female)"},
    "aliased": {"formula": f"{_TIED} ~ treated + female + age + I(2 * age) + strata(female)"},
    "codes-1-2": {"formula": "Surv(months, died + 1) ~ treated + age"},
    "logical": {"formula": "Surv(time = months, event = fate == 'cancer') ~ treated + age"},
    "no-censoring": {"formula": "Surv(months) ~ treated + age"},
    "cause": {"formula": f"Surv(months, fate) ~ {_TERMS}", "cause": "other"},
    "heavy-ties": {"formula": "Surv(ceiling(years / 4), died) ~ treated + age", "weights": "count"},
    "profile": {"formula": f"{_RARE} ~ treated + age + stage", "limits": True},
    "profile-entry": {"formula": f"{_LATE} ~ treated + age + strata(stage)", "limits": True},
}
_COXPHF = {
    "plain": f"{_PLAIN} ~ treated + age + stage",
    "ties": f"{_TIED} ~ treated + age + marker",
    "few-events": "Surv(months, died * (site < 3)) ~ treated + age + stage + female",
    "monotone": f"{_TIED} ~ treated + as.numeric({_NO_EVENTS})",
    "entry": f"{_LATE} ~ treated + age",
}
_FIRTH: dict[str, dict[str, Any]] = {
    "efron": {"formula": f"{_RARE} ~ treated + age + stage"},
    "monotone-strata": {"formula": f"{_TIED} ~ treated + {_NO_EVENTS} + strata(stage)"},
    "entry-counts-offset": {"formula": f"{_LATE} ~ treated + age + offset(log(marker))", "weights": "count"},
}
_TIMES = [6, 24, 60.5, 100]
_CURVES: dict[str, dict[str, Any]] = {
    "one": {"formula": f"{_TIED} ~ 1", "horizon": 60},
    "groups": {"formula": f"{_TIED} ~ treated + stage", "times": _TIMES, "horizon": 100},
    "log-log": {"formula": f"{_PLAIN} ~ stage", "times": [1, 5], "method": "log-log"},
    "plain-limits": {"formula": f"{_TIED} ~ smoker", "times": _TIMES, "method": "plain"},
    "counts": {"formula": f"{_TIED} ~ treated", "times": _TIMES, "weights": "count", "horizon": 60},
    "weights": {"formula": f"{_TIED} ~ treated", "times": _TIMES, "weights": "weight"},
    "cluster": {"formula": f"{_TIED} ~ treated", "times": _TIMES, "cluster": "site"},
    "entry": {"formula": f"{_LATE} ~ treated", "times": _TIMES},
    "competing": {"formula": "Surv(months, fate) ~ treated", "times": _TIMES, "horizon": 60},
    "competing-weights": {"formula": "Surv(years, fate) ~ stage", "times": [1, 5], "weights": "weight"},
    "competing-cluster": {"formula": "Surv(months, fate) ~ 1", "times": _TIMES, "cluster": "site"},
}
_LOG_RANK: dict[str, dict[str, Any]] = {
    "two": {"formula": f"{_TIED} ~ treated"},
    "six": {"formula": f"{_PLAIN} ~ treated + stage"},
    "strata": {"formula": f"{_TIED} ~ treated + strata(stage)"},
    "peto": {"formula": f"{_TIED} ~ stage + strata(female)", "rho": 1},
}
_ROBUST_LOG_RANK: dict[str, dict[str, Any]] = {
    "weights": {"formula": f"{_TIED} ~ stage", "weights": "weight"},
    "entry-cluster": {"formula": f"{_LATE} ~ treated + strata(stage)", "cluster": "site"},
}


def _fit(data: Any, formula: str, limits: bool = False, **options: Any) -> dict[str, Any]:
    return cox_quantities(cox(formula, data, **options), limits)


def _firth(data: Any, formula: str, **options: Any) -> dict[str, Any]:
    return cox_quantities(cox(formula, data, firth=True, **options), limits=True)


def _coxphf(data: Any, formula: str) -> dict[str, Any]:
    return _firth(data, formula, ties="breslow")


def _diagnostics(data: Any, formula: str, **options: Any) -> dict[str, Any]:
    return cox_diagnostics(cox(formula, data, **options))


def _predicted(data: Any, formula: str, rows: list[int], times: list[float], **options: Any) -> dict[str, Any]:
    table = cox(formula, data, **options).survival(data.iloc[[row - 1 for row in rows]], times)
    return {name: table[name].to_numpy() for name in ("estimate", "se", *LIMITS)}


def _tests(data: Any, formula: str, **options: Any) -> dict[str, Any]:
    fit = cox(formula, data, **options)
    found = {"drop1": drop1(fit)["statistic"].to_numpy(), "anova": anova(fit)["statistic"].to_numpy()}
    return found | {"selected": list(backward(fit, criterion="aic").fit.design.names)}


def _curves(
    data: Any, formula: str, times: Any = None, method: str = "log", horizon: float | None = None, **options: Any
) -> dict[str, Any]:
    return curve_quantities(kaplan_meier(formula, data, **options), times, method, horizon)


def _log_rank(data: Any, formula: str, rho: float = 0) -> dict[str, Any]:
    test = kaplan_meier(formula, data).log_rank(rho)
    counts = {name: test.tidy()[name].to_numpy() for name in ("observed", "expected")}
    return {"statistic": test.statistic, "p": test.p} | counts


def _robust_log_rank(data: Any, formula: str, **options: Any) -> dict[str, Any]:
    return {"statistic": kaplan_meier(formula, data, **options).log_rank().statistic}


def _case(name: str, function: str, python: Any, arguments: dict[str, Any], package: str = "survival") -> Case:
    return Case(name, ("model.R", "survival.R"), function, python, "data/cohort", arguments, (package,))


def cases() -> Iterator[Case]:
    """Fits, their residuals and predictions, and curves."""
    for name, model in (_MODELS | _FURTHER_MODELS).items():
        yield _case(f"cox/{name}", "cox_summary", _fit, model)
    for name, model in _MODELS.items():
        yield _case(f"cox/residuals-{name}", "cox_diagnostics", _diagnostics, model)
        yield _case(f"cox/curves-{name}", "cox_curves", _predicted, model | {"rows": [1, 2, 9], "times": [3, 10]})
    for name in ("efron", "entry"):
        model = _MODELS[name] | {"formula": f"{_MODELS[name]['formula']} + female + weight"}
        yield _case(f"cox/terms-{name}", "cox_tests", _tests, model)
    for name, formula in _COXPHF.items():
        yield _case(f"firth-cox/coxphf-{name}", "coxphf_summary", _coxphf, {"formula": formula}, "coxphf")
    for name, model in _FIRTH.items():
        yield _case(f"firth-cox/{name}", "firth_cox_summary", _firth, model)
    for name, model in _CURVES.items():
        yield _case(f"kaplan-meier/{name}", "curve_summary", _curves, model)
    for name, model in _LOG_RANK.items():
        yield _case(f"kaplan-meier/log-rank-{name}", "log_rank_summary", _log_rank, model)
    for name, model in _ROBUST_LOG_RANK.items():
        yield _case(f"kaplan-meier/log-rank-{name}", "robust_log_rank", _robust_log_rank, model)
