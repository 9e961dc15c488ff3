"""CSV and TSV, as people save them.

Arrow splits a regular table. One with uneven rows or doubtful quotes is split again, row by row, to say what is wrong.
"""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from covadjust.data.arrow_texts import all_bytes
from covadjust.data.cells import EMPTY, read_column
from covadjust.data.decimals import DecimalMarks, is_number
from covadjust.data.encoding import OTHER_FORMAT, decode, detect_encoding, encoding_notes
from covadjust.data.grid import read_grid
from covadjust.data.layout import SAMPLE_ROWS, find_header, find_separator
from covadjust.data.quoting import Row, count_lines, split_rows
from covadjust.data.request import FileColumns, Request
from covadjust.errors import InputError

_BLOCK = 1 << 20  # bytes that Arrow splits at a time, in the processor's cache
_TAIL = 10_000  # characters in which footnotes are looked for


def _end_of_table(text: str, start: int, separator: str) -> int:
    """The position before the last lines that have no separator, which are empty or footnotes."""
    end = len(text)
    for line in reversed(text[max(start, end - _TAIL) :].splitlines(keepends=True)[1:]):
        if separator in line or '"' in line or is_number(line.strip()):
            break
        end -= len(line)
    return end


def _may_hide_rows(column: pa.ChunkedArray, separator: str, width: int) -> bool:
    """Whether quotes have joined lines with enough separators for a row, or Arrow has not seen them as quotes."""
    texts = all_bytes(column)
    if b'"' in texts and pc.any(pc.match_substring_regex(column, '^ +"')).as_py():
        return True
    if b"\n" not in texts and b"\r" not in texts:
        return False
    broken = column.filter(pc.match_substring_regex(column, r"[\r\n]"))
    return pc.max(pc.count_substring(broken, separator)).as_py() >= width - 1


def _in_utf8(raw: bytes, encoding: str, text: str, start: int, end: int) -> pa.Buffer:
    """text[start:end]. A large file is mostly in UTF-8 already, and is then not copied."""
    if codecs.lookup(encoding).name not in ("ascii", "utf-8") or raw.startswith(codecs.BOM_UTF8):
        return pa.py_buffer(text[start:end].encode())
    return pa.py_buffer(raw)[len(text[:start].encode()) : len(raw) - len(text[end:].encode())]


def _split_regular(body: pa.Buffer, separator: str, width: int, has_quotes: bool) -> list[pa.ChunkedArray] | None:
    """The cells of each column; None unless every row plainly has `width` cells."""
    if not separator.isascii() or separator == " ":
        return None
    names = [str(position) for position in range(width)]
    try:
        table = csv.read_csv(
            body,
            csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
            csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=EMPTY,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = table.columns
    if has_quotes and any(_may_hide_rows(column, separator, width) for column in columns):
        return None
    return columns


def _without_footnotes(rows: list[Row], width: int) -> list[Row]:
    """A footnote with a separator in it is a short row at the end that follows a gap or starts with prose."""
    end = len(rows)
    while end > 1 and (len(rows[end - 1].cells) < width or not any(rows[end - 1].cells)):
        end -= 1
    is_prose = re.compile(r"[ :]").search
    starts_with_prose = any(row.cells and is_prose(row.cells[0]) for row in rows[: min(end, SAMPLE_ROWS)])
    for position in range(end, len(rows)):
        cells = rows[position].cells
        if not any(cells) or (is_prose(cells[0]) and not starts_with_prose):
            return rows[:position]
    return rows


def _lacks_only_empty_cells(cells: list[str], names: Sequence[str], numeric: Sequence[bool]) -> bool:
    """Whether a short row can only have lost its end, as when a program leaves out the last cells if they are empty."""
    if not any(names[len(cells) :]):
        return True
    return is_number(cells[-1]) and numeric[len(cells) - 1] and not any(numeric[len(cells) :])


def _check_row(row: Row, names: Sequence[str], numeric: Sequence[bool], request: Request) -> None:
    for position in row.stray_quotes:
        if position < len(names) and request.checks(names[position]):
            raise InputError(
                f"On line {row.line}, a quote opens in column '{names[position]}' and does not close. Remove it; "
                "if it means 'the same as above', write the value out."
            )
    misfit = f"Line {row.line} does not fit its header: it has {len(row.cells)} cells for {len(names)} columns."
    if any(row.cells[len(names) :]):
        raise InputError(f"{misfit} Look for a stray quote or separator.")
    is_short = len(row.cells) < len(names) and any(row.cells)
    if is_short and not request.fill and not _lacks_only_empty_cells(row.cells, names, numeric):
        raise InputError(
            f"{misfit} Its values may be in the wrong columns, so put in the separators that it lacks. "
            "If short rows lack only their last cells, say so (--fill)."
        )


def _split_irregular(rows: list[Row], names: Sequence[str], request: Request) -> list[pa.Array]:
    width = len(names)
    if request.rows is None:
        rows = _without_footnotes(rows, width)
    else:
        rows = [row for row in rows if set(row.cells).difference(EMPTY)][: request.rows]
    whole = [row.cells for row in rows if len(row.cells) == width][:SAMPLE_ROWS]
    has_numbers = [any(map(is_number, column)) for column in zip(*whole, strict=True)] or [True] * width
    for row in rows:
        if row.stray_quotes or len(row.cells) != width:
            _check_row(row, names, has_numbers, request)
    padded = [row.cells if len(row.cells) == width else (row.cells + [""] * width)[:width] for row in rows]
    columns = [pa.array(cells, pa.string()) for cells in list(zip(*padded, strict=True)) or [()] * width]
    return [pc.if_else(pc.is_in(column, pa.array(EMPTY)), None, column) for column in columns]


def read_delimited(path: Path, request: Request) -> FileColumns:
    """The encoding, the separator, the decimal mark and the header's line are found from the file."""
    raw = path.read_bytes()
    encoding = request.encoding or detect_encoding(raw)
    text = decode(raw, encoding)
    if "\0" in text:
        raise InputError(
            f"Read as {encoding}, it has a zero byte on line {count_lines(text, text.index(chr(0))) + 1}. Remove it, "
            f"or name the encoding (--encoding). {OTHER_FORMAT}"
        )
    separator, sample = find_separator(text, request)
    header, names = find_header(sample, request)
    names = request.spelt(names)
    end = _end_of_table(text, header.end, separator) if len(names) > 1 else len(text)
    has_quotes = text.find('"', header.end) >= 0
    cells = _split_regular(_in_utf8(raw, encoding, text, header.end, end), separator, len(names), has_quotes)
    if cells is None:
        rows = split_rows(text[:end], separator, header.end, count_lines(text, header.end) + 1)
        cells = _split_irregular(list(rows), names, request)
    marks = DecimalMarks(cells, request.decimal, usual="." if separator == "," else None)
    columns = [read_column(own, marks, keep_text=name in request.text) for name, own in zip(names, cells, strict=True)]
    return read_grid(names, columns, request, [] if request.encoding else encoding_notes(encoding))
