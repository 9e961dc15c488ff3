"""The values that variables take. Numbers are plain float arrays, with NaN for missing."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import FormulaError
from covadjust.formula.collation import collation_key
from covadjust.formula.syntax import number_text


@dataclass(frozen=True)
class Logical:
    """0, 1 or NaN."""

    values: Floats


@dataclass(frozen=True, eq=False)
class ContrastMatrix:
    """The columns that stand for a factor in a model, by their values at each level."""

    columns: Floats  # (columns, levels)
    names: tuple[str, ...]


@dataclass(frozen=True)
class Factor:
    """Codes into `levels`, with -1 for missing. `text` marks a character vector."""

    codes: Ints
    levels: tuple[str, ...]
    ordered: bool = False
    text: bool = False
    contrasts: ContrastMatrix | None = None  # its own, in place of R's default

    def recode(self, levels: tuple[str, ...]) -> "Factor":
        """The same values under other levels; those that are not among them become missing."""
        position = {level: code for code, level in enumerate(levels)}
        mapping = np.array([position.get(level, -1) for level in self.levels] + [-1])
        return replace(self, codes=mapping[self.codes], levels=levels, contrasts=None)

    def used_levels(self) -> tuple[str, ...]:
        """The levels that occur."""
        counts = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        return tuple(level for level, count in zip(self.levels, counts.tolist(), strict=True) if count)


@dataclass(frozen=True)
class Matrix:
    """Several columns that enter a model together."""

    values: Floats  # (n, columns)
    names: tuple[str, ...]


Value: TypeAlias = Floats | Logical | Factor | Matrix


def text_from_codes(codes: Ints, labels: list[str]) -> Factor:
    """A character vector, with its distinct values as levels in R's order."""
    return Factor(codes, tuple(labels), text=True).recode(tuple(sorted(set(labels), key=collation_key)))


def missing_level(levels: Iterable[str | None]) -> str:
    """The name of the level that R's `addNA` makes of missing values."""
    return "<NA>" if "NA" in levels else "NA"


def strings(value: Value) -> list[str | None]:
    """R's `as.character`."""
    factor = as_factor(value)
    return [factor.levels[code] if code >= 0 else None for code in factor.codes.tolist()]


def number_label(number: float) -> str:
    """A number as a level. Whole numbers are spelt as R spells integers, since a gap turns those into floats."""
    if number.is_integer() and abs(number) < 2**63:
        return str(int(number))
    return number_text(number)


def as_factor(value: Value) -> Factor:
    """Levels for any vector: numbers in numeric order, FALSE before TRUE."""
    if isinstance(value, Factor):
        return value
    if isinstance(value, Logical):
        return Factor(np.nan_to_num(value.values, nan=-1).astype(np.int64), ("FALSE", "TRUE"))
    values = numbers(value)
    distinct, codes = np.unique(values, return_inverse=True)
    labels = tuple(number_label(number) for number in distinct[~np.isnan(distinct)].tolist())
    # Numbers that print alike are one level, as in R.
    return Factor(np.where(np.isnan(values), -1, codes), labels).recode(tuple(dict.fromkeys(labels)))


def numbers(value: Value) -> Floats:
    """One column of numbers."""
    if isinstance(value, Factor):
        kind = "text" if value.text else "a factor"
        raise FormulaError(f"it needs numbers but was given {kind}. Convert the column to numbers first")
    if isinstance(value, Matrix):
        if value.values.shape[1] != 1:
            raise FormulaError("it needs one column but was given several")
        return value.values[:, 0]
    return value.values if isinstance(value, Logical) else value


def ranges(x: Floats) -> tuple[Any, Any, Any]:
    """Along the last axis: the least and the greatest value, and whether there are no others."""
    low, high = x.min(axis=-1, keepdims=True), x.max(axis=-1, keepdims=True)
    return low[..., 0][()], high[..., 0][()], np.all((x == low) | (x == high), axis=-1)


def length(value: Value) -> int:
    """The number of rows."""
    if isinstance(value, Factor):
        return len(value.codes)
    return len(value) if isinstance(value, np.ndarray) else len(value.values)


def is_missing(value: Value) -> Bools:
    """Which rows are missing."""
    if isinstance(value, Factor):
        return value.codes < 0
    return np.isnan(value.values).sum(axis=1) > 0 if isinstance(value, Matrix) else np.isnan(numbers(value))


def take(value: Value, rows: Ints) -> Value:
    """Some rows."""
    if isinstance(value, Factor):
        return replace(value, codes=value.codes[rows])
    return value[rows] if isinstance(value, np.ndarray) else replace(value, values=value.values[rows])


def take_or_missing(value: Value, rows: Ints) -> Value:
    """A copy of some rows, with a missing value where the row is -1."""
    taken = take(value, rows)
    if isinstance(taken, Factor):
        taken.codes[rows < 0] = -1
    elif isinstance(taken, np.ndarray):
        taken[rows < 0] = np.nan
    else:
        taken.values[rows < 0] = np.nan
    return taken
