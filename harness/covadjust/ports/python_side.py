"""Start a Python script in a process of its own. It imports nothing heavy, so the script starts at once."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from covadjust.errors import InputError

_START = "import sys; from covadjust.ports.runner import main; main(*sys.argv[1:])"


def existing(path: str | os.PathLike[str]) -> Path:
    """A script's absolute path."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    return Path(path).resolve()


def _load(saved: bytes) -> Any:
    from covadjust.ports.objects import Skipped

    try:
        return pickle.loads(saved)
    except (AttributeError, ImportError):
        return Skipped("it holds objects of a class that the script defines")


@contextmanager
def started(
    script: Path, converters: Path | None, timeout: float
) -> Iterator[tuple[Callable[[], bool], Callable[[], Any]]]:
    """Gives two functions: whether the script is still running; and one that waits for its `Variables`."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+b") as log:
        output = Path(folder, "variables")
        command = [sys.executable, "-P", "-c", _START, str(script), str(output), str(converters or "")]
        environment = os.environ | {"MPLBACKEND": "Agg"}  # plt.show() must not wait for a person
        process = subprocess.Popen(
            command, cwd=script.parent, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )

        def wait() -> Any:
            from covadjust.ports.objects import Variables

            variables = Variables()
            try:
                process.wait(timeout)
                saved, variables.stopped = pickle.loads(output.read_bytes())
                variables |= {name: _load(value) for name, value in saved.items()}
            except subprocess.TimeoutExpired:
                variables.stopped = f"it did not end within {timeout:g} s. Raise --timeout"
            except FileNotFoundError:
                log.seek(0)
                variables.stopped = (
                    f"Python ended with status {process.returncode}: {log.read()[-400:].decode(errors='replace')}"
                )
            return variables

        try:
            yield lambda: process.poll() is None, wait
        finally:
            process.kill()
            process.wait()
