"""Diagnostics of Markov chains (Vehtari et al. 2021), for many quantities at once."""

from functools import lru_cache

import numpy as np

from covadjust.arrays import Floats

MAX_R_HAT = 1.05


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


def effective_size(draws: Floats) -> Floats:
    """Of (chains, draws, ...), by Geyer's initial monotone sequence; all draws for a constant quantity."""
    halves = _halves(draws - draws[0, 0])
    count, length = halves.shape[:2]
    within, pooled = _variances(halves)
    centred = np.ascontiguousarray(np.moveaxis(halves - halves.mean(axis=1, keepdims=True), 1, -1))
    spectrum = np.fft.rfft(centred, 2 * length)
    autocovariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=0)) / length
    lags = max((length - 1) // 2 * 2, 2)  # an even number
    with np.errstate(all="ignore"):
        correlation = 1 - (within[..., None] - autocovariance[..., :lags]) / pooled[..., None]
    correlation[..., 0] = 1

    # Sums of neighbouring lags count for as long as they are positive, and are made to fall.
    even, odd = correlation[..., ::2], correlation[..., 1::2]
    pairs = np.minimum.accumulate(even + odd, axis=-1)
    pairs[..., -1] = 0
    first_left_out = np.sum(pairs > 0, axis=-1, keepdims=True)
    next_even = np.take_along_axis(even, first_left_out, -1)[..., 0]
    autocorrelation_time = 2 * np.maximum(pairs, 0).sum(axis=-1) - 1 + np.maximum(next_even, 0)
    autocorrelation_time = np.maximum(autocorrelation_time, 1 / np.log10(count * length))
    return count * length / np.where(pooled > 0, autocorrelation_time, 1.0)


def monte_carlo_error(draws: Floats) -> float:
    """The standard error of the mean of (chains, draws)."""
    return float(draws.std(ddof=1) / np.sqrt(effective_size(draws)))


@lru_cache(maxsize=4)
def _rank_quantiles(size: int) -> Floats:
    """The normal scores of the ranks 1, 1.5, 2, ... among so many draws."""
    from scipy.special import ndtri

    mean_ranks = np.arange(2 * size - 1) / 2 + 1
    return ndtri((mean_ranks - 3 / 8) / (size + 1 / 4))


def _normal_scores(draws: Floats) -> Floats:
    """Of the ranks of (chains, draws, quantities). Ties share their mean rank."""
    flat = np.ascontiguousarray(draws.reshape(-1, draws.shape[2]).T)
    order = np.argsort(flat)
    size = flat.shape[1]
    ordered = np.take_along_axis(flat, order, 1)
    places = np.arange(size, dtype=np.int32)
    # Where each run of tied values starts, and so its lowest and highest place.
    first = np.ones((len(flat), size + 1), dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=first[:, 1:-1])
    low = np.maximum.accumulate(places * first[:, :-1], axis=1)
    high = size - 1 - np.maximum.accumulate(places * first[:, :0:-1], axis=1)[:, ::-1]
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, _rank_quantiles(size)[low + high], 1)
    return scores.T.reshape(draws.shape)


def rank_diagnostics(draws: Floats) -> Floats:
    """Rows of the rank-normalised, folded R-hat and the bulk effective size, for (chains, draws, quantities)."""
    rows = [np.empty((0, 2))]
    for low in range(0, draws.shape[2], 32):  # so many stay in the cache
        part = draws[:, :, low : low + 32]
        bulk = _normal_scores(part)
        folded = _normal_scores(np.abs(part - np.median(part, axis=(0, 1))))
        rows.append(np.column_stack([np.maximum(r_hat(bulk), r_hat(folded)), effective_size(bulk)]))
    return np.concatenate(rows)
