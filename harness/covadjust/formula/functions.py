"""The R functions that a formula may call: this table is all of them.

Parameters carry R's names, with `_` for a dot and a trailing `_` after a Python keyword. A function
whose first parameter is `state` stores there what it learns from the data, and finds it there again
when it is applied to new data. Messages are clauses: the evaluator says where they arose.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import FormulaError, listing
from covadjust.formula import bases
from covadjust.formula.operators import binary, check_lengths, sequence
from covadjust.formula.values import (
    Factor,
    Logical,
    Matrix,
    Value,
    as_factor,
    is_missing,
    length,
    numbers,
    strings,
    text_from_codes,
)

State = dict[str, Any]
MAX_BASIS = 100


def _number(value: Value | None, name: str, default: float = np.nan) -> float:
    values = np.array([default]) if value is None else numbers(value)
    if values.size != 1 or not np.isfinite(values[0]):
        raise FormulaError(f"'{name}' must be one number")
    return float(values[0])


def _count(value: Value | None, name: str, default: float = np.nan, lowest: int = 1) -> int:
    count = _number(value, name, default)
    if not (lowest <= count <= MAX_BASIS and count.is_integer()):
        raise FormulaError(f"'{name}' must be a whole number from {lowest} to {MAX_BASIS}")
    return int(count)


def _flag(value: Value | None, name: str, default: bool = False) -> bool:
    return bool(_number(value, name, default))


def _observed(x: Value) -> Floats:
    values = numbers(x)
    values = values[~np.isnan(values)]
    if not values.size or np.isinf(values).any():
        raise FormulaError("it needs some values, and all of them finite")
    return values


def _labels(value: Value) -> tuple[str, ...]:
    return tuple(label for label in strings(value) if label is not None)


def _elementwise(function: Callable[[Floats], Floats]) -> Callable[[Value], Value]:
    def apply(x: Value) -> Value:
        return replace(x, values=function(x.values)) if isinstance(x, Matrix) else function(numbers(x))

    return apply


def _special(name: str) -> Callable[[Value], Value]:
    def apply(x: Floats) -> Floats:
        from scipy import special

        return getattr(special, name)(x)

    return _elementwise(apply)


def _log(x: Value, base: Value | None = None) -> Value:
    logarithm = _elementwise(np.log)(x)
    return logarithm if base is None else binary("/", logarithm, np.log(numbers(base)))


def _round(x: Value, digits: Value | None = None) -> Floats:
    values, places = numbers(x), _count(digits, "digits", 0, lowest=-MAX_BASIS)
    if places <= 0:
        return np.round(values, places)
    # R takes the nearer of the two candidates, measured in doubles, and the even one in a tie.
    scale = 10.0**places
    low, high = np.floor(values * scale), np.ceil(values * scale)
    below, above = values - low / scale, high / scale - values
    return np.where((below < above) | ((below == above) & (low % 2 == 0)), low, high) / scale


def _parallel(function: Any, skipping: Any) -> Callable[..., Value]:
    def apply(first: Value, *others: Value, na_rm: Value | None = None) -> Value:
        check_lengths(first, *others)
        return reduce(skipping if _flag(na_rm, "na.rm") else function, map(numbers, others), numbers(first))

    return apply


def _summary(function: Callable[[Floats], Any]) -> Callable[..., Value]:
    def apply(state: State, x: Value, *, na_rm: Value | None = None) -> Value:
        if not state:
            if is_missing(x).any() and not _flag(na_rm, "na.rm"):
                raise FormulaError("the column has missing values. Add na.rm = TRUE")
            state["value"] = np.atleast_1d(function(_observed(x)))
        return state["value"]

    return apply


def _variance(x: Floats) -> float:
    return float(np.var(x, ddof=1)) if len(x) > 1 else np.nan


def _quantile(state: State, x: Value, probs: Value | None = None, na_rm: Value | None = None) -> Value:
    at = np.linspace(0, 1, 5) if probs is None else numbers(probs)
    if not ((at >= 0) & (at <= 1)).all():
        raise FormulaError("'probs' must lie between 0 and 1")
    return _summary(partial(np.quantile, q=at))(state, x, na_rm=na_rm)


def _c(first: Value, *others: Value) -> Value:
    values = (first, *others)
    if any(isinstance(value, Factor) for value in values):
        labels = [label for value in values for label in strings(value)]
        codes = np.array([-1 if label is None else i for i, label in enumerate(labels)], dtype=np.int64)
        text = text_from_codes(codes, [label or "" for label in labels])
        return text.recode(text.used_levels())
    joined = np.concatenate([numbers(value) for value in values])
    return Logical(joined) if all(isinstance(value, Logical) for value in values) else joined


def _seq(from_: Value, to: Value, by: Value | None = None, length_out: Value | None = None) -> Floats:
    start, end = _number(from_, "from"), _number(to, "to")
    if length_out is not None:
        return np.linspace(start, end, _count(length_out, "length.out"))
    return sequence(start, end, _number(by, "by", 1 if start <= end else -1))


def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    condition = numbers(test)
    if check_lengths(test, yes, no) != len(condition):
        raise FormulaError("its test must depend on a column")
    if any(isinstance(value, Factor) and not value.text for value in (yes, no)):
        raise FormulaError("R would return the factor's codes. Wrap the factor in as.character()")
    if isinstance(yes, Factor) or isinstance(no, Factor):
        a, b = as_factor(yes), as_factor(no)
        codes = np.where(condition != 0, a.codes, np.where(b.codes < 0, -1, b.codes + len(a.levels)))
        return text_from_codes(np.where(np.isnan(condition), -1, codes), [*a.levels, *b.levels])
    chosen = np.where(np.isnan(condition), np.nan, np.where(condition != 0, numbers(yes), numbers(no)))
    return Logical(chosen) if isinstance(yes, Logical) and isinstance(no, Logical) else chosen


def _relabel(factor: Factor, labels: Value) -> Factor:
    names = _labels(labels)
    if len(names) == 1 < len(factor.levels):
        names = tuple(f"{names[0]}{k + 1}" for k in range(len(factor.levels)))
    if len(names) != len(factor.levels):
        raise FormulaError(f"it has {len(names)} labels for {len(factor.levels)} levels")
    return replace(factor, levels=names).recode(tuple(dict.fromkeys(names)))


def _factor(
    state: State,
    x: Value,
    levels: Value | None = None,
    labels: Value | None = None,
    *,
    ordered: Value | None = None,
) -> Factor:
    factor = as_factor(x)
    if levels is not None:
        order = _labels(levels)
        if len(set(order)) < len(order):
            raise FormulaError("'levels' names a level twice")
    else:
        order = state.setdefault("levels", factor.used_levels())
        unseen = tuple(level for level in factor.used_levels() if level not in set(order))
        if unseen and labels is not None:
            raise FormulaError(f"the model was fitted without the values {listing(unseen)}")
        order += unseen
    factor = replace(factor.recode(order), text=False, ordered=_flag(ordered, "ordered", factor.ordered))
    return factor if labels is None else _relabel(factor, labels)


def _ordered(state: State, x: Value, levels: Value | None = None, labels: Value | None = None) -> Factor:
    return _factor(state, x, levels, labels, ordered=np.ones(1))


def _as_factor(state: State, x: Value) -> Factor:
    return x if isinstance(x, Factor) and not x.text else _factor(state, x)


def _relevel(state: State, x: Value, ref: Value) -> Factor:
    if not isinstance(x, Factor) or x.ordered:
        raise FormulaError("it needs text or an unordered factor. Write relevel(factor(x), ref = ...)")
    if not state:
        if isinstance(ref, Factor):
            wanted = strings(ref)
        else:
            position = _number(ref, "ref")
            wanted = [level for k, level in enumerate(x.levels, 1) if k == position]
        if len(wanted) != 1 or wanted[0] not in x.levels:
            raise FormulaError(f"'ref' must be one of the levels {listing(x.levels)}, in quotes")
        state["levels"] = (wanted[0], *x.levels)
    return replace(x.recode(tuple(dict.fromkeys(state["levels"] + x.levels))), text=False)


def _as_numeric(state: State, x: Value) -> Floats:
    if not isinstance(x, Factor):
        return numbers(x)
    if not x.text:
        levels = state.setdefault("levels", x.levels)
        if unseen := set(x.used_levels()).difference(levels):
            raise FormulaError(f"the model was fitted without the levels {listing(sorted(unseen))}")
        return np.where(x.codes < 0, np.nan, x.recode(levels).codes + 1)
    try:
        return np.array([*map(float, x.levels), np.nan])[x.codes]
    except ValueError as error:
        raise FormulaError(f"{error}. Set such values to missing first") from None


def _as_character(x: Value) -> Factor:
    factor = as_factor(x)
    return text_from_codes(factor.codes, list(factor.levels))


def _cut_points(x: Value, breaks: Value) -> Floats:
    if length(breaks) > 1:
        points = np.sort(numbers(breaks))
        if not (np.diff(points) > 0).all():
            raise FormulaError("'breaks' are not all different. Use fewer groups")
        return points
    low, high = _observed(x).min(), _observed(x).max()
    margin = (high - low or abs(low) or 1.0) / 1000
    count = _count(breaks, "breaks", lowest=2)
    points = np.linspace(low, high, count + 1) if high > low else np.linspace(low - margin, low + margin, count + 1)
    points[[0, -1]] = low - margin, high + margin
    return points


def _cut(
    state: State,
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value | None = None,
    right: Value | None = None,
    dig_lab: Value | None = None,
    ordered_result: Value | None = None,
) -> Value:
    if not state:
        state["points"] = _cut_points(x, breaks)
    points, values = state["points"], numbers(x)
    closed_right, closed_end = _flag(right, "right", True), _flag(include_lowest, "include.lowest")
    codes = np.searchsorted(points, values, side="left" if closed_right else "right") - 1
    if closed_end:
        codes[values == points[0 if closed_right else -1]] = 0 if closed_right else len(points) - 2
    codes[codes >= len(points) - 1] = -1
    if isinstance(labels, Logical) and not _flag(labels, "labels"):
        return np.where(codes < 0, np.nan, codes + 1)
    first = _count(dig_lab, "dig.lab", 3)
    for digits in range(first, max(first, 12) + 1):
        ends = [f"{point + 0.0:.{digits}g}" for point in points]
        ends = [{"inf": " Inf" if "-inf" in ends else "Inf", "-inf": "-Inf"}.get(end, end) for end in ends]
        if distinct := len(set(ends)) == len(ends):
            break
    opening, closing = "(]" if closed_right else "[)"
    names = [f"{opening}{ends[k]},{ends[k + 1]}{closing}" for k in range(len(ends) - 1)]
    if closed_end:
        names[0] = "[" + names[0][1:]
        names[-1] = names[-1][:-1] + "]"
    names = names if distinct else [f"Range_{k + 1}" for k in range(len(names))]
    factor = Factor(codes, tuple(names), _flag(ordered_result, "ordered_result"))
    if labels is not None and length(labels) != len(names):
        raise FormulaError(f"it has {length(labels)} labels for {len(names)} intervals")
    return factor if labels is None else _relabel(factor, labels)


def _scale(state: State, x: Value, center: Value | None = None, scale: Value | None = None) -> Matrix:
    if not state:
        values = _observed(x)
        shift = values.mean() * _flag(center, "center", True)
        state["center"] = _number(center, "center") if isinstance(center, np.ndarray) else shift
        spread = np.sqrt(np.sum((values - state["center"]) ** 2) / max(len(values) - 1, 1))
        spread = spread if _flag(scale, "scale", True) else 1.0
        state["scale"] = _number(scale, "scale") if isinstance(scale, np.ndarray) else spread
        if state["scale"] == 0:
            raise FormulaError("the column is constant. Leave it out")
    return Matrix((numbers(x)[:, None] - state["center"]) / state["scale"], ("",))


def _numbered(columns: Floats) -> Matrix:
    return Matrix(columns, tuple(str(k + 1) for k in range(columns.shape[1])))


def _poly(state: State, x: Value, degree: Value | None = None, *, raw: Value | None = None) -> Matrix:
    values, order = numbers(x), _count(degree, "degree", 1)
    if _flag(raw, "raw"):
        return _numbered(values[:, None] ** np.arange(1, order + 1))
    if not state:
        if np.isnan(values).any():
            raise FormulaError("poly() allows no missing values. Drop those rows first, or use ns()")
        if len(np.unique(_observed(x))) <= order:
            raise FormulaError("'degree' must be less than the number of distinct values")
        state["center"] = values.mean()
        state["recurrence"] = bases.poly_recurrence(values - state["center"], order)
    return _numbered(bases.poly_basis(values - state["center"], *state["recurrence"]))


def _knots(x: Value, count: int, knots: Value | None, boundary: Value | None) -> tuple[Floats, Floats]:
    values = _observed(x)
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


def _ns(
    state: State,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    intercept: Value | None = None,
    Boundary_knots: Value | None = None,
) -> Matrix:
    constant = _flag(intercept, "intercept")
    if not state:
        state["knots"] = _knots(x, _count(df, "df", 1 + constant) - 1 - constant, knots, Boundary_knots)
    interior, boundary = state["knots"]
    return _numbered(bases.ns_basis(numbers(x), interior, boundary, constant))


def _bs(
    state: State,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value | None = None,
    intercept: Value | None = None,
    Boundary_knots: Value | None = None,
) -> Matrix:
    order, constant = _count(degree, "degree", 3), _flag(intercept, "intercept")
    if not state:
        count = _count(df, "df", order + constant) - order - constant
        state["knots"] = _knots(x, count, knots, Boundary_knots)
    interior, boundary = state["knots"]
    return _numbered(bases.bs_basis(numbers(x), interior, boundary, order, constant))


def cbind(names: list[str], values: list[Value]) -> Matrix:
    """Columns side by side. Unlike the others it needs its arguments' names."""
    if not values:
        raise FormulaError("it needs at least one column")
    check_lengths(*values)
    return Matrix(np.column_stack(np.broadcast_arrays(*map(numbers, values))), tuple(names))


