"""`covadjust effect`."""

import sys
from collections.abc import Container
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from covadjust.cli import estimators, options, reading, reporting
from covadjust.cli.estimators import Method
from covadjust.cli.options import Format
from covadjust.errors import InputError, check_fraction

_BAYES, _ON_SCORE = "Bayesian scores and weighting", "Regression on the score"
_NOT_SETTINGS = ("data", "more", "form", "table", "report")


class Table(StrEnum):
    """What to print."""

    estimates = "estimates"
    rows = "rows"
    characteristics = "characteristics"
    balance = "balance"
    overlap = "overlap"
    means = "means"
    inclusion = "inclusion"
    models = "models"
    coefficients = "coefficients"
    associations = "associations"
    diagnostics = "diagnostics"
    scores = "scores"
    draws = "draws"


def split_list(items: list[str], columns: Container[str] = ()) -> list[str]:
    """Items may also be joined by commas, outside any parentheses, quotes or backticks. A column stays whole."""
    parts: list[str] = []
    for item in items:
        if item in columns:
            parts.append(item)
            continue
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


def _option(panel: str, text: str) -> Any:
    return Option(help=text, rich_help_panel=panel, show_default=False)


def effect(
    data: reading.Data,
    *,
    outcome: Annotated[str | None, Option(help="The outcome's column.", show_default=False)] = None,
    exposure: Annotated[str, Option(help="The exposure's column.", show_default=False)],
    covariates: Annotated[list[str], Option(help="Columns or terms, apart or joined by commas; '.' for all others.")],
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    method: Annotated[
        Method, Option(case_sensitive=False, metavar="NAME", help=f"The estimator: {', '.join(Method)}.")
    ] = Method.standardize,
    estimand: Annotated[
        str | None, _option("Model", "ATE (the default), ATT or ATC; for ipw, bayes-ipw and balance also overlap.")
    ] = None,
    family: Annotated[
        str | None, _option("Model", "gaussian, binomial or poisson; by default from the outcome.")
    ] = None,
    model: Annotated[
        str | None,
        _option(
            "Model",
            "The outcome model: glm, firth, flic or flac; by default flic if binary, else glm. "
            "For scores and bayes-ipw: horseshoe (the default), student_t or bart.",
        ),
    ] = None,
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
    prior_scale: Annotated[float | None, _option(_BAYES, "Of the horseshoe (1), the t (3) or BART (1.5).")] = None,
    trees: Annotated[int | None, _option(_BAYES, "BART's number of trees: 200.")] = None,
    scores: Annotated[Path | None, _option(_BAYES, "A file of your own scores, with a column for each draw.")] = None,
    integrate: Annotated[bool | None, _option(_BAYES, "Pool over the draws (the default), or use their mean.")] = None,
    size: Annotated[str | None, _option(_BAYES, "An arm's size: kish (the default), or arm as published.")] = None,
    debias: Annotated[
        bool | None,
        _option(_BAYES, "Correct for the confounding that drawn scores leave (the default). Also bpsa."),
    ] = None,
    measure: Annotated[str | None, _option(_BAYES, "What comparison compares: RD (the default), RR or OR.")] = None,
    adjust: Annotated[str | None, _option(_ON_SCORE, "For psa: spline (the default) or quintiles.")] = None,
    feedback: Annotated[
        bool | None, _option(_ON_SCORE, "For bpsa: let the outcome shape the score, which can bias.")
    ] = None,
    prior: Annotated[str | None, _option(_ON_SCORE, "For bpsa: paper (the default), wide or uniform.")] = None,
    rescale: Annotated[
        bool | None, _option(_ON_SCORE, "For bpsa: scale covariates for the priors (the default).")
    ] = None,
    chains: Annotated[int | None, _option("Markov chains", "The number of chains: 4.")] = None,
    draws: Annotated[int | None, _option("Markov chains", "Draws from each: 1,000.")] = None,
    warmup: Annotated[int | None, _option("Markov chains", "Iterations to discard first.")] = None,
    thin: Annotated[
        int | None, _option("Markov chains", "Iterations a draw; by default more if chains disagree.")
    ] = None,
    n_boot: Annotated[int | None, _option("Intervals", "The number of bootstrap replicates.")] = None,
    interval: Annotated[str | None, _option("Intervals", "percentile, percentile-boot, basic, normal or bca.")] = None,
    strata: Annotated[str | None, _option("Intervals", "A column to resample within.")] = None,
    cluster: Annotated[str | None, _option("Intervals", "A column of clusters.")] = None,
    seed: Annotated[int | None, _option("Intervals", "Makes random results repeatable.")] = None,
    n_jobs: Annotated[int | None, _option("Intervals", "Threads to use; -1 for all cores.")] = None,
    alpha: Annotated[float, _option("Intervals", "Limits have level 1 - alpha: 0.05.")] = 0.05,
    report: Annotated[Path | None, Option(help="Also write all tables and figures to this .html file.")] = None,
    table: Annotated[
        Table, Option(case_sensitive=False, metavar="NAME", help=f"What to print: {', '.join(Table)}.")
    ] = Table.estimates,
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
    typed = dict(locals())
    check_fraction("--alpha", alpha)
    given: dict[str, Any] = estimators.applicable(method, typed) | {"alpha": alpha}
    given |= {name: _numbers(given[name], name) for name in given.keys() & {"omega", "trim", "truncate"}}
    given |= {"values": split_list([values])} if values else {}
    if outcome is None and method not in estimators.WITHOUT_OUTCOME:
        raise InputError(f"--method {method} needs an outcome. Name its column with --outcome.")
    if values and exposed:
        raise InputError("--values and --exposed both say which level is exposed. Keep one.")
    if report is not None:
        reporting.check_report(report, data)
    from covadjust.report.analysis import Analysis

    with reporting.noting_warnings() as noted:
        covariates = [*covariates, *(more or [])]
        items = [*covariates, *(keep or [])]
        roles = ({"event": outcome} if outcome else {}) | ({} if values else {"exposed": exposure})
        frame = reading.read_for(
            data, [outcome, exposure, *items, *split_list(items), strata, cluster, propensity], roles, typed
        )
        terms = split_list(items, frame.columns)
        given |= {"keep": split_list(keep, frame.columns)} if keep else {}
        if method in estimators.WITHOUT_OUTCOME:  # nor may a dot take it for a covariate
            frame, outcome = frame.drop(columns=list({outcome} - {exposure}), errors="ignore"), None
        given = estimators.with_defaults(method, frame, outcome, given)
        run = partial(estimators.run, method, frame, outcome, exposure, terms, given)
        analysis = Analysis(frame, outcome, exposure, terms, method, given, run)
        options.show(analysis.table(table), form, method=method)
        if report is not None:
            from covadjust.report.page import to_html

            typed |= {
                "covariates": covariates,
                "seed": given.get("seed") if analysis.is_random else None,
            }
            settings = {name: value for name, value in typed.items() if name not in _NOT_SETTINGS}
            reporting.write_report(report, to_html(analysis, data, reporting.command_line(data, settings), noted))
            print(f"Wrote {report}", file=sys.stderr)
