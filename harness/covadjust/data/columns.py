"""Decide what a column of cells holds, and stop where a guess could change a result."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from covadjust.arrays import Floats, Ints
from covadjust.data.cells import MISSING_NUMBER, CellColumn, has_long_integers
from covadjust.data.dates import may_be_dates, read_dates
from covadjust.data.decimals import as_numbers, bare_numbers
from covadjust.data.request import Request
from covadjust.errors import InputError, listing

_LOGICAL = {"true": True, "false": False, "t": True, "f": False}
_NUMBER_WITH_SIGN = re.compile(r"\W{0,2}[\d.,]+ ?[%$€£]?\)?")
_FIRST_ROWS = 100  # which mostly show that a column has fractions
_MOST_LEVELS = 1000  # more distinct words are identifiers or free text


def marked(marks: Iterable[Any]) -> tuple[set[str], list[float]]:
    """The user's marks of a missing value: as text in lower case, and as numbers."""
    texts = {str(mark).strip().casefold() for mark in marks}
    numbers = as_numbers(pa.array(texts, pa.string()), ".")
    return texts, numbers[~np.isnan(numbers)].tolist()


def without_marks(column: CellColumn, marks: Iterable[Any]) -> CellColumn:
    """With the cells emptied that the user calls missing."""
    texts, numbers = marked(marks)
    is_mark = [text.casefold() in texts for text in column.texts.to_pylist()]
    cells = column.by_row(np.array(is_mark, dtype=bool), False)
    cells |= np.isin(column.numbers, [*numbers, *_with_decimal_commas(texts)])
    return column.without(cells)


def _with_decimal_commas(texts: set[str]) -> list[float]:
    return as_numbers(pa.array([text for text in texts if "," in text], pa.string()), ",").tolist()


def as_text(column: CellColumn) -> pd.Series:
    """Each cell as it was typed, or NaN."""
    distinct = np.asarray(column.texts, dtype=object)
    stored_numbers = np.flatnonzero(column.is_number & (column.codes < 0)).tolist()  # as a sheet has them
    if not stored_numbers:  # pandas then converts each distinct text once
        return pd.Series(pd.Series(np.append(distinct, np.nan)).array.take(column.codes))
    texts = column.by_row(distinct, np.nan)
    for row in stored_numbers:
        texts[row] = column.text_at(row)
    return pd.Series(texts)


def _long_integers(column: CellColumn) -> pd.Series | None:
    """Integers with every digit; as text if they are too long for 64 bits. None if some number is no integer."""
    digits = bare_numbers(column.texts, column.decimal).take(pa.array(column.codes, mask=column.codes < 0))
    are_integers = pc.all(pc.match_substring_regex(digits, "^-?[0-9]+$")).as_py()
    if not are_integers or len(digits) - digits.null_count < column.is_number.sum():
        return None
    for kind, nullable in ((pa.int64(), pd.Int64Dtype()), (pa.uint64(), pd.UInt64Dtype())):
        try:
            integers = digits.cast(kind)
        except pa.ArrowInvalid:
            continue
        return integers.to_pandas(types_mapper={kind: nullable}.get if integers.null_count else None)
    return as_text(column.without(column.is_word))


def _as_numbers(column: CellColumn) -> pd.Series:
    numbers = column.numbers
    if has_long_integers(numbers):
        if (exact := _long_integers(column)) is not None:
            return exact
    elif _are_whole(numbers[:_FIRST_ROWS]) and _are_whole(numbers):
        return pd.Series(numbers.astype(np.int64), copy=False)
    return pd.Series(numbers, copy=False)


def _are_whole(numbers: Floats) -> bool:
    return bool((numbers == np.floor(numbers)).all())


def _as_logicals(column: CellColumn, words: list[str], codes: Ints) -> pd.Series:
    meanings = np.zeros(len(column.texts), dtype=bool)
    meanings[codes] = [_LOGICAL[word.casefold()] for word in words]
    values = column.by_row(meanings, False)
    if column.is_filled.all():
        return pd.Series(values)
    return pd.Series(pd.arrays.BooleanArray(values, ~column.is_filled))


