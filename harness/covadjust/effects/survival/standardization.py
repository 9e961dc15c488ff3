"""Standardised risks from Cox models: a user's own fit, or the model that `effect` chooses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.effects.survival.at_horizon import AtHorizon
from covadjust.effects.survival.modelled import ModelledEstimator, TargetPopulation
from covadjust.effects.survival.models import endpoint_checks, event_model_note, event_models, monotone_checks
from covadjust.effects.survival.result import SurvivalEffect
from covadjust.effects.targets import ESTIMANDS, regression_checks, target_weights, target_words
from covadjust.errors import InputError, check_choice
from covadjust.formula.design import Design
from covadjust.formula.grouped import with_appended
from covadjust.formula.levels import exposed_note
from covadjust.formula.syntax import names_in
from covadjust.formula.values import take
from covadjust.kernels.survival.paths import COMPETING, EVENT
from covadjust.models.family import get_family
from covadjust.models.grouped.likelihood import likelihood_of
from covadjust.models.survival.cox import CoxFit, fit_cox
from covadjust.models.survival.design import CoxDesign
from covadjust.models.survival.outcome import FittedHazard, HazardModel
from covadjust.resampling.bootstrap import BootstrapOptions, plan_if_asked
from covadjust.results.result import rows_note
from covadjust.study.endpoint import Endpoint
from covadjust.study.follow_up import FollowUp
from covadjust.study.from_design import study_of
from covadjust.study.levels import Level, exposure_levels, exposure_terms
from covadjust.study.study import Study
from covadjust.study.units import Units

_CENSORING = "Censoring is taken to be independent of the event, given the model's terms."
_MODELS = ("cox", "firth")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StandardizedSurvivalEffect(SurvivalEffect):
    """The result of `standardize` for a time to an event. `model` is "cox" or "firth cox"."""

    model: str
    constant_effect: bool  # whether the exposure has one hazard ratio, for everyone and at all times


class Choices(NamedTuple):
    """The options that choose the population and the uncertainty."""

    target: str
    variance: str
    n_boot: int | None
    resampling: BootstrapOptions


@dataclass(frozen=True, eq=False)
class Question:
    """What is compared, in a Cox model's design."""

    design: CoxDesign
    study: Study
    levels: list[Level]
    strata: list[Ints]  # of the rows, at each level

    @classmethod
    def of(cls, design: CoxDesign, exposure: str, values: Sequence[Any] | None, died: Bools) -> "Question":
        """The exposure may be in the terms, in the strata, or in both."""
        assert design.parsed is not None
        variables, table = design.parsed.variables, design.source
        in_strata = any(exposure in names_in(variables[term]) for term in design.strata_terms)
        in_terms = any(exposure in names_in(variables[one]) for term in design.terms for one in term.variables)
        with_term = design.extend([exposure]) if in_strata and not in_terms else design
        levels = exposure_levels(with_term, exposure, values)
        study = study_of(with_term, exposure, levels, died.astype(float), "binomial")
        if with_term is not design:
            levels = [replace(level, columns=level.columns[:0], change=level.change[:, :0]) for level in levels]
        own = np.zeros(len(died), dtype=np.int64) if design.strata is None else design.strata.codes
        strata = [own] * len(levels)
        for position, level in enumerate(levels if in_strata else []):
            if not level.observed.any():
                raise InputError(f"No row has {exposure} = {level.label}, so it has no stratum. Choose other values.")
            constant = take(table[exposure], np.full(table.size, design.rows[level.observed][0]))
            strata[position] = design.strata_for(table.with_column(exposure, constant), design.rows)
        return cls(design, study, levels, strata)

    @property
    def arms(self) -> dict[str, Bools]:
        """The rows that inform each level, by its name. For a dose, all rows."""
        exposure = self.study.exposure
        everyone = np.ones(len(exposure.values), dtype=bool)
        return {f"{exposure.name} = {one.label}": everyone if exposure.is_dose else one.observed for one in self.levels}

    def models_of(self, fit: CoxFit) -> dict[int, HazardModel]:
        """The fit's own model, and the same terms for all competing events together."""
        design, exposure, status = self.design, self.study.exposure, fit.follow_up.status
        arms = np.zeros_like(status) if exposure.is_dose else exposure.values.astype(np.int64)
        model = HazardModel(design.columns, design.offset, fit.events, fit.firth, self.levels, self.strata, arms)
        if fit.cause is None:
            return {EVENT: model}
        return {EVENT: model, COMPETING: model.of_events((status > 0) & ~fit.events.died)}


