"""BAC's posterior by enumeration.

The prior is a product over covariates, so the sum over one side's models, for every model of the other, is one
2 x 2 transform per covariate. Linear models are all fitted. Others are fitted only where the likelihood of a
superset cannot show them to be negligible, and those bounds give the bound on the omitted posterior mass.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.averaging.posterior import Models, Posterior
from covadjust.averaging.spaces import FAILED_FITS, Side, Spaces
from covadjust.errors import ConvergenceError
from covadjust.kernels.enumeration import all_regressions, fit_unless_bounded, sum_over_pairs
from covadjust.kernels.subsets import LOGLIK

MAX_OMITTED = 1e-6
_FIT_ALL = 10  # candidates up to which nothing is left out
_MAX_LISTED = 200_000
_STRIDE = 1 << 13  # subsets between chances for Ctrl-C


class _Scores:
    """-BIC / 2 of every subset, with what sums over pairs need."""

    def __init__(self, logs: Floats, is_exposure: bool, in_logs: bool) -> None:
        self.top = float(logs.max())
        self.is_exposure, self.in_logs = is_exposure, in_logs
        logs -= self.top
        self.values = logs if in_logs else np.exp(logs, out=logs)

    def summed(self, omega: float) -> Floats:
        """For each model of the other side, the sum over these of likelihood times prior."""
        free, charged = (0.0, -math.log(omega)) if self.in_logs else (1.0, 1 / omega)
        sums = self.values.copy()
        sum_over_pairs(sums, *((charged, free) if self.is_exposure else (free, charged)), self.in_logs)
        return sums

    def marginal(self, other: "_Scores", omega: float) -> tuple[Floats, float]:
        """These models' posterior probabilities, and the log of the sum over all pairs."""
        weights, top = other.summed(omega), 0.0
        if self.in_logs:
            weights += self.values
            top = weights.max()
            weights -= top
            np.exp(weights, out=weights)
        else:
            weights *= self.values
        total = float(weights.sum())
        if not total > 0:
            return weights, -math.inf
        weights /= total
        return weights, math.log(total) + top + self.top + other.top


class _Table:
    """Log-likelihoods of one side's subsets: exact where `fitted`, and elsewhere upper bounds."""

    def __init__(self, side: Side, sizes: tuple[int, int], is_exposure: bool, in_logs: bool) -> None:
        self.side, self.sizes, self.kind, space = side, sizes, (is_exposure, in_logs), side.space
        residual, self.rank, slope, variance = all_regressions(space.gram, len(space.problem.z), space.starts)
        self.effects: Sequence[Floats] | Floats = slope, variance
        if side.linear:
            if not is_exposure:
                variance *= residual
                variance /= space.size - self.rank
            self.loglik = np.log(residual, out=residual)
            self.loglik *= -space.size / 2
            self.fitted = None
        else:
            self.guess = side.full[LOGLIK] - (residual - residual[-1]) / 2
            self.loglik, self.fitted = np.full(len(residual), np.inf), np.zeros(len(residual), dtype=bool)
            self.effects = np.zeros((2, len(slope)))

    @cached_property
    def _excluded(self) -> Bools | None:
        if self.sizes == (0, self.side.count):
            return None
        size = np.zeros(1, dtype=np.int8)
        for _ in range(self.side.count):
            size = np.concatenate([size, size + 1])
        return (size < self.sizes[0]) | (size > self.sizes[1])

    def penalised(self, loglik: Floats | float) -> Floats:
        """Less half BIC's penalty; minus infinity outside the model space."""
        logs = self.rank * (-math.log(self.side.space.size) / 2)
        logs += loglik
        if self._excluded is not None:
            logs[self._excluded] = -np.inf
        return logs

    def scores(self, unfitted: str) -> _Scores:
        """With the models that were not fitted "left out", at their "bounds" or at their "guesses"."""
        loglik = self.loglik
        if self.fitted is not None and unfitted != "bounds":
            loglik = np.where(
                self.fitted, loglik, -np.inf if unfitted == "left out" else np.minimum(self.guess, loglik)
            )
        return _Scores(self.penalised(loglik), *self.kind)

    def fit(self, ignorable: Floats) -> None:
        """Fit the models whose bound is above `ignorable`."""
        ignorable[-1] = -np.inf  # the full model bounds all others
        for high in range(len(ignorable), 0, -_STRIDE):
            arrays: tuple[Any, Any, Any, Any] = self.loglik, self.fitted, ignorable, self.effects
            if fit_unless_bounded(self.side.space, *arrays, high, max(high - _STRIDE, 0)):
                raise ConvergenceError(FAILED_FITS)


