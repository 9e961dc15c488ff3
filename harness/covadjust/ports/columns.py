"""Tables and vectors as columns of numbers or labels, so that both languages' types compare alike."""

import contextlib
import hashlib
import re
import warnings
import zlib
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import CovadjustError
from covadjust.ports.records import Aggregates, FitRecord, HypothesisTest
from covadjust.ports.signatures import BY_POSITION, WITH_OUTCOME, signature
from covadjust.ports.sources import is_data_file

LABELS_SUFFIX = " (labels)"  # of the second column that R sends for labelled codes
_LOGICAL = {"TRUE": 1.0, "FALSE": 0.0, "True": 1.0, "False": 0.0}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?Z?)?")
_MOST_BYTES = 200_000_000  # of a file that is read again


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or text. For text, `values` are positions in `labels`. Dates are days."""

    name: str
    values: Floats
    labels: list[str] | None = None
    is_date: bool = False
    is_index: bool = False

    def take(self, rows: Any) -> "Column":
        """Some rows, in their order."""
        return replace(self, values=self.values[rows])

    def shown(self, row: int) -> str:
        """One cell, as a reader would write it."""
        value = self.values[row]
        if np.isnan(value):
            return "NA"
        if self.labels is not None:
            return f"'{self.labels[int(value)]}'"
        if self.is_date:
            return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
        return f"{value:.0f}" if abs(value) < 1e15 and value == round(value) else f"{value:.7g}"

    def hashed(self, key: bytes | None) -> Floats:
        """The values, with text as numbers that do not depend on the other rows."""
        if self.labels is None:
            return self.values
        encoded = [label.encode(errors="replace") for label in self.labels]
        if key is None:
            numbers = [zlib.crc32(label) / 2**32 for label in encoded]
        else:
            numbers = [
                int.from_bytes(hashlib.blake2b(label, digest_size=4, key=key).digest()) / 2**32 for label in encoded
            ]
        return np.array([*numbers, np.nan])[np.nan_to_num(self.values, nan=-1).astype(int)]


def _days(dates: pd.Series) -> Floats:
    return ((dates.dt.tz_localize(None) - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)).to_numpy(dtype=float)


def as_column(series: pd.Series, name: str = "") -> Column:
    """Text that is all numbers, logicals or ISO dates is those."""
    if series.dtype.kind in "iufb":
        return Column(name, series.to_numpy(dtype=float, na_value=np.nan))
    if series.dtype.kind == "M":
        return Column(name, _days(series), is_date=True)
    if series.dtype.kind == "m":
        return Column(name, (series / pd.Timedelta(days=1)).to_numpy(dtype=float))
    codes, distinct = pd.factorize(series)
    labels = [str(label) for label in distinct]
    with contextlib.suppress(ValueError):
        return Column(name, np.array([*(float(_LOGICAL.get(label, label)) for label in labels), np.nan])[codes])
    if all(map(_ISO_DATE.fullmatch, labels)):
        dates = pd.to_datetime(pd.Series(labels), format="ISO8601", errors="coerce", utc=True)
        return Column(name, np.append(_days(dates), np.nan)[codes], is_date=True)
    return Column(name, np.where(codes < 0, np.nan, codes), labels)


def as_table(value: Any) -> pd.DataFrame:
    """Any scalar, vector, array, model or test as a table. Further axes are folded into the columns."""
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, FitRecord):
        return pd.concat([value.params] if value.se is None else [value.params, value.bse], axis=1)
    if isinstance(value, HypothesisTest):
        return pd.DataFrame({"statistic": [value.statistic], "p": [value.p]}).dropna(axis=1)
    if isinstance(value, pd.Series | pd.api.extensions.ExtensionArray):
        return pd.Series(value).to_frame(0)
    if isinstance(value, date):
        return pd.DataFrame([pd.Timestamp(value)])
    array = np.atleast_1d(np.asarray(value))
    return pd.DataFrame(array.reshape(len(array), -1 if array.size else 1))


def labels_of(axis: pd.Index) -> list[str]:
    """An axis's names, or nothing if it has only numbers."""
    if axis.dtype.kind in "iu":
        return []
    labels = [":".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in axis]
    return [] if all(label.isdigit() or not label for label in labels) else labels


def value_columns(table: pd.DataFrame) -> list[Column]:
    """Under their headings, if those are names."""
    names = labels_of(table.columns) or [""] * table.shape[1]
    return [as_column(series, name) for name, (_, series) in zip(names, table.items(), strict=True)]


def index_columns(table: pd.DataFrame) -> list[Column]:
    """The levels of the index. One that only counts the rows is none."""
    if isinstance(table.index, pd.RangeIndex) and table.index.name is None and table.index.step > 0:
        return []
    levels = [table.index.get_level_values(k) for k in range(table.index.nlevels)]
    return [replace(as_column(pd.Series(level), str(level.name or "")), is_index=True) for level in levels]


def aggregate(columns: list[Column], key: bytes | None) -> Aggregates:
    """No extreme or quantile is among the aggregates, since those are somebody's value.

    With a `key`, as from version 2 on, the order of the rows does not count. Each column is tied to its rows by its
    covariance with the first column, or a lone one by that with the row's number. Fractions go by their logarithm.
    """
    matrix = np.array([column.hashed(key) for column in columns]).T
    if key is not None:
        is_fraction = np.all(np.isnan(matrix) | (matrix > 0) & (matrix <= 1), axis=0)
        matrix[:, is_fraction] = np.log(matrix[:, is_fraction])
    known = np.isfinite(matrix)
    means = np.where(known, matrix, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    filled = np.where(known, matrix, means)
    signatures = signature(filled)
    if key is not None and len(filled):
        anchor = filled[:, 0] if len(columns) > 1 else np.arange(len(filled), dtype=float)
        signatures[WITH_OUTCOME] = signature(filled, anchor)[WITH_OUTCOME]
        signatures[BY_POSITION] = np.nan
    names = [column.name for column in columns]
    return Aggregates(len(matrix), names if any(names) else [], (~known).sum(axis=0) * 1.0, signatures, key)


def tables_in(files: list[Path]) -> list[pd.DataFrame]:
    """Those of a script's files that can be read as tables."""
    from covadjust.data.files import read

    tables = []
    for file in files:
        if is_data_file(file) and file.is_file() and file.stat().st_size < _MOST_BYTES:
            with contextlib.suppress(CovadjustError), warnings.catch_warnings(action="ignore"):
                tables.append(read(file, check=[]))
    return tables
