"""R's default random numbers, for the same draws as R."""

import math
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
_MULTIPLIERS = _POWERS[52:]
_INCREMENTS = np.cumsum(_POWERS, dtype=np.uint32)[51:-1]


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
        self._drawn = 0  # numbers so far, used or not
        self.seed = int(seed)

    def describe(self) -> str:
        """Where the stream stands, in words."""
        used = self._drawn - len(self._ahead)
        if used:
            return f"R's stream {used:,} numbers after set.seed({self.seed})"
        return f"R's set.seed({self.seed})"

    def _peek(self, count: int) -> Floats:
        left = len(self._ahead)
        if count > left:
            more = math.ceil((int(count) - left) / STATE) * STATE  # the generator gives whole states
            ahead = np.empty(left + more)
            ahead[:left] = self._ahead
            twist(self._key, ahead[left:])
            self._ahead = ahead
            self._drawn += more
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
            out = np.zeros(n)
            drawn = np.broadcast_to(sd > 0, n)
            out[drawn] = self.rnorm(int(drawn.sum()))
        out *= sd
        out += mean
        return out

    def rbinom(self, n: int, size: Any, prob: Any) -> Ints:
        """R's `rbinom`. `size` and `prob` are recycled."""
        check_count("n", n, 0)
        sizes = np.array(size, dtype=float).ravel()
        chances = np.array(prob, dtype=float).ravel()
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
            last = n - k - 1
            out[k] = chosen.get(place, place)
            chosen[place] = chosen.get(last, last)
        return out + 1
