"""The estimators of Kaplan and Meier (1958) and of Aalen and Johansen (1978), on arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats, Ints
from covadjust.results.sums import distinct, running_sums, sums_between, sums_by, sums_from
from covadjust.study.follow_up import FollowUp


class LossGradient(NamedTuple):
    """The derivatives of an expected loss at each event time: in the weight of the survivors, and of one event."""

    survivors: Floats
    own_event: Floats
    other_event: Floats


@dataclass(frozen=True, eq=False)
class ProductLimit:
    """At each event time, the weight of those at risk who have no event, and of those who have one."""

    survivors: Floats
    events: Floats  # of any cause
    own_events: Floats  # of the cause whose risk is wanted

    @cached_property
    def at_risk(self) -> Floats:
        """The weight of both."""
        return self.survivors + self.events

    @cached_property
    def survival(self) -> Floats:
        """From every cause: 1, and then the value after each event time."""
        return np.cumprod(np.append(1.0, self.survivors / self.at_risk))

    @cached_property
    def risk_steps(self) -> Floats:
        """The probability of the own event at each time."""
        return self.survival[:-1] * self.own_events / self.at_risk

    @cached_property
    def per_survivor(self) -> Floats:
        """One over the survivors' weight. With none, nothing is left for an error to change."""
        return 1 / np.where(self.survivors > 0, self.survivors, np.inf)

    def gradient(self, losses: Floats) -> LossGradient:
        """Of losses @ risk_steps, the expected loss if the own event at each time costs so much."""
        later = sums_from(losses * self.risk_steps)[1:]
        by_own = losses * self.survival[:-1] / self.at_risk
        by_any = -later * self.per_survivor
        by_at_risk = -(by_own * self.own_events + by_any * self.events) / self.at_risk
        return LossGradient(by_at_risk, by_at_risk + by_any + by_own, by_at_risk + by_any)


class Curve:
    """One group's rows, whose weights are positive. Arrays "by step" start with the value before the first event.

    Weights count people, unless `robust`; then each row, or each of the `clusters`, was sampled as one.
    """

    def __init__(self, follow_up: FollowUp, weights: Floats, robust: bool, clusters: Ints | None) -> None:
        self.follow_up, self.weights, self.robust, self.clusters = follow_up, weights, robust, clusters
        self.died: Bools = follow_up.status > 0
        self.positions: Ints = distinct(follow_up.stop[self.died])  # of its event times, among the follow-up's
        self.times: Floats = follow_up.times[self.positions]
        self.end = float(follow_up.times[follow_up.stop.max()])
        # A row survives the event times from `_first` up to `_last`, which is that of its event if it has one.
        self._first, self._last = follow_up.survived(self.positions)
        self._survivors = sums_between(self._first, self._last, weights, len(self.times))

    def _events(self, rows: Bools) -> Floats:
        return sums_by(self._last[rows], self.weights[rows], len(self.times))

    def product_limit(self, cause: int | None) -> ProductLimit:
        """For one cause, or for any."""
        events = self._events(self.died)
        own_events = events if cause is None else self._events(self.follow_up.status == cause)
        return ProductLimit(self._survivors, events, own_events)

    def steps_at(self, times: Floats) -> Ints:
        """The step of each of some times."""
        return np.searchsorted(self.positions, self.follow_up.count_up_to(times))

    def _is_own(self, cause: int | None) -> Bools:
        return self.died if cause is None else self.follow_up.status == cause

    def _at_events(self, cause: int | None, own: Floats, other: Floats) -> Floats:
        """For each row, a value at the time of its event, which depends on the cause; and 0 if it has none."""
        own, other = np.append(own, 0)[self._last], np.append(other, 0)[self._last]
        return np.where(self._is_own(cause), own, other * self.died)

    @cached_property
    def _sampled_weights(self) -> Floats:
        """Whose squares are the rows' weights in a variance."""
        return self.weights if self.robust else np.sqrt(self.weights)

    def loss(self, cause: int | None, losses: Floats) -> tuple[float, float]:
        """An expected loss, and its standard error by the infinitesimal jackknife, which for counts is Greenwood's."""
        estimate = self.product_limit(cause)
        gradient = estimate.gradient(losses)
        while_surviving = running_sums(gradient.survivors)
        influence: Floats = while_surviving[self._last] - while_surviving[self._first]
        influence += self._at_events(cause, gradient.own_event, gradient.other_event)
        influence *= self._sampled_weights
        if self.clusters is not None:
            influence = sums_by(self.clusters, influence)
        return float(losses @ estimate.risk_steps), float(np.linalg.norm(influence))

    def survival(self) -> tuple[Floats, Floats]:
        """By step, with its standard error."""
        estimate = self.product_limit(None)
        if self.robust:
            return estimate.survival, self.risk(None)[1]
        greenwood = running_sums(estimate.events * estimate.per_survivor / estimate.at_risk)
        return estimate.survival, np.where(estimate.survival > 0, estimate.survival * np.sqrt(greenwood), np.nan)

    def risk(self, cause: int | None) -> tuple[Floats, Floats]:
        """By step, with its standard error by the infinitesimal jackknife.

        A unit's influence on the risk F(t) is a - F(t) b + w c(t), where w is its weight at risk. Its a, b and w change
        only when one of its rows enters or leaves, so running sums of their products give the variance at all times.
        """
        estimate = self.product_limit(cause)
        risk = running_sums(estimate.risk_steps)
        own_a = estimate.survival[:-1] / estimate.at_risk
        any_b = estimate.per_survivor
        any_a = risk[1:] * any_b
        step_a = -(own_a * estimate.own_events + any_a * estimate.events) / estimate.at_risk
        step_b = -any_b * estimate.events / estimate.at_risk
        total_a, total_b = running_sums(step_a), running_sums(step_b)

        first, leaves = self._first, self._last + self.died
        ones = np.ones(len(first))
        entering = np.array([-total_a[first], -total_b[first], ones])
        a = total_a[leaves] + self._at_events(cause, own_a + any_a, any_a)
        b = total_b[leaves] + self._at_events(cause, any_b, any_b)
        changes = np.hstack([entering * self._sampled_weights, np.array([a, b, -ones]) * self._sampled_weights])
        steps = np.concatenate([first, leaves])
        after = self._unit_totals(changes, steps)
        before = after - changes

        factors = [np.ones(len(risk)), -risk, total_a - risk * total_b]
        variance, size = np.zeros((2, len(risk)))
        for i, j in zip(*np.triu_indices(3), strict=True):
            products = np.cumsum(sums_by(steps, after[i] * after[j] - before[i] * before[j], len(risk)))
            term = (1 if i == j else 2) * factors[i] * factors[j] * products
            variance += term
            size += np.abs(term)
        has_one_fate = (estimate.survival == 0) & (running_sums(estimate.events - estimate.own_events) == 0)
        is_certain = (risk == 0) | has_one_fate | (variance < 1e-13 * size)  # or else the root of rounding is left
        return risk, np.sqrt(np.where(is_certain, 0.0, variance))

    def _unit_totals(self, changes: Floats, steps: Ints) -> Floats:
        """After each change, the total of its unit's changes so far. The rows' entries come first, then their exits."""
        totals = changes.copy()
        if self.clusters is None:
            totals[:, len(self.weights) :] += changes[:, : len(self.weights)]
        else:
            order = np.argsort(steps, kind="stable")
            by_cluster = pd.DataFrame(changes.T[order]).groupby(np.tile(self.clusters, 2)[order])
            totals[:, order] = by_cluster.cumsum().to_numpy().T
        return totals
