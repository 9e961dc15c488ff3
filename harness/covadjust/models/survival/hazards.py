"""What follows from a Cox model's coefficients: its baseline hazard, its residuals and each row's influence."""

from functools import cached_property

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.kernels.objective import ROOT
from covadjust.models.optimum import Optimum
from covadjust.models.survival.events import AtRisk
from covadjust.models.survival.likelihood import PartialLikelihood

_BLOCK = 1 << 21  # cells
_MOST_LOG_FACTOR = 300.0  # so that a hazard times a factor stays finite when a coefficient is not


class Hazards(AtRisk):
    """A row's hazard is its stratum's `steps` times its `factor`.

    Values "by row" are in the order of the likelihood's used rows, and those "by time" in the order of its layout.
    """

    def __init__(self, optimum: Optimum, beta: Floats | None = None) -> None:
        """At the optimum, or at other coefficients `beta`."""
        likelihood = optimum.likelihood
        assert isinstance(likelihood, PartialLikelihood)
        self.likelihood = likelihood
        self.beta = optimum.beta if beta is None else beta
        self.root = optimum.state.squares[ROOT, : likelihood.rank, : likelihood.rank]
        self.eta = likelihood.x @ self.beta + (0.0 if likelihood.offset is None else likelihood.offset)  # of all rows
        super().__init__(likelihood.events, self.eta[likelihood.used])
        self.deaths = np.flatnonzero(likelihood.y[likelihood.used])
        self.reference = float(np.median(self.eta[likelihood.used[self.deaths]]))  # the eta that has a factor of 1
        sets = self.layout.sets
        times = np.arange(len(sets.first_death))
        self.time_of_slot = np.repeat(times, np.diff(sets.slots))
        self.time_of_death = np.repeat(times, sets.joined[1:] - sets.first_death)

    def factor(self, eta: Floats) -> Floats:
        """The hazard ratio against the reference."""
        return np.exp(np.clip(eta - self.reference, -_MOST_LOG_FACTOR, _MOST_LOG_FACTOR))

    def over_slots(self, values: Floats) -> Floats:
        """By time, the sums of values by slot, which run along the last axis."""
        return np.add.reduceat(values, self.layout.sets.slots[:-1], axis=-1)

    @cached_property
    def inverse_totals(self) -> Floats:
        """By slot, one over the total weighted factor of those at risk."""
        return 1 / (self.factor(self.sweep.shifts)[self.time_of_slot] * self.sweep.totals)

    @cached_property
    def steps(self) -> Floats:
        """By time: Breslow's baseline hazard, with Efron's correction for ties if the fit has it."""
        return self.over_slots(self.layout.sets.slot_weight * self.inverse_totals)

    def times_of(self, stratum: int, count: int | None = None) -> Ints:
        """A stratum's event times, from the first on, among the first `count` of the follow-up's times."""
        low, high = np.searchsorted(self.layout.stratum, [stratum, stratum + 1])
        times = np.arange(high - 1, low - 1, -1)
        return times if count is None else times[self.layout.time[times] < count]

    def schoenfeld(self, values: Floats, means: Floats) -> Floats:
        """For each death, its own values less the `means` of its risk set."""
        by_time = self.over_slots(means) / np.diff(self.layout.sets.slots)
        return values[..., self.deaths] - by_time[..., self.time_of_death]

    def scores(self, column: Floats) -> Floats:
        """By row, the weighted score residual of a column by row."""
        (means,) = self.means(column[None])
        scores = self.expected(means) - self.expected_events * column
        scores[self.deaths] += self.w[self.deaths] * self.schoenfeld(column, means)
        return scores

    def total_score(self, by_time: Floats) -> Floats:
        """In the basis, with each time's part multiplied by a value."""
        residuals = -self.expected(by_time[self.time_of_slot])
        residuals[self.deaths] += self.w[self.deaths] * by_time[self.time_of_death]
        return residuals @ self.likelihood.basis

    def information(self, by_time: Floats) -> Floats:
        """In the basis, with each time's part multiplied by a value."""
        return self.likelihood.information_in(self, by_time[self.time_of_slot])

    def leverage(self) -> Floats:
        """By row, about its share of the information on its own linear predictor, given the baseline hazard."""
        expected, bounds = self.expected_events, self.likelihood.blocks
        totals = np.maximum(np.add.reduceat(expected, bounds[:-1]), np.finfo(float).tiny)
        norms = np.zeros(len(expected))
        for directions in np.array_split(self.root, len(self.root) * len(expected) // _BLOCK + 1):
            whitened = self.likelihood.along(directions)
            centres = np.add.reduceat(whitened * expected, bounds[:-1], axis=1) / totals
            whitened -= np.repeat(centres, np.diff(bounds), axis=1)
            norms += np.einsum("ij,ij->j", whitened, whitened)
        return expected * norms

    def on_all_rows(self, by_row: Floats) -> Floats:
        """In the data's order, with zero for a row that is never at risk when an event occurs."""
        out = np.zeros(len(self.eta))
        out[self.likelihood.used] = by_row
        return out

    def influence(self, by_step: Floats, by_coefficient: Floats) -> Floats:
        """The derivative in the log of each row's weight, of a quantity with these gradients in `steps` and `beta`."""
        likelihood = self.likelihood
        at_risk = self.expected(by_step[self.time_of_slot] * self.inverse_totals)
        gradient = by_coefficient - self.on_all_rows(at_risk) @ likelihood.x
        direction = self.root @ (likelihood.transform @ gradient) @ self.root
        influence = self.scores(likelihood.along(direction)) - at_risk
        influence[self.deaths] += self.w[self.deaths] * (by_step * self.steps / self.layout.dying)[self.time_of_death]
        return self.on_all_rows(influence)
