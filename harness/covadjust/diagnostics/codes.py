"""Numbers that may be codes of categories."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import DoseCodeWarning, listing, warn
from covadjust.formula.grouped import Columns, GroupedMatrix, dense_part
from covadjust.formula.syntax import quote
from covadjust.study.study import Study

_MOST_CODES = 10
_PEEK = 32  # rows that are enough to rule out most columns
_NOTABLE_SHIFT = 0.5  # in standard errors


def few_whole_values(x: Floats) -> Floats | None:
    """The distinct values, if they are 3 to 10 whole numbers."""
    first = set(x[:_PEEK].tolist())
    if len(first) > _MOST_CODES or any(value % 1 for value in first):
        return None
    if len(first) == 2 and sum(np.count_nonzero(x == value) for value in first) == len(x):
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


def _coded_columns(study: Study) -> dict[str, tuple[Floats, Floats]]:
    """Each column that is a term of its own, and of no other, with few whole values: the column and those values."""
    design = study.design
    x, is_dense = dense_part(design.columns)
    whole = np.flatnonzero(~(x[:_PEEK] % 1).any(axis=0))
    positions = np.flatnonzero(is_dense)
    found = {}
    for j in whole[1:].tolist():  # the first is the intercept
        if (values := few_whole_values(x[:, j])) is not None:
            found[positions[j]] = x[:, j], values
    if not found:
        return {}
    as_named = {quote(name): name for name in study.table.names}
    coded = {}
    for label, span in design.term_columns.items():
        is_plain = len(span) == 1 and (label in as_named or study.given_matrix is not None)
        if is_plain and span.start in found:
            coded[as_named.get(label, label)] = found[span.start]
    return coded


def _centre(columns: Floats, design: Columns) -> None:
    """Take from each of (columns, n) what the intercept and any large factor predict."""
    if not isinstance(design, GroupedMatrix):
        columns -= columns.mean(axis=1, keepdims=True)
        return
    sizes = np.maximum(np.bincount(design.codes), 1)
    for column in columns:
        length = column @ column
        column -= (np.bincount(design.codes, column) / sizes)[design.codes]
        if column @ column < 1e-20 * length:  # it is constant in each level, and only rounding is left
            column[:] = 0


def _shift_in_errors(study: Study, coded: dict[str, tuple[Floats, Floats]]) -> float:
    """How far the exposure's coefficient in a linear model moves, if the codes become categories."""
    numbers, is_dense = dense_part(study.design.columns)
    x = numbers.T[1:]
    indicators = [column == value for column, values in coded.values() for value in values[2:]]
    columns = np.vstack([study.exposure.values, study.y, x, *indicators])
    _centre(columns, study.design.columns)
    products = columns @ columns.T
    scale = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))
    products /= np.outer(scale, scale)
    products[np.diag_indices(len(products))] += 1e-10  # so that aliased columns do no harm

    def residual_products(last: int) -> Floats:
        """Of the exposure and the outcome, given the columns before `last`."""
        return products[:2, :2] - products[:2, 2:last] @ np.linalg.solve(products[2:last, 2:last], products[2:last, :2])

    as_numbers, as_categories = residual_products(2 + len(x)), residual_products(len(products))
    (aa, ay), (_, yy) = as_categories
    df = len(study.y) - len(products) - np.count_nonzero(~is_dense)
    variance = (yy - ay**2 / aa) / aa / max(df, 1)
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
