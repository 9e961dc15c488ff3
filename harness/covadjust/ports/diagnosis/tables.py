"""Compare numbers, vectors and tables, whole or through their aggregates."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats
from covadjust.errors import listing
from covadjust.ports.columns import LABELS_SUFFIX, Column, aggregate, as_table, index_columns, labels_of, value_columns
from covadjust.ports.diagnosis.alignment import (
    Alignment,
    Pair,
    Spellings,
    align_columns,
    align_rows,
    common_codes,
    oriented,
    pair_the_rest,
)
from covadjust.ports.diagnosis.cells import cell_errors, looks_like_p, rounded_alike, slips
from covadjust.ports.diagnosis.recipes import Cookbook
from covadjust.ports.findings import AGREES, UNCHECKED, UNEXPLAINED, Finding, explained, unexplained
from covadjust.ports.names import RESULT_HEADINGS, column_key
from covadjust.ports.records import Aggregates
from covadjust.ports.signatures import MEAN, SKEW, SPREAD, same_signature

_FEWEST_DRAWS = 30
_FROM_ERRORS = ("statistic", "p", "lower", "upper")  # headings of what moves with a standard error
_FEWEST_IN_VERSION_1 = 5  # known values of a column whose aggregates it stored


def consistent_draws(r: Aggregates, python: Aggregates) -> Finding | None:
    """Whether two sets of random draws have means and spreads within four standard errors of each other."""
    theirs, mine = r.signatures, python.signatures
    if min(r.rows, python.rows) < _FEWEST_DRAWS or theirs.shape != mine.shape:
        return None
    error = theirs[SPREAD] * np.sqrt(1 / r.rows + 1 / python.rows)
    if not np.all(np.abs(theirs - mine)[[MEAN, SPREAD]] <= 4 * error):
        return None
    return explained(
        "random-draws", "The draws differ, and their means and spreads lie within four Monte Carlo errors."
    )


def is_among(values: Floats, pool: Floats, tolerance: float) -> bool:
    """Whether each known value is in a sorted pool."""
    values = values[np.isfinite(values)]
    if not (values.size and pool.size):
        return False
    above = np.minimum(np.searchsorted(pool, values), len(pool) - 1)
    nearest = np.minimum(np.abs(pool[above] - values), np.abs(pool[above - 1] - values))
    return bool(np.all(nearest <= tolerance * np.abs(values)))


def _worst_cell(pair: Pair, errors: Floats, labels: list[Column]) -> str:
    theirs, mine = pair
    row = int(errors.argmax())
    place = [column.shown(row).strip("'") for column in labels if column is not theirs]
    if not place and len(errors) > 1:
        place.append(f"row {row + 1}")
    if theirs.name:
        place.append(theirs.name)
    values = f"R has {theirs.shown(row)} and Python {mine.shown(row)}."
    return f"At [{', '.join(place)}] {values}" if place else values


@dataclass(frozen=True)
class TableComparer:
    """`derived` gives the sorted numbers of R's fits, which are judged there. An `exact` table needs every column."""

    tolerance: float
    spellings: Spellings = field(default_factory=Spellings)
    cookbook: Cookbook = field(default_factory=lambda: Cookbook([], []))
    derived: Callable[[], Floats] = lambda: np.empty(0)
    random: bool = False
    exact: bool = False
    is_data: bool = False  # whose columns pair only by heading

    def compare(self, r_value: Any, python_value: Any, name: str = "") -> Finding:
        """`name` is the value's own, which may say that it is a p-value."""
        python = as_table(python_value)
        if isinstance(r_value, Aggregates):
            return self._aggregates(r_value, python)
        r = as_table(r_value)
        python = oriented(r, python)
        found = align_columns(r, python, self.spellings, self.tolerance)
        settled = [column for column in found.only_in_r if self._is_settled(column)]
        if not self.is_data:
            pair_the_rest(found, self.spellings, settled)
        if not any(not theirs.is_index for theirs, _ in found.pairs):
            return unexplained(
                "values", f"No column has a counterpart: R's shape is {r.shape}, Python's {python.shape}."
            )
        if len(r) != len(python):
            return self._row_counts(found, len(r), len(python))
        has_key = len(r) > 0 and len(found.pairs) > 1  # a lone column is the values, and their order counts
        rows, key = align_rows(found.pairs, self.spellings) if has_key else (None, [])
        if rows is None:
            rows = np.array(self.spellings.orders.get(tuple(labels_of(r.index)), range(len(r))), dtype=int)
        pairs = [(theirs, mine.take(rows)) for theirs, mine in found.pairs]
        labels = [theirs for theirs, _ in key] or index_columns(r)
        finding = self._cells(pairs, labels, name)
        if not finding.ok and key:
            finding = self._swapped_groups(found.pairs, key, finding) or finding
        return self._with_lone_columns(finding, found, settled)

    def _is_settled(self, column: Column) -> bool:
        """A fit's errors, statistics and p-values need not be repeated in a table that is only shown."""
        is_auxiliary = column_key(column.name) in ("se", "statistic", "p")
        return not self.exact and is_auxiliary and is_among(column.values, self.derived(), 1e-6)

    def _with_lone_columns(self, finding: Finding, found: Alignment, settled: list[Column]) -> Finding:
        lone = [column for column in found.only_in_r if column not in settled]
        if not finding.ok:
            return finding
        is_unnamed = not any(column.name for column, _ in found.pairs if not column.is_index)
        if is_unnamed and (lone or found.only_in_python):
            return unexplained("values", "The two have different numbers of columns.")
        if not lone:
            return finding
        lacks = f"Python's lacks {listing(column.name for column in lone)}."
        lacks_result = any(column_key(column.name) in RESULT_HEADINGS for column in lone)
        if self.exact or (lacks_result and not self.is_data):
            return unexplained("values", lacks)
        return Finding(AGREES if self.is_data else UNCHECKED, f"{finding.detail} {lacks}", binding=self.is_data)

    def _row_counts(self, found: Alignment, theirs: int, mine: int) -> Finding:
        from covadjust.ports.diagnosis.rows import describe, selections

        counts = f"R has {theirs:,} rows and Python {mine:,}."
        larger = int(mine > theirs)
        columns = [pair[larger] for pair in found.pairs] + (found.only_in_python if larger else found.only_in_r)
        named = [column for column in columns if column.name]
        both = [common_codes(*pair, self.spellings) for pair in found.pairs if not pair[0].is_index]
        for step in selections(named, np.ones(max(theirs, mine), dtype=bool), min(theirs, mine)):
            same = [np.allclose(np.sort(v[larger][step.kept]), np.sort(v[1 - larger]), equal_nan=True) for v in both]
            if step.cause and all(same) and len(both) > 1:
                sides = ("R", "Python") if larger else ("Python", "R")
                return explained(step.cause, f"{counts} {describe(step, *sides)}")
        return unexplained("rows", counts)

    def _errors(self, pair: Pair, labels: list[Column], name: str) -> Floats:
        theirs, mine = common_codes(*pair, self.spellings)
        named_p: Any = looks_like_p(pair[0].name or name) or looks_like_p(pair[1].name)
        if labels and labels[0].labels is not None and not pair[0].name:
            of_label = np.array([*map(looks_like_p, labels[0].labels), False])
            named_p |= of_label[np.nan_to_num(labels[0].values, nan=-1).astype(int)]
        if pair[0].is_date:  # to the second
            return np.where(np.isclose(theirs, mine, rtol=0, atol=2e-5, equal_nan=True), 0, np.inf)
        return cell_errors(theirs, mine, named_p, self.tolerance)

    def _cells(self, pairs: list[Pair], labels: list[Column], name: str) -> Finding:
        errors = [self._errors(pair, labels, name) for pair in pairs]
        differing = [(pair, own) for pair, own in zip(pairs, errors, strict=True) if np.any(own > self.tolerance)]
        count = sum(len(theirs.values) for theirs, _ in pairs if not theirs.is_index)
        compared = f"Compared {count:,} value{'' if count == 1 else 's'}"
        if not differing:
            return Finding(AGREES, f"{compared}.")
        if self.is_data:  # each column has a story of its own
            findings = [self._by_slips([column], _worst_cell(*column, labels)) for column in differing]
            findings.sort(key=lambda finding: finding.cause == UNEXPLAINED)
            names = listing(theirs.name for (theirs, _), _ in differing)
            further = "".join(f" Also {own.cause}: {own.detail}" for own in findings[1:] if own.cause != UNEXPLAINED)
            return replace(findings[0], detail=f"It differs in {names}. {findings[0].detail}{further}")
        detail = _worst_cell(*differing[0], labels)
        if any(column.labels is not None for pair, _ in differing for column in pair):
            return unexplained("values", detail)
        if finding := self._by_rounding([pair for pair, _ in differing], compared, detail):
            return finding
        finding = self._by_slips(differing, detail)
        return self._by_recomputing(differing, pairs, finding) if finding.cause == UNEXPLAINED else finding

    def _by_rounding(self, pairs: list[Pair], compared: str, detail: str) -> Finding | None:
        decimals = [rounded_alike(theirs.values, mine.values) for theirs, mine in pairs]
        if None in decimals or any(theirs.is_date for theirs, _ in pairs):
            return None
        steps = [
            10.0 ** -(count or 0) / np.nanmax(np.abs(pair[0].values))
            for count, pair in zip(decimals, pairs, strict=True)
        ]
        fewest = min(count or 0 for count in decimals)
        has_p = any(looks_like_p(theirs.name) and fewest < 3 for theirs, _ in pairs)
        if self.exact or has_p or max(steps) > 0.01 or not fewest:
            return explained("rounding", f"{detail} Rounded to {fewest} decimals, they are the same.")
        return Finding(AGREES, f"{compared}, to the {fewest} decimals that one side kept.")

    def _slips_of(self, theirs: Column, mine: Column, wrong: Bools) -> dict[str, str]:
        """The causes that account for all of a column's wrong cells, with their words."""
        if np.isnan(mine.values[wrong]).all() and len(set(theirs.values[wrong])) == 1 and theirs.labels is not None:
            return {"missing-level": "R has that level wherever Python has a missing value."}
        if theirs.labels is not None or mine.labels is not None:
            return {}
        found: dict[str, str] = {}
        gaps = theirs.values[wrong] - mine.values[wrong]
        sizes = np.exp(np.minimum(gaps, 30))
        is_one_parameter = {"aic": np.allclose(gaps, 2), "bic": np.allclose(sizes, np.round(sizes), rtol=1e-9)}
        if is_one_parameter.get(column_key(theirs.name)):
            return {"parameter-count": "R's counts one parameter more."}
        for cause, words, undone in slips(theirs.values[wrong], mine.values[wrong], theirs.is_date):
            slack = 1e-3 if cause == "exp" else 1e-6  # R's profile limits are interpolated
            if np.allclose(undone, theirs.values[wrong], rtol=slack, atol=0):
                found.setdefault(cause, words)
        return found

    def _by_slips(self, differing: list[tuple[Pair, Floats]], detail: str) -> Finding:
        """One slip must account for every column that differs. Limits may also change places, or be of another kind."""
        others = [own for own in differing if column_key(own[0][0].name) not in ("lower", "upper")]
        each = [self._slips_of(*pair, errors > self.tolerance) for pair, errors in others or differing]
        for cause, words in each[0].items():
            if all(cause in causes for causes in each):
                return explained(cause, f"{detail} {words}")
        return unexplained("values", detail)

    def _by_recomputing(
        self, differing: list[tuple[Pair, Floats]], pairs: list[Pair], open_finding: Finding
    ) -> Finding:
        chosen = [pair for pair, _ in differing]
        errors = [pair for pair in chosen if column_key(pair[0].name) not in ("statistic", "p")]
        only_errors = [pair for pair in errors if column_key(pair[0].name) == "se"]
        for group in (chosen, errors, only_errors):
            if not group:
                continue
            theirs, mine = (np.concatenate([pair[side].values for pair in group]) for side in (0, 1))
            finding = self.cookbook.explain(theirs, mine)
            if finding and not finding.ok:
                return replace(finding, detail=f"{open_finding.detail} {finding.detail}")
            follow_errors = all(column_key(pair[0].name) in _FROM_ERRORS for pair in chosen if pair not in group)
            if finding and follow_errors and max(own.max() for _, own in differing) < 1e-2:
                return finding
        if not self.random:
            return open_finding
        sides = [aggregate([pair[side] for pair in pairs], None) for side in (0, 1)]
        return consistent_draws(*sides) or replace(open_finding, detail=f"{open_finding.detail} R drew random numbers.")

    def _swapped_groups(self, pairs: list[Pair], key: list[Pair], seen: Finding) -> Finding | None:
        """Whether the table is right once the two labels of a key, or its two columns, change places."""
        values = [pair for pair in pairs if pair not in key]
        layouts = [("", pairs)]
        if len(values) == 2:
            layouts.append(("the two columns", [*key, (values[0][0], values[1][1]), (values[1][0], values[0][1])]))
        for (words, layout), (theirs, mine) in itertools.product(list(layouts), key):
            levels = np.unique(mine.values)
            if len(levels) == 2:
                swapped = replace(mine, values=levels.sum() - mine.values)
                labels = f"the two labels of '{theirs.name}'" if theirs.name else "the two rows' labels"
                both = f"{labels} and {words}" if words else labels
                layouts.append((both, [(a, swapped if b is mine else b) for a, b in layout]))
        for words, layout in layouts[1:]:
            rows, _ = align_rows(layout, self.spellings)
            if rows is not None and all(
                self._errors((a, b.take(rows)), [], "").max() <= self.tolerance for a, b in layout
            ):
                return explained("swapped-arms", f"{seen.detail} With {words} swapped, the tables agree.")
        return None

    def _stored_columns(self, r: Aggregates, table: pd.DataFrame) -> dict[int, Column]:
        """Python's column for each of R's: by heading, then by its aggregates, and without headings by position."""
        keys = [column for column in index_columns(table) if column.name or column.labels is not None]
        own = value_columns(table)
        if not r.columns or not any(column.name for column in own):
            order = self.spellings.orders.get(tuple(r.columns), range(len(own)))
            if len(r.missing) == len(own):
                return dict(enumerate(own[k] for k in order))
            return dict(enumerate(keys + own)) if len(r.missing) == len(keys + own) else {}
        free = {column_key(self.spellings.in_r(column.name)): column for column in keys + own}
        namesakes = {column.name: column for column in keys + own}
        found = {}
        for j, name in enumerate(r.columns):
            heading = name.removesuffix(LABELS_SUFFIX)
            column = namesakes.get(heading) or free.get(column_key(heading))
            has_two_forms = name.endswith(LABELS_SUFFIX) or name + LABELS_SUFFIX in r.columns
            if column is not None and not (has_two_forms and name.endswith(LABELS_SUFFIX) == (column.labels is None)):
                found[j] = column
        for column in [column for column in keys + own if column not in found.values()]:
            alone = aggregate([column], r.key).signatures
            same = same_signature(r.signatures, alone, [MEAN, SPREAD, SKEW]) & ~np.isnan(r.signatures[MEAN])
            if lone := [j for j in np.flatnonzero(same).tolist() if j not in found]:
                found[lone[0]] = column
        return dict(sorted(found.items()))

    def _aggregates(self, r: Aggregates, table: pd.DataFrame) -> Finding:
        if r.rows != len(table):
            return unexplained("rows", f"R has {r.rows:,} rows and Python {len(table):,}.")
        found = self._stored_columns(r, table)
        if not found:
            return unexplained("values", "No column of R's has a counterpart in Python.")
        columns = list(found)
        own = aggregate(list(found.values()), r.key)
        stored = replace(r, missing=r.missing[columns], signatures=r.signatures[:, columns])
        withheld = np.isnan(stored.signatures[MEAN]) | (r.rows - stored.missing < _FEWEST_IN_VERSION_1)
        is_tied = r.key is None or (0 in found and (len(found) > 1) == (len(r.missing) > 1))
        rows = slice(None) if is_tied else [MEAN, SPREAD, SKEW]
        same = same_signature(stored.signatures, own.signatures, rows, self.tolerance) | withheld
        same &= stored.missing == own.missing
        names = r.columns or [""] * len(r.missing)
        if not same.all():
            k = int(np.argmin(same))
            where = f"Column '{names[columns[k]]}'" if names[columns[k]] else "It"
            if stored.missing[k] != own.missing[k]:
                detail = f"{where} has {stored.missing[k]:.0f} missing values in R and {own.missing[k]:.0f} in Python."
            else:
                detail = f"{where} has other values, or has them in other rows. Compare live to see which."
            return (self.random and consistent_draws(stored, own)) or unexplained("values", detail)
        shown = {names[j].removesuffix(LABELS_SUFFIX) for j in found}
        lone = [name for name in names if name.removesuffix(LABELS_SUFFIX) not in shown]
        detail = f"Compared through aggregates of {r.rows:,} rows."
        if lone and not self.is_data:
            return unexplained("values", f"Python's has no equal of {listing(lone)}.")
        if (withheld & (stored.missing < r.rows)).any() and not self.is_data:
            hidden = listing(names[columns[k]] for k in np.flatnonzero(withheld))
            return Finding(
                UNCHECKED, f"The golden file withholds {hidden}. Compare live, or [[store]] it.", binding=False
            )
        return Finding(AGREES, detail)
