"""Numbers as people read them: no exponent where digits will do, and no more digits than the data support."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

_SMALLEST_FIXED, _LARGEST_FIXED = 1e-6, 1e15
_INTERVAL = ("estimate", "lower", "upper")


def p_text(p: float) -> str:
    """Three decimals. A p-value is never shown as 0."""
    if math.isnan(p):
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def confidence_level(alpha: float) -> str:
    """As in "95%"."""
    return f"{100 * (1 - alpha):g}%"


def is_p_column(name: Any) -> bool:
    """Whether a table's column holds p-values."""
    last = str(name[-1] if isinstance(name, tuple) else name)
    return last == "p" or last.startswith("p_")


def decimals_for(size: float, digits: int) -> int:
    """The decimals that show so many significant digits of a number."""
    if not 0 < abs(size) < math.inf:
        return 0
    return max(digits - 1 - math.floor(math.log10(abs(size))), 0)


def fixed(value: float, decimals: int) -> str:
    """With commas between thousands. Only a number too large or small to count its digits gets an exponent."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if abs(value) >= _LARGEST_FIXED or (decimals > 8 and 0 < abs(value) < _SMALLEST_FIXED):
        return f"{value:.2e}"
    return f"{value:z,.{decimals}f}"


def significant(value: float, digits: int = 3) -> str:
    """A number that has fewer digits gets no zeros added, and none loses a digit before the point."""
    most = decimals_for(value, digits)
    return fixed(value, next((decimals for decimals in range(most) if round(value, decimals) == value), most))


def interval_decimals(estimate: float, lower: float, upper: float) -> int:
    """Enough for two digits of the margin of error, and for three of an estimate that is at least 1."""
    margin = min(upper - estimate, estimate - lower)
    if not 0 < margin < math.inf:
        return decimals_for(estimate, 3)
    return max(decimals_for((upper - lower) / 2, 2), decimals_for(margin, 1), min(decimals_for(estimate, 3), 2))


def interval_parts(estimate: float, lower: float, upper: float, decimals: int | None = None) -> list[str]:
    """The three to the same decimals. A limit that would round to 0 keeps a digit, since its side of 0 matters."""
    if decimals is None:
        decimals = interval_decimals(estimate, lower, upper)

    def with_a_digit(value: float) -> str:
        return fixed(value, decimals if round(value, decimals) else max(decimals_for(value, 1), decimals))

    excludes_zero = lower > 0 or upper < 0
    return [with_a_digit(estimate) if excludes_zero else fixed(estimate, decimals), *map(with_a_digit, (lower, upper))]


def interval_text(estimate: float, lower: float, upper: float, decimals: int | None = None) -> str:
    """As in "3.44 (2.48 to 4.41)"."""
    value, low, high = interval_parts(estimate, lower, upper, decimals)
    return f"{value} ({low} to {high})" if low and high else value


def _column_texts(name: Any, cells: Sequence[Any]) -> list[str]:
    texts = []
    for cell in cells:
        if pd.isna(cell) is True:
            texts.append("")
        elif isinstance(cell, bool):
            texts.append("yes" if cell else "no")
        elif not isinstance(cell, int | float):
            texts.append(str(cell))
        elif is_p_column(name):
            texts.append(p_text(cell))
        elif str(name).startswith(("smd", "correlation")):
            texts.append(fixed(cell, 3))
        else:
            texts.append(significant(cell))
    return texts


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as a paper's text. An estimate, its error and its limits share their decimals."""
    columns = [_column_texts(name, column.tolist()) for name, column in table.items()]
    shown = pd.DataFrame(dict(enumerate(columns)), table.index, dtype=object).set_axis(table.columns, axis=1)
    if table.columns.is_unique and set(_INTERVAL) <= set(table.columns) and len(table):
        rows = table[list(_INTERVAL)].to_numpy(dtype=float).tolist()
        shown[list(_INTERVAL)] = [interval_parts(*row) for row in rows]
        if "se" in table:
            shown["se"] = [fixed(se, interval_decimals(*row)) for se, row in zip(table["se"], rows, strict=True)]
    return shown
