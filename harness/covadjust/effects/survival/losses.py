"""What every estimator at a horizon estimates: the expected loss, where the event costs something if it comes in time.

With a cost of 1 that is the risk. With the share of the time that is left, it gives the restricted mean.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from covadjust.arrays import Floats
from covadjust.models.survival.outcome import FittedHazard
from covadjust.study.units import Units
from covadjust.weighting.weights import Weights


class Loss(NamedTuple):
    """The cost of the event of interest, which is nothing after the time `until`."""

    until: float
    counts_time: bool = False

    def at(self, times: Floats) -> Floats:
        """Of an event at some times, none of which is after `until`."""
        return np.maximum(1 - times / self.until, 0) if self.counts_time else np.ones(len(times))


@dataclass(frozen=True, eq=False)
class Linearised:
    """An estimate, and the parts of each row's influence on it."""

    value: float
    direct: Floats  # with all the models held fixed
    by_weight: dict[int, Floats] = field(default_factory=dict)  # the gradient in each level's potential weights
    through: list[tuple[FittedHazard, Floats]] = field(default_factory=list)  # by way of each Cox model
    residuals: tuple[FittedHazard, Floats] | None = None  # a further direct part, which that model's fit has shrunk


class Solution(Protocol):
    """An estimator's models, fitted once for any loss."""

    @property
    def weights(self) -> Weights:
        """The target population, and any weights that make an arm stand for it."""

    def expected_loss(self, level: int, loss: Loss) -> Linearised:
        """In the target population, had all had one level of the exposure."""

    def hazard_ratios(self) -> list[Linearised]:
        """The logarithms, of each later level against the first, if the estimator has them and they are finite."""

    def share_of_others(self, units: Units) -> Floats:
        """What the jackknife divides each row's direct influence by."""


class Estimator(Protocol):
    """Of one study."""

    def solve(self, counts: Floats) -> Solution:
        """With each row counted so many times."""


@dataclass(frozen=True, eq=False)
class Influence:
    """Each row's influence on a solution's estimates, for one kind of variance: "robust", "stacked" or "plain"."""

    solution: Solution
    variance: str
    units: Units
    _shares: dict[FittedHazard | None, Floats] = field(default_factory=dict, init=False)

    def _share(self, fitted: FittedHazard | None) -> Floats | float:
        if self.variance != "robust":
            return 1.0
        if fitted not in self._shares:
            self._shares[fitted] = (fitted or self.solution).share_of_others(self.units)
        return self._shares[fitted]

    def on(self, estimate: Linearised) -> Floats:
        """With "plain" the models are taken as known."""
        weights, total = self.solution.weights, estimate.direct
        parts = [] if estimate.residuals is None else [estimate.residuals]
        if self.variance != "plain":
            parts += estimate.through
            for level, gradient in estimate.by_weight.items():
                if self.variance == "robust":
                    total = total + weights.jackknife(level, gradient, self.units)
                else:
                    total = total + weights.influence(level, gradient)
        for fitted, influence in parts:
            total = total + influence / self._share(fitted)
        return total / self._share(None)
