"""Compare the variables that are not fits or tests. These pair by name."""

from collections.abc import Iterator, Sized
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import InputError
from covadjust.ports.columns import labels_of
from covadjust.ports.diagnosis.tables import TableComparer
from covadjust.ports.findings import DATA, DEFAULT_TOLERANCE, UNCHECKED, VARIABLE, Finding, unexplained
from covadjust.ports.names import RESULT_HEADINGS, column_key, variable_key
from covadjust.ports.pairing.context import TABLES, Context
from covadjust.ports.pairing.numbers import exactly, numbers_in
from covadjust.ports.records import (
    COMPARED_ELSEWHERE,
    RESULTS,
    Aggregates,
    FitRecord,
    HypothesisTest,
    Parts,
    Skipped,
    results_in,
)

_SHORT = 10  # values. Longer vectors of two lengths are two different things, or rows of different data
_FEWEST_DATA_ROWS = 6


def _as_parts(value: Any, like: Parts) -> Any:
    """A table's columns, or a vector's names, as the parts of a result; a bare vector as its one part."""
    if isinstance(value, pd.DataFrame) and like.keys() & set(map(column_key, labels_of(value.columns))):
        return {str(name): column.to_numpy() for name, column in value.items()}
    if isinstance(value, pd.Series) and like.keys() & set(map(column_key, labels_of(value.index))):
        return value.to_dict()
    return {next(iter(like)): value} if len(like) == 1 and not isinstance(value, dict) else value


def _flat(value: Any, other: Any) -> Any:
    """A list of single values is a vector, and one of equal vectors a table, if the other side has one."""
    if not isinstance(value, dict | list) or isinstance(other, dict | list):
        return value
    items = list(value.values()) if isinstance(value, dict) else value
    if all(isinstance(item, int | float | str) for item in items):
        return pd.Series(value, dtype=None if items else float)
    are_arrays = all(isinstance(item, np.ndarray | pd.Series) for item in items)
    if (
        isinstance(value, dict)
        and are_arrays
        and len({np.shape(item) for item in items}) == 1
        and np.ndim(items[0]) == 1
    ):
        return pd.DataFrame({name: np.asarray(item) for name, item in value.items()})
    return value


def _members(name: str, r: Any, python: Any, tables: TableComparer) -> Iterator[Finding]:
    is_optional = isinstance(r, Parts) or isinstance(python, Parts)
    key = column_key if is_optional else variable_key
    if isinstance(r, dict) and isinstance(python, dict):
        mine = {key(part): value for part, value in python.items()}
        shared = [part for part in r if key(part) in mine]
        for part in shared:
            yield from compare_values(f"{name}${part}", r[part], mine[key(part)], tables)
        lone = [part for part in r if part not in shared and not isinstance(r[part], (*RESULTS, Skipped))]
        if lone and not (is_optional and shared):
            yield replace(unexplained("values", f"Python's lacks {', '.join(lone)}."), variable=name)
    elif len(r) != len(python):
        yield replace(unexplained("values", f"R has {len(r)} parts and Python {len(python)}."), variable=name)
    else:
        sides = [side.values() if isinstance(side, dict) else side for side in (r, python)]
        for k, (theirs, own) in enumerate(zip(*sides, strict=True), 1):
            yield from compare_values(f"{name}[[{k}]]", theirs, own, tables)


def compare_values(name: str, r: Any, python: Any, tables: TableComparer) -> Iterator[Finding]:
    """A finding for a value, or for each of its parts. Results in it are left to their own pairing."""
    if isinstance(r, RESULTS):
        return
    for side, value in (("R", r), ("Python", python)):
        if isinstance(value, Skipped):
            yield Finding(UNCHECKED, f"In {side} {value.reason}.", variable=name, binding=False)
            return
    if all(value is None or (isinstance(value, Sized) and not len(value)) for value in (r, python)):
        return
    if isinstance(r, Parts):
        python = _as_parts(python, r)
    r, python = _flat(r, python), _flat(python, r)
    if isinstance(r, dict | list) and isinstance(python, dict | list):
        yield from _members(name, r, python, tables)
    elif isinstance(r, (*TABLES, date)) and isinstance(python, (*TABLES, date, FitRecord, HypothesisTest)):
        yield replace(tables.compare(r, python, name.rpartition("$")[2]), variable=name)
    elif not any(results_in(r)):
        detail = f"R's is a {type(r).__name__} and Python's a {type(python).__name__}."
        yield Finding(UNCHECKED, detail, variable=name, binding=False)


def _shape(value: Any) -> tuple[int, int] | None:
    """Rows and columns; None for what is no table or vector."""
    if isinstance(value, Aggregates):
        return value.rows, len(value.missing)
    if not isinstance(value, TABLES):
        return None
    shape = np.shape(value)
    return (1, 1) if not shape else (shape[0], int(np.prod(shape[1:])))


