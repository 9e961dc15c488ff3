"""Decide what a column of text holds, and stop where a guess could change a result."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import InputError, listing

MISSING = ["", "NA"]
# Other programs' marks for a missing number. In a column of words they are levels like any other.
_MISSING_NUMBER = {"na", "n/a", "#n/a", "nan", "null", ".", "-"}
_LOGICAL = {"true": True, "false": False, "t": True, "f": False}
_MINUS = str.maketrans({"\u2212": "-"})
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}\{mark}\d{{3}}") for mark in ",."}
_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[\{other} '\u00a0\u202f]\d{{3}})+)(?:\{mark}\d*)?|\{mark}\d+)"
        r"(?:[eE][-+]?\d+)?|[-+]?Inf"
    )
    for mark, other in (".,", ",.")
}


def stripped(column: pd.Series) -> pd.Series:
    """Text without stray spaces, in one Unicode form, and with NaN for what is missing."""
    codes, cells = pd.factorize(column)
    tidy = (unicodedata.normalize("NFC", str(cell).strip()) for cell in cells)
    values = np.array([*(np.nan if cell in MISSING else cell for cell in tidy), np.nan], dtype=object)
    return pd.Series(values[codes], column.index)


def without(column: pd.Series, marks: list[Any], labels: Mapping[Any, str]) -> pd.Series:
    """A column in which some values, or the codes that have those labels, are missing."""
    texts = {str(mark).strip().casefold() for mark in marks}
    numbers = {_number(text, ".") for text in texts} - {None}

    def is_marked(cell: Any) -> bool:
        value = (_number(cell, ".") or _number(cell, ",")) if isinstance(cell, str) else cell
        return value in numbers or str(cell).casefold() in texts or labels.get(cell, "").strip().casefold() in texts

    column = column.mask(column.isin([cell for cell in column.dropna().unique() if is_marked(cell)]))
    return column.cat.remove_unused_categories() if column.dtype == "category" else column


def _number(cell: str, decimal: str) -> float | None:
    cell = cell.translate(_MINUS)
    if not _PATTERNS[decimal].fullmatch(cell):
        return None
    return float(re.sub(rf"[^-+\w\{decimal}]", "", cell).replace(",", "."))


def decimal_marks(cells: list[str]) -> set[str]:
    """The marks that some of these cells can only be using for decimals."""
    return {
        mark
        for mark, other in (".,", ",.")
        if any(mark in cell and _number(cell, mark) is not None and _number(cell, other) is None for cell in cells)
    }


def could_be_grouped(cell: str, mark: str) -> bool:
    """Whether a cell reads as a decimal and as thousands, like 1,234."""
    return bool(_GROUPED[mark].fullmatch(cell))


def _check_words(name: str, cells: list[str], counts: list[int], numbers: list[float | None]) -> None:
    keep = f"To keep the column as categories, name it in text (--text '{name}')."
    words = [cell for cell, number in zip(cells, numbers, strict=True) if number is None]
    in_words = sum(count for count, number in zip(counts, numbers, strict=True) if number is None)
    numeric = len(cells) - len(words)
    if numeric > 10 or (numeric > 1 and (in_words < 0.05 * sum(counts) or in_words == 1)):
        raise InputError(
            f"Column '{name}' holds numbers, but also {listing(words, 4)}. Mend those cells, or call them missing "
            f"(--missing '{name}={words[0]}'). {keep}"
        )
    if len(words) > 10 and all(re.fullmatch(r"\W{0,2}[\d.,]+ ?[%$€£]?\)?", word) for word in words):
        raise InputError(f"Column '{name}' holds numbers with signs, such as '{words[0]}'. Remove the signs. {keep}")
    spellings: dict[str, str] = {}
    for word in words:
        key = " ".join(unicodedata.normalize("NFKC", word).casefold().rstrip(".").split())
        if spellings.setdefault(key, word) != word:
            raise InputError(f"Column '{name}' has both '{spellings[key]}' and '{word}'. Spell them alike. {keep}")


def interpret(name: str, column: pd.Series, decimal: str | None) -> pd.Series:
    """A stripped column of text as numbers, logicals or text. `decimal` is None if the file does not show it."""
    codes, uniques = pd.factorize(column)
    cells, counts = list(uniques), np.bincount(codes + 1)[1:].tolist()
    if len(own := decimal_marks(cells[:1000])) == 1:
        decimal = own.pop()
    if decimal is None and (doubtful := [cell for cell in cells if could_be_grouped(cell, ",")]):
        raise InputError(
            f"In column '{name}', '{doubtful[0]}' may be a decimal or thousands. "
            "Give the decimal mark (--decimal , or .)."
        )
    folded = [cell.casefold() for cell in cells]
    numbers = [
        np.nan if low in _MISSING_NUMBER else _number(cell, decimal or ".")
        for cell, low in zip(cells, folded, strict=True)
    ]
    if None not in numbers:
        return pd.Series(np.array([*numbers, np.nan])[codes], column.index)
    if set(folded) <= _LOGICAL.keys() and set(folded) not in ({"f"}, {"t"}):  # F alone may be a sex
        return column.str.lower().map(_LOGICAL).astype("boolean")
    if set(folded) <= {"yes", "no"} or set(folded) == {"y", "n"}:
        return column if len(set(folded)) == len(folded) else column.str.lower()
    _check_words(
        name, cells, counts, [None if low in _MISSING_NUMBER else x for x, low in zip(numbers, folded, strict=True)]
    )
    return column
