"""`DesignCoverage`: how often each default's interval covers, over the designs that were drawn at random."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from covadjust.plots.canvas import Axes
from covadjust.plots.dots import coverage_strips
from covadjust.results.result import Result, Summary
from covadjust.simulation.studies.defaults import CANDIDATES
from covadjust.simulation.studies.random_designs import draw_design

USUAL, LEAST = 0.92, 0.88  # the coverage wanted in nearly every design, and in every one

MEASURES = ("estimator", "design", "reps", "failed", "intervals", "coverage", "width", "bias", "rmse")


def _is_clearly_under(cells: pd.DataFrame, level: float) -> pd.Series:
    """By more than two Monte Carlo errors of a run that has exactly that coverage."""
    return cells["coverage"] < level - 2 * np.sqrt(level * (1 - level) / cells["intervals"])


@dataclass(frozen=True, eq=False, repr=False)
class DesignCoverage(Result):
    """A run of the study "random-designs"."""

    _table: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """A row for each estimator and each design that meets its assumptions. Errors are from the true effect."""
        designs = {number: draw_design(number) for number in self._table["design"].unique().tolist()}
        pairs = zip(self._table["estimator"], self._table["design"], strict=True)
        holds = [CANDIDATES[name].holds_in(designs[number]) for name, number in pairs]
        order = {name: place for place, name in enumerate(CANDIDATES)}
        table = self._table.loc[holds, list(MEASURES)]
        return table.sort_values("estimator", key=lambda names: names.map(order), kind="stable", ignore_index=True)

    def summary(self) -> Summary:
        """For each estimator, over the designs in which its assumptions hold."""
        rows = {}
        for name, cells in self.tidy().groupby("estimator", sort=False):
            runs = cells["reps"] + cells["failed"]
            rows[name] = {
                "designs": len(cells),
                "data sets": int(runs.max()),
                "mean": f"{cells['coverage'].mean():.1%}",
                "lowest": f"{cells['coverage'].min():.1%}",
                "under 92%": int((cells["coverage"] < USUAL).sum()),
                "clearly under 92%": int(_is_clearly_under(cells, USUAL).sum()),
                "clearly under 88%": int(_is_clearly_under(cells, LEAST).sum()),
                "width": f"{(cells['width'] / (2 * 1.96 * cells['rmse'])).median():.2f}",
                "no interval": f"{1 - cells['intervals'].sum() / runs.sum():.2%}",
            }
        notes = (
            "Each row counts the designs in which its assumptions hold. Clearly is by over two Monte Carlo errors.",
            "width is the mean width over 3.92 root mean squared errors, in the median design.",
        )
        table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="estimator"))
        return Summary("Coverage of 95% intervals on designs drawn at random", table, notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """A dot for each estimator and design."""
        table = self.tidy()
        table["is_ours"] = [CANDIDATES[name].is_ours for name in table["estimator"]]
        return coverage_strips(table, (USUAL, LEAST), ax)