def _headings(value: Any) -> list[str]:
    if isinstance(value, Aggregates):
        return value.columns
    return labels_of(value.columns) if isinstance(value, pd.DataFrame) else []


def is_data(name: str, context: Context) -> bool:
    """Whether an R variable is a table of subjects, as read or on its way to a model, and not a table of results."""
    value = context.r[name]
    headings, shape = set(_headings(value)), _shape(value)
    if not headings or shape is None or len(set(map(column_key, headings)) & set(RESULT_HEADINGS)) > 1:
        return False
    if name in context.r.read and shape[0] >= _FEWEST_DATA_ROWS:
        return True
    sizes = [model.nobs for model in context.results(context.r) if isinstance(model, FitRecord) and model.nobs]
    if shape[0] >= max(min(sizes, default=10**9) / 2, _FEWEST_DATA_ROWS):
        return True
    if shape[0] < 2 * _FEWEST_DATA_ROWS:
        return False
    larger = [other for other in context.r.values() if other is not value and (_shape(other) or (0,))[0] >= shape[0]]
    return any(len(headings & set(_headings(other))) >= max(3, 0.7 * len(headings)) for other in larger)


def _are_different_things(r: Any, python: Any) -> bool:
    """Whether they merely share a name, as a table does with a number, or a vector with one of other rows."""
    theirs, mine = _shape(r), _shape(python)
    if theirs is None or mine is None:
        return isinstance(python, RESULTS) and (theirs is None or theirs == (1, 1) or theirs[0] > 100)
    if isinstance(r, str) or isinstance(python, str):
        return not (isinstance(r, str) and isinstance(python, str) and any(map(str.isdigit, r)))
    sizes = sorted([theirs[0] * theirs[1], mine[0] * mine[1]])
    if sizes[0] == 1 < sizes[1]:
        return True
    is_labelled = isinstance(r, pd.Series | pd.DataFrame) and bool(labels_of(r.index))
    return theirs[1] == 1 and not is_labelled and sizes[0] != sizes[1] and sizes[1] > _SHORT


def _is_never_summarised(r: Any, python: Any, context: Context) -> bool:
    """Whether R's number is the mean or the sum of Python's vector, and Python nowhere has that number."""
    if not (isinstance(r, float) and isinstance(python, np.ndarray | pd.Series) and python.dtype.kind == "f"):
        return False
    wanted = exactly([r])
    if not wanted.found_in(exactly([python.mean(), python.sum()]), DEFAULT_TOLERANCE):
        return False
    printed = [value for capture in context.python.captured("printed") for value in capture.values]
    others = [value for value in context.python.values() if value is not python]
    return not wanted.found_in(numbers_in([*printed, *others]), DEFAULT_TOLERANCE)


def _has_equal_elsewhere(name: str, partner: str, context: Context, tables: TableComparer) -> bool:
    """Whether Python holds R's long vector under another name, and uses this name for something else."""
    value = context.r[name]
    shape = _shape(value)
    if shape is None or shape[1] != 1 or shape[0] <= _SHORT:
        return False
    own_names = {variable_key(other) for other in context.r}
    for other_name, other in context.python.items():
        if other_name == partner or (_shape(other) or (0,))[0] != shape[0]:
            continue
        if isinstance(other, pd.DataFrame):
            candidates = [
                column for heading, column in other.items() if variable_key(str(heading)) == variable_key(name)
            ]
        else:
            candidates = [] if variable_key(other_name) in own_names else [other]
        if any(tables.compare(value, candidate).ok for candidate in candidates):
            return True
    return False


def variable_findings(context: Context, left_out: list[tuple[str, str]]) -> Iterator[tuple[str, Finding]]:
    """For each R variable that has a namesake. The others are added to `left_out`."""
    r, python, settings = context.r, context.python, context.settings
    by_key = {variable_key(name): name for name in python}
    for name, value in r.items():
        wanted = settings.python_name(name)
        partner = wanted if wanted in python else by_key.get(variable_key(wanted))
        if partner is None and wanted != name and not python.stopped:
            raise InputError(f"The settings rename '{name}' to '{wanted}', which the Python script does not define.")
        if isinstance(value, RESULTS) or value is COMPARED_ELSEWHERE:
            continue
        if partner is None:
            if not any(results_in(value)):
                left_out.append((name, "only in R"))
            continue
        holds_data = is_data(name, context)
        tables = replace(context.tables(settings.tolerance(name), name in r.random), is_data=holds_data)
        is_other_thing = wanted == name and _are_different_things(value, python[partner])
        if is_other_thing and not _is_never_summarised(value, python[partner], context):
            left_out.append((name, "Python uses the name for something else"))
            continue
        for finding in compare_values(name, value, python[partner], tables):
            if not finding.ok and _has_equal_elsewhere(name, partner, context, tables):
                left_out.append((name, "Python uses the name for something else"))
            else:
                yield name, replace(finding, kind=DATA if holds_data else VARIABLE, r_place=r.places.get(name, ""))
