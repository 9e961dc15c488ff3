"""Run an R script or notebook under Rscript, in its own folder, with `r_reference/capture` watching."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covadjust.data.shipped import R_REFERENCE
from covadjust.errors import RError, RWarning, warn
from covadjust.ports.adapters.from_r import revive
from covadjust.ports.capture.events import Collector
from covadjust.ports.capture.process import out_of_time, running
from covadjust.ports.capture.python_run import MOST_PRINTED
from covadjust.ports.capture.written import changed_since, written_tables
from covadjust.ports.records import MORE_PRINTED, MOST_KEPT, FitRecord, Variables
from covadjust.ports.sources import chunk_defaults, existing, format_of, is_source, notebook_cells
from covadjust.rbridge.codec import decode, encode
from covadjust.rbridge.serialization import serialize, unserialize
from covadjust.rbridge.session import DEFAULT_TIMEOUT, rscript

_CAPTURE = R_REFERENCE / "capture"
_RUN_NOTEBOOK = 'getHook("covadjust notebook")[[1]]()'
_AFTER_THE_MESSAGE = re.compile(r"\n(Calls:|In addition:|Backtrace:|Execution halted|Quitting from)")


@dataclass(frozen=True)
class RRun:
    """What a script left. `tables` are those that it read, and are there only if they were asked for."""

    variables: Variables
    tables: list[Any]
    warnings: list[str]


def _events(folder: Path) -> Iterator[dict[str, Any]]:
    """The forks' come first, so that their results are known when the main process speaks of them."""
    streams = [[revive(decode(item)) for item in unserialize(file.read_bytes())] for file in sorted(folder.iterdir())]
    for stream in sorted(streams, key=lambda events: any(event["event"] == "begins" for event in events)):
        yield from stream


def _why_it_stopped(status: int, printed: str) -> str:
    errors = list(re.finditer(r"^Error\b", printed, re.MULTILINE))
    if not errors or "Execution halted" not in printed:
        return f"R ended with status {status}. Run the script alone to see why."
    message = _AFTER_THE_MESSAGE.split(printed[errors[-1].start() :])[0]
    message = " ".join(re.sub(r"^Error( in (eval\(statement.*?|`eval\(\)`) ?)?:\s*!?", "", message).split())
    if package := re.search(r"there is no package called .([\w.]+)", message):
        return f'the R package {package[1]} is missing. In R, run install.packages("{package[1]}").'
    return message


def execute(
    script: Path,
    given: Mapping[str, Any] | None = None,
    converters: Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    folder: Path | None = None,
    send_tables: bool = False,
    formula_functions: list[str] | None = None,
) -> RRun:
    """In a fresh R, in `folder` or else the script's. If it stops, `variables.stopped` says where and why.

    Given the `formula_functions` that we have, each result comes with the specification that makes it again.
    """
    kind = format_of(script, "R")
    cells = notebook_cells(script, "R") if kind == "cells" else []
    program, environment = rscript()
    folder = folder or script.parent
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "events").mkdir()
        job = {
            "script": str(script),
            "format": kind,
            "cells": [vars(cell) for cell in cells] or None,
            "chunk_defaults": chunk_defaults(script) if kind == "markdown" else {},
            "given": given or {},
            "converters": converters and str(converters),
            "capture_folder": str(_CAPTURE),
            "events": str(scratch / "events"),
            "site_profile": environment.get("R_PROFILE", ""),
            "most_kept": MOST_KEPT,
            "most_printed": MOST_PRINTED,
            "more_printed": MORE_PRINTED.reason,
            "send_tables": send_tables,
            "specify": formula_functions is not None,
            "formula_functions": formula_functions,
        }
        (scratch / "job").write_bytes(serialize(encode(job)))
        start = (scratch / "job").stat().st_mtime_ns
        environment |= {"COVADJUST_JOB": str(scratch / "job"), "R_PROFILE": str(_CAPTURE / "start.R")}
        file = script.name if folder == script.parent and not script.name.startswith("-") else str(script)
        command = [program, file] if kind == "script" else [program, "-e", _RUN_NOTEBOOK]
        with running(command, folder, environment, scratch / "log") as process:
            status = process.wait(timeout)
            printed = process.last_words()
        collector = Collector(MOST_KEPT)
        collector.take(_events(scratch / "events"))

    variables = collector.variables
    if status != 0:
        why = out_of_time(timeout) if status is None else _why_it_stopped(status, printed)
        variables.stopped = f"{collector.place or 'its start'}: {why}"
    elif not collector.closing:
        variables.stopped = f"{collector.place or 'its start'}: it could not be watched from there on. {printed[-300:]}"
    variables.captures += written_tables(collector.opened, start, folder)
    inputs = [path for path in collector.opened if path.is_file() and not changed_since(path, start)]
    variables.files = list(dict.fromkeys([script, *inputs, *filter(None, [converters])]))
    lend_files(variables)
    return RRun(variables, collector.tables, collector.closing.get("warnings", []))


def lend_files(variables: Variables) -> None:
    """Tell each model which files its rows may be rebuilt from."""
    for capture in variables.captures:
        for value in capture.values:
            if isinstance(value, FitRecord):
                value.files = variables.files


def run_r(
    script: str | os.PathLike[str],
    data: Mapping[str, Any] | None = None,
    *,
    converters: str | os.PathLike[str] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Variables:
    """Run an R script, and return a dict of its top-level variables as Python values.

    `script` is the path of a script or notebook, or R code. `data` holds variables to define first. Vectors, factors
    and tables become their pandas and NumPy counterparts; a fitted model has `params` and `bse`. All of them go to
    `compare`.

    >>> import covadjust as ca
    >>> ca.run_r("total <- sum(d$x)", {"d": {"x": [1, 2]}})["total"]  # doctest: +SKIP
    3
    """
    own_converters = None if converters is None else existing(converters)
    if isinstance(script, str) and ("\n" in script or not is_source(script)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "code.R")
            path.write_text(f"{script}\n", "utf-8")
            run = execute(path, data, own_converters, timeout, Path.cwd())
    else:
        run = execute(existing(script), data, own_converters, timeout)
    if run.variables.stopped:
        raise RError(f"The R script stopped at {run.variables.stopped}")
    for message in run.warnings:
        warn(f"R warns: {message}", RWarning)
    return run.variables
