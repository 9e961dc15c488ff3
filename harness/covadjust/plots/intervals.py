"""Forest plots: estimates with their intervals, a row each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError
from covadjust.measures import RATIOS, measure_name
from covadjust.plots.canvas import (
    COLOURS,
    GUIDE,
    MOST_ROWS,
    Axes,
    AxesArray,
    describe,
    largest,
    log_axis,
    panels,
    plain,
    row_pitch,
    with_rows,
)
from covadjust.rounding import confidence_level, interval_text


def _scaled(table: pd.DataFrame, ratio: bool) -> Floats:
    """Estimates, lower and upper limits, on the scale on which the axis is even."""
    values = table[["estimate", "lower", "upper"]].to_numpy(dtype=float).T
    with np.errstate(all="ignore"):
        return np.log(values) if ratio else values


def _span(values: Floats) -> tuple[float, float]:
    """A range that holds no effect and the rows, but for those that say little and would flatten the others."""
    with np.errstate(invalid="ignore"):
        widths = values[2] - values[1]
    finite = widths[np.isfinite(widths)]
    usual = ~(widths > np.fmax(50 * np.median(finite) if finite.any() else 0, 2 * np.abs(values[0])))
    shown = values[:, usual] if usual.any() else values
    shown = np.append(shown[np.isfinite(shown)], 0.0)
    margin = 0.06 * np.ptp(shown) or 1.0
    return shown.min() - margin, shown.max() + margin


def _draw(ax: Axes, values: Floats, span: tuple[float, float], ratio: bool) -> None:
    """An interval that runs past the axis ends in an arrow."""
    span = (max(span[0], -200), min(span[1], 200)) if ratio else span
    back = np.exp if ratio else np.asarray
    rows = np.arange(values.shape[1])
    estimate, lower, upper = back(np.clip(values, *span))
    ax.axvline(back(0.0), **GUIDE)
    ax.hlines(rows, lower, upper, color=COLOURS[0])
    ax.plot(np.where((span[0] <= values[0]) & (values[0] <= span[1]), estimate, np.nan), rows, "o", color=COLOURS[0])
    for beyond, end, arrow in ((values[1] < span[0], span[0], "<"), (values[2] > span[1], span[1], ">")):
        if beyond.any():
            ax.plot(np.full(beyond.sum(), back(end)), rows[beyond], arrow, color=COLOURS[0], clip_on=False)
    ax.set_xlim(*back(span))
    if ratio:
        log_axis(ax)


def _numbers(estimate: float, lower: float, upper: float, decimals: int | None) -> str:
    return "not estimated" if np.isnan(estimate) else interval_text(estimate, lower, upper, decimals)


def _strongest(values: Floats, top: int | None) -> tuple[Ints, str]:
    """The rows furthest from no effect, in widths of their interval, in their own order."""
    with np.errstate(all="ignore"):
        strength = np.nan_to_num(np.abs(values[..., 0, :]) / (values[..., 2, :] - values[..., 1, :]))
    order, cut = largest(np.atleast_2d(strength).max(axis=0), top)
    return np.sort(order), cut.replace("largest", "strongest")


def forest(
    table: pd.DataFrame,
    title: str,
    label: str,
    ratio: bool = False,
    top: int | None = None,
    ax: Axes | None = None,
    decimals: int | None = None,
) -> Axes:
    """The rows of a table with `estimate`, `lower` and `upper`, with those numbers at the right."""
    rows, cut = _strongest(_scaled(table, ratio), top)
    table = table.iloc[rows]
    values = _scaled(table, ratio)
    (ax,) = with_rows(ax, table.index)
    _draw(ax, values, _span(values), ratio)
    for row, (estimate, lower, upper) in enumerate(table[["estimate", "lower", "upper"]].to_numpy(dtype=float)):
        place = {"xycoords": ax.get_yaxis_transform(), "xytext": (8, 0), "textcoords": "offset points"}
        text = _numbers(estimate, lower, upper, decimals)
        ax.annotate(text, (1, row), va="center", fontsize="small", annotation_clip=False, **place)
    return describe(ax, title + cut, label)


class ForestPanel(NamedTuple):
    """The arguments of `forest`, for one measure."""

    table: pd.DataFrame
    label: str
    ratio: bool
    decimals: int


def stacked_forests(parts: list[ForestPanel]) -> AxesArray:
    """Forest plots one above another, each on its own scale."""
    heights = [row_pitch(part.table.index) * (len(part.table) + 0.5) for part in parts]
    axes = panels(None, (8.0, sum(heights) + 0.9 * len(parts)), len(parts), heights=heights, share_x=False)
    axes[0].figure.get_layout_engine().set(h_pad=0.12)
    for ax, part in zip(axes, parts, strict=True):
        forest(part.table, "", part.label, part.ratio, ax=ax, decimals=part.decimals)
    return axes


def forest_panels(
    tables: Mapping[str, pd.DataFrame], title: str, label: str, top: int | None = MOST_ROWS, ax: Any = None
) -> AxesArray:
    """Tables with the same rows, side by side on one scale. It returns an array of axes."""
    values = np.array([_scaled(table, False) for table in tables.values()])
    rows, cut = _strongest(values, top)
    axes = with_rows(ax, next(iter(tables.values())).index[rows], len(tables))
    span = _span(np.hstack(list(values[..., rows])))
    for panel, name, own in zip(axes, tables, values[..., rows], strict=True):
        _draw(panel, own, span, False)
        describe(panel, name, label)
    if ax is None:
        axes[0].figure.suptitle(plain(title + cut, 100), fontsize="medium")
    return axes


def estimators(
    tables: dict[str, pd.DataFrame],
    others: Mapping[str, Any] | None,
    measure: str | None,
    title: str,
    alpha: float,
    ax: Axes | None = None,
    kind: str = "mean",
) -> Axes:
    """One measure (RD, RR or OR; by default the first) from tidy tables, and from `others` that have a `tidy`."""
    if others is not None:
        if not (isinstance(others, Mapping) and all(hasattr(other, "tidy") for other in others.values())):
            raise InputError("others must be results by name, as in others={'TMLE': result}.")
        for name in tables.keys() & others.keys():
            raise InputError(f"others cannot hold '{name}', which is this result's own row. Give it another name.")
        tables = tables | {str(name): other.tidy(alpha) for name, other in others.items()}
    first = next(iter(tables.values()))
    found = {}
    measure = str(first.index[0]).partition(" ")[0] if measure is None else measure
    for name, table in tables.items():
        measures = [str(row).partition(" ")[0] for row in table.index]
        if measure not in measures:
            raise InputError(f"'{name}' has no measure {measure!r}. Choose from {', '.join(dict.fromkeys(measures))}.")
        for row in table.index[[own == measure for own in measures]]:
            found[name + row.removeprefix(measure)] = table.loc[row, ["estimate", "lower", "upper"]]
    return measure_forest(pd.DataFrame(found).T, measure, title, alpha, ax, kind)


def measure_forest(
    table: pd.DataFrame, measure: str, title: str, alpha: float, ax: Axes | None = None, kind: str = "mean"
) -> Axes:
    """Rows that all estimate one measure. `kind` is as for `measure_name`."""
    return forest(table, title, with_level(measure_name(measure, kind).capitalize(), alpha), measure in RATIOS, ax=ax)


def with_level(quantity: str, alpha: float) -> str:
    """An axis label that gives the intervals' level."""
    return f"{quantity}, with {confidence_level(alpha)} limits"
