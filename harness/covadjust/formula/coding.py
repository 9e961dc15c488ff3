"""Turn evaluated variables into the columns of a model matrix, in R's order and with R's names."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, listing, warn
from covadjust.formula.contrasts import MAX_POLYNOMIAL_LEVELS, numbered, standard_contrasts
from covadjust.formula.grouped import MANY_LEVELS, MAX_CELLS, Columns, GroupedMatrix
from covadjust.formula.terms import Terms
from covadjust.formula.values import ContrastMatrix, Factor, Logical, Matrix, Value, as_factor, numbers

INTERCEPT = "(Intercept)"
MAX_COLUMNS = 5_000
MAX_LEVELS = 100_000  # of the one factor whose columns are not built
_MEASURE_OR_DATE = re.compile(r"[^A-Za-z]*\d[^A-Za-z]*|[-+.\d]+[eE][-+]?\d+")
_MANY_LEVELS, _IDENTIFIER_LEVELS = 20, 100


@dataclass(frozen=True)
class Coding:
    """How one variable enters one term."""

    variable: str
    suffixes: tuple[str, ...]
    levels: tuple[str, ...] | None = None
    contrasts: Floats | None = None  # (columns, levels), unless the columns are indicators of the last levels

    def codes(self, value: Value) -> Ints:
        """A factor's positions among the `levels`, with -1 where it is missing."""
        assert self.levels is not None
        given = as_factor(value)
        if given.levels == self.levels:
            return given.codes
        known = set(self.levels)
        if unseen := [level for level in given.used_levels() if level not in known]:
            raise InputError(
                f"'{self.variable}' has the new levels {listing(unseen)}. The model knows only {listing(self.levels)}."
            )
        return given.recode(self.levels).codes

    def columns(self, value: Value) -> Floats:
        """(columns, n). A missing value gives NaN."""
        if self.levels is None:
            if isinstance(value, Factor):
                raise InputError(f"'{self.variable}' held numbers in the fit, but holds text here. Convert it.")
            return value.values.T if isinstance(value, Matrix) else numbers(value)[None, :]
        codes = self.codes(value)
        if self.contrasts is not None:
            columns = self.contrasts[:, codes]
        else:
            coded = np.arange(len(self.levels) - len(self.suffixes), len(self.levels))
            columns = (codes == coded[:, None]).astype(float)
        if (missing := codes < 0).any():
            columns[:, missing] = np.nan
        return columns


@dataclass(frozen=True)
class Term:
    """A main effect or an interaction: the columns that enter or leave a model together."""

    codings: tuple[Coding, ...]

    @cached_property
    def label(self) -> str:
        """R's name for the term."""
        return ":".join(coding.variable for coding in self.codings)

    @cached_property
    def variables(self) -> frozenset[str]:
        """The variables that it multiplies."""
        return frozenset(coding.variable for coding in self.codings)

    @cached_property
    def width(self) -> int:
        """The number of columns."""
        return math.prod(len(coding.suffixes) for coding in self.codings)

    @cached_property
    def names(self) -> list[str]:
        """Column names; the first variable varies fastest."""
        parts = [[coding.variable + suffix for suffix in coding.suffixes] for coding in self.codings]
        if len(parts) == 1:
            return parts[0]
        return [":".join(names[::-1]) for names in product(*parts[::-1])]

    def columns(self, values: dict[str, Value]) -> Floats:
        """(columns, n)."""
        first = self.codings[0]
        result = first.columns(values[first.variable])
        for coding in self.codings[1:]:
            other = coding.columns(values[coding.variable])
            with np.errstate(all="ignore"):
                result = (other[:, None] * result[None]).reshape(len(other) * len(result), -1)
        return result


def _check_text(variable: str, levels: tuple[str, ...], rows: int) -> None:
    """Text with many values is seldom meant as a factor if they are measures or dates, or if few of them repeat."""
    words = [level for level in levels if not _MEASURE_OR_DATE.fullmatch(level)]
    are_codes = all(map(str.isdigit, levels))  # as of sites
    if 5 * len(words) < len(levels) and not are_codes:
        found = "numbers or dates"
        if words:
            found += f", but also {listing(words, 4)}"
        found += ". Convert it to numbers"
    elif 2 * len(levels) > rows:
        found = "few of which repeat, like identifiers. Leave it out"
    else:
        return
    raise InputError(
        f"'{variable}' is text with {len(levels):,} different values, {found}; "
        f"or write factor({variable}) if each is a category."
    )


def _check_levels(variable: str, factor: Factor, levels: tuple[str, ...]) -> None:
    rows = len(factor.codes)
    if len(levels) < 2:
        raise InputError(f"'{variable}' has the one level {listing(levels)} in the rows used. Leave it out.")
    if len(levels) > _MANY_LEVELS and factor.text:
        _check_text(variable, levels, rows)
    if len(levels) > max(_IDENTIFIER_LEVELS, 0.9 * rows):
        raise InputError(
            f"'{variable}' has too many levels, {len(levels):,} in {rows:,} rows, like an identifier. "
            "Leave it out, or merge levels."
        )


