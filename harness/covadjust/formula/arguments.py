"""Read the arguments of a formula's functions. Messages are clauses: the evaluator says where they arose."""

from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import FormulaError
from covadjust.formula.values import (
    Value,
    numbers,
    strings,
)

State = dict[str, Any]
MAX_BASIS = 100


def one_number(value: Value | None, name: str, default: float = np.nan) -> float:
    values = np.array([default]) if value is None else numbers(value)
    if values.size != 1 or not np.isfinite(values[0]):
        raise FormulaError(f"'{name}' must be one number")
    return float(values[0])


def one_count(value: Value | None, name: str, default: float = np.nan, lowest: int = 1) -> int:
    count = one_number(value, name, default)
    if not (lowest <= count <= MAX_BASIS and count.is_integer()):
        raise FormulaError(f"'{name}' must be a whole number from {lowest} to {MAX_BASIS}")
    return int(count)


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
