"""A script's process, which ends together with every process that it started."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

_TAIL = 3000  # bytes of the error stream that are kept


class Process:
    """What it prints is dropped, and its error stream goes to `log`."""

    def __init__(self, command: list[str], folder: Path, environment: dict[str, str], log: Path) -> None:
        self._log = log
        with log.open("wb") as errors:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            )

    def wait(self, timeout: float) -> int | None:
        """Its exit status, or None if it ran out of time. Either way it has then ended."""
        try:
            return self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            return None
        finally:
            self.end()

    def end(self) -> None:
        """Kill its whole group, such as the workers of `mclapply`."""
        if hasattr(os, "killpg"):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        else:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._process.pid)], capture_output=True, check=False)
        self._process.wait()

    def last_words(self) -> str:
        """The end of its error stream."""
        with self._log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _TAIL, 0))
            return log.read().decode(errors="replace").strip()


@contextlib.contextmanager
def running(command: list[str], folder: Path, environment: dict[str, str], log: Path) -> Iterator[Process]:
    """A process that does not outlive the block, even after Ctrl-C."""
    process = Process(command, folder, environment, log)
    try:
        yield process
    finally:
        process.end()


def out_of_time(timeout: float) -> str:
    """Why a script was stopped."""
    return f"it did not end within {timeout:g} s. Raise --timeout."
