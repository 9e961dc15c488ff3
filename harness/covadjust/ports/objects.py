"""The forms that both sides' variables are brought into. Anything else is a number, text, an array or a table."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats

_GOLDEN_RATIO = (5**0.5 - 1) / 2
# The rows of a signature. The first three do not depend on the rows' order, and only the last involves the outcome.
MEAN, SPREAD, SKEW, BY_POSITION, WITH_OUTCOME = range(5)


def signature(columns: Floats, y: Floats | None = None) -> Floats:
    """Aggregates of each of (n, columns) that tell it from any other column, all in its own units: (5, columns)."""
    n = len(columns)
    if not n:
        return np.zeros((5, columns.shape[1]))
    mean = columns.mean(axis=0)
    centred = columns - mean
    square = centred * centred
    spread = np.sqrt(square.mean(axis=0))
    skew = np.einsum("ij,ij->j", square, centred) / n / np.where(spread > 0, spread**2, 1)
    outcome = np.zeros(n) if y is None else (y - y.mean()) / (y.std() or 1)
    position = np.modf(np.arange(1, n + 1) * _GOLDEN_RATIO)[0] - 0.5
    return np.array([mean, spread, skew, position @ centred / np.sqrt(n), outcome @ centred / n])


def same_signature(a: Floats, b: Floats, rows: Any = slice(None), tolerance: float = 1e-6) -> Any:
    """Whether signatures agree in some of their rows, column by column."""
    return np.all(np.abs(a - b)[rows] <= tolerance * a[SPREAD] + 1e-11 * np.abs(a[MEAN]), axis=0)


@dataclass(frozen=True, eq=False)
class Rows:
    """What a model was fitted to, without rows of weight zero."""

    x: Floats
    y: Floats
    w: Floats
    offset: Floats

    @classmethod
    def of(cls, x: Any, y: Any, w: Any = None, offset: Any = None) -> "Rows":
        """From anything like arrays."""
        x = np.asarray(x, dtype=float)
        y, w, offset = (
            np.zeros(len(x)) + np.ravel(np.asarray(v, dtype=float))
            for v in (y, 1 if w is None else w, 0 if offset is None else offset)
        )
        return cls(x, y, w, offset) if w.all() else cls(x[w > 0], y[w > 0], w[w > 0], offset[w > 0])

    def signatures(self) -> Floats:
        """Of the design's columns, then of the outcome, the weights and the offset."""
        return np.hstack([signature(self.x, self.y), signature(np.column_stack([self.y, self.w, self.offset]), self.y)])


Y, W, OFFSET = -3, -2, -1  # those three columns of a model's signatures


@dataclass(eq=False, repr=False)
class Model:
    """A regression from either language. A replayed one has `signatures` but no `rows`."""

    names: list[str]
    coef: Floats
    se: Floats | None = None
    lower: Floats | None = None  # 95% profile limits, where the fit itself holds them
    upper: Floats | None = None
    settled_se: Floats | None = None  # R's glm's, at its final estimate
    method: str = ""
    family: str = ""
    link: str = ""
    ridge: float = 0.0  # the penalty is ridge / 2 times the sum of squared slopes
    formula: str = ""  # this and the next three are R's
    terms: list[str] = field(default_factory=list)  # of each column
    levels: dict[str, list[str]] = field(default_factory=dict)
    ordered: list[str] = field(default_factory=list)
    nobs: int = 0
    signatures: Floats | None = None
    rows: Rows | None = None
    frames: list[pd.DataFrame] = field(default_factory=list)  # data that it may have come from; never stored
    files: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.rows is not None:
            self.nobs, self.signatures = len(self.rows.y), self.rows.signatures()

    @property
    def params(self) -> pd.Series:
        """The coefficients."""
        return pd.Series(self.coef, self.names, name="estimate")

    @property
    def bse(self) -> pd.Series:
        """Their standard errors."""
        return pd.Series(np.nan if self.se is None else self.se, self.names, name="se")

    def __repr__(self) -> str:
        return f"{self.method or 'model'} {self.formula}\n{pd.concat([self.params, self.bse], axis=1)}"


@dataclass(frozen=True, eq=False)
class Draws:
    """A bootstrap: the estimates, and (replicates, quantities)."""

    estimates: Floats
    draws: Floats


@dataclass(frozen=True, eq=False)
class Aggregates:
    """What a golden file keeps of row-level values: for each column, its missing count and a `signature`."""

    rows: int
    columns: list[str]  # empty where they have no names
    missing: Floats
    signatures: Floats


@dataclass(frozen=True, eq=False)
class WithFaults:
    """A value of ours, and what it would be under each of some named faults of R."""

    value: Any
    faulty: dict[str, Any]


@dataclass(frozen=True)
class Skipped:
    """A variable that cannot be compared."""

    reason: str


class Parts(dict[str, Any]):
    """A result, such as a test, of which the other language may offer only some parts."""


class Variables(dict[str, Any]):
    """A script's top-level variables, in order of first appearance."""

    random: frozenset[str] = frozenset()  # those made while random numbers were drawn
    stopped = ""  # where and why the script stopped, if it did
