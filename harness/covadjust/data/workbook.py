"""Excel and OpenDocument workbooks."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.data.columns import could_be_grouped, stripped
from covadjust.data.extras import require
from covadjust.data.layout import SAMPLE_LINES, find_header
from covadjust.data.request import Cells, Request
from covadjust.errors import InputError


def _text(cell: Any) -> str:
    """A cell as it would be typed."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def _column(cells: list[Any], verbatim: bool) -> pd.Series:
    if not verbatim and all(cell == "" or type(cell) in (int, float) for cell in cells):
        return pd.Series([np.nan if cell == "" else cell for cell in cells], dtype=float)
    texts = [_text(cell) for cell in cells]
    if not verbatim:  # beside text with decimal commas, the number 1.234 must not read as thousands
        texts = [t + "0" * (type(c) is float and could_be_grouped(t, ".")) for c, t in zip(cells, texts, strict=True)]
    return stripped(pd.Series(texts, dtype=object))


def _rows(book: Any, name: str, has_merges: bool) -> list[list[Any]]:
    """A cell that is merged down a column, as a group's name often is, gives its value to each of its rows."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if rows and has_merges else ():
        for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
            row[left] = rows[top][left]
    return rows


def _is_table(rows: list[list[Any]]) -> bool:
    """Unlike a sheet of notes or a codebook, a table of data has rows of several cells, and some numbers."""
    wide = [row for row in rows if sum(cell != "" for cell in row) > 1]
    return len(wide) > 1 and any(type(cell) in (int, float) or _text(cell)[-1:].isdigit() for r in wide for cell in r)


def read_workbook(path: Path, request: Request) -> Cells:
    """The one sheet that holds a table. A formula gives its saved value, and an error such as #N/A is missing."""
    calamine = require("python_calamine", "files", "Reading a workbook")
    with path.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
    sheets = {
        sheet.name: _rows(book, sheet.name, path.suffix.lower() != ".ods")  # whose merges calamine cannot read
        for sheet in book.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
    }
    tables = [name for name, rows in sheets.items() if _is_table(rows)]
    filled = [name for name, rows in sheets.items() if rows]
    rows = sheets[request.choose(tables or filled, filled, "sheet")]
    sample = [(line, [_text(cell) for cell in row]) for line, row in enumerate(rows[:SAMPLE_LINES], 1)]
    if not (sample := [(line, row) for line, row in sample if any(row)]):
        raise InputError(f"The sheet's first {SAMPLE_LINES} rows are empty. Move the table up.")
    skip, header = find_header(sample)
    names = request.spelt(header)
    columns = {j: _column([row[j] for row in rows[skip:]], name in request.text) for j, name in enumerate(names)}
    return Cells(names, pd.DataFrame(columns), request.decimal, typed=False)
