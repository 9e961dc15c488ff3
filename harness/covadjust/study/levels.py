"""The levels of an exposure, and a model's rows as they would be at each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError, listing, suggestion
from covadjust.formula.conversion import level_text
from covadjust.formula.design import Design
from covadjust.formula.grouped import built_columns
from covadjust.formula.levels import find_level, oriented
from covadjust.formula.syntax import names_in, number_text, quote
from covadjust.formula.values import Factor, Logical, Value, as_factor, numbers, ranges, take
from covadjust.study.variables import check_values

_LOGICAL = {"TRUE": 1, "FALSE": 0}


@dataclass(frozen=True, eq=False)
class Level:
    """A value of the exposure, and what setting it for everyone adds to the model matrix."""

    label: str
    observed: Bools  # the rows that have it
    columns: Ints
    change: Floats  # (n, columns)
    offset_change: Floats | float = 0.0

    @property
    def amount(self) -> float:
        """Of a dose."""
        return float(_LOGICAL.get(self.label, self.label))

    def on_rows(self, rows: Ints) -> "Level":
        """For some rows, which may repeat."""
        offset_change = np.broadcast_to(self.offset_change, len(self.observed))[rows]
        return Level(self.label, self.observed[rows], self.columns, self.change[rows], offset_change)


def constant_contrast(reference: Level, other: Level, columns: int) -> Floats | None:
    """Of a model's coefficients: the change in its linear predictor between two levels, if every row has the same."""
    change = other.change - reference.change
    is_constant = np.allclose(change, change[0], rtol=1e-9, atol=1e-12 * np.abs(change).max())
    if not (is_constant and np.all(other.offset_change == reference.offset_change)):
        return None
    contrast = np.zeros(columns)
    contrast[other.columns] = change[0]
    return contrast


class _Setting(NamedTuple):
    """A level's label, the rows that have it, and a column that holds it in every row."""

    label: str
    observed: Bools
    column: Value


def exposure_terms(design: Design, exposure: str) -> list[str]:
    """The terms that read the exposure's column."""
    if design.parsed is None:
        reads = {name: {name} for name in design.term_columns}
    else:
        reads = {label: set(names_in(node)) for label, node in design.parsed.variables.items()}
    terms = [term.label for term in design.terms if any(exposure in reads[variable] for variable in term.variables)]
    if not terms:
        known = dict.fromkeys(name for term in design.terms for variable in term.variables for name in reads[variable])
        raise InputError(
            f"exposure must be a column that the model uses, and '{exposure}' is not. {suggestion(exposure, known)}"
        )
    return terms


def _factor_settings(exposure: str, column: Factor, values: Sequence[Any] | None, size: int) -> list[_Setting]:
    if values is None:
        labels = oriented(column, exposure, "exposed").levels
    else:
        labels = tuple(find_level(column, level_text(value), exposure) for value in values)
    settings = []
    for label in labels:
        code = column.levels.index(label)
        constant = Factor(np.full(size, code), column.levels, column.ordered, column.text)
        settings.append(_Setting(label, column.codes == code, constant))
    return settings


def dose_settings(exposure: str, values: Sequence[Any]) -> dict[str, float]:
    """The doses to compare, by their labels."""
    check_values(values)
    try:
        points = [float(_LOGICAL.get(str(value).upper(), value)) for value in values]
    except (TypeError, ValueError):
        points = [np.nan]
    if not np.isfinite(points).all():
        raise InputError(f"'{exposure}' holds numbers, so values must be numbers; got {listing(values)}.")
    check_values(points)
    return {number_text(point): point for point in points}


def _number_settings(exposure: str, column: Value, values: Sequence[Any] | None, size: int) -> list[_Setting]:
    observed = numbers(column)
    if values is None:
        low, high, has_no_others = ranges(observed)
        values = sorted({low, high}) if has_no_others else np.unique(observed).tolist()
        if len(values) != 2:
            found = f"{len(values)} values"
            if len(values) < 2:
                found = f"only the value {listing(as_factor(column).used_levels())}"
            raise InputError(f"The exposure '{exposure}' has {found}. Name two to compare, as in values=(0, 10).")
    points = list(dose_settings(exposure, values).values())
    if isinstance(column, Logical):
        return [_Setting(level_text(bool(x)), observed == x, Logical(np.full(size, x))) for x in points]
    return [_Setting(number_text(x), observed == x, np.full(size, x)) for x in points]


def _settings(exposure: str, column: Value, values: Sequence[Any] | None, size: int) -> list[_Setting]:
    if values is not None:
        check_values(values)
    if isinstance(column, Factor):
        return _factor_settings(exposure, column, values, size)
    return _number_settings(exposure, column, values, size)


def exposure_levels(design: Design, exposure: str, values: Sequence[Any] | None = None) -> list[Level]:
    """The reference level, then the others. The exposure's terms are evaluated anew at each, with their state."""
    terms = exposure_terms(design, exposure)
    columns = np.array([j for term in terms for j in design.term_columns[term]])
    as_observed = built_columns(design.columns, columns)
    table = design.table
    if table is None or design.parsed is None:
        settings = _settings(exposure, as_observed[:, 0], values, len(as_observed))
        return [Level(label, rows, columns, numbers(value)[:, None] - as_observed) for label, rows, value in settings]

    settings = _settings(exposure, take(table[exposure], design.rows), values, table.size)
    if terms == [quote(exposure)] and isinstance(table[exposure], np.ndarray) and not design.parsed.offsets:
        return [Level(label, rows, columns, numbers(value)[0] - as_observed) for label, rows, value in settings]

    affected = design.subset(terms)
    offset = affected.for_new_data(table, design.rows)[1] if design.parsed.offsets else 0.0
    levels = []
    for label, rows, value in settings:
        matrix, new_offset = affected.for_new_data(table.with_column(exposure, value), design.rows)
        if not (np.isfinite(matrix).all() and np.isfinite(new_offset).all()):
            raise InputError(f"The model's terms are undefined at {exposure} = {label}. Choose other values.")
        levels.append(
            Level(label, rows, columns, matrix[:, int(design.intercept) :] - as_observed, new_offset - offset)
        )
    return levels


def indicator_levels(labels: Sequence[str], codes: Floats, columns: Ints, multipliers: Floats) -> list[Level]:
    """Of an exposure whose `columns` are the products of `multipliers`, (n, any), with each level's indicator in turn.

    The first level has no indicator.
    """
    indicated = np.arange(1, len(columns) // multipliers.shape[1] + 1)[:, None]
    as_observed = 1.0 * (codes == indicated)
    levels = []
    for level, label in enumerate(labels):
        change = ((level == indicated) - as_observed)[:, None] * multipliers.T
        levels.append(Level(label, codes == level, columns, change.reshape(len(columns), -1).T))
    return levels
