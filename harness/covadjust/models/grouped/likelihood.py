"""`GroupedLikelihood`, and the choice between it and a plain one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import ConvergenceError
from covadjust.formula.grouped import Columns, GroupedMatrix, grouped, some_columns
from covadjust.kernels.grouped.objective import MEANS, TOTAL, measure
from covadjust.kernels.objective import ROOT, Problem, V, Work
from covadjust.models.family import Family
from covadjust.models.grouped.information import GroupedInformation
from covadjust.models.grouped.within import WithinLikelihood
from covadjust.models.likelihood import SINGULAR, Likelihood

_TAKES_PART = 1e-7  # of the largest part that any column has in a dependence between columns


def _has_one_best_intercept(family: Family) -> bool:
    """Whether the log-likelihood is concave in a level's intercept, and every value of that is possible."""
    if family.is_binomial:
        return family.link in ("logit", "probit", "cloglog")
    return family.is_least_squares or (family.link == "log" and family.name != "gaussian")


def likelihood_of(
    x: Columns, y: Floats, w: Floats, offset: Floats | None, family: Family, firth: bool = False
) -> Likelihood:
    """A `Likelihood`, which is a grouped one if `x` holds a large factor."""
    if _has_one_best_intercept(family) and isinstance(x := grouped(x), GroupedMatrix):
        return GroupedLikelihood(x, y, w, offset, family, firth)
    return Likelihood(np.asarray(x), y, w, offset, family, firth)


def _dependences(within: WithinLikelihood) -> Floats:
    """Combinations of all the matrix's columns that are zero, one in a row, in units of each column's length."""
    is_indicator, w = within.matrix.is_indicator, within.w[within.used]
    others = within.x[within.used]
    combinations = np.zeros((np.count_nonzero(~within.kept), len(is_indicator)))
    for combination, column in zip(combinations, np.flatnonzero(~within.kept), strict=True):
        centred = others[:, column] - within.centres[column, within.codes]
        of_others = within.least_squares(centred, w)
        of_others[column] = -1
        combination[~is_indicator] = of_others * np.sqrt(w @ np.square(others) + np.finfo(float).tiny)
        combination[is_indicator] = -(of_others @ within.centres * np.sqrt(within.sum_by_level(w)))[1:]
    return combinations


def _last_columns(combinations: Floats) -> list[int]:
    """Those that earlier columns determine, which R leaves out: the pivots of an elimination from the right."""
    aliased = []
    while len(combinations):
        combinations = combinations / np.abs(combinations).max(axis=1, keepdims=True)
        column = int(np.flatnonzero(np.abs(combinations).max(axis=0) > _TAKES_PART)[-1])
        row = int(np.argmax(np.abs(combinations[:, column])))
        pivot, rest = combinations[row], np.delete(combinations, row, axis=0)
        combinations = rest - np.outer(rest[:, column] / pivot[column], pivot)
        aliased.append(column)
    return aliased


class GroupedLikelihood(Likelihood):
    """It is fitted through `within`. Whatever asks for its `problem` or its basis gets those of the whole matrix."""

    def __init__(
        self,
        x: GroupedMatrix,
        y: Floats,
        w: Floats,
        offset: Floats | None,
        family: Family,
        firth: bool = False,
        built: Sequence[int] = (),
    ) -> None:
        """The indicators among the `built` columns are treated like the others, so that they can be held fixed."""
        self.matrix = x
        self._hold(x, y, w, offset, family, firth)  # type: ignore[arg-type]
        self.kept: Bools = np.ones(x.shape[1], dtype=bool)
        self.kept[x.is_indicator] = np.bincount(x.codes[self.used], minlength=x.is_indicator.sum() + 1)[1:] > 0
        while True:
            columns = np.flatnonzero(self.kept)
            matrix = x if self.kept.all() and not built else x.with_columns(columns, built)
            self.within = WithinLikelihood(matrix, y, w, offset, family, firth)
            if self.within.full_rank:
                break
            self.kept[columns[_last_columns(_dependences(self.within))]] = False
        self.rank = len(columns)
        self.other_columns: Ints = columns[~matrix.is_indicator]
        self.level_columns: Ints = columns[matrix.is_indicator]

    @cached_property
    def whole(self) -> Likelihood:
        """With a column for each level."""
        return Likelihood(self.matrix.whole, self.y, self.w, self.offset, self.family, self.firth)

    @cached_property
    def problem(self) -> Problem:  # type: ignore[override]
        return self.whole.problem

    @cached_property
    def transform(self) -> Floats:  # type: ignore[override]
        return self.whole.transform

    @cached_property
    def plain(self) -> bool:  # type: ignore[override]
        return self.whole.plain

    @cached_property
    def width(self) -> int:  # type: ignore[override]
        return self.whole.width

    @property
    def n(self) -> int:
        return self.within.n

    def padded(self, values: Floats) -> Floats:
        return self.within.padded(values)

    def _like(self, x: Columns, y: Floats, w: Floats, offset: Floats | None) -> Likelihood:
        return likelihood_of(x, y, w, offset, self.family, self.firth)

    def with_columns(self, columns: Sequence[int] | Ints) -> Likelihood:
        return self._like(some_columns(self.matrix, columns), self.y, self.w, self.offset)

    def least_squares(self, target: Floats, v: Floats) -> Floats:
        by_row = np.zeros(len(self.y))
        by_row[self.used] = v * target
        return self.information(self.padded(v)).solve(by_row @ self.matrix)

    def information(self, v: Floats) -> GroupedInformation:
        work = self.within.work()
        work.rows[V] = v
        if measure(self.within.problem, work, False) == 0:  # type: ignore[arg-type]
            raise ConvergenceError(SINGULAR)
        return self.information_in(self.within, work)

    def information_in(self, within: WithinLikelihood, work: Work) -> GroupedInformation:
        """From where the kernels have measured it, in the basis of `within`."""
        rank, count = within.rank, within.count
        means = work.scratch[MEANS : MEANS + rank, :count]
        transform = np.zeros((rank, len(self.kept)))
        transform[:, self.other_columns] = within.transform
        transform[:, self.level_columns] = -(within.transform @ within.centres + means)[:, 1:]
        level_variances = np.append(0.0, 1 / work.scratch[TOTAL, 1:count])
        root, z = work.squares[ROOT, :rank, :rank], within.problem.z[:, : within.n]
        return GroupedInformation(root, transform, z, means, level_variances, within.codes, self.level_columns)