def _check_strata(model: HazardModel, endpoint: Endpoint, population: Floats) -> None:
    """Refuse predictions from a stratum that has no rows, or whose last row is censored before the horizon."""
    events, follow_up = model.events, endpoint.follow_up
    if events.strata is None:
        return
    used = events.w > 0
    last = np.full(max(int(own.max()) for own in (events.strata, *model.strata)) + 1, -1)
    np.maximum.at(last, events.strata[used], (2 * follow_up.stop + (follow_up.status == 0))[used])
    is_short = (last % 2 == 1) & (last // 2 < follow_up.count_before(endpoint.horizon))
    if any(is_short[strata[population > 0]].any() for strata in model.strata):
        raise InputError(
            f"In {is_short.sum():,} of the strata, follow-up ends before horizon={endpoint.horizon:g}, or an arm has "
            "no rows. Choose an earlier horizon, merge strata, or adjust for their variable as a term."
        )


def _model_notes(models: dict[int, HazardModel]) -> list[str]:
    notes = []
    if models[EVENT].hazard_contrast() is not None:
        notes.append("The model gives the exposure one hazard ratio, for everyone and at all times.")
    if COMPETING in models:
        notes.append("Competing events have a Cox model of their own.")
    return notes


def _standardized(
    question: Question,
    endpoint: Endpoint,
    models: dict[int, HazardModel],
    events: FittedHazard | None,
    units: Units,
    request: Choices,
    fit_notes: list[str],
    subgroup: Ints | None = None,
) -> StandardizedSurvivalEffect:
    """`events` is the fit of the events' model, if it is known. `subgroup` confines the population to some rows."""
    target, variance, n_boot, resampling = request
    check_choice("target", target, ESTIMANDS)
    check_choice("For a time to an event, variance", variance, ["robust", "stacked"])
    design, study, model = question.design, question.study, models[EVENT]
    weights, labels = model.events.w, tuple(level.label for level in question.levels)
    endpoint.check_arms(question.arms, weights)
    population = target_weights(question.levels, target, weights)
    if subgroup is not None:
        population = population * np.isin(design.rows, subgroup)
    if not population.any():
        raise InputError(f"No row is in the target population, '{target}'. Standardise to all rows.")
    _check_strata(model, endpoint, population)
    plan = plan_if_asked(design.source, design.rows, n_boot, resampling)
    if plan is not None:
        refuse_people(units)

    estimator, counts = ModelledEstimator(endpoint, TargetPopulation(population), models), np.ones(len(weights))
    solution = estimator.solve(counts, events)
    arms = list(question.arms.values())
    analysis = AtHorizon(endpoint, labels, arms, weights, estimator, counts, solution, variance, units)
    uncertainty, notes = analysis.uncertainty(plan)
    censoring = _CENSORING if endpoint.is_lost.any() else ""
    notes += [
        f"Standardised to {target_words(study, target)}.",
        *fit_notes,
        *_model_notes(models),
        censoring,
        *(monotone_checks(solution.fits) if events is None else ()),
        *regression_checks(study, question.levels, target),
        rows_note(len(design.rows), design.size),
        *design.notes,
        exposed_note(study.exposure.name, labels),
        getattr(design.response, "note", ""),
        *endpoint_checks(study, endpoint, question.arms),
    ]
    r_forms = {}
    if variance == "robust" and plan is None:
        stacked = request._replace(variance="stacked")
        arguments = question, endpoint, models, solution.fits[EVENT], units, stacked, fit_notes, subgroup
        r_forms['variance="stacked"'] = partial(_standardized, *arguments)
    assert study.outcome is not None
    return StandardizedSurvivalEffect(
        estimator="Standardisation",
        comparison=f"{study.exposure.name} = {', '.join(labels[1:])} against {labels[0]} on {design.response_name}",
        uncertainty=uncertainty,
        notes=tuple(filter(None, notes)),
        model="firth cox" if model.firth else "cox",
        constant_effect=model.hazard_contrast() is not None,
        censoring=censoring,
        _analysis=analysis,
        _outcome=replace(study.outcome, values=endpoint.has_event.astype(float)),
        _r_forms=r_forms,
    )


def refuse_people(units: Units) -> None:
    """For a bootstrap."""
    if units.people is not None:
        raise InputError("The weights count people, whom a bootstrap of rows would not draw. Repeat the rows instead.")


def units_of(fit: CoxFit, resampling: BootstrapOptions) -> tuple[Units, BootstrapOptions]:
    """What was sampled, and the options of a bootstrap that draws the same. A robust fit brings its clusters."""
    design, weights = fit.design, fit.events.w
    if resampling.get("cluster") is None and fit.clusters is not None:
        codes = np.full(design.size, np.nan)
        codes[design.rows] = fit.clusters
        resampling = resampling | {"cluster": codes}
    units = Units.of_rows(design.source, design.rows, resampling.get("cluster"))
    counts_people = fit.cov_type == "model" and units.clusters is None and weights.max() > 1 and not np.any(weights % 1)
    return Units.of(None, weights) if counts_people else units, resampling


def standardize_cox(
    fit: CoxFit,
    exposure: str,
    values: Sequence[Any] | None,
    horizon: Any,
    request: Choices,
    subgroup: Ints | None = None,
) -> StandardizedSurvivalEffect:
    """`standardize` for a Cox fit."""
    endpoint = Endpoint.of(fit.follow_up, fit.cause, horizon)
    question = Question.of(fit.design, exposure, values, endpoint.has_event)
    models = question.models_of(fit)
    units, resampling = units_of(fit, request.resampling)
    events = FittedHazard(models[EVENT], fit.optimum)
    notes = [f"Hazards are from the {fit.model} fit.", *fit.notes]
    return _standardized(
        question, endpoint, models, events, units, request._replace(resampling=resampling), notes, subgroup
    )


def _check_arms_differ(covariates: Design, arms: Floats) -> None:
    """Each arm's baseline hazard would take up a covariate that is the arm by another name, with no sign of it."""
    indicators = np.unique(arms)[1:] == arms[:, None]
    x, ones = with_appended(covariates.columns, 1.0 * indicators), np.ones(len(arms))
    if not likelihood_of(x, ones, ones, None, get_family("gaussian")).kept[-indicators.shape[1] :].all():
        raise InputError(
            "The covariates determine the exposure, so its effect cannot be told from theirs. Remove those."
        )


def _is_firth(model: str | None) -> bool | None:
    if model is None:
        return None
    check_choice("For a time to an event, model", model, _MODELS)
    return model == "firth"


def fit_of(design: CoxDesign, model: str | None, cause: Any) -> CoxFit:
    """One Cox model of all the follow-up."""
    return fit_cox(design, "efron", bool(_is_firth(model)), cause)


def standardize_design(
    design: CoxDesign,
    exposure: str,
    values: Sequence[Any] | None,
    horizon: Any,
    cause: Any,
    model: str | None,
    by_arm: bool | None,
    request: Choices,
) -> StandardizedSurvivalEffect:
    """For `effect`. A dose, covariates that read the exposure, and `by_arm=False` get the model as it is written."""
    endpoint = Endpoint.of(FollowUp.of(design.response, design.response_name), cause, horizon)
    question = Question.of(design, exposure, values, endpoint.has_event)
    study = question.study
    is_in_strata = question.strata[0] is not question.strata[1]
    is_given = study.exposure.is_dose or is_in_strata or len(exposure_terms(design, exposure)) > 1
    if is_given and by_arm:
        raise InputError("by_arm needs an exposure with levels, which no covariate reads. Leave it out.")

    if is_given or by_arm is False:
        return standardize_cox(fit_of(design, model, cause), exposure, values, horizon, request)
    endpoint.check_arms(question.arms, study.counts)
    _check_arms_differ(study.design, study.exposure.values)
    strata = None if design.strata is None else design.strata.codes
    models = event_models(study, endpoint, len(question.levels), by_arm, _is_firth(model), strata, study.counts)
    models = {kind: replace(one, offset=design.offset) for kind, one in models.items()}
    units = Units.of_rows(design.source, design.rows, request.resampling.get("cluster"))
    return _standardized(question, endpoint, models, None, units, request, [event_model_note(models[EVENT])])
