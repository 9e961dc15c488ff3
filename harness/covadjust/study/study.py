"""`Study`: an outcome, an exposure and covariates on one set of complete rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError, MissingRowsWarning, listing, warn
from covadjust.formula.coding import INTERCEPT, MAX_CELLS, MAX_COLUMNS, numeric_term
from covadjust.formula.design import Design, build_design, numeric_argument
from covadjust.formula.evaluator import evaluate
from covadjust.formula.levels import exposed_note
from covadjust.formula.syntax import Name, Node, names_in, parse
from covadjust.formula.table import Table, is_table
from covadjust.formula.values import Value, is_missing, take
from covadjust.study.covariates import CovariateMatrix, is_matrix, read_matrix
from covadjust.study.terms import Covariates, as_expression, columns_of, covariate_formula, name_of, value_of
from covadjust.study.variables import (
    Exposure,
    Outcome,
    filled_in,
    rates_note,
    read_events,
    read_exposure,
    read_outcome,
    read_person_time,
)
from covadjust.survey_design import SurveyDesign

_MOST_LOST = 0.2


@dataclass(frozen=True, eq=False)
class Study:
    """What every estimator of a causal effect works on."""

    outcome: Outcome | None
    exposure: Exposure
    formula_design: Design  # the intercept, and the covariates that were given as terms
    given_matrix: CovariateMatrix | None  # the covariates, if they were given by their values
    own_outcome_design: Design | None  # if the outcome model has covariates of its own
    missing: dict[str, int]  # rows without a value, by column
    doubts: tuple[str, ...] = ()  # the warnings that its rows and codes gave

    @property
    def table(self) -> Table:
        """The user's data."""
        return self.formula_design.source

    @property
    def rows(self) -> Ints:
        """The positions in the data of the rows used."""
        return self.formula_design.rows

    @property
    def index(self) -> pd.Index:
        """Their labels."""
        return self.formula_design.index

    @property
    def y(self) -> Floats:
        """The outcome's values."""
        assert self.outcome is not None
        return self.outcome.values

    @cached_property
    def person_time(self) -> Floats:
        """Each row's time at risk, or ones if the means are not rates."""
        if self.outcome is None or self.outcome.person_time is None:
            return np.ones(len(self.rows))
        return self.outcome.person_time.values

    @cached_property
    def rates(self) -> Floats:
        """The outcome per unit of `person_time`."""
        return self.y / self.person_time

    @property
    def family(self) -> str:
        """The outcome's family."""
        assert self.outcome is not None
        return self.outcome.family

    @property
    def survey(self) -> SurveyDesign | None:
        """The design of the rows used, if they are a survey's."""
        return self.formula_design.survey

    @property
    def counts(self) -> Floats:
        """How much each row counts in the population: 1, or its survey weight with a mean of 1."""
        return np.ones(len(self.rows)) if self.survey is None else self.survey.relative_weights

    @property
    def lost(self) -> Bools | None:
        """The rows that are in the population but have no outcome, if there are any."""
        return None if self.outcome is None else self.outcome.lost

    @property
    def population(self) -> str:
        """Who an estimate is for."""
        used = len(self.rows)
        rows = f"all {used:,} rows" if used == self.table.size else f"the {used:,} complete rows"
        if self.lost is not None:
            rows = f"the {used:,} rows with exposure and covariates, including {self.lost.sum():,} without an outcome"
        return rows if self.survey is None else f"the people represented by {rows}"

    @cached_property
    def covariates(self) -> CovariateMatrix:
        """The covariates' columns. A sparse matrix stays sparse."""
        return self.given_matrix or CovariateMatrix(self.formula_design.matrix[:, 1:], self.formula_design.names[1:])

    @cached_property
    def design(self) -> Design:
        """The intercept and the covariates, as a regression takes them."""
        if self.given_matrix is None:
            return self.formula_design
        n, width = self.given_matrix.x.shape
        if width > MAX_COLUMNS or n * width > MAX_CELLS:
            raise InputError(
                f"covariates has {width:,} columns, and a regression takes {MAX_COLUMNS:,}, or {MAX_CELLS:,} cells. "
                "Leave some out, or use bayes_ipw."
            )
        names = self.given_matrix.names
        matrix = np.vstack([np.ones(n), self.given_matrix.dense().T]).T
        terms = tuple(map(numeric_term, names))
        return replace(self.formula_design, columns=matrix, names=(INTERCEPT, *names), terms=terms)

    @property
    def outcome_design(self) -> Design:
        """The intercept and the covariates of the outcome model."""
        return self.own_outcome_design or self.design

    def comparing(self, values: Sequence[Any] | None) -> "Study":
        """With the levels that `values` names as those compared. A dose stays as it is."""
        if values is None or self.exposure.is_dose:
            return self
        return replace(self, exposure=self.exposure.comparing(values))

    def without_covariates(self) -> "Study":
        """The same rows, for a crude comparison."""
        intercept = self.formula_design.subset([])
        return replace(self, formula_design=intercept, given_matrix=None, own_outcome_design=None)

    @property
    def comparison(self) -> str:
        """What is compared with what."""
        exposure = self.exposure
        if exposure.is_dose:
            words = f"{exposure.name} per unit"
        else:
            words = f"{exposure.name} = {', '.join(exposure.compared[1:])} against {exposure.levels[0]}"
        if self.outcome is not None:
            words += f" on {self.outcome.name}"
        return words

    def _rows_note(self) -> str:
        used = len(self.rows)
        note = f"{used:,} rows used"
        if not self.exposure.is_dose:
            sizes = np.bincount(self.exposure.values.astype(np.int64))
            by_level = ", ".join(
                f"{size:,} at {level}" for size, level in zip(sizes, self.exposure.levels, strict=True)
            )
            note += f", {sizes[1]:,} of them exposed" if len(sizes) == 2 else f": {by_level}"
        if used < self.table.size:
            note += f"; {self.table.size - used:,} left out for missing values"
        if self.missing:
            counts = ", ".join(f"{name} {count:,}" for name, count in self.missing.items())
            note += f" ({counts})"
        return f"{note}."

    def notes(self) -> list[str]:
        """Counts of the rows, and which levels are exposed and the event."""
        notes = [self._rows_note(), f"The population is {self.population}.", *self.formula_design.notes]
        if not self.exposure.is_dose:
            notes.append(exposed_note(self.exposure.name, self.exposure.compared))
        if self.outcome is not None and self.outcome.levels:
            notes.append(f"The event is {self.outcome.labels[1]}, in {int(self.outcome.known_values.sum()):,} rows.")
        if self.outcome is not None and self.outcome.person_time is not None:
            notes.append(rates_note(self.outcome.person_time, self.y))
        return [*notes, *self.doubts]


