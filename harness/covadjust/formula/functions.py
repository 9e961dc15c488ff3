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
from covadjust.errors import FormulaError
from covadjust.formula.arguments import MAX_BASIS, State, observed, one_count, one_flag, one_number
from covadjust.formula.basis_functions import r_bs, r_ns, r_poly, r_scale
from covadjust.formula.factor_functions import (
    r_as_character,
    r_as_factor,
    r_as_numeric,
    r_cut,
    r_factor,
    r_ordered,
    r_relevel,
)
from covadjust.formula.operators import binary, check_lengths, sequence
from covadjust.formula.values import (
    Factor,
    Logical,
    Matrix,
    Value,
    as_factor,
    is_missing,
    numbers,
    strings,
    text_from_codes,
)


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
    values, places = numbers(x), one_count(digits, "digits", 0, lowest=-MAX_BASIS)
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
        return reduce(skipping if one_flag(na_rm, "na.rm") else function, map(numbers, others), numbers(first))

    return apply


def _summary(function: Callable[[Floats], Any]) -> Callable[..., Value]:
    def apply(state: State, x: Value, *, na_rm: Value | None = None) -> Value:
        if not state:
            if is_missing(x).any() and not one_flag(na_rm, "na.rm"):
                raise FormulaError("the column has missing values. Add na.rm = TRUE")
            state["value"] = np.atleast_1d(function(observed(x)))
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
    start, end = one_number(from_, "from"), one_number(to, "to")
    if length_out is not None:
        return np.linspace(start, end, one_count(length_out, "length.out"))
    return sequence(start, end, one_number(by, "by", 1 if start <= end else -1))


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
    "as.numeric": r_as_numeric,
    "as.integer": lambda state, x: np.trunc(r_as_numeric(state, x)),
    "as.character": r_as_character,
    "factor": r_factor,
    "as.factor": r_as_factor,
    "ordered": r_ordered,
    "as.ordered": lambda state, x: r_ordered(state, x),
    "relevel": r_relevel,
    "cut": r_cut,
    "scale": r_scale,
    "poly": r_poly,
    "ns": r_ns,
    "bs": r_bs,
}
