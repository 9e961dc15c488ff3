"""Inference from restricted fits: likelihood-ratio statistics and profile limits."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.errors import ConvergenceError
from covadjust.kernels.newton import FAILED
from covadjust.kernels.profile import profile_limits, restricted
from covadjust.models.optimum import Optimum

_MAX_DOUBLINGS, _MAX_BRANCHES = 60, 20


class Profiler:
    """Restricted fits of one optimum. It owns a workspace, so each thread needs its own."""

    def __init__(self, optimum: Optimum, fits: int = 1) -> None:
        """`fits` says about how many will be asked for."""
        self.optimum = optimum
        self.peak = optimum.exact_peak if 2 * fits > optimum.likelihood.rank else optimum.peak
        self.problem = optimum.likelihood.problem
        self.work = optimum.likelihood.work()
        self.constraints = optimum.likelihood.constraints

    def _search(self, constraints: Floats, targets: Floats, starts: Sequence[Floats] = ()) -> tuple[float, Floats]:
        """How far the restricted maximum lies below the peak, or NaN if there is none to be found; and where it is."""
        peak = self.peak
        if starts:  # the kernel starts from each of the maxima too
            known = peak.maxima if len(peak.maxima) else [np.append(peak.theta[:-1], peak.value)]
            peak = peak._replace(maxima=np.array([*known, *starts]))
        status, height, theta = restricted(self.problem, self.work, peak, constraints, targets, -np.inf)
        return np.nan if status == FAILED else peak.value - height, theta

    def statistic(self, columns: Sequence[int] | Floats, name: str, value: float = 0.0) -> float:
        """Twice the loss from fixing some coefficients, or contrasts of them, at `value`."""
        loss = self._search(self.constraints(columns), np.full(len(columns), value))[0]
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

    def limits(self, columns: list[int], names: Sequence[str], drop: float) -> Floats:
        """For each of some coefficients, the outermost two values at which the profile lies `drop` below the peak."""
        constraints = self.constraints(columns)
        limits: Floats = np.empty((len(columns), 2))
        doubtful: Bools = np.ones((len(columns), 2), dtype=bool)
        if not self.optimum.separation:
            limits, doubtful = profile_limits(self.problem, self.work, self.peak, constraints, drop)
        for row, k in np.argwhere(doubtful | (len(self.peak.maxima) > 0)).tolist():
            name = names[columns[row]]
            limits[row, k] = self._checked_limit(constraints[row : row + 1], name, limits[row, k], 2.0 * k - 1, drop)
        return limits

    def _checked_limit(self, constraint: Floats, name: str, limit: float, side: float, drop: float) -> float:
        """The kernel's `limit` on the side -1 or 1, unless it has none or another branch reaches further."""
        peak = self.peak
        inner = float(constraint[0] @ peak.theta)
        if separation := self.optimum.separation:
            if separation.unbounded(side * constraint[0]):
                return side * np.inf
            return self._bracketed_limit(constraint, name, inner, side, drop)
        for maximum in peak.maxima:
            if maximum[-1] > peak.value - drop:
                inner = side * max(side * inner, side * float(constraint[0] @ maximum))
        if not side * (limit - inner) > 0:
            return self._bracketed_limit(constraint, name, inner, side, drop)
        loss, theta = self._search(constraint, np.array([limit]))
        if loss > drop * (1 - 1e-8):
            return limit
        return self._bracketed_limit(constraint, name, inner, side, drop, None if np.isnan(loss) else theta)

    def _safe_stride(self, row: Floats) -> float:
        """A change in row'theta that moves no linear predictor by much over 1. Far beyond a limit, fits are slow."""
        length, z = float(np.linalg.norm(row)), self.problem.z
        furthest = float(np.abs(row[: len(z)] / length @ z).max(initial=1.0))
        return length / furthest

    def _bracketed_limit(
        self, constraint: Floats, name: str, inner: float, side: float, drop: float, found: Floats | None = None
    ) -> float:
        """Slow but sure: step out from a value inside the interval, or a point `found` there, until it ends.

        Firth's profile may have several branches. So that none is lost, a careful fit also starts from the
        outermost point inside, and from the lines to it from the peak and from the point before.
        """
        from scipy.optimize import brentq

        row = constraint[0]
        trail = [self.peak.theta] + ([] if found is None else [found])
        inner = inner if found is None else float(row @ found)

        def excess(value: float, careful: bool) -> float:
            nonlocal inner
            last, starts = trail[-1], []
            if careful and len(trail) > 1:
                for direction in (last - self.peak.theta, last - trail[-2], row):
                    if row @ direction:
                        starts.append(last + direction * (value - row @ last) / (row @ direction))
            loss, theta = self._search(constraint, np.array([value]), starts)
            if loss <= drop and side * (value - inner) >= 0:
                inner = value
                trail.append(theta)
            return 10.0 if np.isnan(loss) else float(np.sqrt(max(loss / drop, 0)) - 1)

        first = float(np.sqrt(drop) * np.linalg.norm(self.peak.root @ row))
        if self.optimum.separation:  # the standard error may be as good as infinite
            first = min(first, self._safe_stride(row))
        for branch in range(_MAX_BRANCHES if self.problem.firth else 1):
            known = cache(partial(excess, careful=branch > 0))
            stride = first
            for _ in range(_MAX_DOUBLINGS):
                outer = inner + side * stride
                if known(outer) > 0:
                    break
                stride *= 2
            else:
                return side * np.inf
            start = inner
            limit = brentq(known, start, outer, xtol=1e-11 * first, rtol=1e-12) if known(start) <= 0 else outer
            miss = excess(limit, careful=True) if self.problem.firth else known(limit)
            if abs(miss) < 1e-6:
                return float(limit)
        raise ConvergenceError(
            f"The profile likelihood of '{name}' cannot be followed to its "
            f"{'upper' if side > 0 else 'lower'} limit. Ask for method='wald', or for other terms."
        )
