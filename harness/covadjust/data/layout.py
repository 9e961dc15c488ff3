"""Find the separator and the header of a table that people typed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

from covadjust.data.cells import MISSING_NUMBER
from covadjust.data.quoting import Row, split_rows
from covadjust.data.request import Request
from covadjust.errors import InputError

SAMPLE_ROWS = 200
_SEPARATORS = "\t;,|"
_MOST_NOTES = 30  # rows above the header that can look like data
_is_number = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?").fullmatch
_is_number_or_date = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?|\d+[-/]\d+[-/]\d+([ T][\d:.]+)?").fullmatch


def sample_of(rows: Iterable[Row], request: Request) -> list[Row]:
    """The first rows that hold something, from the header on if the user has named it."""
    filled = (row for row in rows if any(row.cells) and row.line >= (request.header or 1))
    return list(islice(filled, SAMPLE_ROWS))


def _usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The most common number of cells, and the share of the rows that have it."""
    widths = Counter(len(row.cells) for row in rows)
    width, count = max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))
    return width, count / max(len(rows), 1)


def find_separator(text: str, request: Request) -> tuple[str, list[Row]]:
    """The mark that splits most of the first rows into equally many cells, and those rows."""
    if request.sep is not None:
        return request.sep, sample_of(split_rows(text, request.sep), request)
    with_commas = sample_of(split_rows(text, ","), request)
    start = text[: with_commas[-1].end] if with_commas else ""
    samples = {
        mark: with_commas if mark == "," else sample_of(split_rows(text, mark), request)
        for mark in _SEPARATORS
        if mark in start
    }
    widths = {mark: _usual_width(sample) for mark, sample in samples.items()}
    evenness = {mark: share for mark, (width, share) in widths.items() if width > 1}
    # With decimal commas and a title, the comma can split rows as evenly as the true separator does. So it comes late.
    for mark, share in evenness.items():
        if share >= 0.9 * max(evenness.values()):
            return mark, samples[mark]
    return ",", with_commas


class _Pattern:
    """What the data look like: the columns that hold numbers, and the values that recur in the others."""

    def __init__(self, rows: Sequence[Row], width: int) -> None:
        self.width = width
        self.numeric: set[int] = set()
        self.levels: dict[int, set[str]] = {}
        later = [row.cells for row in rows[len(rows) // 2 :][-20:] if len(row.cells) == width]
        for position, column in enumerate(zip(*later, strict=True)):
            cells = [cell for cell in column if cell and cell.casefold() not in MISSING_NUMBER]
            if 2 * sum(1 for cell in cells if _is_number_or_date(cell)) > len(cells):
                self.numeric.add(position)
            elif len(set(cells)) < len(cells):
                self.levels[position] = set(cells)

    def fits(self, cells: Sequence[str]) -> bool:
        """Whether most cells are as the data's."""
        if len(cells) != self.width:
            return False
        verdicts = []
        for position, cell in enumerate(cells):
            if cell and position in self.numeric:
                verdicts.append(bool(_is_number_or_date(cell)) or cell.casefold() in MISSING_NUMBER)
            elif cell and position in self.levels:
                verdicts.append(cell in self.levels[position])
        return 2 * sum(verdicts) > len(verdicts)

    def tells(self) -> bool:
        """Whether data can be told from names at all."""
        return bool(self.numeric or self.levels)


def _named(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _full_rows(rows: Sequence[Row], width: int) -> list[Row]:
    """Those with a cell for most columns, or with words for half of them, unlike a title."""
    most = max(map(_named, rows))

    def is_full(row: Row) -> bool:
        if 2 * _named(row) == most:
            return most > 2 and not any(map(_is_number_or_date, row.cells))
        return 2 * _named(row) > most

    return [row for row in rows if is_full(row) and len(row.cells) >= width - 1]


def _blocks(rows: Sequence[Row]) -> dict[int, int]:
    """For each row's line, how many gaps lie above it. In a file that is double-spaced, none counts."""
    after_gap = [later.line > row.line + 1 + "".join(row.cells).count("\n") for row, later in pairwise(rows)]
    if 2 * sum(after_gap) > len(after_gap) + 2:
        after_gap = [False] * len(after_gap)
    blocks = {rows[0].line: 0}
    for (row, later), is_after_gap in zip(pairwise(rows), after_gap, strict=True):
        blocks[later.line] = blocks[row.line] + is_after_gap
    return blocks


def _candidates(full: list[Row], pattern: _Pattern, blocks: dict[int, int]) -> list[Row]:
    """The rows of words above the data. A short block that ends in a gap is notes, even if it has numbers."""
    candidates: list[Row] = []
    for position, row in enumerate(full):
        if not pattern.fits(row.cells):
            candidates.append(row)
            continue
        if candidates and blocks[candidates[-1].line] == blocks[row.line] and not _is_caption(candidates[-1]):
            break
        after_gap = next((k for k in range(position, len(full)) if blocks[full[k].line] > blocks[row.line]), None)
        is_short = after_gap is not None and after_gap <= min(_MOST_NOTES, len(full) // 2)
        if not _is_caption(row) and not (is_short and after_gap and not pattern.fits(full[after_gap].cells)):
            break
    return candidates


def _is_caption(row: Row) -> bool:
    """As in 'Site:, North'."""
    return next(filter(None, row.cells)).endswith(":")


def _likeliest_header(rows: Sequence[Row], width: int, request: Request) -> Row:
    full = _full_rows(rows, width)
    if not full:
        raise InputError("No row names most of the columns. Add a header, or name the separator (--sep).")
    pattern, blocks = _Pattern(rows, width), _blocks(rows)
    candidates = _candidates(full, pattern, blocks) if pattern.tells() else []
    wanted = {name.casefold() for name in request.check or ()}

    def likelihood(row: Row) -> tuple[int, bool, int, int]:
        names = len(wanted.intersection(map(str.casefold, row.cells)))
        return names, not _is_caption(row), blocks[row.line], _named(row)

    return max(candidates, key=likelihood, default=full[0])


def find_header(rows: Sequence[Row], request: Request) -> tuple[Row, list[str]]:
    """The header among the first rows, and a name for each column; '' if it has none."""
    if request.header is not None and (not rows or rows[0].line != request.header):
        raise InputError(f"header={request.header} names a row that is empty. Count from 1 at the top of the file.")
    if not rows:
        raise InputError("The file is empty.")
    width, _ = _usual_width(rows[1:] or rows)
    header = rows[0] if request.header else _likeliest_header(rows, width, request)
    names = header.cells
    if not request.header and all(_is_number(name) or name in ("", "NA") for name in names):
        raise InputError(
            f"Line {header.line} holds numbers where the header should be. Add a row of column names; or if these "
            f"are the names, say so (--header {header.line})."
        )
    if len(names) != width - 1:
        return header, names
    # R's write.table gives its row names no header. Nor has the empty cell after a trailing separator one.
    later = [row.cells for row in rows if row.line > header.line and len(row.cells) == width]
    if not any(cells[-1] for cells in later):
        return header, [*names, ""]
    if len({cells[0] for cells in later}) < len(later):
        raise InputError(
            f"The header on line {header.line} has {len(names)} names for {width} columns. Add the missing one."
        )
    return header, ["", *names]
