"""The course of an imputation's chains, and imputed values beside observed ones."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.plots.canvas import COLOURS, Axes, AxesArray, panels, plain
from covadjust.plots.distributions import kernel_density

_OBSERVED, _IMPUTED = COLOURS[:2]
_ACROSS = 3


class Distribution(NamedTuple):
    """A column's values; or, if it has `levels`, their codes."""

    observed: Any
    imputed: Any  # (sets, missing rows)
    levels: tuple[str, ...]


def _grid(ax: Any, count: int, title: str) -> AxesArray:
    """A panel for each column, each with its own x axis."""
    if ax is not None:
        return panels(ax, (0, 0), columns=count)
    from matplotlib import pyplot

    across = min(count, _ACROSS)
    down = math.ceil(count / across)
    figure = pyplot.figure(figsize=(7.0, 0.8 + 2.2 * down), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontsize="medium")
    axes = np.array([figure.add_subplot(down, across, k + 1) for k in range(count)], dtype=object)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return axes


def traces(means: Mapping[str, Floats], ax: Any = None) -> AxesArray:
    """A panel for each column's (sets, iterations)."""
    from matplotlib.ticker import MaxNLocator

    axes = _grid(ax, len(means), "Mean imputed value, or share of the commonest level; a line for each set")
    for panel, (name, chains) in zip(axes, means.items(), strict=True):
        for k, chain in enumerate(chains):
            panel.plot(np.arange(1, len(chain) + 1), chain, color=COLOURS[k % len(COLOURS)], linewidth=0.7, alpha=0.7)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        panel.set_xlabel("Iteration")
        panel.set_ylabel(plain(name, 22, 2))
    return axes


def _shares(panel: Axes, column: Distribution) -> None:
    def shares(codes: Any) -> Floats:
        return np.bincount(codes[codes >= 0], minlength=len(column.levels)) / len(codes)

    positions = np.arange(len(column.levels))
    panel.bar(positions, shares(column.observed), color=_OBSERVED, alpha=0.5)
    for codes in column.imputed:
        panel.plot(positions, shares(codes), "_", color=_IMPUTED, markersize=12, alpha=0.6)
    is_crowded = sum(map(len, column.levels)) > 20
    panel.set_xticks(positions, [plain(level, 14, 1) for level in column.levels], rotation=90 if is_crowded else 0)
    panel.set_ylabel("Share")


def _curves(panel: Axes, column: Distribution) -> None:
    least = 0.01 * (np.ptp(column.observed) or 1.0)
    for values in column.imputed:
        if (known := values[np.isfinite(values)]).size:
            panel.plot(*kernel_density(known, least), color=_IMPUTED, linewidth=0.6, alpha=0.5)
    panel.plot(*kernel_density(column.observed, least), color=_OBSERVED, linewidth=2)
    panel.set_ylim(0)
    panel.set_ylabel("Density")


def densities(columns: Mapping[str, Distribution], ax: Any = None) -> AxesArray:
    """A panel for each column: densities of a number, and shares of a category."""
    axes = _grid(ax, len(columns), "Observed values (thick, or bars) and each set's imputed values (thin)")
    for panel, (name, column) in zip(axes, columns.items(), strict=True):
        draw = _shares if column.levels else _curves
        draw(panel, column)
        panel.set_xlabel(plain(name, 24, 2))
    return axes
