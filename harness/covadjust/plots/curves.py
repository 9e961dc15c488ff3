"""Curves: a profile likelihood, an estimate against omega, the best models' estimates, and chains."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.plots.canvas import COLOURS, GUIDE, MARKERS, Axes, AxesArray, describe, legend, panels, plain, single


def profile(
    curve: pd.DataFrame, estimate: float, se: float, limits: Floats, cutoff: float, term: str, ax: Axes | None = None
) -> Axes:
    """The likelihood-ratio `statistic` at each `value`, beside Wald's parabola. It meets `cutoff` at the limits."""
    ax = single(ax)
    values = curve["value"].to_numpy()
    entries = {
        "profile": ax.plot(values, curve["statistic"].to_numpy(), color=COLOURS[0])[0],
        "Wald": ax.plot(values, ((values - estimate) / se) ** 2, color=COLOURS[1], linestyle="--")[0],
    }
    ends = limits[np.isfinite(limits)]
    ax.axhline(cutoff, **GUIDE)
    (entries[f"limits {limits[0]:.3g}, {limits[1]:.3g}"],) = ax.plot(
        ends, np.full(len(ends), cutoff), "o", color="0.15"
    )
    ax.set_ylim(0, 1.05 * max(curve["statistic"].max(), cutoff))
    describe(ax, f"Profile likelihood of {term}", "Coefficient", "Likelihood-ratio statistic")
    legend(ax, entries)
    return ax


def omega_curve(
    values: pd.Series,
    title: str,
    label: str,
    limits: pd.DataFrame | None = None,
    best: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Values by omega, evenly spaced so that infinity has a place, with a band between `lower` and `upper`."""
    order = np.argsort(values.index.to_numpy(), kind="stable")
    ax = single(ax)
    omegas = values.index.to_numpy()[order]
    places = np.arange(len(values))
    ax.plot(places, values.to_numpy()[order], "o-", color=COLOURS[0])
    if limits is not None:
        lower, upper = limits[["lower", "upper"]].to_numpy()[order].T
        ax.vlines(places, lower, upper, color=COLOURS[0], alpha=0.4)
        ax.fill_between(places, lower, upper, color=COLOURS[0], alpha=0.12, linewidth=0)
    step = math.ceil(len(places) / 14)
    ax.set_xticks(places[::-step], [f"{omega:.3g}".replace("inf", "∞") for omega in omegas[::-step]])
    describe(ax, title, "ω", label)
    if best is not None:
        legend(ax, {"least": ax.axvline(places[omegas == best][0], linestyle=":", **GUIDE)})
    return ax


def best_models(models: Mapping[str, pd.DataFrame], full: float, title: str, ax: Axes | None = None) -> Axes:
    """Each model's `estimate`, from the least to the most probable, labelled with its `probability` in percent."""
    ax = single(ax)
    entries = {}
    most = max(map(len, models.values()))
    for k, (name, table) in enumerate(models.items()):
        ranks = np.arange(1, len(table) + 1)
        style = {"marker": MARKERS[k], "linestyle": ("-", "--")[k % 2]}
        (entries[name],) = ax.plot(ranks, table["estimate"].to_numpy(), color=COLOURS[k], **style)
        for rank, row in zip(ranks, table.itertuples(), strict=True):
            rivals = [other["estimate"].iloc[rank - 1] for other in models.values() if len(other) >= rank]
            above = row.estimate >= max(rivals) and not (k and row.estimate == rivals[0])
            place = {"xytext": (0, 7 if above else -13), "textcoords": "offset points", "ha": "center"}
            percent = f"{100 * row.probability:.{1 if most < 20 else 0}f}"
            ax.annotate(percent, (rank, row.estimate), color=COLOURS[k], fontsize="x-small", **place)
    entries["all covariates"] = ax.axhline(full, linestyle=":", color="0.15")
    ax.set_xticks(range(1, most + 1, math.ceil(most / 20)))
    ax.set_xlim(most + 0.6, 0.4)
    ax.margins(y=0.15)
    describe(ax, title, "Outcome models by rank, with posterior probabilities in %", "Estimate")
    legend(ax, entries)
    return ax


def traces(draws: Mapping[str, Floats], title: str = "", ax: Any = None) -> AxesArray:
    """A panel for each quantity's (chains, draws), with a line for each chain. It returns an array of axes."""
    axes = panels(ax, (7.0, 0.9 + 1.5 * len(draws)), rows=len(draws))
    for panel, (name, chains) in zip(axes, draws.items(), strict=True):
        for k, chain in enumerate(chains):
            panel.plot(np.arange(1, len(chain) + 1), chain, color=COLOURS[k % len(COLOURS)], linewidth=0.5, alpha=0.7)
        panel.set_ylabel(plain(name, 18))
        panel.margins(x=0)
    axes[0].set_title(plain(title), loc="left", fontsize="medium")
    axes[-1].set_xlabel("Draw after warm-up; a colour for each chain")
    return axes


def scatter(x: Floats, y: Floats, title: str, labels: tuple[str, str], ax: Axes | None = None) -> Axes:
    """Two estimates of the same values against each other, with the line on which they agree."""
    ax = single(ax)
    ax.plot(x, y, ".", color=COLOURS[0], markersize=4, alpha=0.5, markeredgewidth=0, rasterized=len(x) > 2000)
    ax.axline((x.min(), x.min()), slope=1, **GUIDE)
    with np.errstate(all="ignore"):
        return describe(ax, f"{title} (correlation {np.corrcoef(x, y)[0, 1]:.3f})", *labels)
