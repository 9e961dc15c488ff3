"""Inference from restricted fits: likelihood-ratio statistics and profile limits."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import ConvergenceError
from covadjust.kernels.newton import FAILED
from covadjust.kernels.profile import profile_limit, restricted
from covadjust.regression.optimum import Optimum

_MAX_DOUBLINGS = 60


class Profiler:
    """Restricted fits of one optimum. It owns a workspace, so each thread needs its own."""

    def __init__(self, optimum: Optimum, fits: int = 1) -> None:
        """`fits` says about how many will be asked for."""
        self.optimum, self.peak = optimum, optimum.exact_peak if 2 * fits > optimum.likelihood.rank else optimum.peak
        self.problem, self.work = optimum.likelihood.problem, optimum.likelihood.work()
        self.constraints = optimum.likelihood.constraints

    def _loss(self, constraints: Floats, targets: Floats) -> float:
        """How far the restricted maximum lies below the peak; NaN if there is none to be found."""
        status, height, _ = restricted(self.problem, self.work, self.peak, constraints, targets, -np.inf)
        return np.nan if status == FAILED else self.peak.value - height

    def statistic(self, columns: Sequence[int] | Floats, name: str, value: float = 0.0) -> float:
        """Twice the loss from fixing some coefficients, or contrasts of them, at `value`."""
        loss = self._loss(self.constraints(columns), np.full(len(columns), value))
        if np.isnan(loss):
            raise ConvergenceError(
                f"The fit with '{name}' fixed at {value:g} did not converge. Look for extreme values in it."
            )
        if loss < -1e-6 * (1 + abs(self.peak.value)):
            raise ConvergenceError(
                f"Fixing '{name}' at {value:g} gives a higher maximum than the fit's own, so the data do not "
                "settle this model. Look for extreme covariate values, or use fewer terms."
            )
        return max(2 * loss, 0.0)

    def limit(self, column: int, name: str, side: float, drop: float) -> float:
        """The outermost value, on the side -1 or 1, at which the profile lies `drop` below the peak."""
        constraint, peak = self.constraints(range(column, column + 1)), self.peak
        inner = float(constraint[0] @ peak.theta)
        if separation := self.optimum.separation:
            if separation.unbounded(side * constraint[0]):
                return side * np.inf
            return self._bracketed_limit(constraint, name, inner, side, drop)
        for maximum in peak.maxima:
            if maximum[-1] > peak.value - drop:
                inner = side * max(side * inner, side * float(constraint[0] @ maximum))
        limit, doubtful = profile_limit(self.problem, self.work, peak, constraint, side, drop)
        if side * (limit - inner) > 0:
            loss = self._loss(constraint, np.array([limit])) if doubtful or len(peak.maxima) else drop
            if loss > drop * (1 - 1e-8):
                return float(limit)
            inner = inner if np.isnan(loss) else limit
        return self._bracketed_limit(constraint, name, inner, side, drop)

    def _bracketed_limit(self, constraint: Floats, name: str, inner: float, side: float, drop: float) -> float:
        """Slow but sure: step out from a value inside the interval until the profile is too low."""
        from scipy.optimize import brentq

        @cache
        def excess(value: float) -> float:
            loss = self._loss(constraint, np.array([value]))
            return 10.0 if np.isnan(loss) else float(np.sqrt(max(loss / drop, 0)) - 1)

        stride = float(np.sqrt(drop) * np.linalg.norm(self.peak.root @ constraint[0]))
        if self.optimum.separation:  # the standard error may be as good as infinite
            stride = min(stride, float(np.linalg.norm(constraint)))
        precision = 1e-11 * stride
        for _ in range(_MAX_DOUBLINGS):
            outer = inner + side * stride
            if excess(outer) > 0:
                limit = brentq(excess, inner, outer, xtol=precision, rtol=1e-12) if excess(inner) <= 0 else outer
                if abs(excess(limit)) < 1e-6:
                    return float(limit)
                break
            inner, stride = outer, 2 * stride
        else:
            return side * np.inf
        raise ConvergenceError(
            f"The profile likelihood of '{name}' cannot be followed to its "
            f"{'upper' if side > 0 else 'lower'} limit. Ask for method='wald', or for other terms."
        )
