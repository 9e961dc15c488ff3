"""R's `scale`, `poly`, `ns` and `bs`, and rms's `rcs`. See `functions` for the conventions."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import FormulaError
from covadjust.formula import bases
from covadjust.formula.arguments import MAX_BASIS, State, observed, one_count, one_flag, one_number
from covadjust.formula.contrasts import numbered
from covadjust.formula.quantiles import quantiles
from covadjust.formula.values import Matrix, Value, length, numbers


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
    return Matrix(columns, numbered(columns.shape[1]))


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
    interior = quantiles(values, np.linspace(0, 1, count + 2)[1:-1])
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


def _harrell_knots(values: Floats, count: int) -> Floats:
    """Harrell's default knots, by the rules in the manual of Hmisc's `rcspline.eval`."""
    distinct, ties = np.unique(values, return_counts=True)
    if len(distinct) - 2 <= count:
        return distinct[1:-1]
    outer = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05}.get(count, 0.025)
    is_heavy = ties / len(values) >= 0.05
    heavy_low = is_heavy[0] and not is_heavy[1:-1].any()
    heavy_high = is_heavy[-1] and not is_heavy[1:-1].any()
    # Beside an end that is heavily tied, the next value is a knot. The other knots divide the values beyond it.
    fixed = []
    if heavy_low:
        fixed.append(distinct[1])
        values = values[values > distinct[1]]
    if heavy_high:
        fixed.append(distinct[-2])
        values = values[values < distinct[-2]]
    free = count - len(fixed)
    knots = quantiles(values, np.linspace(outer if free > 2 else 0.5, 1 - outer, free))
    if len(np.unique(knots)) < min(free, 3):
        raise FormulaError("too many values are tied to place the knots. Give them, as in rcs(x, c(1, 3, 8))")
    if free > 1 and len(values) < 100:
        ordered = np.sort(values)
        if len(ordered) < 5:
            raise FormulaError("there are too few values to place the knots. Give them, as in rcs(x, c(1, 3, 8))")
        if not heavy_low:
            knots[0] = ordered[4]
        if not heavy_high:
            knots[-1] = ordered[-5]
    return np.unique([*fixed, *knots])


def restricted_cubic_spline(state: State, x: Value, parms: Value | None) -> Floats:
    """`parms` is the number of knots, or the knots."""
    if not state:
        if parms is not None and length(parms) > 1:
            knots = np.unique(observed(parms))
        else:
            knots = _harrell_knots(observed(x), one_count(parms, "parms", 5, lowest=3))
        if not 3 <= len(knots) <= MAX_BASIS:
            raise FormulaError(f"it needs from 3 to {MAX_BASIS} different knots, and has {len(knots)}")
        state["knots"] = knots
    return bases.rcs_basis(numbers(x), state["knots"])
