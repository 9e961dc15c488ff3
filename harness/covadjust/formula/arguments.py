"""Read the arguments of a formula's functions. Messages are clauses: the evaluator says where they arose."""

from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import FormulaError, listing
from covadjust.formula.values import Factor, Value, numbers, strings

State = dict[str, Any]
MAX_BASIS = 100


def one_number(value: Value | None, name: str, default: float = np.nan) -> float:
    values = np.array([default]) if value is None else numbers(value)
    if values.size != 1 or not np.isfinite(values[0]):
        raise FormulaError(f"'{name}' must be one number")
    return float(values[0])


def one_count(
    value: Value | None, name: str, default: float = np.nan, lowest: int = 1, highest: int = MAX_BASIS
) -> int:
    count = one_number(value, name, default)
    if not (lowest <= count <= highest and count.is_integer()):
        raise FormulaError(f"'{name}' must be a whole number from {lowest} to {highest}")
    return int(count)


def one_text(value: Value | None, name: str, default: str) -> str:
    if value is None:
        return default
    if not isinstance(value, Factor) or len(labels := labels_in(value)) != 1:
        raise FormulaError(f"'{name}' must be one text in quotes")
    return labels[0]


def one_choice(value: Value | None, name: str, choices: tuple[str, ...]) -> str:
    """The first choice is the default."""
    choice = one_text(value, name, choices[0])
    if choice not in choices:
        raise FormulaError(f"'{name}' must be one of {listing(choices)}")
    return choice


def one_flag(value: Value | None, name: str, default: bool = False) -> bool:
    return bool(one_number(value, name, default))


def observed(x: Value) -> Floats:
    values = numbers(x)
    values = values[~np.isnan(values)]
    if not values.size or np.isinf(values).any():
        raise FormulaError("it needs some values, and all of them finite")
    return values


def labels_in(value: Value) -> tuple[str, ...]:
    return tuple(label for label in strings(value) if label is not None)
