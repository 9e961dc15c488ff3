"""The figure of a dose-response curve."""

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.plots.canvas import COLOURS, Axes, describe, legend, single
from covadjust.plots.intervals import with_level


def dose_response(
    curve: pd.DataFrame, observed: Floats, exposure: str, title: str, alpha: float, ax: Axes | None = None
) -> Axes:
    """The curve in its band, over a mark at each percentile of the `observed` doses."""
    ax = single(ax)
    doses = curve.index.to_numpy()
    lower, upper = curve[["lower", "upper"]].to_numpy().T
    ax.fill_between(doses, lower, upper, color=COLOURS[0], alpha=0.18, linewidth=0)
    ax.plot(doses, curve["estimate"].to_numpy(), color=COLOURS[0], marker="o" if len(doses) <= 10 else "")
    marks = np.quantile(observed, np.linspace(0.005, 0.995, 100))
    marks = marks[(doses[0] <= marks) & (marks <= doses[-1])]
    (rug,) = ax.plot(marks, np.full(len(marks), 0.02), "|", color="0.3", transform=ax.get_xaxis_transform())
    describe(ax, title, exposure, with_level("Mean outcome", alpha))
    legend(ax, {"percentiles of the dose": rug})
    return ax
