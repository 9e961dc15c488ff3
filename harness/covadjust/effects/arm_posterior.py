"""The posterior of each arm's mean outcome, given draws of the propensity score."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.study.study import Study
from covadjust.weighting.scores import Scores
from covadjust.weighting.weights import observed_weights


class ArmSummaries(NamedTuple):
    """The outcome's weighted mean and variance, and the size that they count by. Each is (draws, 2)."""

    mean: Floats
    variance: Floats
    size: Floats

    def beta_parameters(self) -> tuple[Floats, Floats]:
        """Of each arm's risk, under a uniform prior."""
        risk = np.clip(self.mean, 0, 1)
        return 1 + self.size * risk, 1 + self.size * (1 - risk)

    def draw(self, binary: bool, times: int, random: np.random.Generator) -> Floats:
        """`times` values of both means for each draw, one after another."""
        again = ArmSummaries(*(np.repeat(part, times, axis=0) for part in self))
        if binary:
            return random.beta(*again.beta_parameters())
        freedom = np.maximum(again.size - 1, 3)  # with fewer the posterior would have no variance
        return again.mean + random.standard_t(freedom) * np.sqrt(again.variance / np.maximum(again.size - 1, 1))


def _debiased(found: ArmSummaries, study: Study, z: Floats, gaps: Floats) -> ArmSummaries:
    """Move each mean along its arm's least-squares line in z. The slope's own error makes the size smaller."""
    slopes, leverages = np.zeros(2), np.zeros(2)
    for arm in (0, 1):
        own = study.exposure.values == arm
        if np.ptp(z[own]) > 1e-8:
            centred = z[own] - z[own].mean()
            slopes[arm], leverages[arm] = np.array([centred @ study.y[own], gaps[arm] ** 2]) / (centred @ centred)
    return ArmSummaries(found.mean + slopes * gaps, found.variance, 1 / (1 / found.size + leverages))


def weighted_arms(study: Study, scores: Iterable[Scores], estimand: str, kish: bool, z: Floats | None) -> ArmSummaries:
    """With log odds `z`, the means are corrected for the imbalance in them that the weights leave on average."""
    a, centre = study.exposure.values, study.y.mean()
    y, arms = study.y - centre, np.column_stack([1 - a, a])
    columns, parts = np.hstack([arms * values[:, None] for values in (y**0, y, y**2, y if z is None else z)]), []
    for block in scores:
        w = observed_weights(estimand, a, block)
        parts.append(np.hstack([w @ columns, np.square(w) @ arms]))
    total, first, second, in_z, squares = np.split(np.concatenate(parts), 5, axis=1)
    sizes = total**2 / squares if kish else np.broadcast_to(arms.sum(axis=0), total.shape)
    found = ArmSummaries(centre + first / total, np.maximum(second / total - (first / total) ** 2, 0), sizes)
    if z is None:
        return found
    reached = np.mean(in_z / total, axis=0)
    targets = {"ATE": z.mean(), "ATT": reached[1], "ATC": reached[0], "overlap": reached.mean()}
    return _debiased(found, study, z, targets[estimand] - reached)
