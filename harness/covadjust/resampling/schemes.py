"""Which rows each bootstrap replicate holds."""

import threading
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_count
from covadjust.resampling.rrandom import RRandom

PER_REPLICATE = "per-replicate"
Seed: TypeAlias = int | RRandom | str | None
_MAX_STORED = 500_000_000
_BLOCK = 1 << 14  # draws from one generator, which is slow to make; changing this changes seeded results


def fixed_seed(seed: Any) -> int:
    """The given seed, or a fresh one that a result can state."""
    seed = np.random.SeedSequence().generate_state(1)[0] if seed is None else seed
    check_count("seed", seed, 0, 2**128)
    return int(seed)


def groups_of(codes: Ints) -> list[Ints]:
    """The positions of each code, in the codes' order."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


class _Members(NamedTuple):
    """The rows in the order of their clusters, where each cluster starts among those, and its size."""

    order: Ints
    starts: Ints
    sizes: Ints

    @classmethod
    def of(cls, clusters: Ints) -> "_Members":
        order = np.argsort(clusters, kind="stable")
        _, starts, sizes = np.unique(clusters[order], return_index=True, return_counts=True)
        return cls(order, starts, sizes)

    def strata_of(self, row_strata: Ints) -> Ints:
        strata = row_strata[self.order[self.starts]]
        if np.any(np.repeat(strata, self.sizes) != row_strata[self.order]):
            raise InputError("Some clusters span several strata. Give strata that are constant in each cluster.")
        return strata

    def rows(self, clusters: Ints) -> Ints:
        sizes = self.sizes[clusters]
        ends = np.cumsum(sizes)
        shifts = self.starts[clusters] - (ends - sizes)  # from a row's place in the replicate to that in `order`
        return self.order[np.arange(ends[-1]) + np.repeat(shifts, sizes)]


class Resampler:
    """Draws units (rows, or whole clusters) with replacement within strata, the same on any worker.

    `seed` is an integer or None, for a NumPy stream keyed by the replicate's block; an `RRandom`, for the draws of
    `boot::boot`; or "per-replicate", for R's `set.seed(i)` and then `sample()` in each stratum in turn.
    `indices` gives the units of every replicate instead, counted from 0.
    """

    row_factors: Floats | float = 1.0  # how many times a drawn row counts
    degrees_of_freedom: int | None = None  # of a survey, whose replicates vary in few directions

    def __init__(
        self,
        n: int,
        n_boot: int,
        seed: Seed = None,
        strata: Ints | None = None,
        clusters: Ints | None = None,
        indices: Any = None,
    ) -> None:
        self.members = None if clusters is None else _Members.of(clusters)
        self.units = n if self.members is None else len(self.members.sizes)
        if self.units < 2:
            raise InputError(f"A bootstrap needs at least two {'rows' if clusters is None else 'clusters'}.")
        if strata is not None and self.members is not None:
            strata = self.members.strata_of(strata)
        self.strata = [np.arange(self.units)] if strata is None else groups_of(strata)
        if len(self.strata) == self.units:
            raise InputError("Each stratum holds one unit, so no replicate would differ. Use coarser strata.")
        self.stored: Ints | None = None if indices is None else self._checked(indices)
        count = n_boot if self.stored is None else len(self.stored)
        check_count("n_boot", count, 2, 10_000_000)
        self.count = int(count)  # a narrow NumPy integer would overflow in products
        self.seed: int | str | None = None  # for the draws that are not stored
        self._origin = "from the given indices"
        self._last: dict[int, tuple[int, Ints]] = {}  # each thread's latest block
        if self.stored is not None:
            return
        if isinstance(seed, RRandom):
            self._origin = seed.describe()
            self.stored = self._as_boot(seed)
        elif isinstance(seed, str) and seed == PER_REPLICATE:
            self.seed = seed
            self._origin = "R's set.seed(i) for replicate i"
        else:
            if seed is not None:
                check_count(f"seed (unless an RRandom or '{PER_REPLICATE}')", seed, 0, 2**128)
            self.seed = fixed_seed(seed)
            self._origin = f"seed {self.seed}"

    def _checked(self, indices: Any) -> Ints:
        array = np.array(indices)
        whole = array.dtype.kind in "iu" or (array.dtype.kind == "f" and np.all(array == np.floor(array)))
        if not (whole and array.ndim == 2 and array.size and array.min() >= 0 and array.max() < self.units):
            raise InputError(
                f"indices must be a matrix with a row per replicate, of whole numbers from 0 to {self.units - 1}. "
                "Subtract 1 from R's indices."
            )
        return array.astype(np.int64)

    def _as_boot(self, stream: RRandom) -> Ints:
        if self.count * self.units > _MAX_STORED:
            raise InputError(f"boot()'s order needs all draws at once, at most {_MAX_STORED:,}. Use an integer seed.")
        stored = np.empty((self.count, self.units), dtype=np.int32)
        for stratum in self.strata:  # boot() draws a unit's place in every replicate, then the next unit's
            pieces = min(len(stratum) * self.count // 65536, len(stratum) // 64)  # so that each stays in the cache
            for part in np.array_split(stratum, max(pieces, 1)):
                size = len(part) * self.count
                draws = stream.sample(len(stratum), size, replace=True) - 1 if len(stratum) > 1 else np.zeros(size, int)
                stored[:, part] = stratum[draws].reshape(len(part), self.count).T
        return stored

    def draw(self, replicate: int) -> Ints:
        """The units of a replicate, counted from 0. They must not be changed."""
        if self.stored is not None:
            return self.stored[replicate].astype(np.int64)
        if self.seed == PER_REPLICATE:
            stream = RRandom(replicate + 1)
            return np.concatenate([units[stream.sample(len(units), replace=True) - 1] for units in self.strata])
        size = _BLOCK // self.units or 1
        block, row = divmod(replicate, size)
        if size == 1:
            return self._block(block, 1)[0]
        thread = threading.get_ident()
        last = self._last.get(thread)
        if last is None or last[0] != block:
            self._last[thread] = last = block, self._block(block, size)
        return last[1][row]

    def _block(self, block: int, size: int) -> Ints:
        generator = np.random.default_rng([int(self.seed or 0), block])
        if len(self.strata) == 1:
            return generator.integers(self.units, size=(size, self.units))
        return np.hstack([units[generator.integers(len(units), size=(size, len(units)))] for units in self.strata])

    def rows(self, units: Ints) -> Ints:
        """The rows of some units."""
        return units if self.members is None else self.members.rows(units)

    def counts(self, rows: Ints, size: int) -> Floats:
        """The factor on the weight of each of `size` rows, in the replicate of some `rows`."""
        return np.bincount(rows, minlength=size) * self.row_factors

    def replicate(self, number: int) -> Ints:
        """The rows of a replicate."""
        return self.rows(self.draw(number))

    def describe(self) -> str:
        """The scheme in words, with what it takes to draw the same replicates again."""
        what = "rows" if self.members is None else f"{self.units:,} clusters"
        if len(self.strata) > 1:
            what += f" within {len(self.strata):,} strata"
        return f"{self.count:,} bootstrap replicates of {what}, {self._origin}."
