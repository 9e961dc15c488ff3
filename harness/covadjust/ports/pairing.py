"""Pair two sides' variables by name, and compare each pair by its kind."""

from collections.abc import Iterator, Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import InputError
from covadjust.ports.columns import as_table, labels_of
from covadjust.ports.design_causes import line_up
from covadjust.ports.estimate_causes import r_fault
from covadjust.ports.findings import ACCEPTED, AGREES, DEFAULT_TOLERANCE, UNEXPLAINED, Finding, unexplained
from covadjust.ports.from_python import from_python, namespace
from covadjust.ports.models import ModelPair
from covadjust.ports.names import column_key, variable_key
from covadjust.ports.objects import Aggregates, Draws, Model, Parts, Skipped, Variables, WithFaults
from covadjust.ports.recipes import Cookbook
from covadjust.ports.settings import Settings
from covadjust.ports.tables import TableComparer
from covadjust.ports.verdict import Verdict


def _as_model(value: Any) -> Model | None:
    """Named coefficients, or a table of them, can stand for a model."""
    if isinstance(value, pd.Series | pd.DataFrame) and (names := labels_of(value.index)):
        columns = (
            {"estimate": value} if isinstance(value, pd.Series) else {column_key(str(k)): v for k, v in value.items()}
        )
        if "estimate" in columns:
            return Model(names, *(columns[key].to_numpy(dtype=float) for key in ("estimate", "se") if key in columns))
    return value if isinstance(value, Model) else None


def _as_parts(value: Any, like: Parts) -> Any:
    """A table's columns, or a vector's names, as the parts of a result; a bare vector as its one part."""
    if isinstance(value, pd.DataFrame) and like.keys() & set(map(column_key, labels_of(value.columns))):
        first = len(value) > 1 and np.size(next(iter(like.values()))) == 1 and "RD" in value.index
        return {str(name): column.to_numpy()[: 1 if first else None] for name, column in value.items()}
    if isinstance(value, pd.Series) and like.keys() & set(map(column_key, labels_of(value.index))):
        return value.to_dict()
    return {next(iter(like)): value} if len(like) == 1 and not isinstance(value, dict) else value


class _Pairs:
    def __init__(self, pairs: dict[str, tuple[Any, Any]], r: Variables, python: Variables) -> None:
        self.others = [*python.values(), *r.values()]
        self.synonyms: dict[str, str] = {}
        self.orders: dict[tuple[str, ...], list[int]] = {}
        for theirs, mine in pairs.values():
            if isinstance(theirs, Model) and isinstance(mine, Model):
                lined = line_up(theirs, mine)
                self.synonyms |= {mine.names[k]: theirs.names[j] for j, k in lined.items()}
                if len(lined) == len(theirs.names) == len(mine.names):
                    self.orders[tuple(theirs.names)] = list(lined.values())
        models = [value for value in self.others if isinstance(value, Model) and value.rows is not None]
        self.cookbook = Cookbook(models, [value for value in r.values() if isinstance(value, Draws)])
        self.left_out: list[tuple[str, str]] = []

    def _members(self, name: str, r: Any, python: Any, tolerance: float, random: bool) -> Iterator[Finding]:
        optional = isinstance(r, Parts) or isinstance(python, Parts)
        key = column_key if optional else variable_key
        if isinstance(r, dict) and isinstance(python, dict):
            mine = {key(part): value for part, value in python.items()}
            shared = [part for part in r if key(part) in mine]
            for part in shared:
                yield from self.compare(f"{name}${part}", r[part], mine[key(part)], tolerance, random)
            if (lone := [part for part in r if part not in shared]) and not (optional and shared):
                yield replace(unexplained("values", f"Python's lacks {', '.join(lone)}."), variable=name)
        elif len(r) != len(python):
            yield replace(unexplained("values", f"R has {len(r)} parts and Python {len(python)}."), variable=name)
        else:
            sides = (side.values() if isinstance(side, dict) else side for side in (r, python))
            for k, (theirs, own) in enumerate(zip(*sides, strict=True), 1):
                yield from self.compare(f"{name}[[{k}]]", theirs, own, tolerance, random)

    def compare(self, name: str, r: Any, python: Any, tolerance: float, random: bool) -> Iterator[Finding]:
        """A finding for a variable, or for each of its parts."""
        for side, value in (("R", r), ("Python", python)):
            if isinstance(value, Skipped):
                self.left_out.append((name, f"in {side} {value.reason}"))
                return
        if isinstance(python, WithFaults):
            found = list(self.compare(name, r, python.value, tolerance, random))
            for fault, value in python.faulty.items() if not all(own.ok for own in found) else ():
                if all(other.ok for other in self.compare(name, r, value, tolerance, random)):
                    found = [replace(r_fault(fault), variable=name)]
                    break
            yield from found
            return
        if all(isinstance(value, Sized) and not isinstance(value, str) and not len(value) for value in (r, python)):
            self.left_out.append((name, "empty on both sides"))
            return
        if isinstance(r, Parts):
            python = _as_parts(python, r)
        r, python = (self._flat(value, other) for value, other in ((r, python), (python, r)))
        tables = TableComparer(tolerance, self.synonyms, self.orders, self.cookbook, random)
        if isinstance(r, dict | list) and isinstance(python, dict | list):
            yield from self._members(name, r, python, tolerance, random)
            return
        if isinstance(r, Model) or isinstance(python, Model):
            theirs, mine = _as_model(r), _as_model(python)
            finding = ModelPair(theirs, mine, self.others, tolerance).compare() if theirs and mine else None
        elif isinstance(r, Draws) or isinstance(python, Draws):
            finding = self._draws(r, python, replace(tables, random=True, cookbook=Cookbook([], [])))
        else:
            finding = (
                None
                if isinstance(r, dict | list) or isinstance(python, dict | list | Aggregates)
                else tables.compare(r, python)
            )
        kinds = f"R's is a {type(r).__name__} and Python's a {type(python).__name__}, which cannot be compared."
        yield replace(finding or unexplained("values", kinds), variable=name)

    @staticmethod
    def _flat(value: Any, other: Any) -> Any:
        """A list of single values is a vector, if the other side has one."""
        if isinstance(value, dict | list) and not isinstance(other, dict | list):
            items = value.values() if isinstance(value, dict) else value
            if all(isinstance(item, int | float | str) for item in items):
                return pd.Series(value)
            if (
                isinstance(value, dict)
                and isinstance(other, pd.DataFrame)
                and {np.shape(item) for item in items} == {(len(other),)}
            ):
                return pd.DataFrame({key: np.asarray(item) for key, item in value.items()})
        return value

    @staticmethod
    def _draws(r: Any, python: Any, tables: TableComparer) -> Finding | None:
        if isinstance(r, Draws) and isinstance(python, Draws):
            first = replace(tables, random=False).compare(r.estimates, python.estimates)
            if not first.ok:
                return replace(first, stage="estimates")
        theirs, mine = (value.draws if isinstance(value, Draws) else value for value in (r, python))
        if isinstance(theirs, dict | list) or isinstance(mine, dict | list):
            return None
        return tables.compare(theirs, as_table(mine).to_numpy())


