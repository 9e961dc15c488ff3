"""Turn a design into a well-conditioned basis of its span, and find aliased columns."""

import math

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.kernels.compile import as_int, inlined, internal, kernel
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.linalg import (
    add_multiple,
    add_products,
    aligned_zeros,
    assign,
    combine,
    dot,
    gram,
    multiply,
    square,
)
from covadjust.kernels.simd import out_of_line

_COLLINEAR = 1e-3  # share of a column's variance below which it is replaced by its residual
_ALIASED = 1e-11  # R's rank tolerance; here relative to the centred column
_ROUNDING = 1e-13  # relative to the column as given: below this, a residual is only rounding


@internal
def _moments(row: Floats, w: Floats, centre: float, scale: float) -> tuple[float, float]:
    out_of_line()
    first = second = 0.0
    for i in range(row.size):
        value = (row[i] - centre) * scale
        first += w[i] * value
        second += w[i] * value * value
    return first, second


@inlined
def _mean_of_bulk(row: Floats, w: Floats, mean: float, spread: float) -> float:
    """Of the values within `spread` of their `mean`. A far-out row would make the rest look like the intercept."""
    first = near = 0.0
    for i in range(row.size):
        share = w[i] if abs(row[i] - mean) <= spread else 0.0
        first += share * row[i]
        near += share
    return first / near


@inlined
def _standardise(z: Floats, n: int, w: Floats, transform: Floats, floor: Floats) -> None:
    """Scale each row of z to mean square 1, after centring it if the first is constant."""
    weight = 0.0
    for i in range(n):
        weight += w[i]
    level = z[0, 0]
    varying = 0
    for i in range(n):
        varying += z[0, i] != level
    for j in range(z.shape[0]):
        allow_interrupt(10 * n)
        row = z[j]
        unit = 1.0
        first, raw = _moments(row, w, 0.0, unit)
        if not 1e-100 < raw < 1e100:  # the squares may be out of range
            size = 0.0
            for i in range(n):
                size += abs(row[i])
            unit = n / size if size > 1e-290 else 0.0
            first, raw = _moments(row, w, 0.0, unit)
        centre, second = 0.0, raw
        if j > 0 and varying == 0 and level != 0.0 and unit > 0.0:
            mean = first / weight / unit
            about_mean = raw - first * (first / weight)
            lost_digits = about_mean < 1e-6 * raw
            if lost_digits:
                about_mean = _moments(row, w, mean, unit)[1]
            centre = _mean_of_bulk(row, w, mean, 1.001 * math.sqrt(about_mean / weight) / unit)
            second = about_mean + weight * ((centre - mean) * unit) ** 2
            if lost_digits:  # the mean's own rounding may be all of the spread
                second = _moments(row, w, centre, unit)[1]
        scale = 0.0
        if second > _ROUNDING**2 * raw:
            scale = unit / math.sqrt(second / weight)
            floor[j] = max(_ALIASED, _ROUNDING * math.sqrt(raw / second)) ** 2 * weight
        for i in range(n):
            row[i] = (row[i] - centre) * scale
        transform[j, j] = scale
        if centre != 0.0:
            transform[j, 0] = -centre * scale / level


@kernel
def make_basis(z: Floats, n: int, w: Floats) -> tuple[Floats, Bools, bool]:
    """Replace the transposed design `z`, of n observations with weights `w`, by a basis.

    Columns are taken from left to right, as in R. Returns `transform`, `kept` and `plain`. The first
    sum(kept) rows of z become transform @ design.T, so that beta = theta @ transform. `plain` says
    that columns were only centred and scaled: each row of z still stands for one column.
    """
    p, width = z.shape
    transform, root = square(p), square(p)
    vectors = aligned_zeros(as_int(4), p + 2)
    floor, cross, whitened, solved = vectors[0], vectors[1], vectors[2], vectors[3]
    kept = np.zeros(p, np.bool_)
    _standardise(z, n, w, transform, floor)
    products = gram(z, w)
    row = aligned_zeros(as_int(1), n)[0]
    zero = as_int(0)
    padded_p = cross.size
    plain = True
    # `root` is the inverse Cholesky factor of the kept columns, with rows of zeros for the others.
    for j in range(p):
        allow_interrupt(10 * j * j)
        assign(cross, products[j])
        norm = products[j, j]
        for attempt in range(4):
            multiply(root, j, cross, whitened)
            combine(root, j, whitened, solved, zero, padded_p)
            left = norm - dot(whitened, whitened)
            if norm <= floor[j] or attempt == 3:
                break
            if left > (_COLLINEAR if attempt == 0 else 0.5) * norm:
                kept[j] = True
                break
            plain = False
            allow_interrupt(10 * width * p)
            combine(z, j, solved, row, zero, width)
            add_multiple(z[j], -1.0, row)
            combine(transform, j, solved, cross, zero, padded_p)
            add_multiple(transform[j], -1.0, cross)
            for i in range(width):
                row[i] = w[i] * z[j, i]
            cross[:] = 0.0
            add_products(z, p, row, cross, zero, width)
            norm = cross[j]
        if kept[j]:
            add_multiple(root[j], -1.0 / math.sqrt(left), solved)
            root[j, j] = 1.0 / math.sqrt(left)
            for k in range(j + 1, p):
                products[k, j] = cross[k]
    rank = 0
    for j in range(p):
        if kept[j]:
            if rank < j:
                assign(z[rank], z[j])
                assign(transform[rank], transform[j])
            rank += 1
    return transform, kept, plain and rank == p
