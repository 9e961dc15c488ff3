"""`FollowUp`: when each row was at risk, and how that ended."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError, listed, listing, suggestion
from covadjust.formula.conversion import level_text
from covadjust.formula.evaluator import evaluate
from covadjust.formula.special_forms import surv_arguments
from covadjust.formula.survival import Surv
from covadjust.formula.syntax import Call, Name, Node, Operations, deparse
from covadjust.formula.table import Table
from covadjust.formula.values import as_factor, take
from covadjust.results.sums import count_below, sums_between

_ROUNDING = 1e-12
_SAME_TIME = float(np.sqrt(np.finfo(float).eps))


def _distinct_times(values: Floats) -> tuple[Floats, Ints]:
    """The distinct times, and each value's position among them.

    Times that differ only by rounding, as 0.1 + 0.2 and 0.3 do, are one time. The tolerance is that of R's `aeqSurv`,
    except that it shrinks with very small units of time, where R would take all times as tied.
    """
    order = values.argsort()
    rising = values[order]
    gaps = np.full(len(rising), np.inf)
    np.subtract(rising[1:], rising[:-1], out=gaps[1:])
    mean = rising[gaps > 0].mean()
    is_new = gaps > _SAME_TIME * min(max(mean, 1), 1000 * mean)
    positions = np.empty_like(order)
    positions[order] = is_new.cumsum() - 1
    return rising[is_new], positions


@dataclass(frozen=True, eq=False)
class FollowUp:
    """A row is at risk after times[start], and up to and including times[stop]."""

    times: Floats  # distinct and rising
    start: Ints | None  # None if every row is at risk from the outset
    stop: Ints
    status: Ints  # 0 for censored, or else a position among the causes, counted from 1
    causes: tuple[str, ...] = ("event",)

    @classmethod
    def of(cls, response: Any, name: str) -> "FollowUp":
        """From the complete rows of a formula's outcome."""
        if not isinstance(response, Surv):
            raise InputError(f"The outcome '{name}' is not a time to an event. Write Surv(time, event).")
        *columns, status = response.values.T
        if not status.any():
            raise InputError(f"'{name}' has no events: every row used is censored. Check the coding of the event.")
        if not np.isfinite(columns[-1]).all():
            raise InputError(f"'{name}' has infinite times. Give the time at which follow-up ended, as censored.")
        times, positions = _distinct_times(np.concatenate(columns))
        start = positions[: len(status)] if len(columns) == 2 else None
        stop = positions[-len(status) :]
        if start is not None and np.any(start == stop):
            raise InputError(f"In '{name}' some stops are after their starts only by rounding. Drop those rows.")
        return cls(times, start, stop, status.astype(np.int64), response.causes)

    @property
    def has_competing_events(self) -> bool:
        """Whether events of several causes occur."""
        return len(self.causes) > 1 and len(np.flatnonzero(np.bincount(self.status)[1:])) > 1

    def cause_code(self, cause: Any) -> int:
        """The status of the event of interest, which must be named if there are several."""
        if cause is None:
            if self.has_competing_events:
                raise InputError(
                    f"The outcome has the competing events {listing(self.causes)}. Name the one of interest, as in "
                    f"cause='{self.causes[0]}'."
                )
            return int(self.status.max())
        label = level_text(cause)
        if self.causes == ("event",):
            raise InputError("cause chooses among competing events, as in Surv(time, factor(status)). Leave it out.")
        if label not in self.causes:
            raise InputError(f"The outcome has no event '{label}'. {suggestion(label, self.causes)}")
        code = self.causes.index(label) + 1
        if not np.any(self.status == code):
            raise InputError(f"There are no events of the cause '{label}' in the rows used. Choose another.")
        return code

    def take(self, rows: Ints) -> "FollowUp":
        """Some rows."""
        start = None if self.start is None else self.start[rows]
        return replace(self, start=start, stop=self.stop[rows], status=self.status[rows])

    def count_up_to(self, times: Any) -> Ints:
        """How many of the distinct times are at or before each of some others, to rounding."""
        return np.searchsorted(self.times, np.asarray(times) * (1 + _ROUNDING), side="right")

    def count_before(self, times: Any) -> Ints:
        """How many are before each."""
        return np.searchsorted(self.times, np.asarray(times) * (1 - _ROUNDING))

    def at_risk(self, times: Floats, weights: Floats) -> Floats:
        """The total weight of the rows that are at risk at each of some times. At 0, that of those who start there."""
        first = np.zeros_like(self.stop) if self.start is None else self.start + (self.times[self.start] > 0)
        totals = np.append(sums_between(first, self.stop + 1, weights, len(self.times)), 0)
        return totals[self.count_before(times)]

    def survived(self, positions: Ints) -> tuple[Ints, Ints]:
        """Each row is at risk and has no event at the first to the last of some rising positions, less the last."""
        first = np.zeros_like(self.stop) if self.start is None else count_below(positions, self.start + 1)
        return first, count_below(positions, self.stop + (self.status == 0))

    @property
    def end(self) -> float:
        """The last time at which any row is followed."""
        return float(self.times[self.stop.max()])

    def reaches(self, times: Any) -> Bools:
        """Whether some row is followed until each of some times."""
        return np.asarray(times) * (1 - _ROUNDING) <= self.end

    def check_reaches(self, horizon: float, whose: str) -> None:
        """Refuse a horizon of which these rows say nothing."""
        if not self.reaches(horizon):
            raise InputError(
                f"horizon={horizon:g} is beyond the follow-up of {whose}, which ends at {self.end:g}. Choose an "
                "earlier horizon, in the unit of the follow-up time."
            )


def check_horizon(given: Any) -> float:
    """An argument that is one time after 0."""
    if given is None:
        raise InputError("A time to an event needs a horizon, such as horizon=5, in the unit of the follow-up time.")
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 < float(given) < np.inf:
        raise InputError(f"horizon must be one time above 0, in the unit of the follow-up time; got {given!r:.60}.")
    return float(given)


def check_times(argument: str, given: Any) -> Floats:
    """An argument that is one time or several."""
    try:
        times = np.array(listed(given), dtype=float)
    except (TypeError, ValueError):
        times = np.array([np.nan])
    if times.ndim != 1 or not times.size or not np.all((times >= 0) & (times < np.inf)):
        raise InputError(f"{argument} must be in the unit of the follow-up time, and not negative; got {given!r:.60}.")
    return times


def merged_codes(response: Node, table: Table, rows: Ints) -> str:
    """Words for an event such as status == 2, if it takes several other codes as censored; otherwise nothing.

    Some of those codes are usually competing events.
    """
    if not (isinstance(response, Call) and response.function == "Surv"):
        return ""
    event = column = surv_arguments(response)[1]
    while isinstance(column, Call) and column.function in ("(", "I", "as.numeric", "as.integer") and column.args:
        column = column.args[0]
    if not (event and isinstance(column, Operations) and column.operators in (("==",), ("%in%",))):
        return ""
    name = column.operands[0]
    if not isinstance(name, Name):
        return ""
    is_censored = as_factor(evaluate(column, table, {})).codes[rows] == 0
    codes = as_factor(take(table[name.name], rows[is_censored])).used_levels()
    if len(codes) < 2:
        return ""
    return (
        f"{deparse(event)} takes all of {listing(codes)} as censored. If one of them is a competing event, such as "
        f"death from another cause, one minus survival is no risk: write factor({deparse(name)}) as the event, with "
        "censoring as its first level."
    )
