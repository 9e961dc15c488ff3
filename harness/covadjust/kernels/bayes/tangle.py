"""Joint updates of correlated columns, which one-at-a-time updates would move only slowly."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from covadjust.arrays import Floats, Ints
from covadjust.kernels.compile import as_int, inlined, internal
from covadjust.kernels.linalg import add_products, aligned_zeros, combine, gram, inverse_root, multiply, square


class Tangle(NamedTuple):
    """Some `members` of the columns, as a padded design `z` that ends with a row of ones."""

    z: Floats
    members: Ints
    twins: Ints  # rows of two near-duplicate members, and the sign of their correlation
    period: int  # iterations between updates


@inlined
def _exchange(random: Generator, tangle: Tangle, products: Floats, pull: Floats, b: Floats, scales: Floats) -> None:
    """Offer twins each other's coefficient and scale. The prior is the same either way."""
    for pair in range(tangle.twins.shape[0]):
        j, k, sign = tangle.twins[pair, 0], tangle.twins[pair, 1], tangle.twins[pair, 2]
        dj, dk = sign * b[k] - b[j], sign * b[j] - b[k]
        gain = dj * pull[j] + dk * pull[k] - dj * dk * products[j, k]
        gain -= 0.5 * (dj * dj * products[j, j] + dk * dk * products[k, k])
        if random.random() < 0.7 and -random.standard_exponential() < gain:  # always swapping would be periodic
            b[j], b[k] = b[j] + dj, b[k] + dk
            first, second = tangle.members[j], tangle.members[k]
            scales[first], scales[second] = scales[second], scales[first]
            for m in range(pull.size):
                pull[m] -= dj * products[j, m] + dk * products[k, m]


@internal
def untangle(random: Generator, tangle: Tangle, omega: Floats, r: Floats, beta: Floats, scales: Floats) -> float:
    """Redraw the members' coefficients with the intercept, and update the residuals `r`. Returns its change."""
    p, length = tangle.z.shape
    products, root, vectors = gram(tangle.z, omega), square(p), aligned_zeros(as_int(4), p + 2)
    pull, b, noise, step = vectors[0], vectors[1], vectors[2], vectors[3]
    add_products(tangle.z, p, r, pull, as_int(0), length)
    for m in range(p - 1):
        b[m] = beta[tangle.members[m]]
    _exchange(random, tangle, products, pull, b, scales)
    for m in range(p - 1):
        products[m, m] += scales[tangle.members[m]] ** -2
        pull[m] -= b[m] * scales[tangle.members[m]] ** -2
    if inverse_root(products, p, root) > 0.0:
        multiply(root, p, pull, noise)
        for m in range(p):
            noise[m] += random.standard_normal()
        combine(root, p, noise, step, as_int(0), step.size)
    for m in range(p - 1):
        j = tangle.members[m]
        step[m], beta[j] = b[m] + step[m] - beta[j], b[m] + step[m]
    change = np.empty(length)
    combine(tangle.z, p, step, change, as_int(0), length)
    for i in range(length):
        r[i] -= omega[i] * change[i]
    return float(step[p - 1])
