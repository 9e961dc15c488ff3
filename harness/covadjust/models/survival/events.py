"""The risk sets of a Cox model, with their rows in the order of the kernels' sweep."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import ConvergenceError
from covadjust.kernels.cox.risk_sets import RiskSets, Sweep, expected_sums, risk_means, sweep_arrays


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
