"""How close each kind of quantity must be, and why."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covadjust.arrays import Floats

_FLOOR = 1e-5  # of the largest value in a quantity; smaller ones are judged against that


def relative_errors(reference: Floats, other: Floats, floor: Any = 0.0) -> Floats:
    """Relative to the reference, or to `floor` where that is larger.

    They are zero where both are missing or the same infinity, and infinite where only one is.
    """
    with np.errstate(all="ignore"):
        errors = np.abs(other - reference) / np.fmax(np.abs(reference), floor)
    same = (reference == other) | (np.isnan(reference) & np.isnan(other))
    return np.where(same, 0.0, np.where(np.isnan(errors), np.inf, errors))


def largest_finite(values: Floats) -> float:
    """In absolute value; 0 if there is none."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


@dataclass(frozen=True)
class Tolerance:
    """A bound on the relative error, of the values or of their logarithms."""

    limit: float
    reason: str
    log: bool = False

    def errors(self, reference: Floats, ours: Floats) -> Floats:
        """Relative to the reference, but small values are judged against the quantity's largest."""
        if not self.log:
            return relative_errors(reference, ours, _FLOOR * (largest_finite(reference) or 1.0))
        with np.errstate(all="ignore"):
            logs = np.log(reference), np.log(ours)
        return np.where((reference < 0) | (ours < 0), np.inf, relative_errors(*logs, 1.0))


CONVERGED = Tolerance(1e-8, "both sides iterate until their steps are smaller than this")
P_VALUE = Tolerance(1e-8, "p-values are compared on the log scale, so that tiny ones count", log=True)
DIRECT = Tolerance(1e-10, "no iteration is involved, so only rounding differs")
EXACT = Tolerance(0.0, "counts are whole numbers")

_BY_QUANTITY = {"p": P_VALUE, "matrix": DIRECT, "new_matrix": DIRECT}
_BY_QUANTITY |= dict.fromkeys(["nobs", "df", "df_resid", "rows"], EXACT)


def tolerance_for(quantity: str) -> Tolerance:
    """The tolerance of a quantity, from the last part of its dotted name."""
    return _BY_QUANTITY.get(quantity.rpartition(".")[2], CONVERGED)
