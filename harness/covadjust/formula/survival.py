"""`Surv` and `strata`, as in R's survival package. Messages are clauses: the evaluator says where they arose."""

import re
from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import FormulaError, listing
from covadjust.formula.levels import in_one_case, is_reversed, oriented
from covadjust.formula.operators import check_lengths
from covadjust.formula.syntax import number_text
from covadjust.formula.values import Factor, Logical, Matrix, Value, as_factor, numbers

_CENSORED = re.compile(r"cens(or|ur|\.?$)", re.IGNORECASE)


@dataclass(frozen=True)
class Surv(Matrix):
    """Columns of the start, if there is one, the stop and the status: 0 for censored, or else a cause from 1 up."""

    causes: tuple[str, ...] = ("event",)
    note: str = ""  # how the codes were read
    censored: str = ""  # the word for it, if the event was text


def _from_levels(event: Factor, name: str) -> tuple[Floats, tuple[str, ...], str]:
    """The first level is censoring, as in R. Text has no order of its own, so there it is the word for an absence."""
    if event.text:
        event = in_one_case(event)
        levels = event.used_levels()
        absences = list(filter(_CENSORED.match, levels)) or [one for one in levels if is_reversed(("event", one))]
        if len(levels) == 2 and (is_reversed(levels) or is_reversed(levels[::-1])):
            absences = [oriented(event, name, "the event").levels[0]]
        if len(absences) != 1:
            raise FormulaError(
                f"'{name}' holds {listing(levels)}, and it is not clear which means censored. Name the event, as in "
                f'{name} == "{"".join(levels[-1:])}", or list censoring first in factor({name}, levels = c(...))'
            )
        event = event.recode((absences[0], *(level for level in levels if level != absences[0])))
    elif later := [level for level in event.levels[1:] if _CENSORED.match(level)]:
        if not _CENSORED.match(event.levels[0]):
            raise FormulaError(
                f"the first level of '{name}' stands for censoring, but it is '{event.levels[0]}', and "
                f"'{later[0]}' comes later. Put that first, as in relevel(factor({name}), \"{later[0]}\")"
            )
        raise FormulaError(f"'{name}' has several levels for censoring, as '{later[0]}'. Merge them into its first")
    elif len(event.levels) == 2:
        oriented(event, name, "the event")  # warns if the order looks reversed
    if len(event.levels) < 2:
        raise FormulaError(
            f"'{name}' has the one level {listing(event.levels)}, which is censoring: there are no events"
        )
    causes = event.levels[1:]
    kind = "the event is" if len(causes) == 1 else "the competing events are"
    note = f"{name} = '{event.levels[0]}' is censored; {kind} {listing(causes)}."
    return np.where(event.codes < 0, np.nan, event.codes), causes, note


def _from_numbers(event: Value, name: str) -> tuple[Floats, tuple[str, ...], str]:
    """0 and 1, or 1 and 2. R turns other codes into missing values, and so drops the censored rows of 0, 1, 2."""
    status = numbers(event)
    if isinstance(event, Logical) or not np.any((status != 0) & (status != 1) & ~np.isnan(status)):
        return status, ("event",), ""
    codes = np.unique(status[~np.isnan(status)]).tolist()
    if set(codes) <= {1, 2}:
        return status - 1, ("event",), f"{name} = 1 is censored and 2 is the event, as R reads those codes."
    raise FormulaError(
        f"'{name}' holds {listing(map(number_text, codes), 5)}, but an event is coded 0 and 1, or 1 and 2. For "
        f"competing events write factor({name}), whose first level is censoring; or name one event, as in "
        f"{name} == {number_text(codes[-1])}"
    )


def _times(value: Value, name: str) -> Floats:
    if isinstance(value, Factor):
        raise FormulaError(f"the time '{name}' holds {listing(value.levels, 3)}. Convert it to numbers first")
    times = numbers(value)
    if np.any(negative := times < 0):
        row = int(np.argmax(negative))
        raise FormulaError(
            f"the time '{name}' is negative in {negative.sum():,} of the rows, first in row {row + 1} "
            f"({times[row]:g}). Mend it, or set it to missing"
        )
    return times


def surv(times: list[tuple[str, Value]], event: tuple[str, Value] | None) -> Surv:
    """From one or two times and the event, each with its name. Without an event every row has one."""
    columns = [_times(value, name) for name, value in times]
    status: Floats = np.ones(1)
    causes: tuple[str, ...] = ("event",)
    note = censored = ""
    if event is not None:
        name, value = event
        status, causes, note = _from_levels(value, name) if isinstance(value, Factor) else _from_numbers(value, name)
        if isinstance(value, Factor) and value.text and np.any(status == 0):
            censored = value.levels[value.codes[np.argmax(status == 0)]]
    check_lengths(*columns, status)
    values = np.array(np.broadcast_arrays(*columns, status)).T
    if len(times) == 2 and np.any(backward := values[:, 1] <= values[:, 0]):
        row = int(np.argmax(backward))
        raise FormulaError(
            f"the stop '{times[1][0]}' is not after the start '{times[0][0]}' in {backward.sum():,} of the rows, first "
            f"in row {row + 1} ({values[row, 0]:g} to {values[row, 1]:g}). Mend those rows, or drop them"
        )
    return Surv(values, ("start", "stop", "status")[-values.shape[1] :], causes, note, censored)


def crossed(variables: list[tuple[str, Value]]) -> Factor:
    """The combinations of some variables that occur, labelled as "sex=1, arm=b". The first varies slowest.

    A variable without a name is labelled by its value alone.
    """
    check_lengths(*(value for _, value in variables))
    codes = np.zeros(1, dtype=np.int64)
    labels: list[tuple[str, ...]] = [()]
    for name, value in variables:
        factor = as_factor(value)
        width = max(len(factor.levels), 1)
        pairs = np.where((codes < 0) | (factor.codes < 0), -1, codes * width + factor.codes)
        distinct, codes = np.unique(pairs, return_inverse=True)
        if distinct[0] < 0:
            distinct, codes = distinct[1:], codes - 1
        prefix = f"{name}=" if name else ""
        labels = [(*labels[pair // width], prefix + factor.levels[pair % width]) for pair in distinct.tolist()]
    return Factor(codes, tuple(", ".join(parts) for parts in labels))
