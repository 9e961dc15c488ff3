"""The risk sets of a Cox model, with their rows in the order of the kernels' sweep."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import ConvergenceError
from covadjust.kernels.cox.risk_sets import RiskSets, Sweep, expected_sums, risk_means, sweep_arrays
from covadjust.results.sums import count_below, sums_by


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
        # A key rises with the stratum and falls with time, as the sweep goes. At one time, the deaths come last.
        base = last if self.strata is None else last + span * self.strata
        keys = base - self.stop
        order = np.argsort(2 * keys + self.died)
        order = order[self.w[order] > 0]
        keys, died = keys[order], self.died[order]
        is_last_death = died.copy()
        is_last_death[:-1] &= keys[1:] != keys[:-1]
        event_keys = keys[is_last_death]
        if not len(event_keys):
            raise ConvergenceError("No row with a positive weight has an event.")
        entries = is_last_death.cumsum() - is_last_death
        starts = -1 if self.start is None else self.start[order]
        exits = count_below(event_keys, keys + self.stop[order] - starts)
        is_seen = entries < exits
        order, entries, exits, died = order[is_seen], entries[is_seen], exits[is_seen], died[is_seen]

        joined = _bounds(np.bincount(entries))
        deaths = np.bincount(entries[died])
        dying = sums_by(entries[died], self.w[order[died]])
        leaving, left, block_start = _departures(joined, exits)
        slots, weight, share = _slots(dying, deaths if self.ties == "efron" else np.ones_like(deaths))
        sets = RiskSets(joined, joined[1:] - deaths, exits, leaving, left, block_start, slots, weight, share)
        strata, falling_times = np.divmod(event_keys, span)
        return Layout(sets, order, last - falling_times, strata, dying)


def _departures(joined: Ints, exits: Ints) -> tuple[Ints, Ints, Ints]:
    """The `leaving`, `left` and `block_start` of the risk sets."""
    times = np.arange(len(joined))  # with one after the last
    starts_block = np.ones(len(joined), dtype=bool)
    starts_block[1:] = np.maximum.accumulate(exits)[joined[1:] - 1] <= times[1:]
    leaving = np.flatnonzero(~starts_block[exits])
    leaving = leaving[exits[leaving].argsort(kind="stable")]
    left = _bounds(np.bincount(exits[leaving], minlength=len(times) - 1))
    return leaving, left, np.maximum.accumulate(times * starts_block)[:-1]


def _slots(dying: Floats, counts: Ints) -> tuple[Ints, Floats, Floats]:
    """The `slots`, `slot_weight` and `slot_share` of the risk sets, for so many slots at each time."""
    slots = _bounds(counts)
    share = (slots[1:].repeat(counts) - np.arange(slots[-1])) / counts.repeat(counts)
    return slots, (dying / counts).repeat(counts), share


def _bounds(counts: Ints) -> Ints:
    bounds = np.zeros(len(counts) + 1, dtype=np.int64)
    counts.cumsum(out=bounds[1:])
    return bounds


class AtRisk:
    """Sums over the risk sets at one linear predictor. Values "by row", as that is, are in the layout's order."""

    def __init__(self, events: Events, eta: Floats) -> None:
        self.layout = events.layout
        self.w = events.w[self.layout.order]
        self.sweep = Sweep(*sweep_arrays(self.layout.sets, self.w, eta))

    def means(self, values: Floats) -> Floats:
        """By slot, the mean among those at risk of each row of some values by row."""
        out = np.empty((len(values), len(self.sweep.totals)))
        risk_means(self.layout.sets, self.sweep, np.ascontiguousarray(values), out)
        return out

    def expected(self, by_slot: Floats) -> Floats:
        """By row, the sum over slots of some values times the row's weighted expected events."""
        out = np.empty(len(self.w))
        expected_sums(self.layout.sets, self.sweep, by_slot, out)
        return out

    @cached_property
    def expected_events(self) -> Floats:
        """By row, times its weight."""
        return self.expected(np.ones(len(self.sweep.totals)))
