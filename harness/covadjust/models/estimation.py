"""The four methods on arrays, for fits and for the loops that refit them."""

from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.formula.grouped import Columns, GroupedMatrix
from covadjust.kernels.objective import ETA
from covadjust.models.family import LOGISTIC
from covadjust.models.grouped.likelihood import likelihood_of
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import Optimum, find_optimum


@dataclass(frozen=True, eq=False)
class Estimate:
    """What a method makes of a likelihood."""

    model: str
    base: Optimum  # of the data's own likelihood, penalised unless the model is "glm"
    tested: Optimum  # the one behind tests and profile limits: `base`, except for FLAC
    coefficients: Floats  # 0 where aliased


def one_outcome(likelihood: Likelihood) -> str:
    """Words for a binary outcome that is the same in every row; otherwise nothing."""
    y = likelihood.y[likelihood.used]
    if not np.count_nonzero(y):
        return "no events"
    if not np.count_nonzero(y != 1):
        return "only events"
    return ""


def _check_both_outcomes(likelihood: Likelihood, method: str) -> None:
    if found := one_outcome(likelihood):
        raise InputError(f"The outcome has {found}, so {method}'s intercept is infinite. Use firth instead.")


def _flic_shift(firth: Optimum) -> float:
    """What FLIC adds to the intercept, so that the mean prediction is the share of events."""
    likelihood = firth.likelihood
    _check_both_outcomes(likelihood, "FLIC")
    n, used = likelihood.n, likelihood.used
    alone = Likelihood(np.ones((n, 1)), likelihood.y[used], likelihood.w[used], firth.rows[ETA, :n], LOGISTIC)
    return float(find_optimum(alone, np.zeros(alone.width)).beta[0])


def _twice_with_indicator(x: Columns) -> Columns:
    """The rows twice over, with a last column that marks the second copy."""
    if isinstance(x, GroupedMatrix):
        others = np.asarray(_twice_with_indicator(x.others))
        return GroupedMatrix(others, np.tile(x.codes, 2), np.append(x.is_indicator, False))
    n = len(x)
    twice = np.zeros((2 * n, x.shape[1] + 1), order="F")
    twice[:n, :-1] = twice[n:, :-1] = x
    twice[n:, -1] = 1
    return twice


def flac_likelihood(firth: Optimum) -> Likelihood:
    """Of the data and their pseudo-observations, with an indicator of those last.

    A row's two pseudo-observations, one of each outcome at weight h/2, are one of outcome 1/2 at weight h.
    """
    likelihood = firth.likelihood
    n, used = likelihood.n, likelihood.used
    x = _twice_with_indicator(likelihood.x[used])
    y: Floats = np.concatenate([likelihood.y[used], np.full(n, 0.5)])
    offset = None if likelihood.offset is None else np.tile(likelihood.offset[used], 2)
    return likelihood_of(x, y, np.concatenate([likelihood.w[used], firth.leverage]), offset, LOGISTIC)


def complete(model: str, base: Optimum) -> Estimate:
    """Apply FLIC's or FLAC's correction (Puhr et al. 2017) to a Firth optimum; other models need none."""
    if model == "flac":
        _check_both_outcomes(base.likelihood, "FLAC")
        stacked = find_optimum(flac_likelihood(base), near=np.append(base.beta, 0.0))
        return Estimate(model, base, stacked, stacked.beta[:-1])
    coefficients = base.beta.copy()
    if model == "flic":
        coefficients[0] += _flic_shift(base)
    return Estimate(model, base, base, coefficients)


def estimate(model: str, likelihood: Likelihood, near: Floats | None = None) -> Estimate:
    """Fit a model, starting from the coefficients `near` if there are some."""
    return complete(model, find_optimum(likelihood, near=near))
