"""The terms by which a regression adjusts for a propensity score."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.kernels.bayes.density import fill_spline
from covadjust.results.quantiles import quantiles

_TIED = 1e-8  # log odds that differ by less are taken as equal


def quartile_knots(log_odds: Floats) -> Floats:
    """The three quartiles, which must differ."""
    knots = quantiles(log_odds, [0.25, 0.5, 0.75])
    if np.diff(knots).min() < _TIED:
        raise InputError(
            "The scores' quartiles are tied, so there is no spline: the covariates take too few distinct patterns. "
            "Add covariates, use psa with adjust='quintiles', or adjust for them directly with standardize."
        )
    return knots


def spline(log_odds: Floats, knots: Floats) -> Floats:
    """g2 and g3 of the natural cubic spline, along a new last axis."""
    terms = np.empty((2, log_odds.size))
    fill_spline(np.array(log_odds).ravel(), knots, terms[0], terms[1])
    return terms.T.reshape(*log_odds.shape, 2)


def spline_slopes(log_odds: Floats, knots: Floats) -> Floats:
    """The derivatives of `spline` in the log odds."""
    first, middle, last = knots
    width = last - first
    weight = width / (last - middle)
    squares = np.square(np.maximum(log_odds - knots[:, None], 0))
    cubic = 3 * (np.array([1, -weight, weight - 1]) @ squares) / width**3
    return np.array([np.full(len(log_odds), 1 / width), cubic]).T


def quintile_indicators(log_odds: Floats) -> Floats:
    """Of each fifth but the lowest. Equal scores share a stratum, so there may be fewer."""
    strata = np.searchsorted(quantiles(log_odds, [0.2, 0.4, 0.6, 0.8]) + _TIED, log_odds)
    used = np.unique(strata)
    if len(used) == 1 and np.ptp(log_odds) > _TIED:
        raise InputError(
            "Over four fifths of the rows share one score, so quintiles adjust for nothing. Use standardize."
        )
    return 1.0 * (strata[:, None] == used[1:])
