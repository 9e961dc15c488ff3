"""From the cells under a header, in a text table or a sheet, to the columns of observations."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce

import numpy as np

from covadjust.data.cells import CellColumn
from covadjust.data.columns import interpret
from covadjust.data.request import NO_ROWS, FileColumns, Request
from covadjust.data.summary_rows import count_observations
from covadjust.errors import InputError, listing


def _observations(names: list[str], columns: list[CellColumn], request: Request) -> tuple[list[CellColumn], list[str]]:
    """The columns without empty rows, and without the notes and summaries under them; and notes that say so."""
    is_filled = reduce(np.logical_or, (column.is_filled for column in columns))
    rows = np.flatnonzero(is_filled)
    if not len(rows):
        raise InputError(NO_ROWS)
    if len(rows) < len(is_filled):
        columns = [column.take(rows) for column in columns]
    if request.rows is not None:
        if request.rows > len(rows):
            raise InputError(f"rows={request.rows} is more than the {len(rows):,} rows under the header.")
        return [column.take(slice(request.rows)) for column in columns], []
    in_use = [(name, column) for name, column in zip(names, columns, strict=True) if name or column.is_filled.any()]
    categories = {position for position, (name, _) in enumerate(in_use) if name in request.text}
    gaps = (np.flatnonzero(np.diff(rows) > 1) + 1).tolist()
    count, summaries = count_observations([column for _, column in in_use], gaps, categories)
    if count < len(rows):
        columns = [column.take(slice(count)) for column in columns]
    if not summaries:
        return columns, []
    what = "1 row under the table was" if summaries == 1 else f"{summaries} rows under the table were"
    return columns, [f"{what} left out, as totals, means or other summaries of the rows above."]


def read_grid(names: list[str], columns: list[CellColumn], request: Request, notes: Sequence[str] = ()) -> FileColumns:
    """`names` are the header's cells. A first column without a name holds row names, and is left out."""
    if repeated := [name for name, count in Counter(names).items() if count > 1 and request.checks(name)]:
        raise InputError(f"The header names {listing(repeated)} twice. Rename or delete one.")
    columns, own_notes = _observations(names, columns, request)
    in_use = [position for position, name in enumerate(names) if name or columns[position].is_filled.any()]
    kept = in_use if names[in_use[0]] else in_use[1:]
    return FileColumns(
        names=[names[position] or f"X{position + 1}" for position in kept],
        columns=[interpret(names[position], columns[position], request) for position in kept],
        notes=[*notes, *own_notes],
    )
