"""A `Design` from a response and a matrix, with no formula."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError, listing
from covadjust.formula.alignment import index_of, match_rows
from covadjust.formula.coding import INTERCEPT, MAX_COLUMNS, Term, numeric_term
from covadjust.formula.conversion import convert
from covadjust.formula.design import Design, build_design, check_finite, numeric_argument, surely_finite
from covadjust.formula.table import Table, is_table
from covadjust.formula.values import Factor, Matrix, Value, is_missing, numbers, take, take_or_missing


def as_matrix(x: Any, argument: str) -> Floats:
    """A copy as (n, columns) of floats, with NaN where a value is missing or masked."""
    if is_table(x):
        table = Table(x)
        if text := [name for name in table.names if isinstance(table[name], Factor)]:
            raise InputError(f"{argument} has the text columns {listing(text)}. Use a formula to code them.")
        return np.array([numbers(table[name]) for name in table.names]).reshape(-1, table.size).T
    try:
        if isinstance(x, np.ma.MaskedArray):
            x = np.ma.filled(x.astype(np.float64), np.nan)
        elif isinstance(x, pd.Series):
            x = x.to_numpy(np.float64, na_value=np.nan)
        matrix = np.array(x, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{argument} must be a matrix of numbers. Use a formula to code text.") from None
    if matrix.ndim not in (1, 2):
        raise InputError(f"{argument} must have one row per observation; its shape is {matrix.shape}.")
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _vector(given: Any, argument: str, row_labels: pd.Index | None, n: int) -> Value:
    """A copy of y, the weights or the offset, on the rows of X."""
    if isinstance(given, str):
        raise InputError(f"{argument} can be a column's name only with a formula. Pass the values.")
    dimensions = np.ndim(given)
    if dimensions != 1 and not (dimensions == 2 and argument == "y"):
        raise InputError(f"{argument} must have one value per row; its shape is {np.shape(given)}.")
    if index_of(given) is None and len(given) != n:
        raise InputError(f"{argument} has {len(given)} rows, but the matrix has {n}.")
    positions = match_rows(given, row_labels, n, argument)
    if dimensions == 2:
        matrix = as_matrix(given, argument)
        value: Value = matrix[:, 0] if matrix.shape[1] == 1 else Matrix(matrix, ("",) * matrix.shape[1])
    elif type(given) is np.ndarray and given.dtype.kind in "iufb":
        return given.astype(np.float64)
    else:
        value = convert(given, argument)
    return take_or_missing(value, np.arange(n) if positions is None else positions)


@lru_cache(maxsize=32)
def _layout(labels: tuple[str, ...] | int, intercept: bool) -> tuple[tuple[str, ...], tuple[Term, ...]]:
    if isinstance(labels, int):
        labels = (INTERCEPT,) * intercept + tuple(f"x{j + 1}" for j in range(labels - intercept))
    return labels, tuple(map(numeric_term, labels[int(intercept) :]))


def design_from_arrays(y: Any, x: Any, weights: Any = None, offset: Any = None, labels: tuple[str, ...] = ()) -> Design:
    """The matrix is the whole design, as for R's `glm.fit`: a first column of ones is the intercept."""
    matrix = as_matrix(x, "X")
    n, p = matrix.shape
    if n == 0 or p > MAX_COLUMNS:
        raise InputError(f"X must have some rows and at most {MAX_COLUMNS:,} columns; its shape is {(n, p)}.")
    row_labels = index_of(x)
    if row_labels is None and index_of(y) is not None and len(y) == n:
        row_labels = y.index
    response = _vector(y, "y", row_labels, n)
    arguments = {
        argument: numeric_argument(_vector(given, argument, row_labels, n), argument, given)
        for argument, given in (("weights", weights), ("offset", offset))
        if given is not None
    }
    missing = is_missing(response)
    for vector in arguments.values():
        missing |= np.isnan(vector)
    if not (finite := surely_finite(matrix)):
        missing |= np.isnan(matrix).any(axis=1)
    rows, used = (~missing).nonzero()[0], arguments
    if not rows.size:
        raise InputError("No row of y and X is complete. Leave out the columns that are mostly missing.")
    if rows.size < n:
        matrix, response = matrix[rows], take(response, rows)
        used = {argument: vector[rows] for argument, vector in arguments.items()}
    intercept = p > 0 and bool((matrix[:, 0] == 1).all())
    names, terms = _layout(Table(x).names if is_table(x) else labels or p, intercept)
    design = Design(
        columns=matrix,
        names=names,
        intercept=intercept,
        terms=terms,
        response=response,
        response_name="y",
        weights=used.get("weights"),
        offset=used.get("offset"),
        rows=rows,
        size=n,
        arguments=arguments,
        row_labels=row_labels,
    )
    check_finite(design, matrix_too=not finite)
    return design


def make_design(formula: Any, data: Any, weights: Any, offset: Any) -> Design:
    """The design for either way to call a model: (formula, data) or (y, X)."""
    if not isinstance(formula, str):
        if isinstance(data, str):
            raise InputError("The formula comes first and the data second, as in glm('y ~ x', data).")
        if isinstance(data, Table) and data.survey is not None:
            raise InputError("A model of a survey needs a formula, as in glm('y ~ x', design).")
        return design_from_arrays(formula, data, weights, offset)
    design = build_design(formula, data, weights, offset)
    if design.response is None:
        raise InputError(f"The formula has no outcome. Write 'outcome {formula.strip()[:60]}'.")
    return design
