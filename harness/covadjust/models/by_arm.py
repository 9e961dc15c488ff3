"""A glm of its own for each level of the exposure.

That is the one glm in which the exposure multiplies every column, in a quarter of its time and memory.
"""

from dataclasses import dataclass, replace

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.models.influence import RowInfluence
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.study.study import Study
from covadjust.study.units import Units


@dataclass(frozen=True, eq=False)
class FittedArms:
    """`regression` holds the covariates' columns alone. Each of the `fits` is of one level's rows."""

    regression: Regression
    fits: list[FittedRegression]

    @classmethod
    def of(cls, regression: Regression, counts: Floats) -> "FittedArms":
        """With each row counted so many times."""
        no_columns, no_change = np.empty(0, dtype=np.int64), np.empty((len(regression.y), 0))
        fits = []
        for level in regression.levels:
            as_it_is = replace(level, columns=no_columns, change=no_change, offset_change=0.0)
            arm = replace(regression, weights=regression.weights * level.observed, levels=[as_it_is])
            fits.append(arm.fit(counts))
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

    def influence(self, level: int, gradient: Floats) -> Floats:
        """As for one regression."""
        return self.fits[level].influence(0, gradient)

    def jackknife(self, level: int, gradient: Floats, units: Units) -> RowInfluence:
        """As for one regression."""
        return self.fits[level].jackknife(0, gradient, units)


@dataclass(frozen=True, eq=False)
class ArmRegressions:
    """The `Model` that gives `FittedArms`."""

    regression: Regression

    @classmethod
    def of_study(cls, study: Study) -> "ArmRegressions":
        """On the covariates of its outcome."""
        intercept = np.ones((len(study.rows), 1))
        return cls(replace(Regression.of_study(study, intercept), matrix=study.outcome_design.columns))

    def fit(self, counts: Floats) -> FittedArms:
        """With each row counted so many times."""
        return FittedArms.of(self.regression, counts)
