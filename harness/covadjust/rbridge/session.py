"""Call R functions in a child process, so that a hang or a crash of R costs only an error."""

import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

from covadjust.errors import RError, RUnavailableError
from covadjust.rbridge.codec import RObject, decode, encode

ENVIRONMENT_VARIABLE = "COVADJUST_R_ENV"
HOW_TO_GET_R = (
    "To get R with rpy2 and logistf, either run\n"
    "  conda create -p DIR -c conda-forge r-base rpy2 r-logistf\n"
    f"and set {ENVIRONMENT_VARIABLE}=DIR; or install R, run install.packages('logistf') in it, and\n"
    "  pip install rpy2"
)
DEFAULT_TIMEOUT = 600.0
_START_TIMEOUT = 120.0


@dataclass(frozen=True)
class Reply:
    """What an R function returned, the warnings it raised, and the versions of R and its loaded packages."""

    value: RObject
    warnings: tuple[str, ...]
    versions: dict[str, str]

    @cached_property
    def decoded(self) -> Any:
        """The value as Python's."""
        return decode(self.value)


def rscript() -> tuple[str, dict[str, str]]:
    """The Rscript that runs users' scripts, and the environment to start it in."""
    environment = worker_python()[1]
    folders = [environment.get("PATH", "")]
    if "R_HOME" in environment:
        home = str(Path(environment["R_HOME"], "bin"))
        folders = [home] if os.getenv(ENVIRONMENT_VARIABLE) else [home, *folders]
    found = shutil.which("Rscript", path=os.pathsep.join(folders))
    if found is None:
        raise RUnavailableError(
            f"Rscript was not found. Install R and put it on the PATH, or set {ENVIRONMENT_VARIABLE} to the folder of "
            "a conda environment that has it."
        )
    return found, environment


def worker_python() -> tuple[Path, dict[str, str]]:
    """The Python that has rpy2, and the environment to start it in."""
    environment = os.environ | {"LANGUAGE": "en", "PYTHONUTF8": "1"}
    if os.name != "nt" and "utf" not in (os.getenv("LC_ALL") or os.getenv("LANG") or "").lower():
        environment["LC_ALL"] = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
    if not (named := os.getenv(ENVIRONMENT_VARIABLE)):
        return Path(sys.executable), environment
    prefix = Path(named).absolute()
    python = prefix / ("python.exe" if os.name == "nt" else "bin/python")
    folders = [str(python.parent), str(prefix / "Library/bin"), os.getenv("PATH", "")]
    environment |= {"PATH": os.pathsep.join(folders), "R_HOME": str(prefix / "lib/R")}
    environment.pop("PYTHONPATH", None)
    return python, environment


class RSession:
    """One R, started at the first call and again after a crash. Use it as a context manager."""

    def __init__(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self, wait: float = 2.0) -> str:
        """Stop R, and return the end of what it printed."""
        process, log, self._process, self._log = self._process, self._log, None, None
        if process is not None:
            with contextlib.suppress(subprocess.TimeoutExpired, OSError, ValueError):
                process.communicate(timeout=wait)  # closes its input, on which it cleans up and leaves
            process.kill()
            with contextlib.suppress(OSError), process:
                pass
        if log is None:
            return ""
        with log:
            log.seek(max(log.seek(0, os.SEEK_END) - 600, 0))
            return log.read().decode(errors="replace").strip()

    def _exchange(self, request: Any, timeout: float) -> Any:
        process = self._process
        assert process is not None and process.stdin and process.stdout  # noqa: PT018
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            process.kill()

        timer = threading.Timer(timeout, expire)
        timer.start()
        try:
            if request is not None:
                pickle.dump(request, process.stdin, protocol=4)
                process.stdin.flush()
            return pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            printed = self.close()
            if expired.is_set():
                raise RError(f"R did not answer within {timeout:g} s and was stopped. Raise timeout.") from None
            raise RError(f"R stopped unexpectedly (status {process.returncode}). It printed: {printed}") from None
        except BaseException:  # such as Ctrl-C: the next reply would belong to this request
            self.close(wait=0)
            raise
        finally:
            timer.cancel()

    def _start(self) -> None:
        python, environment = worker_python()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        command = [str(python), "-P", str(Path(__file__).with_name("worker.py"))]
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, env=environment
            )
            self._exchange(None, _START_TIMEOUT)
        except (OSError, RError) as error:
            self.close()
            raise RUnavailableError(f"R could not be started: {str(error).splitlines()[-1]}\n{HOW_TO_GET_R}") from None

    def call(self, files: Sequence[Path], function: str, arguments: Mapping[str, Any]) -> Reply:
        """Source `files` into a fresh environment and call `function`. Arguments go as data, never as code."""
        request = ([str(file) for file in files], function, encode(arguments).to_wire())
        with self._lock:
            if self._process is None:
                self._start()
            value, error, warned, versions = self._exchange(request, self.timeout)
        if error:
            raise RError(f"R says: {error[0]}" + "".join(f"\nIt also warned: {w}" for w in dict.fromkeys(warned)))
        return Reply(RObject.from_wire(value), tuple(dict.fromkeys(warned)), versions)
