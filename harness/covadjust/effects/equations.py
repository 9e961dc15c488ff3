"""IPW, AIPW and TMLE on arrays, with the influence functions of their stacked estimating equations.

With t marking the target population, w an arm's weights and m its outcome predictions, each estimates the arm's
mean as sum(t m + w (y - m)) / sum(t). IPW takes the constant m that makes the second term vanish; TMLE shifts the
outcome model's m on the logit scale until it does; AIPW takes m as it is.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError, check_choice
from covadjust.kernels.objective import HALF_MINUS_P, RESIDUAL, ROOT
from covadjust.models.family import LOGISTIC, Family
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import Optimum, find_optimum
from covadjust.models.prediction import undetermined
from covadjust.weighting.scores import ScoreModel, Scores

ESTIMANDS = ("ATE", "ATT", "ATC", "overlap")
_BOUND = 0.0005  # keeps TMLE's scaled predictions of a continuous outcome inside (0, 1), as R's tmle does


def check_estimand(given: str, choices: tuple[str, ...] = ESTIMANDS) -> str:
    """The estimand's own name, from one in any letter case."""
    estimand = {choice.upper(): choice for choice in ESTIMANDS}.get(str(given).upper().replace("ATO", "OVERLAP"), given)
    check_choice("estimand", estimand, choices)
    return estimand


def arm_weights(estimand: str, a: Floats | int, scores: Scores) -> tuple[Floats, Floats]:
    """Each row's weight in the arm `a`, and that weight's derivative in the score's log odds."""
    e, rest = scores.exposed, scores.unexposed
    if estimand == "overlap":
        return np.where(a == 1, rest, e), (1 - 2 * a) * e * rest
    with np.errstate(over="ignore"):  # the odds of the other arm
        against = np.where(a == 1, rest, e) / np.where(a == 1, e, rest) if np.ndim(a) else rest / e if a else e / rest
    if estimand == "ATE":
        return 1 + against, (1 - 2 * a) * against
    reweighted = a == (estimand == "ATC")
    return np.where(reweighted, against, 1.0), (1 - 2 * a) * against * reweighted


def weighted_mean(w: Floats, y: Floats) -> float:
    """The normalised (Hajek) IPW mean of one arm."""
    return float(w @ y / w.sum())


def augmented_mean(t: Floats, w: Floats, y: Floats, m: Floats) -> float:
    """The doubly robust mean of one arm."""
    return float((t @ m + w @ (y - m)) / t.sum())


def _through_fit(optimum: Optimum, gradient: Floats) -> Floats:
    """Each row's influence, by way of a fit's coefficients, on a quantity with this gradient in them."""
    likelihood, state = optimum.likelihood, optimum.state
    n, root = likelihood.problem.n, state.squares[ROOT, : likelihood.rank, : likelihood.rank]
    residual = state.rows[RESIDUAL, :n] + (optimum.leverage * state.rows[HALF_MINUS_P, :n] if likelihood.firth else 0)
    influence = np.zeros(len(likelihood.y))
    influence[likelihood.used] = residual * (
        root @ (likelihood.transform @ gradient) @ root @ likelihood.problem.z[:, :n]
    )
    return influence


class OutcomeDesign(NamedTuple):
    """The outcome model's matrix: the covariates' `width` columns, then the first few again times the exposure."""

    observed: Floats
    width: int

    @classmethod
    def of(cls, x: Floats, a: Floats, by_arm: bool) -> "OutcomeDesign":
        """With `by_arm` every column interacts with the exposure, and otherwise only the intercept."""
        return cls(np.vstack([x.T, (x if by_arm else x[:, :1]).T * a]).T, x.shape[1])

    def at(self, arm: int) -> Floats:
        """The matrix with everyone in one arm."""
        x = self.observed[:, : self.width]
        return np.hstack([x, arm * x[:, : self.observed.shape[1] - self.width]])

    def eta(self, arm: int, beta: Floats) -> Floats:
        """`at(arm) @ beta`, without that matrix."""
        own = beta[: self.width].copy()
        own[: len(beta) - self.width] += arm * beta[self.width :]
        return self.observed[:, : self.width] @ own

    def gradient(self, arm: int, slopes: Floats) -> Floats:
        """`slopes @ at(arm)`, likewise."""
        sums = slopes @ self.observed[:, : self.width]
        return np.append(sums, arm * sums[: self.observed.shape[1] - self.width])


class _Predictions(NamedTuple):
    """An arm's m; its derivatives in the two models' linear predictors; and the factor on its residuals."""

    mean: Any
    by_model: Any
    by_score: Any
    factor: float


@dataclass(frozen=True, eq=False)
class Solution:
    """The two means, with the weights and scores behind them."""

    means: Floats
    weights: Floats  # zero for rows that were trimmed
    scores: Scores
    influence: Floats | None  # (n, 2)
    outcome_fit: Optimum | None


