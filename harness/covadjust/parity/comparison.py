"""Compare R's values with Python's, quantity by quantity and name by name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import MismatchError, listing
from covadjust.rbridge.tolerances import Tolerance, tolerance_for
from covadjust.results.result import Result, Summary


@dataclass(frozen=True)
class Check:
    """One quantity's largest error, and where it is."""

    quantity: str
    values: int
    error: float
    tolerance: Tolerance
    detail: str = ""

    @property
    def ok(self) -> bool:
        """Whether the error is within the tolerance."""
        return self.error <= self.tolerance.limit


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """The checks of one result against R's. `ok` says whether there were some and all passed."""

    checks: tuple[Check, ...]
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether Python agrees with R."""
        return bool(self.checks) and all(check.ok for check in self.checks)

    def __bool__(self) -> bool:
        return self.ok

    def failures(self) -> list[str]:
        """A line for each quantity that differs."""
        lines = [f"{check.quantity}: {check.detail}" for check in self.checks if not check.ok]
        return lines if self.checks else ["nothing was compared"]

    def assert_ok(self) -> None:
        """Raise `MismatchError`, an `AssertionError`, unless Python agrees with R."""
        if not self.ok:
            raise MismatchError("\n".join(["Python and R differ.", *self.failures(), *self.notes]))

    def tidy(self) -> pd.DataFrame:
        """One row per quantity."""
        rows = [(check.values, check.error, check.tolerance.limit, check.ok) for check in self.checks]
        index = pd.Index([check.quantity for check in self.checks], name="quantity")
        return pd.DataFrame(rows, index, ["values", "error", "tolerance", "ok"])

    def summary(self) -> Summary:
        """The verdict, the table and what differs."""
        title = "Python agrees with R" if self.ok else "Python and R differ"
        return Summary(title, self.tidy(), (*self.failures(), *self.notes))


def _labels(value: Any) -> list[list[Any] | None]:
    """The names along each axis; None where it has only positions."""
    axes = value.axes if isinstance(value, pd.Series | pd.DataFrame) else []
    return [axis.tolist() if axis.inferred_type == "string" else None for axis in axes]


def _array(value: Any) -> Any:
    array = np.atleast_1d(np.asarray(value))
    if array.dtype.kind in "OU" and any(isinstance(item, str) for item in array.flat):
        return array.astype(object)
    return np.where(pd.isna(array), np.nan, array).astype(float)


def _check(quantity: str, reference: Any, ours: Any, tolerance: Tolerance) -> Check:
    def fails(detail: str) -> Check:
        return Check(quantity, int(np.size(reference)), np.inf, tolerance, detail)

    labels = _labels(reference)
    expected = _array(reference)
    found = _array(ours)
    our_labels = _labels(ours) + [None] * len(labels)
    for axis, (theirs, mine) in enumerate(zip(labels, our_labels, strict=False)):
        if theirs is None or theirs == mine or (mine is None and len(theirs) == 1):
            continue
        if mine is None:
            return fails("R's values have names and Python's have none")
        if sorted(theirs) != sorted(mine) or len(set(theirs)) < len(theirs):
            only_r, only_python = (listing([x for x in a if x not in b]) for a, b in ((theirs, mine), (mine, theirs)))
            return fails(f"the names differ. Only in R: {only_r or 'none'}. Only in Python: {only_python or 'none'}")
        found = found.take([mine.index(name) for name in theirs], axis)
    if expected.shape != found.shape:
        return fails(f"the shape is {expected.shape} in R and {found.shape} in Python")
    if not expected.size:
        return Check(quantity, 0, 0.0, tolerance)
    if object in (expected.dtype, found.dtype):
        errors = np.where(expected == found, 0.0, np.inf)
    else:
        errors = tolerance.errors(expected, found)
    worst = np.unravel_index(np.argmax(errors), errors.shape)
    names = [*labels, *[None] * errors.ndim]
    where = ", ".join(names[axis][k] if names[axis] else str(k + 1) for axis, k in enumerate(worst))  # type: ignore[index]
    detail = f"R has {expected[worst]} and Python {found[worst]}"
    if expected.size > 1:
        detail = f"at [{where}] {detail}"
    return Check(quantity, expected.size, float(errors[worst]), tolerance, detail)


def _walk(path: str, reference: Any, ours: Any, given: Mapping[str, Tolerance]) -> Iterator[Check]:
    tolerance = given.get(path) or given.get(path.rpartition(".")[2]) or tolerance_for(path)
    if isinstance(reference, Mapping) and isinstance(ours, Mapping | pd.DataFrame):
        for name in dict.fromkeys([*reference, *ours]):
            inner = f"{path}.{name}" if path else name
            if name in reference and name in ours:
                yield from _walk(inner, reference[name], ours[name], given)
            else:
                yield Check(inner, 0, np.inf, tolerance, f"only {'R' if name in reference else 'Python'} has it")
    elif isinstance(reference, Mapping) or isinstance(ours, Mapping):
        yield Check(path or "value", 0, np.inf, tolerance, "one side has a list, and the other values")
    else:
        yield _check(path or "value", reference, ours, tolerance)


def compare_values(reference: Any, ours: Any, tolerances: Mapping[str, Tolerance] | None = None) -> Comparison:
    """Compare numbers, arrays, Series, DataFrames, text, and dicts of them. What one side lacks fails."""
    return Comparison(tuple(_walk("", reference, ours, tolerances or {})))
