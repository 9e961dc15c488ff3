"""An analysis of some of the rows: those that meet a condition, or one subgroup."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Ints
from covadjust.errors import InputError, listing
from covadjust.formula.evaluator import evaluate
from covadjust.formula.syntax import names_in
from covadjust.formula.table import Table, is_table
from covadjust.formula.values import Factor, Logical, Matrix, Value, as_factor, is_missing, numbers, take
from covadjust.study.covariates import is_matrix
from covadjust.study.terms import columns_of, covariate_terms, name_of, value_of

MOST_SUBGROUPS = 50
_TERMS = ("covariates", "outcome_covariates", "censoring_covariates", "keep", "forced", "passive", "exact")
_PER_ROW = ("propensity", "weights", "person_time", "folds", "cluster", "strata", "by")


def rows_where(table: Table, condition: Any) -> tuple[Ints, str]:
    """Those for which an expression, or a value for each row, is true; and words that count them."""
    value = value_of(table, condition, "subset")
    if not isinstance(value, Logical):
        raise InputError("The subset must be true or false for each row, as in 'age >= 20'.")
    rows = np.flatnonzero(value.values == 1)
    if not rows.size:
        raise InputError("No row is in the subset. Check its condition.")
    which = f"where {condition}" if isinstance(condition, str) else "that were chosen"
    words = f"the {rows.size:,} of {table.size:,} rows {which}"
    if unknown := np.count_nonzero(np.isnan(value.values)):
        words += f"; in {unknown:,} others that is unknown"
    return rows, words


def subgroup_rows(table: Table, by: Any) -> dict[str, Ints]:
    """The rows of each subgroup, by a label such as "sex = 1". A row without a value is in none."""
    name = name_of(by, "by")
    if isinstance(by, list | tuple) and by and all(isinstance(item, str) and item in table for item in by):
        raise InputError(f"by takes one column. To cross several, write by='paste({', '.join(by)})'.")
    factor = as_factor(value_of(table, by, "by"))
    levels = factor.used_levels()
    if len(levels) < 2:
        raise InputError(f"by='{name}' gives no two subgroups: its values are {listing(levels) or 'all missing'}.")
    if len(levels) > MOST_SUBGROUPS:
        raise InputError(
            f"by='{name}' has {len(levels):,} values, and the limit is {MOST_SUBGROUPS} subgroups. "
            "Split it, as in by='age > 60' or by='cut(age, c(0, 40, 60, Inf))'."
        )
    return {f"{name} = {level}": np.flatnonzero(factor.codes == factor.levels.index(level)) for level in levels}


def _is_constant(value: Value) -> bool:
    if isinstance(value, Matrix):
        return False
    known = take(value, np.flatnonzero(~is_missing(value)))
    if isinstance(known, Factor):
        return len(known.used_levels()) == 1
    amounts = numbers(known)
    return amounts.size > 0 and bool(np.ptp(amounts) == 0)


def _varying_terms(covariates: Any, part: Table, roles: list[str]) -> list[str]:
    """The terms without their variables that are constant in these rows, such as sex among the women."""
    taken = {name for role in roles for name in columns_of(part, role)}
    parsed = covariate_terms(covariates, part, taken)
    constant = set()
    for label, node in parsed.variables.items():
        columns = [name for name in names_in(node) if name in part]
        if all(_is_constant(part[name]) for name in columns) or _is_constant(evaluate(node, part, {})):
            constant.add(label)
    terms = [":".join(member for member in members if member not in constant) for members in parsed.terms]
    return [*dict.fromkeys(filter(None, terms)), *parsed.offsets]


def _matrix_rows(table: Table, given: Any, argument: str, rows: Ints) -> Any:
    matrix = table.aligned(given, argument)
    if is_table(matrix):
        return Table(matrix).to_pandas().take(rows).set_axis(table.on_rows(rows).index)
    return matrix.tocsr()[rows] if hasattr(matrix, "tocsr") else matrix[rows]


def _holds_values(given: Any) -> bool:
    """Unlike a name, a number or a learner."""
    return not hasattr(given, "fit") and np.ndim(given) > 0


def _vector_rows(table: Table, given: Any, argument: str, rows: Ints) -> Any:
    if argument in ("cluster", "strata", "folds"):  # as categories, they keep their codes in every part of the rows
        codes = table.group_codes(given, argument)
        return pd.Categorical.from_codes(codes[rows], pd.RangeIndex(codes.max() + 1))
    value = take(table.vector(given, argument), rows)
    if isinstance(value, Factor):
        return [value.levels[code] if code >= 0 else None for code in value.codes]
    return value.values if isinstance(value, Logical | Matrix) else value


def arguments_on_rows(table: Table, arguments: Mapping[str, Any], rows: Ints) -> dict[str, Any]:
    """An estimator's arguments by name, with the data and all that is given beside them cut to some rows."""
    if arguments.get("indices") is not None:
        raise InputError("indices count all the rows, so they cannot go with by or subset. Pass a seed instead.")
    part = table.on_rows(rows)
    roles = [arguments[role] for role in ("outcome", "exposure", "person_time") if arguments.get(role) is not None]
    cut: dict[str, Any] = {**arguments, "data": part}
    for name, given in arguments.items():
        if name in _TERMS and given is not None:
            is_values = is_table(given) or is_matrix(given)
            cut[name] = _matrix_rows(table, given, name, rows) if is_values else _varying_terms(given, part, roles)
        elif name in _PER_ROW and (_holds_values(given) or (name == "cluster" and given is not None)):
            cut[name] = _vector_rows(table, given, name, rows)
        elif name == "scores" and given is not None:
            if np.shape(given)[-1:] != (table.size,):
                raise InputError("With by or subset, scores must be an array of draws, with a column for each row.")
            cut[name] = np.asarray(given)[..., rows]
    return cut
