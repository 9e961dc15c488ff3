"""Write a file so that a reader, or a run that was killed, sees all of it or none."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from covadjust.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A hidden file beside `path`, which takes its place once it is on the disk."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file that the user has named."""
    try:
        with replacing(Path(path).expanduser()) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another name or folder.") from None