@dataclass(frozen=True, eq=False)
class Equations:
    """An estimator and its data."""

    method: str  # "ipw", "aipw" or "tmle"
    estimand: str
    y: Floats
    a: Floats
    family: Family
    propensity: ScoreModel
    design: OutcomeDesign | None = None
    trim: tuple[float, float] | None = None
    truncate: tuple[float, float] | None = None
    target_weights: bool = False

    def _check_arms(self, counts: Floats) -> None:
        if not 0 < counts @ self.a < counts.sum():
            raise InputError("One arm has no rows" + (" after trimming. Trim less." if self.trim else "."))

    def _score(self, counts: Floats) -> tuple[Floats, Scores, Floats]:
        """The counts after trimming, the scores, and which of those still follow their model."""
        self._check_arms(counts)
        scores = self.propensity.fit(counts)
        if self.trim:
            counts = counts * ((scores.exposed >= self.trim[0]) & (scores.exposed <= self.trim[1]))
            self._check_arms(counts)
            scores = self.propensity.fit(counts)
        exposed = np.where(counts > 0, np.clip(scores.exposed, *self.truncate or (0, 1)), 0.5)
        free = exposed == scores.exposed
        return counts, Scores(exposed, np.where(free, scores.unexposed, 1 - exposed), scores.optimum), free * counts

    def _fit_outcome(self, counts: Floats, t: Floats) -> Optimum:
        assert self.design is not None
        likelihood = Likelihood(self.design.observed, self.y, counts, None, self.family)
        both = map(self.design.at, (0, 1))
        if not likelihood.full_rank and any(undetermined(likelihood, x[t > 0]).any() for x in both):
            raise InputError(
                "The outcome model cannot predict some rows under the other exposure: the covariates determine the "
                "exposure, or a level occurs in one arm only. Remove or merge such covariates."
            )
        return find_optimum(likelihood)

    def _target(self, eta: Floats, counts: Floats, t: Floats, w: Floats, h: Floats, h_slope: Floats) -> _Predictions:
        """TMLE's update: add epsilon times the arm's weight `h`, or with `target_weights` epsilon alone."""
        low, span, logit, chain = 0.0, 1.0, eta, np.ones_like(eta)
        if not self.family.is_binomial:
            low, span = float(self.y[counts > 0].min()), float(np.ptp(self.y[counts > 0]))
            mean, _, slope, _ = self.family.means(eta)
            scaled = np.clip((mean - low) / span, _BOUND, 1 - _BOUND)
            logit, chain = (
                LOGISTIC.eta(scaled),
                slope / span / (scaled * (1 - scaled)) * (np.abs(scaled - 0.5) < 0.5 - _BOUND),
            )
        if self.target_weights:
            h, h_slope = np.ones_like(h), 0 * h_slope
        shift = Likelihood(h[:, None], np.clip((self.y - low) / span, 0, 1), w / h, logit, LOGISTIC)
        epsilon = find_optimum(shift, np.zeros(shift.width)).beta[0]
        mean, _, slope, _ = LOGISTIC.means(logit + epsilon * h)
        factor = float(t @ (slope * h) / (w @ (slope * h)))
        return _Predictions(low + span * mean, span * slope * chain, span * slope * epsilon * h_slope, factor)

    def solve(self, counts: Floats, variance: str | None = None) -> Solution:
        """For rows counted by `counts`. `variance` asks for influence functions: "stacked" or "plain"."""
        counts, scores, free = self._score(counts)
        y, t = self.y, counts * {"ATT": self.a, "ATC": 1 - self.a}.get(self.estimand, 1.0)
        fit = None if self.design is None else self._fit_outcome(counts, t)
        means, influence, weights = np.empty(2), np.empty((2, len(y))).T, np.zeros(len(y))
        for arm in (0, 1):
            h, h_slope = arm_weights(self.estimand, arm, scores)
            own, h_slope = self.a == arm, h_slope * (free > 0)
            weights += (w := counts * own * h)
            if fit is None or self.design is None:
                m = _Predictions(weighted_mean(w, y), 0.0, 0.0, t.sum() / w.sum())
            elif self.method == "tmle":
                m = self._target(self.design.eta(arm, fit.beta), counts, t, w, h, h_slope)
            else:
                mean, _, slope, _ = self.family.means(self.design.eta(arm, fit.beta))
                m = _Predictions(mean, slope, 0.0, 1.0)
            means[arm] = m.mean if fit is None else augmented_mean(t, w * (self.method == "aipw"), y, m.mean)
            if variance is None:
                continue
            factor = 1.0 if variance == "plain" and fit is not None else m.factor
            total = t * (m.mean - means[arm]) + factor * w * (y - m.mean)
            if variance == "plain":  # with n - 1, as survey and tmle have it
                total *= np.sqrt(counts.sum() / (counts.sum() - 1))
            elif scores.optimum is not None:
                by_row = factor * own * h_slope * (y - m.mean) + (t - factor * w) * m.by_score
                total += _through_fit(scores.optimum, by_row @ scores.optimum.likelihood.x)
            if variance == "stacked" and fit is not None and self.design is not None:
                total += _through_fit(fit, self.design.gradient(arm, (t - factor * w) * m.by_model))
            influence[:, arm] = total / t.sum()
        return Solution(means, weights, scores, influence if variance else None, fit)
