"""Histograms and densities: overlap, weights, and the draws of a bootstrap or a posterior."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.plots.canvas import COLOURS, GUIDE, Axes, describe, legend, log_axis, single


def _edges(values: Floats) -> Floats:
    low = values.min()
    high = values.max()
    margin = 0.0
    if high - low <= 1e-9 * abs(high):  # all values are one
        margin = 0.05 * abs(high) or 0.5
    bins = int(np.clip(1.5 * np.sqrt(len(values)), 10, 40))
    return np.linspace(low - margin, high + margin, bins + 1)


def overlap(
    scores: Floats, exposed: Floats, weights: Floats | None, arms: Sequence[str], ax: Axes | None = None
) -> Axes:
    """Each arm's scores, the exposed above the axis and the unexposed below; outlines show them weighted."""
    from matplotlib.ticker import FuncFormatter

    ax = single(ax)
    edges = _edges(scores)
    entries = {}
    outlines = {}
    for arm, side in ((1, 1), (0, -1)):
        own = exposed == arm
        counts = np.histogram(scores[own], edges)[0]
        entries[arms[arm]] = ax.stairs(side * counts / counts.sum(), edges, fill=True, color=COLOURS[arm], alpha=0.55)
        if weights is not None:
            weighted = np.histogram(scores[own], edges, weights=weights[own])[0]
            outlines["after weighting"] = ax.stairs(side * weighted / weighted.sum(), edges, color="0.15")
    ax.axhline(0, **GUIDE)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * abs(share):.3g}%"))
    describe(ax, "Overlap of the arms", "Propensity score", "Share of the arm")
    legend(ax, entries | outlines)
    return ax


def level_overlap(scores: Floats, codes: Floats, arms: Sequence[str], ax: Axes | None = None) -> Axes:
    """Each arm's scores for its rows' least likely level. `scores` are (levels, rows)."""
    least = scores[: len(arms)].min(axis=0)
    by_arm = {name: least[codes == arm] for arm, name in enumerate(arms)}
    return histograms(by_arm, "Overlap of the arms", "A row's least score of any level", count="Rows", ax=ax)


def histograms(
    draws: Mapping[str, Floats],
    title: str,
    label: str,
    marks: Mapping[str, float] | None = None,
    log: bool = False,
    count: str = "Replicates",
    ax: Axes | None = None,
) -> Axes:
    """Sets of values on shared bins, with a line at each of `marks`. With `log`, all are logarithms of ratios."""

    def unlogged(values: Any) -> Floats:
        return np.exp(np.clip(values, -200, 200)) if log else values

    ax = single(ax)
    edges = _edges(np.concatenate(list(draws.values())))
    entries = {}
    for k, (name, values) in enumerate(draws.items()):
        colour = COLOURS[k % len(COLOURS)]
        style = {"fill": True, "facecolor": (colour, 0.35), "edgecolor": colour, "linewidth": 1}
        entries[name] = ax.stairs(np.histogram(values, edges)[0], unlogged(edges), **style)
    for k, (name, value) in enumerate((marks or {}).items()):
        entries[name] = ax.axvline(unlogged(value), color="0.15", linewidth=1.2, linestyle=("-", "--", ":")[k % 3])
    if log:
        log_axis(ax)
    describe(ax, title, label, count)
    legend(ax, entries)
    return ax


def weight_histograms(
    weights: Floats, exposed: Floats, arms: Sequence[str], title: str, ax: Axes | None = None
) -> Axes:
    """Each arm's positive weights over their mean. Both axes are logarithmic, so that one large weight shows."""
    own = {arms[arm]: weights[(exposed == arm) & (weights > 0)] for arm in range(len(arms))}
    relative = {name: np.log(w / w.mean()) for name, w in own.items()}
    ax = histograms(relative, title, "Weight over its arm's mean weight", log=True, count="Rows", ax=ax)
    ax.set_ylim(0.5, 1.3 * ax.get_ylim()[1])
    log_axis(ax, "y")
    return ax


def kernel_density(values: Floats, least_width: float) -> tuple[Floats, Floats]:
    """A grid, and the density on it by a Gaussian kernel with the normal reference bandwidth."""
    width = max(0.9 * values.std() * len(values) ** -0.2, least_width)
    counts, edges = np.histogram(values, 400, (values.min() - 3 * width, values.max() + 3 * width))
    grid = (edges[1:] + edges[:-1]) / 2
    kernel = np.exp(-0.5 * ((grid[:, None] - grid) / width) ** 2) / (width * np.sqrt(2 * np.pi))
    return grid, kernel @ counts / len(values)


def densities(
    samples: Mapping[str, Floats], title: str, label: str, marks: Mapping[str, float], ax: Axes | None = None
) -> Axes:
    """Kernel densities, with a line at each of `marks`."""
    ax = single(ax)
    entries = {}
    everything = np.concatenate([*samples.values(), list(marks.values())])
    least = 0.01 * (np.ptp(everything) or np.abs(everything).max() or 1.0)
    for k, (name, values) in enumerate(samples.items()):
        grid, density = kernel_density(values, least)
        (entries[name],) = ax.plot(grid, density, color=COLOURS[k % len(COLOURS)], linestyle=("-", "--")[k % 2])
    for name, value in marks.items():
        entries[name] = ax.axvline(value, linestyle=":", color="0.15")
    ax.set_ylim(0)
    describe(ax, title, label, "Density")
    legend(ax, entries)
    return ax
