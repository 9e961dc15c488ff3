"""Curves of survival or risk, above their numbers at risk."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.plots.canvas import COLOURS, Axes, describe, key, panels, plain
from covadjust.plots.intervals import with_level

_LINES = ("-", "--", ":", "-.")
_MOST_STEPS = 2000  # more than a figure can show
_MOST_CURVES = 24
_MOST_BANDS = 6
_ROW_POINTS = 13


def round_times(end: float) -> Floats:
    """From four to nine evenly spaced round times, from 0 up to at most `end`."""
    if end <= 0:
        return np.zeros(2)
    power = 10.0 ** math.floor(math.log10(end / 8))
    step = next(size * power for size in (1, 2, 5, 10) if end / (size * power) <= 8)
    return np.array([float(f"{k * step:.12g}") for k in range(int(end / step + 1e-9) + 1)])


def thinned(times: Floats, kept: Sequence[float]) -> Floats:
    """Some times, or as many evenly spaced ones as a figure can show; and those that must be `kept`."""
    if len(times) > _MOST_STEPS:
        times = np.linspace(0, times.max(), _MOST_STEPS)
    return np.union1d(times, kept)


def _add_numbers_at_risk(ax: Axes, at_risk: pd.DataFrame, colours: dict[str, str]) -> None:
    def write(text: str, x: float, row: int, is_label: bool, colour: str = "0.15") -> None:
        ax.annotate(
            text,
            (x, 0),
            (-24 if is_label else 0, -46 - _ROW_POINTS * row),
            xycoords="axes fraction" if is_label else ("data", "axes fraction"),
            textcoords="offset points",
            ha="right" if is_label else "center",
            color=colour,
            fontsize="small",
            annotation_clip=False,
        )

    ax.set_xticks(at_risk.columns.to_numpy(dtype=float))
    write("At risk", 0, 0, is_label=True)
    for row, (group, counts) in enumerate(at_risk.iterrows(), 1):
        write(plain(group, 24, 1), 0, row, is_label=True, colour=colours[str(group)])
        for time, count in zip(at_risk.columns, counts, strict=True):
            write(f"{count:,.0f}", float(time), row, is_label=False)


def curves(
    table: pd.DataFrame,
    by: str,
    at_risk: pd.DataFrame,
    title: str,
    label: str,
    alpha: float,
    steps: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The `estimate` and its limits over `time`, with a colour for each value of `by` and a line for any `cause`."""
    causes = list(dict.fromkeys(table["cause"])) if "cause" in table else [""]
    count = len(at_risk) * len(causes)
    if count > _MOST_CURVES:
        raise InputError(f"A figure cannot show {count:,} curves; the limit is {_MOST_CURVES}. Merge groups.")
    (ax,) = panels(ax, (7.0, 4.6 + 0.19 * len(at_risk)))
    assert ax is not None
    colours = {str(group): COLOURS[k % len(COLOURS)] for k, group in enumerate(at_risk.index)}
    entries = {}
    for k, (group, colour) in enumerate(colours.items()):
        for j, cause in enumerate(causes):
            own = table[(table[by] == group) & (table["cause"] == cause if cause else True)]
            time, estimate, lower, upper = own[["time", "estimate", "lower", "upper"]].to_numpy(dtype=float).T
            line = _LINES[(j if len(causes) > 1 else k) % len(_LINES)]
            style = {"color": colour, "linestyle": line, "drawstyle": "steps-post" if steps else "default"}
            (entries[f"{group}: {cause}" if cause else group],) = ax.plot(time, estimate, **style)
            if count <= _MOST_BANDS:
                ax.fill_between(time, lower, upper, step="post" if steps else None, color=colour, alpha=0.14, lw=0)
    ax.set_xlim(left=0)
    ax.set_ylim(0, 1.02 if label == "Survival" else None)
    describe(ax, title, "Time", with_level(label, alpha) if count <= _MOST_BANDS else label)
    key(ax, entries.values(), [plain(name, 40, 1) for name in entries], loc="best", fontsize="small")
    _add_numbers_at_risk(ax, at_risk, colours)
    return ax
