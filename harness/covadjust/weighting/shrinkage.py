"""The horseshoe and Student-t models: the design as their sampler wants it, and its chains."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.kernels.bayes.columns import MixedMatrix
from covadjust.kernels.bayes.correlated import CorrelatedBlock
from covadjust.kernels.bayes.shrinkage import INTERCEPT, TAU, Shrinkage, shrink
from covadjust.kernels.linalg import aligned_zeros
from covadjust.mcmc.sampler import MarkovChain
from covadjust.study.covariates import CovariateMatrix

_SPARSE = 0.15  # the share of non-zeros under which looking them up beats a pass over all rows
_INFLATED, _NEAR_DUPLICATES = 3.0, 0.9  # the variance inflation and the correlation at which columns move together
_MAX_SCREENED, _MAX_IN_BLOCK = 2000, 500


def _columns(covariates: CovariateMatrix, varying: Ints) -> tuple[MixedMatrix, Floats]:
    """In the prior's units, with the means as a last row. Dense columns are centred; also returns each's origin."""
    means, units = covariates.moments
    low, _, binary = covariates.ranges
    n = covariates.x.shape[0]
    values, rows, places, origins, stored = [np.empty(0)], [np.empty(0, np.uint32)], [], means.copy(), 0
    for part, block in covariates.blocks():
        for j in varying[(varying >= part.start) & (varying < part.stop)]:
            column, zero = block[j - part.start], low[j] * binary[j]
            found = np.flatnonzero(column != zero)
            places.append(stored if len(found) < _SPARSE * n else -1)
            if places[-1] >= 0:
                origins[j] = zero
                column = column[found]
                stored += len(found) + 1
                rows.append(np.append(found, n).astype(np.uint32))
            values.append((np.append(column, means[j]) - origins[j]) / units[j])
    starts = np.cumsum([len(column) for column in values])
    return MixedMatrix(np.concatenate(values), starts, np.concatenate(rows), np.array(places, dtype=np.int64)), origins


def _dense(x: MixedMatrix, members: Any, low: int, out: Floats) -> Floats:
    """Fill `out`, which holds zeros, with the rows of some columns from `low` on."""
    for row, j in zip(out, members, strict=True):
        values = x.values[x.starts[j] : x.starts[j + 1]]
        if x.places[j] < 0:
            row[:] = values[low : low + len(row)]
        else:
            rows = x.rows[x.places[j] : x.places[j] + len(values)]
            part = slice(*np.searchsorted(rows, [low, low + len(row)]))
            row[rows[part] - low] = values[part]
    return out


def _correlated_columns(x: MixedMatrix, n: int) -> tuple[Ints, Floats]:
    """The columns that the others predict best, and their correlations."""
    k = len(x.places)
    if not 1 < k <= _MAX_SCREENED:
        return np.empty(0, np.int64), np.empty((0, 0))
    products, sums, size = np.zeros((k, k)), np.zeros(k), 4_000_000 // k
    for low in range(0, n, size):
        block = _dense(x, range(k), low, np.zeros((k, min(size, n - low))))
        products += block @ block.T
        sums += block.sum(axis=1)
    products -= np.outer(sums, sums) / n
    sd = np.sqrt(products.diagonal())
    correlation = products / np.outer(sd, sd)
    inflation = np.linalg.inv(correlation + 1e-4 * np.eye(k)).diagonal()
    members = np.sort(
        np.argsort(-inflation.round(6), kind="stable")[: min(np.sum(inflation > _INFLATED), _MAX_IN_BLOCK)]
    )
    return members, correlation[np.ix_(members, members)]


def _correlated_block(x: MixedMatrix, n: int) -> CorrelatedBlock:
    members, correlation = _correlated_columns(x, n)
    z = aligned_zeros(len(members) + 1, n + 1)
    _dense(x, members, 0, z[:-1, : n + 1])
    z[-1, : n + 1] = 1
    close = np.abs(correlation - np.eye(len(members)))
    duplicates = [
        (j, m, np.sign(correlation[j, m]))
        for j, row in enumerate(close)
        for m in np.argsort(-row)[:2]
        if row[m] > _NEAR_DUPLICATES
    ]
    # Rough costs in nanoseconds, so that joint updates take no more than about half of the time.
    joint, usual = len(z) ** 2 * (n / 40 + len(z) / 10), 60 * n + len(x.values) / 2 + 250 * len(x.places)
    return CorrelatedBlock(z, members, np.array(duplicates, dtype=np.int64).reshape(-1, 3), math.ceil(joint / usual))


@dataclass(frozen=True, eq=False)
class ShrinkageModel:
    """The sampler's input, and the way back from its states to the covariates' own units."""

    data: Shrinkage
    varying: Ints  # constant columns are left out, and have the coefficient 0
    origins: Floats
    units: Floats

    @classmethod
    def of(
        cls, covariates: CovariateMatrix, y: Floats, horseshoe: bool, scale: float, linear: bool = False
    ) -> "ShrinkageModel":
        """For a `y` of 0 and 1, or if `linear` a standardised one. The intercept's prior is on the centred design."""
        low, high, _ = covariates.ranges
        varying = np.flatnonzero(low < high)
        x, origins = _columns(covariates, varying)
        block = _correlated_block(x, len(y))
        response = np.zeros(block.z.shape[1])
        response[: len(y)] = y if linear else y - 0.5
        data = Shrinkage(x, response, len(y), linear, horseshoe, scale, block)
        return cls(data, varying, origins, covariates.moments[1])

    @property
    def width(self) -> int:
        """Of a state."""
        return len(self.varying) - INTERCEPT

    def start(self, random: np.random.Generator) -> MarkovChain:
        """A chain from a random point."""
        k = len(self.varying)
        tau = math.exp(random.normal()) / math.sqrt(k + 1)
        state, scales = random.normal(size=self.width) * tau, np.full(k, tau)
        state[INTERCEPT], state[TAU] = random.normal(), tau
        return lambda out, thin, warming: shrink(random, self.data, state, scales, thin, out)

    def coefficients(self, states: Floats) -> Floats:
        """The intercept, then a coefficient for each column."""
        slopes = np.zeros((*states.shape[:-1], len(self.units)))
        slopes[..., self.varying] = states[..., :INTERCEPT] / self.units[self.varying]
        return np.concatenate([(states[..., INTERCEPT] - slopes @ self.origins)[..., None], slopes], axis=-1)
