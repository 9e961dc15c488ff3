"""R's functions that make text or read it. See `functions` for the conventions."""

import datetime
import math
from typing import Literal

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import FormulaError
from covadjust.formula.arguments import one_flag, one_text
from covadjust.formula.operators import check_lengths
from covadjust.formula.values import Factor, Logical, Value, as_factor, numbers, text_from_codes

_LOGICALS = dict.fromkeys(["TRUE", "true", "True", "T"], 1.0) | dict.fromkeys(["FALSE", "false", "False", "F"], 0.0)
_MAX_COMBINATIONS = 100_000
_EPOCH = datetime.date(1970, 1, 1)


def r_as_character(x: Value) -> Factor:
    factor = as_factor(x)
    return text_from_codes(factor.codes, list(factor.levels))


def r_as_logical(x: Value) -> Logical:
    if isinstance(x, Factor):
        meanings = [_LOGICALS.get(level, math.nan) for level in x.levels]
        return Logical(np.array([*meanings, math.nan])[x.codes])
    return Logical(np.abs(np.sign(numbers(x))))


def r_as_date(x: Value) -> Floats:
    if not isinstance(x, Factor):
        return numbers(x)
    try:
        days = [(datetime.date.fromisoformat(level) - _EPOCH).days for level in x.levels]
    except ValueError as error:
        raise FormulaError(f"{error}. Write dates as 2020-01-31") from None
    return np.array([*days, math.nan])[x.codes]


def _joined(factors: list[Factor], combinations: Ints, separator: str) -> list[str]:
    """The text of each row of codes."""
    labels = [(*factor.levels, "NA") for factor in factors]
    return [
        separator.join(own[code] for own, code in zip(labels, combination, strict=True))
        for combination in combinations.tolist()
    ]


def _codes(factors: list[Factor]) -> Ints:
    """(rows, factors)."""
    check_lengths(*factors)
    return np.column_stack(np.broadcast_arrays(*(factor.codes for factor in factors)))


def _pasted(values: tuple[Value, ...], separator: str) -> Factor:
    """As in R, a missing value becomes the text NA."""
    factors = [as_factor(value) for value in values]
    combinations, codes = np.unique(_codes(factors), axis=0, return_inverse=True)
    return text_from_codes(codes.ravel(), _joined(factors, combinations, separator))


def r_paste(first: Value, *others: Value, sep: Value | None = None) -> Factor:
    return _pasted((first, *others), one_text(sep, "sep", " "))


def r_paste0(first: Value, *others: Value) -> Factor:
    return _pasted((first, *others), "")


def r_interaction(
    first: Value, *others: Value, drop: Value | None = None, sep: Value | None = None, lex_order: Value | None = None
) -> Factor:
    factors = [as_factor(value) for value in (first, *others)]
    shape = tuple(max(len(factor.levels), 1) for factor in factors)
    if math.prod(shape) > _MAX_COMBINATIONS:
        raise FormulaError(f"its factors have over {_MAX_COMBINATIONS:,} combinations of levels. Use paste()")
    order: Literal["C", "F"] = "C" if one_flag(lex_order, "lex.order") else "F"  # by default the first varies fastest
    combinations = np.column_stack(np.unravel_index(np.arange(math.prod(shape)), shape, order))
    levels = tuple(_joined(factors, combinations, one_text(sep, "sep", ".")))
    if len(set(levels)) < len(levels):
        raise FormulaError("two combinations would have the same name. Give another 'sep'")
    own_codes = _codes(factors)
    codes = np.ravel_multi_index(tuple(own_codes.T), shape, mode="clip", order=order)
    factor = Factor(np.where(own_codes.min(axis=1) < 0, -1, codes), levels)
    return factor.recode(factor.used_levels()) if one_flag(drop, "drop") else factor
