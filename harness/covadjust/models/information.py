"""`Information`: the inverse of a fit's information matrix, in the forms that errors and influences need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covadjust.arrays import Floats, Ints

_BLOCK = 1 << 14  # cells


@dataclass(frozen=True, eq=False)
class Information:
    """Whitened coordinates are those in which the information is the identity. Rows are those that the fit uses."""

    root: Floats  # root' root is the inverse information in the basis
    transform: Floats  # (basis, columns)
    z: Floats  # (basis, rows)

    @property
    def rank(self) -> int:
        """The number of coordinates."""
        return len(self.root)

    @cached_property
    def factor(self) -> Floats:
        """F with F'F the inverse information of the coefficients. It whitens a gradient in those."""
        return self.root @ self.transform

    def times_factor(self, whitened: Floats) -> Floats:
        """whitened @ F. It takes the root of a covariance from whitened coordinates to the coefficients."""
        return whitened @ self.factor

    def variances(self) -> Floats:
        """The diagonal of F'F."""
        return np.square(self.factor).sum(axis=0)

    def whitened_rows(self) -> Floats:
        """(coordinates, rows)."""
        return self.root @ self.z

    def whitened_part(self, rows: Ints) -> Floats:
        """Some of `whitened_rows`, without the coordinates in which all of them are 0."""
        return self.root @ self.z[:, rows]

    def own_cluster_reach(self, scores: Floats, clusters: Ints) -> Floats:
        """How the step that the scores of a row's own cluster ask for moves its linear predictor."""
        reach = np.zeros(len(scores))
        for coordinate in self.root:
            white = coordinate @ self.z
            reach += white * np.bincount(clusters, white * scores)[clusters]
        return reach

    def row_variances(self) -> Floats:
        """Of each row's linear predictor. A few rows at a time stay in the cache."""
        norms, step = np.empty(self.z.shape[1]), max(_BLOCK // max(len(self.z), 1), 64)
        for start in range(0, len(norms), step):
            white = self.root @ self.z[:, start : start + step]
            norms[start : start + step] = np.einsum("ij,ij->j", white, white)
        return norms

    def _in_basis(self, gradient: Floats) -> Floats:
        return self.root @ (self.transform @ gradient) @ self.root

    def solve(self, gradient: Floats) -> Floats:
        """The inverse information times a gradient in the coefficients."""
        return self._in_basis(gradient) @ self.transform

    def reach(self, gradient: Floats) -> Floats:
        """How a change of `solve(gradient)` in the coefficients moves each row's linear predictor."""
        return self._in_basis(gradient) @ self.z
