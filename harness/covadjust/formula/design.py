"""`Design`: everything that a fit needs to know about its data, built once."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.errors import FormulaError, InputError, listing, suggestion, warn
from covadjust.formula.alignment import labels_at
from covadjust.formula.arguments import State
from covadjust.formula.coding import INTERCEPT, Term, code_terms, model_columns
from covadjust.formula.evaluator import evaluate
from covadjust.formula.grouped import Columns, GroupedMatrix, some_columns
from covadjust.formula.syntax import Call, Name, Node, Operations, names_in, quote
from covadjust.formula.table import Table
from covadjust.formula.terms import Terms, expand
from covadjust.formula.values import Factor, Matrix, Value, is_missing, numbers, take
from covadjust.survey_design import SurveyDesign


@dataclass(frozen=True, eq=False)
class Design:
    """A model matrix with its response, its terms and the state that new data need."""

    columns: Columns  # (n, columns); `matrix` is the same as an array
    names: tuple[str, ...]
    intercept: bool  # if so, it is the first column and belongs to no term
    terms: tuple[Term, ...]
    response: Value | None
    response_name: str
    weights: Floats | None
    offset: Floats | None  # those of the formula and of the argument, added up
    rows: Ints  # positions of the rows used, among the `size` given
    size: int
    arguments: dict[str, Any]  # weights and offset as given: a column's name, or values for all rows
    parsed: Terms | None = None  # None for plain arrays
    table: Table | None = None
    states: dict[str, State] = field(default_factory=dict)
    row_labels: pd.Index | None = None  # of all `size` rows, if y or X came from pandas
    survey: SurveyDesign | None = None  # of the rows used; `weights` are then its own, with a mean of one

    @property
    def matrix(self) -> Floats:
        """With every column built, even those of a large factor."""
        return np.asarray(self.columns)

    @cached_property
    def term_columns(self) -> dict[str, range]:
        """The columns of each term, by label."""
        columns, start = {}, int(self.intercept)
        for term in self.terms:
            columns[term.label] = range(start, start + term.width)
            start += term.width
        return columns

    @property
    def formula(self) -> str:
        """The model written out term by term."""
        parts = [*self.term_columns, *(self.parsed.offsets if self.parsed else ())]
        parts = (parts or ["1"]) if self.intercept else ["0", *parts]
        return f"{self.response_name} ~ {' + '.join(parts)}".strip()

    @property
    def source(self) -> Table:
        """The data that per-row arguments are looked up in."""
        if self.table is not None:
            return self.table
        if self.row_labels is None:
            return Table.without_columns(self.size)
        return Table(pd.DataFrame(index=self.row_labels))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a summary must say of how the data were sampled, and read from their file."""
        notes = () if self.table is None else self.table.notes
        return notes if self.survey is None else (self.survey.describe(), *notes)

    @property
    def index(self) -> pd.Index:
        """The labels of the rows used."""
        labels = self.row_labels if self.table is None else self.table.index
        return pd.Index(self.rows) if labels is None else labels_at(labels, self.rows)

    def find_term(self, name: str) -> str:
        """The label of a term, given with any spacing and any order of its variables."""
        for label in (name, quote(name)):
            if label in self.term_columns:
                return label
        try:
            wanted = [frozenset(members) for members in expand(f"~ {name}", ()).terms]
        except FormulaError:
            wanted = []
        for term in self.terms:
            if [term.variables] == wanted:
                return term.label
        raise InputError(f"The model has no term '{name}'. {suggestion(name, self.term_columns)}")

    @cached_property
    def within(self) -> dict[str, frozenset[str]]:
        """The interactions that contain each term that has any."""
        interactions = [term for term in self.terms if len(term.codings) > 1]
        larger = {t.label: frozenset(o.label for o in interactions if t.variables < o.variables) for t in self.terms}
        return {label: others for label, others in larger.items() if others}

    def columns_of(self, labels: Iterable[str]) -> list[int]:
        """The intercept and the columns of some terms, in the model's order."""
        return [0] * self.intercept + sorted(j for label in labels for j in self.term_columns[label])

    def subset(self, labels: Iterable[str]) -> "Design":
        """The same rows and coding with only some of the terms."""
        kept = set(labels)
        columns = self.columns_of(kept)
        return replace(
            self,
            columns=some_columns(self.columns, columns),
            names=tuple(self.names[j] for j in columns),
            terms=tuple(term for term in self.terms if term.label in kept),
        )

    def extend(self, terms: Iterable[str]) -> "Design":
        """The design with more terms, on the rows that are complete in those too."""
        if self.table is None:
            raise InputError("Terms can be added only to a model that was fitted with a formula.")
        added = [quote(term) if term in self.table else f"({term})" for term in terms]
        formula = " + ".join([self.formula, *added])
        return build_design(formula, self.table, **self.arguments, within=self.rows)

    def for_new_data(self, table: Table, rows: Ints | None = None) -> tuple[Floats, Floats]:
        """The matrix and the formula's offset for other data, with NaN where a value is missing."""
        columns, offset = self.columns_for(table, rows)
        return np.asarray(columns), offset

    def columns_for(self, table: Table, rows: Ints | None = None) -> tuple[Columns, Floats]:
        """As `for_new_data`, but without building the columns of a large factor."""
        assert self.parsed is not None
        needed = {variable for term in self.terms for variable in term.variables}.union(self.parsed.offsets)
        values = {label: evaluate(self.parsed.variables[label], table, self.states) for label in needed}
        if rows is not None:
            values = {label: take(value, rows) for label, value in values.items()}
        n = table.size if rows is None else len(rows)
        offset = sum((numbers(values[label]) for label in self.parsed.offsets), np.zeros(n))
        return model_columns(self.terms, self.intercept, values, n), offset


