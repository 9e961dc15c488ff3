"""FLIC and FLAC (Puhr et al. 2017) on arrays: each starts from a Firth optimum."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.kernels.objective import ETA
from covadjust.regression.family import LOGISTIC
from covadjust.regression.likelihood import Likelihood
from covadjust.regression.optimum import Optimum, find_optimum


def _check_both_outcomes(likelihood: Likelihood, method: str) -> None:
    y = likelihood.y[likelihood.used]
    if y.max() == 0 or y.min() == 1:
        found = "no events" if y.max() == 0 else "only events"
        raise InputError(f"The outcome has {found}, so {method}'s intercept is infinite. Use firth instead.")


def flic_shift(firth: Optimum) -> float:
    """What FLIC adds to the intercept, so that the mean prediction is the share of events."""
    likelihood = firth.likelihood
    _check_both_outcomes(likelihood, "FLIC")
    n, used = likelihood.problem.n, likelihood.used
    alone = Likelihood(np.ones((n, 1)), likelihood.y[used], likelihood.w[used], firth.state.rows[ETA, :n], LOGISTIC)
    return float(find_optimum(alone, np.zeros(alone.width)).beta[0])


def flac_optimum(firth: Optimum) -> Optimum:
    """Maximum likelihood on the data and their pseudo-observations, with an indicator of those last.

    A row's two pseudo-observations, one of each outcome at weight h/2, are one of outcome 1/2 at weight h.
    """
    likelihood = firth.likelihood
    _check_both_outcomes(likelihood, "FLAC")
    n, used = likelihood.problem.n, likelihood.used
    x = np.zeros((2 * n, likelihood.x.shape[1] + 1), order="F")
    x[:n, :-1] = x[n:, :-1] = likelihood.x[used]
    x[n:, -1] = 1
    y: Floats = np.concatenate([likelihood.y[used], np.full(n, 0.5)])
    offset = None if likelihood.offset is None else np.tile(likelihood.offset[used], 2)
    stacked = Likelihood(x, y, np.concatenate([likelihood.w[used], firth.leverage]), offset, LOGISTIC)
    return find_optimum(stacked, stacked.theta(np.append(firth.beta, 0.0)))
