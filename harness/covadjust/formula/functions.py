"""The R functions that a formula may call: this table and that of `special_forms` are all of them.

Parameters carry R's names, with `_` for a dot and a trailing `_` after a Python keyword. A function
whose first parameter is `state` stores there what it learns from the data, and finds it there again
when it is applied to new data. Messages are clauses: the evaluator says where they arose.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.formula.arguments import MAX_BASIS, one_count, one_flag, one_number
from covadjust.formula.basis_functions import r_bs, r_ns, r_poly, r_scale
from covadjust.formula.conditions import r_if_else, r_ifelse
from covadjust.formula.factor_functions import (
    r_add_na,
    r_as_factor,
    r_as_numeric,
    r_cut,
    r_droplevels,
    r_factor,
    r_ordered,
    r_relevel,
)
from covadjust.formula.operators import binary, check_lengths, sequence
from covadjust.formula.summary_functions import STATISTICS, r_iqr, r_quantile, r_rank, summary
from covadjust.formula.text_functions import r_as_character, r_as_date, r_as_logical, r_interaction, r_paste, r_paste0
from covadjust.formula.values import (
    Factor,
    Logical,
    Matrix,
    Value,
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


_MATHS: dict[str, Any] = {"ceiling": np.ceil, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan}
_MATHS |= {"asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh}
_MATHS |= {name: getattr(np, name) for name in ["abs", "sqrt", "exp", "expm1", "log2", "log10", "log1p"]}
_MATHS |= {name: getattr(np, name) for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]}
_MATHS |= {name: getattr(np, name) for name in ["floor", "trunc", "sign"]}
_SPECIAL = {"plogis": "expit", "qlogis": "logit", "pnorm": "ndtr", "qnorm": "ndtri", "lgamma": "gammaln"}

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _elementwise(function) for name, function in _MATHS.items()},
    **{name: _special(function) for name, function in _SPECIAL.items()},
    **{name: summary(statistic) for name, statistic in STATISTICS.items()},
    "I": lambda x: x,
    "offset": lambda object: numbers(object),
    "log": _log,
    "round": _round,
    "pmin": _parallel(np.minimum, np.fmin),
    "pmax": _parallel(np.maximum, np.fmax),
    "quantile": r_quantile,
    "IQR": r_iqr,
    "rank": r_rank,
    "c": _c,
    "seq": _seq,
    "ifelse": r_ifelse,
    "if_else": r_if_else,
    "is.na": lambda x: Logical(is_missing(x).astype(float)),
    "as.numeric": r_as_numeric,
    "as.integer": lambda state, x: np.trunc(r_as_numeric(state, x)),
    "as.double": r_as_numeric,
    "as.logical": r_as_logical,
    "as.character": r_as_character,
    "as.Date": r_as_date,
    "paste": r_paste,
    "paste0": r_paste0,
    "interaction": r_interaction,
    "droplevels": r_droplevels,
    "addNA": r_add_na,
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
