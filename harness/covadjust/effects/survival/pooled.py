"""An effect on a time to an event, pooled over imputed sets."""

from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from covadjust.effects.survival.result import SurvivalEffect
from covadjust.imputation.pooled_effect import PooledEffect, pooled_class
from covadjust.plots.canvas import Axes
from covadjust.results.result import Summary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledSurvivalEffect(PooledEffect):
    """It has the curves of a `SurvivalEffect`, pooled at each time. The numbers at risk are those of the first set."""

    first: SurvivalEffect

    @property
    def horizon(self) -> float:
        """The time at which the risks are compared."""
        return self.first.horizon

    @property
    def cause(self) -> str | None:
        """The event of interest, if others compete with it."""
        return self.first.cause

    def at_risk(self, times: Any = None) -> pd.DataFrame:
        """As for one set."""
        return self.first.at_risk(times)

    def restricted_means(self, alpha: float = 0.05) -> pd.DataFrame:
        """As for one set."""
        return self._row_by_row(methodcaller("restricted_means", alpha), alpha, 0, self.horizon)

    def curves(self, times: Any = None, alpha: float = 0.05, survival: bool = False) -> pd.DataFrame:
        """As for one set."""
        times = np.unique(self.first.curves(times, alpha, survival)["time"])
        return self._row_by_row(methodcaller("curves", times, alpha, survival), alpha, 0, 1)

    def plot_curves(self, alpha: float = 0.05, survival: bool = False, ax: Axes | None = None) -> Axes:
        """The pooled `curves` with their limits, above the numbers at risk."""
        return self.first._plot(self.curves(alpha=alpha, survival=survival), alpha, survival, ax)

    def summary(self, alpha: float = 0.05, method: str | None = None) -> Summary:
        """`tidy()` with the risks and the notes."""
        return self.first._with_risks(super().summary(alpha, method), self.values)


@pooled_class.register
def _of_survival(first: SurvivalEffect) -> type[PooledEffect]:
    return PooledSurvivalEffect
