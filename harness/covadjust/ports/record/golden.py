"""Record what an R script made in a golden file, and replay it."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import GoldenError, RError
from covadjust.ports.adapters.from_r import flatten, revive
from covadjust.ports.capture.r_run import RRun, execute, lend_files
from covadjust.ports.columns import tables_in
from covadjust.ports.record.wording import Unmasker, Vocabulary
from covadjust.ports.records import (
    COMPARED_ELSEWHERE,
    RESULTS,
    Aggregates,
    Capture,
    CurveRecord,
    FitRecord,
    HypothesisTest,
    Parts,
    Reference,
    Skipped,
    Variables,
    parts_of,
)
from covadjust.ports.settings import Settings
from covadjust.rbridge.codec import RObject, encode
from covadjust.rbridge.golden import SCRIPT_VERSION, digest, read_golden, write_golden
from covadjust.rbridge.session import DEFAULT_TIMEOUT, Reply

_REPEAT = "//"  # sets apart files whose stored names are the same


def golden_path(script: Path) -> Path:
    """Where a script's golden file is by default."""
    return script.with_suffix(".golden.json")


def _hash(path: Path | None) -> str:
    """Line ends do not count, since git changes them."""
    if path is None or not path.is_file():
        return "missing"
    return digest(path.read_bytes().replace(b"\r\n", b"\n"))


def _find(folder: Path, name: str, wanted_hash: str) -> Path | None:
    """A stored name has * where the real one has words that the script does not. Then the contents tell the file."""
    pattern = name.partition(_REPEAT)[0]
    if "*" not in pattern and "[" not in pattern:
        return folder / pattern
    return next((path for path in sorted(folder.glob(pattern)) if _hash(path) == wanted_hash), None)


def _stored_names(files: list[Path], keep_rows: bool) -> dict[str, Path]:
    """The first file is the script."""
    script, *inputs = files
    spelling = Vocabulary(files, [])
    spelling.safe |= {"Rprofile", "Renviron", "renv", "activate", "lock"}
    named = {script.name: script}
    for path in inputs:
        pattern = spelling.pattern(Path(os.path.relpath(path, script.parent)).as_posix(), keep_rows)
        named[f"{pattern}{_REPEAT}{len(named)}" if pattern in named else pattern] = path
    return named


def _rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """With `change` applied to each value in it that is no list."""
    if type(value) in (dict, Parts):
        return type(value)({name: _rebuilt(item, change) for name, item in value.items()})
    return [_rebuilt(item, change) for item in value] if type(value) is list else change(value)


def _stored_capture(capture: Capture) -> dict[str, Any]:
    parts = vars(capture) | {"values": flatten(capture.values), "names": flatten(capture.names)}
    return {name: part for name, part in parts.items() if part is not None and name != "specifications"}


def _redacted(
    run: Variables, tables: list[Any], vocabulary: Vocabulary, settings: Settings, keep_rows: bool
) -> Variables:
    """Results in variables become references to their captures."""
    from covadjust.ports.record.privacy import Redactor

    redactor = None if keep_rows else Redactor(run, tables, vocabulary)
    stored = Variables()
    references: dict[int, Reference] = {}
    for position, capture in enumerate(capture for capture in run.captures if capture.role != "aside"):
        stored.captures.append(
            capture if redactor is None or settings.find("store", capture) else redactor.capture(capture)
        )
        references |= {id(value): Reference(f"{position} {k}") for k, value in enumerate(capture.values)}

    def referring(value: Any) -> Any:
        return references.get(id(value), value) if isinstance(value, RESULTS) else value

    for name, value in run.items():
        value = _rebuilt(value, referring)
        if redactor is not None and not settings.find("store", name):
            if not vocabulary.allows(name):
                continue
            value = redactor.value(value)
        own_name = name if keep_rows else vocabulary.masked(name)
        stored[own_name] = value
        stored.places[own_name] = run.places.get(name, "")
        stored.random |= {own_name} if name in run.random else set()
        stored.read |= {own_name} if name in run.read else set()
    return stored


def record(
    script: Path,
    golden: Path,
    settings: Settings | None = None,
    keep_rows: bool = False,
    force: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
) -> Variables:
    """Run a script and write its golden file. Returns what was stored."""
    settings = settings or Settings()
    if golden.exists() and not force:
        read_golden(golden, None, "It was left as it is; --force overwrites it.")
    run = execute(script, None, settings.r_converters, timeout, send_tables=True)
    if run.variables.stopped:
        raise RError(f"{script.name} stopped at {run.variables.stopped}\nNothing was recorded.")
    return store(run, golden, settings, keep_rows)


def store(run: RRun, golden: Path, settings: Settings, keep_rows: bool = False) -> Variables:
    """Write the golden file of a run that sent its tables."""
    files, versions = run.variables.files, run.variables.versions
    hashes = {name: _hash(path) for name, path in _stored_names(files, keep_rows).items()}
    in_files = tables_in(files)
    tables = [*in_files, *(table for table in run.tables if isinstance(table, pd.DataFrame))]
    in_variables = [value for value in run.variables.values() if isinstance(value, pd.DataFrame)]
    subjects = [table for table in in_variables if len(table) in set(map(len, tables))]
    vocabulary = Vocabulary(files, in_files, [*tables[len(in_files) :], *subjects])
    stored = _redacted(run.variables, tables, vocabulary, settings, keep_rows)
    content = {
        "variables": flatten(dict(stored)),
        "captures": RObject("list", [encode(_stored_capture(capture)) for capture in stored.captures]),
        "places": stored.places,
        "random": {name: name for name in sorted(stored.random)},
        "read": {name: name for name in sorted(stored.read)},
        "files": hashes,
    }
    reply = Reply(encode(content), (), versions)  # R's warnings can quote the data, so they are not stored
    write_golden(golden, reply, hashes, tuple(versions), SCRIPT_VERSION)
    return stored


