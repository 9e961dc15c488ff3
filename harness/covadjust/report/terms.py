"""The covariates in the words of a methods section."""

from covadjust.formula.syntax import names_in, parse, quote
from covadjust.report.analysis import Analysis
from covadjust.report.estimates import in_series


def _term_words(term: str, analysis: Analysis) -> str:
    """A column's label, followed by any term that transforms it."""
    columns = {name for name in names_in(parse(term)) if name in analysis.columns}
    if len(columns) != 1:
        return term
    (column,) = columns
    if term == quote(column):
        return analysis.label(column)
    if term == f"factor({quote(column)})":
        return f"{analysis.label(column)} (as categories)"
    return f"{analysis.label(column)} (as {term})"


def covariate_words(analysis: Analysis) -> str:
    """In a series, whose items are parted by semicolons if a label holds a comma."""
    words = [_term_words(term, analysis) for term in analysis.described.terms]
    has_commas = any("," in item.partition(" (as ")[0] for item in words)
    return "; ".join(words) if has_commas else in_series(words) or "none"
