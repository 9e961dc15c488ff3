"""Numbers that may be codes of categories."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import DoseCodeWarning, listing, warn
from covadjust.formula.syntax import quote
from covadjust.study.study import Study

_MOST_CODES = 10
_PEEK = 32  # rows that are enough to rule out most columns
_NOTABLE_SHIFT = 0.5  # in standard errors


def few_whole_values(x: Floats) -> Floats | None:
    """The distinct values, if they are 3 to 10 whole numbers."""
    if np.any(x[:_PEEK] % 1) or len(set(x[:_PEEK].tolist())) > _MOST_CODES:
        return None
    values = np.unique(x)
    return values if 2 < len(values) <= _MOST_CODES and not np.any(values % 1) else None


def dose_notes(name: str, x: Floats) -> list[str]:
    """A warning if an exposure that is taken as an amount has few whole values."""
    values = few_whole_values(x)
    if values is None:
        return []
    note = (
        f"The exposure '{name}' has only the values {', '.join(f'{value:g}' for value in values)}, and was taken as a "
        "dose. If one of them means unknown, set it to missing; if they are categories, make the column text."
    )
    return [warn(note, DoseCodeWarning)]


def _coded_columns(study: Study) -> dict[str, tuple[int, Floats]]:
    """Each column that is a term of its own, and of no other, with few whole values: its position and those values."""
    design = study.design
    could_be = ~np.any(design.matrix[:_PEEK] % 1, axis=0)
    if not could_be[1:].any():
        return {}
    as_named = {quote(name): name for name in study.table.names}
    coded = {}
    for term in design.terms:
        column = design.term_columns[term.label].start
        is_plain = term.width == 1 and (term.label in as_named or study.given_matrix is not None)
        if is_plain and could_be[column] and (values := few_whole_values(design.matrix[:, column])) is not None:
            coded[as_named.get(term.label, term.label)] = column, values
    return coded


def _shift_in_errors(study: Study, coded: dict[str, tuple[int, Floats]]) -> float:
    """How far the exposure's coefficient in a linear model moves, if the codes become categories."""
    x = study.design.matrix.T[1:]
    indicators = [x[column - 1] == value for column, values in coded.values() for value in values[2:]]
    columns = np.vstack([study.exposure.values, study.y, x, *indicators])
    columns -= columns.mean(axis=1, keepdims=True)
    products = columns @ columns.T
    scale = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))
    products /= np.outer(scale, scale)
    products[np.diag_indices(len(products))] += 1e-10  # so that aliased columns do no harm

    def residual_products(last: int) -> Floats:
        """Of the exposure and the outcome, given the columns before `last`."""
        return products[:2, :2] - products[:2, 2:last] @ np.linalg.solve(products[2:last, 2:last], products[2:last, :2])

    as_numbers, as_categories = residual_products(2 + len(x)), residual_products(len(products))
    (aa, ay), (_, yy) = as_categories
    variance = (yy - ay**2 / aa) / aa / max(len(study.y) - len(products), 1)
    return float(abs(ay / aa - as_numbers[0, 1] / as_numbers[0, 0]) / np.sqrt(max(variance, 1e-300)))


def covariate_code_notes(study: Study) -> list[str]:
    """Name the covariates of few whole values that were taken as numbers, and warn if that matters."""
    coded = _coded_columns(study)
    if not coded:
        return []
    note = f"Taken as numbers, though they have few whole values: {listing(coded, 20)}."
    advice = f"If they are codes, write factor({quote(next(iter(coded)))})."
    shift = 0.0 if study.outcome is None else _shift_in_errors(study, coded)
    if shift > _NOTABLE_SHIFT:
        return [warn(f"{note} As categories they move a linear estimate by {shift:.1f} standard errors. {advice}")]
    return [f"{note} {advice}"]
