"""The covariates' columns as a reader knows them: `age` for a spline in it, and `race = Black` for a level."""

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.formula.coding import Coding, Term
from covadjust.formula.design import Design
from covadjust.formula.evaluator import evaluate
from covadjust.formula.grouped import Columns, GroupedMatrix, dense_part
from covadjust.formula.syntax import names_in, quote
from covadjust.formula.values import Factor, Matrix, as_factor, numbers
from covadjust.results.result import row_index

_AS_CATEGORIES = ("factor", "as.factor", "ordered", "relevel", "droplevels", "C")


def _only_column(design: Design, coding: Coding) -> str | None:
    """The column of the data that a variable reads, if it reads just one."""
    if design.parsed is None or coding.variable not in design.parsed.variables:
        return None
    read = {name for name in names_in(design.parsed.variables[coding.variable]) if name in design.source}
    return read.pop() if len(read) == 1 else None


def _variable_name(design: Design, coding: Coding) -> str:
    """Without backticks, or a call that only makes categories of the column."""
    column = _only_column(design, coding)
    if column is None:
        return coding.variable
    function, _, arguments = coding.variable.partition("(")
    is_column = coding.variable == quote(column)
    makes_categories = function in _AS_CATEGORIES and arguments.startswith((f"{quote(column)})", f"{quote(column)},"))
    return column if is_column or makes_categories else coding.variable


def _names_of(design: Design, term: Term) -> list[str]:
    """One for each of the term's columns in the design."""
    coding, *others = term.codings
    if others or coding.contrasts is not None or (coding.levels is None and term.width > 1):
        return term.names
    name = _variable_name(design, coding)
    return [f"{name} = {level}" for level in coding.suffixes] if coding.levels else [name]


def column_names(design: Design) -> list[str]:
    """The design's own columns, without the intercept."""
    return [name for term in design.terms for name in _names_of(design, term)]


def _term_columns(design: Design, term: Term, own: Floats, each_level: bool) -> dict[str, Floats]:
    """`own` are the term's columns in the design, (columns, n)."""
    coding, *others = term.codings
    if not others and coding.levels and ((each_level and len(coding.levels) > 2) or coding.contrasts is not None):
        assert design.parsed is not None
        value = evaluate(design.parsed.variables[coding.variable], design.source, design.states)
        codes, name = as_factor(value).recode(coding.levels).codes[design.rows], _variable_name(design, coding)
        return {f"{name} = {level}": (codes == code) * 1.0 for code, level in enumerate(coding.levels)}
    is_basis = not others and coding.levels is None and term.width > 1
    if is_basis and (column := _only_column(design, coding)) and not isinstance(design.source[column], Factor | Matrix):
        return {column: numbers(design.source[column])[design.rows]}
    return dict(zip(_names_of(design, term), own, strict=True))


def _large_factor(design: Design, term: Term, codes: Ints, each_level: bool) -> tuple[list[str], Ints]:
    """The names of its indicators, and its codes as a `GroupedMatrix` has them."""
    (coding,) = term.codings
    assert coding.levels is not None
    if not each_level or term.width == len(coding.levels):
        return _names_of(design, term), codes
    name = _variable_name(design, coding)
    return [f"{name} = {level}" for level in coding.levels], codes + 1


def balance_columns(design: Design, each_level: bool = True) -> tuple[pd.Index, Columns]:
    """Names and (n, columns). A spline gives its variable. Unless `each_level`, a factor lacks its reference."""
    x, is_dense = dense_part(design.columns)
    columns: dict[str, Floats] = {}
    start, large = int(design.intercept), None
    for term in design.terms:
        if is_dense[design.term_columns[term.label].start]:
            columns |= _term_columns(design, term, x.T[start : start + term.width], each_level)
            start += term.width
        else:
            large = term, len(columns)
    names = list(columns)
    built = np.array(list(columns.values())).reshape(-1, len(x)).T
    if large is None:
        return row_index(names, "covariate", dtype=None), built
    assert isinstance(design.columns, GroupedMatrix)
    term, place = large
    levels, codes = _large_factor(design, term, design.columns.codes, each_level)
    is_indicator = np.repeat([False, True, False], [place, len(levels), len(names) - place])
    names[place:place] = levels
    return pd.Index(names, name="covariate"), GroupedMatrix(built, codes, is_indicator)
