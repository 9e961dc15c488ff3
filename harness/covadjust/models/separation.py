"""Prove that maximum-likelihood estimates are infinite, and find which."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.models.likelihood import Likelihood

_TINY = 1e-7


@dataclass(frozen=True, eq=False)
class Separation:
    """Directions along which the likelihood rises for ever: theta = u @ free, with cone @ u >= 0."""

    rows: Bools  # the used rows that are fitted exactly in the limit
    free: Floats
    cone: Floats

    def involves(self, contrast: Floats) -> bool:
        """Whether the other rows leave contrast'theta undetermined."""
        contrast = contrast[: self.free.shape[1]]
        return bool(np.linalg.norm(self.free @ contrast) > _TINY * np.linalg.norm(contrast))

    def unbounded(self, contrast: Floats) -> bool:
        """Whether contrast'theta can grow for ever at no cost."""
        if not self.involves(contrast):
            return False
        goal = self.free @ contrast[: self.free.shape[1]]
        goal /= np.linalg.norm(goal)
        return bool(goal @ _furthest(self.cone, goal) > _TINY)

    def extremes(self) -> list[Floats]:
        """The direction that separates most, and those that go furthest along each free axis, either way."""
        axes = np.eye(len(self.free))
        return [_furthest(self.cone, goal) @ self.free for goal in (self.cone.sum(axis=0), *axes, *-axes)]


def _furthest(cone: Floats, goal: Floats) -> Floats:
    """The u in the unit box with cone @ u >= 0 that maximises goal'u."""
    from scipy.optimize import linprog

    if len(goal) == 1:
        return np.sign(goal) * np.all(cone * np.sign(goal) >= 0)
    options = {"primal_feasibility_tolerance": 1e-10}
    solution = linprog(-goal, A_ub=-cone, b_ub=np.zeros(len(cone)), bounds=(-1, 1), options=options)
    return solution.x if solution.success else np.zeros(len(goal))


def _orthonormal(vectors: Floats) -> Floats:
    """A basis of the span of some rows, whose coordinates may differ in size by many powers of ten.

    With the largest coordinates first and with pivots, the small ones keep their digits (Cox and Higham 1998).
    """
    if len(vectors) < 2:
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    from scipy.linalg import qr

    order = np.argsort(-np.abs(vectors).max(axis=0))
    basis = np.empty_like(vectors)
    basis[:, order] = qr(vectors[:, order].T, mode="economic", pivoting=True)[0].T
    return basis


def _directions(z: Floats, rows: Bools, sign: Floats) -> Separation:
    others = np.linalg.qr(z[:, ~rows].T, mode="r") if not rows.all() else np.zeros((1, len(z)))
    scale = np.linalg.norm(others, axis=0)
    scale[scale == 0] = 1
    _, sizes, axes = np.linalg.svd(others / scale)
    free = _orthonormal(axes[np.count_nonzero(sizes > 1e-11) :] / scale)
    cone = (free @ z[:, rows] * sign[rows]).T
    lengths = np.linalg.norm(cone, axis=1, keepdims=True)
    return Separation(rows, free, cone / np.where(lengths > 1e-9, lengths, np.inf))


def nearly_exact_rows(likelihood: Likelihood, eta: Floats) -> tuple[Bools, Floats]:
    """The used rows that `eta` fits nearly exactly at a bound of their mean; and the sign of the way toward it."""
    family, y = likelihood.family, likelihood.y[likelihood.used]
    if family.link in ("identity", "sqrt", "inverse") or family.name in ("gaussian", "Gamma"):
        return np.zeros(len(y), dtype=bool), np.zeros(len(y))
    can_rise = family.is_binomial and family.link != "log"
    sign = np.where(y == 0, -1.0, (y == 1) * can_rise)
    return (sign != 0) & (np.abs(y - family.means(eta[: len(y)])[0]) < 1e-2), sign


@singledispatch
def find_separation(likelihood: Likelihood, eta: Floats) -> Separation | None:
    """Of the rows that `eta` fits nearly exactly, find those that some direction fits ever better."""
    near, sign = nearly_exact_rows(likelihood, eta)
    return proven_separation(likelihood.problem.z[:, : likelihood.n], near, sign)


def proven_separation(z: Floats, near: Bools, sign: Floats) -> Separation | None:
    """The directions that move some of the `near` rows toward their `sign`, none against it, and no other row."""
    if not near.any():
        return None
    candidates = _directions(z, near, sign)
    proven = np.zeros(len(candidates.cone), dtype=bool)
    while len(candidates.free) and not proven.all():
        direction = _furthest(candidates.cone, candidates.cone[~proven].sum(axis=0))
        gained = (candidates.cone @ direction > _TINY) & ~proven
        if not gained.any():
            break
        proven |= gained
    if not proven.any():
        return None
    rows = near.copy()
    rows[near] = proven
    return candidates if proven.all() else _directions(z, rows, sign)
