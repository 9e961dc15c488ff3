"""Excel and OpenDocument workbooks."""

import datetime
import io
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from covadjust.arrays import Floats
from covadjust.data.cells import CellColumn, as_typed, read_column
from covadjust.data.decimals import DecimalMarks
from covadjust.data.extras import require
from covadjust.data.grid import read_grid
from covadjust.data.layout import find_header, sample_of
from covadjust.data.quoting import Row
from covadjust.data.request import FileColumns, Request
from covadjust.data.unsaved_formulas import has_unsaved_in_ods, unsaved_in_xlsx
from covadjust.errors import InputError
from covadjust.formula.conversion import time_as_number

Sheet = list[list[Any]]  # rows of cells, from A1 on; an empty cell is ""
_NUMBER_TYPES = {int, float}
_DURATION_TYPES = {datetime.time, datetime.timedelta}
_RECOMPUTE = "Open the workbook in Excel or LibreOffice and save it, so that it holds the values."


def _text(cell: Any) -> str:
    """A cell as it would be typed."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return as_typed(cell)
    return str(cell).strip()


def _numbers_and_texts(cells: tuple[Any, ...]) -> tuple[Floats, pa.Array]:
    """What a column stores as numbers, with NaN elsewhere; and the text of its other cells."""
    types = set(map(type, cells))
    if types <= _NUMBER_TYPES:
        return np.array(cells, dtype=float), pa.nulls(len(cells), pa.string())
    if types == {str}:
        return np.full(len(cells), np.nan), pa.array(cells, pa.string())
    if types & _DURATION_TYPES:
        cells = tuple(float(time_as_number(cell)) if type(cell) in _DURATION_TYPES else cell for cell in cells)
    numbers = [cell if type(cell) in _NUMBER_TYPES else np.nan for cell in cells]
    texts = [None if type(cell) in _NUMBER_TYPES or cell == "" else _text(cell) for cell in cells]
    return np.array(numbers, dtype=float), pa.array(texts, pa.string())


def _columns(rows: Sheet, names: list[str], request: Request) -> list[CellColumn]:
    """A number that is stored as one has no decimal mark, so only text shows what the marks mean."""
    stored = [_numbers_and_texts(cells) for cells in list(zip(*rows, strict=True)) or [()] * len(names)]
    marks = DecimalMarks([texts for _, texts in stored], request.decimal)
    columns = []
    for name, (numbers, texts) in zip(names, stored, strict=True):
        column = read_column(texts, marks, keep_text=name in request.text)
        columns.append(replace(column, numbers=np.where(np.isnan(numbers), column.numbers, numbers)))
    return columns


def _read_sheet(book: Any, name: str, has_merges: bool) -> Sheet:
    """A cell that is merged down a column, as a group's name often is, gives its value to each of its rows."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = sheet.to_python(skip_empty_area=False)
    if rows and has_merges:
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            if left == right < len(rows[0]):
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = rows[top][left]
    return rows


def _is_table(rows: Sheet) -> bool:
    """Unlike a sheet of notes or a codebook, a table of data has rows of several cells, and some numbers."""
    wide_rows, has_numbers = 0, False
    for row in rows:
        if len(row) - row.count("") > 1:
            wide_rows += 1
            has_numbers = has_numbers or any(_text(cell)[-1:].isdigit() for cell in row)
        if wide_rows > 1 and has_numbers:
            return True
    return False


def _repacked(path: Path) -> io.BytesIO:
    """Some programs write archives with flaws that Excel passes over, and calamine does not."""
    packed = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(packed, "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, archive.read(name))
    packed.seek(0)
    return packed


def _open(calamine: Any, path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return calamine.CalamineWorkbook.from_filelike(file)
    except calamine.PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.") from None
    except calamine.CalamineError:
        if not zipfile.is_zipfile(path):
            raise
        return calamine.CalamineWorkbook.from_filelike(_repacked(path))


def _choose_sheet(path: Path, request: Request) -> tuple[str, Sheet]:
    """The sheet that is named, or the one visible table. A hidden sheet is read only if nothing is visible."""
    calamine = require("python_calamine", "files", "Reading a workbook")
    book = _open(calamine, path)
    has_merges = path.suffix.lower() != ".ods"  # whose merges calamine cannot read
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in worksheets]
    if request.sheet is not None:
        name = request.choose([], names, "sheet")
        return name, _read_sheet(book, name, has_merges)
    visible = [sheet.name for sheet in worksheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    for group in (visible, names):
        read = {name: _read_sheet(book, name, has_merges) for name in group}
        sheets = {name: rows for name, rows in read.items() if rows}
        if sheets:
            break
    tables = [name for name, rows in sheets.items() if _is_table(rows)]
    name = request.choose(tables or list(sheets), [], "sheet")
    return name, sheets[name]


def _check_formulas(path: Path, sheet: str, rows: Sheet, header: Row, names: list[str], request: Request) -> None:
    """Refuse a formula without a saved value in a column that is checked, unless it is a total under the table."""
    if not zipfile.is_zipfile(path):  # an .xls file, which holds a value for every formula
        return
    if path.suffix.lower() == ".ods":
        if has_unsaved_in_ods(path, sheet):
            raise InputError(f"The sheet has a formula with no saved value. {_RECOMPUTE}")
        return
    unsaved = unsaved_in_xlsx(path, sheet)
    for formula in unsaved:
        if formula.row < len(rows) and formula.column < len(names):
            rows[formula.row][formula.column] = ""
    last_with_numbers = len(rows) - 1
    while unsaved and last_with_numbers > 0 and _NUMBER_TYPES.isdisjoint(map(type, rows[last_with_numbers])):
        last_with_numbers -= 1
    for formula in unsaved:
        is_total = formula.is_aggregate and formula.row > last_with_numbers
        is_in_table = formula.row >= header.line and formula.column < len(names) and not is_total
        if is_in_table and request.checks(name := names[formula.column]):
            raise InputError(
                f"Cell {formula.address}, in column '{name}', is a formula with no saved value. {_RECOMPUTE}"
            )


def read_workbook(path: Path, request: Request) -> FileColumns:
    """The one sheet that holds a table. A formula gives its saved value, and an error such as #N/A is missing."""
    sheet, rows = _choose_sheet(path, request)
    as_text = (Row(line, [_text(cell) for cell in row]) for line, row in enumerate(rows, 1))
    header, names = find_header(sample_of(as_text, request), request)
    names = request.spelt(names)
    _check_formulas(path, sheet, rows, header, names, request)
    return read_grid(names, _columns(rows[header.line :], names, request), request)
