"""The design of a Cox model, which has strata in place of an intercept."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from covadjust.arrays import Ints
from covadjust.errors import FormulaError, InputError, listing
from covadjust.formula.design import Design, build_design
from covadjust.formula.evaluator import evaluate
from covadjust.formula.grouped import Columns, GroupedMatrix
from covadjust.formula.survival import crossed
from covadjust.formula.syntax import Call, Name, deparse, quote
from covadjust.formula.table import Table
from covadjust.formula.terms import Terms, expand
from covadjust.formula.values import Factor, take


@dataclass(frozen=True, eq=False)
class CoxDesign(Design):
    """Factors are coded as if there were an intercept, but the matrix has none, and no columns for the strata."""

    strata_terms: tuple[str, ...] = ()
    strata: Factor | None = None  # of the rows used

    @property
    def formula(self) -> str:
        parts = [*self.term_columns, *self.strata_terms, *(self.parsed.offsets if self.parsed else ())]
        return f"{self.response_name} ~ {' + '.join(parts) or 1}"

    def extend(self, terms: Iterable[str]) -> "CoxDesign":
        added = [quote(term) if term in self.source else f"({term})" for term in terms]
        return build_cox_design(" + ".join([self.formula, *added]), self.table, **self.arguments, within=self.rows)

    def _strata_in(self, table: Table, rows: Ints) -> Factor:
        assert self.parsed is not None
        values = [take(evaluate(self.parsed.variables[term], table, self.states), rows) for term in self.strata_terms]
        return crossed([("", value) for value in values])

    def strata_for(self, table: Table, rows: Ints) -> Ints:
        """The stratum of some rows of other data, or -1 where it is missing."""
        if self.strata is None:
            return np.zeros(len(rows), dtype=np.int64)
        given = self._strata_in(table, rows)
        if unseen := set(given.levels).difference(self.strata.levels):
            raise InputError(f"The model has no rows in the strata {listing(sorted(unseen))}. Leave those rows out.")
        return given.recode(self.strata.levels).codes


def calls_of(function: str, parsed: Terms) -> list[str]:
    """The variables of a formula's terms that are calls of one function."""
    used = dict.fromkeys(variable for members in parsed.terms for variable in members)
    nodes = {label: parsed.variables[label] for label in used}
    return [label for label, node in nodes.items() if isinstance(node, Call) and node.function == function]


def parse_survival_formula(formula: Any, table: Table) -> Terms:
    """A formula that must have an outcome."""
    if not isinstance(formula, str):
        raise InputError("The formula comes first and the data second, as in ('Surv(time, event) ~ x', data).")
    parsed = expand(formula, table.names)
    if parsed.response is None:
        raise InputError(f"The formula has no outcome. Write 'Surv(time, event) {formula.strip()[:60]}'.")
    return parsed


def _without_cluster(formula: Any, table: Table) -> tuple[str, str | None]:
    """The formula less its term cluster(id), and that term's column."""
    parsed = parse_survival_formula(formula, table)
    labels = calls_of("cluster", parsed)
    if not labels:
        return formula, None
    call = parsed.variables[labels[0]]
    assert isinstance(call, Call)
    holding = [members for members in parsed.terms if set(members) & set(labels)]
    if holding != [(labels[0],)] or len(call.args) != 1 or not isinstance(call.args[0], Name):
        raise FormulaError(f"'{deparse(call)}' must name one column, in one term of its own, as in + cluster(id).")
    others = [":".join(members) for members in parsed.terms if members not in holding]
    return f"{parsed.response} ~ {' + '.join([*others, *parsed.offsets]) or 1}", call.args[0].name


def read_sampling(formula: Any, table: Table, cluster: Any, robust: Any) -> tuple[str, Any]:
    """The formula without any cluster(id), and the clusters that it or the argument gives."""
    if robust not in (None, True, False):
        raise InputError(f"robust must be True or False; got {robust!r}.")
    formula, in_formula = _without_cluster(formula, table)
    if in_formula is not None and cluster is not None:
        raise InputError("The formula has cluster(), so leave out cluster=.")
    cluster = cluster if in_formula is None else in_formula
    if cluster is not None and robust is False:
        raise InputError("cluster gives robust errors, so leave out robust=False.")
    return formula, cluster


def build_outcome_design(parsed: Terms, variables: list[str], table: Table, weights: Any) -> Design:
    """With no terms, on the rows that are also complete in some variables."""
    return build_design(" - ".join([f"{parsed.response} ~ 1", *variables]), table, weights)


def after_intercept(x: Columns) -> Columns:
    """A view of all columns but the first."""
    if isinstance(x, GroupedMatrix):
        return GroupedMatrix(x.others[:, 1:], x.codes, x.is_indicator[1:])
    return x[:, 1:]


def build_cox_design(
    formula: str, data: Any, weights: Any = None, offset: Any = None, within: Ints | None = None
) -> CoxDesign:
    """As `build_design`."""
    table = Table(data)
    parsed = parse_survival_formula(formula, table)
    strata_terms = calls_of("strata", parsed)
    # Strata may be far too many to code, so they are coded only where an interaction's contrasts depend on it.
    interacting = {variable for members in parsed.terms if len(members) > 1 for variable in members}
    uncoded = [term for term in strata_terms if term not in interacting]
    full = build_design(" - ".join([f"{parsed.text} + 1", *uncoded]), table, weights, offset, within)
    if interacting.intersection(strata_terms):
        full = full.subset(term for term in full.term_columns if term not in strata_terms)
    values = {field.name: getattr(full, field.name) for field in fields(Design)}
    values |= {"columns": after_intercept(full.columns), "names": full.names[1:], "intercept": False}
    design = CoxDesign(**values, strata_terms=tuple(strata_terms))
    return replace(design, strata=design._strata_in(table, design.rows)) if strata_terms else design
