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
    differences: pd.DataFrame, title: str, threshold: float = 0.1, top: int | None = MOST_ROWS, ax: Axes | None = None
) -> Axes:
    """Standardised mean differences, a column for each set of weights. Infinite ones sit at the axis's end."""
    values = differences.to_numpy(dtype=float)
    end = 1.1 * np.abs(values[np.isfinite(values)]).max(initial=threshold)
    ax = _dots(differences.clip(-end, end), title, "Standardised mean difference, exposed less unexposed", top, ax)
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
