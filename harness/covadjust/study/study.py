"""An outcome, an exposure and covariates on one set of complete rows."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import FormulaError, InputError, check_choice, listed, listing, suggestion
from covadjust.formula.design import Design, build_design
from covadjust.formula.evaluator import evaluate
from covadjust.formula.levels import exposed_note, in_one_case, oriented
from covadjust.formula.syntax import Name, Node, names_in, number_text, parse, quote
from covadjust.formula.table import Table
from covadjust.formula.terms import Terms, expand
from covadjust.formula.values import Factor, Logical, Value, as_factor, is_missing, length, numbers, ranges, take

Covariates = str | Iterable[str]


@dataclass(frozen=True, eq=False)
class Variable:
    """The outcome or the exposure. If it has two `levels`, its values are 0 and 1."""

    name: str
    values: Floats
    levels: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        """Each level with the variable's name."""
        return [f"{self.name} = {level}" for level in self.levels]


@dataclass(frozen=True, eq=False)
class Study:
    """What the estimators of causal effects work on."""

    outcome: Variable | None
    exposure: Variable
    family: str  # of the outcome: "gaussian", "binomial" or "poisson"
    design: Design  # the intercept and the covariates
    outcome_design: Design  # the same, unless the outcome model has covariates of its own
    missing: dict[str, int]  # by column

    @property
    def y(self) -> Floats:
        """The outcome's values."""
        assert self.outcome is not None
        return self.outcome.values

    @property
    def comparison(self) -> str:
        """What is compared with what."""
        levels = self.exposure.levels
        change = f"= {levels[1]} against {levels[0]}" if levels else "per unit"
        return f"{self.exposure.name} {change}" + (f" on {self.outcome.name}" if self.outcome else "")

    def notes(self) -> list[str]:
        """Counts of the rows, and which levels are exposed and the event."""
        used, given, a = len(self.design.rows), self.design.size, self.exposure
        note = f"{used:,} rows used" + (f", {int(a.values.sum()):,} of them exposed" if a.levels else "")
        if used < given:
            counts = ", ".join(f"{name} {count:,}" for name, count in self.missing.items())
            note += f"; {given - used:,} left out for missing values" + f" ({counts})" * bool(counts)
        notes = [f"{note}.", *([exposed_note(a.name, a.levels)] if a.levels else [])]
        if self.outcome and self.outcome.levels:
            notes.append(f"The event is {self.outcome.labels[1]}, in {int(self.y.sum()):,} rows.")
        return notes

    def require_binary_exposure(self, method: str) -> None:
        """Refuse an exposure that has more than two values."""
        if not self.exposure.levels:
            name = self.exposure.name
            raise InputError(
                f"{method} needs an exposure with two values, and '{name}' has more. Split it, as in "
                f"exposure='{quote(name)} > {np.median(self.exposure.values):g}', or use bac or standardize."
            )


def as_expression(text: Any, table: Table, argument: str) -> str:
    """A column's name, even an odd one, or a term, as the text of a formula."""
    if not isinstance(text, str):
        raise InputError(f"{argument} must be a column's name or a term, such as 'log(x)'; got {type(text).__name__}.")
    if text in table:
        return quote(text)
    try:
        names = list(names_in(parse(text)))
    except FormulaError as error:
        raise FormulaError(
            f"{argument} '{text}' is neither a column nor a term. {suggestion(text, table.names)} {error}"
        ) from None
    if names and not any(name in table for name in names) and (hint := suggestion(text, table.names)).endswith("?"):
        raise InputError(f"The data have no column '{text}'. {hint}")  # a name such as 'age (year)' parses as a call
    return text


def covariate_terms(covariates: Covariates, table: Table, taken: set[str]) -> Terms:
    """Some columns or terms, expanded. A dot stands for the columns that are not `taken`."""
    if not isinstance(covariates, Iterable):
        raise InputError("covariates must be a list of columns or terms. For none, pass [].")
    text = " + ".join(f"({as_expression(term, table, 'The covariate')})" for term in listed(covariates)) or "1"
    return expand(f"~ {text}", tuple(name for name in table.names if name not in taken))


def _right_side(covariates: Covariates, table: Table, taken: set[str]) -> str:
    parsed = covariate_terms(covariates, table, taken)
    if parsed.offsets or not parsed.intercept:
        raise InputError("covariates cannot hold an offset or remove the intercept. Fit glm and use standardize.")
    labels = [":".join(members) for members in parsed.terms]
    for variable in dict.fromkeys(variable for members in parsed.terms for variable in members):
        if clash := taken.intersection(names_in(parsed.variables[variable])):
            raise InputError(
                f"The covariate '{variable}' uses {listing(clash)}, the outcome or the exposure. Remove it."
            )
    return " + ".join(labels) or "1"


