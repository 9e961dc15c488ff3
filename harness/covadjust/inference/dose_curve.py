"""A dose-response curve: the mean outcome, had everyone had each dose."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.diagnostics.checks import beyond_data_checks
from covadjust.errors import InputError
from covadjust.inference.uncertainty import Uncertainty
from covadjust.results.result import table_of
from covadjust.study.variables import Exposure

MOST_DOSE_DF = 20
_POINTS, _MOST_POINTS = 25, 1_000
_CELLS = 500_000  # rows times doses that are estimated at a time


@dataclass(frozen=True, eq=False)
class DoseCurve:
    """`estimate` repeats an analysis at two or more doses."""

    exposure: Exposure
    estimate: Callable[[list[float]], Uncertainty]

    def _doses(self, given: Sequence[float] | None) -> Floats:
        """By default those that occur, or if they are many, even steps over the middle 95% of the rows."""
        if given is None:
            distinct = np.unique(self.exposure.values)
            low, high = np.quantile(self.exposure.values, [0.025, 0.975])
            return distinct if len(distinct) <= _POINTS else np.unique(np.linspace(low, high, _POINTS))
        doses = np.unique(pd.to_numeric(np.ravel(given), errors="coerce")).astype(float)
        if not (0 < len(doses) <= _MOST_POINTS and np.isfinite(doses).all()):
            raise InputError(f"doses must be 1 to {_MOST_POINTS:,} numbers, such as [0, 10, 20].")
        beyond_data_checks(self.exposure, doses[[0, -1]] if len(doses) > 1 else doses)
        return doses

    def table(self, doses: Sequence[float] | None, alpha: float) -> pd.DataFrame:
        """The mean at each dose, with limits that hold for it alone."""
        points, observed = self._doses(doses), self.exposure.values
        step, rows = max(_CELLS // len(observed), 2), []
        for start in range(0, len(points), step):
            part = points[start : start + step].tolist()
            companion = [observed.min() if part[0] != observed.min() else observed.max()] if len(part) == 1 else []
            with warnings.catch_warnings(action="ignore"):  # the result has given them already
                found = self.estimate(part + companion)
            own = range(len(part))
            rows.append(np.column_stack([found.values[own], found.errors[own], found.limits(own, alpha, None)]))
        columns = dict(zip(("estimate", "se", "lower", "upper"), np.vstack(rows).T, strict=True))
        return table_of(columns, pd.Index(points, name="dose"))
