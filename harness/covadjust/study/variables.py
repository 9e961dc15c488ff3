"""The outcome and the exposure, as numbers of a known kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.errors import EventCodeWarning, InputError, check_choice, listing, warn
from covadjust.formula.conversion import level_text
from covadjust.formula.levels import find_level, in_one_case, oriented
from covadjust.formula.survival import Surv
from covadjust.formula.syntax import number_text, quote
from covadjust.formula.values import Factor, Logical, Value, as_factor, is_missing, numbers, ranges, take
from covadjust.study.follow_up import FollowUp

FAMILIES = ("gaussian", "binomial", "poisson")
TIME_TO_EVENT = "time to event"  # the family that a method asks for if it takes Surv(...)
MOST_LEVELS = 50  # of an exposure


@dataclass(frozen=True, eq=False)
class Variable:
    """A column as numbers. If it has `levels`, a value is its level's position among them."""

    name: str
    values: Floats
    levels: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        """Each level with the variable's name."""
        return [f"{self.name} = {level}" for level in self.levels]


@dataclass(frozen=True, eq=False)
class Outcome(Variable):
    """Continuous ("gaussian"), binary ("binomial", whose second level is the event) or a count ("poisson")."""

    family: str
    notes: tuple[str, ...] = ()  # doubts about its coding
    lost: Bools | None = None  # the rows that lack it, if they are kept. Their values only hold a place.
    person_time: Variable | None = None  # in which each row's events were counted, if the means are rates
    follow_up: FollowUp | None = None  # of a time to an event, whose values mark the rows with any event

    @property
    def known_values(self) -> Floats:
        """Those of the rows that have one."""
        return self.values if self.lost is None else self.values[~self.lost]


@dataclass(frozen=True, eq=False)
class Exposure(Variable):
    """Levels, of which the first is the reference; or, with no levels, a dose."""

    named: int | None = None  # how many of the first levels are compared, if not all

    @property
    def compared(self) -> tuple[str, ...]:
        """The levels whose means are estimated. Rows with any other still belong to the population."""
        return self.levels[: self.named]

    def comparing(self, values: Sequence[Any]) -> "Exposure":
        """With these levels first, as the only ones compared."""
        check_values(values)
        factor = Factor(self.values.astype(np.int64), self.levels)
        first = dict.fromkeys(find_level(factor, level_text(value), self.name) for value in values)
        check_values(list(first))
        factor = factor.recode(tuple(first | dict.fromkeys(self.levels)))
        return replace(self, values=factor.codes.astype(float), levels=factor.levels, named=len(first))

    @property
    def is_dose(self) -> bool:
        """Whether the values are amounts."""
        return not self.levels

    @property
    def indicators(self) -> Floats:
        """Of each level but the first, (levels - 1, rows)."""
        return 1.0 * (self.values == np.arange(1, len(self.levels))[:, None])

    def refuse_more_levels(self, method: str) -> None:
        """Refuse an exposure that has more than two levels."""
        if len(self.levels) > 2:
            raise InputError(
                f"{method} needs an exposure with two levels, and '{self.name}' has {len(self.levels)} levels: "
                f"{listing(self.levels)}. Keep the rows of two; or merge them, as in "
                f"exposure='{quote(self.name)} == \"{self.levels[-1]}\"'; or use standardize, ipw, aipw or tmle."
            )

    def refuse_dose(self, method: str) -> None:
        """Refuse an exposure that is an amount."""
        if self.is_dose:
            split = f"{quote(self.name)} > {np.median(self.values):g}"
            raise InputError(
                f"{method} takes no dose, and '{self.name}' has more than two values. Split it, as in "
                f"exposure='{split}'; make it categories, with factor(); or use standardize, ipw or bac."
            )

    def require_two_levels(self, method: str) -> None:
        """Refuse an exposure that has more than two values."""
        self.refuse_dose(method)
        self.refuse_more_levels(method)


def check_values(values: Sequence[Any]) -> None:
    """Refuse an argument `values` that gives nothing to compare."""
    if np.ndim(values) != 1 or len(set(values)) != len(values) or len(values) < 2:
        raise InputError("values must be two or more different levels, the reference first, as in values=(0, 1).")


