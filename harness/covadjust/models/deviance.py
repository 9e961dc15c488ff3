"""Deviances of maximum-likelihood fits, and the tests between them, on arrays."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.kernels.objective import RESIDUAL, V
from covadjust.models.family import Family
from covadjust.models.grouped.likelihood import GroupedLikelihood
from covadjust.models.optimum import Optimum, find_optimum
from covadjust.results.distributions import chi_square_p, f_p


def deviance_of(optimum: Optimum) -> float:
    """The deviance of a maximum-likelihood fit. That of a saturated one is 0, whatever rounding has left."""
    likelihood = optimum.likelihood
    if likelihood.rank == likelihood.n:
        return 0.0
    if likelihood.family.link != "logit":
        return max(-2 * optimum.value, 0.0)
    partial = (likelihood.y > 0) & (likelihood.y < 1)
    y, w = likelihood.y[partial], likelihood.w[partial]
    return max(2 * float(w @ (y * np.log(y) + (1 - y) * np.log1p(-y)) - optimum.value), 0.0)


def dispersion_of(optimum: Optimum) -> float:
    """1 for binomial and poisson, otherwise Pearson's statistic over the residual degrees of freedom."""
    likelihood = optimum.likelihood
    rows = optimum.rows
    n = likelihood.n
    if not likelihood.family.has_dispersion:
        return 1.0
    if likelihood.family.name == "gaussian":
        pearson = deviance_of(optimum)
    else:
        pearson = np.divide(rows[RESIDUAL, :n] ** 2, rows[V, :n], out=np.zeros(n), where=rows[V, :n] > 0).sum()
    return float(pearson / (n - likelihood.rank)) if n > likelihood.rank else np.nan


def deviances_and_ranks(optima: Iterable[Optimum]) -> Floats:
    """Two rows, with a column for each fit."""
    return np.array([(deviance_of(optimum), optimum.likelihood.rank) for optimum in optima]).reshape(-1, 2).T


class Tests(NamedTuple):
    """One entry for each other model. `change` is that in minus twice the log-likelihood, as in R's `drop1`."""

    df: Floats
    change: Floats
    statistic: Floats
    p: Floats


class ReferenceFit(NamedTuple):
    """What tests need of the glm that others are compared with."""

    family: Family
    n: int
    rank: int
    deviance: float
    dispersion: float

    @classmethod
    def of(cls, optimum: Optimum) -> "ReferenceFit":
        """Of a fit."""
        likelihood = optimum.likelihood
        return cls(likelihood.family, likelihood.n, likelihood.rank, deviance_of(optimum), dispersion_of(optimum))

    def tests(self, others: Floats, test: str) -> Tests:
        """Against each of some larger or smaller models, given by `deviances_and_ranks`.

        A saturated model leaves nothing to estimate a dispersion from, so a test that needs one is NaN.
        """
        deviance, rank = others
        df = np.abs(rank - self.rank)
        df_resid = self.n - np.maximum(rank, self.rank)  # of the larger model
        testable = df > 0
        if self.family.has_dispersion:
            testable &= df_resid > 0
        with np.errstate(all="ignore"):
            if self.family.name == "gaussian":
                change = self.n * np.log(deviance / self.deviance)
            else:
                change = (deviance - self.deviance) / self.dispersion
            if test != "F":
                statistic = np.where(testable, np.abs(change), np.nan)
                return Tests(df, change, statistic, chi_square_p(statistic, df))
            mean_square = np.abs(deviance - self.deviance) / df
            residual_mean_square = np.minimum(deviance, self.deviance) / df_resid
            statistic = np.where(testable, mean_square / residual_mean_square, np.nan)
        return Tests(df, change, statistic, f_p(statistic, df, df_resid))


class LeastSquares:
    """A linear model without aliased columns, which can lose some without a refit.

    It holds the coefficients and F, with covariance F'F at dispersion 1. Both are scaled so that F's columns start
    at length 1. Fixing coefficients at zero projects their columns out of F.
    """

    def __init__(self, optimum: Optimum) -> None:
        factor = optimum.information.factor
        lengths = np.linalg.norm(factor, axis=0)
        self.baseline = ReferenceFit.of(optimum)
        self._factor = factor / lengths
        self._beta = optimum.beta / lengths

    def _axes(self, span: range) -> tuple[Floats, Floats]:
        """An orthonormal basis of a span's columns of F, and the coefficients' coordinates in it."""
        columns = self._factor[:, span.start : span.stop]
        beta = self._beta[span.start : span.stop]
        if len(span) == 1:
            length = np.sqrt(np.vdot(columns, columns))
            return columns / length, beta / length
        axes, triangle = np.linalg.qr(columns)
        return axes, np.linalg.solve(triangle.T, beta)

    def without(self, spans: list[range]) -> Floats:
        """`deviances_and_ranks` without each span of columns."""
        beta = self._beta.tolist()
        variance = np.square(self._factor).sum(axis=0).tolist()
        losses = [
            beta[span.start] ** 2 / variance[span.start] if len(span) == 1 else np.square(self._axes(span)[1]).sum()
            for span in spans
        ]
        own = self.baseline
        return np.array([[own.deviance + loss for loss in losses], [own.rank - len(span) for span in spans]])

    def remove(self, span: range) -> None:
        """Fix some coefficients at zero. The others keep their positions."""
        axes, coordinates = self._axes(span)
        family, n, rank, deviance, _ = self.baseline
        along = axes.T @ self._factor
        self._factor = self._factor - axes @ along
        self._beta = self._beta - coordinates @ along
        deviance += float(coordinates @ coordinates)
        rank -= len(span)
        self.baseline = ReferenceFit(family, n, rank, deviance, deviance / (n - rank))


def deviances_without(optimum: Optimum, spans: list[range]) -> Floats:
    """`deviances_and_ranks` of a glm without each span of its columns."""
    likelihood = optimum.likelihood
    if likelihood.family.is_least_squares and likelihood.full_rank and not isinstance(likelihood, GroupedLikelihood):
        return LeastSquares(optimum).without(spans)
    columns = range(len(likelihood.kept))
    smaller = (likelihood.with_columns([j for j in columns if j not in span]) for span in spans)
    return deviances_and_ranks(map(find_optimum, smaller))
