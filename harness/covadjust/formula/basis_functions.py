"""R's `scale`, `poly`, `ns` and `bs`. See `functions` for the conventions."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import FormulaError
from covadjust.formula import bases
from covadjust.formula.arguments import MAX_BASIS, State, observed, one_count, one_flag, one_number
from covadjust.formula.values import (
    Matrix,
    Value,
    numbers,
)


def r_scale(state: State, x: Value, center: Value | None = None, scale: Value | None = None) -> Matrix:
    if not state:
        values = observed(x)
        shift = values.mean() * one_flag(center, "center", True)
        state["center"] = one_number(center, "center") if isinstance(center, np.ndarray) else shift
        spread = np.sqrt(np.sum((values - state["center"]) ** 2) / max(len(values) - 1, 1))
        spread = spread if one_flag(scale, "scale", True) else 1.0
        state["scale"] = one_number(scale, "scale") if isinstance(scale, np.ndarray) else spread
        if state["scale"] == 0:
            raise FormulaError("the column is constant. Leave it out")
    return Matrix((numbers(x)[:, None] - state["center"]) / state["scale"], ("",))


def _numbered(columns: Floats) -> Matrix:
    return Matrix(columns, tuple(str(k + 1) for k in range(columns.shape[1])))


def r_poly(state: State, x: Value, degree: Value | None = None, *, raw: Value | None = None) -> Matrix:
    values, order = numbers(x), one_count(degree, "degree", 1)
    if one_flag(raw, "raw"):
        return _numbered(values[:, None] ** np.arange(1, order + 1))
    if not state:
        if np.isnan(values).any():
            raise FormulaError("poly() allows no missing values. Drop those rows first, or use ns()")
        if len(np.unique(observed(x))) <= order:
            raise FormulaError("'degree' must be less than the number of distinct values")
        state["center"] = values.mean()
        state["recurrence"] = bases.poly_recurrence(values - state["center"], order)
    return _numbered(bases.poly_basis(values - state["center"], *state["recurrence"]))


def _knots(x: Value, count: int, knots: Value | None, boundary: Value | None) -> tuple[Floats, Floats]:
    values = observed(x)
    low, high = ends = np.array([values.min(), values.max()]) if boundary is None else _two_ends(boundary)
    values = values[(values >= low) & (values <= high)]
    if not (low < high and values.size):
        raise FormulaError("a spline needs values that vary between its boundary knots")
    if knots is not None:
        interior = np.sort(numbers(knots))
        if len(interior) > MAX_BASIS or not ((interior > low) & (interior < high)).all():
            raise FormulaError(f"give at most {MAX_BASIS} knots, all strictly between {low:g} and {high:g}")
        return interior, ends
    if count < 0:
        raise FormulaError(f"'df' is {-count} too small")
    interior = np.quantile(values, np.linspace(0, 1, count + 2)[1:-1])
    for end in ends:  # R moves a knot that ties with a boundary an eighth of the way to the next knot
        tied = interior == end
        if tied.any():
            if tied.all():
                raise FormulaError("too many values are tied at one end. Give knots = c(...)")
            others = interior[~tied]
            interior[tied] += (others[np.argmin(np.abs(others - end))] - end) / 8
    return interior, ends


def _two_ends(boundary: Value) -> Floats:
    ends = np.sort(numbers(boundary))
    if ends.size != 2 or not np.isfinite(ends).all():
        raise FormulaError("'Boundary.knots' must be two numbers")
    return ends


def r_ns(
    state: State,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    intercept: Value | None = None,
    Boundary_knots: Value | None = None,
) -> Matrix:
    constant = one_flag(intercept, "intercept")
    if not state:
        state["knots"] = _knots(x, one_count(df, "df", 1 + constant) - 1 - constant, knots, Boundary_knots)
    interior, boundary = state["knots"]
    return _numbered(bases.ns_basis(numbers(x), interior, boundary, constant))


def r_bs(
    state: State,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value | None = None,
    intercept: Value | None = None,
    Boundary_knots: Value | None = None,
) -> Matrix:
    order, constant = one_count(degree, "degree", 3), one_flag(intercept, "intercept")
    if not state:
        count = one_count(df, "df", order + constant) - order - constant
        state["knots"] = _knots(x, count, knots, Boundary_knots)
    interior, boundary = state["knots"]
    return _numbered(bases.bs_basis(numbers(x), interior, boundary, order, constant))
