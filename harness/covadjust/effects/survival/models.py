"""The Cox models that the estimators choose for a study, and what a reader must know of them."""

from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError, OverlapWarning, SeparationWarning, listing, warn
from covadjust.formula.design import Design, build_design
from covadjust.formula.syntax import names_in, parse
from covadjust.kernels.survival.paths import COMPETING, EVENT
from covadjust.models.modification import PER_COEFFICIENT
from covadjust.models.survival.design import after_intercept
from covadjust.models.survival.events import Events
from covadjust.models.survival.outcome import FittedHazard, HazardModel, supported_modifiers
from covadjust.study.endpoint import Endpoint
from covadjust.study.follow_up import merged_codes
from covadjust.study.study import Study
from covadjust.study.terms import as_expression, covariate_formula

_LEAST_UNCENSORED = 0.02  # as a probability, under which a row's weight for censoring is called extreme
_FEW_FOLLOWED = 10  # rows of an arm that reach the horizon


def _arm_model(
    design: Design, events: Events, arms: Ints, labels: tuple[str, ...], by_arm: bool | None, as_observed: bool = False
) -> HazardModel:
    """On the columns of a design after its intercept."""
    x = after_intercept(design.columns)
    spans = [range(span.start - 1, span.stop - 1) for span in design.term_columns.values()]
    modifiers = supported_modifiers(x, spans, events.died, arms, by_arm)
    return HazardModel.by_arm(x, modifiers, events, arms, labels, as_observed)


def has_few_events(died: Bools, columns: int) -> bool:
    """For maximum likelihood."""
    return bool(died.sum() < PER_COEFFICIENT * columns)


def event_models(
    study: Study,
    endpoint: Endpoint,
    compared: int,
    by_arm: bool | None,
    firth: bool | None = None,
    strata: Ints | None = None,
    weights: Floats | None = None,
) -> dict[int, HazardModel]:
    """Of the event and of competing ones up to the horizon, with a baseline hazard for each arm.

    By default a model has Firth's penalty if its events are few.
    """
    arms, labels = study.exposure.values.astype(np.int64), study.exposure.levels[:compared]
    weights = np.ones(len(arms)) if weights is None else weights
    models = {}
    for kind, died in ((EVENT, endpoint.has_event), (COMPETING, endpoint.has_ended & ~endpoint.has_event)):
        if died.any():
            events = Events(None, endpoint.follow_up.stop, died, strata, weights, "efron")
            model = _arm_model(study.outcome_design, events, arms, labels, by_arm)
            models[kind] = model.penalised(has_few_events(died, model.matrix.shape[1]) if firth is None else firth)
    return models


def event_model_note(model: HazardModel) -> str:
    """Of one of the `event_models`."""
    kind = "Firth's Cox model" if model.firth else "a Cox model"
    own = "baseline hazard and coefficients" if len(model.levels[0].columns) else "baseline hazard"
    return f"Hazards up to the horizon are from {kind}, in which each arm has its own {own}."


def _censoring_design(study: Study, covariates: Any) -> Design:
    assert study.outcome is not None
    table = study.table
    roles = [parse(as_expression(name, table, "The column")) for name in (study.outcome.name, study.exposure.name)]
    formula = covariate_formula(covariates, table, {name for role in roles for name in names_in(role)})
    design = build_design(formula, table, within=study.rows)
    if lost := len(study.rows) - len(design.rows):
        raise InputError(f"censoring_covariates are missing in {lost:,} of the rows used. Drop those rows, or impute.")
    return design


def censoring_model(study: Study, endpoint: Endpoint, covariates: Any) -> tuple[HazardModel, str]:
    """Of censoring before the horizon, in each arm; with a note. By default on the study's covariates."""
    is_lost, design = endpoint.is_lost, study.design
    assumed = "Censoring is taken to be independent of the event within each arm"
    if covariates is not None:
        design = _censoring_design(study, covariates)
    elif has_few_events(is_lost, len(design.names) - 1):
        design = design.subset([])
        assumed += ", since too few rows are censored for a model on the covariates"
    if design.terms:
        assumed += f", given {listing(design.term_columns)}, by a Cox model"
    # Where an event and a censoring are tied, the event came first. So its row was not at risk of that censoring.
    stop, arms = endpoint.follow_up.stop + (endpoint.follow_up.status == 0), study.exposure.values.astype(np.int64)
    events = Events(None, stop, is_lost, None, np.ones(len(arms)), "efron")
    model = _arm_model(design, events, arms, study.exposure.levels, by_arm=None, as_observed=True)
    return model, f"{assumed}." if is_lost.any() else ""


def censoring_checks(fitted: FittedHazard | None, endpoint: Endpoint, weights: Floats) -> list[str]:
    """Of rows that had next to no chance of being followed as long as they were."""
    if fitted is None or not fitted.model.matrix.shape[1]:
        return []
    hazards = fitted.hazards
    cumulative = hazards.on_all_rows(hazards.expected_events / hazards.w)
    count = np.count_nonzero((cumulative > -np.log(_LEAST_UNCENSORED)) & (weights > 0) & ~endpoint.is_lost)
    if not count:
        return []
    note = (
        f"Heavy censoring: {count:,} rows had a chance under {_LEAST_UNCENSORED:.0%} of being followed so long, and "
        "have large weights. Choose an earlier horizon, or fewer censoring_covariates."
    )
    return [warn(note, OverlapWarning)]


def monotone_checks(fits: dict[int, FittedHazard]) -> list[str]:
    """Of the events' models."""
    if not any(fits[kind].optimum.separation for kind in (EVENT, COMPETING) if kind in fits):
        return []
    note = "Monotone likelihood: a Cox model gives some rows no hazard at all, as when a level has no events."
    return [warn(note, SeparationWarning)]


def endpoint_checks(study: Study, endpoint: Endpoint, arms: dict[str, Bools]) -> list[str]:
    """Of the event's coding, and of arms of which few rows are followed to the horizon."""
    assert study.outcome is not None
    notes = [endpoint.note()]
    outcome = parse(study.outcome.name)
    if doubt := merged_codes(outcome, study.table, study.rows):
        notes.append(warn(doubt))
    is_followed = ~endpoint.has_ended & ~endpoint.is_lost
    for label, rows in arms.items():
        followed = np.count_nonzero(rows & is_followed)
        if followed < _FEW_FOLLOWED and followed < np.count_nonzero(rows & endpoint.is_lost):
            note = f"Only {followed} rows with {label} are followed to the horizon, so its risk is poorly known."
            notes.append(warn(f"{note} Choose an earlier horizon.", OverlapWarning))
    return notes
