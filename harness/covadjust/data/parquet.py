"""Parquet files."""

from pathlib import Path

from covadjust.data.request import Cells, Request


def read_parquet(path: Path, request: Request) -> Cells:
    """Factors keep their order. Those that polars wrote mean what they do in a polars frame."""
    from pyarrow import parquet

    with path.open("rb") as file:
        table = parquet.ParquetFile(file).read()
    frame = table.to_pandas()
    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
    for field in table.schema:
        marks = b"".join(field.metadata or ())
        if b"_PL_ENUM" in marks:
            frame[field.name] = frame[field.name].cat.as_unordered()
        elif b"_PL_CATEGORICAL" in marks:
            frame[field.name] = frame[field.name].astype(object)
    return Cells(request.spelt([str(name) for name in frame]), frame.set_axis(range(frame.shape[1]), axis=1))
