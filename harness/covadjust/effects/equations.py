"""IPW, AIPW and TMLE on arrays, with the influence functions of their stacked estimating equations.

With t marking the target population, w an arm's weights and m its outcome predictions, each estimates the arm's
mean as sum(t m + w (y - m)) / sum(t). IPW takes the constant m that makes the second term vanish; TMLE shifts the
outcome model's m on the logit scale until it does; AIPW takes m as it is.
"""

from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.kernels.objective import RESIDUAL, ROOT, TILT
from covadjust.propensity.scores import ScoreModel, Scores
from covadjust.regression.family import LOGISTIC, Family
from covadjust.regression.likelihood import Likelihood
from covadjust.regression.optimum import Optimum, find_optimum
from covadjust.regression.prediction import undetermined

ESTIMANDS = ("ATE", "ATT", "ATC", "overlap")
_BOUND = 0.0005  # keeps TMLE's scaled predictions of a continuous outcome inside (0, 1), as R's tmle does


def arm_weights(estimand: str, a: Floats, scores: Scores) -> tuple[Floats, Floats]:
    """Each row's weight in its own arm, and that weight's derivative in the score's log odds."""
    e, rest = scores.exposed, scores.unexposed
    if estimand == "overlap":
        return np.where(a == 1, rest, e), (1 - 2 * a) * e * rest
    with np.errstate(over="ignore"):
        against = np.where(a == 1, rest, e) / np.where(a == 1, e, rest)  # the odds of the other arm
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
    residual = state.rows[RESIDUAL, :n] + (optimum.leverage * state.rows[TILT, :n] if likelihood.firth else 0)
    influence = np.zeros(len(likelihood.y))
    influence[likelihood.used] = residual * (root @ (likelihood.transform @ gradient) @ root @ likelihood.problem.z[:, :n])
    return influence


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
    """An estimator and its data. `designs` are the outcome model's matrices with everyone at 0 and at 1."""

    method: str  # "ipw", "aipw" or "tmle"
    estimand: str
    y: Floats
    a: Floats
    family: Family
    propensity: ScoreModel
    designs: tuple[Floats, Floats] | None = None
    trim: tuple[float, float] | None = None
    truncate: tuple[float, float] | None = None

    def _check_arms(self, counts: Floats) -> None:
        if not 0 < counts @ self.a < counts.sum():
            raise InputError("One arm has no rows" + (" after trimming. Trim less." if self.trim else "."))

    def _weigh(self, counts: Floats) -> tuple[Floats, Scores, Floats, Floats]:
        self._check_arms(counts)
        scores = self.propensity.fit(counts)
        if self.trim:
            counts = counts * ((scores.exposed >= self.trim[0]) & (scores.exposed <= self.trim[1]))
            self._check_arms(counts)
            scores = self.propensity.fit(counts)
        free = counts
        if self.truncate:
            clipped = np.clip(scores.exposed, *self.truncate)
            free = counts * (clipped == scores.exposed)
            scores = Scores(clipped, np.where(free > 0, scores.unexposed, 1 - clipped), scores.optimum)
        weights, slopes = arm_weights(self.estimand, self.a, scores)
        return counts, scores, np.where(counts > 0, weights, 0) * counts, np.where(free > 0, slopes, 0) * free

    def _fit_outcome(self, counts: Floats, t: Floats) -> Optimum:
        assert self.designs is not None
        observed = np.where(self.a == 1, self.designs[1].T, self.designs[0].T).T
        likelihood = Likelihood(observed, self.y, counts, None, self.family)
        if likelihood.rank < observed.shape[1] and any(undetermined(likelihood, x[t > 0]).any() for x in self.designs):
            raise InputError(
                "The outcome model cannot predict some rows under the other exposure: the covariates determine the "
                "exposure, or a level occurs in one arm only. Remove or merge such covariates."
            )
        return find_optimum(likelihood)

    def _target(self, eta: Floats, counts: Floats, t: Floats, w: Floats) -> tuple[Floats, Floats, float]:
        """TMLE's updated predictions, their derivative in eta, and the factor that the update puts on residuals."""
        low, span, logit, chain = 0.0, 1.0, eta, np.ones_like(eta)
        if not self.family.is_binomial:
            low, span = self.y[counts > 0].min(), np.ptp(self.y[counts > 0])
            mean, _, slope, _ = self.family.means(eta)
            scaled = np.clip((mean - low) / span, _BOUND, 1 - _BOUND)
            logit, chain = LOGISTIC.eta(scaled), slope / span / (scaled * (1 - scaled)) * (np.abs(scaled - 0.5) < 0.5 - _BOUND)
        shift = Likelihood(np.ones((len(eta), 1)), np.clip((self.y - low) / span, 0, 1), w / w.max(), logit, LOGISTIC)
        mean, _, slope, _ = LOGISTIC.means(logit + find_optimum(shift, np.zeros(shift.width)).beta[0])
        return low + span * mean, span * slope * chain, float(t @ slope / (w @ slope))

    def solve(self, counts: Floats, variance: str | None = None) -> Solution:
        """For rows counted by `counts`. `variance` asks for influence functions: "stacked" or "plain"."""
        counts, scores, weights, slopes = self._weigh(counts)
        y, t = self.y, counts * {"ATT": self.a, "ATC": 1 - self.a}.get(self.estimand, 1.0)
        fit = None if self.designs is None else self._fit_outcome(counts, t)
        means, influence = np.empty(2), np.empty((len(y), 2))
        for arm in (0, 1):
            w, factor = weights * (self.a == arm), 1.0
            if fit is None or self.designs is None:
                m, m_slope, factor = np.full(len(y), weighted_mean(w, y)), None, t.sum() / w.sum()
            elif self.method == "tmle":
                m, m_slope, factor = self._target(self.designs[arm] @ fit.beta, counts, t, w)
            else:
                m, _, m_slope, _ = self.family.means(self.designs[arm] @ fit.beta)
            means[arm] = m[0] if fit is None else augmented_mean(t, w * (self.method == "aipw"), y, m)
            if variance is None:
                continue
            factor = 1.0 if variance == "plain" and fit is not None else factor
            total = t * (m - means[arm]) + factor * w * (y - m)
            if variance == "plain":  # with n - 1, as survey and tmle have it
                total *= np.sqrt(counts.sum() / (counts.sum() - 1))
            elif scores.optimum is not None:
                gradient = (factor * slopes * (self.a == arm) * (y - m)) @ scores.optimum.likelihood.x
                total += _through_fit(scores.optimum, gradient)
            if variance == "stacked" and fit is not None and self.designs is not None:
                total += _through_fit(fit, ((t - factor * w) * m_slope) @ self.designs[arm])
            influence[:, arm] = total / t.sum()
        return Solution(means, weights, scores, influence if variance else None, fit)
