"""Joint updates of correlated columns, which one-at-a-time updates would move only slowly."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from covadjust.arrays import Floats, Ints
from covadjust.kernels.compile import as_int, inlined, internal
from covadjust.kernels.linalg import add_products, aligned_zeros, combine, gram, inverse_root, multiply, square


class CorrelatedBlock(NamedTuple):
    """Some `members` of the columns, as a padded design `z` that ends with a row of ones."""

    z: Floats
    members: Ints
    duplicates: Ints  # rows of two near-duplicate members, and the sign of their correlation
    period: int  # iterations between updates


@inlined
def _exchange(
    random: Generator, block: CorrelatedBlock, products: Floats, score: Floats, b: Floats, scales: Floats
) -> None:
    """Offer near-duplicates each other's coefficient and scale. The prior is the same either way."""
    for pair in range(block.duplicates.shape[0]):
        j = block.duplicates[pair, 0]
        k = block.duplicates[pair, 1]
        sign = block.duplicates[pair, 2]
        dj, dk = sign * b[k] - b[j], sign * b[j] - b[k]
        gain = dj * score[j] + dk * score[k] - dj * dk * products[j, k]
        gain -= 0.5 * (dj * dj * products[j, j] + dk * dk * products[k, k])
        if random.random() < 0.7 and -random.standard_exponential() < gain:  # always swapping would be periodic
            b[j], b[k] = b[j] + dj, b[k] + dk
            first, second = block.members[j], block.members[k]
            scales[first], scales[second] = scales[second], scales[first]
            for m in range(score.size):
                score[m] -= dj * products[j, m] + dk * products[k, m]


@internal
def redraw_block(
    random: Generator, block: CorrelatedBlock, omega: Floats, r: Floats, beta: Floats, scales: Floats
) -> float:
    """Redraw the members' coefficients with the intercept, and update the residuals `r`. Returns its change."""
    p, length = block.z.shape
    products = gram(block.z, omega)
    root = square(p)
    vectors = aligned_zeros(as_int(4), p + 2)
    score, b, noise, step = vectors[0], vectors[1], vectors[2], vectors[3]
    add_products(block.z, p, r, score, as_int(0), length)
    for m in range(p - 1):
        b[m] = beta[block.members[m]]
    _exchange(random, block, products, score, b, scales)
    for m in range(p - 1):
        products[m, m] += scales[block.members[m]] ** -2
        score[m] -= b[m] * scales[block.members[m]] ** -2
    if inverse_root(products, p, root) > 0.0:
        multiply(root, p, score, noise)
        for m in range(p):
            noise[m] += random.standard_normal()
        combine(root, p, noise, step, as_int(0), step.size)
    for m in range(p - 1):
        j = block.members[m]
        drawn = b[m] + step[m]
        step[m] = drawn - beta[j]
        beta[j] = drawn
    change = np.empty(length)
    combine(block.z, p, step, change, as_int(0), length)
    for i in range(length):
        r[i] -= omega[i] * change[i]
    return float(step[p - 1])
