"""The result of a method that gives posterior draws of an effect."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.effects.contrasts import Contrasts, measures_of
from covadjust.mcmc.sampler import Draws, Sampled, posterior_table
from covadjust.plots.canvas import Axes
from covadjust.plots.intervals import estimators
from covadjust.results.result import Result, Summary
from covadjust.study.study import Study


def effect_draws(study: Study, means: Floats) -> dict[str, Floats]:
    """From the two mean potential outcomes, (chains, draws, 2), to RD and, for risks, log RR and log OR too."""
    contrasts = Contrasts(study.exposure.levels, measures_of("binomial" if study.family == "binomial" else "gaussian"))
    values = contrasts.values(np.moveaxis(means, -1, 0))
    return dict(zip((name.replace(" ", "_") for name in contrasts.quantities[2:]), values[2:], strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class DrawnEffect(Result, Sampled):
    """Effects of an exposure. A ratio's estimate is its geometric posterior mean, and `se` is the ratio's own."""

    title: str
    study: Study
    draws: Draws  # with "mean", "RD" and any of "log_RR", "log_OR" and "log_cOR"
    notes: tuple[str, ...]

    def means(self, alpha: float = 0.05) -> pd.DataFrame:
        """The mean potential outcome (the marginal risk) at each level of the exposure."""
        index = pd.Index(self.study.exposure.levels, name="level")
        return posterior_table(self.draws.values["mean"].reshape(-1, 2), index, alpha)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """Rows RD (a difference of means), and the ratios where they apply, with central credible limits."""
        names = [name for name in ("RD", "log_RR", "log_OR", "log_cOR") if name in self.draws.values]
        index = pd.Index([name.removeprefix("log_") for name in names], dtype=object, name="measure")
        table = posterior_table(np.column_stack([self.draws.values[name].ravel() for name in names]), index, alpha)
        table.iloc[1:, [0, 2, 3]] = np.exp(table.iloc[1:, [0, 2, 3]])
        table.iloc[1:, 1] *= table.iloc[1:, 0]
        return table

    def summary(self, alpha: float = 0.05) -> Summary:
        """`tidy()` with the means and the notes."""
        means = ", ".join(f"{value:.5g} at {level}" for level, value in self.means()["estimate"].items())
        notes = (f"Mean outcome: {means}.", f"Limits are {100 * (1 - alpha):g}% credible limits.")
        return Summary(self.title, self.tidy(alpha), (*notes, *self.notes, *self.study.notes()))

    def plot(
        self,
        measure: str | None = None,
        others: Mapping[str, Result] | None = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of one measure, by default "RD", above that of any `others`, which are results by name."""
        own = {self.title.partition(":")[0]: self.tidy(alpha)}
        return estimators(own, others, measure, f"Effect of {self.study.comparison}", alpha, ax)
