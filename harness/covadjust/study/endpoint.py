"""`Endpoint`: the event of one cause, by a horizon."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError
from covadjust.formula.syntax import Call, parse
from covadjust.formula.table import Table
from covadjust.study.follow_up import FollowUp, check_horizon
from covadjust.study.terms import as_expression


def is_time_to_event(outcome: Any, table: Table, family: str | None, **timing: Any) -> bool:
    """Whether an outcome is written as Surv(...). The options in `timing` are refused for any other."""
    node = parse(as_expression(outcome, table, "outcome"))
    if isinstance(node, Call) and node.function == "Surv":
        if family is not None:
            raise InputError("family does not apply to a time to an event. Leave it out.")
        return True
    refuse_timing(**timing)
    return False


def refuse_timing(**timing: Any) -> None:
    """For an outcome that has no follow-up."""
    for argument, given in timing.items():
        if given is not None:
            raise InputError(f"{argument} is for a time to an event, such as the outcome Surv(time, died).")


@dataclass(frozen=True, eq=False)
class Endpoint:
    """Every row is at risk from time 0."""

    follow_up: FollowUp
    code: int  # the status of the event of interest
    horizon: float

    @classmethod
    def of(cls, follow_up: FollowUp, cause: Any, horizon: Any) -> "Endpoint":
        """From the user's arguments."""
        horizon = check_horizon(horizon)
        if follow_up.start is not None and follow_up.times[follow_up.start].any():
            raise InputError(
                "An effect at a horizon needs one row for each person, followed from time 0, and these rows start "
                "later. Count time from each person's entry, as in Surv(stop - start, event); or use cox."
            )
        from_zero = replace(follow_up, start=None)
        endpoint = cls(from_zero, follow_up.cause_code(cause), horizon)
        if not endpoint.has_event.any():
            first = follow_up.times[follow_up.stop[follow_up.status == endpoint.code].min()]
            raise InputError(
                f"There are no events by horizon={horizon:g}: the first is at {first:g}. Choose a later one."
            )
        return endpoint

    def take(self, rows: Ints) -> "Endpoint":
        """Some rows, which may repeat."""
        return replace(self, follow_up=self.follow_up.take(rows))

    @cached_property
    def has_ended(self) -> Bools:
        """The rows with an event of any cause by the horizon."""
        return (self.follow_up.status > 0) & (self.follow_up.stop < self.follow_up.count_up_to(self.horizon))

    @cached_property
    def has_event(self) -> Bools:
        """Those of them with the event of interest."""
        return self.has_ended & (self.follow_up.status == self.code)

    @cached_property
    def is_lost(self) -> Bools:
        """The rows that are censored before the horizon."""
        return (self.follow_up.status == 0) & (self.follow_up.stop < self.follow_up.count_before(self.horizon))

    @property
    def cause(self) -> str | None:
        """The event of interest, if others compete with it."""
        return self.follow_up.causes[self.code - 1] if self.follow_up.has_competing_events else None

    def check_arms(self, arms: dict[str, Bools], weights: Floats) -> None:
        """Refuse a horizon that an arm's rows with a positive weight do not reach."""
        for label, rows in arms.items():
            used = np.flatnonzero(rows & (weights > 0))
            if not len(used):
                raise InputError(f"No row that is used has {label}. Compare levels that occur.")
            self.follow_up.take(used).check_reaches(self.horizon, label)

    def note(self) -> str:
        """How the rows' follow-up ended."""
        events, competing = self.has_event.sum(), (self.has_ended & ~self.has_event).sum()
        note = f"By time {self.horizon:g}, {events:,} rows had the event"
        if self.cause is not None:
            note += f" '{self.cause}', {competing:,} had a competing one,"
        return f"{note} and {self.is_lost.sum():,} were censored."
