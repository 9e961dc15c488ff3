"""`Weighter`: what an estimator needs of a source of weights. Weighting by the propensity score is one."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.errors import InputError, SeparationWarning, warn
from covadjust.models.influence import Deletion, influence_through
from covadjust.study.estimands import target_counts
from covadjust.study.units import Units
from covadjust.study.variables import Exposure
from covadjust.weighting.scores import ScoreModel, Scores

Bounds = tuple[float, float]


def check_bounds(argument: str, given: Any) -> Bounds | None:
    """A score t, for (t, 1 - t); or a pair of scores."""
    if given is None:
        return None
    try:
        low, high = (float(given), 1 - float(given)) if np.ndim(given) == 0 else map(float, given)
    except (TypeError, ValueError):
        low = high = np.nan
    if not 0 <= low < high <= 1:
        raise InputError(f"{argument} must be a score under 0.5, such as 0.01, or a pair (low, high); got {given!r}.")
    return low, high


def arm_weights(estimand: str, arm: int, scores: Scores) -> tuple[Floats, Floats]:
    """The weight that each row would have in one arm, and its derivative in the log odds of exposure."""
    own, other = (scores.exposed, scores.unexposed) if arm else (scores.unexposed, scores.exposed)
    sign = -1 if arm else 1  # of the change in the other arm's odds
    if estimand == "overlap":
        return other, sign * own * other
    if estimand == ("ATT" if arm else "ATC"):  # the arm is itself the target population
        return np.ones_like(own), np.zeros_like(own)
    with np.errstate(over="ignore"):
        odds = other / own
    return (1 + odds if estimand == "ATE" else odds), sign * odds


def observed_weights(estimand: str, exposed: Floats, scores: Scores) -> Floats:
    """Each row's weight in its own arm. The scores may be (draws, rows)."""
    is_exposed = exposed == 1
    other = np.where(is_exposed, scores.unexposed, scores.exposed)
    if estimand == "overlap":
        return other
    with np.errstate(over="ignore"):
        odds = other / np.where(is_exposed, scores.exposed, scores.unexposed)
    if estimand == "ATE":
        return 1 + odds
    in_target = is_exposed == (estimand == "ATT")
    return np.where(in_target, 1.0, odds)


@dataclass(frozen=True, eq=False)
class Weights:
    """Weights that make each level of the exposure stand for a target population."""

    counts: Floats  # of each row, which are 0 where it was trimmed
    target: Floats  # each row's count in the target population
    by_level: list[Floats]  # the weight that each row would have at each level

    @property
    def probabilities(self) -> Floats | None:
        """The scores behind the weights, if there are any: of exposure, or with more levels (levels, rows)."""
        return None

    def with_fixed_target(self) -> "Weights":
        """For errors that take the target population's means as known."""
        raise InputError("variance='fixed_target' applies only to entropy balancing of complete rows. Leave it out.")

    def observed(self, exposure: Exposure) -> Floats:
        """Each row's count times its weight at its own exposure; 0 if that is a level that is not compared."""
        if exposure.is_dose:
            return self.counts * self.by_level[0]
        own = np.zeros(len(self.counts))
        for level, weights in enumerate(self.by_level):
            own += weights * (exposure.values == level)
        return self.counts * own

    def influence(self, level: int, gradient: Floats) -> Floats:
        """Each row's influence, by way of the weights' fit, on a quantity with this gradient in `by_level[level]`."""
        return np.zeros(len(self.counts))  # weights that are known have no fit

    def jackknife(self, level: int, gradient: Floats, units: Units) -> Floats:
        """`influence` as it is when the row's unit is left out, which is larger in small samples."""
        return np.zeros(len(self.counts))


