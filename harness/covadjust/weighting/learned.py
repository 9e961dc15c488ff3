"""Propensity scores from a cross-fitted learner."""

import math
from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.models.learners import Folds, Learner, check_training_rows
from covadjust.study.study import Study
from covadjust.weighting.multinomial import LevelScores
from covadjust.weighting.scores import Scores


@dataclass(frozen=True, eq=False)
class LearnedScores:
    """Of an exposure with any number of levels."""

    study: Study
    learner: Learner
    folds: Folds
    is_truncated: bool

    @property
    def note(self) -> str:
        return f"Scores are from {self.learner.name}, {self.folds.words}."

    def fit_levels(self, counts: Floats) -> LevelScores:
        exposure = self.study.exposure
        x, codes, levels = np.ascontiguousarray(self.study.design.matrix[:, 1:]), exposure.values, len(exposure.levels)
        p = np.full((levels, len(counts)), 1 / levels)
        for training, held_out in self.folds.splits(counts):
            check_training_rows(self.study, training)
            p[:, held_out] = self.learner.predict(x[training], codes[training], counts[training], x[held_out], levels)
        if not (self.is_truncated or p[codes.astype(np.int64), np.arange(len(codes))].all()):
            raise InputError(
                f"{self.learner.name} gives some rows no chance of their own exposure. Truncate its scores."
            )
        return LevelScores(p)

    def fit(self, counts: Floats) -> Scores:
        unexposed, exposed = np.maximum(self.fit_levels(counts).probabilities, 1e-16)
        return Scores(exposed, unexposed)


def least_scores(study: Study) -> Floats:
    """For each level, the score below which a learner's is not believed.

    That is 5 / (sqrt(n) log n), as in R's tmle, but at most a fifth of the level's share of the rows.
    """
    n = len(study.rows)
    shares = np.bincount(study.exposure.values.astype(np.int64)) / n
    return np.minimum(5 / (math.sqrt(n) * math.log(n)), shares / 5)
