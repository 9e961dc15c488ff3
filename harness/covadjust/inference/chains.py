"""Diagnostics of Markov chains (Gelman et al. 2013, sections 11.4 and 11.5)."""

import numpy as np

from covadjust.arrays import Floats


def _halves(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, half : 2 * half]])


def _variances(halves: Floats) -> tuple[Floats, Floats]:
    within = halves.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (1 - 1 / halves.shape[1]) + halves.mean(axis=1).var(axis=0, ddof=1)


def r_hat(draws: Floats) -> Floats:
    """Split R-hat of (chains, draws, ...); 1 for a quantity that never changes."""
    within, pooled = _variances(_halves(draws - draws[0, 0]))
    with np.errstate(all="ignore"):
        return np.where(pooled > 0, np.sqrt(pooled / within), 1.0)


def monte_carlo_error(draws: Floats) -> float:
    """The standard error of the mean of (chains, draws), with Geyer's initial monotone sequence."""
    halves = _halves(draws - draws[0, 0])
    length, (within, pooled) = halves.shape[1], _variances(halves)
    if pooled == 0:
        return 0.0
    spectrum = np.abs(np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length)) ** 2
    covariance = np.fft.irfft(spectrum)[:, :length].mean(axis=0) / length
    correlation = 1 - (within - covariance) / pooled
    pairs = np.minimum.accumulate(correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1))
    return float(np.sqrt(pooled * max(2 * pairs[pairs > 0].sum() - 1, 0.5) / halves.size))
