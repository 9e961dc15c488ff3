"""The partial likelihood of a model with a factor of many levels, such as hospital."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from covadjust.arrays import Bools, Floats, Ints
from covadjust.formula.grouped import GroupedMatrix
from covadjust.kernels.cox.levels import GroupedCoxProblem, add_levels
from covadjust.kernels.newton import CONVERGED, FAILED, SEPARATED
from covadjust.kernels.objective import CONDITION, OFFSET, SCALARS, STEP
from covadjust.models.optimum import POORLY_CONDITIONED, Optimum, climb_from, find_optimum
from covadjust.models.separation import Separation
from covadjust.models.survival.events import AtRisk, Events
from covadjust.models.survival.likelihood import PartialLikelihood
from covadjust.results.sums import sums_by

_AS_GOOD_AS_NONE = 1e-13  # the events that are expected in a level without any, as a share of the usual number
_SETTLED = 1e-6  # the last step of a coordinate that is not running off to infinity
_RIDGE = 1e-10


def _pivots(information: Floats, ridge: float) -> Floats:
    """Of Cholesky's method, with a ridge on the diagonal. They are NaN if that is not enough."""
    matrix = information.copy()
    np.fill_diagonal(matrix, matrix.diagonal() + ridge)
    root, failure = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
    return np.full(len(matrix), np.nan) if failure else root.diagonal() ** 2


def _aliased(information: Floats) -> Bools:
    """The columns that earlier ones determine, to about R's tolerance: those whose pivot is nothing but the ridge."""
    pivots = _pivots(information, _RIDGE)
    if pivots.min() > 1e-3:
        return np.zeros(len(pivots), dtype=bool)
    return _pivots(information, 10 * _RIDGE) > 9.9 * pivots


