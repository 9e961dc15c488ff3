"""Fit a user's own Cox model, curves or effect at a horizon again in R."""

from dataclasses import replace
from typing import Any

import numpy as np

from covadjust.data.shipped import R_REFERENCE
from covadjust.effects.survival.losses import Influence, Loss
from covadjust.effects.survival.modelled import ModelledEstimator
from covadjust.effects.survival.result import SurvivalEffect
from covadjust.effects.survival.weighted_curves import WeightedCurves
from covadjust.effects.survival.weighting import WeightedSurvivalEffect
from covadjust.errors import InputError, RWarning, warn
from covadjust.formula.design import Design
from covadjust.formula.survival import Surv
from covadjust.kernels.survival.paths import CENSORING, COMPETING, EVENT
from covadjust.models.survival.cox import CoxFit
from covadjust.models.survival.kaplan_meier import KaplanMeier
from covadjust.models.survival.outcome import HazardModel
from covadjust.parity.comparison import Comparison, compare_values
from covadjust.parity.effect_crosscheck import refusal
from covadjust.parity.formula_inputs import formula_inputs
from covadjust.parity.survival_quantities import cox_quantities, curve_quantities
from covadjust.rbridge.codec import data_frame, encode
from covadjust.rbridge.session import RSession
from covadjust.weighting.scores import LogisticScores
from covadjust.weighting.weights import PropensityWeighter

_SCRIPTS = [R_REFERENCE / name for name in ("model.R", "formula_packages.R", "survival.R", "horizon.R")]
_KINDS = {EVENT: "event", COMPETING: "competing", CENSORING: "censoring"}
_MOST_CELLS = 4_000_000  # rows times event times, which R holds
_MOST_CELLS_FOR_ERRORS = 250_000  # since R then estimates the effect 13 times
_GROUPS = 3


def _compared(
    session: RSession, function: str, inputs: dict[str, Any], ours: dict[str, Any], *notes: str
) -> Comparison:
    """The quantities of `ours`."""
    reply = session.call(_SCRIPTS, function, inputs)
    for message in dict.fromkeys(reply.warnings):
        warn(f"R warns: {message}", RWarning)
    comparison = compare_values({name: reply.decoded[name] for name in ours}, ours)
    versions = ", ".join(f"{name} {reply.versions[name]}" for name in ("R", "survival") if name in reply.versions)
    return replace(comparison, notes=(*filter(None, notes), f"Checked with {versions}."))


def _on_all_rows(design: Design, rows: Any, values: Any) -> Any:
    spread = np.full(design.size, np.nan)
    spread[rows] = values
    return spread


def _inputs(design: Design, formula: str, clusters: Any, weights: Any) -> dict[str, Any]:
    """R builds its own design on the rows with a positive weight. Text as the event gets our order of its levels."""
    rows = design.rows[weights > 0]
    assert isinstance(design.response, Surv)
    inputs = formula_inputs(design) | {"formula": formula, "subset": rows + 1, "censored": design.response.censored}
    if clusters is not None:
        inputs["cluster"] = _on_all_rows(design, rows, clusters)
    return inputs


def cross_validate_cox(fit: CoxFit, limits: bool, session: RSession) -> Comparison:
    """Firth's fit is checked against the penalised likelihood of `coxph`, maximised in R."""
    if not fit.rank:
        raise InputError("The model has no coefficients to compare.")
    if fit.optimum.separation:
        raise InputError("The likelihood is monotone, so neither side has an answer to compare. Use firth=True.")
    weights, clusters = fit.response.weights, fit.clusters
    if fit.cov_type == "robust" and fit.events.start is not None:
        clusters = np.arange(len(weights))  # with start times, coxph has robust errors only for clusters
    inputs = _inputs(fit.design, fit.formula, None if clusters is None else clusters[weights > 0], weights)
    limits = limits and fit.firth  # the others are Wald's by default
    inputs |= {"ties": fit.ties, "limits": limits, "cause": fit.cause}
    ours = cox_quantities(fit, limits)
    if fit.firth:
        return _compared(session, "firth_cox_summary", inputs, ours, "R maximised coxph's likelihood with the penalty.")
    del ours["score"]  # R's leaves out any offset, and columns on a small scale
    return _compared(session, "cox_summary", inputs | {"robust": fit.cov_type != "model"}, ours)


