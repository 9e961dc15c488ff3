"""The numbers in a printed line or a value, to find a result that the other side worked out by hand."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats
from covadjust.ports.columns import as_table, value_columns
from covadjust.ports.records import BootstrapRecord, FitRecord, HypothesisTest

_NUMBER = re.compile(
    r"""(?<![\w.]) (?:
        -? (?: \d{1,3} (?:,\d{3})+ (?!\.?\d*,\d\b) | \d+ )  # with or without commas between the thousands
        (?: \.(?P<decimals>\d+) )? (?: [eE](?P<exponent>[-+]?\d+) )?
        | -?[Ii]nf | (?P<missing>NA|NaN|nan|None)
    ) (?!\w)""",
    re.VERBOSE,
)
_LEVEL = re.compile(r"\b(90|95|99) ?%")
_MOST_NUMBERS = 2000  # of one value. A larger one is data
_MOST_DECIMALS = 8
_CHANCE = 0.1
TELLING = 5e-3  # the relative precision of three digits. Numbers with fewer are equal by chance too often


@dataclass(frozen=True, eq=False)
class Numbers:
    """Values, each with half the last digit that was shown. For text, `words` is what stood around them."""

    values: Floats
    slack: Floats
    words: str = ""

    @property
    def telling(self) -> Bools:
        """Those that could hardly turn up by chance: three digits, and not a small whole number."""
        is_whole = self.values == np.round(self.values)
        has_digits = np.where(is_whole, np.abs(self.values) > 100, self.slack <= TELLING * np.abs(self.values))
        return has_digits & np.isfinite(self.values)

    def where(self, kept: Bools) -> "Numbers":
        """Some of them."""
        return Numbers(self.values[kept], self.slack[kept])

    def matches(self, other: "Numbers", tolerance: float) -> Bools:
        """(these, the other's): whether they are equal as far as both are shown."""
        shown = np.maximum.outer(self.slack, other.slack)
        return np.isclose(other.values, self.values[:, None], rtol=tolerance, atol=shown, equal_nan=True)

    def found_in(self, other: "Numbers", tolerance: float) -> bool:
        """Whether the other holds all of these, and some in enough digits to tell."""
        if not self.telling.any():
            return False
        equal = self.matches(other, tolerance)
        is_telling = equal & self.telling[:, None] & (other.slack <= TELLING * np.abs(self.values)[:, None])
        is_found = equal.any(axis=1) | ~np.isfinite(self.values)
        return bool(is_found.all() and is_telling.any() and self._chance_in(other) < _CHANCE)

    def _chance_in(self, other: "Numbers") -> float:
        """How likely it is that so many numbers of about their size hold all of these by accident."""
        values, slack = self.values[self.telling], self.slack[self.telling]
        steps = 10.0 ** -np.arange(_MOST_DECIMALS)
        is_multiple = np.column_stack([np.round(values, decimals) == values for decimals in range(_MOST_DECIMALS)])
        last_digit = np.maximum(2 * slack, np.where(is_multiple, steps, 0).max(axis=1))
        neighbours = np.sum(np.abs(np.unique(other.values) - values[:, None]) <= np.abs(values[:, None]) / 2, axis=1)
        return float(np.minimum(neighbours * last_digit / np.abs(values), 1).prod())


def exactly(values: Any) -> Numbers:
    """With all their digits."""
    array = np.asarray(values, dtype=float).ravel()
    array = array[np.isfinite(array)]
    return Numbers(array, np.zeros(len(array)))


def joined(parts: list[Numbers]) -> Numbers:
    """As one."""
    parts = [exactly([]), *parts]
    return Numbers(np.concatenate([part.values for part in parts]), np.concatenate([part.slack for part in parts]))


def without_numbers(text: str) -> str:
    """What stands around the numbers of a line."""
    return _NUMBER.sub(" ", _LEVEL.sub("", text))


def _in_text(text: str) -> Numbers:
    values, slack = [], []
    for match in _NUMBER.finditer(_LEVEL.sub("", text)):
        exponent = max(min(int(match["exponent"] or 0), 300), -300)
        last_digit = 10.0 ** (exponent - len(match["decimals"] or ""))
        values.append(np.nan if match["missing"] else float(match[0].replace(",", "")))
        slack.append(last_digit / 2 if match["decimals"] or match["exponent"] else 0.0)
    words = " ".join(re.findall(r"[^\W\d]+", without_numbers(text).casefold()))
    return Numbers(np.array(values[:_MOST_NUMBERS]), np.array(slack[:_MOST_NUMBERS]), words)


def numbers_in(value: Any) -> Numbers:
    """Of a converted value. Row labels and dates are not among them."""
    if isinstance(value, str):
        return _in_text(value)
    if isinstance(value, dict | list):
        return joined([numbers_in(item) for item in (value.values() if isinstance(value, dict) else value)])
    if isinstance(value, FitRecord):
        return exactly([*value.coef, *([] if value.se is None else value.se)])
    if isinstance(value, HypothesisTest):
        parts = (value.p, value.statistic, value.df, value.estimate)
        return joined([exactly(part) for part in parts if part is not None])
    if isinstance(value, BootstrapRecord):
        return exactly(value.estimates)
    if not isinstance(value, int | float | np.ndarray | pd.Series | pd.DataFrame) or np.size(value) > _MOST_NUMBERS:
        return exactly([])
    columns = value_columns(as_table(value))
    return joined([exactly(column.values) for column in columns if column.labels is None and not column.is_date])


def derived_numbers(result: Any) -> Floats:
    """What summaries of a result show: its own numbers, its ratios, and its Wald statistics, p-values and limits."""
    own = numbers_in(result).values
    if not isinstance(result, FitRecord) or result.se is None:
        return own
    from scipy.special import ndtr, ndtri, stdtr, stdtrit

    degrees = max(result.nobs - np.count_nonzero(~np.isnan(result.coef)), 1)
    with np.errstate(all="ignore"):
        z = result.coef / result.se
        widths = np.outer([ndtri(0.975), stdtrit(degrees, 0.975)], result.se)
        located = np.concatenate([result.coef, *(result.coef - widths), *(result.coef + widths)])
        tails = [2 * ndtr(-np.abs(z)), 2 * stdtr(degrees, -np.abs(z))]
        return exactly(np.concatenate([own, located, np.exp(located), z, z**2, *tails])).values
