"""The methods of `covadjust effect`: the options that each takes, and its call."""

from enum import StrEnum
from typing import Any

import covadjust as ca
from covadjust.cli.options import Model
from covadjust.cli.reading import read_draws
from covadjust.errors import InputError, check_choice


class Method(StrEnum):
    """An estimator."""

    standardize = "standardize"
    backward = "backward"
    forward = "forward"
    bac = "bac"
    omega = "omega"
    strategies = "strategies"
    ipw = "ipw"
    aipw = "aipw"
    tmle = "tmle"
    balance = "balance"
    scores = "scores"
    bayes_ipw = "bayes-ipw"
    comparison = "comparison"
    psa = "psa"
    bpsa = "bpsa"


_BOOTSTRAP = {"n_boot", "seed", "strata", "cluster", "n_jobs"}
_SELECTION = _BOOTSTRAP | {"family", "model", "values", "keep", "criterion", "stay", "interval"}
_WEIGHTING = _BOOTSTRAP | {"family", "estimand", "propensity", "trim", "truncate", "interval"}
_BAC = {"family", "omega", "keep", "seed", "n_jobs", "chains", "draws"}
_CHAINS = {"chains", "draws", "warmup", "thin", "seed", "n_jobs"}
_SCORES = _CHAINS | {"model", "prior_scale", "trees"}
_STEP = _CHAINS | {"family", "estimand", "integrate", "size", "debias"}
TAKES = {
    Method.standardize: _BOOTSTRAP | {"family", "model", "values", "estimand", "interval"},
    Method.backward: _SELECTION | {"tau"},
    Method.forward: _SELECTION,
    Method.bac: _BAC,
    Method.omega: _BAC | {"n_boot"},
    Method.strategies: _BOOTSTRAP | _BAC,
    Method.ipw: _WEIGHTING,
    Method.aipw: _WEIGHTING,
    Method.tmle: _WEIGHTING,
    Method.balance: {"estimand"},
    Method.scores: _SCORES,
    Method.bayes_ipw: _SCORES | _STEP | {"scores"},
    Method.comparison: _STEP | {"measure"},
    Method.psa: {"family", "adjust"},
    Method.bpsa: _CHAINS | {"family", "feedback", "prior", "rescale", "debias"},
}
WITHOUT_OUTCOME = (Method.balance, Method.scores)
_FROM_OUTCOME_MODEL = (Method.standardize, Method.backward, Method.forward)
_FUNCTIONS = {
    Method.omega: "choose_omega",
    Method.strategies: "bac_strategies",
    Method.scores: "bayes_propensity",
    Method.comparison: "bayes_comparison",
}
_SCORE_MODELS = ["horseshoe", "student_t", "bart"]
_TARGETS = {"ATE": "all", "ATT": "exposed", "ATC": "unexposed"}


def applicable(method: Method, arguments: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, of which the method must take each. A seed or threads can do no harm."""
    given = {n: value for n, value in arguments.items() if value is not None and any(n in t for t in TAKES.values())}
    for name in sorted(given.keys() - TAKES[method] - {"seed", "n_jobs"}):
        others = ", ".join(other for other, takes in TAKES.items() if name in takes)
        raise InputError(f"--{name.replace('_', '-')} does not apply to --method {method}, only to {others}.")
    if "model" in given:
        given["model"] = given["model"].lower().replace("-", "_")
        choices = list(Model) if method in _FROM_OUTCOME_MODEL else _SCORE_MODELS
        check_choice(f"For --method {method}, --model", given["model"], choices)
    if "measure" in given:
        given["measure"] = given["measure"].upper()
        check_choice("--measure", given["measure"], ["RD", "RR", "OR"])
    return {name: value for name, value in given.items() if name in TAKES[method]}


def with_defaults(method: Method, frame: Any, outcome: str | None, given: dict[str, Any]) -> dict[str, Any]:
    """The options with those defaults that a report must state: the outcome model, and a seed."""
    from covadjust.formula.table import Table
    from covadjust.resampling.schemes import fixed_seed
    from covadjust.study.study import outcome_family

    given = dict(given)
    if "seed" in TAKES[method] and method not in (Method.backward, Method.forward):  # those have the paper's seeds
        given.setdefault("seed", fixed_seed(None))
    if method in _FROM_OUTCOME_MODEL:
        assert outcome is not None
        family = given["family"] = given.get("family") or outcome_family(Table(frame), outcome)
        model = given.setdefault("model", Model.flic if family == "binomial" else Model.glm)
        if model != Model.glm and family != "binomial":
            raise InputError(f"--model {model} needs a binary outcome. Use --model glm.")
    if method == Method.standardize and given.get("estimand", "ATE").upper() not in _TARGETS:
        raise InputError(f"--estimand {given['estimand']} does not apply to standardize. Choose ATE, ATT or ATC.")
    return given


def _from_outcome_model(
    method: Method, frame: Any, outcome: str, exposure: str, terms: list[str], given: dict[str, Any]
) -> Any:
    """Fit outcome ~ exposure + covariates, then standardise it or select in it."""
    from covadjust.formula.syntax import quote
    from covadjust.formula.table import Table
    from covadjust.study.study import as_expression

    table, family, model = Table(frame), given.pop("family"), given.pop("model")
    left = as_expression(outcome, table, "outcome")
    right = " + ".join([quote(exposure), *(f"({as_expression(term, table, 'The covariate')})" for term in terms)])
    fit = getattr(ca, model)(f"{left} ~ {right}", frame, **({"family": family} if model == Model.glm else {}))
    if method == Method.standardize:
        target = _TARGETS[given.pop("estimand", "ATE").upper()]
        if "cluster" in given and "n_boot" not in given and model == Model.glm:
            fit = fit.robust(cluster=given.pop("cluster"))
        return ca.standardize(fit, exposure, target, **given)
    return ca.bootstrap_selection(fit, exposure, given.pop("stay", 0.157), direction=method.value, **given)


def run(method: Method, frame: Any, outcome: Any, exposure: str, terms: list[str], options: dict[str, Any]) -> Any:
    """The library's result."""
    given = {name: value for name, value in options.items() if name not in ("alpha", "interval", "measure")}
    if method in _FROM_OUTCOME_MODEL:
        return _from_outcome_model(method, frame, outcome, exposure, terms, given)
    if "scores" in given:
        if "model" in given:
            raise InputError("With --scores, nothing is fitted. Leave out --model.")
        given["scores"] = read_draws(given["scores"], len(frame))
    if "keep" in given:
        given["forced"] = given.pop("keep")
    if method == Method.omega and "n_boot" in given:
        given |= {"by": "bootstrap", "repeats": given.pop("n_boot")}
    roles = (exposure,) if method in WITHOUT_OUTCOME else (outcome, exposure)
    return getattr(ca, _FUNCTIONS.get(method, method.name))(frame, *roles, terms, **given)
