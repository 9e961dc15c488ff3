"""`covadjust effect`: read the file, run `ca.effect`'s analysis, and print a table."""

import inspect
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from covadjust.analysis.methods import METHODS, Method, check_options, find_methods
from covadjust.cli import method_options, options, reading, reporting, sampling
from covadjust.cli.method_options import COLUMN_OPTIONS, TERM_OPTIONS, split_list, with_method_options
from covadjust.cli.options import Format
from covadjust.cli.plan import Plan
from covadjust.cli.spelling import in_command_words
from covadjust.errors import InputError, check_choice, check_fraction

TABLES = (
    "estimates",
    "results",
    "rows",
    "missing",
    "characteristics",
    "balance",
    "overlap",
    "pairs",
    "dose-response",
    "means",
    "curves",
    "restricted-means",
    "subgroups",
    "interaction",
    "e-values",
    "imputation",
    "pooling",
    "inclusion",
    "models",
    "coefficients",
    "associations",
    "diagnostics",
    "scores",
    "draws",
)
_NOT_SETTINGS = ("data", "more", "form", "table", "report", "given", "plan")


def _display(methods: list[Method], alpha: float, interval: str | None, measure: str | None) -> dict[str, Any]:
    """The arguments of the result's `summary` and `plot`."""
    check_fraction("--alpha", alpha)
    display: dict[str, Any] = {"alpha": alpha}
    is_comparison = len(methods) > 1 or methods[0].name == "comparison"
    if interval is not None:
        if is_comparison or not methods[0].bootstrap_intervals:
            takers = ", ".join(method.name for method in METHODS.values() if method.bootstrap_intervals)
            raise InputError(f"--interval applies only to one method of {takers}.")
        display["method"] = interval
    if measure is not None:
        if not is_comparison:
            raise InputError("--measure applies only to --method comparison, or to several methods.")
        display["measure"] = measure.upper()
        check_choice("--measure", display["measure"], ["RD", "RR", "OR", "RMST", "RMTL", "HR"])
    return display


def _respelt(messages: Iterable[str]) -> list[str]:
    """With the command's options in place of Python's arguments."""
    return [in_command_words(message, inspect.signature(effect).parameters) for message in messages]


@with_method_options
def effect(
    data: reading.Data,
    *,
    outcome: Annotated[str | None, Option(help="The outcome's column.", show_default=False)] = None,
    exposure: Annotated[str, Option(help="The exposure's column.", show_default=False)],
    covariates: Annotated[list[str], Option(help="Columns or terms, apart or joined by commas; '.' for all others.")],
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    plan: Plan = None,
    method: Annotated[
        str, Option(metavar="NAME", help=f"The estimator, or several joined by commas: {', '.join(METHODS)}.")
    ] = "standardize",
    alpha: Annotated[float, Option(help="Limits have level 1 - alpha.")] = 0.05,
    interval: Annotated[
        str | None, Option(help="Of a bootstrap: percentile, percentile-boot, basic, normal or bca.")
    ] = None,
    measure: Annotated[str | None, Option(help="What several estimators compare: RD (the default), RR or OR.")] = None,
    report: Annotated[
        Path | None, Option(help="Also write the whole analysis to an .html, .docx or .tex file.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="COLUMN=WORDS", help="A column's name in the report's tables. Repeatable.")
    ] = None,
    table: Annotated[str, Option(metavar="NAME", help=f"What to print: {', '.join(TABLES)}.")] = "estimates",
    form: options.Output = Format.table,
    levels: reading.Levels = None,
    reference: reading.Reference = None,
    event: reading.Event = None,
    exposed: reading.Exposed = None,
    sep: reading.Separator = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    sheet: reading.Sheet = None,
    header: reading.Header = None,
    rows: reading.Rows = None,
    fill: reading.Fill = None,
    dates: reading.Dates = None,
    text: reading.Text = None,
    codes: reading.Codes = None,
    missing: Annotated[
        list[str] | None,
        Option(
            help="What to do with incomplete rows: drop, weight (for lost outcomes) or impute. Or further marks of a "
            "missing value, as COLUMN=A,B. Repeatable.",
            metavar="WAY",
            rich_help_panel=sampling.PANEL,
        ),
    ] = None,
    survey_weights: sampling.SurveyWeights = None,
    survey_strata: sampling.SurveyStrata = None,
    survey_cluster: sampling.SurveyCluster = None,
    survey_population: sampling.SurveyPopulation = None,
    lonely: sampling.Lonely = None,
    sets: sampling.Sets = None,
    **given: Any,
) -> None:
    """Estimate an exposure's effect on an outcome, adjusted for covariates."""
    typed = dict(locals()) | given
    way, marks = sampling.split_missing(missing)
    given = {name: value for name, value in (given | {"missing": way}).items() if value is not None}
    methods = find_methods(split_list([method]))
    check_options(methods, given, spell=method_options.flag)
    check_choice("--table", table.lower(), TABLES)
    display = _display(methods, alpha, interval, measure)
    if outcome is None and methods[0].outcomes:
        raise InputError(f"--method {method} needs an outcome. Name its column with --outcome.")
    if "values" in given and exposed:
        raise InputError("--values and --exposed both say which level is exposed. Keep one.")
    if "scores" in given and "model" in given:
        raise InputError("With --scores, nothing is fitted. Leave out --model.")
    if report is not None:
        reporting.check_report(report, data)
    from covadjust.analysis.effect import on_subset
    from covadjust.report.analysis import Analysis

    asking = reporting.asking(way == "drop", exposure in (codes or []), outcome)
    with reporting.noting_warnings() as noted, asking:
        covariates = [*covariates, *(more or [])]
        terms = [*covariates, *(term for name in TERM_OPTIONS for term in given.get(name, []))]
        used = [outcome, exposure, *terms, *split_list(terms), *map(given.get, COLUMN_OPTIONS)]
        used += sampling.columns_used(typed)
        roles = {"event": outcome} if outcome else {}
        if "values" not in given:
            roles["exposed"] = exposure
        frame = reading.read_for(data, used, roles, typed | {"missing": marks})

        settings = method_options.parsed(given, frame)
        terms = split_list(covariates, frame.columns)
        frame, terms, settings = on_subset(sampling.as_data(frame, typed), outcome, exposure, terms, settings)
        labels = reading.by_column("label", label)
        analysis = Analysis.of(frame, outcome, exposure, terms, methods, settings, display, labels)
        summary = analysis.table(table.lower())
        options.show(replace(summary, notes=tuple(_respelt(summary.notes))), form, method=analysis.method_names)
        if report is not None:
            from covadjust.report.document import document_of
            from covadjust.report.writing import write_report

            typed |= {"covariates": covariates, "seed": analysis.options.get("seed") if analysis.is_random else None}
            command = reporting.command_line(data, {name: typed[name] for name in typed if name not in _NOT_SETTINGS})
            document = document_of(analysis, noted, data, command)
            write_report(report, replace(document, warnings=_respelt(document.warnings)))
            print(f"Wrote {report}", file=sys.stderr)
