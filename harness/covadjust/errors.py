"""The errors and warnings, which each descend from one root; and the checks of arguments that raise them."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import currentframe
from numbers import Integral
from pathlib import Path
from typing import Any


class CovadjustError(Exception):
    """Root of all errors."""


class InputError(CovadjustError, ValueError):
    """Data or an argument cannot be used."""


class FormulaError(InputError):
    """A formula cannot be read, or asks for something unsupported."""


class ConvergenceError(CovadjustError, ArithmeticError):
    """A fit has no answer that can be trusted."""


class RError(CovadjustError):
    """R raised an error, crashed or ran out of time."""


class RUnavailableError(RError):
    """R, or rpy2, could not be started."""


class GoldenError(CovadjustError):
    """A golden file is missing, stale or unreadable."""


class MismatchError(CovadjustError, AssertionError):
    """Python and R disagree."""


class CovadjustWarning(UserWarning):
    """Root of all warnings."""


class SeparationWarning(CovadjustWarning):
    """Some maximum-likelihood estimates are infinite."""


class MultipleMaximaWarning(CovadjustWarning):
    """The penalised likelihood has several local maxima."""


class OverlapWarning(CovadjustWarning):
    """Part of the target population has next to no counterparts in the other arm, or a value lies beyond the data."""


class BalanceWarning(CovadjustWarning):
    """The arms still differ after weighting."""


class MissingRowsWarning(CovadjustWarning):
    """Over a fifth of the rows were left out for missing values."""


class EventCodeWarning(CovadjustWarning):
    """An outcome is coded 1 and 2, either of which may be the event."""


class DoseCodeWarning(CovadjustWarning):
    """An exposure of few whole values, which may be codes, was taken as a dose."""


class RWarning(CovadjustWarning):
    """R raised a warning."""


class Warned(str):
    """A result's note that was also given as a warning."""


_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """What `warn` says meanwhile on this thread, even if the user's filters hide it."""
    warned: list[str] = []
    token = _collectors.set((*_collectors.get(), warned))
    try:
        yield warned
    finally:
        _collectors.reset(token)


_held: ContextVar[dict[str, type[CovadjustWarning]] | None] = ContextVar("held", default=None)


@contextmanager
def holding_warnings() -> Iterator[dict[str, type[CovadjustWarning]]]:
    """Keep back what `warn` says meanwhile on this thread, with its category, so that the caller can say it once."""
    held: dict[str, type[CovadjustWarning]] = {}
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn(message: str, category: type[CovadjustWarning] = CovadjustWarning) -> Warned:
    """Warn at the first frame outside the package, however deep the call. Returns the message as a note."""
    if (held := _held.get()) is not None:
        held[message] = category
        return Warned(message)
    package = str(Path(__file__).parent)
    frame = currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level = level + 1
    for warned in _collectors.get():
        warned.append(message)
    warnings.warn(message, category, stacklevel=level)
    return Warned(message)


def listed(values: Any) -> list[Any]:
    """An argument that is one value or several, as a list."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    shown = [f"'{item}'" for item in items]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, or else lists them."""
    folded = {item.lower(): item for item in known}
    close = difflib.get_close_matches(str(name).lower(), folded, n=1)
    if close:
        return f"Did you mean '{folded[close[0]]}'?"
    return f"Choose from {listing(folded.values(), 12)}." if folded else "There are none."


def check_choice(argument: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value that is not one of the choices."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{argument}={value!r} is not supported. Choose from {listing(choices, 30)}.")


def check_fraction(argument: str, value: float) -> None:
    """Refuse a level that is not strictly between 0 and 1."""
    if not (isinstance(value, int | float) and 0 < value < 1):
        raise InputError(f"{argument} must be a number between 0 and 1, such as 0.05; got {value!r}.")


def check_count(argument: str, value: object, lowest: int = 1, highest: int = 2**40) -> None:
    """Refuse what is not a whole number in a range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        upper = f" to {highest:,}" if highest < 2**40 else " up"
        raise InputError(f"{argument} must be a whole number from {lowest:,}{upper}; got {value!r}.")
