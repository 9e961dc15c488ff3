"""The survival curves that a Cox model predicts, with the errors of R's `survfit`."""

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.models.survival.hazards import Hazards
from covadjust.results.sums import running_sums


def cumulative_hazards(
    hazards: Hazards, cov_factor: Floats, matrix: Floats, eta: Floats, strata: Ints, counts: Ints
) -> tuple[Floats, Floats]:
    """For new rows, over the first `counts` of the follow-up's times: (rows, times), and their standard errors.

    The variance is that of the baseline hazard plus that from the coefficients (Tsiatis 1981).
    """
    likelihood = hazards.likelihood
    slot_hazards = hazards.layout.sets.slot_weight * hazards.inverse_totals
    variance_steps = hazards.over_slots(slot_hazards * hazards.inverse_totals)
    means = hazards.means(cov_factor @ likelihood.x[likelihood.used].T)
    mean_steps = hazards.over_slots(means * slot_hazards)
    whitened = cov_factor @ matrix.T

    estimates, errors = np.full((2, len(eta), len(counts)), np.nan)
    for stratum in np.unique(strata[strata >= 0]):
        rows = np.flatnonzero(strata == stratum)
        times = hazards.times_of(stratum)
        passed = np.searchsorted(hazards.layout.time[times], counts)
        baseline = running_sums(hazards.steps[times])[passed]
        variance = np.tile(running_sums(variance_steps[times])[passed], (len(rows), 1))
        for own, mean in zip(whitened[:, rows], running_sums(mean_steps[:, times])[:, passed], strict=True):
            variance += (np.outer(own, baseline) - mean) ** 2
        factor = hazards.factor(eta[rows])[:, None]
        estimates[rows], errors[rows] = factor * baseline, factor * np.sqrt(variance)
    return estimates, errors
