"""Run an R script, or record and replay what it made."""

import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from covadjust.data.shipped import R_REFERENCE
from covadjust.errors import GoldenError, RError, RWarning, warn
from covadjust.ports.columns import tables_in
from covadjust.ports.objects import Model, Variables
from covadjust.ports.privacy import Redactor
from covadjust.ports.python_side import existing
from covadjust.ports.storage import flatten, revive
from covadjust.rbridge.codec import encode
from covadjust.rbridge.golden import digest, read_golden, write_golden
from covadjust.rbridge.session import DEFAULT_TIMEOUT, Reply, RSession


@dataclass(frozen=True)
class Run:
    """What a script left: its variables, the files and tables that it read, and R's reply."""

    variables: Variables
    files: list[Path]
    tables: list[Any]
    reply: Reply


def _variables(content: dict[str, Any], files: list[Path]) -> Variables:
    variables = Variables(revive(content["variables"] or {}))
    variables.random = frozenset(filter(None, content["random"]))
    for value in variables.values():
        if isinstance(value, Model):
            value.files = files
    return variables


def execute(
    script: Path,
    given: Mapping[str, Any] | None = None,
    converters: Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Run:
    """In a fresh R, in the script's folder. If it stops, `variables.stopped` says where."""
    before = time.time_ns()
    with RSession(timeout) as session:
        arguments = {"script": str(script), "given": given or {}, "converters": converters and str(converters)}
        reply = session.call([R_REFERENCE / "capture.R"], "run_script", arguments)
    content = reply.decoded
    # What the script itself wrote is a result, not an input.
    files = [
        path
        for path in map(Path, content["files"])
        if path == script or not before <= path.stat().st_mtime_ns <= time.time_ns()
    ]
    variables = _variables(content, files)
    variables.stopped = "".join(content["stopped"])
    return Run(variables, list(dict.fromkeys([script, *files, *filter(None, [converters])])), content["tables"], reply)


def run_r(
    script: str | os.PathLike[str],
    data: Mapping[str, Any] | None = None,
    *,
    converters: str | os.PathLike[str] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Variables:
    """Run an R script, and return a dict of its top-level variables as Python values.

    `script` is a path that ends in .R, or R code. `data` holds variables to define first. Vectors, factors and tables
    become their pandas and NumPy counterparts; a fitted model has `params` and `bse`. All of them go to `compare`.

    >>> import covadjust as ca
    >>> ca.run_r("total <- sum(d$x)", {"d": {"x": [1, 2]}})["total"]  # doctest: +SKIP
    3
    """
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(script, str) and ("\n" in script or not script.lower().endswith(".r")):
            path = Path(folder, "code.R")  # code runs in the present folder
            path.write_text(f"setwd(.folder); {script}", "utf-8")
            data = {**(data or {}), ".folder": os.getcwd()}
        else:
            path = existing(script)
        run = execute(path, data, None if converters is None else existing(converters), timeout)
    if run.variables.stopped:
        raise RError(f"The R script stopped at {run.variables.stopped}")
    for message in run.reply.warnings:
        warn(f"R warns: {message}", RWarning)
    return run.variables


def golden_path(script: Path) -> Path:
    """Where a script's golden file is by default."""
    return script.with_suffix(".golden.json")


def _hash(path: Path) -> str:
    """Line ends do not count, since git changes them."""
    return digest(path.read_bytes().replace(b"\r\n", b"\n")) if path.is_file() else "missing"


def record(
    script: Path,
    golden: Path,
    keep_rows: bool = False,
    force: bool = False,
    converters: Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Variables:
    """Run a script and write its golden file. Returns what was stored."""
    if golden.exists() and not force:
        read_golden(golden, None, "It was left as it is; --force overwrites it.")
    run = execute(script, None, converters, timeout)
    if run.variables.stopped:
        raise RError(f"{script.name} stopped at {run.variables.stopped}\nNothing was recorded.")
    stored = dict(run.variables)
    if not keep_rows:
        stored = Redactor(stored, [*run.tables, *tables_in(run.files)]).redact(stored)
    names = [Path(os.path.relpath(path, script.parent)).as_posix() for path in run.files]
    content = {
        "variables": flatten(stored),
        "random": {name: name for name in sorted(run.variables.random)},
        "files": dict(zip(names, names, strict=True)),
    }
    # R's warnings can quote the data, so they are not stored.
    reply = replace(run.reply, value=encode(content), warnings=())
    write_golden(golden, reply, dict(zip(names, map(_hash, run.files), strict=True)), tuple(reply.versions))
    return Variables(stored)


def replay(script: Path, golden: Path) -> Variables:
    """The variables in a golden file, unless the script or anything that it read has changed."""
    remedy = f"With R installed, run: covadjust record {script.name}"
    other = GoldenError(f"{golden} is not the record of a script. {remedy}")

    def files(content: Any) -> dict[str, Path]:
        if not (isinstance(content, dict) and "files" in content):
            raise other
        return {name: script.parent / name for name in (script.name, *content["files"])}

    content = read_golden(golden, lambda own: {name: _hash(path) for name, path in files(own).items()}, remedy).decoded
    try:
        return _variables(content, list(files(content).values()))
    except (LookupError, TypeError, ValueError, AttributeError):
        raise other from None
