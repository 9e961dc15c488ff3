"""The child process that runs a Python script as `python script.py` would, and sends what it makes."""

import builtins
import functools
import linecache
import os
import pickle
import runpy
import sys
import threading
import traceback
import types
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covadjust.ports.capture.hooks import WatchedCall, Watcher, loaded_versions
from covadjust.ports.capture.python_run import MOST_KEPT, MOST_PRINTED
from covadjust.ports.sources import CodeChunk, is_data_file

if TYPE_CHECKING:
    import pandas as pd

_MOST_WITH_ROWS = 50  # results of one place that keep their data
_MOST_CELLS = 2e7  # of that data


@dataclass
class _Slot:
    """One place in the script."""

    name: str
    place: str
    code: str
    seen: int = 0
    cells: int = 0
    tally: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])


def _is_same_table(frame: "pd.DataFrame", other: "pd.DataFrame") -> bool:
    try:
        return frame.equals(other)
    except (TypeError, ValueError):  # its cells hold objects that cannot be compared
        return False


class Tracer:
    """It writes each event to a file at once, so memory stays bounded and a crash loses little."""

    def __init__(self, events: Path, script: Path, specify: bool = False) -> None:
        self.events = events.open("ab")
        self.script = script
        self.specify = specify  # whether to send what `check` needs to make each result again
        self.process = os.getpid()
        self.chunk: CodeChunk | None = None  # the one that is running
        self.scope: dict[str, Any] = {}
        self.slots: dict[tuple[Any, ...], _Slot] = {}
        self.known: set[str] = set()  # the keys of the results that were sent
        self.read: set[str] = set()
        self.last_frame: pd.DataFrame | None = None  # a copy of the one that was sent last
        self.lock = threading.RLock()
        self.busy_thread: int | None = None

    def emit(self, event: str, **parts: Any) -> None:
        """A `value` is pickled on its own, so that one odd object loses nothing else. Its arrays follow the event."""
        arrays: list[pickle.PickleBuffer] = []
        if "value" in parts:
            try:
                parts["value"] = pickle.dumps(parts["value"], protocol=5, buffer_callback=arrays.append)
            except Exception as error:
                from covadjust.ports.records import Skipped

                parts["value"] = pickle.dumps(Skipped(f"it cannot be saved: {error}"))
                arrays.clear()
            parts["sizes"] = [array.raw().nbytes for array in arrays]
        pickle.dump({"event": event, "statement": 0, **parts}, self.events, protocol=5)
        self.events.writelines(array.raw() for array in arrays)
        self.events.flush()

    @property
    def is_watching(self) -> bool:
        """Not during our own work, nor in a forked worker, whose results count when they come back."""
        return self.busy_thread != threading.get_ident() and self.process == os.getpid()

    @contextmanager
    def unseen(self) -> Iterator[None]:
        """Our own work raises no warning in the script, and is not captured."""
        with self.lock, warnings.catch_warnings(action="ignore"):
            self.busy_thread = threading.get_ident()
            try:
                yield
            finally:
                self.busy_thread = None

    def place(self, line: int) -> str:
        """Of a line of the code that is running."""
        if self.chunk is None:
            return f"line {line}"
        return f"{self.chunk.place}, line {self.chunk.first_line + line - 1}"

    def slot(self, caller: types.FrameType) -> _Slot:
        """A place is a call together with the top-level statement that led to it."""
        statement = caller
        frame: types.FrameType | None = caller
        while frame is not None:
            if frame.f_globals is self.scope:
                statement = frame
            frame = frame.f_back
        key = (self.chunk, statement.f_lineno, caller.f_code, caller.f_lasti)
        if key not in self.slots:
            place = self.place(statement.f_lineno)
            if caller.f_code.co_filename == statement.f_code.co_filename and caller.f_lineno != statement.f_lineno:
                place = f"{self.place(caller.f_lineno)}, called from {place}"
            code = linecache.getline(caller.f_code.co_filename, caller.f_lineno).strip()
            self.slots[key] = _Slot(str(len(self.slots)), place, code)
        return self.slots[key]

    def send_frame(self, frame: "pd.DataFrame") -> None:
        """The data of the result that was just sent. Most fits have the data of the one before."""
        if self.last_frame is None or not _is_same_table(frame, self.last_frame):
            self.last_frame = frame.copy()
            self.emit("frame", value=frame)
        self.emit("has_frame")

    def send_result(self, record: Any, slot: _Slot) -> None:
        """A fit's or a test's record, and then any data that it holds."""
        from covadjust.ports.adapters.conversion import key_of
        from covadjust.ports.records import FitRecord

        frames: list[pd.DataFrame] = []
        if isinstance(record, FitRecord):
            frames, record.frames = record.frames, []
        key = key_of(record)
        self.known.add(key)
        self.emit("result", slot=slot.name, place=slot.place, code=slot.code, key=key, value=record)
        for frame in frames:
            self.send_frame(frame)

    def record_of(self, value: Any, call: WatchedCall, slot: _Slot) -> Any:
        """None for what is no result. `check` must not pass over a fit that no adapter knows."""
        from covadjust.ports.adapters.conversion import result_of
        from covadjust.ports.records import Skipped

        record = result_of(value, call, rows=slot.seen < _MOST_WITH_ROWS and slot.cells < _MOST_CELLS)
        if record is None and self.specify and call.function.__name__ == "fit":
            return Skipped(f"no converter knows the class '{type(value).__name__}'")
        return record

    def on_return(self, value: Any, call: WatchedCall, caller: types.FrameType) -> None:
        """Capture a fit or a test."""
        if not self.is_watching:
            return
        with self.unseen():
            from covadjust.ports.adapters.conversion import quick_fingerprint
            from covadjust.ports.records import fingerprint

            slot = self.slot(caller)
            number = quick_fingerprint(value) if slot.seen >= MOST_KEPT else None
            if number is None:
                if (record := self.record_of(value, call, slot)) is None:
                    return
                number = fingerprint(record)
                if slot.seen < MOST_KEPT:
                    before = self.events.tell()
                    self.send_result(record, slot)
                    if self.specify:
                        from covadjust.ports.adapters.specifications import specification_of

                        self.emit("specification", slot=slot.name, value=specification_of(value, call))
                    slot.cells += (self.events.tell() - before) // 8
            slot.seen += 1
            slot.tally = [slot.tally[0] + 1, slot.tally[1] + number, slot.tally[2] + number**2]

    def on_print(self, items: tuple[Any, ...], slot: _Slot) -> None:
        """Capture what is printed or displayed."""
        if not self.is_watching or slot.seen >= MOST_PRINTED:
            return
        slot.seen += 1
        with self.unseen():
            from covadjust.ports.adapters.conversion import printed_values

            for value in printed_values(items):
                self.emit("printed", place=slot.place, code=slot.code, value=value)

    def on_display(self, value: Any) -> None:
        """Capture a cell's value."""
        assert self.chunk is not None
        slot = _Slot("", self.chunk.place, self.chunk.code.strip().rpartition("\n")[2])
        self.on_print((value,), self.slots.setdefault((self.chunk,), slot))

    def on_write(self, path: Any) -> None:
        """Note a file that may be about to be written."""
        if not isinstance(path, str | os.PathLike) or not self.is_watching:
            return
        frame: types.FrameType | None = sys._getframe()
        while frame is not None and frame.f_globals is not self.scope:
            frame = frame.f_back
        if frame is not None:
            with self.lock:
                self.emit("wrote", path=os.path.abspath(os.path.expanduser(path)), place=self.place(frame.f_lineno))

    def on_read(self, path: Any) -> None:
        """Note a file of data, unless it is a library's own."""
        if not (isinstance(path, str | os.PathLike) and is_data_file(path)):
            return
        whole = os.path.abspath(path)
        if self.is_watching and whole not in self.read and "site-packages" not in whole and os.path.isfile(whole):
            self.read.add(whole)
            with self.lock:
                self.emit("read", path=whole)

    def install(self) -> None:
        """Start watching the libraries, `print` and the opening of files."""
        sys.meta_path.insert(0, Watcher(self.on_return, self.on_write, self.on_read))
        plain_print = builtins.print

        @functools.wraps(plain_print)
        def watched_print(*items: Any, **options: Any) -> None:
            plain_print(*items, **options)
            caller = sys._getframe(1)
            is_users = caller.f_globals is self.scope or "site-packages" not in caller.f_code.co_filename
            if is_users and options.get("file") in (None, sys.stdout):
                self.on_print(items, self.slot(caller))

        def on_audit(event: str, details: tuple[Any, ...]) -> None:
            if event != "open" or ".pyc" in str(details[0]):
                return
            if details[2] & (os.O_WRONLY | os.O_RDWR):
                self.on_write(details[0])
            else:
                self.on_read(details[0])

        builtins.print = watched_print
        sys.addaudithook(on_audit)

    def finish(self, stopped: str) -> None:
        """Send the tallies and the variables."""
        with self.unseen():
            from covadjust.ports.adapters.conversion import script_variables

            for slot in self.slots.values():
                if slot.tally[0]:
                    self.emit("tally", slot=slot.name, tally=slot.tally)
            for name, value in script_variables(self.scope, self.known):
                self.emit("variable", name=name, place="", value=value)
            self.emit("finished", files=[], stopped=stopped, versions=loaded_versions())

    def why_it_stopped(self, error: BaseException) -> str:
        """The place, the error and, for a missing package, the next step."""
        if isinstance(error, SystemExit) and not error.code:
            return ""
        lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_globals is self.scope]
        if not lines:
            lines = [getattr(error, "lineno", None) or 1]
        place = self.place(lines[-1] if self.chunk is None else lines[0])
        if isinstance(error, ModuleNotFoundError) and error.name:
            return f"{place}: the Python module {error.name} is missing. Install it where covadjust is installed."
        return f"{place}: {type(error).__name__}: {error}"

    def run_script(self) -> str:
        """In a module named __main__. Returns where and why it stopped, if it did."""
        module = types.ModuleType("__main__")
        module.__file__ = str(self.script)
        sys.modules["__main__"] = module
        self.scope = vars(module)
        try:
            code = compile(self.script.read_bytes(), str(self.script), "exec", dont_inherit=True)
            exec(code, self.scope)  # noqa: S102 - running the user's script is the job
        except (Exception, SystemExit) as error:
            return self.why_it_stopped(error)
        return ""


def main(scratch: str) -> None:
    """The caller has entered the script's folder, and left the job in `scratch`."""
    script, chunks, converters, specify = pickle.loads(Path(scratch, "job").read_bytes())
    sys.argv = [script.name]
    sys.path.insert(0, str(script.parent))
    tracer = Tracer(Path(scratch, "events"), script, specify)
    tracer.install()
    if chunks is None:
        stopped = tracer.run_script()
    else:
        from covadjust.ports.capture.cells import run_chunks

        stopped = run_chunks(tracer, chunks, scratch)
    if converters:
        runpy.run_path(str(converters), init_globals=tracer.scope)
    tracer.finish(stopped)
