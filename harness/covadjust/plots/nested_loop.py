"""The nested-loop plot of Rücker and Schwarzer (2014): every scenario of a simulation along one axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.plots.canvas import COLOURS, GUIDE, AxesArray, describe, legend, panels, plain

_DASHES = ("-", "--", ":", "-.")
_MOST_LEVELS = 8  # that are spelt out


def _levels(name: str, levels: Sequence[Any]) -> str:
    shown = [f"{level:g}" if isinstance(level, float) else str(level) for level in levels]
    return f"{name}: " + (", ".join(shown) if len(shown) <= _MOST_LEVELS else f"{len(shown):,} values")


def nested_loop(
    factors: pd.DataFrame,
    series: dict[str, tuple[Floats, Floats]],
    title: str,
    label: str,
    target: float | None = None,
    ax: Any = None,
) -> AxesArray:
    """Steps for each series' values, with a band for its margins, above a staircase for each factor.

    `factors` has a row per scenario; its first column is the outermost loop. It returns the two axes.
    """
    coded = [pd.factorize(factors[name], use_na_sentinel=False) for name in factors]
    order = np.lexsort([np.arange(len(factors)), *(codes for codes, _ in reversed(coded))])
    edges = np.arange(len(factors) + 1)
    depth = 0.45 * max(len(coded), 1)
    axes = panels(ax, (9.0, 4.6 + depth + 0.1 * len(series)), rows=2, heights=[3.4, depth])
    entries = {}
    for k, (name, (values, margins)) in enumerate(series.items()):
        colour, dash = COLOURS[k % len(COLOURS)], _DASHES[k // len(COLOURS) % len(_DASHES)]
        middle, margin = (np.append(part[order], part[order[-1]]) for part in (values, margins))
        (entries[name],) = axes[0].step(edges, middle, where="post", color=colour, linestyle=dash, linewidth=1.1)
        axes[0].fill_between(edges, middle - margin, middle + margin, step="post", color=colour, alpha=0.15, lw=0)
    if target is not None:
        axes[0].axhline(target, **GUIDE)
    for k, (name, (codes, levels)) in enumerate(zip(factors, coded, strict=True)):
        heights = 0.45 * codes[order] / max(len(levels) - 1, 1) - k - 1
        axes[1].stairs(heights, edges, baseline=None, color="0.35", linewidth=0.8)
        axes[1].text(0, -k - 0.48, plain(_levels(name, list(levels)), 110, 1), fontsize="small", va="bottom")
    axes[1].set(xlim=(0, len(factors)), ylim=(-max(len(coded), 1) - 0.1, 0), xticks=[], yticks=[])
    axes[1].spines[:].set_visible(False)
    describe(axes[0], title, "", label)
    axes[0].set(xlim=(0, len(factors)), xticks=[])
    describe(axes[1], "", f"{len(factors):,} scenarios")
    legend(axes[1], entries)
    return axes