def _values_and_levels(name: str, value: Value, role: str) -> tuple[Floats, tuple[str, ...]]:
    """Two distinct values become 0 and 1. More numbers stay as they are, and only an exposure may have more levels."""
    if not isinstance(value, Factor | Logical):
        values = np.array(numbers(value))
        low, high, has_two_values = ranges(values)
        if not np.isfinite(high - low):
            raise InputError(f"The {role} '{name}' has infinite values. Mend them, or set them to missing.")
        if not has_two_values:
            return values, ()
        if low < high:
            return (values == high).astype(float), (number_text(low), number_text(high))
    factor = oriented(in_one_case(as_factor(value)), name, "the event" if role == "outcome" else "exposed")
    levels = factor.levels
    if len(levels) == 1:
        raise InputError(
            f"The {role} '{name}' is {listing(levels)} in every complete row, so there is no effect to estimate."
        )
    if len(levels) > (MOST_LEVELS if role == "exposure" else 2):
        raise InputError(
            f"The {role} '{name}' has {len(levels)} levels: {listing(levels)}. Keep the rows of two, or merge them, "
            f"as in {role}='{quote(name)} == \"{levels[-1]}\"'."
        )
    return factor.codes.astype(float), levels


def filled_in(value: Value) -> Value:
    """With the first known value in the rows that have none, so that their weight of zero times it is zero."""
    is_lost = is_missing(value)
    return take(value, np.where(is_lost, np.argmin(is_lost), np.arange(len(is_lost))))


def read_exposure(name: str, value: Value) -> Exposure:
    """From a column without missing values."""
    return Exposure(name, *_values_and_levels(name, value, "exposure"))


def read_outcome(name: str, value: Value, family: str | None) -> Outcome:
    """By default an outcome is binary if it has two values, and otherwise continuous."""
    if isinstance(value, Surv):
        if family != TIME_TO_EVENT:
            raise InputError(
                f"The outcome '{name}' is a time to an event, which this method cannot take. Use standardize, ipw or "
                "aipw, with a horizon."
            )
        follow_up = FollowUp.of(value, name)
        return Outcome(
            name, (follow_up.status > 0) * 1.0, (), family, (value.note,) if value.note else (), follow_up=follow_up
        )
    values, levels = _values_and_levels(name, value, "outcome")
    holds_numbers = not isinstance(value, Factor | Logical)
    if family is None:
        family = "binomial" if levels else "gaussian"
    check_choice("family", family, FAMILIES)
    if family == "binomial" and not levels:
        raise InputError(f"family='binomial' needs an outcome with two values, and '{name}' has more.")
    if family != "binomial" and holds_numbers:
        values, levels = np.array(numbers(value)), ()
    if family == "poisson" and values.min() < 0:
        raise InputError(f"family='poisson' needs counts, and '{name}' has negative values.")
    notes = []
    if holds_numbers and levels == ("1", "2"):
        note = f"The outcome '{name}' is coded 1 and 2, and either may be the event. 2 was taken."
        notes.append(warn(f"{note} To say which it is, write outcome='{quote(name)} == 1', or == 2.", EventCodeWarning))
    return Outcome(name, values, levels, family, tuple(notes))


def read_person_time(name: str, times: Floats) -> Variable:
    """From a column without missing values."""
    if wrong := np.count_nonzero(~((times > 0) & np.isfinite(times))):
        raise InputError(
            f"The person-time '{name}' must be positive and finite, and in {wrong:,} rows it is not. Pass the time "
            "itself, not its logarithm, and leave out rows without follow-up."
        )
    return Variable(name, times, ())


def read_events(name: str, value: Value, family: str | None, person_time: Variable) -> Outcome:
    """Events in some person-time: a count, or whether there was one."""
    if family not in (None, "poisson"):
        raise InputError(f"With person_time the outcome is a count of events, so family='{family}' does not apply.")
    is_one_or_two = family is None and isinstance(value, np.ndarray) and ranges(value) == (1, 2, True)
    outcome = read_outcome(name, value, None if is_one_or_two else "poisson")
    return replace(outcome, family="poisson", person_time=person_time)


def rates_note(person_time: Variable, events: Floats) -> str:
    """What the means are."""
    return (
        f"Means are rates, so RD is the rate difference and RR the rate ratio. There are {events.sum():,.0f} events "
        f"in {person_time.values.sum():,.6g} units of {person_time.name}."
    )
