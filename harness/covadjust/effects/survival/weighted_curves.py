"""Each arm's Aalen-Johansen curve, weighted for exposure and for censoring; and the hazard ratio under those weights.

A row's weight at a time is its weight for exposure, over its probability of being still uncensored (Robins and
Finkelstein 2000).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.effects.survival.losses import Linearised, Loss
from covadjust.errors import ConvergenceError
from covadjust.kernels.survival.series import inflated_at_risk, inflated_by_row
from covadjust.models.optimum import find_optimum
from covadjust.models.survival.events import Events
from covadjust.models.survival.hazards import Hazards
from covadjust.models.survival.likelihood import PartialLikelihood
from covadjust.models.survival.outcome import FittedHazard, HazardModel
from covadjust.models.survival.product_limit import ProductLimit
from covadjust.results.sums import distinct, sums_by
from covadjust.study.endpoint import Endpoint
from covadjust.study.units import MOST_LEVERAGE, Units
from covadjust.weighting.weights import Weighter, Weights

_MOST_LOG_WEIGHT = 200.0


class _ArmAtRisk:
    """The weights at risk in one arm, at all arms' event times. Values "by event" are for its rows in `dying`."""

    def __init__(self, solution: "WeightedSolution", level: int, censoring: FittedHazard | None) -> None:
        endpoint, positions = solution.endpoint, solution.positions
        self.level, self.censoring, self.size = level, censoring, len(solution.arms)
        rows = np.flatnonzero((solution.arms == level) & (solution.weights.counts > 0))
        last = endpoint.follow_up.take(rows).survived(positions)[1]
        order = np.argsort(last, kind="stable")
        self.rows, self.last = rows[order], last[order]
        self.counts = solution.weights.counts[self.rows]
        self.weights = self.counts * solution.weights.by_level[level][self.rows]
        self.dying = np.flatnonzero(endpoint.has_ended[self.rows] & (self.weights > 0))
        self.time_of_event = self.last[self.dying]
        self.is_own = endpoint.has_event[self.rows[self.dying]]

        self.positions = positions
        self.hazard: Floats = np.zeros(len(positions))  # of censoring, up to each event time
        self.factors: Floats = np.zeros(len(rows))
        if censoring is not None:
            self.baseline = censoring.baseline(level, positions[-1] + 1)
            self.hazard, self.factors = self.baseline.cumulative(positions), censoring.factors[level][self.rows]
        largest = float(np.max(self.factors * np.append(0, self.hazard)[self.last]))
        if largest > _MOST_LOG_WEIGHT:
            raise ConvergenceError("Some weights for censoring are infinite. Choose fewer censoring_covariates.")
        self.terms = math.ceil(largest + 9 * math.sqrt(largest) + 10) if largest else 1  # leaves under 1e-17 of exp
        self.inflation = np.exp(self.factors[self.dying] * self.hazard[self.time_of_event])
        self.event_weights = self.weights[self.dying] * self.inflation
        events = sums_by(self.time_of_event, self.event_weights, len(positions))
        own_events = sums_by(self.time_of_event, self.event_weights * self.is_own, len(positions))
        self.curve = ProductLimit(self._over_survivors(self.weights), events, own_events)

    def _over_survivors(self, by_row: Floats) -> Floats:
        return inflated_at_risk(self.hazard, self.factors, by_row, self.last, self.terms)

    def _over_times(self, by_survivors: Floats, by_event: Floats) -> Floats:
        by_row = inflated_by_row(self.hazard, self.factors, by_survivors, self.last, self.terms)
        by_row[self.dying] += by_event * self.inflation
        return by_row

    def _on_all_rows(self, by_row: Floats) -> Floats:
        return sums_by(self.rows, by_row, self.size)

    def linearised(self, value: float, by_survivors: Floats, by_event: Floats) -> Linearised:
        """Of a value with these gradients in the survivors' weight at each time, and in the `event_weights`."""
        by_weight = self._over_times(by_survivors, by_event)
        direct, by_potential = self._on_all_rows(self.weights * by_weight), self._on_all_rows(self.counts * by_weight)
        if self.censoring is None:
            return Linearised(value, direct, {self.level: by_potential})
        scaled = self.weights * self.factors
        by_log_factor = scaled * self._over_times(
            by_survivors * self.hazard, by_event * self.hazard[self.time_of_event]
        )
        by_hazard = by_survivors * self._over_survivors(scaled)
        by_hazard += sums_by(self.time_of_event, by_event * scaled[self.dying] * self.inflation, len(by_hazard))
        by_step = np.zeros(len(self.censoring.hazards.steps))
        by_step[self.baseline.own] = self.baseline.step_gradient(self.positions, by_hazard)
        through = self.censoring.influence(self.level, by_step, self._on_all_rows(by_log_factor))
        return Linearised(value, direct, {self.level: by_potential}, [(self.censoring, through)])


