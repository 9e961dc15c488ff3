"""Dot plots with a row for each covariate: balance, inclusion probabilities and selection frequencies."""

import numpy as np
import pandas as pd

from covadjust.plots.canvas import COLOURS, GUIDE, MARKERS, MOST_ROWS, Axes, describe, largest, legend, with_rows


def _dots(table: pd.DataFrame, title: str, label: str, top: int | None, ax: Axes | None) -> Axes:
    """A series for each column. Rows are ranked by their largest value, so a cut hides none larger than it shows."""
    values = table.to_numpy(dtype=float)
    order, cut = largest(np.nan_to_num(np.abs(values)).max(axis=1, initial=0), top)
    (ax,) = with_rows(ax, table.index[order])
    rows = np.arange(len(order))
    entries = {}
    for k, name in enumerate(table):
        colour = COLOURS[k % len(COLOURS)]
        style = {"color": colour, "markerfacecolor": "none" if k else colour, "markersize": 7 if k else 5}
        (entries[name],) = ax.plot(values[order, k], rows, MARKERS[k % len(MARKERS)], clip_on=False, **style)
    describe(ax, title + cut, label)
    legend(ax, entries)
    return ax


def love(
    differences: pd.DataFrame, title: str, threshold: float, top: int | None, ax: Axes | None, measure: str
) -> Axes:
    """Standardised mean differences, a column for each set of weights. Infinite ones sit at the axis's end."""
    values = differences.to_numpy(dtype=float)
    end = 1.1 * np.abs(values[np.isfinite(values)]).max(initial=threshold)
    ax = _dots(differences.clip(-end, end), title, measure, top, ax)
    ax.axvline(0, **GUIDE)
    for side in (-threshold, threshold):
        ax.axvline(side, linestyle=":", **GUIDE)
    ax.set_xlim(-end, end)
    return ax


def shares(table: pd.DataFrame, title: str, label: str, top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
    """Probabilities or frequencies, a series for each column."""
    ax = _dots(table, title, label, top, ax)
    ax.set_xlim(-0.03, 1.03)
    return ax


def coverage_strips(table: pd.DataFrame, marks: tuple[float, ...], ax: Axes | None = None) -> Axes:
    """A row of dots for each `estimator`, one for the `coverage` in each design."""
    lowest = 70  # percent; dots below are drawn there
    estimators = dict(list(table.groupby("estimator", sort=False)))
    ax = with_rows(ax, estimators)[0]
    entries = {}
    for row, cells in enumerate(estimators.values()):
        percent = np.maximum(100 * cells["coverage"].to_numpy(), lowest)
        heights = row + 0.6 * (np.arange(len(cells)) * 0.618 % 1 - 0.5)  # evenly scattered
        name, k = ("covadjust", 0) if cells["is_ours"].iloc[0] else ("R's defaults", 1)
        (entries[name],) = ax.plot(percent, heights, MARKERS[k], color=COLOURS[k], ms=3, mew=0, zorder=3)
    ax.axvline(95, **GUIDE)
    for mark in marks:
        ax.axvline(100 * mark, linestyle=":", **GUIDE)
    ticks = [lowest, 80, *(round(100 * mark) for mark in marks), 95, 100]
    ax.set_xticks(ticks, [f"≤{lowest}", *map(str, ticks[1:])])
    describe(ax, "Coverage of 95% intervals, a dot for each design", "Coverage in %")
    legend(ax, entries)
    return ax
