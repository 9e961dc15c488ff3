"""Collect each thread's warnings apart. `warnings.catch_warnings` alone would mix those of a worker's threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

_LOCK = threading.Lock()
_PATCH = ExitStack()
_HEARD: dict[int, list[str]] = {}


def _show(otherwise: Any, message: Any, *place: Any) -> None:
    heard = _HEARD.get(threading.get_ident())
    if heard is None:
        otherwise(message, *place)
    else:
        heard.append(str(message))


@contextmanager
def listening() -> Iterator[list[str]]:
    """A list that this thread's warnings go to, all of them, whatever the filters are."""
    thread = threading.get_ident()
    with _LOCK:
        if not _HEARD:
            _PATCH.enter_context(warnings.catch_warnings(action="always"))
            warnings.showwarning = partial(_show, warnings.showwarning)
        outer = _HEARD.get(thread)
        _HEARD[thread] = []
    try:
        yield _HEARD[thread]
    finally:
        with _LOCK:
            if outer is None:
                del _HEARD[thread]
            else:
                _HEARD[thread] = outer
            if not _HEARD:
                _PATCH.close()