def compare_variables(r: Variables, python: Variables, settings: Settings, stopped: tuple[str, ...] = ()) -> Verdict:
    """Compare the variables that pair by name, in the R script's order."""
    by_key = {variable_key(name): name for name in python}
    pairs, left_out, used = {}, [], set()
    for name, value in r.items():
        renames = settings.find("rename", name)
        partner = renames[-1]["python"] if renames else name if name in python else by_key.get(variable_key(name), "")
        used.add(partner)
        if ignored := settings.find("ignore", name):
            left_out.append((name, f"ignored ({ignored[-1]['reason']})"))
        elif partner in python:
            pairs[name] = value, python[partner]
        elif renames and not stopped:
            raise InputError(f"The settings rename '{name}' to '{partner}', which the Python script does not define.")
        else:
            left_out.append((name, "only in R"))
    left_out += [(name, "only in Python") for name in python if name not in used and not settings.find("ignore", name)]
    context, ranked = _Pairs(pairs, r, python), []
    for name, (theirs, mine) in pairs.items():
        for finding in context.compare(name, theirs, mine, settings.tolerance(name), name in r.random):
            reasons = [entry["reason"] for entry in settings.find("accept", name) if entry["cause"] == finding.cause]
            if reasons:
                finding = replace(finding, verdict=ACCEPTED, detail=f"{finding.detail} Accepted: {reasons[-1]}")
            # A model says more about a fault than the data frame or the number that shows it too.
            vague = finding.cause == UNEXPLAINED and not isinstance(theirs, Model)
            ranked.append(((finding.verdict == AGREES, finding.ok, vague), finding))
    findings = tuple(finding for _, finding in sorted(ranked, key=lambda item: item[0]))
    return Verdict(findings, (*context.left_out, *left_out), stopped)


def compare(r_value: Any, python_value: Any, tolerance: float = DEFAULT_TOLERANCE) -> Verdict:
    """Compare a value from `run_r` with Python's, and if they differ say where first, and why.

    Python's may be a number, an array, a pandas or polars table, a result of ours, of statsmodels or of scikit-learn,
    or a dict or list of those. Given all that `run_r` returned and a dict, it pairs variables by name. `tolerance`
    is relative. The result has `ok`, `assert_ok()` and `tidy()`.

    >>> import pandas as pd, covadjust as ca
    >>> r = pd.Series({"(Intercept)": 1.0, "gb:x": 2.0})
    >>> ca.compare(r, pd.Series({"x:C(g)[T.b]": 2.0, "const": 1.0})).ok
    True
    """
    if not (isinstance(tolerance, int | float) and tolerance >= 0):
        raise InputError(f"tolerance must be a number from 0 up, such as 1e-6; got {tolerance!r}.")
    settings = Settings({"tolerance": [{"name": "*", "relative": tolerance}]})
    if isinstance(r_value, Variables) and isinstance(python_value, Mapping):
        return compare_variables(r_value, namespace(python_value), settings)
    return compare_variables(
        Variables(value=from_python(r_value)), Variables(value=from_python(python_value)), settings
    )