def per_row(table: Table, given: Any, argument: str) -> Floats:
    """An argument that is a column's name, an expression or a number for each row, with NaN where it is missing."""
    return numeric_argument(value_of(table, given, argument), argument, given)


def missing_by_column(table: Table, expressions: Iterable[Node]) -> dict[str, int]:
    """How many values are missing in each column that some expressions read, if any are."""
    names = dict.fromkeys(name for node in expressions for name in names_in(node) if name in table)
    counts = {name: int(is_missing(evaluate(Name(name), table, {})).sum()) for name in names}
    return {name: count for name, count in counts.items() if count}


def lost_rows_notes(used: int, given: int, missing: dict[str, int]) -> list[str]:
    """A warning if over a fifth of the rows are incomplete, which names the columns with most missing values."""
    if given - used <= _MOST_LOST * given:
        return []
    note = f"{given - used:,} of {given:,} rows ({1 - used / given:.0%}) have missing values"
    if missing:
        worst = sorted(missing, key=missing.__getitem__, reverse=True)[:8]
        note += ", in " + ", ".join(f"'{name}' ({missing[name]:,})" for name in worst)
    note += ". The estimate is for the complete rows, and is biased if they are unlike the rest."
    return [warn(note, MissingRowsWarning)]


def _read_with_gaps(name: str, value: Value, family: str | None) -> Outcome:
    lost = is_missing(value)
    if not lost.any():
        return read_outcome(name, value, family)
    if lost.all():
        raise InputError(f"The outcome '{name}' is missing in every row that has the exposure and the covariates.")
    return replace(read_outcome(name, filled_in(value), family), lost=lost)


