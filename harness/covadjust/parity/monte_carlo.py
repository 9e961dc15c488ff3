"""Compare two samplers, whose answers differ by chance."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.parity.comparison import Check, Comparison
from covadjust.rbridge.tolerances import Tolerance

BATCHES = 40
_FALSE_ALARMS = 0.01
_TYPICAL = Tolerance(1.3, "the root mean square of z is 1 if both sample the same distribution")
_SEEDS = Tolerance(1.5, "as a multiple of the distance between two of R's own seeds")


def _statistics(draws: Floats) -> Floats:
    return np.concatenate([draws.mean(axis=0), draws.std(axis=0, ddof=1), *np.quantile(draws, [0.05, 0.95], axis=0)])


def batch_summary(draws: Mapping[str, Floats]) -> dict[str, pd.Series]:
    """Each quantity's mean, sd and tail quantiles as `value`, with their Monte Carlo `error` from batches."""
    matrix = np.column_stack([values.ravel() for values in draws.values()])
    names = [f"{statistic} {name}" for statistic in ("mean", "sd", "5%", "95%") for name in draws]
    errors = np.std([_statistics(part) for part in np.array_split(matrix, BATCHES)], axis=0, ddof=1) / np.sqrt(BATCHES)
    return {"value": pd.Series(_statistics(matrix), names), "error": pd.Series(errors, names)}


def by_z(theirs: Any, ours: Any) -> Comparison:
    """Two batch summaries, by z = difference / combined error: the largest, and the root mean square."""
    from scipy.special import stdtrit

    z = ((ours["value"] - theirs["value"]) / np.hypot(ours["error"], theirs["error"])).abs().fillna(np.inf)
    bound = Tolerance(float(-stdtrit(BATCHES - 1, _FALSE_ALARMS / 2 / len(z))), "Bonferroni's bound on |z|, at 1%")
    worst = z.idxmax()
    typical = float(np.sqrt(np.mean(z**2)))
    detail = f"for {worst} R has {theirs['value'].get(worst)} and Python {ours['value'].get(worst)}"
    return Comparison(
        (
            Check("largest_z", len(z), float(z.max()), bound, detail),
            Check("typical_z", len(z), typical, _TYPICAL, f"the root mean square is {typical:.2f}"),
        )
    )


def by_seeds(theirs: Any, ours: Any) -> Comparison:
    """The root mean square distance from our `first` run to R's `second`, against that from R's own `first`."""
    first = np.asarray(theirs["first"])
    second = np.asarray(theirs["second"])
    ratio = float(np.linalg.norm(np.asarray(ours["first"]) - second) / np.linalg.norm(first - second))
    return Comparison((Check("distance", first.size, ratio, _SEEDS, f"it is {ratio:.2f} times that between seeds"),))
