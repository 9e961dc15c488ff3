"""The posterior of each arm's mean outcome given draws of the propensity score, as in Spertus and Normand (2017)."""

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


def weighted_arms(study: Study, scores: Iterable[Scores], estimand: str, kish: bool) -> ArmSummaries:
    """For each draw of the scores. An arm counts by Kish's effective size, or else by its rows."""
    exposed = study.exposure.values
    arms = np.column_stack([1 - exposed, exposed])
    centre = study.y.mean()  # so that the variance does not cancel
    y = (study.y - centre)[:, None]
    powers = np.hstack([arms, arms * y, arms * y**2])
    sums = []
    for block in scores:
        weights = observed_weights(estimand, exposed, block)
        sums.append(np.hstack([weights @ powers, np.square(weights) @ arms]))
    total, first, second, squares = np.split(np.concatenate(sums), 4, axis=1)
    sizes = total**2 / squares if kish else np.broadcast_to(arms.sum(axis=0), total.shape)
    variances = np.maximum(second / total - (first / total) ** 2, 0)
    return ArmSummaries(centre + first / total, variances, sizes)
