"""The outcome and the exposure, as numbers of a known kind."""

from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.errors import EventCodeWarning, InputError, check_choice, listing, warn
from covadjust.formula.levels import in_one_case, oriented
from covadjust.formula.syntax import number_text, quote
from covadjust.formula.values import Factor, Logical, Value, as_factor, is_missing, numbers, ranges, take

FAMILIES = ("gaussian", "binomial", "poisson")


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

    @property
    def known_values(self) -> Floats:
        """Those of the rows that have one."""
        return self.values if self.lost is None else self.values[~self.lost]


@dataclass(frozen=True, eq=False)
class Exposure(Variable):
    """Levels, of which the first is the reference; or, with no levels, a dose."""

    @property
    def is_dose(self) -> bool:
        """Whether the values are amounts."""
        return not self.levels

    def require_two_levels(self, method: str) -> None:
        """Refuse an exposure that has more than two values."""
        if self.is_dose:
            split = f"{quote(self.name)} > {np.median(self.values):g}"
            raise InputError(
                f"{method} needs an exposure with two values, and '{self.name}' has more. Split it, as in "
                f"exposure='{split}', or use bac or standardize."
            )


def _values_and_levels(name: str, value: Value, role: str) -> tuple[Floats, tuple[str, ...]]:
    """Two distinct values become 0 and 1. More numbers stay as they are, and more levels are refused."""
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
    if len(levels) > 2:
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
