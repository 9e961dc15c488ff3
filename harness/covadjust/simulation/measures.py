"""Performance measures and their Monte Carlo errors, gathered a chunk at a time.

Each measure is a smooth function of means over replicates, and its error is the delta method's. Those of `sd`,
`rmse` and relative efficiency therefore allow for heavy tails, which the usual normal-theory formulas do not.
"""

import numpy as np

from covadjust.arrays import Floats

MEASURES = ("bias", "sd", "model_se", "rmse", "coverage", "width", "relative_efficiency")
COUNTS = ("reps", "failed", "warned", "intervals")
COLUMNS = (*(name for measure in MEASURES for name in (measure, f"{measure}_mcse")), *COUNTS)


class _Moments:
    """Means and co-moments of some quantities in each cell, over the replicates that have them all."""

    def __init__(self, cells: int, width: int) -> None:
        self.count = np.zeros(cells)
        self._mean = np.zeros((cells, width))
        self._products = np.zeros((cells, width, width))

    def add(self, *quantities: Floats) -> None:
        """Each is (replicates, cells), with NaN for what is missing. Chan, Golub and LeVeque's update."""
        values = np.stack(quantities, axis=-1)
        present = ~np.isnan(values).any(axis=-1, keepdims=True)
        count = present.sum(axis=(0, 2))
        mean = np.where(present, values, 0).sum(axis=0) / np.maximum(count, 1)[:, None]
        centred = np.where(present, values - mean, 0)
        share = count / np.maximum(self.count + count, 1)
        gap = mean - self._mean
        self._products += np.einsum("rci,rcj->cij", centred, centred)
        self._products += np.einsum("ci,cj,c->cij", gap, gap, self.count * share)
        self._mean = self._mean * (1 - share[:, None]) + mean * share[:, None]
        self.count += count

    @property
    def means(self) -> Floats:
        """(quantities, cells)."""
        return np.where(self.count > 0, self._mean.T, np.nan)

    @property
    def variance(self) -> Floats:
        """Of the first quantity."""
        return np.where(self.count > 1, self._products[:, 0, 0] / (self.count - 1), np.nan)

    def error(self, *gradient: Floats | float) -> Floats:
        """The standard error of a function of the means."""
        slopes = np.column_stack([np.broadcast_to(slope, self.count.shape) for slope in gradient])
        spread = np.maximum(np.einsum("ci,cij,cj->c", slopes, self._products, slopes), 0)
        return np.where(self.count > 1, np.sqrt(spread / (self.count * (self.count - 1))), np.nan)


def _root(square: Floats, error: Floats) -> tuple[Floats, Floats]:
    root = np.sqrt(square)
    return root, np.where(error == 0, 0, error / (2 * root))


class Performance:
    """One scenario's measures. A cell is an estimand and an estimator."""

    def __init__(self, truth: Floats, reference: list[int]) -> None:
        """For each cell: its true value, and the cell that its efficiency is relative to."""
        self.truth = truth
        self.reference = reference
        cells = len(truth)
        self._origin = np.full(cells, np.nan)  # an estimate, so that powers about it do not cancel
        self._spread = _Moments(cells, 2)
        self._pair = _Moments(cells, 2)
        self._square, self._variance, self._covered, self._width = (_Moments(cells, 1) for _ in range(4))
        self._reps = 0
        self._warned = np.zeros(cells)

    @np.errstate(all="ignore")
    def add(self, values: Floats, warned: Floats) -> None:
        """`values` is (replicates, cells, 4): estimate, se, lower, upper. `warned` counts by cell."""
        estimate, se, lower, upper = np.moveaxis(values, -1, 0)
        first = estimate[np.isnan(estimate).argmin(axis=0), np.arange(len(self.truth))]
        self._origin = np.where(np.isnan(self._origin), first, self._origin)
        shifted = estimate - self._origin
        square = np.square(estimate - self.truth)
        width = upper - lower
        self._spread.add(shifted, np.square(shifted))
        self._square.add(square)
        self._pair.add(square, square[:, self.reference])
        self._variance.add(np.square(se))
        self._covered.add(np.where(np.isnan(width), np.nan, (lower <= self.truth) & (self.truth <= upper)))
        self._width.add(width)
        self._reps = self._reps + len(values)
        self._warned = self._warned + warned

    @np.errstate(all="ignore")
    def table(self) -> Floats:
        """(cells, COLUMNS)."""
        spread = self._spread
        shift = self._spread.means[0]
        own, other = self._pair.means
        coverage = self._covered.means[0]
        ratio = own / other
        columns = [
            shift + (self._origin - self.truth),
            spread.error(1, 0),
            *_root(spread.variance, spread.error(-2 * shift, 1) * spread.count / (spread.count - 1)),
            *_root(self._variance.means[0], self._variance.error(1)),
            *_root(self._square.means[0], self._square.error(1)),
            coverage,
            np.sqrt(coverage * (1 - coverage) / self._covered.count),
            self._width.means[0],
            self._width.error(1),
            ratio,
            self._pair.error(1, -ratio) / other,
            spread.count,
            self._reps - spread.count,
            self._warned,
            self._covered.count,
        ]
        return np.column_stack(columns)
