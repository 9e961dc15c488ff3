"""Explain why two sides have other rows: find the step that turns one table into each side's rows."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats
from covadjust.errors import CovadjustError, listing
from covadjust.formula.design import build_design
from covadjust.ports.columns import Column, as_column, value_columns
from covadjust.ports.diagnosis.recovery import Sources, outcome_of
from covadjust.ports.findings import Finding, explained
from covadjust.ports.names import label_key, outcome_key
from covadjust.ports.records import FitRecord, Y
from covadjust.ports.signatures import MEAN, SPREAD

_MOST_COLUMNS = 200  # that are tried as the reason
_MOST_LEVELS = 30


@dataclass(frozen=True, eq=False)
class RowStep:
    """A way to lose rows. `words` complete "drops ...", and are empty if none is lost."""

    cause: str
    words: str
    kept: Bools


def _ranges(column: Column, among: Bools, count: int) -> Iterator[RowStep]:
    """Thresholds that leave `count` rows."""
    known = np.flatnonzero(among & ~np.isnan(column.values))
    if not 0 < count < len(known):
        return
    order = known[np.argsort(column.values[known], kind="stable")]
    highest, lowest = order[count - 1], order[-count]
    yield RowStep(
        "filter", f"those with '{column.name}' over {column.shown(highest)}", column.values <= column.values[highest]
    )
    yield RowStep(
        "filter", f"those with '{column.name}' under {column.shown(lowest)}", column.values >= column.values[lowest]
    )


def _levels(column: Column) -> Iterator[RowStep]:
    distinct, firsts = np.unique(column.values, return_index=True)
    if len(distinct) > _MOST_LEVELS:
        return
    for level, row in zip(distinct, firsts, strict=True):
        shown = column.shown(row)
        if shown == "'None'":
            yield RowStep("none-is-missing", f"those with the text 'None' in '{column.name}'", column.values != level)
        elif not np.isnan(level):
            others = (column.values != level) & ~np.isnan(column.values)
            yield RowStep("filter", f"those with '{column.name}' equal to {shown}", column.values != level)
            yield RowStep("filter", f"those with '{column.name}' equal to {shown} or missing", others)
            yield RowStep("filter", f"all but those with '{column.name}' equal to {shown}", column.values == level)


def selections(columns: list[Column], among: Bools, count: int) -> Iterator[RowStep]:
    """Each single step that leaves `count` of the rows `among`, the likeliest first."""

    def steps() -> Iterator[RowStep]:
        yield RowStep("", "", among)
        gappy = [column for column in columns if np.isnan(column.values[among]).any()]
        for column in gappy:
            yield RowStep("missing-values", f"those with a missing value in '{column.name}'", ~np.isnan(column.values))
        if len(gappy) > 1:
            complete = np.logical_and.reduce([~np.isnan(column.values) for column in gappy])
            names = listing(column.name for column in gappy)
            yield RowStep("missing-values", f"those with a missing value in {names}", complete)
        for column in columns:
            firsts = ~pd.Series(column.values).duplicated().to_numpy()
            if firsts.sum() > len(firsts) / 20:
                yield RowStep("join-repeats", f"the repeats of each '{column.name}'", firsts)
        for column in columns:
            yield from _levels(column)
        for column in columns:
            if column.labels is None:
                yield from _ranges(column, among, count)

    for step in steps():
        kept = step.kept & among
        if np.count_nonzero(kept) == count:
            yield RowStep(step.cause, step.words, kept)


def describe(step: RowStep, side: str, other_side: str) -> str:
    """What `side` does that the other does not."""
    if step.cause == "join-repeats":
        return f"{other_side} has repeated rows, as after a join. Without {step.words}, it has {side}'s."
    return f"{side} also drops {step.words}."


def _has_outcomes(model: FitRecord, y: Floats) -> bool:
    assert model.signatures is not None
    mean, spread = model.signatures[[MEAN, SPREAD], Y]
    has_mean = np.isclose(y.mean(), [mean, 1 - mean], rtol=1e-9, atol=1e-12).any()
    return bool(has_mean and np.isclose(y.std(), spread, rtol=1e-8))


def _fits(model: FitRecord, y: Floats | None, columns: list[Column], kept: Bools) -> bool:
    """Whether these rows have the model's outcomes, and its means in the columns that it names.

    `y` is None if the outcome was derived later. Then the table must have one of those columns.
    """
    assert model.signatures is not None
    if y is not None and not _has_outcomes(model, y[kept]):
        return False
    means = {label_key(name): model.signatures[MEAN, j] for j, name in enumerate(model.names)}
    shared = [column for column in columns if label_key(column.name) in means and column.labels is None]
    if y is None and not shared:
        return False
    return all(np.isclose(column.values[kept].mean(), means[label_key(column.name)], rtol=1e-8) for column in shared)


def _outcomes(table: pd.DataFrame, r: FitRecord, python: FitRecord) -> Floats | None:
    """For every row of the table: by R's formula, or else from the column that either side names."""
    with contextlib.suppress(CovadjustError), warnings.catch_warnings(action="ignore"):
        design = build_design(f"{r.formula.partition('~')[0]} ~ 1", table)
        y = np.full(len(table), np.nan)
        y[design.rows] = outcome_of(design)
        return y
    wanted = {outcome_key(model.formula) for model in (python, r)}
    return next((as_column(table[name]).values for name in table if label_key(name) in wanted), None)


