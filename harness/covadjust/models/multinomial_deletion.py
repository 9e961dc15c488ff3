"""One Newton step from a multinomial fit toward the fit without each unit, as `Deletion` takes for a glm."""

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.models.influence import SLIGHT_LEVERAGE, without_own_information
from covadjust.models.multinomial import MultinomialOptimum
from covadjust.resampling.schemes import groups_of
from covadjust.study.units import Units

_BLOCK = 1 << 20  # cells


class MultinomialDeletion:
    """A row has a score, and a change, in each level's log odds against the reference: (levels - 1, rows)."""

    def __init__(self, optimum: MultinomialOptimum, units: Units) -> None:
        self._optimum = optimum
        basis, point = optimum.basis, optimum.climb.point
        n = basis.problem.n
        self._z = optimum.objective.z[:, :n]
        self._p, self._weights = point.probabilities[:, :n], optimum.objective.weights[:n]
        self._root = optimum.climb.root  # root' root is the inverse information
        self._own_roots = np.split(self._root, len(self._p) - 1, axis=1)  # the columns of each level's coefficients

        scores = optimum.objective.residuals(point)[:, :n]
        unit_of = np.arange(n) if units.clusters is None else units.clusters[basis.used]
        whitened = self._root @ (scores[:, None] * self._z).reshape(-1, n)
        steps: Floats = np.array([np.bincount(unit_of, row) for row in whitened], dtype=float)
        is_heavy = np.bincount(unit_of, self._leverage()) > SLIGHT_LEVERAGE  # for the others, I - I_g is about I
        heavy_rows = np.flatnonzero(is_heavy[unit_of])
        if units.clusters is None:
            for rows in np.array_split(heavy_rows, len(heavy_rows) * len(self._root) * len(self._p) // _BLOCK + 1):
                factors = self._information_factors(rows).T
                steps[:, rows] = without_own_information(steps[:, rows].T, factors).T
        elif heavy_rows.size:
            for members in groups_of(unit_of[heavy_rows]):
                rows = heavy_rows[members]
                unit, factor = unit_of[rows[0]], np.hstack(list(self._information_factors(rows)))
                steps[:, unit] = without_own_information(steps[:, unit], factor)

        steps = steps[:, unit_of]
        self._own_change = np.array([np.einsum("ij,ij->j", root.T @ steps, self._z) for root in self._own_roots])
        p = self._p[1:]
        self._scores = scores + self._weights * p * (self._own_change - np.sum(p * self._own_change, axis=0))

    def _leverage(self) -> Floats:
        """The trace of each row's information, over the fit's."""
        mean, squares = np.zeros((len(self._root), len(self._weights))), np.zeros(len(self._weights))
        for root, p in zip(self._own_roots, self._p[1:], strict=True):
            white = root @ self._z
            squares += p * np.einsum("ij,ij->j", white, white)
            mean += white * p
        return self._weights * (squares - np.einsum("ij,ij->j", mean, mean))

    def _information_factors(self, rows: Ints) -> Floats:
        """Vectors whose squares add up to each row's information, if the fit's is 1: (levels, coefficients, rows)."""
        p = self._p[:, rows]
        white = np.array([np.zeros((len(self._root), len(rows))), *(r @ self._z[:, rows] for r in self._own_roots)])
        centred = white - np.einsum("kr,kjr->jr", p, white)
        return centred * np.sqrt(self._weights[rows] * p)[:, None]

    def of_quantity(self, by_log_odds: Floats) -> Floats:
        """Each row's influence on a sum over rows, whose terms have these derivatives in their rows' log odds."""
        optimum, used = self._optimum, self._optimum.basis.used
        gradient = by_log_odds[:, used] @ self._z.T
        direction = (self._root @ gradient.ravel() @ self._root).reshape(gradient.shape)
        influence = np.zeros(len(optimum.basis.y))
        influence[used] = np.sum(self._scores * (direction @ self._z) - by_log_odds[:, used] * self._own_change, axis=0)
        return influence
