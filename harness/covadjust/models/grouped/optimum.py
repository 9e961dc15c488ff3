"""The maximum of a `GroupedLikelihood`."""

from functools import cached_property
from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.kernels.grouped.objective import INTERCEPT, TOTAL, WITHIN
from covadjust.kernels.newton import CONVERGED, FAILED, HELD, SEPARATED
from covadjust.kernels.objective import ETA, Work, evaluate
from covadjust.models.grouped.information import GroupedInformation
from covadjust.models.grouped.likelihood import GroupedLikelihood
from covadjust.models.grouped.within import WithinLikelihood
from covadjust.models.optimum import Optimum, climb_from, find_optimum, settle
from covadjust.models.separation import Separation, find_separation

_SEARCHABLE = 2e9  # rows x columns^2 up to which Firth's full search is made, where there are signs of other maxima
_SHIFTS = np.arange(-8, 8.1, 0.5)


class _GroupedSeparation(Separation):
    """Its rows are known. Its directions are those of the whole matrix, and are found only if they are asked for."""

    def __init__(self, rows: Bools, optimum: "GroupedOptimum") -> None:
        vars(self).update(rows=rows, _optimum=optimum)

    @cached_property
    def _whole(self) -> Separation:
        whole = vars(self)["_optimum"].whole
        nothing = np.empty((0, whole.likelihood.rank))
        return find_separation(whole.likelihood, whole.rows[ETA]) or Separation(self.rows, nothing, nothing[:, :0])

    @cached_property
    def free(self) -> Floats:
        return self._whole.free

    @cached_property
    def cone(self) -> Floats:
        return self._whole.cone


class GroupedOptimum(Optimum):
    """`inner` is the maximum within the levels. Whatever asks for `theta` or `state` gets the whole matrix's."""

    likelihood: GroupedLikelihood
    inner: Optimum

    def __init__(self, likelihood: GroupedLikelihood, inner: Optimum) -> None:
        within = likelihood.within
        exact_rows = within.is_infinite[within.codes]
        if inner.separation:
            exact_rows |= inner.separation.rows
        separation = _GroupedSeparation(exact_rows, self) if exact_rows.any() else None
        status = SEPARATED if separation else CONVERGED
        vars(self).update(likelihood=likelihood, inner=inner, separation=separation, status=status)

    @property
    def _within(self) -> Any:
        """The `WithinLikelihood` in whose basis the climb ended."""
        return self.inner.likelihood

    @cached_property
    def whole(self) -> Optimum:
        """The same maximum with a column for each level."""
        whole = self.likelihood.whole
        return climb_from(whole, next(whole.starts()) if self.separation else whole.theta(self.beta))

    @cached_property
    def theta(self) -> Floats:
        return self.whole.theta

    @cached_property
    def height(self) -> float:
        return self.whole.height

    @cached_property
    def maxima(self) -> Floats:
        return self.whole.maxima

    @cached_property
    def state(self) -> Work:
        return self.whole.state

    @property
    def value(self) -> float:
        return self.inner.value

    @property
    def local_maxima(self) -> tuple[float, ...]:
        return (self.value,)

    @property
    def rows(self) -> Floats:
        return self.inner.rows

    @cached_property
    def beta(self) -> Floats:
        likelihood, slopes = self.likelihood, self.inner.beta
        intercepts = self.inner.state.scratch[INTERCEPT, : self._within.count] - slopes @ self._within.centres
        beta = np.zeros(len(likelihood.kept))
        beta[likelihood.other_columns] = slopes
        beta[likelihood.level_columns] = intercepts[1:]
        return beta

    @cached_property
    def information(self) -> GroupedInformation:
        return self.likelihood.information_in(self._within, self.inner.state)

    def may_be_infinite(self) -> Bools:
        likelihood = self.likelihood
        columns = np.zeros(len(likelihood.kept), dtype=bool)
        columns[likelihood.other_columns] = self.inner.may_be_infinite()
        columns[likelihood.level_columns] = self._within.is_infinite[1:] | bool(self.inner.separation)
        return columns


def _climb_within(within: WithinLikelihood, theta: Floats) -> Optimum | None:
    """None if it fails, or seems to run off to infinity in a way that cannot be proved within the levels."""
    first = climb_from(within, theta)
    end = settle(first)
    if end.status == FAILED or (first.status == SEPARATED and not end.separation):
        return None
    evaluate(end.likelihood.problem, end.state, end.theta, False)  # the intercepts follow the last step
    return end


def _higher_intercepts(inner: Optimum) -> Floats | None:
    """Firth's penalty can give the intercept of a small level several peaks. The intercepts, if some have a higher."""
    within: Any = inner.likelihood
    is_small = inner.state.scratch[TOTAL, : within.count] < 1 / HELD
    rows = np.flatnonzero(is_small[within.codes] & (within.codes > 0))
    y, w, _ = within.problem.rows[:, rows]
    levels, codes = np.unique(within.codes[rows], return_inverse=True)
    heights = []
    for shift in _SHIFTS:
        eta = inner.rows[ETA, rows] + shift
        loss = np.logaddexp(0, eta)
        v = w * np.exp(eta - 2 * loss)
        own = w * (y * eta - loss) + 0.5 * v * inner.rows[WITHIN, rows]
        heights.append(np.bincount(codes, own) + 0.5 * np.log(np.bincount(codes, v)))
    if not len(rows) or not (shifts := _SHIFTS[np.argmax(heights, axis=0)]).any():
        return None
    intercepts = inner.state.scratch[INTERCEPT, : within.count].copy()
    intercepts[levels] += shifts
    return intercepts


def _highest_firth(inner: Optimum) -> Optimum:
    within: Any = inner.likelihood
    while (intercepts := _higher_intercepts(inner)) is not None:
        within.first_intercepts = intercepts
        other = _climb_within(within, inner.theta.copy())
        if other is None or not other.value > inner.value + 1e-9:
            break
        inner, within = other, other.likelihood
    return inner


def fit_within(likelihood: GroupedLikelihood, near: Floats | None) -> GroupedOptimum | None:
    """From the coefficients `near`, if there are some. None if only the whole matrix can settle it."""
    within = likelihood.within
    given = [] if near is None else [within.theta(near[likelihood.other_columns])]
    ends = (_climb_within(within, theta) for starts in (given, within.starts()) for theta in starts)
    inner = next(filter(None, ends), None)
    if inner is None:
        return None
    if likelihood.firth:
        inner = _highest_firth(inner)
    # Restricted fits start from here.
    vars(inner.likelihood)["first_intercepts"] = inner.state.scratch[INTERCEPT, : within.count].copy()
    return GroupedOptimum(likelihood, inner)


@find_optimum.register(GroupedLikelihood)
def _find_grouped(likelihood: GroupedLikelihood, start: Floats | None = None, near: Floats | None = None) -> Optimum:
    optimum = fit_within(likelihood, near)
    if optimum is not None and likelihood.firth and likelihood.n * likelihood.rank**2 < _SEARCHABLE:
        variances = optimum.rows[WITHIN, : likelihood.n][likelihood.within.codes > 0]
        if variances.max() > HELD:
            optimum = None
    return optimum or find_optimum(likelihood.whole, start, near)
