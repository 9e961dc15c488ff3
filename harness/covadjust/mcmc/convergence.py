"""Diagnostics of Markov chains (Vehtari et al. 2021), for many quantities at once."""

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
    (count, length), (within, pooled) = halves.shape[:2], _variances(halves)
    centred = np.ascontiguousarray(np.moveaxis(halves - halves.mean(axis=1, keepdims=True), 1, -1))
    spectrum = np.fft.rfft(centred, 2 * length)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=0)) / length
    with np.errstate(all="ignore"):
        correlation = 1 - (within[..., None] - covariance[..., : max((length - 1) // 2 * 2, 2)]) / pooled[..., None]
    correlation[..., 0] = 1
    even, pairs = correlation[..., ::2], np.minimum.accumulate(correlation[..., ::2] + correlation[..., 1::2], axis=-1)
    pairs[..., -1] = 0
    after = np.take_along_axis(even, np.sum(pairs > 0, axis=-1, keepdims=True), -1)[..., 0]
    time = 2 * np.maximum(pairs, 0).sum(axis=-1) - 1 + np.maximum(after, 0)
    return count * length / np.where(pooled > 0, np.maximum(time, 1 / np.log10(count * length)), 1.0)


def monte_carlo_error(draws: Floats) -> float:
    """The standard error of the mean of (chains, draws)."""
    return float(draws.std(ddof=1) / np.sqrt(effective_size(draws)))


def _normal_scores(draws: Floats) -> Floats:
    """Of the ranks of (chains, draws, quantities). Ties share their mean rank."""
    from scipy.special import ndtri

    flat = np.ascontiguousarray(draws.reshape(-1, draws.shape[2]).T)
    order, size = np.argsort(flat), flat.shape[1]
    ordered, places = np.take_along_axis(flat, order, 1), np.arange(size, dtype=np.int32)
    first = np.ones((len(flat), size + 1), dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=first[:, 1:-1])
    low = np.maximum.accumulate(places * first[:, :-1], axis=1)
    high = size - 1 - np.maximum.accumulate(places * first[:, :0:-1], axis=1)[:, ::-1]
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))[low + high], 1)
    return scores.T.reshape(draws.shape)


def rank_diagnostics(draws: Floats) -> Floats:
    """Rows of the rank-normalised, folded R-hat and the bulk effective size, for (chains, draws, quantities)."""
    rows = [np.empty((0, 2))]
    for low in range(0, draws.shape[2], 32):  # so many stay in the cache
        part = draws[:, :, low : low + 32]
        bulk, folded = _normal_scores(part), _normal_scores(np.abs(part - np.median(part, axis=(0, 1))))
        rows.append(np.column_stack([np.maximum(r_hat(bulk), r_hat(folded)), effective_size(bulk)]))
    return np.concatenate(rows)
