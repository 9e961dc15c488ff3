"""The forms that both sides' results are brought into. Anything else is a number, text, an array or a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.ports.signatures import signature

MOST_KEPT = 50  # results of one place in R that are kept whole. All of them count in its tally
Y, W, OFFSET = -3, -2, -1  # the last columns of a model's signatures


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

        def column(values: Any, default: float) -> Floats:
            given = np.asarray(default if values is None else values, dtype=float)
            return np.zeros(len(x)) + given.ravel()

        rows = cls(x, column(y, 0), column(w, 1), column(offset, 0))
        return rows if rows.w.all() else rows.subset(rows.w > 0)

    def subset(self, kept: Any) -> "Rows":
        """Some of the rows."""
        return Rows(self.x[kept], self.y[kept], self.w[kept], self.offset[kept])

    def signatures(self) -> Floats:
        """Of the design's columns, then of the outcome, the weights and the offset."""
        others = np.column_stack([self.y, self.w, self.offset])
        return np.hstack([signature(self.x, self.y), signature(others, self.y)])


@dataclass(frozen=True, eq=False)
class Variant:
    """Another way to make a Python result. If `remake(R's record)` gives R's numbers, `cause` is confirmed.

    `remake` may also give a dict of results, by the options that make each.
    """

    cause: str
    change: str  # completes "It gives R's values ..."
    remake: Callable[[Any], Any]


@dataclass(eq=False, repr=False)
class FitRecord:
    """A regression from either language, or a table of estimates. A replayed one has `signatures` but no `rows`."""

    names: list[str]
    coef: Floats
    se: Floats | None = None
    lower: Floats | None = None  # 95% profile limits, where the fit itself holds them
    upper: Floats | None = None
    settled_se: Floats | None = None  # of R's glm, at its final estimate
    method: str = ""  # such as glm, firth, gee, cox, mixed, or estimates for a table; empty if unknown
    family: str = ""
    link: str = ""
    ridge: float = 0.0  # the penalty is ridge / 2 times the sum of squared slopes
    options: dict[str, Any] = field(default_factory=dict)  # such as the rule for ties
    nuisance: Floats | None = None  # variances of random effects, or a negative binomial's dispersion
    loglik: float | None = None
    df: float | None = None  # of the t distribution of its tests and limits, where that is known; inf for the normal
    formula: str = ""
    terms: list[str] = field(default_factory=list)  # of each column. This and the next two are R's
    levels: dict[str, list[str]] = field(default_factory=dict)
    ordered: list[str] = field(default_factory=list)
    nobs: int = 0
    known_signatures: Floats | None = None
    rows: Rows | None = None
    frames: list[pd.DataFrame] = field(default_factory=list)  # data that it may have come from; never stored
    files: list[Path] = field(default_factory=list)
    variants: list[Variant] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.rows is not None:
            self.nobs = len(self.rows.y)

    @property
    def signatures(self) -> Floats | None:
        """See `Rows.signatures`."""
        if self.known_signatures is None and self.rows is not None:
            self.known_signatures = self.rows.signatures()
        return self.known_signatures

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


@dataclass(eq=False)
class HypothesisTest:
    """A test. Python's adapters fill only the parts that mean what R's do."""

    name: str
    p: float
    statistic: float | None = None
    df: Floats | None = None
    estimate: Floats | None = None
    rounded: bool = False  # to three digits
    resolution: float = 0.0  # p-values that are nearer than this cannot be told apart
    samples: list[Any] = field(default_factory=list)  # R's; never stored
    variants: list[Variant] = field(default_factory=list)


@dataclass(eq=False)
class CurveRecord:
    """A survival curve. `steps` has the time, survival, number at risk and events at each time with an event."""

    label: str
    steps: "pd.DataFrame | Aggregates"
    subjects: float  # at risk at the first event
    events: float
    scale: str = ""  # of its limits, if it holds any: "log", "log-log" and so on

    @classmethod
    def of(cls, label: str, time: Any, survival: Any, at_risk: Any, events: Any, scale: str = "") -> "CurveRecord":
        """From vectors, which may also cover times with no event."""
        columns = {"time": time, "survival": survival, "at_risk": at_risk, "events": events}
        steps = pd.DataFrame({name: np.atleast_1d(np.asarray(values, dtype=float)) for name, values in columns.items()})
        steps = steps[steps.events > 0].reset_index(drop=True)
        return cls(label, steps, float(steps.at_risk.to_numpy().max(initial=0)), float(steps.events.sum()), scale)


@dataclass(frozen=True, eq=False)
class BootstrapRecord:
    """A bootstrap: the estimates, and (replicates, quantities)."""

    estimates: Floats
    draws: Floats


class Several(list[Any]):
    """One result with several parts, such as the tests of an analysis of variance or the curves of some groups."""


class Parts(dict[str, Any]):
    """A value of which the other language may offer only some parts."""


@dataclass(frozen=True, eq=False)
class Aggregates:
    """What a golden file keeps of row-level values: for each column, its missing count and a `signature`."""

    rows: int
    columns: list[str]  # empty where they have no names
    missing: Floats
    signatures: Floats
    key: bytes | None = None  # under which text was hashed. Version 1 had none, and it is never stored


