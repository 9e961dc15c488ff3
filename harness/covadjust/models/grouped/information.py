"""The inverse information of a fit whose levels are eliminated."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError
from covadjust.formula.grouped import MANY_LEVELS, check_size
from covadjust.models.information import Information

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ROWS_AT_A_TIME = 1 << 14
_MOST_IN_SQUARE = 15_000  # coefficients


@dataclass(frozen=True, eq=False)
class GroupedInformation(Information):
    """The basis is that of the other columns, less their weighted means in each level.

    The levels' intercepts are then independent of it and of each other, so each is a whitened coordinate of its own.
    """

    means: Floats  # (basis, codes), which have not yet been taken from z
    level_variances: Floats  # by code; 0 for the code 0
    codes: Ints  # of the rows
    level_columns: Ints  # of the codes from 1 on

    @property
    def rank(self) -> int:
        return len(self.root) + len(self.level_columns)

    def check_square(self) -> None:
        """Before building a matrix of levels by levels."""
        if self.rank > _MOST_IN_SQUARE:
            raise InputError(
                f"This step needs the covariances of all {self.rank:,} coefficients, and the limit is "
                f"{_MOST_IN_SQUARE:,}. Merge levels of the largest factor, or use the errors in tidy(method='wald')."
            )

    @cached_property
    def factor(self) -> Floats:
        self.check_square()
        rank, count = len(self.root), len(self.level_columns)
        factor = np.zeros((rank + count, self.transform.shape[1]))
        factor[:rank] = self.root @ self.transform
        factor[rank + np.arange(count), self.level_columns] = np.sqrt(self.level_variances[1:])
        return factor

    def times_factor(self, whitened: Floats) -> Floats:
        count = len(self.root)
        product = whitened[:, :count] @ (self.root @ self.transform)
        product[:, self.level_columns] += whitened[:, count:] * np.sqrt(self.level_variances[1:])
        return product

    def variances(self) -> Floats:
        variances = np.square(self.root @ self.transform).sum(axis=0)
        variances[self.level_columns] += self.level_variances[1:]
        return variances

    def within(self, rows: Ints | slice = slice(None)) -> Information:
        """Of some rows, with their levels' means taken off."""
        return Information(self.root, self.transform, self.z[:, rows] - self.means.take(self.codes[rows], axis=1))

    def whitened_rows(self) -> Floats:
        rank, rows = len(self.root), np.flatnonzero(self.codes)
        check_size(len(self.codes), rank + len(self.level_columns))
        white = np.zeros((rank + len(self.level_columns), len(self.codes)))
        white[:rank] = self.within().whitened_rows()
        white[rank - 1 + self.codes[rows], rows] = np.sqrt(self.level_variances)[self.codes[rows]]
        return white

    def whitened_part(self, rows: Ints) -> "Floats | csr_array":
        present, places = np.unique(self.codes[rows], return_inverse=True)
        within, sizes = self.within(rows).whitened_rows(), np.sqrt(self.level_variances[self.codes[rows]])
        if len(present) < MANY_LEVELS:
            return np.concatenate([within, sizes * (places == np.arange(len(present))[:, None])])
        from scipy import sparse

        of_levels = sparse.csr_array((sizes, (places, np.arange(len(rows)))))
        return sparse.csr_array(sparse.vstack([sparse.csr_array(within), of_levels]))

    def own_cluster_reach(self, scores: Floats, clusters: Ints) -> Floats:
        _, cells = np.unique(clusters * len(self.level_variances) + self.codes, return_inverse=True)
        through_level = self.level_variances[self.codes] * np.bincount(cells, scores)[cells]
        return self.within().own_cluster_reach(scores, clusters) + through_level

    def row_variances(self) -> Floats:
        starts = range(0, len(self.codes), _ROWS_AT_A_TIME)
        within = [self.within(slice(start, start + _ROWS_AT_A_TIME)).row_variances() for start in starts]
        return np.concatenate(within) + self.level_variances[self.codes]

    def _in_levels(self, gradient: Floats) -> Floats:
        return np.append(0.0, gradient[self.level_columns]) * self.level_variances

    def solve(self, gradient: Floats) -> Floats:
        change = super().solve(gradient)
        change[self.level_columns] += self._in_levels(gradient)[1:]
        return change

    def reach(self, gradient: Floats) -> Floats:
        by_level = self._in_levels(gradient) - self._in_basis(gradient) @ self.means
        return super().reach(gradient) + by_level[self.codes]
