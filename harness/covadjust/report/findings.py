"""What every analysis of an effect shows: the answer, and the crude estimate beside the adjusted ones."""

from functools import cache, partial

from covadjust.formula.syntax import names_in, parse
from covadjust.report import incomplete, sensitivity, survival  # noqa: F401  # the first and last register contents
from covadjust.report.analysis import Analysis
from covadjust.report.by_class import contents_of
from covadjust.report.contents import ESTIMATES, SENSITIVITY, Contents, Figures
from covadjust.report.estimates import CRUDE, Estimates, estimates_of, in_series, is_credible
from covadjust.report.subgroups import add_subgroups
from covadjust.study.estimands import check_estimand

_POPULATIONS = {"ATT": " among the exposed", "ATC": " among the unexposed", "overlap": " in the overlap population"}


def _outcome_words(analysis: Analysis) -> str:
    """The outcome, with its event unless that goes without saying, and with any horizon."""
    assert analysis.outcome is not None
    words = analysis.label(analysis.outcome)
    if "horizon" in analysis.options:
        return f"{analysis.timed_event} by time {analysis.options['horizon']:g}"
    event = analysis.event
    return words if event in (None, "1", "TRUE") else f"{words} = {event}"


def _estimates(analysis: Analysis, contents: Contents) -> Estimates:
    effects = [*filter(None, [analysis.crude]), *contents.effects.values()]
    rows = [] if analysis.crude is None else estimates_of(CRUDE, analysis.crude, analysis.alpha)
    for name, effect in contents.effects.items():
        rows += estimates_of(name, effect, analysis.alpha, analysis.display.get("method"))
    rows += contents.further_estimates()
    adjusted = {row.measure for row in rows if row.method != CRUDE}
    wanted = adjusted | ({"OR"} if "cOR" in adjusted else set())
    kinds = [effect.outcome_kind for effect in effects]
    kind = next((kind for kind in kinds if kind != "mean"), "mean")
    exposure = analysis.label(analysis.exposure)
    shown = [row for row in rows if row.measure in wanted]
    return Estimates(shown, kind, analysis.alpha, exposure, _outcome_words(analysis))


def _count_of_covariates(analysis: Analysis) -> int:
    """A column counts once, in however many terms it stands."""
    names = {name for term in analysis.described.terms for name in names_in(parse(term))}
    return sum(name in analysis.columns for name in names - {analysis.exposure})  # T and pi are names too


def _answer(analysis: Analysis, contents: Contents, estimates: Estimates) -> str:
    """The first method's, since it is the one that the user chose first."""
    method = next(row.method for row in estimates.rows if row.method != CRUDE)
    count = _count_of_covariates(analysis)
    covariates = "1 covariate" if count == 1 else f"{count:,} covariates"
    adjustment = f"After adjustment for {covariates}" if count else "Without adjustment"
    population = _POPULATIONS.get(contents.estimand, "")
    interval = "credible interval" if is_credible(contents.effects.get(method)) else "CI"
    per_unit = ""
    if not (analysis.described.is_categorical or any(effect.contrasts.levels for effect in contents.effects.values())):
        per_unit = "" if "values" in analysis.options else " per unit of the exposure"
    return f"{adjustment} ({method}),{population} {estimates.sentence(method, interval)}{per_unit}."


def _notes(analysis: Analysis, contents: Contents, estimates: Estimates) -> list[str]:
    notes = ["CI is the confidence interval."]
    if credible := [name for name, effect in contents.effects.items() if is_credible(effect)]:
        notes = [f"CI is the confidence interval, or for {in_series(credible)} the credible interval."]
    if analysis.crude is not None:
        notes.append("The crude estimate adjusts for nothing.")
    if contents.estimand in _POPULATIONS:
        notes.append(f"The adjusted estimates are of the effect{_POPULATIONS[contents.estimand]}.")
    if "cOR" in estimates.measures:
        notes.append("The conditional odds ratio compares rows with the same covariates, and the others whole groups.")
    return notes


def all_contents(analysis: Analysis) -> Contents:
    """Those of the result's class, with the main table, the forest plot and the answer."""
    contents = contents_of(analysis.overall.result, analysis.overall)
    if analysis.outcome is None:
        return contents
    if "estimand" in analysis.options:
        contents.estimand = check_estimand(analysis.options["estimand"])
    estimates = cache(lambda: _estimates(analysis, contents))
    title = "Crude and adjusted estimates"
    contents.answer = lambda: _answer(analysis, contents, estimates())

    # These come before any table or figure that the result's class has put in their section.
    contents.tables = {
        "results": lambda: estimates().summary(title, _notes(analysis, contents, estimates()))
    } | contents.tables
    contents.sections["results"] = ESTIMATES
    forest: Figures = {f"{title}, with their limits.": lambda: estimates().plot()}
    contents.figures[ESTIMATES] = forest | contents.figures[ESTIMATES]

    if analysis.overall is not analysis:
        add_subgroups(contents, analysis, estimates)
    if contents.effects:
        e_values = partial(sensitivity.e_value_table, contents.effects, analysis.alpha)
        contents.add_summary("e-values", e_values, SENSITIVITY)
    elif ratios := [row for row in contents.further_estimates() if row.measure == "RR"]:
        contents.add_summary("e-values", partial(sensitivity.of_risk_ratios, ratios), SENSITIVITY)
    if "e-values" in contents.tables:
        contents.words.append(sensitivity.WORDS)
    return contents
