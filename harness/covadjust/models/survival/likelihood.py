"""The partial likelihood on arrays."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError
from covadjust.formula.grouped import Columns, GroupedMatrix, grouped, some_columns
from covadjust.kernels.cox.objective import MEANS, CoxProblem
from covadjust.kernels.cox.risk_sets import centred_columns
from covadjust.kernels.linalg import CHUNK, aligned_zeros, gram
from covadjust.kernels.maxima import maximise
from covadjust.kernels.newton import FOR_VALUE
from covadjust.kernels.objective import HESSIAN_ROOT, OFFSET, SCALARS, SPARE, W, Work, Y
from covadjust.models.family import PARTIAL
from covadjust.models.likelihood import Likelihood
from covadjust.models.memory import padded_rows, padded_zeros
from covadjust.models.survival.events import AtRisk, Events

MOST_LEVELS = 10_000  # the information has their square in cells
_PEEK = 32  # rows, which are nearly always enough to show that a column is more than rounding
_MOST_ROUNDING = 1e-5  # as a share of a column of the basis


class PartialLikelihood(Likelihood):
    """Cox's likelihood, with Firth's penalty if `firth`. `used` holds the layout's rows, in its order.

    A column that is constant in every risk set has no information. So columns are centred within each block of linked
    risk sets, which turns just those into zeros, and aliased columns are then found as in any regression.
    """

    x: Columns  # type: ignore[assignment]
    used: Ints

    def __init__(
        self, x: Floats, events: Events, offset: Floats | None = None, firth: bool = False, metric: Floats | None = None
    ) -> None:
        self.x = x
        self.y = events.died.astype(float)
        self.w = events.w
        self.offset = offset
        self.family = PARTIAL
        self.firth = firth
        self.events = events
        sets, self.used = events.layout.sets, events.layout.order
        n = len(self.used)
        z = padded_rows(x.shape[1], n)
        first_times = np.flatnonzero(sets.block_start == np.arange(len(sets.block_start)))
        self.blocks = np.append(sets.joined[first_times], n)  # the bounds of their rows
        rows = padded_zeros(3, n)
        rows[Y, :n], rows[W, :n] = self.y[self.used], self.w[self.used]
        if offset is not None:
            rows[OFFSET, :n] = offset[self.used]
        self._centre_and_choose_basis(x, z, n, rows[W] if metric is None else metric)
        # The problem of the columns that are built, which are all but those of a large factor.
        self.built = CoxProblem(z[: self.rank], rows, n, PARTIAL.code, PARTIAL.link_code, firth, sets)
        self.problem: Any = self.built

    def _centre_and_choose_basis(self, x: Floats, z: Floats, n: int, metric: Floats) -> None:
        """Centring hides how large a column was. So one that differs from others only by rounding is dropped here."""
        columns = np.ascontiguousarray(x.T)
        rounding = np.finfo(float).eps * np.abs(x[self.used[self.blocks[:-1]]]).max(axis=0)
        dropped: list[int] = []
        while True:
            self._shares = centred_columns(columns, self.used, self.blocks, z)
            z[dropped] = 0.0
            self._choose_basis(z, n, metric)
            noise = np.abs(self.transform) @ rounding / _MOST_ROUNDING
            suspects = np.flatnonzero(noise > np.abs(z[: self.rank, : n : n // _PEEK + 1]).max(axis=1))
            first = next((j for j in suspects if noise[j] > np.abs(z[j]).max()), None)
            if first is None:
                return
            dropped.append(int(np.flatnonzero(self.kept)[first]))

    @property
    def basis(self) -> Columns:
        """(used rows, rank)."""
        return self.built.z[:, : self.n].T

    def along(self, directions: Floats) -> Floats:
        """How one or more directions in the basis move the linear predictor of each used row."""
        return directions @ self.built.z[:, : self.n]

    def to_coefficients(self, directions: Floats) -> Floats:
        """Rows in the basis, as rows of coefficients."""
        return directions @ self.transform

    def information_in(self, at_risk: AtRisk, by_slot: Floats) -> Floats:
        """In the basis, with each slot's part multiplied by a value."""
        z, p = self.built.z, len(self.built.z)
        means = at_risk.means(z)
        second_moments = gram(z, self.padded(at_risk.expected(by_slot)))[:p, :p]
        return second_moments - (means * (by_slot * self.built.sets.slot_weight)) @ means.T

    def padded(self, values: Floats) -> Floats:
        out = np.zeros(self.built.z.shape[1])
        out[: self.n] = values
        return out

    def with_columns(self, columns: Sequence[int] | Ints) -> "PartialLikelihood":
        return partial_likelihood(some_columns(self.x, columns), self.events, self.offset, self.firth)

    def with_metric(self, metric: Floats) -> "PartialLikelihood":
        return PartialLikelihood(np.asarray(self.x), self.events, self.offset, self.firth, metric)

    def resampled(self, rows: Ints) -> "PartialLikelihood":
        """A bootstrap replicate. Rows are really repeated, since Efron's method tells two deaths from a heavy one."""
        offset = None if self.offset is None else self.offset[rows]
        return partial_likelihood(some_rows(self.x, rows), self.events.take(rows), offset, self.firth)

    def work(self) -> Work:
        """As `work_arrays` gives, but what a fit never touches takes no memory."""
        n, p = self.n, self.x.shape[1]
        squares = padded_zeros((HESSIAN_ROOT + 1) * (p + 3), p + 2).reshape(HESSIAN_ROOT + 1, p + 3, -1)
        scratch = padded_zeros(MEANS + len(self.built.z), max(len(self.built.sets.slot_weight), min(n, CHUNK)))
        return Work(padded_zeros(SPARE + 1, n), aligned_zeros(SCALARS + 1, p + 2), squares, scratch)

    def log_scale(self) -> float:
        """What the kernel adds to the log-likelihood: its own constant, and the basis' part in Firth's penalty."""
        sets, dying = self.events.layout.sets, self.events.layout.dying
        least_totals = sets.slot_share * np.repeat(dying, np.diff(sets.slots))
        return super().log_scale() + float(sets.slot_weight @ np.log(least_totals))

    def centred(self, by_row: Floats) -> Floats:
        """As the columns were. The used rows run along the last axis."""
        centres = np.add.reduceat(by_row * self._shares, self.blocks[:-1], axis=-1)
        return by_row - np.repeat(centres, np.diff(self.blocks), axis=-1)

    def project(self, target: Floats, v: Floats) -> Floats:
        """The target is centred first, since a constant in each block changes no risk set."""
        return super().project(self.centred(target), v)

    def starts(self) -> Iterator[Floats]:
        """Zero; and then Firth's estimate, since its penalty keeps a step from throwing a rare level too far out."""
        yield np.zeros(self.width)
        if not self.firth:
            theta, free = np.zeros(self.width), np.empty((0, self.width))
            maximise(self.built._replace(firth=True), self.work(), theta, free, FOR_VALUE, -np.inf, False)
            yield theta


def some_rows(x: Columns, rows: Ints) -> Columns:
    """x[rows], stored column by column."""
    return x[rows] if isinstance(x, GroupedMatrix) else x.T.take(rows, axis=1).T


def partial_likelihood(
    x: Columns, events: Events, offset: Floats | None = None, firth: bool = False
) -> PartialLikelihood:
    """A `PartialLikelihood`, which is a grouped one if `x` holds a large factor and there is no penalty."""
    if x.shape[1] > MOST_LEVELS:
        raise InputError(
            f"The Cox model would have {x.shape[1]:,} coefficients, and the limit is {MOST_LEVELS:,}. "
            "Put its largest factor in strata(), or merge levels."
        )
    if not firth and isinstance(x := grouped(x), GroupedMatrix):
        from covadjust.models.survival.levels import GroupedPartialLikelihood  # it loads SciPy's LAPACK

        return GroupedPartialLikelihood(x, events, offset)
    return PartialLikelihood(np.asarray(x), events, offset, firth)
