"""Weights for an exposure with three or more levels: a tilt h toward the target population, over the level's score."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.errors import InputError, SeparationWarning, warn
from covadjust.models.multinomial import MultinomialOptimum, fit_multinomial
from covadjust.models.multinomial_deletion import MultinomialDeletion
from covadjust.study.estimands import target_counts
from covadjust.study.study import Study
from covadjust.study.units import Units
from covadjust.study.variables import Exposure
from covadjust.weighting.weights import Weights

_LEAST_SCORE = 1e-130  # so that weights can be squared


class LevelScores(NamedTuple):
    """Each row's probability of each level, (levels, rows), and the fit behind them."""

    probabilities: Floats
    optimum: MultinomialOptimum | None = None


class LevelScoreModel(Protocol):
    """Anything that gives the scores of several levels."""

    @property
    def note(self) -> str:
        """Where the scores come from."""

    def fit_levels(self, counts: Floats) -> LevelScores:
        """Scores for all rows; those with a count of zero are not used."""


@dataclass(frozen=True, eq=False)
class MultinomialScores:
    """From one multinomial logistic model."""

    study: Study
    note = "Scores are from multinomial logistic regression."

    def fit_levels(self, counts: Floats) -> LevelScores:
        exposure = self.study.exposure
        codes = exposure.values.astype(np.int64)
        optimum = fit_multinomial(self.study.design.matrix, codes, counts, len(exposure.levels))
        return LevelScores(optimum.probabilities(), optimum)


def _tilt(estimand: str, p: Floats, compared: int) -> tuple[Floats, Floats]:
    """h, and the derivatives of log h in the log of each score. The overlap's is that of Li and Li (2019)."""
    if estimand == "ATE":
        return np.ones(p.shape[1]), np.zeros_like(p)
    levels = np.arange(len(p))
    if estimand == "overlap":
        parts = (levels < compared)[:, None] / p
        return 1 / parts.sum(axis=0), parts / parts.sum(axis=0)
    parts = target_counts(estimand, levels, compared, np.ones(len(p)))[:, None] * p
    return parts.sum(axis=0), parts / parts.sum(axis=0)


@dataclass(frozen=True, eq=False)
class MultinomialWeights(Weights):
    """Weights with the scores behind them."""

    scores: LevelScores  # after any truncation
    fitted: Floats  # the same before it
    tilt_slopes: Floats
    _deletions: dict[Units, MultinomialDeletion] = field(default_factory=dict, init=False)

    @property
    def probabilities(self) -> Floats:
        return self.scores.probabilities

    @property
    def follows_model(self) -> Bools:
        """The scores that were neither trimmed nor truncated."""
        return (self.counts > 0) & (self.probabilities == self.fitted)

    def _by_log_odds(self, level: int, gradient: Floats) -> Floats:
        """From a gradient in one level's weights to that in each row's log odds, (levels - 1, rows)."""
        slopes = self.tilt_slopes.copy()
        slopes[level] -= 1
        by_log_score = gradient * self.by_level[level] * slopes * self.follows_model
        return by_log_score[1:] - self.fitted[1:] * by_log_score.sum(axis=0)

    def influence(self, level: int, gradient: Floats) -> Floats:
        optimum = self.scores.optimum
        if optimum is None:
            return super().influence(level, gradient)
        return optimum.influence(self._by_log_odds(level, gradient) @ optimum.basis.x)

    def jackknife(self, level: int, gradient: Floats, units: Units) -> Floats:
        optimum = self.scores.optimum
        if optimum is None:
            return super().jackknife(level, gradient, units)
        if units not in self._deletions:
            self._deletions[units] = MultinomialDeletion(optimum, units)
        return self._deletions[units].of_quantity(self._by_log_odds(level, gradient))


@dataclass(frozen=True, eq=False)
class MultinomialWeighter:
    """`trim` drops a row if a compared level's score is below it; `truncate` raises such a score to it."""

    exposure: Exposure
    estimand: str
    model: LevelScoreModel
    trim: float = 0.0
    truncate: float = 0.0

    def _fit_scores(self, counts: Floats) -> LevelScores:
        exposure = self.exposure
        sizes = np.bincount(exposure.values.astype(np.int64), counts, len(exposure.levels))
        if not sizes.all():
            advice = " after trimming. Trim less" if self.trim else ""
            raise InputError(f"No row has {exposure.labels[sizes.argmin()]}{advice}.")
        return self.model.fit_levels(counts)

    def fit(self, counts: Floats) -> MultinomialWeights:
        compared, fitted = len(self.exposure.compared), self._fit_scores(counts)
        if self.trim:
            counts = counts * (fitted.probabilities[:compared].min(axis=0) >= self.trim)
            fitted = self._fit_scores(counts)
        p = np.maximum(fitted.probabilities, max(self.truncate, _LEAST_SCORE))
        p[:, counts == 0] = 1 / len(p)  # an unused row needs a finite weight
        tilt, tilt_slopes = _tilt(self.estimand, p, compared)
        target = target_counts(self.estimand, self.exposure.values, compared, counts)
        scores = LevelScores(p, fitted.optimum)
        return MultinomialWeights(counts, target, list(tilt / p[:compared]), scores, fitted.probabilities, tilt_slopes)

    def notes(self, weights: MultinomialWeights) -> list[str]:
        is_used, optimum = weights.counts > 0, weights.scores.optimum
        notes = [self.model.note]
        if self.trim:
            notes.append(
                f"{np.sum(~is_used):,} rows with a score under {self.trim:g} were dropped and the scores refitted; "
                "the effect is that in the rest."
            )
        if self.truncate:
            notes.append(f"{np.sum(is_used & ~weights.follows_model):,} scores were raised to {self.truncate:g}.")
        if optimum is not None and optimum.separated.any():
            if weights.fitted[:, is_used].max(axis=0).min() > 1 - 1e-6:
                raise InputError("The covariates tell the arms apart completely, so no rows compare. Remove those.")
            note = f"Separation: the exposure model rules out a level in {optimum.separated.sum():,} rows."
            notes.append(warn(f"{note} Merge rare levels.", SeparationWarning))
        return notes