class GroupedPartialLikelihood(PartialLikelihood):
    """Its basis is that of the other columns, and then the levels' indicators.

    Those are set against the level with the most events, since the factor's own reference may have none.
    """

    def __init__(self, x: GroupedMatrix, events: Events, offset: Floats | None = None) -> None:
        self._take_columns(x, events, offset, np.ones(x.shape[1], dtype=bool))
        if len(aliased := self._aliased_columns()):
            kept = self.kept.copy()
            kept[aliased] = False
            self._take_columns(x, events, offset, kept)
        self._set_against(int(np.argmax(self._events_by_code())))

    def _take_columns(self, x: GroupedMatrix, events: Events, offset: Floats | None, wanted: Bools) -> None:
        others = np.flatnonzero(~x.is_indicator)
        is_wanted = wanted[others]
        super().__init__(x.others if is_wanted.all() else x.others[:, is_wanted], events, offset)
        others, p = others[is_wanted], self.rank
        self.x = x
        self._level_columns = np.flatnonzero(wanted & x.is_indicator)
        self._columns: Ints = np.concatenate([others[self.kept], self._level_columns])  # of the coordinates
        self.kept = np.isin(np.arange(x.shape[1]), self._columns)
        self.rank, self.plain = len(self._columns), False
        transform = np.zeros((self.rank, x.shape[1]))
        transform[:p, others] = self.transform
        transform[np.arange(p, self.rank), self._level_columns] = 1.0
        self.transform = transform
        self.width = self.work().vectors.shape[1]

        has_code = np.append(False, wanted[x.is_indicator])
        self._codes: Ints = (np.cumsum(has_code) * has_code)[x.codes[self.used]]
        self.problem = GroupedCoxProblem(np.empty((self.rank, 0)), *self.built[1:6], self.built, self._codes)

    def _set_against(self, code: int) -> None:
        """Swap a code with 0, so that its coordinate is that of the factor's own reference."""
        if code:
            self._codes[:] = np.select([self._codes == 0, self._codes == code], [code, 0], self._codes)
            self.transform[len(self.built.z) - 1 + code, self._level_columns] = -1.0

    def _by_code(self, by_row: Floats) -> Floats:
        return sums_by(self._codes, by_row, len(self._level_columns) + 1)

    def _events_by_code(self) -> Floats:
        return self._by_code((self.y * self.w)[self.used])

    def _aliased_columns(self) -> Ints:
        """The information has the same null space at all coefficients, so take that at zero."""
        if not self.rank:
            return self._columns
        null = AtRisk(self.events, np.zeros(self.n))
        information = self.information_in(null, np.ones(len(null.sweep.totals)))
        z, expected = self.built.z[:, : self.n], null.expected_events
        squares = np.concatenate([np.einsum("ji,ji,i->j", z, z, expected), self._by_code(expected)[1:]])
        lengths = np.sqrt(np.where(squares > 0, squares, 1))
        information /= lengths
        information /= lengths[:, None]
        order = np.argsort(self._columns)
        return self._columns[order][_aliased(information.take(order, axis=0).take(order, axis=1))]

    @cached_property
    def whole(self) -> PartialLikelihood:
        """With a column for each level."""
        return PartialLikelihood(np.asarray(self.x), self.events, self.offset)

    @cached_property
    def basis(self) -> GroupedMatrix:
        return GroupedMatrix(self.built.z[:, : self.n].T, self._codes, np.arange(self.rank) >= len(self.built.z))

    def along(self, directions: Floats) -> Floats:
        p = len(self.built.z)
        by_code = np.insert(directions[..., p:], 0, 0.0, axis=-1)
        return super().along(directions[..., :p]) + by_code.take(self._codes, axis=-1)

    def to_coefficients(self, directions: Floats) -> Floats:
        return directions @ csr_array(self.transform)

    def information_in(self, at_risk: AtRisk, by_slot: Floats) -> Floats:
        information = np.pad(super().information_in(at_risk, by_slot), (0, len(self._level_columns)))
        means, expected = at_risk.means(self.built.z), at_risk.expected(by_slot)
        add_levels(self.problem, at_risk.sweep, means, by_slot, expected, information)
        return information

    def least_squares(self, target: Floats, v: Floats) -> Floats:
        return self.whole.least_squares(target, v)

    def starts(self) -> Iterator[Floats]:
        """Each level has its ratio of observed to expected events, so one without any is already near its limit."""
        expected = self._by_code(AtRisk(self.events, self.problem.rows[OFFSET, : self.n]).expected_events)
        events = self._events_by_code()
        with np.errstate(all="ignore"):
            log_ratios = np.log(np.where(events > 0, events / expected, _AS_GOOD_AS_NONE))
        theta = np.zeros(self.width)
        theta[len(self.built.z) : self.rank] = log_ratios[1:] - log_ratios[0]
        yield theta

    def levels_without_events(self) -> tuple[Ints, Bools]:
        """Their coordinates, and which of the used rows they have."""
        has_none = self._events_by_code() == 0
        return len(self.built.z) - 1 + np.flatnonzero(has_none), has_none[self._codes]


@find_optimum.register(GroupedPartialLikelihood)
def _find_grouped(
    likelihood: GroupedPartialLikelihood, start: Floats | None = None, near: Floats | None = None
) -> Optimum:
    """A level without events is sure to run off to minus infinity. Any other trouble is left to the whole matrix."""
    optimum = climb_from(likelihood, next(likelihood.starts()))
    infinite, rows = likelihood.levels_without_events()
    vectors = optimum.state.vectors
    is_settled = np.abs(np.delete(vectors[STEP], infinite)).max() < _SETTLED
    if optimum.status == FAILED or not is_settled or vectors[SCALARS, CONDITION] < POORLY_CONDITIONED:
        return find_optimum(likelihood.whole, near=near)
    if not len(infinite):
        return replace(optimum, status=CONVERGED)
    free = 1.0 * (infinite[:, None] == np.arange(likelihood.rank))
    return replace(optimum, status=SEPARATED, separation=Separation(rows, free, -np.eye(len(infinite))))
