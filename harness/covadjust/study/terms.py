"""The user's names and terms, as the text of a formula."""

from collections.abc import Iterable
from typing import Any

from covadjust.errors import FormulaError, InputError, listed, listing, suggestion
from covadjust.formula.evaluator import evaluate
from covadjust.formula.syntax import Call, Name, deparse, names_in, parse, quote
from covadjust.formula.table import Table
from covadjust.formula.terms import Terms, expand
from covadjust.formula.values import Value

Covariates = str | Iterable[str]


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
    if names and not any(name in table for name in names):  # a mistyped name such as 'age (year)' parses as a call
        hint = suggestion(text, table.names)
        if hint.endswith("?"):
            raise InputError(f"The data have no column '{text}'. {hint}")
    return text


def value_of(table: Table, given: Any, argument: str) -> Value:
    """Of an argument that is a column, an expression, or values for each row."""
    if isinstance(given, str) and given not in table:
        return evaluate(parse(as_expression(given, table, argument)), table, {})
    return table.vector(given, argument)


def columns_of(table: Table, given: Any) -> set[str]:
    """Those that such an argument reads."""
    return set(names_in(parse(as_expression(given, table, "The column")))) if isinstance(given, str) else set()


def name_of(given: Any, argument: str) -> str:
    """What a note calls such an argument."""
    return given if isinstance(given, str) else str(getattr(given, "name", None) or argument)


def joined(covariates: Covariates, table: Table) -> str:
    """Some columns or terms, as a sum."""
    if not isinstance(covariates, Iterable):
        raise InputError("covariates must be a list of columns or terms. For none, pass [].")
    terms = [f"({as_expression(term, table, 'The covariate')})" for term in listed(covariates)]
    return " + ".join(terms) or "1"


def covariate_terms(covariates: Covariates, table: Table, taken: set[str]) -> Terms:
    """Some columns or terms, expanded. A dot stands for the columns that are not `taken`."""
    others = tuple(name for name in table.names if name not in taken)
    return expand(f"~ {joined(covariates, table)}", others)


def covariate_formula(covariates: Covariates, table: Table, taken: set[str]) -> str:
    """A formula without a response, whose terms read none of the columns `taken`."""
    parsed = covariate_terms(covariates, table, taken)
    if parsed.offsets or not parsed.intercept:
        raise InputError(
            "covariates cannot hold an offset or remove the intercept. For rates pass person_time; otherwise fit glm "
            "and use standardize."
        )
    for variable in dict.fromkeys(variable for members in parsed.terms for variable in members):
        if clash := taken.intersection(names_in(parsed.variables[variable])):
            raise InputError(
                f"The covariate '{variable}' uses {listing(clash)}, the outcome, its time or the exposure. Remove it."
            )
    labels = [":".join(members) for members in parsed.terms]
    return f"~ {' + '.join(labels) or '1'}"


def split_person_time(table: Table, covariates: Any, person_time: Any, *roles: str | None) -> tuple[Any, Any]:
    """The covariates and the person-time, which R users write among the covariates as offset(log(time)).

    A dot then stands for the columns that neither the person-time nor the `roles`, the outcome and the exposure, read.
    """
    if not isinstance(covariates, str | list | tuple) or (person_time is None and "offset" not in str(covariates)):
        return covariates, person_time
    parsed = covariate_terms(covariates, table, set())
    for label in parsed.offsets:
        if person_time is not None or len(parsed.offsets) > 1:
            raise InputError("The person-time is given twice, or beside another offset. Keep one.")
        match parsed.variables[label]:
            case Call(args=(Call("log", (time,)),)):
                person_time = time.name if isinstance(time, Name) else deparse(time)
    if person_time is None:
        return covariates, None
    taken = {name for role in (*roles, person_time) for name in columns_of(table, role)}
    return [":".join(members) for members in covariate_terms(covariates, table, taken).terms], person_time
