"""Axes, colours and labels that all figures share."""

import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any
AxesArray: TypeAlias = NDArray[np.object_]

# Okabe and Ito's colours, which readers with colour blindness can tell apart. Series differ in shape too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P")
GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.8, "zorder": 1}
MOST_ROWS = 40
_WIDTH, _HEIGHT, _TALLEST = 7.0, 4.2, 300.0  # inches
_LABEL_WIDTH = 40  # characters


def plain(text: object, width: int = 70, lines: int = 3) -> str:
    """Text that matplotlib shows as it is, wrapped, and shortened in the middle if it is still too long."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    wrapped = textwrap.wrap(text, width, break_on_hyphens=False)
    if len(wrapped) > lines:  # the ends are what tells the levels of a factor apart
        wrapped = [*wrapped[: lines - 1], "…" + text[1 - width :]]
    return "\n".join(wrapped).replace("$", r"\$")


def _row_labels(names: Iterable[object]) -> list[str]:
    return [plain(name, _LABEL_WIDTH, 2) for name in names]


def panels(
    ax: Any,
    size: tuple[float, float],
    rows: int = 1,
    columns: int = 1,
    heights: Sequence[float] | None = None,
    share_x: bool = True,
) -> AxesArray:
    """The caller's axes, or else those of a new figure, which by default share their x axis."""
    count = rows * columns
    if ax is None:
        from matplotlib import pyplot

        size = (size[0], min(size[1], _TALLEST))
        _, axes = pyplot.subplots(
            rows, columns, sharex=share_x, height_ratios=heights, figsize=size, layout="constrained"
        )
        for panel in np.ravel(axes):
            panel.spines[["top", "right"]].set_visible(False)
        return np.ravel(axes)
    axes = np.ravel(ax)
    if len(axes) != count or not all(hasattr(panel, "set_xlabel") for panel in axes):
        raise InputError(f"ax must be {count} matplotlib axes, as from pyplot.subplots(); or leave it out.")
    return axes


def single(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    return panels(ax, (_WIDTH, _HEIGHT))[0]


def row_pitch(names: Iterable[object]) -> float:
    """The inches that a row takes, which are more if any name is wrapped."""
    return 0.42 if any("\n" in label for label in _row_labels(names)) else 0.24


def with_rows(ax: Any, names: Collection[object], columns: int = 1) -> AxesArray:
    """`columns` axes side by side, with a row for each name from the top down."""
    labels = _row_labels(names)
    pitch = row_pitch(names)
    longest = max((len(line) for label in labels for line in label.splitlines()), default=0)
    size = max(_WIDTH, 0.09 * longest + 3.4 + 2.2 * columns), 1.8 + pitch * len(labels)
    axes = panels(ax, size, columns=columns)
    for position, panel in enumerate(axes):
        panel.set_yticks(range(len(labels)), [""] * len(labels) if position else labels)
        panel.set_ylim(max(len(labels), 1) - 0.4, -0.6)
        panel.tick_params(axis="y", length=0)
        panel.grid(axis="y", color="0.93")
        panel.set_axisbelow(True)
    return axes


def largest(sizes: Floats, top: int | None) -> tuple[Ints, str]:
    """The positions of the `top` largest sizes, largest first; and, if that is not all, words that say so."""
    if top is not None:
        check_count("top", top)
    order = np.argsort(-np.nan_to_num(sizes), kind="stable")[:top]
    if len(order) == len(sizes):
        return order, ""
    return order, f" ({len(order):,} largest of {len(sizes):,})"


def describe(ax: Axes, title: str, x: str, y: str = "") -> Axes:
    """Give axes their title and labels."""
    ax.set_title(plain(title, 60), loc="left", fontsize="medium")
    ax.set_xlabel(plain(x, 60))
    ax.set_ylabel(plain(y, 40))
    return ax


def key(ax: Axes, handles: Iterable[Any], labels: Sequence[str], **place: Any) -> None:
    """A legend whose labels are set afterwards, since matplotlib would leave out one that starts with an underscore."""
    drawn = ax.legend(list(handles), ["key"] * len(labels), frameon=False, **place)
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(label)


def legend(ax: Axes, entries: Mapping[str, Any]) -> None:
    """A key under the axes, where it hides nothing."""
    from matplotlib.transforms import offset_copy

    labels = [plain(name, 40, 2) for name in entries]
    points_below = 34 + 12 * ax.get_xlabel().count("\n")
    key(
        ax,
        entries.values(),
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, ax.figure, y=-points_below, units="points"),
        ncols=len(labels) if sum(map(len, labels)) < 50 else 2,
    )


def log_axis(ax: Axes, which: str = "x") -> None:
    """A logarithmic axis whose ticks are ordinary numbers."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    low, high = sorted(axis.get_view_interval())
    span = np.log10(high) - np.log10(low)
    axis.set_major_locator(
        MaxNLocator(7, steps=[1, 2, 5, 10])
        if span < 1
        else LogLocator(subs=(1, 2, 5) if span < 3 else (1,), numticks=7)
    )
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
