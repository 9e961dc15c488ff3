"""The levels of an exposure, and the model's rows as they would be at each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError, listing, suggestion
from covadjust.formula.conversion import level_text
from covadjust.formula.design import Design
from covadjust.formula.levels import find_level, oriented
from covadjust.formula.syntax import names_in, number_text
from covadjust.formula.values import Factor, Logical, Value, as_factor, numbers, take


@dataclass(frozen=True, eq=False)
class Level:
    """A value of the exposure, and what setting it for everyone adds to the design."""

    label: str
    observed: Bools  # the rows that have it
    columns: Ints
    change: Floats  # (n, columns)
    offset_change: Floats | float

    def matrix(self, design: Design) -> Floats:
        """The whole model matrix at this level."""
        matrix = design.matrix.copy()
        matrix[:, self.columns] += self.change
        return matrix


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


def _settings(exposure: str, column: Value, values: Sequence[Any] | None, size: int) -> list[tuple[str, Bools, Value]]:
    """Each level's label, the rows that have it, and a column that holds it in all `size` rows."""
    if values is not None and (np.ndim(values) != 1 or len(set(values)) != len(values) or len(values) < 2):
        raise InputError("values must be two or more different levels, the reference first, as in values=(0, 1).")
    if isinstance(column, Factor):
        if values is None:
            labels = oriented(column, exposure, "exposed").levels
        else:
            labels = tuple(find_level(column, level_text(value), exposure) for value in values)
        codes = map(column.levels.index, labels)
        return [
            (
                column.levels[code],
                column.codes == code,
                Factor(np.full(size, code), column.levels, column.ordered, column.text),
            )
            for code in codes
        ]
    observed = numbers(column)
    given, values = values is not None, np.unique(observed).tolist() if values is None else values
    if not given and len(values) != 2:
        found = (
            f"only the value {listing(as_factor(column).used_levels())}" if len(values) < 2 else f"{len(values)} values"
        )
        raise InputError(f"The exposure '{exposure}' has {found}. Name two to compare, as in values=(0, 10).")
    try:
        points = [float({"TRUE": 1, "FALSE": 0}.get(str(value).upper(), value)) for value in values]
    except (TypeError, ValueError):
        raise InputError(f"'{exposure}' holds numbers, so values must be numbers; got {listing(values)}.") from None
    if isinstance(column, Logical):
        return [(level_text(bool(point)), observed == point, Logical(np.full(size, point))) for point in points]
    return [(number_text(point), observed == point, np.full(size, point)) for point in points]


def exposure_levels(design: Design, exposure: str, values: Sequence[Any] | None = None) -> list[Level]:
    """The reference level, then the others. The formula is evaluated anew at each, with its stored state."""
    columns = np.array([j for term in exposure_terms(design, exposure) for j in design.term_columns[term]])
    table, own = design.table, design.matrix[:, columns]
    if table is None:
        settings = _settings(exposure, own[:, 0], values, len(own))
        return [Level(label, rows, columns, numbers(value)[:, None] - own, 0.0) for label, rows, value in settings]
    levels, offset = [], design.for_new_data(table, design.rows)[1] if design.parsed and design.parsed.offsets else 0.0
    for label, rows, value in _settings(exposure, take(table[exposure], design.rows), values, table.size):
        matrix, new_offset = design.for_new_data(table.with_column(exposure, value), design.rows)
        if not (np.isfinite(matrix[:, columns]).all() and np.isfinite(new_offset).all()):
            raise InputError(f"The model's terms are undefined at {exposure} = {label}. Choose other values.")
        levels.append(Level(label, rows, columns, matrix[:, columns] - own, new_offset - offset))
    return levels
