"""Links, variances and deviances, one observation at a time."""

import math

import numpy as np

from covadjust.arrays import Floats
from covadjust.kernels.compile import internal, kernel
from covadjust.kernels.elementary import exp_negative, log1p_unit
from covadjust.kernels.simd import out_of_line

GAUSSIAN, BINOMIAL, POISSON, GAMMA, COX = range(5)
IDENTITY, LOG, INVERSE, SQRT, LOGIT, PROBIT, CLOGLOG, CAUCHIT = range(8)


@internal
def inverse_link(link: int, eta: float) -> tuple[float, float, float, float]:
    """mu, 1 - mu without cancellation, and the first two derivatives of mu."""
    if link == LOG:
        mu = math.exp(max(eta, -300.0))
        return mu, -math.expm1(eta) if abs(eta) < 0.1 else 1.0 - mu, mu, mu
    if link == INVERSE:
        mu = 1.0 / eta
        return mu, 1.0 - mu, -mu * mu, 2.0 * mu * mu * mu
    if link == SQRT:
        return eta * eta, 1.0 - eta * eta, 2.0 * eta, 2.0
    if link == LOGIT:
        e = exp_negative(-abs(eta))
        large, small = 1.0 / (1.0 + e), e / (1.0 + e)
        mu, one_minus_mu = (large, small) if eta >= 0.0 else (small, large)
        return mu, one_minus_mu, mu * one_minus_mu, mu * one_minus_mu * (one_minus_mu - mu)
    if link == PROBIT:
        eta = min(max(eta, -36.0), 36.0)
        small = 0.5 * math.erfc(abs(eta) / math.sqrt(2.0))
        mu, one_minus_mu = (1.0 - small, small) if eta >= 0.0 else (small, 1.0 - small)
        density = math.exp(-0.5 * eta * eta) / math.sqrt(2.0 * math.pi)
        return mu, one_minus_mu, density, -eta * density
    if link == CLOGLOG:
        e = math.exp(min(max(eta, -600.0), 6.4))
        one_minus_mu = math.exp(-e)
        return -math.expm1(-e), one_minus_mu, e * one_minus_mu, e * one_minus_mu * (1.0 - e)
    if link == CAUCHIT:
        density = 1.0 / (math.pi * (1.0 + eta * eta))
        mu = math.atan2(1.0, -eta) / math.pi
        one_minus_mu = math.atan2(1.0, eta) / math.pi
        return mu, one_minus_mu, density, -2.0 * math.pi * eta * density * density
    return eta, 1.0 - eta, 1.0, 0.0


@internal
def _variance(family: int, mu: float, one_minus_mu: float) -> tuple[float, float]:
    """The variance function, which is not positive where mu is impossible, and its derivative."""
    if family == BINOMIAL:
        return mu * one_minus_mu, one_minus_mu - mu
    if family == POISSON:
        return mu, 1.0
    if family == GAMMA:
        return mu * abs(mu), 2.0 * mu
    return 1.0, 0.0


@internal
def _deviance(family: int, y: float, mu: float, one_minus_mu: float) -> float:
    if family == BINOMIAL:
        events = y * math.log(y / mu) if y > 0.0 else 0.0
        return 2.0 * (events + ((1.0 - y) * math.log((1.0 - y) / one_minus_mu) if y < 1.0 else 0.0))
    if family == GAUSSIAN:
        return (y - mu) ** 2
    if y == 0.0:
        return 2.0 * mu
    excess = (y - mu) / mu
    log_ratio = math.log1p(excess) if abs(excess) < 0.5 else math.log(y / mu)
    return 2.0 * (y * log_ratio - (y - mu) if family == POISSON else excess - log_ratio)


@internal
def general_rows(
    family: int, link: int, observed: bool, y: Floats, w: Floats, eta: Floats, v: Floats, residual: Floats
) -> tuple[float, float]:
    """Fill the information weights `v` and the scores `residual`, both with respect to eta.

    Returns minus half the deviance (minus infinity if a mean is impossible) and Pearson's statistic.
    """
    deviance = pearson = 0.0
    if family == GAUSSIAN and link == IDENTITY:  # least squares, in a loop that vectorises
        for i in range(y.size):
            v[i] = w[i]
            residual[i] = w[i] * (y[i] - eta[i])
            deviance += residual[i] * (y[i] - eta[i])
        return -0.5 * deviance, deviance
    for i in range(y.size):
        if w[i] == 0.0:
            v[i] = residual[i] = 0.0
            continue
        mu, one_minus_mu, slope, second_derivative = inverse_link(link, eta[i])
        variance, variance_slope = _variance(family, mu, one_minus_mu)
        if not variance > 0.0 or (link == SQRT and eta[i] <= 0.0):
            return -math.inf, 0.0
        error = y[i] * one_minus_mu - (1.0 - y[i]) * mu if family == BINOMIAL else y[i] - mu
        ratio = slope / variance
        residual[i] = w[i] * error * ratio
        v[i] = w[i] * slope * ratio
        if observed:
            v[i] -= w[i] * error * (second_derivative / variance - ratio * ratio * variance_slope)
        deviance += w[i] * _deviance(family, y[i], mu, one_minus_mu)
        pearson += w[i] * error * error / variance
    return -0.5 * deviance, pearson


@internal
def logistic_rows(y: Floats, w: Floats, eta: Floats, v: Floats, residual: Floats, half_minus_p: Floats) -> float:
    """As `general_rows`, vectorised. Also sets half_minus_p = 1/2 - p, and returns the log-likelihood."""
    out_of_line()
    loss = 0.0
    for i in range(y.size):
        size = abs(eta[i])
        e = exp_negative(-size)
        large = 1.0 / (1.0 + e)
        small = e * large
        sign = 1.0 if eta[i] >= 0.0 else -1.0
        against = 1.0 - y[i] if eta[i] >= 0.0 else y[i]
        v[i] = w[i] * small * large
        residual[i] = sign * w[i] * (small - against)
        half_minus_p[i] = sign * (small - 0.5)
        loss += w[i] * (log1p_unit(e) + against * size)
    return -loss


@kernel
def means(family: int, link: int, eta: Floats) -> Floats:
    """Rows mu, 1 - mu, d mu / d eta and the variance function."""
    out = np.empty((4, eta.size))
    for i in range(eta.size):
        mu, one_minus_mu, slope, _ = inverse_link(link, eta[i])
        if math.isnan(eta[i]):
            mu = one_minus_mu = slope = math.nan
        out[0, i], out[1, i], out[2, i] = mu, one_minus_mu, slope
        out[3, i] = _variance(family, mu, one_minus_mu)[0]
    return out


@kernel
def deviances(family: int, y: Floats, mu: Floats, one_minus_mu: Floats) -> Floats:
    """Each observation's deviance at weight 1."""
    out = np.empty(y.size)
    for i in range(y.size):
        out[i] = _deviance(family, y[i], mu[i], one_minus_mu[i])
    return out
