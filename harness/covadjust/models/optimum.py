"""Maximise a `Likelihood`, with the recoveries that hard problems need."""

from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from itertools import chain

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.errors import ConvergenceError
from covadjust.kernels.families import BINOMIAL, POISSON
from covadjust.kernels.hessian import exact_penalty_hessian
from covadjust.kernels.maxima import maximise
from covadjust.kernels.newton import CONVERGED, FAILED, FOR_ESTIMATES, SEPARATED, hessian_root
from covadjust.kernels.objective import (
    CONDITION,
    ETA,
    PENALTY_HESSIAN,
    PENALTY_SCORE,
    ROOT,
    SCALARS,
    SCORE,
    STEP,
    UNIT,
    VARIANCE,
    V,
    Work,
    evaluate,
)
from covadjust.kernels.profile import Peak
from covadjust.models.family import PARTIAL
from covadjust.models.information import Information
from covadjust.models.likelihood import Likelihood
from covadjust.models.separation import Separation, find_separation

POORLY_CONDITIONED = 1e-5
_LONG_STEP = 1e-3  # in the basis, where it moves the linear predictor by about as much
_EXACT_UP_TO = 150  # columns; the exact Hessian needs their cube in memory


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a climb ended. `state` was evaluated there, and is never written again."""

    likelihood: Likelihood
    status: int
    theta: Floats
    height: float  # the objective in the basis; `value` is that on the design
    maxima: Floats
    state: Work
    separation: Separation | None = None

    @property
    def value(self) -> float:
        """The objective."""
        return self.height - self.likelihood.log_scale()

    @property
    def local_maxima(self) -> tuple[float, ...]:
        """The objective at each that was found, highest first."""
        heights = sorted(self.maxima[:, -1].tolist(), reverse=True) or [self.height]
        scale = self.likelihood.log_scale()
        return tuple(height - scale for height in heights)

    @property
    def rows(self) -> Floats:
        """What the kernels left for each used row, as in `Work.rows`."""
        return self.state.rows

    @cached_property
    def information(self) -> Information:
        """The expected information, without any penalty."""
        likelihood = self.likelihood
        root = self.state.squares[ROOT, : likelihood.rank, : likelihood.rank]
        return Information(root, likelihood.transform, likelihood.problem.z[:, : likelihood.n])

    def may_be_infinite(self) -> Bools:
        """For each column, whether a separation involves its coefficient."""
        contrasts = self.likelihood.constraints(range(len(self.beta)))
        return np.array([bool(self.separation and self.separation.involves(row)) for row in contrasts], dtype=bool)

    @cached_property
    def beta(self) -> Floats:
        """The coefficients, with 0 for aliased columns."""
        return self.theta[: self.likelihood.rank] @ self.likelihood.transform

    @cached_property
    def peak(self) -> Peak:
        """What restricted fits start from."""
        return self._peak(exact=False)

    @cached_property
    def exact_peak(self) -> Peak:
        """The same with the penalty's exact Hessian, which pays when every coefficient is profiled."""
        return self._peak(exact=self.likelihood.firth and self.likelihood.rank <= _EXACT_UP_TO)

    def _peak(self, exact: bool) -> Peak:
        problem, state, p = self.likelihood.problem, self.state, self.likelihood.rank
        work = Work(state.rows.copy(), state.vectors, state.squares.copy(), state.scratch)
        if exact:
            exact_penalty_hessian(problem, work)
        root = hessian_root(problem, work)
        penalty_hessian = work.squares[PENALTY_HESSIAN]
        penalty = -float(np.log(state.squares[ROOT].diagonal()[:p]).sum()) if problem.firth else 0.0
        return Peak(self.theta, self.height, root, penalty_hessian, self.maxima, penalty, state.vectors[PENALTY_SCORE])

    @property
    def leverage(self) -> Floats:
        """Of each used row, in a Firth fit."""
        n = self.likelihood.n
        return self.rows[V, :n] * self.rows[VARIANCE, :n]

    def eta(self) -> Floats:
        """The linear predictor of every row."""
        likelihood = self.likelihood
        if isinstance(likelihood.used, slice):
            return self.rows[ETA, : likelihood.n].copy()
        return likelihood.x @ self.beta + (0.0 if likelihood.offset is None else likelihood.offset)


def climb_from(likelihood: Likelihood, theta: Floats, watch_separation: bool = True) -> Optimum:
    """One run of the kernels, which overwrites `theta`."""
    work = likelihood.work()
    free = np.empty((0, likelihood.width))
    problem = likelihood.problem
    status, height, maxima = maximise(problem, work, theta, free, FOR_ESTIMATES, -np.inf, watch_separation)
    family = likelihood.family
    has_one_information = family.link == "logit" or family.is_least_squares or family == PARTIAL
    if status != FAILED and not has_one_information:
        reached = evaluate(problem, work, theta, False)  # for the expected information
        if status == CONVERGED:
            status, height = CONVERGED if reached > -np.inf else FAILED, reached
        elif reached == -np.inf:  # far toward infinity only the observed information may be left
            evaluate(problem, work, theta, True)
    return Optimum(likelihood, status, theta, height, maxima, work)