def _as_dates(name: str, column: CellColumn, request: Request) -> pd.Series | None:
    """None for dates that are in doubt, unless the column is to be used."""
    codes, rows = np.unique(column.codes, return_inverse=True)
    texts = column.texts.take(codes[codes >= 0]).to_pylist()
    has_empty_cells = codes[0] < 0
    try:
        if column.is_number.any():
            odd = column.text_at(int(column.is_number.argmax()))
            raise InputError(f"Column '{name}' holds dates, but also the number '{odd}'. Mend such cells.")
        dates = read_dates(name, texts, request.dates)
    except InputError:
        if request.uses(name):
            raise
        return None
    if dates is None:
        return None
    return pd.Series(dates.array.take(rows - has_empty_cells, allow_fill=True))


def two_spellings(words: Iterable[str]) -> tuple[str, str] | None:
    """The first two words that differ only in letter case, spaces or a final stop."""
    spellings: dict[str, str] = {}
    for word in words:
        key = " ".join(unicodedata.normalize("NFKC", word).casefold().rstrip(".").split())
        if spellings.setdefault(key, word) != word:
            return spellings[key], word
    return None


def _check_words(name: str, column: CellColumn, words: list[str]) -> None:
    """Refuse what looks like numbers with a stray word or with signs, or like one level in two spellings."""
    keep = f"To keep the column as categories, name it in text (--text '{name}')."
    distinct_numbers = len(np.unique(column.numbers[column.is_number]))
    word_cells = np.count_nonzero(column.is_word)
    words_are_rare = word_cells == 1 or word_cells < 0.05 * np.count_nonzero(column.is_filled)
    if distinct_numbers > 10 or (distinct_numbers > 1 and words_are_rare):
        strays = [word for word in words if word.casefold() not in MISSING_NUMBER]
        if word_cells == 1 and column.is_word[0]:
            keep += " If that first row is the header, give its number (--header)."
        raise InputError(
            f"Column '{name}' holds numbers, but also {listing(strays, 4)}. Mend those cells, or call them missing "
            f"(--missing '{name}={strays[0]}'). {keep}"
        )
    if len(words) > 10 and all(map(_NUMBER_WITH_SIGN.fullmatch, words)):
        raise InputError(f"Column '{name}' holds numbers with signs, such as '{words[0]}'. Remove the signs. {keep}")
    if len(words) < _MOST_LEVELS and (pair := two_spellings(words)):
        raise InputError(f"Column '{name}' has both '{pair[0]}' and '{pair[1]}'. Spell them alike. {keep}")


def interpret(name: str, column: CellColumn, request: Request) -> pd.Series:
    """Numbers, dates, logicals or text. A column that is in doubt is an error if it is checked, and else text."""
    if name in request.missing:
        column = without_marks(column, request.missing[name])
    if name in request.text:
        return as_text(column)
    if not len(column.texts):
        return _as_numbers(column)
    codes = np.flatnonzero(np.bincount(column.codes[column.is_word]))[:_MOST_LEVELS]
    words = column.texts.take(codes).to_pylist()
    folded = [word.casefold() for word in words]
    is_missing_mark = np.array([word in MISSING_NUMBER for word in folded], dtype=bool)
    if is_missing_mark.all():
        if column.ambiguous is None:
            return _as_numbers(column)
        if request.checks(name):
            raise InputError(
                f"In column '{name}', '{column.ambiguous}' may be a decimal or thousands. "
                "Give the decimal mark (--decimal , or .)."
            )
        return as_text(column)
    has_numbers = column.is_number.any()
    is_mostly_words = np.count_nonzero(column.is_word) > np.count_nonzero(column.is_number)
    if is_mostly_words and may_be_dates([word for word in words[:10] if word.casefold() not in MISSING_NUMBER]):
        dates = _as_dates(name, column.without(np.isin(column.codes, codes[is_missing_mark])), request)
        return as_text(column) if dates is None else dates
    if not has_numbers and set(folded) <= _LOGICAL.keys() and set(folded) not in ({"f"}, {"t"}):  # F may be a sex
        return _as_logicals(column, words, codes)
    if not has_numbers and (set(folded) <= {"yes", "no"} or set(folded) == {"y", "n"}):
        is_one_case = len(set(folded)) == len(folded)
        return as_text(column) if is_one_case else as_text(column).str.lower()
    if request.checks(name):
        _check_words(name, column, words)
    return as_text(column)