def _ignorable(own: _Table, other: _Scores, omegas: Sequence[float], totals: Sequence[float], share: float) -> Floats:
    """The log-likelihood at which each model would hold `share` of the posterior, at the worst omega."""
    reach = np.full(len(own.loglik), -np.inf)
    for omega, total in zip(omegas, totals, strict=True):
        with np.errstate(divide="ignore"):
            sums = other.summed(omega) if other.in_logs else np.log(other.summed(omega))
        reach = np.maximum(reach, sums + other.top - total)
    return math.log(share) - own.penalised(reach)


def _totals(x: _Scores, y: _Scores, omegas: Sequence[float]) -> list[float]:
    return [y.marginal(x, omega)[1] for omega in omegas]


def _fit_enough(x: _Table, y: _Table, omegas: Sequence[float]) -> list[float]:
    """Fit models until those left out hold at most MAX_OMITTED at each omega, and return those bounds."""
    pending = [(own, other) for own, other in ((x, y), (y, x)) if own.fitted is not None]
    if not pending or x.side.count <= _FIT_ALL:
        for own, _ in pending:
            own.fit(np.full(len(own.loglik), -np.inf))
        return [0.0] * len(omegas)
    share, basis = MAX_OMITTED * 2 ** (-0.6 * x.side.count), "guesses"
    while True:
        for own, other in pending:
            totals = _totals(x.scores("guesses"), y.scores("guesses"), omegas)
            own.fit(_ignorable(own, other.scores(basis), omegas, totals, share))
        most, least = (_totals(x.scores(kind), y.scores(kind), omegas) for kind in ("bounds", "left out"))
        omitted = [-math.expm1(min(low - high, 0)) for low, high in zip(least, most, strict=True)]
        if max(omitted) <= MAX_OMITTED:
            return omitted
        share, basis = share * min(max(0.5 * MAX_OMITTED / max(omitted), 0.05), 0.5), "bounds"


def _models(probability: Floats, count: int, effects: Sequence[Floats] | None = None) -> Models:
    inclusion, rest = np.empty(count), probability
    for m in range(count):
        without, having = rest.reshape(2, -1)
        inclusion[m], rest = having.sum(), without + having
    listed = np.flatnonzero(probability > 1e-8 / min(len(probability), _MAX_LISTED))
    if len(listed) > _MAX_LISTED:
        listed = listed[np.argpartition(-probability[listed], _MAX_LISTED)[:_MAX_LISTED]]
    listed = listed[np.argsort(-probability[listed], kind="stable")]
    included = np.unpackbits(listed.astype(">u4").view(np.uint8).reshape(-1, 4), axis=1)[:, 32 - count :].astype(bool)
    chosen = None if effects is None else np.array([values[listed] for values in effects])
    return Models(included, probability[listed], np.minimum(inclusion, 1), chosen)


def exact_posteriors(spaces: Spaces, omegas: Sequence[float], with_models: bool) -> list[Posterior]:
    """The posterior at each omega. The fits, which are most of the work, are shared."""
    outcome, exposure, count = spaces.outcome, spaces.exposure, len(spaces.layout.candidates)
    # Likelihoods relative to the best are safe unless BIC's penalty alone can span the range of a double.
    in_logs = len(spaces.layout.x) * math.log(outcome.space.size) / 2 > 500
    x, y = _Table(exposure, spaces.layout.sizes, True, in_logs), _Table(outcome, spaces.layout.sizes, False, in_logs)
    omitted = _fit_enough(x, y, omegas)
    effect, variance = y.effects
    x_scores, y_scores = x.scores("left out"), y.scores("left out")
    del x, y
    square, posteriors = None, []
    for omega, bound in zip(omegas, omitted, strict=True):
        probability = y_scores.marginal(x_scores, omega)[0]
        if square is None:  # about a typical value, so that the variance between models does not cancel
            centre = float(probability @ effect)
            square = np.square(effect - centre)
        mean = float(probability @ effect)
        between = max(float(probability @ square) - (mean - centre) ** 2, 0.0)
        estimate, (within, between) = outcome.unscale(np.array(mean), np.array([probability @ variance, between]))
        top = int(np.argmax(probability))
        best = (top >> np.arange(count - 1, -1, -1)) % 2 == 1
        best_variance = float(outcome.unscale(effect[top], variance[top])[1])
        models: list[Models] = []
        if with_models:
            own = _models(probability, count, (effect, variance))
            assert own.effects is not None
            own.effects[:] = outcome.unscale(*own.effects)
            del probability
            models = [own, _models(x_scores.marginal(y_scores, omega)[0], count)]
        moments = float(estimate), float(within), float(between)
        posteriors.append(
            Posterior(omega, *moments, {"omitted": bound}, *models, best=best, best_variance=best_variance)
        )
    return posteriors