def cross_validate_curves(curves: KaplanMeier, session: RSession) -> Comparison:
    """At every event time."""
    design = curves.design
    weights = np.ones(len(design.rows)) if design.weights is None else design.weights
    inputs = _inputs(design, curves.formula, curves.clusters, weights)
    has_entries = curves.follow_up.start is not None
    if has_entries and (curves.robust or curves.has_competing_events):
        inputs["id"] = np.arange(design.size)
    ours, note = curve_quantities(curves), ""
    if curves.has_competing_events and not curves.robust and weights.max() > 1:
        note = "Errors were not compared, since R takes these weights for sampling weights, and we for counts."
        ours = {name: ours[name] for name in ("estimate", "events")}
    elif not curves.has_competing_events:
        inputs["robust"] = curves.robust
    return _compared(session, "curve_summary", inputs, ours, note)


def _hazard_inputs(model: HazardModel) -> dict[str, Any]:
    matrices = []
    for level in model.levels:
        matrices.append(np.array(model.matrix))
        matrices[-1][:, level.columns] += level.change
    events, zeros = model.events, np.zeros(len(model.matrix))
    offset = zeros if model.offset is None else model.offset
    found: dict[str, Any] = {
        "x": model.matrix,
        "offset": offset,
        "time": events.stop * 1.0,
        "ended": events.died,
        "w": events.w,
    }
    found |= {
        "strata": zeros if events.strata is None else events.strata * 1.0,
        "ties": events.ties,
        "firth": model.firth,
    }
    at_levels = zip(matrices, model.levels, model.strata, strict=True)
    return found | {
        "at": [{"x": x, "offset": offset + one.offset_change, "strata": own * 1.0} for x, one, own in at_levels]
    }


def _score_inputs(effect: WeightedSurvivalEffect, weighter: Any) -> dict[str, Any]:
    is_logistic = isinstance(weighter, PropensityWeighter) and isinstance(weighter.model, LogisticScores)
    if not is_logistic or weighter.model.firth or weighter.trim or weighter.truncate:
        raise refusal("weights that are not those of one logistic model")
    return {"scores": effect.study.design.matrix, "estimand": effect.estimand}


def cross_validate_at_horizon(effect: SurvivalEffect, session: RSession) -> Comparison:
    """R fits each model to our columns, and computes the effect from its definition."""
    analysis = effect._analysis
    endpoint, estimator, follow_up = analysis.endpoint, analysis.estimator, analysis.endpoint.follow_up
    if len(analysis.labels) != 2 or analysis.units.survey is not None:
        raise refusal("an effect at a horizon in a survey, or of more than two levels")
    size, positions = len(follow_up.stop), np.unique(follow_up.stop[endpoint.has_ended])
    if size * len(positions) > _MOST_CELLS:
        raise InputError(
            f"R would hold {size:,} rows at {len(positions):,} event times, and the limit is {_MOST_CELLS:,} cells. "
            "Check a sample of the rows, or round the times."
        )
    assert isinstance(estimator, ModelledEstimator | WeightedCurves)
    models = estimator.models if isinstance(estimator, ModelledEstimator) else {CENSORING: estimator.censoring}
    status = np.where(endpoint.has_event, 1.0, 2.0 * endpoint.has_ended)
    columns = {"time": follow_up.stop * 1.0, "status": status, "treated": analysis.arms[1] * 1.0}
    inputs: dict[str, Any] = {"data": data_frame({name: encode(one) for name, one in columns.items()}, size)}
    inputs |= {"times": positions * 1.0, "left": endpoint.horizon - follow_up.times[positions]}
    inputs["hazards"] = {_KINDS[kind]: _hazard_inputs(model) for kind, model in models.items()}
    inputs["target"] = analysis.solution.weights.target
    if isinstance(effect, WeightedSurvivalEffect):
        inputs |= _score_inputs(effect, estimator.weighter)

    solution, horizon = analysis.solution, endpoint.horizon
    estimates = [solution.expected_loss(level, Loss(horizon, by_time)) for by_time in (False, True) for level in (0, 1)]
    estimates += solution.hazard_ratios()
    scales = np.array([1, 1, horizon, horizon, 1])[: len(estimates)]
    ours = {"estimate": scales * [estimate.value for estimate in estimates]}
    inputs["has_ratio"] = len(estimates) > 4
    note = "Errors were not compared: R has none for Firth's penalty, and would be slow on many rows and times."
    if size * len(positions) <= _MOST_CELLS_FOR_ERRORS and not any(model.firth for model in models.values()):
        groups, influence = np.arange(size) % _GROUPS, Influence(solution, "stacked", analysis.units)
        slopes = [np.bincount(groups, influence.on(estimate)) for estimate in estimates]
        ours["se"] = scales * np.linalg.norm(slopes, axis=1)
        inputs["groups"] = groups * 1.0
        note = f"The errors were compared in their stacked form, with the rows dealt into {_GROUPS} clusters."
    return _compared(session, "effect_on_columns", inputs, ours, "R was given our models' columns.", note)
