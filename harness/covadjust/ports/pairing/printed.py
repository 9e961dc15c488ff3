"""Pair what R printed with what Python printed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.ports.columns import as_table, index_columns, labels_of
from covadjust.ports.diagnosis.cells import slips
from covadjust.ports.diagnosis.recipes import Cookbook
from covadjust.ports.findings import AGREES, PRINTED, UNCHECKED, Finding, explained, unexplained, worst_of
from covadjust.ports.names import column_key, label_key
from covadjust.ports.pairing.context import TABLES, Context
from covadjust.ports.pairing.numbers import Numbers, derived_numbers, exactly, joined, numbers_in
from covadjust.ports.pairing.variables import compare_values
from covadjust.ports.records import MORE_PRINTED, Aggregates, Capture, Skipped, parts_of, results_in

# Words of a line that tells of the run, and not of the data.
_NOT_A_RESULT = re.compile(
    r"\b(elapsed|time taken|time difference|run ?time|version|date|iterations?|seed)\b"
    r"|\b(took|(done|finished|completed|ran) in) (s|secs?|seconds|mins?|minutes)\b"
)
_QUOTED = re.compile(r'"[^"]*"')


@dataclass(eq=False)
class _Shown:
    """One printed value."""

    value: Any
    capture: Capture
    finding: Finding | None = None  # R's only
    is_taken: bool = False  # Python's only

    @cached_property
    def numbers(self) -> Numbers:
        return numbers_in(self.value)

    def layout(self, context: Context) -> Any:
        """The words of a line, or the labels of a table: what a counterpart with other numbers would share."""
        if isinstance(self.value, str):
            return (self.numbers.words, len(self.numbers.values)) if self.numbers.words else None
        if not isinstance(self.value, pd.Series | pd.DataFrame):
            return None
        table = as_table(self.value)
        columns = [*index_columns(table), *index_columns(table.select_dtypes(exclude="number").pipe(_as_index))]
        labels = frozenset(label_key(context.spellings.in_r(label)) for own in columns for label in own.labels or [])
        headings = frozenset(map(column_key, labels_of(table.columns)))
        if not labels and len(headings) < 2:
            return None
        return (labels, len(table), self.numbers.values.size) if labels else (headings, len(table))


def _as_index(texts: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(index=pd.MultiIndex.from_frame(texts.astype(str))) if texts.shape[1] else pd.DataFrame()


def _shown(captures: list[Capture]) -> list[_Shown]:
    values = [_Shown(value, capture) for capture in captures for value in capture.values]
    return [shown for shown in values if not any(results_in(shown.value))]


def _is_value(shown: _Shown) -> bool:
    """Not a heading such as "Table 1", whose numbers stand in the code, nor a timing."""
    numbers = shown.numbers
    if not isinstance(shown.value, str):
        return isinstance(shown.value, Skipped | Aggregates) or numbers.values.size > 0
    if _NOT_A_RESULT.search(numbers.words):
        return False
    in_code = numbers_in(" ".join(_QUOTED.findall(shown.capture.code))).values
    is_computed = np.isfinite(numbers.values) & ~np.isin(numbers.values, in_code)
    return bool(numbers.telling.any() or is_computed.any())


def _is_cut_off(value: Any) -> bool:
    return isinstance(value, Skipped) and value == MORE_PRINTED


def _values_of(capture: Capture) -> list[_Shown]:
    """What one place in R printed that needs a counterpart. A loop that only prints its counter has none."""
    values = [shown for shown in _shown([capture]) if not _is_cut_off(shown.value) and _is_value(shown)]
    counted = [shown.numbers.values.tolist() for shown in values]
    if not values or (len(values) > 1 and counted == [[k + 1] for k in range(len(values))]):
        return []
    return values + [_Shown(value, capture) for value in capture.values if _is_cut_off(value)]


class PrintedPairing:
    """`differing` are R's results that do not agree. What is printed of those is not reported again."""

    def __init__(self, context: Context, differing: list[Capture]) -> None:
        self.context = context
        self.mine = [shown for shown in _shown(context.python.captured("printed")) if shown.numbers.values.size]
        parts = [part for capture in differing for value in capture.values for part in parts_of(value)]
        reported = joined([exactly(derived_numbers(part)) for part in parts])
        values = [shown for capture in context.r.captured("printed") for shown in _values_of(capture)]
        self.theirs = [shown for shown in values if not shown.numbers.found_in(reported, 1e-6)]

    def _compared(self, shown: _Shown, other: _Shown, explain: bool) -> Finding:
        tolerance = self.context.settings.tolerance(shown.capture)
        if isinstance(shown.value, str) or isinstance(other.value, str):
            return _compare_lines(shown.numbers, other.numbers, tolerance)
        tables = self.context.tables(tolerance, shown.capture.random)
        tables = tables if explain else replace(tables, cookbook=Cookbook([], []))
        findings = list(compare_values("", shown.value, other.value, tables)) or [Finding(UNCHECKED)]
        return next((finding for finding in findings if not finding.ok), findings[0])

    def _settle(self, shown: _Shown, other: _Shown, finding: Finding) -> None:
        shown.finding = replace(finding, python_place=other.capture.place)
        other.is_taken = True

    def _find_equal(self, shown: _Shown) -> None:
        tolerance = self.context.settings.tolerance(shown.capture)
        for other in sorted(self.mine, key=lambda other: (isinstance(other.value, str), other.is_taken)):
            if isinstance(shown.value, Aggregates):
                is_candidate = isinstance(other.value, TABLES) and np.shape(other.value)[:1] == (shown.value.rows,)
            else:
                sizes = shown.numbers.values.size, other.numbers.values.size
                shared = int(shown.numbers.matches(other.numbers, 1e-3).any(axis=1).sum())
                is_telling = shown.numbers.telling.any() or sizes[0] == sizes[1] > 2
                has_same_words = shown.numbers.words == other.numbers.words != ""
                is_candidate = shared >= 0.6 * min(sizes) and (is_telling or has_same_words)
            if not is_candidate:
                continue
            finding = self._compared(shown, other, explain=False)
            is_whole = other.numbers.values.size == shown.numbers.values.size
            if finding.ok or (finding.cause == "swapped-arms" and is_whole and not other.is_taken):
                return self._settle(shown, other, finding)
            same_layout = shown.layout(self.context) == other.layout(self.context) is not None
            if not same_layout and shown.numbers.found_in(other.numbers, tolerance):
                return self._settle(shown, other, Finding(AGREES, "Python prints the same numbers."))

    def _find_unequal(self) -> None:
        """Values with the same words or labels are counterparts, if each side has as many of them left."""
        groups: dict[Any, tuple[list[_Shown], list[_Shown]]] = {}
        for shown in self.theirs:
            if shown.finding is None and (layout := shown.layout(self.context)) is not None:
                groups.setdefault(layout, ([], []))[0].append(shown)
        for other in self.mine if groups else ():
            if not other.is_taken and (layout := other.layout(self.context)) in groups:
                groups[layout][1].append(other)
        displayed = [
            value for capture in self.context.r.captured("result") if capture.shown for value in capture.values
        ]
        in_r = joined([exactly(derived_numbers(part)) for value in displayed for part in parts_of(value)])
        for theirs, mine in groups.values():
            if len(theirs) != len(mine) or not self._is_other_interval(theirs[0], mine[0]):
                mine = [other for other in mine if not other.numbers.found_in(in_r, 1e-4)]  # R shows those in a summary
            for shown, other in zip(theirs, mine, strict=True) if len(theirs) == len(mine) else ():
                self._settle(shown, other, self._compared(shown, other, explain=True))
        for shown in self.theirs:
            for other in self.mine if shown.finding is None and shown.numbers.telling.any() else ():
                sizes = shown.numbers.values.size, other.numbers.values.size
                if other.is_taken or sizes[0] != sizes[1] or other.numbers.found_in(in_r, 1e-4):
                    continue
                finding = self._compared(shown, other, explain=False)
                if finding.cause in ("exp", "ddof", "swapped-arms"):
                    self._settle(shown, other, finding)
                    break

    def _is_other_interval(self, shown: _Shown, other: _Shown) -> bool:
        return self._compared(shown, other, explain=True).cause in ("interval-type", "covariance-type")

    def _find_unprinted(self) -> None:
        """Python may hold the numbers in a variable or a fit, and not print them."""
        unsettled = [shown for shown in self.theirs if shown.finding is None and shown.numbers.telling.any()]
        if not unsettled:
            return
        pools = {f"variable {name}": numbers_in(value) for name, value in self.context.python.items()}
        for capture in self.context.python.captured("result"):
            pools[capture.place] = joined([exactly(derived_numbers(part)) for part in parts_of(capture.values[0])])
        for shown in unsettled:
            tolerance = self.context.settings.tolerance(shown.capture)
            for place, pool in pools.items():
                if shown.numbers.found_in(pool, tolerance):
                    shown.finding = Finding(AGREES, "Python has the same numbers.", python_place=place)
                    break

    def findings(self) -> Iterator[tuple[Capture, Finding]]:
        """One for each place, in R's order."""
        for shown in self.theirs:
            if isinstance(shown.value, Skipped):
                shown.finding = Finding(UNCHECKED, f"In R {shown.value.reason}.")
            else:
                self._find_equal(shown)
        self._find_unequal()
        self._find_unprinted()
        by_place: dict[Capture, list[Finding]] = {}
        for shown in self.theirs:
            by_place.setdefault(shown.capture, []).append(
                shown.finding or Finding(UNCHECKED, "Python prints no counterpart.")
            )
        for capture, findings in by_place.items():
            worst = worst_of(findings, self.context.settings.accepted(capture))
            binding = worst.verdict != UNCHECKED
            yield capture, replace(worst, variable=capture.label, kind=PRINTED, r_place=capture.place, binding=binding)


def _compare_lines(r: Numbers, python: Numbers, tolerance: float) -> Finding:
    """Number for number, as far as both show them."""
    if r.values.shape != python.values.shape:
        return Finding(UNCHECKED)
    wrong = ~r.matches(python, tolerance).diagonal()
    if not wrong.any():
        is_telling = r.words == python.words != "" or r.found_in(python, tolerance)
        return Finding(AGREES, "Python prints the same numbers.") if is_telling else Finding(UNCHECKED)
    k = int(wrong.argmax())
    detail = f"R prints {r.values[k]:.7g} and Python {python.values[k]:.7g}."
    if not np.isfinite([r.values[wrong], python.values[wrong]]).all():
        return unexplained("values", detail)
    precision = max(np.max(side.slack[wrong] / np.maximum(np.abs(side.values[wrong]), 1e-300)) for side in (r, python))
    for cause, words, undone in slips(r.values[wrong], python.values[wrong], is_date=False):
        has_digits = precision < (5e-3 if r.words == python.words != "" else 1e-5)
        if has_digits and np.allclose(undone, r.values[wrong], rtol=max(4 * precision, 1e-6), atol=0):
            return explained(cause, f"{detail} {words}")
    return unexplained("values", detail)
