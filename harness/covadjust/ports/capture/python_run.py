"""Start a Python script or notebook in a process of its own. This imports nothing heavy, so it starts at once."""

import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covadjust.ports.capture.process import Process, out_of_time, running
from covadjust.ports.sources import CodeChunk, format_of, notebook_cells, python_chunks

if TYPE_CHECKING:
    from covadjust.ports.capture.events import Collector
    from covadjust.ports.records import Variables

MOST_KEPT = 250  # results of one place. It is more than R's, since a port may make in one loop what R makes in several
MOST_PRINTED = 200  # values of one place, in either language
_START = "import sys; from covadjust.ports.capture.tracer import main; main(sys.argv[1])"


def chunks_of(script: Path) -> list[CodeChunk] | None:
    """None for a plain script."""
    kind = format_of(script, "Python")
    if kind == "script":
        return None
    return notebook_cells(script, "Python") if kind == "cells" else python_chunks(script)


def _events(path: Path) -> Iterator[dict[str, Any]]:
    import numpy as np

    from covadjust.ports.records import Skipped

    with path.open("rb") as file:
        while True:
            try:
                event = pickle.load(file)
            except (EOFError, pickle.UnpicklingError):
                return
            if "value" in event:
                arrays = [np.empty(size, np.uint8) for size in event["sizes"]]
                if [file.readinto(array.data) for array in arrays] != event["sizes"]:  # it was killed while it wrote
                    return
                try:
                    event["value"] = pickle.loads(event["value"], buffers=arrays)
                except (AttributeError, ImportError):
                    event["value"] = Skipped("it holds objects of a class that the script defines")
            yield event


def collect(scratch: Path, folder: Path) -> "Collector":
    """What a script in `folder` sent and wrote."""
    from covadjust.ports.capture.events import Collector
    from covadjust.ports.capture.written import written_tables

    collector = Collector(MOST_KEPT)
    collector.take(_events(scratch / "events"))
    start = (scratch / "job").stat().st_mtime_ns
    collector.variables.captures += written_tables(collector.opened, start, folder)
    return collector


def _waited_for(process: Process, script: Path, scratch: Path, timeout: float) -> "Variables":
    status = process.wait(timeout)
    collector = collect(scratch, script.parent)
    variables = collector.variables
    variables.files.insert(0, script)
    place = collector.place or "an unknown place"
    if status is None:
        variables.stopped = f"{place}: {out_of_time(timeout)}"
    elif not collector.closing:
        variables.stopped = f"{place}: Python ended with status {status}. {process.last_words()[-400:]}"
    else:
        variables.stopped = collector.closing["stopped"]
    return variables


@contextmanager
def started(
    script: Path, converters: Path | None, timeout: float, specify: bool = False
) -> Iterator[Callable[[], "Variables"]]:
    """Gives a function that waits for the script's `Variables`."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "events").touch()
        (scratch / "job").write_bytes(pickle.dumps((script, chunks_of(script), converters, specify)))
        command = [sys.executable, "-P", "-c", _START, name]
        environment = os.environ | {"MPLBACKEND": "Agg"}  # plt.show() must not wait for a person
        with running(command, script.parent, environment, scratch / "log") as process:
            yield lambda: _waited_for(process, script, scratch, timeout)
