"""R's default random numbers, for the same draws as R."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_count
from covadjust.kernels.rstream import STATE, draw_binomials, draw_indices, draw_normals, twist

_LARGEST = 2**31 - 1
_BATCH = 1 << 14
# set.seed runs x -> 69069 x + 1, and its 52nd to 675th values are the generator's state.
_POWERS = np.cumprod(np.array([1] + [69069] * 675, dtype=np.uint32), dtype=np.uint32)
_MULTIPLIERS, _INCREMENTS = _POWERS[52:], np.cumsum(_POWERS, dtype=np.uint32)[51:-1]


class RRandom:
    """The stream that follows R's `set.seed(seed)`: Mersenne-Twister, Inversion and Rejection.

    Calls give R's values as long as they come in R's order. Pass one as a bootstrap's `seed` to draw
    the rows that `boot::boot` would.

    >>> import covadjust as ca
    >>> ca.RRandom(1).sample(10, 4).tolist()  # set.seed(1); sample(10, 4)
    [9, 4, 7, 1]
    """

    def __init__(self, seed: int) -> None:
        check_count("seed", seed, -_LARGEST, _LARGEST)
        self._key = (_MULTIPLIERS * np.uint32(int(seed) % 2**32) + _INCREMENTS).astype(np.int64)
        self._ahead: Floats = np.empty(0)  # drawn from the generator, but not yet used

    def _peek(self, count: int) -> Floats:
        if count > (left := len(self._ahead)):
            ahead = np.empty(left - (left - count) // STATE * STATE)
            ahead[:left], self._ahead = self._ahead, ahead
            twist(self._key, ahead[left:])
        return self._ahead

    def _fill(self, count: int, sampler: Callable[..., tuple[int, int]], *arguments: Any, kind: type = np.int64) -> Any:
        out: Any = np.empty(count, dtype=kind)
        done = 0
        while done < count:
            used, done = sampler(self._peek(min(2 * (count - done) + 8, _BATCH)), out, done, *arguments)
            self._ahead = self._ahead[used:]
        return out

    def runif(self, n: int, min: Any = 0.0, max: Any = 1.0) -> Floats:
        """R's `runif`, for single bounds."""
        check_count("n", n, 0)
        if not (np.ndim(min) == np.ndim(max) == 0 and min < max):
            raise InputError("min and max must be single numbers with min < max.")
        values = self._peek(n)[:n]
        self._ahead = self._ahead[n:]
        return min + (max - min) * values

    def rnorm(self, n: int, mean: Any = 0.0, sd: Any = 1.0) -> Floats:
        """R's `rnorm`, to rounding. `mean` and `sd` are recycled."""
        check_count("n", n, 0)
        mean, sd = (np.asarray(values, dtype=float).ravel() for values in (mean, sd))
        if not (mean.size and sd.size and np.isfinite(mean).all() and np.isfinite(sd).all() and sd.min() >= 0):
            raise InputError("mean must be finite, and sd finite and not negative.")
        mean, sd = (values if len(values) in (1, n) else values[np.arange(n) % len(values)] for values in (mean, sd))
        if sd.all():
            out = self._fill(n, draw_normals, kind=float)
        else:  # R uses no numbers where sd is zero
            out, drawn = np.zeros(n), np.broadcast_to(sd > 0, n)
            out[drawn] = self.rnorm(int(drawn.sum()))
        out *= sd
        out += mean
        return out

    def rbinom(self, n: int, size: Any, prob: Any) -> Ints:
        """R's `rbinom`. `size` and `prob` are recycled."""
        check_count("n", n, 0)
        sizes, chances = np.array(size, dtype=float).ravel(), np.array(prob, dtype=float).ravel()
        if not (sizes.size and np.all((sizes >= 0) & (sizes < _LARGEST) & (sizes == np.floor(sizes)))):
            raise InputError(f"size must be whole numbers from 0 to {_LARGEST - 1:,}.")
        if not (chances.size and np.all((chances >= 0) & (chances <= 1))):
            raise InputError("prob must be numbers from 0 to 1.")
        return self._fill(n, draw_binomials, sizes.astype(np.int64), chances)

    def sample(self, n: int, size: int | None = None, replace: bool = False) -> Ints:
        """R's `sample.int`: `size` of the numbers 1 to n, by default all of them."""
        check_count("n", n, 1, _LARGEST)
        size = n if size is None else size
        check_count("size" if replace else "Without replace=True, size", size, 0, 2**40 if replace else n)
        if replace:
            out = self._fill(size, draw_indices, int(n), 0)
            return np.add(out, 1, out=out)
        chosen: dict[int, int] = {}
        if n > 1e7 and size <= n / 2:  # here R redraws repeats, to save memory
            while len(chosen) < size:
                chosen |= dict.fromkeys(self.sample(n, size - len(chosen), replace=True).tolist(), 0)
            return np.array(list(chosen), dtype=np.int64)
        out = self._fill(size, draw_indices, int(n), 1)
        for k, place in enumerate(out.tolist()):  # the last of the numbers left fills each gap
            out[k], chosen[place] = chosen.get(place, place), chosen.get(n - k - 1, n - k - 1)
        return out + 1
