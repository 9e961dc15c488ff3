"""The test of proportional hazards of Grambsch and Therneau (1994), as the score test of R's `cox.zph`."""

import math

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError, check_choice
from covadjust.models.survival.hazards import Hazards
from covadjust.models.survival.score_test import ROUNDING, score_statistic
from covadjust.results.distributions import chi_square_p
from covadjust.results.result import table_of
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

    # Each estimated column in the basis, at length 1. A term of one column, as most are, needs no more than its own.
    axes = np.linalg.inv(likelihood.transform[:, likelihood.kept])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    variances, scales = ((axes @ matrix * axes).sum(axis=1) for matrix in (variance, second))
    alone = (axes @ score) ** 2 / np.where(variances > ROUNDING * scales, variances, np.nan)

    kept_before = [0, *np.cumsum(likelihood.kept).tolist()]
    rows = {}
    for label, span in terms.items():
        low, high = kept_before[span.start], kept_before[span.stop]
        if high == low + 1:
            rows[label] = alone[low], int(not math.isnan(alone[low]))
        elif high > low:
            own = np.linalg.qr(axes[low:high].T)[0].T
            rows[label] = score_statistic(own @ score, own @ variance @ own.T, (own @ second * own).sum(axis=1))
    rows["GLOBAL"] = score_statistic(score, variance, second.diagonal())
    statistic, df = (np.array(column) for column in zip(*rows.values(), strict=True))
    index = pd.Index(list(rows), dtype=object, name="term")
    table = table_of({"statistic": statistic, "p": chi_square_p(statistic, df)}, index)
    table.insert(0, "df", df)
    return table
