"""Map a function over numbered tasks, with the same results on any number of workers."""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from covadjust.errors import InputError, check_choice, check_count

T = TypeVar("T")
_CHUNKS_PER_WORKER, _SERIAL_CHUNKS = 25, 100


@dataclass(frozen=True)
class Workers:
    """How to run: on `n_jobs` (-1 for all cores) "threads" or "processes", with a bar on a terminal."""

    n_jobs: int = 1
    backend: str = "threads"
    progress: bool | None = None

    def __post_init__(self) -> None:
        check_count("n_jobs", self.n_jobs, -1, 4096)
        if self.n_jobs == 0:
            raise InputError("n_jobs must not be 0. Use 1 to run serially, or -1 for all cores.")
        check_choice("backend", self.backend, ["threads", "processes"])

    @contextmanager
    def bar(self, label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
        """Gives a function that takes the number of further steps done."""
        shown = self.progress
        if shown is None:
            shown = sys.stderr is not None and sys.stderr.isatty()
        if not shown:
            yield lambda count: None
            return
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
        )
        # The time left comes from the pace of the whole run, not of the last seconds.
        options: Any = {"speed_estimate_period": math.inf, "refresh_per_second": 2, "transient": sys.stderr.isatty()}
        with progress.Progress(*columns, console=Console(stderr=True), **options) as bar:
            task = bar.add_task(label, total=total, completed=done)
            yield lambda count: bar.advance(task, count)

    def _chunks(self, function: Callable[[int], T], total: int) -> Iterator[list[T]]:
        if self.n_jobs == 1:
            size = max(total // _SERIAL_CHUNKS, 1)
            yield from (list(map(function, range(low, min(low + size, total)))) for low in range(0, total, size))
            return
        from joblib import Parallel, delayed, effective_n_jobs

        size = math.ceil(total / (_CHUNKS_PER_WORKER * effective_n_jobs(self.n_jobs)))
        # Processes are killed on Ctrl-C. Threads cannot be, so they look at a flag between tasks.
        stop = threading.Event()
        flag = stop if self.backend == "threads" else None
        options = {"require": "sharedmem"} if flag else {"prefer": "processes", "max_nbytes": None}
        chunks = (range(low, min(low + size, total)) for low in range(0, total, size))
        try:
            yield from Parallel(self.n_jobs, return_as="generator", **options)(
                delayed(_run)(function, chunk, flag) for chunk in chunks
            )
        finally:
            stop.set()

    def map(self, function: Callable[[int], T], total: int, label: str) -> list[T]:
        """[function(0), ..., function(total - 1)]."""
        results: list[T] = []
        with self.bar(label, total) as report:
            for chunk in self._chunks(function, total):
                results += chunk
                report(len(chunk))
        return results


def _run(function: Callable[[int], T], tasks: range, stop: threading.Event | None) -> list[T]:
    return [function(task) for task in tasks if not (stop and stop.is_set())]
