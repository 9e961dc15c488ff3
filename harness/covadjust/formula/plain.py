"""A `Design` from a response and a matrix, with no formula."""

from functools import lru_cache
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError, listing
from covadjust.formula.coding import INTERCEPT, MAX_COLUMNS, Term, numeric_term
from covadjust.formula.design import Design, build_design, check_finite, numeric_argument, surely_finite
from covadjust.formula.table import Table, convert, is_table
from covadjust.formula.values import Factor, Matrix, Value, is_missing, length, numbers, take


def as_matrix(x: Any, argument: str) -> Floats:
    """(n, columns) of floats. An array of floats is not copied."""
    if is_table(x):
        table = Table(x)
        if text := [name for name in table.names if isinstance(table[name], Factor)]:
            raise InputError(f"{argument} has the text columns {listing(text)}. Use a formula to code them.")
        return np.array([numbers(table[name]) for name in table.names]).reshape(-1, table.size).T
    try:
        matrix = np.asarray(x, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{argument} must be a matrix of numbers. Use a formula to code text.") from None
    if matrix.ndim not in (1, 2):
        raise InputError(f"{argument} must have one row per observation; its shape is {matrix.shape}.")
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _vector(given: Any, argument: str, n: int) -> Value:
    if isinstance(given, str):
        raise InputError(f"{argument} can be a column's name only with a formula. Pass the values.")
    if (dimensions := np.ndim(given)) == 2 and argument == "y":
        matrix = as_matrix(given, argument).copy()
        value: Value = matrix[:, 0] if matrix.shape[1] == 1 else Matrix(matrix, ("",) * matrix.shape[1])
    elif dimensions != 1:
        raise InputError(f"{argument} must have one value per row; its shape is {np.shape(given)}.")
    elif type(given) is np.ndarray and given.dtype.kind in "iufb":
        value = given.astype(np.float64)
    else:
        value = convert(given, argument)
        value = value.copy() if isinstance(value, np.ndarray) else value
    if length(value) != n:
        raise InputError(f"{argument} has {length(value)} rows, but the matrix has {n}.")
    return value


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
    if hasattr(y, "iloc") and hasattr(x, "iloc") and len(y) == n and not y.index.equals(x.index):
        raise InputError("y and X have different indexes. Align them, or pass arrays to match by position.")
    response = _vector(y, "y", n)
    arguments = {
        argument: numeric_argument(_vector(given, argument, n), argument, given)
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
        matrix, names, intercept, terms, response, "y", used.get("weights"), used.get("offset"), rows, n, arguments
    )
    check_finite(design, matrix_too=not finite)
    return design


def make_design(formula: Any, data: Any, weights: Any, offset: Any) -> Design:
    """The design for either way to call a model: (formula, data) or (y, X)."""
    if not isinstance(formula, str):
        if isinstance(data, str):
            raise InputError("The formula comes first and the data second, as in glm('y ~ x', data).")
        return design_from_arrays(formula, data, weights, offset)
    design = build_design(formula, data, weights, offset)
    if design.response is None:
        raise InputError(f"The formula has no outcome. Write 'outcome {formula.strip()[:60]}'.")
    return design
