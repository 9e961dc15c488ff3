"""How close each kind of quantity must be, and why."""

from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats

_FLOOR = 1e-5  # of the largest value in a quantity; smaller ones are judged against that


@dataclass(frozen=True)
class Tolerance:
    """A bound on the relative error, of the values or of their logarithms."""

    limit: float
    reason: str
    log: bool = False

    def errors(self, reference: Floats, ours: Floats) -> Floats:
        """Zero where both are missing or the same infinity, and infinite where only one is."""
        same = (reference == ours) | (np.isnan(reference) & np.isnan(ours))
        with np.errstate(all="ignore"):
            if self.log:
                reference, ours = np.log(reference), np.log(ours)
            floor = 1.0 if self.log else _FLOOR * np.abs(reference[np.isfinite(reference)]).max(initial=0)
            error = np.abs(ours - reference) / np.maximum(np.abs(reference), floor or _FLOOR)
        return np.where(same, 0.0, np.where(np.isnan(error), np.inf, error))


CONVERGED = Tolerance(1e-8, "both sides iterate until their steps are smaller than this")
P_VALUE = Tolerance(1e-8, "p-values are compared on the log scale, so that tiny ones count", log=True)
DIRECT = Tolerance(1e-10, "no iteration is involved, so only rounding differs")
EXACT = Tolerance(0.0, "counts are whole numbers")

_BY_QUANTITY = {"p": P_VALUE, "matrix": DIRECT, "new_matrix": DIRECT}
_BY_QUANTITY |= dict.fromkeys(["nobs", "df", "df_resid", "rows"], EXACT)


def tolerance_for(quantity: str) -> Tolerance:
    """The tolerance of a quantity, from the last part of its dotted name."""
    return _BY_QUANTITY.get(quantity.rpartition(".")[2], CONVERGED)
