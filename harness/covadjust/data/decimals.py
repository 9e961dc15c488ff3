"""Numbers written with a decimal point or a decimal comma, and which of the two a column uses."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covadjust.arrays import Floats
from covadjust.data.arrow_texts import Texts, all_bytes, chunks_of, first_cells, in_one_piece

_MINUS = "\u2212"
_MOST_CELLS = 1000
_GROUPED = f"^ *[-+{_MINUS}]?[1-9][0-9]{{0,2}}[.,][0-9]{{3}} *$"  # 1,234: either mark


def _number_pattern(decimal: str, thousands: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{thousands} '\u2019\u00a0\u202f][0-9]{{3}})+"
    digits = f"(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"^[-+{_MINUS}]?(?:(?:{digits})(?:[eE][-+]?[0-9]+)?|[Ii]nf)$"


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_IS_NUMBER = {mark: re.compile(pattern).match for mark, pattern in _NUMBER.items()}


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return bool(_IS_NUMBER["."](cell) or _IS_NUMBER[","](cell))


def _has_marks(cells: Texts) -> bool:
    text = all_bytes(cells)
    return b"." in text or b"," in text


def plain_numbers(cells: Texts, decimal: str) -> Floats | None:
    """The quick way, for cells that are all empty or bare numbers. Each is read to the nearest float."""
    if decimal == ",":
        cells = in_one_piece(cells)
        text = all_bytes(cells)
        if b"." in text:
            return None
        validity, offsets, _ = cells.buffers()
        buffers = [validity, offsets, pa.py_buffer(text.replace(b",", b"."))]
        cells = pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in chunks_of(numbers)])


def bare_numbers(cells: Texts, decimal: str) -> pa.Array:
    """Each number as Python would write it, without marks of thousands; null for any other cell."""
    numbers = pc.if_else(pc.match_substring_regex(cells, _NUMBER[decimal]), cells, None)
    numbers = pc.replace_substring(numbers, _MINUS, "-")
    numbers = pc.replace_substring_regex(numbers, f"^[+]|[^-+0-9a-zA-Z{decimal}]", "")
    return pc.replace_substring(numbers, ",", ".")


def as_numbers(cells: Texts, decimal: str) -> Floats:
    """NaN for a cell that is no number."""
    return np.asarray(bare_numbers(cells, decimal).cast(pa.float64()))


def _proved_by(cells: Iterable[str]) -> set[str]:
    """The marks without which some cell would be no number."""
    proved = set()
    for cell in map(str.strip, set(cells)):
        marks = [mark for mark in ".," if _IS_NUMBER[mark](cell)]
        if len(marks) == 1:
            proved.update(marks)
    return proved


def _proved_in(column: Texts) -> set[str]:
    if proved := _proved_by(first_cells(column)):
        return proved
    if not _has_marks(column):
        return set()
    marked = column.filter(pc.match_substring_regex(column, "^[^A-Za-z]*[.,][0-9]"))
    telling = marked.filter(pc.invert(pc.match_substring_regex(marked, _GROUPED)))
    return _proved_by(first_cells(telling, _MOST_CELLS))


def ambiguous_cell(column: Texts) -> str | None:
    """The first cell that reads as a decimal and as thousands, like 1,234."""
    if not _has_marks(column):
        return None
    ambiguous = column.filter(pc.match_substring_regex(column, _GROUPED))
    return ambiguous[0].as_py() if len(ambiguous) else None


class DecimalMarks:
    """Finds the decimal mark of each column of a file.

    `given` is the user's. `usual` is the one to assume if no cell shows any, as a comma-separated file has points.
    """

    def __init__(self, columns: Sequence[Texts], given: str | None, usual: str | None = None) -> None:
        self.columns = columns
        self.given = given
        self.usual = usual

    @cached_property
    def _in_file(self) -> set[str]:
        return set().union(*map(_proved_in, self.columns))

    def of(self, column: Texts) -> str | None:
        """The column's own cells decide, then the user, then the other columns. None if it is ambiguous."""
        own = _proved_in(column)
        if len(own) == 1:
            return own.pop()
        if self.given:
            return self.given
        cell = ambiguous_cell(column)
        if cell is None:  # the mark makes no difference, or the column has both and will be refused
            return "."
        if self.usual and self.usual in cell:
            contradicted = bool(self._in_file) and self.usual not in self._in_file
            return None if contradicted else self.usual
        return next(iter(self._in_file)) if len(self._in_file) == 1 else None