_MATHS: dict[str, Any] = {"ceiling": np.ceil, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan}
_MATHS |= {"asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh}
_MATHS |= {name: getattr(np, name) for name in ["abs", "sqrt", "exp", "expm1", "log2", "log10", "log1p"]}
_MATHS |= {name: getattr(np, name) for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]}
_MATHS |= {name: getattr(np, name) for name in ["floor", "trunc", "sign"]}
_SPECIAL = {"plogis": "expit", "qlogis": "logit", "pnorm": "ndtr", "qnorm": "ndtri", "lgamma": "gammaln"}
_SUMMARIES: dict[str, Any] = {"mean": np.mean, "median": np.median, "min": np.min, "max": np.max}
_SUMMARIES |= {"sum": np.sum, "var": _variance, "sd": lambda x: np.sqrt(_variance(x))}

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _elementwise(function) for name, function in _MATHS.items()},
    **{name: _special(function) for name, function in _SPECIAL.items()},
    **{name: _summary(function) for name, function in _SUMMARIES.items()},
    "I": lambda x: x,
    "offset": lambda object: numbers(object),
    "log": _log,
    "round": _round,
    "pmin": _parallel(np.minimum, np.fmin),
    "pmax": _parallel(np.maximum, np.fmax),
    "quantile": _quantile,
    "c": _c,
    "seq": _seq,
    "ifelse": _ifelse,
    "is.na": lambda x: Logical(is_missing(x).astype(float)),
    "as.numeric": _as_numeric,
    "as.integer": lambda state, x: np.trunc(_as_numeric(state, x)),
    "as.character": _as_character,
    "factor": _factor,
    "as.factor": _as_factor,
    "ordered": _ordered,
    "as.ordered": lambda state, x: _ordered(state, x),
    "relevel": _relevel,
    "cut": _cut,
    "scale": _scale,
    "poly": _poly,
    "ns": _ns,
    "bs": _bs,
}