def _variable(name: str, value: Value, role: str) -> Variable:
    if not isinstance(value, Factor | Logical):
        values = np.array(numbers(value))
        low, high, binary = ranges(values)
        if not np.isfinite(high - low):
            raise InputError(f"The {role} '{name}' has infinite values. Mend them, or set them to missing.")
        if not binary:
            return Variable(name, values, ())
        if low < high:
            return Variable(name, (values == high).astype(float), (number_text(low), number_text(high)))
    factor = oriented(in_one_case(as_factor(value)), name, "the event" if role == "outcome" else "exposed")
    levels = factor.levels
    if len(levels) == 1:
        raise InputError(
            f"The {role} '{name}' is {listing(levels)} in every complete row, so there is no effect to estimate."
        )
    if len(levels) > 2:
        raise InputError(
            f"The {role} '{name}' has {len(levels)} levels: {listing(levels)}. Keep the rows of two, or merge them, "
            f"as in {role}='{quote(name)} == \"{levels[-1]}\"'."
        )
    return Variable(name, factor.codes.astype(float), levels)


def _with_family(outcome: Variable, value: Value, family: str | None) -> tuple[Variable, str]:
    """By default an outcome is binary if it has two levels or is 0 and 1, and otherwise continuous."""
    has_numbers = not isinstance(value, Factor | Logical)
    binary = bool(outcome.levels) and (not has_numbers or outcome.levels == ("0", "1"))
    family = ("binomial" if binary else "gaussian") if family is None else family
    check_choice("family", family, ["gaussian", "binomial", "poisson"])
    if family == "binomial" and not outcome.levels:
        raise InputError(f"family='binomial' needs an outcome with two values, and '{outcome.name}' has more.")
    if family != "binomial" and has_numbers:
        outcome = Variable(outcome.name, np.array(numbers(value)), ())
    if family == "poisson" and outcome.values.min() < 0:
        raise InputError(f"family='poisson' needs counts, and '{outcome.name}' has negative values.")
    return outcome, family


def outcome_family(table: Table, outcome: str) -> str:
    """The default family of an outcome."""
    value = evaluate(parse(as_expression(outcome, table, "outcome")), table, {})
    value = take(value, np.flatnonzero(~is_missing(value)))
    if not length(value):
        raise InputError(f"The outcome '{outcome}' is missing in every row.")
    with warnings.catch_warnings(action="ignore"):  # the fit warns of the levels' order
        return _with_family(_variable(outcome, value, "outcome"), value, None)[1]


def build_study(
    data: Any,
    outcome: str | None,
    exposure: str,
    covariates: Covariates,
    family: str | None = None,
    outcome_covariates: Covariates | None = None,
    also: Iterable[Value] = (),
) -> Study:
    """Rows are complete if they are so in every column used, and in the per-row values `also`."""
    table = Table(data)
    roles = {"exposure": exposure} | ({} if outcome is None else {"outcome": outcome})
    nodes: dict[str, Node] = {role: parse(as_expression(text, table, role)) for role, text in roles.items()}
    if outcome is not None and nodes["outcome"] == nodes["exposure"]:
        raise InputError(f"'{outcome}' is both the outcome and the exposure.")
    values = {role: evaluate(node, table, {}) for role, node in nodes.items()}
    taken = {name for node in nodes.values() for name in names_in(node)}
    complete = ~np.any([is_missing(value) for value in (*values.values(), *also)], axis=0)
    if table.size and not complete.any():
        raise InputError(f"No row has a value in all of {listing(roles.values())}, and in any scores or weights.")
    both = [covariates] if outcome_covariates is None else [covariates, outcome_covariates]
    formulas = [f"~ {_right_side(terms, table, taken)}" for terms in both]
    designs = [build_design(formulas[0], table, within=np.flatnonzero(complete))]
    if len(formulas) > 1:
        second = build_design(formulas[1], table, within=designs[0].rows)
        designs = [build_design(formulas[0], table, within=second.rows), second]
    rows = designs[0].rows
    found = {role: _variable(roles[role], take(value, rows), role) for role, value in values.items()}
    if outcome is not None:
        found["outcome"], family = _with_family(found["outcome"], take(values["outcome"], rows), family)
    missing = {}
    if len(rows) < table.size:
        for name in dict.fromkeys(name for node in (*nodes.values(), *map(parse, formulas)) for name in names_in(node)):
            if name in table and (count := int(is_missing(evaluate(Name(name), table, {})).sum())):
                missing[name] = count
    return Study(found.get("outcome"), found["exposure"], family or "gaussian", designs[0], designs[-1], missing)