def _contrasts(variable: str, factor: Factor, levels: tuple[str, ...]) -> ContrastMatrix | None:
    """Those of the `levels` in use; None for treatment contrasts."""
    if factor.contrasts is not None:
        if levels == factor.levels:
            return factor.contrasts
        unused = [level for level in factor.levels if level not in levels]
        warn(f"No row used has '{variable}' at {listing(unused)}, so its own contrasts are dropped, as in R.")
    if not factor.ordered:
        return None
    if len(levels) > MAX_POLYNOMIAL_LEVELS:
        raise InputError(f"'{variable}' is ordered with over {MAX_POLYNOMIAL_LEVELS} levels. Use numbers or a spline.")
    return standard_contrasts("contr.poly", levels)


def _code(variable: str, value: Value, by_contrasts: bool) -> Coding:
    """A factor enters `by_contrasts`, or else by an indicator for each level."""
    if isinstance(value, Matrix) and len(value.names) > 1:
        return Coding(variable, value.names if any(value.names) else numbered(len(value.names)))
    if not isinstance(value, Factor | Logical):
        return Coding(variable, ("",))
    factor = as_factor(value)
    levels = factor.levels if isinstance(value, Logical) else factor.used_levels()
    _check_levels(variable, factor, levels)
    if not by_contrasts:
        return Coding(variable, levels, levels)
    contrasts = _contrasts(variable, factor, levels)
    if contrasts is None:
        return Coding(variable, levels[1:], levels)
    return Coding(variable, contrasts.names, levels, contrasts.columns)


@lru_cache(maxsize=MAX_COLUMNS)
def numeric_term(variable: str) -> Term:
    """The main effect of one column of numbers. Fits share it, and what it has worked out."""
    return Term((Coding(variable, ("",)),))


def _large_factor(terms: Sequence[Term], intercept: bool) -> Term | None:
    """The widest main effect of indicators, if it has many and is not the model's only term."""
    factors = [
        term
        for term in terms
        if MANY_LEVELS <= term.width <= MAX_LEVELS
        and len(term.codings) == 1
        and term.codings[0].levels is not None
        and term.codings[0].contrasts is None
    ]
    return max(factors, key=lambda term: term.width) if factors and intercept + len(terms) > 1 else None


def code_terms(formula: Terms, values: dict[str, Value], n: int) -> tuple[Term, ...]:
    """Choose contrasts or indicators for each factor in each term."""
    terms = []
    needs_constant = not formula.intercept
    containing: dict[str, set[int]] = {}  # the earlier terms that hold each variable
    for position, members in enumerate(formula.terms):
        if len(members) == 1 and isinstance(values[members[0]], np.ndarray):
            containing.setdefault(members[0], set()).add(position)
            terms.append(numeric_term(members[0]))
            continue
        codings = []
        for variable in members:
            # Contrasts will do if an earlier term covers the rest of this one.
            rest = [containing.get(other, set()) for other in members if other != variable]
            contrasts = not rest or bool(set.intersection(*rest))
            if needs_constant and isinstance(values[variable], Factor | Logical):
                contrasts = needs_constant = False
            codings.append(_code(variable, values[variable], contrasts))
        for variable in members:
            containing.setdefault(variable, set()).add(position)
        terms.append(Term(tuple(codings)))
    large = _large_factor(terms, formula.intercept)
    built = [term for term in terms if term is not large]
    width = formula.intercept + sum(term.width for term in built)
    if width > MAX_COLUMNS or width * n > MAX_CELLS:
        widest = max(built, key=lambda term: term.width)
        raise InputError(
            f"The model would have {width:,} columns of {n:,} rows; the limits are {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. '{widest.label}' has {widest.width:,}: is it an identifier, or numbers "
            "read as text?"
        )
    return tuple(terms)


def model_matrix(terms: tuple[Term, ...], intercept: bool, values: dict[str, Value], n: int) -> Floats:
    """(n, columns), stored column by column."""
    matrix = np.empty((intercept + sum(term.width for term in terms), n))
    matrix[: int(intercept)] = 1.0
    start = int(intercept)
    for term in terms:
        columns = term.columns(values)
        matrix[start : start + len(columns)] = columns
        start += len(columns)
    return matrix.T


def model_columns(terms: tuple[Term, ...], intercept: bool, values: dict[str, Value], n: int) -> Columns:
    """As `model_matrix`, but without building the columns of a large factor."""
    large = _large_factor(terms, intercept)
    if large is None:
        return model_matrix(terms, intercept, values, n)
    others = model_matrix(tuple(term for term in terms if term is not large), intercept, values, n)
    (coding,) = large.codings
    assert coding.levels is not None
    codes = coding.codes(values[coding.variable]).astype(np.intp)
    others[codes < 0] = np.nan
    codes += 1 + large.width - len(coding.levels)  # a reference level, which has no column, gets 0
    widths = [intercept, *(term.width for term in terms)]
    is_indicator = np.repeat([False, *(term is large for term in terms)], widths)
    return GroupedMatrix(others, np.maximum(codes, 0), is_indicator)