def _added(value: float, parts: list[Linearised]) -> Linearised:
    by_weight: dict[int, Floats] = {}
    for part in parts:
        for level, gradient in part.by_weight.items():
            by_weight[level] = by_weight.get(level, 0.0) + gradient
    direct = np.sum([part.direct for part in parts], axis=0)
    return Linearised(value, direct, by_weight, [one for part in parts for one in part.through])


@dataclass(frozen=True, eq=False)
class WeightedSolution:
    """`censoring` is None if it depends on the arm alone, since its weights then cancel."""

    endpoint: Endpoint
    arms: Ints
    weights: Weights
    censoring: FittedHazard | None

    @cached_property
    def positions(self) -> Ints:
        """The times of all events up to the horizon."""
        return distinct(self.endpoint.follow_up.stop[self.endpoint.has_ended])

    @cached_property
    def _arms(self) -> list[_ArmAtRisk]:
        return [_ArmAtRisk(self, level, self.censoring) for level in range(len(self.weights.by_level))]

    def expected_loss(self, level: int, loss: Loss) -> Linearised:
        arm, follow_up = self._arms[level], self.endpoint.follow_up
        costs = loss.at(follow_up.times[self.positions]) * (self.positions < follow_up.count_up_to(loss.until))
        gradient = arm.curve.gradient(costs)
        by_event = np.where(arm.is_own, gradient.own_event[arm.time_of_event], gradient.other_event[arm.time_of_event])
        return arm.linearised(float(costs @ arm.curve.risk_steps), gradient.survivors, by_event)

    def hazard_ratios(self) -> list[Linearised]:
        """From a Cox model of the exposure alone, in which an arm's survivors of each time are one row.

        The weights for censoring are stabilised: they leave each arm's total at risk as it is without them.
        """
        arms, size = self._arms, len(self.positions)
        plain = arms if self.censoring is None else [_ArmAtRisk(self, arm.level, None) for arm in arms]
        times = [np.concatenate([np.arange(size), arm.time_of_event]) for arm in arms]
        weights = [np.concatenate([arm.curve.survivors, arm.event_weights]) for arm in arms]
        scales = [other.curve.at_risk / arm.curve.at_risk for arm, other in zip(arms, plain, strict=True)]
        stabilised = np.concatenate([w * scale[time] for w, scale, time in zip(weights, scales, times, strict=True)])
        died = np.concatenate([np.append(np.zeros(size, dtype=bool), arm.is_own) for arm in arms])
        levels = np.repeat(np.arange(len(arms)), [len(time) for time in times])
        if not sums_by(levels, stabilised * died).all():
            return []
        events = Events(None, np.zeros_like(levels), died, np.concatenate(times), stabilised, "efron")
        optimum = find_optimum(PartialLikelihood(np.eye(len(arms))[levels, 1:], events))
        if optimum.separation:
            return []

        hazards, ratios = Hazards(optimum), []
        for value, direction in zip(optimum.beta, np.eye(len(arms) - 1), strict=True):
            by_log_weight = hazards.influence(np.zeros(len(hazards.steps)), direction)
            parts = []
            for arm, other, time, w in zip(arms, plain, times, weights, strict=True):
                own = by_log_weight[levels == arm.level]
                by_log_scale = sums_by(time, own)
                by_weight = own / np.where(w > 0, w, 1) - (by_log_scale / arm.curve.at_risk)[time]
                by_total = by_log_scale / other.curve.at_risk
                parts.append(arm.linearised(value, by_weight[:size], by_weight[size:]))
                parts.append(other.linearised(value, by_total, by_total[other.time_of_event]))
            ratios.append(_added(value, parts))
        return ratios

    def share_of_others(self, units: Units) -> Floats:
        """Of the arm's weight; and for a row with an event, of the weight that was then at risk."""
        shares = np.ones(len(self.arms))
        for arm in self._arms:
            shares[arm.rows] = units.share_of_others(sums_by(arm.rows, arm.weights, len(shares)))[arm.rows]
            at_event = np.minimum(arm.event_weights / arm.curve.at_risk[arm.time_of_event], MOST_LEVERAGE)
            dying = arm.rows[arm.dying]
            shares[dying] = np.minimum(shares[dying], 1 - at_event)
        return shares


@dataclass(frozen=True, eq=False)
class WeightedCurves:
    """Inverse probability weighting of a time to an event."""

    endpoint: Endpoint
    arms: Ints
    labels: list[str]
    weighter: Weighter
    censoring: HazardModel

    def solve(self, counts: Floats) -> WeightedSolution:
        weights = self.weighter.fit(counts)
        for level, potential in enumerate(weights.by_level):
            self.endpoint.check_arms({self.labels[level]: self.arms == level}, weights.counts * potential)
        censoring = self.censoring.fit(weights.counts) if self.censoring.matrix.shape[1] else None
        return WeightedSolution(self.endpoint, self.arms, weights, censoring)