def build_study(
    data: Any,
    outcome: str | None,
    exposure: str,
    covariates: Any,
    family: str | None = None,
    outcome_covariates: Covariates | None = None,
    also: Iterable[Value] = (),
    keep_lost: bool = False,
    person_time: Any = None,
) -> Study:
    """Rows are complete if they are so in every column used, and in the per-row values `also`.

    `covariates` are columns or terms; or a frame, an array or a sparse matrix with a row for each row of the data.
    With `keep_lost`, a row that lacks only the outcome is kept.
    """
    table = Table(data)
    has_matrix = is_matrix(covariates)
    if is_table(covariates) and not has_matrix:
        table, covariates = table.with_frame(covariates, "covariates")
    if is_table(outcome_covariates):
        table, outcome_covariates = table.with_frame(outcome_covariates, "outcome_covariates")

    roles = {"exposure": exposure}
    if outcome is not None:
        roles["outcome"] = outcome
    nodes = {role: parse(as_expression(text, table, role)) for role, text in roles.items()}
    if nodes.get("outcome") == nodes["exposure"]:
        raise InputError(f"'{outcome}' is both the outcome and the exposure.")
    values = {role: evaluate(node, table, {}) for role, node in nodes.items()}
    taken = {name for node in nodes.values() for name in names_in(node)}

    required = [values["exposure"], *also] if keep_lost else [*values.values(), *also]
    if person_time is not None:
        if keep_lost:
            raise InputError("Weights for lost outcomes do not go with person_time. Use missing='drop' or 'impute'.")
        times = per_row(table, person_time, "person_time")
        required.append(times)
        taken |= columns_of(table, person_time)
    matrix = None
    if has_matrix:
        matrix = read_matrix(covariates, table, taken)
        required.append(matrix.gaps())
        covariates = []
    complete = ~np.any([is_missing(value) for value in required], axis=0)
    if table.size and not complete.any():
        raise InputError(f"No row has a value in all of {listing(roles.values())}, and in any scores or weights.")

    formulas = [covariate_formula(covariates, table, taken)]
    design = build_design(formulas[0], table, within=np.flatnonzero(complete))
    outcome_design = None
    if outcome_covariates is not None:
        formulas.append(covariate_formula(outcome_covariates, table, taken))
        outcome_design = build_design(formulas[1], table, within=design.rows)
        design = build_design(formulas[0], table, within=outcome_design.rows)

    rows = design.rows
    missing = missing_by_column(table, [*nodes.values(), *map(parse, formulas)]) if len(rows) < table.size else {}
    coded_exposure = read_exposure(exposure, take(values["exposure"], rows))
    coded_outcome = None
    if outcome is not None and person_time is not None:
        at_risk = read_person_time(name_of(person_time, "person_time"), times[rows])
        coded_outcome = read_events(outcome, take(values["outcome"], rows), family, at_risk)
    elif outcome is not None:
        coded_outcome = _read_with_gaps(outcome, take(values["outcome"], rows), family)
    doubts = lost_rows_notes(len(rows), table.size, missing)
    if coded_outcome is not None:
        doubts += coded_outcome.notes
    return Study(
        outcome=coded_outcome,
        exposure=coded_exposure,
        formula_design=design,
        given_matrix=None if matrix is None else matrix.on_rows(rows),
        own_outcome_design=outcome_design,
        missing=missing,
        doubts=tuple(doubts),
    )
