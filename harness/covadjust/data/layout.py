"""Find the separator and the header of a table that people typed."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial

from covadjust.errors import InputError, listing

SAMPLE_LINES = 200
_SEPARATORS = "\t;,|"
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    """The data begin after `skip` lines, in columns called `names`; '' is a column without a name."""

    separator: str
    skip: int
    names: list[str]


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Each row that holds something, with the number of its last line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, list(map(str.strip, row))) for row in reader)
    return [(line, row) for line, row in rows if any(row)]


def _evenness(rows: list[tuple[int, list[str]]]) -> tuple[bool, float]:
    """Whether a separator splits most rows into equally many cells, and how many rows exactly."""
    widths = Counter(len(row) for _, row in rows)
    width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
    return width > 1, count / widths.total()


def _has_numbers(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)


def find_layout(lines: list[str], separator: str | None) -> Layout:
    """The layout that the first lines of a file show. Titles and empty rows above the header are passed."""
    if not any(line.strip(_SEPARATORS + ' \r\n"') for line in lines):
        raise InputError("The file is empty.")
    text, rows = "".join(lines), cache(partial(_rows, lines))
    if separator is None:
        scores = {mark: _evenness(rows(mark)) if mark in text else (False, 1.0) for mark in _SEPARATORS}
        # With decimal commas and a title, the comma can split rows as evenly as the true separator does.
        best = max(scores.values())
        separator = next(mark for mark, score in scores.items() if score >= (best[0], 0.9 * best[1]))
        separator = separator if best[0] else ","
    return Layout(separator, *find_header(rows(separator)))


def find_header(rows: list[tuple[int, list[str]]]) -> tuple[int, list[str]]:
    """The header's line and names, among numbered rows that hold something."""
    filled = max(len(row) - row.count("") for _, row in rows)
    width = max(Counter(len(row) for _, row in rows).items(), key=lambda item: (item[1], item[0]))[0]
    for position, (line, row) in enumerate(rows):
        named, later = sum(map(bool, row)), [cells for _, cells in rows[position + 1 :]]
        fuller_header_follows = (
            len(later) > 1
            and sum(map(bool, later[0])) > named
            and not _has_numbers(later[0])
            and any(map(_has_numbers, later))
        )
        if 2 * named <= filled or len(row) < width - 1 or fuller_header_follows:
            continue
        if all(_NUMBER.fullmatch(cell) or cell in ("", "NA") for cell in row):
            raise InputError(f"Line {line} holds numbers where the header should be. Add a row of column names.")
        if repeated := [name for name, count in Counter(row).items() if name and count > 1]:
            raise InputError(f"The header on line {line} names {listing(repeated)} twice. Rename or delete one.")
        if len(row) == width - 1:  # R's write.table gives its row names no header; a trailing separator neither
            trailing = not any(cells[-1] for cells in later if len(cells) == width)
            if not trailing and len({cells[0] for cells in later}) < len(later):
                raise InputError(
                    f"The header on line {line} has {len(row)} names for {width} columns. Add the missing one."
                )
            row = [*row, ""] if trailing else ["", *row]
        return line, row
    raise InputError("No row names most of the columns. Add a header, or name the separator with sep.")
