"""A column of a text table or a sheet, with each cell known as a number, a word or empty."""

import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from covadjust.arrays import Bools, Floats, Ints
from covadjust.data.arrow_texts import Texts, first_cells, in_one_piece
from covadjust.data.decimals import DecimalMarks, ambiguous_cell, as_numbers, is_number, plain_numbers
from covadjust.formula.conversion import EXACT_INTEGERS

EMPTY = ["", "NA"]
# Other programs' marks for a missing number. In a column of words they are levels like any other.
MISSING_NUMBER = {"na", "n/a", "#n/a", "nan", "null", ".", "-"}
MISSING_NUMBER |= {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
_NO_TEXTS = pa.array([], pa.string())


def as_typed(number: float) -> str:
    """With all its digits, and no decimals if it is whole."""
    return repr(number).removesuffix(".0")


@dataclass(frozen=True, eq=False)
class CellColumn:
    """A cell has a number, a text, both or neither. The texts of a column of plain numbers are not kept."""

    numbers: Floats  # NaN for a cell that is no number
    codes: Ints  # into `texts`, or -1
    texts: pa.Array  # distinct, without stray spaces
    decimal: str = "."
    ambiguous: str | None = None  # a cell that may be a decimal or thousands, if nothing tells which

    @classmethod
    def of_numbers(cls, numbers: Floats) -> "CellColumn":
        """With no texts."""
        return cls(numbers, np.broadcast_to(np.int64(-1), len(numbers)), _NO_TEXTS)

    @cached_property
    def is_number(self) -> Bools:
        """Which cells are numbers."""
        return ~np.isnan(self.numbers)

    @cached_property
    def is_word(self) -> Bools:
        """Which cells hold text that is no number."""
        if not len(self.texts):
            return np.zeros(len(self.numbers), dtype=bool)
        return (self.codes >= 0) & ~self.is_number

    @cached_property
    def is_filled(self) -> Bools:
        """Which cells hold something."""
        return self.is_number | self.is_word if len(self.texts) else self.is_number

    def text_at(self, row: int) -> str:
        """A cell as it would be typed."""
        if self.codes[row] >= 0:
            return self.texts[self.codes[row]].as_py()
        return as_typed(float(self.numbers[row])) if self.is_number[row] else ""

    def take(self, rows: Ints | slice) -> "CellColumn":
        """Some rows."""
        return replace(self, numbers=self.numbers[rows], codes=self.codes[rows])

    def without(self, cells: Bools) -> "CellColumn":
        """With some cells emptied."""
        return replace(self, numbers=np.where(cells, np.nan, self.numbers), codes=np.where(cells, -1, self.codes))

    def by_row(self, values: NDArray[Any], empty: object) -> NDArray[Any]:
        """One value for each of `texts`, as one for each row."""
        return np.append(values, [empty])[self.codes]


def has_long_integers(numbers: Floats) -> bool:
    """Whether some number is so large that a float may have lost digits of it."""
    return bool((numbers >= EXACT_INTEGERS).any() or (numbers <= -EXACT_INTEGERS).any())


def _encoded(cells: Texts) -> tuple[Ints, pa.Array]:
    encoded = in_one_piece(cells).dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def distinct_texts(cells: Texts, empty: list[str]) -> tuple[Ints, pa.Array]:
    """Each cell's code, and the texts without stray spaces and in one Unicode form. Those in `empty` get -1."""
    codes, texts = _encoded(cells)
    tidy = pc.utf8_trim_whitespace(texts)
    if pc.all(pc.string_is_ascii(tidy)).as_py() is False:
        tidy = pa.array([unicodedata.normalize("NFC", text) for text in tidy.to_pylist()], tidy.type)
    tidy = pc.if_else(pc.is_in(tidy, pa.array(empty, tidy.type)), None, tidy)
    if tidy.equals(texts):
        return codes, texts
    merged, texts = _encoded(tidy)
    return np.append(merged, -1)[codes], texts


def _if_plain_numbers(cells: Texts, marks: DecimalMarks) -> Floats | None:
    first = set(first_cells(cells))
    if not all(is_number(cell.strip()) for cell in first):
        return None
    if any(cell != cell.strip() for cell in first):
        cells = pc.utf8_trim_whitespace(cells)
    decimal = marks.of(cells)
    numbers = plain_numbers(cells, decimal) if decimal else None
    if numbers is None or has_long_integers(numbers):  # which need their text
        return None
    return numbers


def read_column(cells: Texts, marks: DecimalMarks, keep_text: bool = False, empty: list[str] = EMPTY) -> CellColumn:
    """From each cell's text, or null."""
    if not keep_text and (plain := _if_plain_numbers(cells, marks)) is not None:
        return CellColumn.of_numbers(plain)
    codes, texts = distinct_texts(cells, empty)
    may_be_number = np.asarray(pc.match_substring_regex(texts, "^(?:[-+\u2212.,0-9]|[Ii]nf$)"))
    numbers = np.full(len(texts) + 1, np.nan)
    if not may_be_number.any():
        return CellColumn(numbers[codes], codes, texts)
    candidates = texts.filter(may_be_number)
    decimal = marks.of(candidates)
    numbers[:-1][may_be_number] = as_numbers(candidates, decimal or ".")
    ambiguous = None if decimal else ambiguous_cell(candidates)
    return CellColumn(numbers[codes], codes, texts, decimal or ".", ambiguous)
