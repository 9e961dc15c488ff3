"""`covadjust effect`."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

import covadjust as ca
from covadjust.cli import options, reading
from covadjust.cli.options import Format, Model
from covadjust.errors import InputError, check_fraction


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


_BOOTSTRAP = {"n_boot", "seed", "strata", "cluster", "n_jobs"}
_SELECTION = _BOOTSTRAP | {"family", "model", "values", "keep", "criterion", "stay", "interval"}
_WEIGHTING = _BOOTSTRAP | {"family", "estimand", "propensity", "trim", "truncate", "interval"}
_TAKES = {
    Method.standardize: _BOOTSTRAP | {"family", "model", "values", "estimand", "interval"},
    Method.backward: _SELECTION | {"tau"},
    Method.forward: _SELECTION,
    Method.bac: {"family", "omega", "keep", "seed", "n_jobs"},
    Method.omega: {"family", "omega", "keep", "seed", "n_jobs", "n_boot"},
    Method.strategies: _BOOTSTRAP | {"family", "omega", "keep"},
    Method.ipw: _WEIGHTING,
    Method.aipw: _WEIGHTING,
    Method.tmle: _WEIGHTING,
    Method.balance: {"estimand"},
}
_TARGETS = {"ATE": "all", "ATT": "exposed", "ATC": "unexposed"}


def split_list(items: list[str]) -> list[str]:
    """Items may also be joined by commas, outside any parentheses, quotes or backticks."""
    parts: list[str] = []
    for item in items:
        depth, quote, parts = 0, "", [*parts, ""]
        for character in item:
            if quote or character in "`\"'":
                quote = "" if character == quote else quote or character
            else:
                depth += (character == "(") - (character == ")")
            parts[-1:] = [parts[-1], ""] if character == "," and not (depth or quote) else [parts[-1] + character]
    return [part.strip() for part in parts if part.strip()]


def _numbers(text: str, option: str) -> Any:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--{option} takes numbers, joined by commas; got '{text}'.") from None
    return values[0] if len(values) == 1 else values


def _from_outcome_model(
    method: Method, frame: Any, outcome: str, exposure: str, terms: list[str], given: dict[str, Any]
) -> Any:
    """Fit outcome ~ exposure + covariates, then standardise it or select in it."""
    from covadjust.formula.study import as_expression, outcome_family
    from covadjust.formula.syntax import quote
    from covadjust.formula.table import Table

    table = Table(frame)
    family = given.pop("family", None) or outcome_family(table, outcome)
    model = given.pop("model", Model.flic if family == "binomial" else Model.glm)
    if model != Model.glm and family != "binomial":
        raise InputError(f"--model {model} needs a binary outcome. Use --model glm.")
    right = " + ".join([quote(exposure), *(f"({as_expression(term, table, 'The covariate')})" for term in terms)])
    formula = f"{as_expression(outcome, table, 'outcome')} ~ {right}"
    fit = getattr(ca, model)(formula, frame, **({"family": family} if model == Model.glm else {}))
    if method == Method.standardize:
        estimand = given.pop("estimand", "ATE")
        if "cluster" in given and "n_boot" not in given and model == Model.glm:
            fit = fit.robust(cluster=given.pop("cluster"))
        return ca.standardize(fit, exposure, _TARGETS.get(estimand.upper(), estimand), **given)
    return ca.bootstrap_selection(fit, exposure, given.pop("stay", 0.157), direction=method.value, **given)


def _run(method: Method, frame: Any, outcome: str, exposure: str, terms: list[str], given: dict[str, Any]) -> Any:
    if method in (Method.standardize, Method.backward, Method.forward):
        return _from_outcome_model(method, frame, outcome, exposure, terms, given)
    if method == Method.balance:
        return ca.balance(frame, exposure, terms, **given)
    if "keep" in given:
        given["forced"] = given.pop("keep")
    if method == Method.omega and "n_boot" in given:
        given |= {"by": "bootstrap", "repeats": given.pop("n_boot")}
    name = {Method.omega: "choose_omega", Method.strategies: "bac_strategies"}.get(method, method.value)
    return getattr(ca, name)(frame, outcome, exposure, terms, **given)


def _option(panel: str, text: str) -> Any:
    return Option(help=text, rich_help_panel=panel, show_default=False)


def effect(
    data: reading.Data,
    outcome: Annotated[str, Option(help="The outcome's column.", show_default=False)],
    exposure: Annotated[str, Option(help="The exposure's column.", show_default=False)],
    covariates: Annotated[list[str], Option(help="Columns or terms, apart or joined by commas; '.' for all others.")],
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    method: Annotated[Method, Option(case_sensitive=False, help="The estimator.")] = Method.standardize,
    estimand: Annotated[
        str | None, _option("Model", "ATE (the default), ATT or ATC; for ipw and balance also overlap.")
    ] = None,
    family: Annotated[
        str | None, _option("Model", "gaussian, binomial or poisson; by default from the outcome.")
    ] = None,
    model: Annotated[Model | None, _option("Model", "The outcome model; by default flic if binary, else glm.")] = None,
    values: Annotated[str | None, _option("Model", "The exposure's levels to compare, as reference,other.")] = None,
    keep: Annotated[list[str] | None, _option("Selection and BAC", "Covariates that every model holds.")] = None,
    criterion: Annotated[str | None, _option("Selection and BAC", "p (the default), aic or bic.")] = None,
    stay: Annotated[float | None, _option("Selection and BAC", "The p-value below which a term stays: 0.157.")] = None,
    tau: Annotated[
        float | None, _option("Selection and BAC", "Augment elimination with this change in estimate.")
    ] = None,
    omega: Annotated[str | None, _option("Selection and BAC", "One or more values from 1 to inf, the default.")] = None,
    propensity: Annotated[
        str | None, _option("Weighting", "glm (the default), firth, bac, or a column of scores.")
    ] = None,
    trim: Annotated[str | None, _option("Weighting", "Drop rows with scores outside t to 1 - t, or low,high.")] = None,
    truncate: Annotated[str | None, _option("Weighting", "Move such scores to the bounds instead.")] = None,
    n_boot: Annotated[int | None, _option("Intervals", "The number of bootstrap replicates.")] = None,
    interval: Annotated[str | None, _option("Intervals", "percentile, percentile-boot, basic, normal or bca.")] = None,
    strata: Annotated[str | None, _option("Intervals", "A column to resample within.")] = None,
    cluster: Annotated[str | None, _option("Intervals", "A column of clusters.")] = None,
    seed: Annotated[int | None, _option("Intervals", "Makes random results repeatable.")] = None,
    n_jobs: Annotated[int | None, _option("Intervals", "Threads to use; -1 for all cores.")] = None,
    alpha: Annotated[float, _option("Intervals", "Limits have level 1 - alpha: 0.05.")] = 0.05,
    form: options.Output = Format.table,
    levels: reading.Levels = None,
    reference: reading.Reference = None,
    event: reading.Event = None,
    exposed: reading.Exposed = None,
    sep: reading.Separator = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    sheet: reading.Sheet = None,
    text: reading.Text = None,
    codes: reading.Codes = None,
    missing: reading.Missing = None,
) -> None:
    """Estimate an exposure's effect on an outcome, adjusted for covariates."""
    given = {
        name: value
        for name, value in locals().items()
        if value is not None and any(name in takes for takes in _TAKES.values())
    }
    check_fraction("--alpha", alpha)
    for name in given.keys() - _TAKES[method] - {"seed", "n_jobs"}:
        others = ", ".join(other for other, takes in _TAKES.items() if name in takes)
        raise InputError(f"--{name.replace('_', '-')} does not apply to --method {method}, only to {others}.")
    given = {name: value for name, value in given.items() if name in _TAKES[method]}
    given |= {name: _numbers(given[name], name) for name in given.keys() & {"omega", "trim", "truncate"}}
    given |= {name: split_list(items) for name, items in (("keep", keep), ("values", [values])) if name in given}  # type: ignore[arg-type]
    terms = split_list([*covariates, *(more or []), *(keep or [])])
    used = [outcome, exposure, *terms, strata, cluster, propensity]
    if values and exposed:
        raise InputError("--values and --exposed both say which level is exposed. Keep one.")
    roles = {"event": outcome} | ({} if values else {"exposed": exposure})
    frame = reading.read_for(data, used, roles, locals())
    if method == Method.balance and "." in terms:
        frame = frame.drop(columns=outcome, errors="ignore")
    shown = (
        {} if method == Method.balance else {"alpha": alpha} | ({"method": given.pop("interval")} if interval else {})
    )
    options.show(_run(method, frame, outcome, exposure, terms, given).summary(**shown), form, method=method)