def _in_one_table(r: FitRecord, python: FitRecord, table: pd.DataFrame, variables: list[str]) -> Finding | None:
    if len(table) < max(r.nobs, python.nobs):
        return None
    y = _outcomes(table, r, python)
    columns = value_columns(table.iloc[:, :_MOST_COLUMNS])
    used = [column for column in columns if column.name in variables]
    known = ~np.isnan([np.zeros(len(table)) if y is None else y, *(column.values for column in used)])
    complete = np.logical_and.reduce(known)

    def step_of(model: FitRecord) -> RowStep | None:
        for step in selections(columns, complete, model.nobs):
            if _fits(model, y, columns, step.kept):
                return step
        for j, column in enumerate(used, 1):
            kept = np.logical_and.reduce(np.delete(known, j, axis=0))
            if np.count_nonzero(kept) == model.nobs and _fits(model, y, columns, kept):
                return RowStep("missing-level", column.name, kept)
        return None

    if (theirs := step_of(r)) is None or (mine := step_of(python)) is None or theirs.words == mine.words:
        return None
    steps = [(step, *sides) for step, sides in ((mine, ("Python", "R")), (theirs, ("R", "Python"))) if step.cause]
    for step, side, other_side in steps:
        if step.cause == "missing-level":
            return explained(
                step.cause, f"{side} keeps those with a missing '{step.words}', and {other_side} drops them."
            )
    return explained(steps[0][0].cause, " ".join(describe(*step) for step in steps))


def explain_rows(r: FitRecord, python: FitRecord, sources: Sources) -> Finding | None:
    """Both models have signatures."""
    for table in sorted(sources.tables, key=lambda table: _outcomes(table, r, python) is None):
        if finding := _in_one_table(r, python, table, sources.variables):
            return explained(finding.cause, f"R uses {r.nobs:,} rows and Python {python.nobs:,}. {finding.detail}")
    return None


def frames_beside(model: FitRecord, sources: Sources) -> list[pd.DataFrame]:
    """The tables whose complete rows are a model's rows, in its order."""
    assert model.rows is not None
    found = []
    for table in sources.tables:
        for frame in (table, table.dropna(subset=table.columns.intersection(sources.variables))):
            if len(frame) == model.nobs and any(np.array_equal(c.values, model.rows.y) for c in value_columns(frame)):
                found.append(frame)
                break
    return found
