"""The inverse information of a fit whose levels are eliminated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.formula.grouped import check_size
from covadjust.models.information import Information


@dataclass(frozen=True, eq=False)
class GroupedInformation(Information):
    """The basis is that of the other columns, less their weighted means in each level.

    The levels' intercepts are then independent of it and of each other, so each is a whitened coordinate of its own.
    """

    means: Floats  # (basis, codes), which have not yet been taken from z
    level_variances: Floats  # by code; 0 for the code 0
    codes: Ints  # of the rows
    level_columns: Ints  # of the codes from 1 on

    @cached_property
    def factor(self) -> Floats:
        rank, count = len(self.root), len(self.level_columns)
        factor = np.zeros((rank + count, self.transform.shape[1]))
        factor[:rank] = self.root @ self.transform
        factor[rank + np.arange(count), self.level_columns] = np.sqrt(self.level_variances[1:])
        return factor

    def variances(self) -> Floats:
        variances = np.square(self.root @ self.transform).sum(axis=0)
        variances[self.level_columns] += self.level_variances[1:]
        return variances

    @cached_property
    def _within(self) -> Information:
        return Information(self.root, self.transform, self.z - self.means.take(self.codes, axis=1))

    def whitened_rows(self) -> Floats:
        rank, rows = len(self.root), np.flatnonzero(self.codes)
        check_size(len(self.codes), rank + len(self.level_columns))
        white = np.zeros((rank + len(self.level_columns), len(self.codes)))
        white[:rank] = self._within.whitened_rows()
        white[rank - 1 + self.codes[rows], rows] = np.sqrt(self.level_variances)[self.codes[rows]]
        return white

    def row_variances(self) -> Floats:
        return self._within.row_variances() + self.level_variances[self.codes]

    def _in_levels(self, gradient: Floats) -> Floats:
        return np.append(0.0, gradient[self.level_columns]) * self.level_variances

    def solve(self, gradient: Floats) -> Floats:
        change = super().solve(gradient)
        change[self.level_columns] += self._in_levels(gradient)[1:]
        return change

    def reach(self, gradient: Floats) -> Floats:
        by_level = self._in_levels(gradient) - self._in_basis(gradient) @ self.means
        return super().reach(gradient) + by_level[self.codes]
