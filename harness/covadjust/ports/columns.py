"""Tables and vectors as columns of numbers, so that both languages' types compare alike."""

import contextlib
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.data.files import read
from covadjust.errors import CovadjustError
from covadjust.ports.objects import Aggregates, signature

_LOGICAL = {"TRUE": 1.0, "FALSE": 0.0, "True": 1.0, "False": 0.0}


def as_table(value: Any) -> pd.DataFrame:
    """Any scalar, vector or array as a table. Further axes are folded into the columns."""
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, pd.Series | pd.Categorical):
        return pd.Series(value).to_frame(0)
    array = np.atleast_1d(np.asarray(value))
    return pd.DataFrame(array.reshape(len(array), -1 if array.size else 1))


def as_numbers(column: pd.Series) -> tuple[Floats, bool]:
    """A column's values, and whether they stand for text. Text that is all numbers or logicals is those."""
    if column.dtype.kind in "iufb":
        return column.to_numpy(dtype=float, na_value=np.nan), False
    if column.dtype.kind == "M":
        return ((column.dt.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(dtype=float), False
    codes, distinct = pd.factorize(column)
    labels = [str(label) for label in distinct]
    try:
        values, is_text = [float(_LOGICAL.get(label, label)) for label in labels], False
    except ValueError:
        values, is_text = [zlib.crc32(label.encode(errors="replace")) / 2**32 for label in labels], True
    return np.array([*values, np.nan])[codes], is_text


def as_matrix(table: pd.DataFrame) -> Floats:
    """`as_numbers` of every column."""
    columns = [as_numbers(column)[0] for _, column in table.items()]
    return np.array(columns).reshape(len(columns), len(table)).T


def labels_of(axis: pd.Index) -> list[str]:
    """An axis's names, or nothing if it has only positions."""
    if axis.dtype.kind in "iu" or not axis.is_unique:
        return []
    labels = [":".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in axis]
    return [] if all(label.isdigit() or not label for label in labels) else labels


def aggregate(table: pd.DataFrame) -> Aggregates:
    """Each column's aggregates. No extreme or quantile is among them, since those are somebody's value."""
    matrix = as_matrix(table)
    known = np.isfinite(matrix)
    filled = np.where(known, matrix, np.where(known, matrix, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    return Aggregates(len(table), labels_of(table.columns), (~known).sum(axis=0) * 1.0, signature(filled))


def tables_in(files: list[Path]) -> list[pd.DataFrame]:
    """Those of a script's files that can be read as tables."""
    tables = []
    for file in files:
        if file.suffix.lower() in (".csv", ".tsv", ".txt"):
            with contextlib.suppress(CovadjustError):
                tables.append(read(file, check=[]))
    return tables
