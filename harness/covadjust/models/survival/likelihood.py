"""The partial likelihood on arrays, with its rows in the order of the kernels' sweep."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import ConvergenceError
from covadjust.kernels.cox.objective import MEANS, CoxProblem
from covadjust.kernels.cox.risk_sets import RiskSets, centred_columns
from covadjust.kernels.linalg import aligned_zeros
from covadjust.kernels.objective import OFFSET, W, Work, Y, work_arrays
from covadjust.models.family import PARTIAL
from covadjust.models.likelihood import Likelihood
from covadjust.models.memory import padded_rows

_PEEK = 32  # rows, which are nearly always enough to show that a column is more than rounding
_MOST_ROUNDING = 1e-5  # as a share of a column of the basis


class Layout(NamedTuple):
    """The risk sets, and what their rows and times stand for."""

    sets: RiskSets
    order: Ints  # the rows that are at risk at some event time, as they join
    time: Ints  # of each event time, as a position among the follow-up's times
    stratum: Ints  # of each event time
    dying: Floats  # the weight of the events at each


@dataclass(frozen=True, eq=False)
class Events:
    """All that a Cox model knows but its columns. Times are positions, as in a `FollowUp`."""

    start: Ints | None
    stop: Ints
    died: Bools
    strata: Ints | None
    w: Floats
    ties: str

    def take(self, rows: Ints) -> "Events":
        """Some rows, which may repeat."""
        start = None if self.start is None else self.start[rows]
        strata = None if self.strata is None else self.strata[rows]
        return replace(self, start=start, stop=self.stop[rows], died=self.died[rows], strata=strata, w=self.w[rows])

    def equals(self, other: "Events") -> bool:
        """Whether both give the same risk sets."""
        return all(np.array_equal(getattr(self, field.name), getattr(other, field.name)) for field in fields(self))

    @cached_property
    def layout(self) -> Layout:
        """Rows of weight zero are left out."""
        last = int(self.stop.max())
        span = last + 2
        # A key rises with the stratum and falls with time, as the sweep goes.
        base = last + span * (np.zeros_like(self.stop) if self.strata is None else self.strata)
        order = np.argsort(2 * (base - self.stop) + self.died)
        order = order[self.w[order] > 0]
        keys, died = (base - self.stop)[order], self.died[order]
        is_last_death = died & (np.diff(keys, append=-1) != 0)
        event_keys = keys[is_last_death]
        if not len(event_keys):
            raise ConvergenceError("No row with a positive weight has an event.")
        entries = np.cumsum(is_last_death) - is_last_death
        exits = np.searchsorted(event_keys, base[order] - (-1 if self.start is None else self.start[order]))
        is_seen = entries < exits
        order, entries, exits, died = order[is_seen], entries[is_seen], exits[is_seen], died[is_seen]

        times = np.arange(len(event_keys))
        joined = _bounds(np.bincount(entries))
        deaths = np.bincount(entries[died])
        dying: Any = np.bincount(entries[died], self.w[order[died]])
        starts_block = np.append(True, np.maximum.accumulate(exits)[joined[1:-1] - 1] <= times[1:])
        block_start = np.maximum.accumulate(times * starts_block)
        leaving = np.flatnonzero(~np.append(starts_block, True)[exits])
        leaving = leaving[np.argsort(exits[leaving], kind="stable")]
        left = _bounds(np.bincount(exits[leaving], minlength=len(times)))

        counts = deaths if self.ties == "efron" else np.ones_like(deaths)
        slots = _bounds(counts)
        time_of_slot = np.repeat(times, counts)
        share = 1 - (np.arange(slots[-1]) - slots[time_of_slot]) / counts[time_of_slot]
        weight = (dying / counts)[time_of_slot]
        sets = RiskSets(joined, joined[1:] - deaths, exits, leaving, left, block_start, slots, weight, share)
        return Layout(sets, order, last - event_keys % span, event_keys // span, dying)


def _bounds(counts: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(counts)])


class PartialLikelihood(Likelihood):
    """Cox's likelihood, with Firth's penalty if `firth`. `used` holds the layout's rows, in its order.

    A column that is constant in every risk set has no information. So columns are centred within each block of linked
    risk sets, which turns just those into zeros, and aliased columns are then found as in any regression.
    """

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
        first_times = np.flatnonzero(np.diff(sets.block_start, prepend=-1))
        self.blocks = np.append(sets.joined[first_times], n)  # the bounds of their rows
        rows = aligned_zeros(3, n)
        rows[Y, :n], rows[W, :n] = self.y[self.used], self.w[self.used]
        if offset is not None:
            rows[OFFSET, :n] = offset[self.used]
        self._centre_and_choose_basis(z, n, rows[W] if metric is None else metric)
        problem: Any = CoxProblem(z[: self.rank], rows, n, PARTIAL.code, PARTIAL.link_code, firth, sets)
        self.problem = problem

    def _centre_and_choose_basis(self, z: Floats, n: int, metric: Floats) -> None:
        """Centring hides how large a column was. So one that differs from others only by rounding is dropped here."""
        columns = np.ascontiguousarray(self.x.T)
        rounding = np.finfo(float).eps * np.abs(self.x[self.used[self.blocks[:-1]]]).max(axis=0)
        dropped: list[int] = []
        while True:
            centred_columns(columns, self.used, self.blocks, z)
            z[dropped] = 0.0
            self._choose_basis(z, n, metric)
            noise = np.abs(self.transform) @ rounding / _MOST_ROUNDING
            is_noise = noise > np.abs(z[: self.rank, :_PEEK]).max(axis=1)
            if is_noise.any():
                is_noise &= noise > np.abs(z[: self.rank]).max(axis=1)
            if not is_noise.any():
                return
            dropped.append(int(np.flatnonzero(self.kept)[np.argmax(is_noise)]))

    def with_columns(self, columns: Sequence[int] | Ints) -> "PartialLikelihood":
        return PartialLikelihood(self.x.T[columns].T, self.events, self.offset, self.firth)

    def with_metric(self, metric: Floats) -> "PartialLikelihood":
        return PartialLikelihood(self.x, self.events, self.offset, self.firth, metric)

    def resampled(self, rows: Ints) -> "PartialLikelihood":
        """A bootstrap replicate. Rows are really repeated, since Efron's method tells two deaths from a heavy one."""
        offset = None if self.offset is None else self.offset[rows]
        return PartialLikelihood(self.x.T.take(rows, axis=1).T, self.events.take(rows), offset, self.firth)

    def work(self) -> Work:
        _, vectors, squares, scratch = work_arrays(self.x.shape[1], self.problem.n)
        return Work(aligned_zeros(MEANS + self.rank, self.problem.n), vectors, squares, scratch)

    def log_scale(self) -> float:
        """What the kernel adds to the log-likelihood: its own constant, and the basis' part in Firth's penalty."""
        sets, dying = self.events.layout.sets, self.events.layout.dying
        least_totals = sets.slot_share * np.repeat(dying, np.diff(sets.slots))
        return super().log_scale() + float(sets.slot_weight @ np.log(least_totals))

    def project(self, target: Floats, v: Floats) -> Floats:
        """The target is centred as the columns were, since a constant in each block changes no risk set."""
        centred = np.empty((1, len(target)))
        centred_columns(np.array([target]), np.arange(len(target)), self.blocks, centred)
        return super().project(centred[0], v)

    def starts(self) -> Iterator[Floats]:
        yield np.zeros(self.width)