def _has_stalled(optimum: Optimum) -> bool:
    """Whether a climb failed on a slope. Its other estimates are then wrong, even if some are infinite."""
    vectors = optimum.state.vectors
    return optimum.status == FAILED and not np.abs(vectors[SCORE]).max() < 1e-3 * vectors[SCALARS, UNIT]


def _is_sound(optimum: Optimum) -> bool:
    """Whether a climb ended at a well-determined maximum. A long last step that gains nothing may lead to infinity."""
    likelihood, vectors = optimum.likelihood, optimum.state.vectors
    if optimum.status != CONVERGED or not vectors[SCALARS, CONDITION] > POORLY_CONDITIONED:
        return False
    may_run_off = likelihood.family.code in (BINOMIAL, POISSON) and not likelihood.firth
    return not (may_run_off and vectors[STEP] @ vectors[STEP] > _LONG_STEP**2)


def settle(optimum: Optimum) -> Optimum:
    """Confirm separation, or go on in a basis that suits the weights where the climb ended."""
    for _ in range(8):
        old, state = optimum.likelihood, optimum.state
        if _is_sound(optimum) or optimum.height == -np.inf:
            break
        stalled = _has_stalled(optimum)
        if not (old.firth or stalled) and (separation := find_separation(old, state.rows[ETA])):
            return replace(optimum, status=SEPARATED, separation=separation)
        new = old.with_metric(np.abs(state.rows[V]))
        new = new if np.array_equal(new.kept, old.kept) else old
        again = climb_from(new, new.theta(optimum.beta), watch_separation=stalled)
        if again.status != CONVERGED and not again.value > optimum.value:
            break
        optimum = again
    return replace(optimum, status=FAILED) if optimum.status == SEPARATED else optimum


def _from_inside(likelihood: Likelihood) -> Optimum | None:
    """Approach the maximum through outcomes shrunk to their mean, which keeps fitted means off the bounds."""
    x, y, w = likelihood.x, likelihood.y, likelihood.w
    starts = list(likelihood.starts())
    for share in 10.0 ** -np.arange(1, 8):
        shrunk = Likelihood(x, y + share * (w @ y / w.sum() - y), w, likelihood.offset, likelihood.family)
        reached = (climb_from(shrunk, start) for start in starts)
        best = next((end for end in reached if end.status == CONVERGED), None)
        if best is None:
            return None
        starts = [best.theta]
    return settle(climb_from(likelihood, starts[0]))


def _without_far_rows(optimum: Optimum) -> Optimum:
    """Try again from the fit without rows of leverage 1, too far out for the kernel's signs to judge."""
    old = optimum.likelihood
    alone = optimum.leverage > 1 - 1e-10
    if not alone.any() or alone.all():
        return optimum
    w = old.w.copy()
    w[np.arange(len(w))[old.used][alone]] = 0
    rest = Likelihood(old.x, old.y, w, old.offset, old.family, firth=True)
    if rest.rank + alone.sum() == old.rank:  # each has a column of its own
        return optimum
    without_them = climb_from(rest, next(rest.starts()))
    other = settle(climb_from(old, old.theta(without_them.beta)))
    if other.status != CONVERGED or other.likelihood is not old or abs(other.height - optimum.height) < 1e-8:
        return other if other.status == CONVERGED and other.value > optimum.value else optimum
    both = np.array([optimum.theta, other.theta])
    both[:, -1] = optimum.height, other.height
    return replace(other if other.height > optimum.height else optimum, maxima=both)


@singledispatch
def find_optimum(likelihood: Likelihood, start: Floats | None = None, near: Floats | None = None) -> Optimum:
    """The maximum, or under separation a point whose objective is the supremum.

    The climb may `start` from a theta, or from coefficients that are `near`.
    """
    if near is not None:
        start = likelihood.theta(near)
    given = [] if start is None else [start]
    for theta in chain(given, likelihood.starts()):
        optimum = settle(climb_from(likelihood, theta))
        if optimum.status != FAILED:
            return _without_far_rows(optimum) if likelihood.firth else optimum
    family = likelihood.family
    if family == PARTIAL:
        raise ConvergenceError(
            "The Cox fit did not converge. Look for extreme values in the covariates, weights and offset, and for more "
            "terms than the events can support."
        )
    if family.link in ("identity", "sqrt") or (family.is_binomial and family.link == "log"):
        if (inside := _from_inside(likelihood)) and inside.status != FAILED:
            return inside
        advice = "For risk ratios, fit family='poisson' and use .robust()." if family.link == "log" else ""
        raise ConvergenceError(
            f"With the {family.link} link the {family.name} likelihood has no maximum at which every fitted "
            f"mean is possible. {advice or 'Use the default link.'}"
        )
    raise ConvergenceError(
        f"The {family.name} fit ({family.link} link) did not converge. Look for extreme values in the "
        "covariates, weights and offset, and for outcomes that the link cannot reach."
    )
