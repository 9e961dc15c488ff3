"""`read`: a data file of any format as a DataFrame."""

import codecs
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covadjust.data.dates import ORDERS
from covadjust.data.delimited import read_delimited
from covadjust.data.labelled import READERS, read_labelled
from covadjust.data.parquet import read_parquet
from covadjust.data.r_files import read_r
from covadjust.data.request import NO_ROWS, FileColumns, Request
from covadjust.data.workbook import read_workbook
from covadjust.errors import CovadjustError, InputError, check_choice, check_count, listed
from covadjust.formula.attributes import attach


class _Format(NamedTuple):
    """A reader, and which it takes of the options that only some formats have."""

    reader: Callable[[Path, Request], FileColumns]
    options: tuple[str, ...]


_TEXT = _Format(read_delimited, ("sep", "decimal", "encoding", "header", "rows", "fill", "dates"))
_WORKBOOK = _Format(read_workbook, ("decimal", "sheet", "header", "rows", "dates"))
_BY_SUFFIX = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _WORKBOOK),
    **dict.fromkeys([".parquet", ".pq"], _Format(read_parquet, ())),
    **dict.fromkeys([".rds", ".rdata", ".rda"], _Format(read_r, ("encoding", "sheet"))),
    **dict.fromkeys(READERS, _Format(read_labelled, ("encoding", "dates"))),
}
FORMAT_OPTIONS = (*_TEXT.options, "sheet")


def _check(request: Request) -> None:
    if request.decimal is not None:
        check_choice("decimal", request.decimal, ".,")
    if request.dates is not None:
        check_choice("dates", request.dates, ORDERS)
    if request.sep is not None and (len(request.sep) != 1 or request.sep in '"\r\n'):
        raise InputError(f"sep must be one character, or 'tab'; got '{request.sep}'.")
    if request.header is not None:
        check_count("header", request.header)
    if request.rows is not None:
        check_count("rows", request.rows)
    try:
        codecs.lookup(request.encoding or "utf-8")
    except LookupError:
        raise InputError(f"There is no encoding '{request.encoding}'. Name one such as cp1252.") from None


def _contents(path: Path, request: Request) -> FileColumns:
    file_format = _BY_SUFFIX.get(path.suffix.lower(), _TEXT)
    for option in FORMAT_OPTIONS:
        if getattr(request, option) and option not in file_format.options:
            raise InputError(f"{option} does not apply to its format. Leave it out.")
    try:
        return file_format.reader(path, request)
    except (CovadjustError, MemoryError, Warning):
        raise
    except Exception as error:  # each library has its own errors for a damaged file, and documents few
        raise InputError(
            f"It cannot be read as a {path.suffix} file ({str(error) or type(error).__name__}). "
            "Check that it is whole and has its format's suffix, or save it again as CSV."
        ) from error


def _distinct(names: list[str]) -> list[str]:
    """As in R, a name means the first column that has it. Later ones become name.1, name.2 and so on."""
    taken = set(names)
    distinct: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        stem, copy = name or f"X{position}", 0
        unique = stem
        while unique in distinct or (unique != name and unique in taken):
            copy += 1
            unique = f"{stem}.{copy}"
        distinct[unique] = None
    return list(distinct)


def _without_index(column: pd.Series) -> pd.Series | pd.api.extensions.ExtensionArray:
    """pandas takes longer to align a Series than to read it. It would guess a type for an array of objects."""
    return column if column.dtype == object else column.array


def _frame(contents: FileColumns, request: Request) -> pd.DataFrame:
    for name, what in contents.left_aside.items():
        if name in (request.check or ()) and name not in contents.names:
            raise InputError(f"Column '{name}' holds {what}, which no model can use. Convert it, and save it again.")
    names = _distinct(contents.names)
    is_wide = len(names) > 50  # pandas warns of a frame in many pieces, and copying joins them
    frame = pd.DataFrame(dict(zip(names, map(_without_index, contents.columns), strict=True)), copy=is_wide)
    if frame.empty:
        raise InputError(NO_ROWS)
    notes = list(contents.notes)
    if request.check is None or "." in request.check:
        notes += [f"Column '{name}' was not read: it holds {what}." for name, what in contents.left_aside.items()]
    contrasts = {names[position]: own for position, own in contents.contrasts.items()}
    labels = {names[position]: label.strip() for position, label in contents.variable_labels.items() if label}
    attach(frame, notes, contrasts, labels)
    return frame


def read(
    path: str | PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    rows: int | None = None,
    fill: bool = False,
    dates: str | None = None,
    text: Iterable[str] = (),
    codes: Iterable[str] = (),
    missing: Mapping[str, Any] | None = None,
    check: Iterable[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, R, Stata, SPSS or SAS file into a DataFrame.

    The suffix gives the format. The encoding, the separator, the decimal mark and the header's line are found from
    the file, and notes and totals around the table are passed. In text, `NA` and an empty cell are missing; `None` is
    a level. Factors keep their order, and codes with labels become unordered factors in the order of the codes.
    A column that could be misread is an error, which these settle:

    - `sep`, `decimal`, `encoding`; `sheet`, which also names a data frame in an .RData file.
    - `header`: the line or the sheet's row that holds the names, counted from 1. `rows`: how many rows under it are
      observations. `fill`: rows with too few cells lack their last ones. `dates`: "dmy" or "mdy", for 01/02/2024.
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
    if not isinstance(missing, Mapping | None):
        raise InputError("missing must give the marks by column, as in missing={'age': [999]}.")
    path = Path(path).expanduser()
    request = Request(
        sep="\t" if sep in ("tab", "\\t") else sep,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header=header,
        rows=rows,
        fill=fill,
        dates=dates,
        text=set(listed(text)),
        codes=set(listed(codes)),
        missing={name: np.array(marks, dtype=object).ravel().tolist() for name, marks in (missing or {}).items()},
        check=None if check is None else set(listed(check)),
    )
    _check(request)
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        return _frame(_contents(path, request), request)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
