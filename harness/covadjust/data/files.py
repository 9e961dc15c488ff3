"""`read`: a data file of any format as a DataFrame."""

import codecs
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.data.columns import interpret, stripped, without
from covadjust.data.delimited import read_delimited
from covadjust.data.labelled import READERS, read_labelled, with_labels
from covadjust.data.parquet import read_parquet
from covadjust.data.r_files import read_r
from covadjust.data.request import Cells, Request
from covadjust.data.workbook import read_workbook
from covadjust.errors import CovadjustError, InputError, check_choice, listed

# By suffix: the reader, and which of sep, decimal, encoding and sheet it takes.
_Format = tuple[Callable[[Path, Request], Cells], tuple[str, ...]]
_TEXT: _Format = (read_delimited, ("sep", "decimal", "encoding"))
_FORMATS: dict[str, _Format] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], (read_workbook, ("decimal", "sheet"))),
    **dict.fromkeys([".parquet", ".pq"], (read_parquet, ())),
    **dict.fromkeys([".rds", ".rdata", ".rda"], (read_r, ("encoding", "sheet"))),
    **dict.fromkeys(READERS, (read_labelled, ("encoding",))),
}
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def _cells(reader: Callable[[Path, Request], Cells], path: Path, request: Request) -> Cells:
    try:
        return reader(path, request)
    except (CovadjustError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file, and documents few
        raise InputError(
            f"It cannot be read as a {path.suffix} file ({str(error) or type(error).__name__}). "
            "Check that it is whole and has its format's suffix, or save it again as CSV."
        ) from error


def _is_footnote(row: pd.Series) -> bool:
    return len(row) > 2 and row.count() == 1 and isinstance(row.iloc[0], str)


def _observations(cells: Cells, request: Request) -> pd.DataFrame:
    """The rows, without the empty ones and the footnotes of a sheet or a text file."""
    frame = cells.frame
    if not cells.typed and frame.iloc[:, -1].hasnans:  # both have a gap there
        frame = frame.dropna(how="all")
        while len(frame) > 1 and _is_footnote(frame.iloc[-1]):
            frame = frame.iloc[:-1]
    if frame.empty:
        raise InputError("The file has a header but no rows of data.")
    for j in () if cells.typed else frame.columns[:2]:
        cell = frame.iat[-1, j]
        if (
            str(cell).casefold().rstrip(":") in _TOTALS
            and (frame[j] == cell).sum() == 1
            and cells.names[j] not in request.text
        ):
            raise InputError(
                f"The last row, '{cell}', holds totals and not an observation. Delete it; or if that is a level, "
                "name its column in text (--text)."
            )
    return frame.reset_index(drop=True)


def _column(column: pd.Series, name: str, labels: Mapping[Any, str], cells: Cells, request: Request) -> pd.Series:
    as_text, checked = name in request.text, request.checks(name)
    is_text = column.dtype.kind == "O" and pd.api.types.infer_dtype(column) == "string"
    if is_text and cells.typed:
        column = stripped(column)
    if marks := request.missing.get(name):
        column = without(column, marks, labels)
    if name not in request.codes and (labels or (as_text and column.dtype.kind in "iuf")):
        return with_labels(name, column, labels, as_text, checked)
    if as_text or not checked or not (is_text or (column.dtype.kind == "O" and not cells.typed)):
        return column
    found = interpret(name, column, cells.decimal)
    # Digits that a format declares as text, such as postcodes, stay text.
    return column if cells.typed and found.dtype.kind == "f" and name not in request.codes else found


def _table(cells: Cells, request: Request) -> pd.DataFrame:
    frame = _observations(cells, request)
    filled = [j for j, name in enumerate(cells.names) if name or frame[j].notna().any()]
    # A first column without a name holds row names. Any other keeps its place under a made-up name.
    kept, kinds = [j for j in filled if cells.names[j] or j > filled[0]], frame.dtypes.tolist()
    for j in kept:
        name = cells.names[j]
        if kinds[j].kind not in "iuf" or j in cells.labels or name in request.text or name in request.missing:
            frame[j] = _column(frame[j], name, cells.labels.get(j, {}), cells, request)
    frame = frame[kept] if len(kept) < len(kinds) else frame
    return frame.set_axis([cells.names[j] or f"X{j + 1}" for j in kept], axis=1)


def read(
    path: str | PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    text: Iterable[str] = (),
    codes: Iterable[str] = (),
    missing: Mapping[str, Any] | None = None,
    check: Iterable[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, R, Stata, SPSS or SAS file into a DataFrame.

    The suffix gives the format. The separator, the decimal mark and the header's line are found from the file.
    `NA` and an empty cell are missing; `None` is a level. Factors keep their order, and codes with labels become
    unordered factors in the order of the codes. A column that could be misread is an error, which these settle:

    - `sep`, `decimal`, `encoding` (UTF-8 by default); `sheet`, which also names a data frame in an .RData file.
    - `text`: columns to keep as categories. `codes`: columns to take as numbers, whatever their labels.
    - `missing`: further marks of a missing value, by column, as in {"age": [999, "unknown"]}.
    - `check`: the columns that you will use ("." stands for all). Others are left as they are, and these are found
      in any letter case.

    >>> import pathlib, tempfile, covadjust as ca
    >>> path = pathlib.Path(tempfile.mkdtemp(), "trial.csv")
    >>> _ = path.write_text("Trial 7\\n\\ndose;arm\\n1,5;None\\n2,25;Drug\\n")
    >>> ca.read(path).to_dict("list")
    {'dose': [1.5, 2.25], 'arm': ['None', 'Drug']}
    """
    if not isinstance(path, str | PathLike):
        raise InputError(f"path must be a file's name; got {type(path).__name__}.")
    path, sep = Path(path).expanduser(), "\t" if sep in ("tab", "\\t") else sep
    if decimal is not None:
        check_choice("decimal", decimal, ".,")
    if sep is not None and len(sep) != 1:
        raise InputError(f"sep must be one character, or 'tab'; got '{sep}'.")
    if not isinstance(missing, Mapping | None):
        raise InputError("missing must give the marks by column, as in missing={'age': [999]}.")
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(f"There is no encoding '{encoding}'. Name one such as cp1252.") from None
    marks = {name: np.array(values, dtype=object).ravel().tolist() for name, values in (missing or {}).items()}
    checked = None if check is None else set(listed(check))
    request = Request(sep, decimal, encoding, sheet, set(listed(text)), set(listed(codes)), marks, checked)
    reader, takes = _FORMATS.get(path.suffix.lower(), _TEXT)
    for argument in ("sep", "decimal", "encoding", "sheet"):
        if getattr(request, argument) is not None and argument not in takes:
            raise InputError(f"{argument} does not apply to the format of {path}. Leave it out.")
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        return _table(_cells(reader, path, request), request)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
