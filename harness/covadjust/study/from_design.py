"""The `Study` inside a regression's design, so that a user's own fit gets the checks that any estimator gets."""

from dataclasses import replace

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.formula.coding import INTERCEPT
from covadjust.formula.design import Design
from covadjust.formula.grouped import Columns, GroupedMatrix
from covadjust.formula.syntax import names_in
from covadjust.formula.values import Factor, as_factor, numbers, ranges, take
from covadjust.study.levels import Level, exposure_terms
from covadjust.study.study import Study, lost_rows_notes, missing_by_column
from covadjust.study.variables import Exposure, Outcome


def _enters_as_categories(design: Design, exposure: str) -> bool:
    if design.parsed is None:
        return False
    reading = {label for label, node in design.parsed.variables.items() if exposure in names_in(node)}
    return all(coding.levels for term in design.terms for coding in term.codings if coding.variable in reading)


def _exposure(design: Design, name: str, levels: list[Level]) -> Exposure:
    """With all the levels that the rows have, the compared ones first; or a dose."""
    column = design.matrix[:, levels[0].columns[0]] if design.table is None else take(design.table[name], design.rows)
    is_observed = all(level.observed.any() for level in levels)
    if not isinstance(column, Factor):
        amounts = numbers(column)
        if not (is_observed and (ranges(amounts)[2] or _enters_as_categories(design, name))):
            return Exposure(name, amounts, ())
    codes, labels = np.full(len(design.rows), -1.0), [level.label for level in levels]
    for position, level in enumerate(levels):
        codes[level.observed] = position
    is_other = codes < 0
    if is_other.any():
        others = as_factor(take(column, np.flatnonzero(is_other)))
        others = others.recode(others.used_levels())
        codes[is_other] = len(labels) + others.codes
        labels += others.levels
    return Exposure(name, codes, tuple(labels))


def _with_intercept(x: Columns) -> Columns:
    if isinstance(x, GroupedMatrix):
        return GroupedMatrix(np.insert(x.others, 0, 1.0, axis=1), x.codes, np.insert(x.is_indicator, 0, False))
    return np.vstack([np.ones(len(x)), x.T]).T


def study_of(
    design: Design, exposure: str, levels: list[Level], y: Floats, family: str, lost: Bools | None = None
) -> Study:
    """Its covariates are the terms that do not read the exposure."""
    own = exposure_terms(design, exposure)
    covariates = design.subset(term for term in design.term_columns if term not in own)
    if not design.intercept:
        columns = _with_intercept(covariates.columns)
        covariates = replace(covariates, columns=columns, names=(INTERCEPT, *covariates.names), intercept=True)
    missing = {}
    if design.parsed is not None and len(design.rows) < design.size:
        missing = missing_by_column(design.source, design.parsed.variables.values())
    return Study(
        outcome=Outcome(design.response_name, y, (), family, lost=lost),
        exposure=_exposure(design, exposure, levels),
        formula_design=covariates,
        given_matrix=None,
        own_outcome_design=None,
        missing=missing,
        doubts=tuple(lost_rows_notes(len(design.rows), design.size, missing)),
    )
