"""The test of proportional hazards of Grambsch and Therneau (1994), as the score test of R's `cox.zph`."""

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError, check_choice
from covadjust.models.survival.hazards import Hazards
from covadjust.results.distributions import chi_square_p
from covadjust.study.follow_up import FollowUp

TRANSFORMS = ("km", "rank", "identity", "log")


def _time_scale(transform: str, follow_up: FollowUp, died: Floats) -> Floats:
    """The transform of each distinct time. Like R's, it takes no account of weights or strata."""
    times = follow_up.times
    if transform == "identity":
        return times
    if transform == "log":
        if np.any(times[follow_up.stop[died > 0]] == 0):
            raise InputError("An event is at time 0, which has no logarithm. Use transform='km'.")
        return np.log(np.where(times > 0, times, 1))
    if transform == "rank":
        counts = np.bincount(follow_up.stop, minlength=len(times))
        return np.cumsum(counts) - (counts - 1) / 2
    at_risk = follow_up.at_risk(times, np.ones(len(died)))
    surviving = 1 - np.bincount(follow_up.stop, died, len(times)) / np.maximum(at_risk, 1)
    return 1 - np.cumprod(np.append(1, surviving[:-1]))


def score_statistic(score: Floats, variance: Floats, scale: Floats) -> tuple[float, int]:
    """And its degrees of freedom. A direction whose variance is only rounding, beside `scale`, is left out."""
    units = np.sqrt(np.where(scale > 0, scale, 1))
    sizes, axes = np.linalg.eigh(variance / np.outer(units, units))
    kept = sizes > 1e-11
    statistic = float(np.sum(((score / units) @ axes[:, kept]) ** 2 / sizes[kept]))
    return statistic if kept.any() else np.nan, int(kept.sum())


def proportional_hazards(
    hazards: Hazards, follow_up: FollowUp, terms: dict[str, range], transform: str
) -> pd.DataFrame:
    """For each term, and for all, the score test of adding its product with a function of time."""
    check_choice("transform", transform, TRANSFORMS)
    likelihood = hazards.likelihood
    g = _time_scale(transform, follow_up, likelihood.y)[hazards.layout.time]
    g = g - g[hazards.time_of_death].mean()
    score = hazards.total_score(g)
    whitened_cross = hazards.root @ hazards.information(g)
    second = hazards.information(g**2)
    variance = second - whitened_cross.T @ whitened_cross

    kept = np.flatnonzero(likelihood.kept)
    columns_in_basis = np.linalg.inv(likelihood.transform[:, kept])
    rows = {}
    for label, span in terms.items():
        if (own := np.isin(kept, span)).any():
            axes = np.linalg.qr(columns_in_basis[own].T)[0].T
            rows[label] = score_statistic(axes @ score, axes @ variance @ axes.T, np.diag(axes @ second @ axes.T))
    rows["GLOBAL"] = score_statistic(score, variance, np.diag(second))
    statistic, df = (np.array(column) for column in zip(*rows.values(), strict=True))
    index = pd.Index(rows, dtype=object, name="term")
    return pd.DataFrame({"df": df, "statistic": statistic, "p": chi_square_p(statistic, df)}, index)
