"""Stata, SPSS and SAS files, whose numbers may be codes with labels."""

import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covadjust.data.encoding import encoding_notes
from covadjust.data.extras import require
from covadjust.data.request import FileColumns, Request
from covadjust.data.typed import as_labelled

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_WINDOWS = "Windows-1252"
_DAY = 86_400_000_000  # microseconds


class _Clock(NamedTuple):
    """How a program counts the time in columns that have some display formats."""

    formats: str
    origin: str
    microseconds: int


_STATA = [_Clock(r"%-?t?d", "1960-01-01", _DAY), _Clock(r"%-?t[cC]", "1960-01-01", 1000)]
_SPSS = [_Clock(r"[AEJS]?DATE|YMDHMS|[QM]O?YR|WKYR", "1582-10-14", 1_000_000)]
_SAS = [
    _Clock(r"DATETIME|DATEAMPM|DT|MDYAMPM|NLDATM|[BE]8601D[TNXZ]|IS8601D[TNZ]", "1960-01-01", 1_000_000),
    _Clock(r"DATE|DDMMYY|MMDDYY|YYMM|MMYY|MONYY|YYMON|WEEKDAT|WORDDAT|NLDATE|(?:[BE]|IS)8601DA", "1960-01-01", _DAY),
]
_CLOCKS = {"read_dta": _STATA, "read_sav": _SPSS, "read_por": _SPSS, "read_sas7bdat": _SAS, "read_xport": _SAS}


class _Stored(NamedTuple):
    """A file's contents, with dates as its program's numbers."""

    names: list[str]
    columns: list[pd.Series]
    formats: list[str]
    labels: list[dict[Any, str]]  # of each column's codes
    variable_labels: list[str | None]


def _catalog_labels(pyreadstat: Any, path: Path, options: dict[str, Any]) -> dict[str, Any]:
    """SAS keeps labels in a catalog, which is read if it is beside the file."""
    labels: dict[str, Any] = {}
    for catalog in (path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat")):
        if catalog.exists():
            labels |= pyreadstat.read_sas7bcat(str(catalog), **options)[1].value_labels
    return labels


def _stata_by_pandas(path: Path) -> pd.DataFrame | None:
    """The values alone, several times as fast as ReadStat gives them. None unless all text is ASCII or sound UTF-8."""
    with path.open("rb") as file:
        is_utf8 = re.search(rb"<release>(11[89]|12\d)<", file.read(40))
    try:
        with warnings.catch_warnings(action="error", category=UnicodeWarning):
            frame = pd.read_stata(path, convert_dates=False, convert_categoricals=False)
    except (ValueError, UnicodeWarning):
        return None
    texts = [column.tolist() for _, column in frame.items() if column.dtype.kind == "O"]
    if not is_utf8 and not all("".join(column).isascii() for column in [list(frame), *texts]):
        return None
    widest = {"i": np.int64, "f": np.float64}
    return frame.astype({name: widest[dtype.kind] for name, dtype in frame.dtypes.items() if dtype.kind in widest})


def _read(pyreadstat: Any, path: Path, encoding: str | None) -> _Stored:
    reader = READERS[path.suffix.lower()]
    options = {"encoding": encoding} if encoding and reader != "read_por" else {}
    frame = _stata_by_pandas(path) if reader == "read_dta" and encoding is None else None
    if frame is None:
        frame, meta = getattr(pyreadstat, reader)(str(path), disable_datetime_conversion=True, **options)
    else:
        _, meta = pyreadstat.read_dta(str(path), metadataonly=True)
    label_sets = meta.value_labels
    if reader == "read_sas7bdat":
        label_sets = label_sets | _catalog_labels(pyreadstat, path, options)
    is_text = {name: kind == "string" for name, kind in meta.readstat_variable_types.items()}
    return _Stored(
        names=list(frame),
        columns=[frame[name] if is_text[name] else pd.to_numeric(frame[name]) for name in frame],
        formats=[meta.original_variable_types.get(name) or "" for name in frame],
        labels=[label_sets.get(meta.variable_to_label.get(name), {}) for name in frame],
        variable_labels=[meta.column_names_to_labels.get(name) for name in frame],
    )


def _with_dates(column: pd.Series, display_format: str, clocks: list[_Clock]) -> pd.Series:
    """Times in microseconds. If a typing error lies beyond even their range, the days that a model would use."""
    clock = next((clock for clock in clocks if re.match(clock.formats, display_format)), None)
    if clock is None or column.dtype.kind not in "iuf":
        return column
    counts = column.to_numpy(dtype=float)
    if (np.abs(counts) > 2**62 / clock.microseconds).any():
        return column * (clock.microseconds / _DAY) + np.datetime64(clock.origin, "D").astype(int)
    whole = np.floor(counts)
    elapsed = whole.astype("timedelta64[us]") * clock.microseconds
    elapsed += np.round((counts - whole) * clock.microseconds).astype("timedelta64[us]")
    return pd.Series(np.datetime64(clock.origin, "us") + elapsed)


def read_labelled(path: Path, request: Request) -> FileColumns:
    """Declared missing values are missing. Text that is not in the encoding that the file states is Windows's."""
    pyreadstat = require("pyreadstat", "files", "Reading a Stata, SPSS or SAS file")
    notes: list[str] = []
    try:
        stored = _read(pyreadstat, path, request.encoding)
    except (UnicodeError, pyreadstat.ReadstatError):
        if request.encoding:
            raise
        stored, notes = _read(pyreadstat, path, _WINDOWS), encoding_notes(_WINDOWS)
    clocks = _CLOCKS[READERS[path.suffix.lower()]]
    names = request.spelt(stored.names)
    columns = []
    for name, column, display_format, labels in zip(names, stored.columns, stored.formats, stored.labels, strict=True):
        column = as_labelled(name, column, labels, request)
        columns.append(column if name in request.codes else _with_dates(column, display_format, clocks))
    return FileColumns(names, columns, notes, variable_labels=dict(enumerate(stored.variable_labels)))
