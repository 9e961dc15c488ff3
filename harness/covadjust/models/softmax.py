"""The multinomial logistic likelihood on arrays, and Newton's method for it.

With K levels, level 0 is the reference, and row i has level k with probability proportional to exp(theta[k - 1] z_i).
`z` is laid out as the kernels want it: (columns, rows), with the rows padded by zeros.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import ConvergenceError
from covadjust.kernels.linalg import gram, inverse_root, square

MOST_LEVELS = 50
MOST_COEFFICIENTS = 3_000
_MOST_STEPS, _MOST_HALVINGS = 200, 40
_SLOWEST = 0.6  # of the last step's squared length; beyond it, old information is computed anew


def log_probabilities(eta: Floats) -> Floats:
    """From the log odds against the reference, (K - 1, rows), to (K, rows)."""
    shifted = np.vstack([np.zeros(eta.shape[1]), eta])
    shifted -= shifted.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted


class Point(NamedTuple):
    """The objective at some coefficients."""

    theta: Floats  # (K - 1, columns)
    value: float
    probabilities: Floats  # (K, padded rows)


class Climb(NamedTuple):
    """Where Newton's method stopped, with the step that it would take next."""

    point: Point
    step: Floats
    root: Floats  # root' root is the inverse information at the point


@dataclass(frozen=True, eq=False)
class Softmax:
    """The weighted log-likelihood, less sum(precision theta^2) / 2."""

    z: Floats
    codes: Ints  # of each padded row's level
    weights: Floats  # 0 in the padding
    levels: int
    precision: Floats | float = 0.0  # of a normal prior on each column's coefficients

    def at(self, theta: Floats) -> Point:
        """Evaluate the objective."""
        logs = log_probabilities(theta @ self.z)
        own = np.take_along_axis(logs, self.codes[None], axis=0)[0]
        penalty = np.sum(self.precision * theta**2) / 2
        return Point(theta, float(self.weights @ own - penalty), np.exp(logs))

    def residuals(self, point: Point) -> Floats:
        """Weighted, (K - 1, padded rows). A row's score is its residuals times its columns."""
        is_own = self.codes == np.arange(1, self.levels)[:, None]
        return self.weights * (is_own - point.probabilities[1:])

    def _inverse_root(self, point: Point) -> Floats | None:
        """Of the information, whose block (j, k) is z diag(w p_j (1[j = k] - p_k)) z'. None if it is singular."""
        width, p = len(self.z), point.probabilities[1:]
        size = len(p) * width
        information = square(size)
        for j, weighted in enumerate(self.weights * p):
            rows = slice(j * width, (j + 1) * width)
            for k in range(j + 1):
                columns = slice(k * width, (k + 1) * width)
                block = gram(self.z, weighted * ((j == k) - p[k]))[:width, :width]
                information[rows, columns] = information[columns, rows] = block
        diagonal = np.arange(size)
        information[diagonal, diagonal] += np.broadcast_to(self.precision, point.theta.shape).ravel()
        root = square(size)
        return root[:size, :size] if inverse_root(information, size, root) > 0 else None

    def _line_search(self, point: Point, step: Floats) -> Point:
        rounding = 1e-13 * abs(point.value)
        for halvings in range(_MOST_HALVINGS):
            trial = self.at(point.theta + step / 2**halvings)
            if trial.value >= point.value - rounding:
                return trial
        raise ConvergenceError("The multinomial fit cannot climb further. Merge rare levels, or use fewer terms.")

    def _step(self, point: Point, root: Floats) -> tuple[Climb, float]:
        """Newton's step under some inverse information, with its squared length in standard errors."""
        score = self.residuals(point) @ self.z.T - self.precision * point.theta
        whitened = root @ score.ravel()
        return Climb(point, (whitened @ root).reshape(point.theta.shape), root), float(whitened @ whitened)

    def climb_like(self, earlier: Climb, tolerance: float) -> Climb:
        """`climb` from the optimum of a like objective, with its information for as long as that serves.

        The information costs as much as many steps, and the more so the more levels and columns there are.
        """
        point, last_length = self.at(earlier.point.theta), np.inf
        root: Floats | None = earlier.root
        for _ in range(_MOST_STEPS):
            if root is None:
                break
            found, length = self._step(point, root)
            if length < tolerance:
                return found
            if length < _SLOWEST * last_length:
                point, last_length = self._line_search(point, found.step), length
            else:
                root, last_length = self._inverse_root(point), np.inf
        return self.climb(point.theta, tolerance)

    def climb(self, start: Floats, tolerance: float) -> Climb:
        """Until the squared length of a step, in standard errors, is under `tolerance`.

        Under separation the information fades first; the last point at which it could be inverted is returned.
        """
        point, last = self.at(start), None
        for _ in range(_MOST_STEPS):
            root = self._inverse_root(point)
            if root is None:
                break
            last, length = self._step(point, root)
            if length < tolerance:
                return last
            point = self._line_search(point, last.step)
        if last is None or root is not None:
            raise ConvergenceError("The multinomial fit did not converge. Merge rare levels, or use fewer terms.")
        return last
