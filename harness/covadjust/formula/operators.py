"""R's operators on values, with its rules for NA."""

import re

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import FormulaError, listing
from covadjust.formula.collation import collation_key
from covadjust.formula.values import Factor, Logical, Matrix, Value, as_factor, is_missing, length, numbers

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ARITHMETIC |= {"%%": np.mod, "%/%": np.floor_divide}
_COMPARISONS = {"==": np.equal, "!=": np.not_equal, "<": np.less, ">": np.greater}
_COMPARISONS |= {"<=": np.less_equal, ">=": np.greater_equal}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
MAX_SEQUENCE = 100_000


def check_lengths(*values: Value) -> int:
    """The common length of values that are each either that long or single."""
    sizes = {length(value) for value in values} - {1}
    if len(sizes) > 1:
        raise FormulaError("its parts have different lengths. To test for several values, use %in%")
    return sizes.pop() if sizes else 1


def sequence(start: float, end: float, by: float) -> Floats:
    """start, start + by, ... as far as `end`."""
    steps = (end - start) / by if by else -1
    if not 0 <= steps < MAX_SEQUENCE:
        raise FormulaError(f"a sequence must have between 1 and {MAX_SEQUENCE:,} values")
    values = start + by * np.arange(int(steps + 1e-10) + 1)
    return np.minimum(values, end) if by > 0 else np.maximum(values, end)


def _ranks(operator: str, left: Value, right: Value) -> list[Floats]:
    """Two values, of which one is text or a factor, as positions in one order."""
    pair = [as_factor(left), as_factor(right)]
    labels = set(pair[0].levels + pair[1].levels)
    ordered = [factor for factor in pair if factor.ordered]
    if operator in ("==", "!="):
        order = tuple(labels)
    elif ordered:
        order = ordered[0].levels
        if unknown := labels.difference(order):
            raise FormulaError(f"{listing(sorted(unknown))} is not among the levels {listing(order)}")
    elif all(isinstance(value, Factor) and value.text for value in (left, right)):
        order = tuple(sorted(labels, key=collation_key))
    else:
        raise FormulaError(f"'{operator}' needs two numbers, two texts or an ordered factor")
    return [np.where(factor.codes < 0, np.nan, factor.recode(order).codes) for factor in pair]


def _member(left: Value, right: Value) -> Logical:
    if isinstance(left, Factor) or isinstance(right, Factor):
        found = as_factor(left).recode(as_factor(right).used_levels()).codes >= 0
    else:
        found = np.isin(numbers(left), numbers(right))
    return Logical((found | (is_missing(left) & is_missing(right).any())).astype(float))


def _refuse_date_as_text(left: Value, right: Value) -> None:
    """A column of dates is numbers here, so it would never equal the text of a date."""
    for column, text in ((left, right), (right, left)):
        if isinstance(column, np.ndarray) and isinstance(text, Factor):
            for date in filter(_DATE.fullmatch, text.levels[:1]):
                raise FormulaError(f'write the date as as.Date("{date}")')


def _arithmetic(operator: str, left: Value, right: Value) -> Value:
    """A matrix keeps its columns' names."""
    matrices = [value for value in (left, right) if isinstance(value, Matrix)]
    if not matrices:
        return _ARITHMETIC[operator](numbers(left), numbers(right))
    a, b = (value.values if isinstance(value, Matrix) else numbers(value)[:, None] for value in (left, right))
    if 1 not in (a.shape[1], b.shape[1]) and a.shape[1] != b.shape[1]:
        raise FormulaError("its parts have different numbers of columns")
    widest = max(matrices, key=lambda matrix: len(matrix.names))
    return Matrix(_ARITHMETIC[operator](a, b), widest.names)


def _comparison(operator: str, left: Value, right: Value) -> Logical:
    is_textual = isinstance(left, Factor) or isinstance(right, Factor)
    a, b = _ranks(operator, left, right) if is_textual else (numbers(left), numbers(right))
    return Logical(np.where(np.isnan(a) | np.isnan(b), np.nan, _COMPARISONS[operator](a, b)))


def _logic(operator: str, a: Floats, b: Floats) -> Logical:
    """& or |."""
    decisive = float(operator == "|")  # one such operand settles it, even beside NA
    is_settled = (np.abs(np.sign(a)) == decisive) | (np.abs(np.sign(b)) == decisive)
    otherwise = np.where(np.isnan(a) | np.isnan(b), np.nan, 1 - decisive)
    return Logical(np.where(is_settled, decisive, otherwise))


def binary(operator: str, left: Value, right: Value) -> Value:
    """left <operator> right."""
    _refuse_date_as_text(left, right)
    if operator == "%in%":
        return _member(left, right)
    check_lengths(left, right)
    if operator in _ARITHMETIC:
        return _arithmetic(operator, left, right)
    if operator in _COMPARISONS:
        return _comparison(operator, left, right)
    a, b = numbers(left), numbers(right)
    if operator == ":" and a.size == b.size == 1:
        return sequence(a[0], b[0], 1.0 if a[0] <= b[0] else -1.0)
    if operator in ("&", "|"):
        return _logic(operator, a, b)
    raise FormulaError(f"'{operator}' is not supported here")


def unary(operator: str, value: Value) -> Value:
    """!value, -value or +value."""
    if operator == "!":
        return binary("==", numbers(value), np.zeros(1))
    return binary("*", np.array([-1.0 if operator == "-" else 1.0]), value)
