"""R's `ifelse`, and dplyr's `if_else` and `case_when`. See `functions` for the conventions."""

import numpy as np

from covadjust.arrays import Ints
from covadjust.errors import FormulaError
from covadjust.formula.operators import check_lengths
from covadjust.formula.values import Factor, Logical, Value, as_factor, is_missing, numbers, text_from_codes

NA = Logical(np.array([np.nan]))


def _choose(choices: Ints, options: list[Value]) -> Value:
    """Each row's value from the option that it chooses, in the one type that holds them all."""
    rows = np.arange(len(choices))
    factors = [option for option in options if isinstance(option, Factor)]
    if not factors:
        stacked = np.array([np.broadcast_to(numbers(option), len(rows)) for option in options])
        chosen = stacked[choices, rows]
        return Logical(chosen) if all(isinstance(option, Logical) for option in options) else chosen
    labelled = [as_factor(option) for option in options if not _is_na(option)]
    levels = tuple(dict.fromkeys(level for factor in labelled for level in factor.levels))
    stacked = np.array([np.broadcast_to(as_factor(option).recode(levels).codes, len(rows)) for option in options])
    codes = stacked[choices, rows]
    if any(factor.text for factor in factors):
        return text_from_codes(codes, list(levels))
    ordered = all(factor.ordered and factor.levels == levels for factor in factors)
    return Factor(codes, levels, ordered)


def _is_na(value: Value) -> bool:
    return isinstance(value, Logical) and bool(is_missing(value).all())


def _check_one_type(options: list[Value]) -> None:
    if len({isinstance(option, Factor) for option in options if not _is_na(option)}) > 1:
        raise FormulaError("its values mix text and numbers. Make them all one or the other")


def _branches(test: Value, yes: Value, no: Value, missing: Value) -> Value:
    condition = numbers(test)
    if check_lengths(test, yes, no, missing) != len(condition):
        raise FormulaError("its test must depend on a column")
    choices = np.select([np.isnan(condition), condition != 0], [2, 0], default=1)
    return _choose(choices, [yes, no, missing])


def r_ifelse(test: Value, yes: Value, no: Value) -> Value:
    if any(isinstance(value, Factor) and not value.text for value in (yes, no)):
        raise FormulaError("R would return the factor's codes. Wrap the factor in as.character(), or use if_else()")
    return _branches(test, yes, no, NA)


def r_if_else(condition: Value, true: Value, false: Value, missing: Value | None = None) -> Value:
    missing = NA if missing is None else missing
    if not isinstance(condition, Logical):
        raise FormulaError("its condition must be TRUE or FALSE, as in x == 1")
    _check_one_type([true, false, missing])
    return _branches(condition, true, false, missing)


def case_when(conditions: list[Value], values: list[Value], default: Value) -> Value:
    """The value of the first condition that is TRUE; a missing condition is not."""
    if not all(isinstance(condition, Logical) for condition in conditions):
        raise FormulaError("each condition must be TRUE or FALSE, as in x == 1")
    _check_one_type([*values, default])
    size = check_lengths(*conditions, *values, default)
    holds = [np.broadcast_to(numbers(condition) == 1, size) for condition in conditions]
    choices = np.select(holds, range(len(holds)), default=len(holds))
    return _choose(choices, [*values, default])
