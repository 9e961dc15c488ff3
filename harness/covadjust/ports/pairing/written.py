"""Pair the tables that R wrote with those that Python wrote."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from covadjust.ports.columns import labels_of
from covadjust.ports.findings import AGREES, TABLE, UNCHECKED, Finding
from covadjust.ports.names import column_key
from covadjust.ports.pairing.context import Context
from covadjust.ports.pairing.variables import compare_values
from covadjust.ports.records import Aggregates, Capture, Skipped


def _likeness(r: Any, python: Any) -> float:
    """Of two written tables."""
    if not isinstance(python, pd.DataFrame) or not isinstance(r, pd.DataFrame | Aggregates):
        return 0.0
    rows, headings = (r.rows, r.columns) if isinstance(r, Aggregates) else (len(r), labels_of(r.columns))
    shared = set(map(column_key, headings)) & set(map(column_key, labels_of(python.columns)))
    return (rows == len(python)) + 2 * len(shared) / max(len(headings), 1)


def written_findings(context: Context) -> Iterator[tuple[Capture, Finding]]:
    """Each table that R wrote needs its equal among those that Python wrote. A file of the same name comes first."""
    theirs = [(capture, table) for capture in context.r.captured("written") for table in capture.values]
    free = [(capture, table) for capture in context.python.captured("written") for table in capture.values]
    r_stems = {Path(capture.code).stem for capture, _ in theirs}
    found: dict[int, Finding] = {}

    def compared(k: int, m: int) -> Finding:
        (capture, table), (other, own) = theirs[k], free[m]
        tables = replace(context.tables(context.settings.tolerance(capture), capture.random), exact=True)
        finding = next(compare_values("", table, own, tables), Finding(AGREES, "Both are empty."))
        return replace(finding, python_place=f"{other.code}, {other.place}")

    def score(k: int, m: int) -> float:
        stems = [Path(capture.code).stem for capture, _ in (theirs[k], free[m])]
        by_name = 5.0 if stems[0] == stems[1] else -5.0 * (stems[1] in r_stems)
        return by_name + _likeness(theirs[k][1], free[m][1])

    candidates = sorted(((k, m) for k in range(len(theirs)) for m in range(len(free))), key=lambda pair: -score(*pair))
    used: set[int] = set()
    for wants_equal in (True, False):
        for k, m in candidates:
            if k in found or m in used or score(k, m) < 0 or (wants_equal and not score(k, m)):
                continue
            finding = compared(k, m)
            if finding.ok or not wants_equal:
                found[k] = finding
                used.add(m)
    for k, (capture, table) in enumerate(theirs):
        why = f"In R {table.reason}." if isinstance(table, Skipped) else "Python writes no such table."
        finding = found.get(k, Finding(UNCHECKED, why))
        yield capture, replace(finding, variable=capture.code, kind=TABLE, r_place=capture.place, binding=True)
