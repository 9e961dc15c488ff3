"""Compare numbers, vectors and tables, whole or through their aggregates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import listing
from covadjust.formula.conversion import level_text
from covadjust.parity.tolerances import relative_errors
from covadjust.ports.columns import aggregate, as_matrix, as_numbers, as_table, labels_of
from covadjust.ports.findings import AGREES, Finding, explained, unexplained
from covadjust.ports.names import column_key, label_key
from covadjust.ports.objects import MEAN, SPREAD, Aggregates, same_signature
from covadjust.ports.privacy import MIN_ROWS
from covadjust.ports.recipes import Cookbook

_MAX_GROUPS = 100
_ROUNDING = 1e-12  # a difference under this is taken for rounding, except between p-values


def consistent_draws(r: Aggregates, python: Aggregates) -> Finding | None:
    """Whether two sets of random draws have means and spreads within four standard errors of each other."""
    a, b, share = r.signatures, python.signatures, np.sqrt(1 / max(r.rows, 1) + 1 / max(python.rows, 1))
    if (
        min(r.rows, python.rows) < 30
        or a.shape != b.shape
        or not np.all(np.abs(a - b)[[MEAN, SPREAD]] <= 4 * share * a[SPREAD])
    ):
        return None
    return explained(
        "random-draws", "The draws differ, and their means and spreads lie within four Monte Carlo errors."
    )


@dataclass(frozen=True)
class TableComparer:
    """`synonyms` maps Python's names of coefficients to R's, as the models' columns showed them to be."""

    tolerance: float
    synonyms: dict[str, str]
    orders: dict[tuple[str, ...], list[int]]  # for R's coefficient names, their places in Python's model
    cookbook: Cookbook
    random: bool = False

    def _match(self, theirs: list[str], mine: list[str], key: Callable[[str], str]) -> dict[int, int]:
        for own_key, their_key in ((str, str), (lambda name: key(self.synonyms.get(name) or name), key)):
            places = {own_key(name): k for k, name in enumerate(mine)}
            pairs = {j: places[their_key(name)] for j, name in enumerate(theirs) if their_key(name) in places}
            if len(pairs) == len(theirs):
                break
        return (
            {j: k for j, k in pairs.items() if list(pairs.values()).count(k) == 1}
            if len(set(pairs.values())) < len(pairs)
            else pairs
        )

    def _columns(self, theirs: list[str], count: int, table: pd.DataFrame) -> tuple[dict[int, int], str]:
        """Named columns pair by name, and those of one side alone are left out; others pair by position."""
        if theirs and (mine := labels_of(table.columns)):
            pairs = self._match(theirs, mine, column_key)
            lone = [name for j, name in enumerate(theirs) if j not in pairs]
            return pairs, f" Columns only in R: {listing(lone)}." * bool(lone)
        return dict(enumerate(self.orders.get(tuple(theirs), range(count)))) if count == table.shape[1] else {}, ""

    def _aggregates(self, r: Aggregates, table: pd.DataFrame) -> Finding:
        pairs, note = self._columns(r.columns, len(r.missing), table)
        if not pairs:
            return unexplained("values", "No column of R's has a counterpart in Python.")
        columns, own = list(pairs), aggregate(table.iloc[:, list(pairs.values())])
        r = Aggregates(
            r.rows, [r.columns[j] for j in columns] if r.columns else [], r.missing[columns], r.signatures[:, columns]
        )
        if r.rows != own.rows:
            return unexplained("rows", f"R has {r.rows:,} rows and Python {own.rows:,}.")
        same = same_signature(r.signatures, own.signatures, tolerance=self.tolerance) | (r.rows - r.missing < MIN_ROWS)
        same &= r.missing == own.missing
        if same.all():
            return Finding(AGREES, f"Compared through aggregates of {r.rows:,} rows.{note}")
        j = int(np.argmin(same))
        where = f"Column '{r.columns[j]}'" if r.columns else "It"
        detail = f"{where} has {r.missing[j]:.0f} missing values in R and {own.missing[j]:.0f} in Python."
        detail = (
            detail if r.missing[j] != own.missing[j] else f"{where} has other values, or has them in another order."
        )
        return (self.random and consistent_draws(r, own)) or unexplained("values", detail)

    def _rows(self, r: pd.DataFrame, table: pd.DataFrame) -> list[int] | str:
        theirs, mine = labels_of(r.index), labels_of(table.index)
        if len(r) != len(table):
            return f"R has {len(r):,} rows and Python {len(table):,}."
        if not (theirs or mine) and len(r) <= _MAX_GROUPS and not isinstance(r.index, pd.RangeIndex):
            groups = [[level_text(label) for label in frame.index] for frame in (r, table)]
            if sorted(groups[0]) == sorted(set(groups[1])):  # numbers that name groups, as in table(x)
                return [groups[1].index(label) for label in groups[0]]
        if not (theirs and mine) or len(r) == 1:
            return self.orders.get(tuple(theirs), list(range(len(r))))
        pairs = self._match(theirs, mine, label_key)
        lone = [name for j, name in enumerate(theirs) if j not in pairs]
        return f"Python has no value named {listing(lone)}." if lone else list(pairs.values())

    def compare(self, r_value: Any, python_value: Any) -> Finding:
        """Values with names are matched by name."""
        table = as_table(python_value)
        if isinstance(r_value, Aggregates):
            return self._aggregates(r_value, table)
        r = as_table(r_value)
        if r.shape != table.shape and 1 in r.shape and r.shape == table.shape[::-1]:
            table = table.T
        pairs, note = self._columns(labels_of(r.columns), r.shape[1], table)
        if not pairs:
            return unexplained(
                "values", f"No column has a counterpart: the shape is {r.shape} in R and {table.shape} in Python."
            )
        r, table = r.iloc[:, list(pairs)], table.iloc[:, list(pairs.values())]
        if isinstance(rows := self._rows(r, table), str):
            return unexplained("rows" if len(r) != len(table) else "values", rows)
        table = table.iloc[rows]
        theirs, mine = as_matrix(r), as_matrix(table)
        is_text = np.array([as_numbers(column)[1] for _, column in r.items()])
        is_p = np.array([column_key(str(name)) == "p" for name in r.columns])
        sizes = np.where(np.isfinite(theirs), np.abs(theirs), 0)
        rounding = _ROUNDING / max(self.tolerance, _ROUNDING)
        floor = np.where(is_p, rounding * (theirs == 0), np.maximum(0.01 * sizes.max(axis=0, initial=0), rounding))
        errors = relative_errors(theirs, mine, floor)
        with np.errstate(all="ignore"):  # a tiny p magnifies the error in its statistic, so it goes by its logarithm
            errors = np.where(is_p, np.fmin(errors, relative_errors(np.log(theirs), np.log(mine), 1.0)), errors)
        errors = np.where(is_text & (errors > 0), np.inf, errors)
        if not np.any(errors > self.tolerance):
            return Finding(AGREES, f"Compared {theirs.size:,} value{'s' * (theirs.size != 1)}.{note}")
        finding = self.cookbook.explain(theirs.ravel(), mine.ravel()) or (
            self.random and consistent_draws(aggregate(r), aggregate(table))
        )
        if finding and finding.ok:
            return finding
        i, j = np.unravel_index(errors.argmax(), errors.shape)
        place = [
            labels[k] if labels else f"{what} {k + 1}"
            for labels, k, what, size in (
                (labels_of(r.index), i, "row", len(r)),
                (labels_of(r.columns), j, "column", r.shape[1]),
            )
            if labels or size > 1
        ]
        shown = [
            frame.iloc[i, j] if is_text[j] else f"{matrix[i, j]:.6g}" for frame, matrix in ((r, theirs), (table, mine))
        ]
        detail = f"At [{', '.join(place)}] " * bool(place) + f"R has {shown[0]} and Python {shown[1]}."
        if finding:
            return Finding(finding.verdict, f"{detail} {finding.detail}", finding.cause, finding.stage)
        return unexplained("values", detail + " R drew random numbers for it." * self.random)
