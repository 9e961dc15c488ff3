"""An analysis's methods in words, with their sources."""

from typing import Any

from covadjust import __version__
from covadjust.analysis.sources import cited_in
from covadjust.effects.standardization import StandardizedEffect
from covadjust.errors import listed
from covadjust.imputation.pooled_effect import PooledEffect
from covadjust.inference.comparison import EffectComparison
from covadjust.report.analysis import Analysis
from covadjust.report.estimates import in_series
from covadjust.report.incomplete import data_words
from covadjust.report.terms import covariate_words
from covadjust.report.variance import result_variance_words

_ASSUMPTIONS = (
    "An estimate is causal only if the covariates include all confounders and nothing that the exposure affects, if "
    "each kind of row could have had each exposure, and if neither the models nor the loss of incomplete rows distort "
    "it. The data alone cannot show that (Hernán and Robins 2020)."
)


def _question(analysis: Analysis) -> str:
    described = analysis.described
    roles = f"The exposure was {analysis.label(analysis.exposure)}"
    if analysis.outcome:
        roles += f", and the outcome {analysis.label(analysis.outcome)}"
        if analysis.event is not None:
            roles += f", with {analysis.event} as the event"
    used, given = described.used.sum(), len(described.used)
    rows = f"All {given:,} rows had" if used == given else f"Of {given:,} rows, {used:,} had"
    what = "the exposure and the covariates" if described.lost else "a value of each"
    when = ", after imputing" if described.sets else ""
    sentences = [f"{roles}.", f"The covariates were {covariate_words(analysis)}.", *analysis.columns.notes]
    return " ".join([*sentences, f"{rows} {what}{when}."])


def _bounds(given: Any) -> str:
    low, high = listed(given) if len(listed(given)) == 2 else (given, 1 - given)
    return f"{low:g} to {high:g}"


def _choices(analysis: Analysis) -> str:
    """The options that change what is estimated, whatever the method."""
    options, words = analysis.options, []
    if "of_own_fit" in options:
        words.append(f"The outcome model had {options['of_own_fit']}, which the table of characteristics ignores.")
    if "outcome_covariates" in options:
        words.append(f"The outcome model's own covariates were {in_series(listed(options['outcome_covariates']))}.")
    if "keep" in options:
        words.append(f"Every model held {in_series(listed(options['keep']))}.")
    if "trim" in options:
        words.append(f"Rows with scores outside {_bounds(options['trim'])} were left out.")
    if "truncate" in options:
        words.append(f"Scores were truncated to the range {_bounds(options['truncate'])}.")
    if "cluster" in options:
        column = options["cluster"]
        of_column = f" of {analysis.label(column)}" if isinstance(column, str) else ""
        words.append(f"Errors allowed for correlation within clusters{of_column}.")
    return " ".join(words)


def _estimation(analysis: Analysis) -> list[str]:
    """A paragraph for each method. Its variance ends it, unless all methods share one."""
    result, paragraphs, variances = analysis.overall.result, [], []
    for method in analysis.methods:
        own = result.results.get(method.name, result) if isinstance(result, EffectComparison) else result
        paragraph = method.describe(analysis.options, own.first if isinstance(own, PooledEffect) else own)
        if isinstance(own, StandardizedEffect) and own.conditional is not None:
            paragraph += f" {own.conditional.note}"
        paragraphs.append(paragraph)
        variances.append(result_variance_words(own, analysis.display))
    if len(set(variances)) == 1:
        return [*paragraphs, variances[0]]
    return [f"{paragraph} {variance}" for paragraph, variance in zip(paragraphs, variances, strict=True)]


def in_words(analysis: Analysis) -> tuple[list[str], list[str]]:
    """Paragraphs, and the sources that they cite."""
    contents = analysis.contents
    *estimation, last = _estimation(analysis)
    groups = [
        [_question(analysis)],
        [data_words(analysis)],
        *([paragraph] for paragraph in estimation),
        [last, _choices(analysis)],
        [contents.balance_words, *contents.words, f"The analysis was done with covadjust {__version__}."],
        [_ASSUMPTIONS if analysis.outcome else ""],
    ]
    paragraphs = [" ".join(filter(None, group)) for group in groups if any(group)]
    return paragraphs, cited_in(paragraphs)
