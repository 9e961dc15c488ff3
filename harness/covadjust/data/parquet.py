"""Parquet files."""

import base64
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from covadjust.data.request import FileColumns, Request
from covadjust.data.typed import as_saved
from covadjust.formula.conversion import EXACT_INTEGERS


def _saved_as_factors(schema: pa.Schema, file_metadata: dict[bytes, bytes]) -> dict[str, bool]:
    """Whether each factor is ordered. Arrow brings back only those of text, but the file's metadata name them all."""
    factors = {}
    if b"ARROW:schema" in file_metadata:
        written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(file_metadata[b"ARROW:schema"])))
        factors = {field.name: field.type.ordered for field in written if pa.types.is_dictionary(field.type)}
    for column in (schema.pandas_metadata or {}).get("columns", []):
        if column["pandas_type"] == "categorical":
            factors[column["field_name"]] = column["metadata"]["ordered"]
    return factors


def _loses_digits(column: pa.ChunkedArray) -> bool:
    """pandas makes floats of integers with gaps."""
    if not (column.null_count and pa.types.is_integer(column.type)):
        return False
    return any(abs(end or 0) > EXACT_INTEGERS for end in pc.min_max(column).as_py().values())


def _restored(column: pd.Series, field: pa.Field, stored: pa.ChunkedArray, factors: dict[str, bool]) -> pd.Series:
    """The column as it was in the frame that was saved. Those of polars mean what they do in a polars frame."""
    polars_marks = b"".join(field.metadata or ())
    if b"_PL_ENUM" in polars_marks:
        return column.cat.as_unordered()
    if b"_PL_CATEGORICAL" in polars_marks:
        return column.astype(object)
    is_lost_factor = field.name in factors and column.dtype != "category"
    if _loses_digits(stored) or (is_lost_factor and pa.types.is_integer(field.type)):
        column = pd.Series(pd.array(stored.to_pylist()))
    if is_lost_factor:
        levels = sorted(column.dropna().unique().tolist())
        return column.astype(pd.CategoricalDtype(levels, factors[field.name]))
    return column


def read_parquet(path: Path, request: Request) -> FileColumns:
    """An index with a name becomes a column."""
    from pyarrow import parquet

    with path.open("rb") as stream:
        file = parquet.ParquetFile(stream)
        table = file.read()
    factors = _saved_as_factors(table.schema, file.metadata.metadata or {})
    frame = table.to_pandas(date_as_object=False)
    named_levels = [name for name in frame.index.names if name is not None and name not in frame]
    if named_levels:
        frame = frame.reset_index(named_levels)
    frame.index = pd.RangeIndex(len(frame))
    names = request.spelt([str(label) for label in frame])
    columns = []
    for name, (label, column) in zip(names, frame.items(), strict=True):
        if (position := table.schema.get_field_index(str(label))) >= 0:
            column = _restored(column, table.field(position), table.column(position), factors)
        columns.append(as_saved(name, column, request))
    return FileColumns(names, columns)
