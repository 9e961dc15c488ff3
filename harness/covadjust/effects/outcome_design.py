"""The design and the plain fit of the outcome's model, for a caller who names columns and not a formula."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import InputError, check_choice, check_count
from covadjust.formula.design import Design, build_design
from covadjust.formula.syntax import quote
from covadjust.formula.table import Table, is_table
from covadjust.formula.values import Factor, Logical, Matrix, numbers
from covadjust.inference.dose_curve import MOST_DOSE_DF
from covadjust.models.family import Family, get_family
from covadjust.models.fit import Fit
from covadjust.models.generalized import fit_glm
from covadjust.models.penalized import fit_penalized
from covadjust.study.study import per_row
from covadjust.study.terms import (
    as_expression,
    columns_of,
    covariate_formula,
    joined,
    name_of,
    value_of,
)
from covadjust.study.variables import read_events, read_outcome, read_person_time

MODELS = ("glm", "firth", "flic", "flac")


def _with_exposure(table: Table, outcome: str, exposure: str, covariates: Any) -> tuple[Table, str]:
    """The data with a column for an exposure that is an expression; and the covariates, which must not read it."""
    value = value_of(table, exposure, "exposure")
    if isinstance(value, Factor):
        column = pd.Categorical.from_codes(value.codes, value.levels)
    else:
        column = pd.array(numbers(value), "boolean" if isinstance(value, Logical) else "float64")
    terms = covariate_formula(covariates, table, columns_of(table, outcome) | columns_of(table, exposure))
    return table.with_frame({exposure: column}, "exposure")[0], terms.removeprefix("~ ")


def outcome_formula(
    data: Any, outcome: str, exposure: str, covariates: Any, dose_df: int | None = None
) -> tuple[str, Table]:
    """outcome ~ exposure + covariates, with its data."""
    table = Table(data)
    if is_table(covariates):
        table, covariates = table.with_frame(covariates, "covariates")
    response = as_expression(outcome, table, "outcome")
    if exposure not in table:
        as_expression(exposure, table, "exposure")  # which refuses what is no expression either
        table, covariates = _with_exposure(table, outcome, exposure, covariates)
    if dose_df is None:
        return f"{response} ~ {quote(exposure)} + {joined(covariates, table)}", table

    column = table[exposure]
    distinct = len(np.unique(column[~np.isnan(column)])) if isinstance(column, np.ndarray) else 0
    if distinct < 3:
        raise InputError(f"dose_df applies to a dose, and '{exposure}' has levels. Leave it out.")
    check_count("dose_df", dose_df, 1, min(MOST_DOSE_DF, distinct - 1))
    terms = covariate_formula(covariates, table, columns_of(table, outcome) | {exposure}).removeprefix("~ ")
    return f"{response} ~ ns({quote(exposure)}, {dose_df}) + {terms}", table


def rate_design(
    formula: str, table: Table, outcome: str, family: str | None, person_time: Any
) -> tuple[Design, Family, tuple[str, ...]]:
    """As `with_coded_outcome` gives it, for events in some person-time. Rows that lack their events stay out."""
    times = per_row(table, person_time, "person_time")
    design = build_design(formula, table, offset=times * 0)  # which leaves out the rows without a time
    at_risk = read_person_time(name_of(person_time, "person_time"), times[design.rows])
    assert design.response is not None
    events = read_events(outcome, design.response, family, at_risk)
    return replace(design, response=events.values, offset=np.log(at_risk.values)), get_family("poisson"), events.notes


def with_coded_outcome(design: Design, outcome: str, family: str | None) -> tuple[Design, Family, tuple[str, ...]]:
    """The design with its outcome coded; the outcome's family; and any doubts about its coding."""
    assert design.response is not None
    if family not in (None, "binomial") or isinstance(design.response, Matrix):
        return design, get_family(family or "binomial"), ()
    coded = read_outcome(outcome, design.response, family)
    if coded.family == "binomial" and coded.levels != ("0", "1"):
        design = replace(design, response=Factor(coded.values.astype(np.int64), coded.levels))
    return design, get_family(coded.family), coded.notes


def main_effects_fit(design: Design, family: Family, model: str | None) -> Fit:
    """By default FLIC for a binary outcome, and maximum likelihood for any other."""
    if model is None:
        model = "flic" if family.name == "binomial" else "glm"
    return fit_glm(design, family) if model == "glm" else fit_penalized(design, model)


def check_model(model: str | None, family: Family) -> None:
    """Refuse a model that is unknown, or does not suit the outcome."""
    if model is not None:
        check_choice("model", model, MODELS)
        if model != "glm" and family.name != "binomial":
            raise InputError(f"model='{model}' needs a binary outcome. Use model='glm'.")
