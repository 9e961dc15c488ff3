"""A glm of its own for each level of the exposure.

That is the one glm in which the exposure multiplies every column, in a quarter of its time and memory.
"""

from dataclasses import dataclass, replace

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.models.influence import RowInfluence
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.study.units import Units


@dataclass(frozen=True, eq=False)
class FittedArms:
    """`regression` holds the covariates' columns alone. Each of the `fits` is of one level's rows."""

    regression: Regression
    fits: list[FittedRegression]

    @classmethod
    def of(cls, regression: Regression) -> "FittedArms":
        """Fitted to the data."""
        no_columns, no_change = np.empty(0, dtype=np.int64), np.empty((len(regression.y), 0))
        fits = []
        for level in regression.levels:
            as_it_is = replace(level, columns=no_columns, change=no_change, offset_change=0.0)
            arm = replace(regression, weights=regression.weights * level.observed, levels=[as_it_is])
            fits.append(arm.fit(np.ones(len(regression.y))))
        return cls(regression, fits)

    @property
    def separated_rows(self) -> int:
        """In all the arms."""
        return sum(fit.separated_rows for fit in self.fits)

    def refit(self, counts: Floats) -> "FittedArms":
        """To a replicate."""
        return FittedArms(self.regression, [fit.refit(counts) for fit in self.fits])

    def predict(self, level: int) -> Floats:
        """Each row's mean outcome, by that level's model."""
        return self.fits[level].predict(0)

    def can_predict(self, level: int, rows: Bools) -> bool:
        """Whether that level's rows determine those predictions in some rows."""
        return self.fits[level].can_predict(0, rows)

    def mean_influence(self, level: int, shares: Floats, units: Units) -> RowInfluence:
        """As for one regression."""
        return self.fits[level].mean_influence(0, shares, units)
