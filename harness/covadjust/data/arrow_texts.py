"""A column of text in Arrow's memory."""

from typing import TypeAlias

import pyarrow as pa

Texts: TypeAlias = pa.Array | pa.ChunkedArray
_FIRST_CELLS = 30


def first_cells(cells: Texts, count: int = _FIRST_CELLS) -> list[str]:
    """Those that hold something, of the first cells."""
    return [cell for cell in cells[:count].to_pylist() if cell]


def chunks_of(cells: Texts) -> list[pa.Array]:
    """Arrow splits a large file in chunks, and joining them would take as long again."""
    return cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]


def in_one_piece(cells: Texts) -> pa.Array:
    """For the steps that cannot go chunk by chunk."""
    chunks = chunks_of(cells)
    return chunks[0] if len(chunks) == 1 else cells.combine_chunks()


def all_bytes(cells: Texts) -> bytes:
    """The cells' text end to end, which is searched many times as fast as cell by cell."""
    return b"".join(chunk.buffers()[2] or b"" for chunk in chunks_of(cells))