class Weighter(Protocol):
    """A source of weights for one study and one estimand."""

    @property
    def estimand(self) -> str:
        """One of `ESTIMANDS`."""

    def notes(self, weights: Any) -> list[str]:
        """Where the weights that `fit` gave come from, and what was done to them. Some notes also warn."""

    def fit(self, counts: Floats) -> Weights:
        """With each row counted so many times: ones for the data, and others for a replicate."""


@dataclass(frozen=True, eq=False)
class PropensityWeights(Weights):
    """Weights with the scores behind them."""

    scores: Scores
    slopes: list[Floats]  # the derivatives of `by_level` in the log odds
    follows_model: Bools  # the rows whose scores were neither trimmed nor truncated
    _deletions: dict[Units, Deletion] = field(default_factory=dict, init=False)

    @property
    def probabilities(self) -> Floats:
        return self.scores.exposed

    def influence(self, level: int, gradient: Floats) -> Floats:
        optimum = self.scores.optimum
        if optimum is None:
            return super().influence(level, gradient)
        by_log_odds = gradient * self.slopes[level] * self.follows_model
        return influence_through(optimum, by_log_odds @ optimum.likelihood.x)

    def jackknife(self, level: int, gradient: Floats, units: Units) -> Floats:
        optimum = self.scores.optimum
        if optimum is None:
            return super().jackknife(level, gradient, units)
        if units not in self._deletions:
            self._deletions[units] = Deletion(optimum, units)
        by_log_odds = gradient * self.slopes[level] * self.follows_model
        return self._deletions[units].of_quantity(by_log_odds @ optimum.likelihood.x, by_log_odds).influence


@dataclass(frozen=True, eq=False)
class PropensityWeighter:
    """Inverse probability weights, or overlap weights, for an exposure with two levels."""

    exposed: Floats
    estimand: str
    model: ScoreModel
    trim: Bounds | None = None
    truncate: Bounds | None = None

    def _fit_scores(self, counts: Floats) -> Scores:
        if not 0 < counts @ self.exposed < counts.sum():
            raise InputError("One arm has no rows after trimming. Trim less." if self.trim else "One arm has no rows.")
        return self.model.fit(counts)

    def fit(self, counts: Floats) -> PropensityWeights:
        fitted = self._fit_scores(counts)
        if self.trim:
            low, high = self.trim
            counts = counts * ((low <= fitted.exposed) & (fitted.exposed <= high))
            fitted = self._fit_scores(counts)

        is_used = counts > 0
        truncated = np.clip(fitted.exposed, *self.truncate) if self.truncate else fitted.exposed
        exposed = np.where(is_used, truncated, 0.5)  # an unused row needs a finite weight
        follows_model = is_used & (exposed == fitted.exposed)
        scores = Scores(exposed, np.where(follows_model, fitted.unexposed, 1 - exposed), fitted.optimum)

        target = target_counts(self.estimand, self.exposed, 2, counts)
        weights, slopes = zip(*(arm_weights(self.estimand, arm, scores) for arm in (0, 1)), strict=True)
        return PropensityWeights(counts, target, list(weights), scores, list(slopes), follows_model)

    def notes(self, weights: PropensityWeights) -> list[str]:
        """What was done to the scores. Separation also warns, and if it is complete that is an error."""
        is_used, scores = weights.counts > 0, weights.scores.comparable()
        notes = [self.model.note]
        if self.trim:
            low, high = self.trim
            notes.append(
                f"{np.sum(~is_used):,} rows with scores outside {low:g} to {high:g} were dropped "
                "and the scores refitted; the effect is that in the rest."
            )
        if self.truncate:
            low, high = self.truncate
            notes.append(f"{np.sum(is_used & ~weights.follows_model):,} scores were moved to {low:g} or {high:g}.")
        if scores.optimum is not None and scores.optimum.separation:
            note = (
                f"Separation: the exposure model predicts {scores.optimum.separation.rows.sum():,} rows exactly. "
                "Merge rare levels, or use propensity='firth'."
            )
            notes.append(warn(note, SeparationWarning))
        return notes
