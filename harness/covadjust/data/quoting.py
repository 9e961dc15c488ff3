"""Split delimited text into rows of cells, and tell a quoted line break from a stray quote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from covadjust.data.decimals import is_number

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class Row:
    """Cells without their quotes and stray spaces."""

    line: int  # where it starts, counted from 1
    cells: list[str]
    end: int = 0  # the position in the text at which the next row starts
    stray_quotes: tuple[int, ...] = ()  # the cells that open a quote and do not close it


@cache
def _cell_pattern(separator: str, across_lines: bool) -> re.Pattern[str]:
    """A cell and what ends it. As in R, pandas and Excel, text after the closing quote belongs to the cell."""
    inside = '[^"]' if across_lines else '[^"\\r\\n]'
    mark = re.escape(separator)
    padding = "" if separator == " " else " *"
    return re.compile(rf'(?:{padding}"((?:{inside}++|"")*+)")?([^{mark}\r\n]*)({mark}|\r\n|\r|\n|\Z)')


@cache
def _idle_quotes_pattern(separator: str) -> re.Pattern[str]:
    """A line whose quotes could be left out, as most of R's could: each pair holds a whole cell and no separator."""
    mark = re.escape(separator)
    cell = f'(?:"[^"{mark}]*+"|[^"{mark}]*+)'
    return re.compile(f"{cell}(?:{mark}{cell})*+")


def _needs_its_quotes(line: str, separator: str) -> bool:
    return '"' in line and (separator == " " or not _idle_quotes_pattern(separator).fullmatch(line))


def _row_at(text: str, position: int, line: int, separator: str, across_lines: bool) -> Row:
    pattern = _cell_pattern(separator, across_lines)
    cells: list[str] = []
    stray_quotes = []
    ending = separator
    while ending == separator:
        match = pattern.match(text, position)
        assert match is not None
        quoted, rest, ending = match.groups()
        if quoted is None and rest.lstrip().startswith('"'):
            stray_quotes.append(len(cells))
        cells.append(((quoted or "").replace('""', '"') + rest).strip())
        position = match.end()
    return Row(line, cells, position, tuple(stray_quotes))


def _is_like(cells: list[str], model: list[str]) -> bool:
    """Whether cells make a row of the same table: as many, with numbers in most of the same places."""
    if len(cells) != len(model):
        return False
    in_place_of_numbers = [cell for cell, own in zip(cells, model, strict=True) if is_number(own)]
    return 2 * sum(map(is_number, in_place_of_numbers)) >= len(in_place_of_numbers)


def _swallows_a_row(text: str, first_line: Row, end: int, separator: str) -> bool:
    """Whether one of the lines that quotes would join to the first is a row in its own right."""
    position = first_line.end
    while position < end:
        later = _row_at(text, position, 0, separator, across_lines=False)
        if _is_like(later.cells, first_line.cells):
            return True
        position = later.end
    return False


def _quoted_row(text: str, position: int, line: int, separator: str) -> Row:
    one_line = _row_at(text, position, line, separator, across_lines=False)
    if not one_line.stray_quotes:
        return one_line
    joined = _row_at(text, position, line, separator, across_lines=True)
    if len(one_line.cells) > 1 and _swallows_a_row(text, one_line, joined.end, separator):
        return one_line
    return joined


def _pieces(line: str, separator: str) -> list[str]:
    """Spaces as a separator may be repeated, to line columns up."""
    return line.split() if separator == " " else list(map(str.strip, line.split(separator)))


def split_rows(text: str, separator: str, position: int = 0, line: int = 1) -> Iterator[Row]:
    """The rows from a position on, the empty ones too."""
    while position < len(text):
        match = _LINE.match(text, position)
        assert match is not None
        if _needs_its_quotes(match[1], separator):
            row = _quoted_row(text, position, line, separator)
            line += len(_LINE_BREAK.findall(text, position, row.end))
        else:
            row = Row(line, _pieces(match[1].replace('"', ""), separator), match.end())
            line += 1
        yield row
        position = row.end


def count_lines(text: str, end: int) -> int:
    """The line breaks before a position."""
    return len(_LINE_BREAK.findall(text, 0, end))