def numeric_argument(value: Value, argument: str, given: Any) -> Floats:
    """Weights or an offset as numbers."""
    if isinstance(value, Factor):
        column = f"column '{given}'" if isinstance(given, str) else "it"
        raise InputError(f"{argument} must be numbers, but {column} holds {listing(value.levels, 3)}.")
    return numbers(value)


def surely_finite(values: Floats) -> bool:
    """The quickest test for NaN and infinity. Numbers beyond 1e150 may fail it too."""
    flat = values.ravel("K")
    return math.isfinite(np.vdot(flat, flat))


def check_finite(design: Design, matrix_too: bool = True) -> None:
    """Refuse infinities and negative weights, naming the column and the first such row."""
    response = design.response.values if isinstance(design.response, Matrix) else design.response
    columns = {design.response_name: response, "weights": design.weights, "offset": design.offset}
    matrix, names = design.columns, design.names
    if isinstance(matrix, GroupedMatrix):
        names = tuple(compress(names, ~matrix.is_indicator))
        matrix = matrix.others
    if matrix_too and not surely_finite(matrix):
        columns |= dict(zip(names, matrix.T, strict=True))
    for name, column in columns.items():
        if isinstance(column, np.ndarray) and not surely_finite(column) and not (finite := np.isfinite(column)).all():
            row = design.rows[np.argwhere(~finite)[0, 0]] + 1
            raise InputError(f"'{name}' is infinite in row {row}. Mend the value, or set it to missing.")
    if design.weights is not None and design.weights.min() < 0:
        row = design.rows[np.argmax(design.weights < 0)] + 1
        raise InputError(f"weights must not be negative, but row {row} has a weight below 0. Mend it.")


def _report_new_missing(label: str, node: Node, missing: Any, table: Table) -> None:
    """A transform that turns values into NaN, as log(-1) does, loses rows that the user may not expect."""
    if isinstance(node, Call | Operations) and "NA" not in label:
        for name in names_in(node):
            if name in table:
                missing = missing & ~is_missing(table[name])
        if missing.any():
            warn(f"'{label}' is undefined in {missing.sum()} rows whose data are there. They are left out.")


def build_design(
    formula: str, data: Any, weights: Any = None, offset: Any = None, within: Ints | None = None
) -> Design:
    """Evaluate a formula on all rows, drop the incomplete ones, then drop unused levels, as R does.

    `within` limits the rows further, like R's `subset`.
    """
    table = Table(data)
    if table.size == 0:
        raise InputError("data has no rows.")
    parsed = expand(formula, table.names)
    if table.survey is not None and weights is not None:
        raise InputError("A survey brings its own weights. Multiply any others into those, and leave out weights.")
    states = {} if table.shared_states is None else table.shared_states
    values = {label: evaluate(node, table, states) for label, node in parsed.variables.items()}
    arguments: dict[str, Any] = {}
    for argument, given in (("weights", weights), ("offset", offset)):
        if given is not None:
            values[f"({argument})"] = vector = numeric_argument(table.vector(given, argument), argument, given)
            arguments[argument] = given if isinstance(given, str) else vector
    complete = np.full(table.size, within is None)
    if within is not None:
        complete[within] = True
    gaps = {}
    for label, value in values.items():
        if count := np.count_nonzero(missing := is_missing(value)):
            _report_new_missing(label, parsed.variables.get(label, Name(label)), missing & complete, table)
            complete &= ~missing
            gaps[label] = int(count)
    rows = np.flatnonzero(complete)
    if not rows.size:
        worst = max(gaps, key=gaps.__getitem__)
        raise InputError(
            f"No row is complete: '{worst}' is missing in {gaps[worst]} of {table.size}. Leave it out or impute it."
        )
    if rows.size < table.size:
        values = {label: take(value, rows) for label, value in values.items()}
    terms = code_terms(parsed, values, rows.size)
    names = [INTERCEPT] * parsed.intercept + [name for term in terms for name in term.names]
    if len(set(names)) < len(names):
        repeated = sorted(name for name, count in Counter(names).items() if count > 1)
        raise InputError(f"Two columns of the model would both be named {listing(repeated)}. Rename one variable.")
    offsets = [numbers(values[label]) for label in (*parsed.offsets, "(offset)") if label in values]
    response = values[parsed.response] if parsed.response else None
    survey = None if table.survey is None else table.survey.on_rows(rows)
    row_weights = None if weights is None else np.array(values["(weights)"])
    design = Design(
        columns=model_columns(terms, parsed.intercept, values, rows.size),
        names=tuple(names),
        intercept=parsed.intercept,
        terms=terms,
        response=response,
        response_name=parsed.response or "",
        weights=row_weights if survey is None else survey.relative_weights,
        offset=np.sum(offsets, axis=0) if offsets else None,
        rows=rows,
        size=table.size,
        arguments=arguments,
        parsed=parsed,
        table=table,
        states=states,
        survey=survey,
    )
    check_finite(design)
    return design
