"""`ipw` and `aipw` for a time to an event."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covadjust.diagnostics.checks import study_checks
from covadjust.effects.survival.at_horizon import AtHorizon
from covadjust.effects.survival.losses import Estimator
from covadjust.effects.survival.modelled import ModelledEstimator, ModelledSolution
from covadjust.effects.survival.models import (
    censoring_checks,
    censoring_model,
    endpoint_checks,
    event_model_note,
    event_models,
    monotone_checks,
)
from covadjust.effects.survival.result import SurvivalEffect
from covadjust.effects.survival.weighted_curves import WeightedCurves, WeightedSolution
from covadjust.effects.weighted import WeightedEffect, replicates_needed, weight_notes
from covadjust.errors import InputError, check_choice
from covadjust.inference.uncertainty import SOURCES
from covadjust.kernels.survival.paths import CENSORING, EVENT
from covadjust.resampling.bootstrap import BootstrapOptions, plan_if_asked
from covadjust.study.endpoint import Endpoint, is_time_to_event
from covadjust.study.study import Study
from covadjust.study.survey import plain_table
from covadjust.study.units import Units
from covadjust.weighting.weights import Weighter


class Timing(NamedTuple):
    """The options that only a time to an event has."""

    horizon: Any
    cause: Any
    censoring_covariates: Any

    def applies(self, data: Any, outcome: str, family: str | None, person_time: Any) -> bool:
        """Whether the outcome is a time to an event. Options that suit only the other kind are refused."""
        if not is_time_to_event(outcome, plain_table(data), family, **self._asdict()):
            return False
        if person_time is not None:
            raise InputError("Surv(...) has its own times. Leave out person_time, or give a count as the outcome.")
        return True


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeightedSurvivalEffect(SurvivalEffect, WeightedEffect):
    """The result of `ipw` or `aipw` for a time to an event. Its `weights` are those for the exposure alone."""


def weighted_at_horizon(
    name: str,
    study: Study,
    weighter: Weighter,
    timing: Timing,
    by_arm: bool | None,
    variance: str,
    n_boot: int | None,
    resampling: BootstrapOptions,
) -> WeightedSurvivalEffect:
    """As `weighted_effect`. `by_arm` is None for IPW; for AIPW it says whether each arm has its own coefficients."""
    check_choice("variance", variance, SOURCES)
    outcome, exposure = study.outcome, study.exposure
    exposure.refuse_dose("Weighting a time to an event")
    assert outcome is not None and outcome.follow_up is not None  # noqa: PT018
    if study.lost is not None:
        raise InputError(
            "A row without follow-up is censored at once. Give it the time 0 and no event, and leave out missing."
        )
    endpoint = Endpoint.of(outcome.follow_up, timing.cause, timing.horizon)
    codes, labels = exposure.values.astype(np.int64), exposure.labels[: len(exposure.compared)]
    arms = {label: codes == level for level, label in enumerate(labels)}
    endpoint.check_arms(arms, study.counts)
    censoring, censoring_note = censoring_model(study, endpoint, timing.censoring_covariates)
    plan = plan_if_asked(study.table, study.rows, replicates_needed(weighter, variance, n_boot), resampling)

    estimator: Estimator
    solution: ModelledSolution | WeightedSolution
    if by_arm is None:
        estimator = WeightedCurves(endpoint, codes, labels, weighter, censoring)
        solution = estimator.solve(study.counts)
        model_notes = []
    else:
        models = event_models(study, endpoint, len(arms), by_arm)
        estimator = ModelledEstimator(endpoint, weighter, models | {CENSORING: censoring})
        solution = estimator.solve(study.counts)
        model_notes = [event_model_note(models[EVENT]), *monotone_checks(solution.fits)]
    weights = solution.weights.observed(exposure)
    endpoint.check_arms(arms, weights)
    notes = [*weight_notes(study, weighter, solution.weights), *model_notes, censoring_note]
    notes += censoring_checks(solution.censoring, endpoint, weights)

    units = Units.of_rows(study.table, study.rows, resampling.get("cluster"))
    members = list(arms.values())
    analysis = AtHorizon(
        endpoint, exposure.compared, members, weights, estimator, study.counts, solution, variance, units
    )
    uncertainty, uncertainty_notes = analysis.uncertainty(plan)
    notes += [*uncertainty_notes, *study_checks(study), *study.notes(), *endpoint_checks(study, endpoint, arms)]

    r_forms = {}
    for kind in ("stacked", "plain") if plan is None else ():
        arguments = name, study, weighter, timing, by_arm, kind, None, resampling
        r_forms[f'variance="{kind}"'] = partial(weighted_at_horizon, *arguments)
    return WeightedSurvivalEffect(
        estimator=f"{name} ({weighter.estimand})",
        comparison=study.comparison,
        uncertainty=uncertainty,
        notes=tuple(filter(None, notes)),
        study=study,
        estimand=weighter.estimand,
        _scores=solution.weights.probabilities,
        _weights=weights,
        censoring=censoring_note,
        _analysis=analysis,
        _outcome=replace(outcome, values=endpoint.has_event.astype(float)),
        _r_forms=r_forms,
    )
