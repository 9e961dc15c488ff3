"""The Bayesian doubly robust estimator of Antonelli, Papadogeorgou and Dominici (2022).

The augmented weighted mean of each arm is computed for each draw of the scores and of the outcome's model, and the
estimate is its average. Its variance has two parts: that over the draws, with the data fixed; and that over samples
of the data, with the draws fixed. The paper resamples for the second. We take the limit of that, the sum of the
rows' squared influences.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import betaincinv, ndtr

from covadjust.arrays import Floats, Ints
from covadjust.effects.outcome_draws import OutcomeDraws
from covadjust.inference.limit_shape import LimitShape, welch_df
from covadjust.inference.score_limits import BoundedMean
from covadjust.study.study import Study
from covadjust.weighting.bayesian import draw_blocks
from covadjust.weighting.scores import Scores
from covadjust.weighting.weights import observed_weights

_LEAST_DF = 3  # with fewer, Student's t has no variance
_MOST_LEVERAGE = 0.8
_TINY = 1e-12


def _target_shares(estimand: str, exposed: Floats, scores: Scores) -> Floats:
    """Each row's share of the target population, (draws or 1, rows)."""
    weights: Floats
    if estimand == "overlap":
        weights = scores.exposed * scores.unexposed
    else:
        weights = {"ATE": np.ones_like(exposed), "ATT": exposed, "ATC": 1 - exposed}[estimand][None, :]
    return weights / weights.sum(axis=1, keepdims=True)


class _Arm:
    """One arm's augmented mean in each draw, and the sums over draws that its influence needs."""

    def __init__(self, y: Floats, rows: Ints, is_binary: bool) -> None:
        self.rows, self.y, self.is_binary = rows, y[rows], is_binary
        self._means: list[Floats] = []
        self._through_target = np.zeros(len(y))
        self._through_residual, self._shares, self._residuals, self._squares = np.zeros((4, len(rows)))

    def add(self, predicted: Floats, weights: Floats, target: Floats) -> None:
        """Some draws. Each argument is (draws, all rows)."""
        shares = weights[:, self.rows] / weights[:, self.rows].sum(axis=1, keepdims=True)
        residuals = self.y - predicted[:, self.rows]
        standardised = np.sum(target * predicted, axis=1, keepdims=True)
        correction = np.sum(shares * residuals, axis=1, keepdims=True)
        self._means.append((standardised + correction)[:, 0])
        self._through_target += np.sum(target * (predicted - standardised), axis=0)
        self._through_residual += np.sum(shares * (residuals - correction), axis=0)
        self._shares += shares.sum(axis=0) * len(predicted) / len(shares)  # one draw of the weights may serve for all
        self._residuals += residuals.sum(axis=0)
        self._squares += np.square(residuals).sum(axis=0)

    @property
    def by_draw(self) -> Floats:
        return np.concatenate(self._means)

    @property
    def estimate(self) -> float:
        """An arm without events has a risk of 0, whatever the outcome's prior predicts."""
        mean = float(self.by_draw.mean())
        return float(np.clip(mean, self.y.min(), self.y.max())) if self.is_binary else mean

    @property
    def effective_size(self) -> float:
        """Kish's, of the average weights."""
        return float(self._shares.sum() ** 2 / np.square(self._shares).sum())

    def _leverage(self) -> Floats:
        """A row's pull on its own fit: the posterior variance of its prediction over the variance of its outcome."""
        count = len(self.by_draw)
        residuals, squares = self._residuals / count, self._squares / count
        if self.is_binary:
            outcome_variance = np.abs(residuals) * (1 - np.abs(residuals))
        else:
            outcome_variance = np.full(len(squares), squares.mean())
        in_model = (squares - residuals**2) / np.where(outcome_variance > 0, outcome_variance, np.inf)
        return np.minimum(np.maximum(in_model, self._shares / count), _MOST_LEVERAGE)

    def influence(self, corrected: bool = True) -> Floats:
        """Of each row. Residuals are `corrected` for their leverage, as in HC3."""
        total = self._through_target.copy()
        total[self.rows] += self._through_residual / (1 - self._leverage() if corrected else 1)
        return total / len(self.by_draw)


class AugmentedMeans:
    """Both arms' means, for paired draws of the scores and of the outcome's model."""

    def __init__(
        self, study: Study, estimand: str, scores_at: Callable[[slice], Scores], outcomes: OutcomeDraws
    ) -> None:
        """`scores_at` gives the scores to pair with some of the outcome's draws."""
        exposed = study.exposure.values
        self.is_binary = outcomes.is_binary
        self.arms = [_Arm(study.y, np.flatnonzero(exposed == level), self.is_binary) for level in (0, 1)]
        for part in draw_blocks(len(outcomes), len(exposed)):
            scores = scores_at(part)
            weights = observed_weights(estimand, exposed, scores)
            target = _target_shares(estimand, exposed, scores)
            for level, arm in enumerate(self.arms):
                arm.add(outcomes.predict(level, part), weights, target)
        self.means = np.array([arm.estimate for arm in self.arms])

    def draw(self, kish: bool, times: int, random: np.random.Generator) -> Floats:
        """`times` values of both means for each draw, one after another, with both parts of the variance.

        The paper's limits are normal. These allow for small arms, which count by Kish's size or else by their rows.
        """
        by_draw = np.column_stack([arm.by_draw for arm in self.arms])
        influence = np.column_stack([arm.influence() for arm in self.arms])
        sizes = np.array([arm.effective_size if kish else len(arm.rows) for arm in self.arms], dtype=float)
        deviations = np.repeat(by_draw - by_draw.mean(axis=0), times, axis=0)
        deviations += random.normal(size=deviations.shape) @ np.linalg.qr(influence, mode="r")
        if self.is_binary:
            return self._as_risks(deviations, by_draw.var(axis=0) + np.square(influence).sum(axis=0), sizes)
        return self._as_means(deviations, influence[:, 1] - influence[:, 0], sizes, random)

    def _as_risks(self, deviations: Floats, variances: Floats, sizes: Floats) -> Floats:
        """At the same quantiles of Jeffreys' beta posterior, which holds with few events or none."""
        risks = self.means
        people = np.array([BoundedMean(*own, is_risk=True).size for own in zip(risks, variances, sizes, strict=True)])
        quantiles = ndtr(deviations / np.sqrt(variances))
        drawn = betaincinv(people * risks + 0.5, people * (1 - risks) + 0.5, quantiles)
        return np.clip(drawn, _TINY, 1 - _TINY)

    def _as_means(self, deviations: Floats, influence: Floats, sizes: Floats, random: np.random.Generator) -> Floats:
        """With the tails that other estimators' limits have: Student's, and longer where the difference is skewed."""
        shape = LimitShape(welch_df(sizes)).with_tails_of(influence)
        df = max(shape.df, _LEAST_DF)
        stretch = np.where(deviations[:, 1] > deviations[:, 0], shape.stretch_above, shape.stretch_below)
        stretch *= np.sqrt(df / random.chisquare(df, len(deviations)))
        return self.means + deviations * stretch[:, None]