def contents(stored: Variables) -> dict[str, list[str]]:
    """The names of what `record` returned, by how each is stored."""
    named = [(capture.label, capture.values) for capture in stored.captures]
    named += [(name, [value]) for name, value in stored.items() if not isinstance(value, Reference)]
    found: dict[str, list[str]] = {"Stored": [], "As aggregates": [], "Not stored": []}
    for name, values in named:
        kinds = {type(part) for value in values for part in parts_of(value)}
        if Skipped in kinds:
            found["Not stored"].append(name)
        else:
            found["As aggregates" if Aggregates in kinds or not values else "Stored"].append(name)
    return {how: list(dict.fromkeys(names)) for how, names in found.items() if names}


def _unmasked(value: Any, words: Unmasker) -> Any:
    """With the data's words back in place, and the key with the aggregates."""
    if isinstance(value, str):
        return words(value)
    if isinstance(value, dict):
        return type(value)({words(name): _unmasked(item, words) for name, item in value.items()})
    if isinstance(value, list):
        return type(value)(_unmasked(item, words) for item in value)
    if isinstance(value, Aggregates):
        return replace(value, columns=_unmasked(value.columns, words), key=words.key)
    if isinstance(value, FitRecord | HypothesisTest | CurveRecord):
        return replace(value, **{name: _unmasked(part, words) for name, part in vars(value).items()})
    if isinstance(value, pd.Series | pd.DataFrame):
        value = value.rename(index=lambda label: _unmasked(label, words))
    if isinstance(value, pd.DataFrame):
        value = value.rename(columns=lambda label: _unmasked(label, words))
        texts = [j for j, dtype in enumerate(value.dtypes) if dtype.kind == "O"]
        for j in texts:
            value.isetitem(j, value.iloc[:, j].astype(object).map(lambda cell: _unmasked(cell, words)))
    return value


def _from_version_1(value: Any) -> Any:
    """It held tests and marginal effects as lists of their parts."""
    if not isinstance(value, Parts):
        return value
    parts = {
        name: np.atleast_1d(np.asarray(part, dtype=float))
        for name, part in value.items()
        if not isinstance(part, Skipped | Aggregates)
    }
    if {"estimate", "se"} <= parts.keys():
        labels = [str(k + 1) for k in range(len(parts["se"]))]
        return FitRecord(
            labels, parts["estimate"], parts["se"], parts.get("lower"), parts.get("upper"), method="estimates"
        )
    if len(parts.get("p", ())) == 1:
        statistic = parts["statistic"][0] if "statistic" in parts else None
        return HypothesisTest("test", parts["p"][0], statistic, parts.get("df"), parts.get("estimate"))
    return value


def _migrated(value: Any) -> Any:
    if type(value) is dict:
        return {name: _migrated(item) for name, item in value.items()}
    return [_migrated(item) for item in value] if type(value) is list else _from_version_1(value)


def _opened(content: dict[str, Any], files: list[Path]) -> Variables:
    values = revive(content["variables"] or {})
    if "captures" not in content:
        variables = Variables(_migrated(values))
        variables.random = set(filter(None, content["random"]))
        variables.files = files
        return variables.capture_variables()
    words = Unmasker(files)
    captures = [Capture(**_unmasked(parts, words)) for parts in revive(content["captures"])]

    def resolved(value: Any) -> Any:
        if not isinstance(value, Reference):
            return value
        position, k = map(int, value.key.split())
        kept = captures[position].values
        return kept[k] if k < len(kept) else COMPARED_ELSEWHERE

    variables = Variables(_rebuilt(_unmasked(values, words), resolved))
    variables.captures = captures
    variables.places = _unmasked(content["places"] or {}, words)
    variables.random = set(map(words, content["random"]))
    variables.read = set(map(words, content["read"]))
    variables.files = files
    return variables


def replay(script: Path, golden: Path) -> Variables:
    """What a golden file holds, unless the script or anything that it read has changed."""
    remedy = f"With R installed, run: covadjust record {script.name}"
    other = GoldenError(f"{golden} is not the record of a script. {remedy}")

    def inputs(content: Any) -> dict[str, Path | None]:
        if not (isinstance(content, dict) and isinstance(content.get("files"), dict)):
            raise other
        found = {name: _find(script.parent, name, own_hash) for name, own_hash in content["files"].items()}
        return found | {script.name: script}

    def present_hashes(content: Any) -> dict[str, str]:
        return {name: _hash(path) for name, path in inputs(content).items()}

    reply = read_golden(golden, present_hashes, remedy)
    content = reply.decoded
    try:
        variables = _opened(content, [path for path in inputs(content).values() if path])
    except (LookupError, TypeError, ValueError, AttributeError):
        raise other from None
    variables.versions = dict(reply.versions)
    lend_files(variables)
    return variables