@dataclass(frozen=True)
class Skipped:
    """A value that cannot be compared."""

    reason: str


COMPARED_ELSEWHERE = Skipped("it is compared where it was made")
MORE_PRINTED = Skipped("it prints more values than are kept")
NOT_STORED = Skipped("it is not stored, as it may show subjects' values. Compare live, or [[store]] it")


@dataclass(frozen=True)
class Reference:
    """Stands in a variable for a result that was captured when it was made."""

    key: str


RESULTS = (FitRecord, HypothesisTest, CurveRecord, BootstrapRecord, Several)


def parts_of(result: Any) -> list[Any]:
    """A result's parts, or itself alone."""
    return list(result) if isinstance(result, Several) else [result]


def results_in(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The results in a converted value, each with the way to it in R's notation."""
    if isinstance(value, RESULTS):
        yield path, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from results_in(item, f"{path}${name}")
    elif isinstance(value, list):
        for position, item in enumerate(value, 1):
            yield from results_in(item, f"{path}[[{position}]]")


def fingerprint(result: Any) -> float:
    """One number that moves with every estimate or p-value of a result, in whatever order they stand."""
    total = 0.0
    for part in parts_of(result):
        if isinstance(part, FitRecord):
            total += np.nansum(np.arcsinh(part.coef))
        elif isinstance(part, HypothesisTest):
            total += np.nansum(np.arcsinh(np.log(part.p + 1e-300)))
        elif isinstance(part, CurveRecord) and isinstance(part.steps, pd.DataFrame):
            total += np.arcsinh(part.steps.survival).sum()
    return float(total)


def tally_of(results: list[Any]) -> Floats:
    """Their count, and the sum of their fingerprints and of those squared."""
    values = np.array([fingerprint(result) for result in results])
    return np.array([len(values), values.sum(), values @ values])


def errors_total(results: list[Any]) -> float:
    """The sum of the logarithms of all their standard errors; NaN if some have none."""
    models = [part for result in results for part in parts_of(result) if isinstance(part, FitRecord)]
    if any(model.se is None for model in models):
        return np.nan
    errors = np.concatenate([np.ones(1), *(model.se for model in models if model.se is not None)])
    return float(np.log(errors[errors > 0]).sum())


@dataclass(eq=False)
class Capture:
    """What one place in a script made: once, or many times in a loop."""

    role: str  # "result", "written", "printed", or for `check` an "aside" such as a prediction
    place: str
    code: str = ""  # the call, or the file's name
    values: list[Any] = field(default_factory=list)  # the first few
    names: list[str] = field(default_factory=list)  # the variables that held one of them, such as fits$A
    tally: Floats = field(default_factory=lambda: np.zeros(3))  # `tally_of` all of them
    errors: float | None = None  # `errors_total`, where a golden file has the tally in place of the values
    random: bool = False  # random numbers were drawn in its statement
    shown: bool = False  # a result that was also printed
    specifications: list[Any] = field(default_factory=list)  # how to make each value again; never stored

    @property
    def count(self) -> int:
        """How many it made."""
        return max(int(self.tally[0]), len(self.values))

    @property
    def label(self) -> str:
        """The variable that held it, or else its code."""
        if self.names:
            return self.names[0].replace("[[", "$").partition("$")[0]
        return self.code if len(self.code) <= 60 else f"{self.code[:57]}..."


@dataclass(frozen=True)
class Statement:
    """One at the top level of an R script."""

    number: int
    place: str
    lines: list[str]
    uses: set[str]
    changes: set[str]
    is_compound: bool  # whether it has fits in a loop, a block or a function


class Variables(dict[str, Any]):
    """A script's top-level variables, in order of first appearance, and all else that was captured."""

    def __init__(self, *given: Any, **named: Any) -> None:
        super().__init__(*given, **named)
        self.captures: list[Capture] = []
        self.places: dict[str, str] = {}  # where each variable was last assigned
        self.random: set[str] = set()  # those made while random numbers were drawn
        self.read: set[str] = set()  # those made while a file was read
        self.files: list[Path] = []  # that the script read
        self.versions: dict[str, str] = {}  # of the language and the packages
        self.statements: list[Statement] = []
        self.stopped = ""  # where and why the script stopped, if it did

    def captured(self, role: str) -> list[Capture]:
        """The captures of one role."""
        return [capture for capture in self.captures if capture.role == role]

    def capture_variables(self) -> "Variables":
        """Count each result in a variable as made there, unless it was captured already."""
        known = {id(value): capture for capture in self.captures for value in capture.values}
        for name, value in self.items():
            fresh = Capture("result", self.places.get(name, ""), random=name in self.random)
            for path, result in results_in(value):
                capture = known.setdefault(id(result), fresh)
                if capture is fresh:
                    fresh.values.append(result)
                if name + path not in capture.names:
                    capture.names.append(name + path)
            if fresh.values:
                fresh.tally = tally_of(fresh.values)
                self.captures.append(fresh)
        return self
