"""Products with a transposed design, and small symmetric systems.

A design `z` has one row per column of the model. Its rows, all vectors and all square matrices
are padded with zeros to a multiple of PAD. Only the first `p` rows of a matrix are read.
"""

import math

import numpy as np

from covadjust.arrays import Floats
from covadjust.kernels.compile import as_int, internal, kernel
from covadjust.kernels.interrupts import allow_interrupt
from covadjust.kernels.simd import LANES, PAD, fma, load, out_of_line, prefetch, splat, store, times, total

_CACHED = 1 << 21  # cells of a design that the last-level cache can be expected to hold
_LARGE_SYSTEM = 100  # columns from which solving a system takes a noticeable time
CHUNK = 512  # observations handled at a time, so that they stay in the cache


@kernel
def aligned_zeros(rows: int, length: int) -> Floats:
    """Zeros with padded rows that start on cache lines."""
    out_of_line()
    width = (max(length, 1) + PAD - 1) // PAD * PAD
    if width % 256 == 0:  # rows a multiple of 2 KiB apart would evict each other
        width += PAD
    raw = np.zeros(rows * width + 8)
    skip = (-np.int64(raw.ctypes.data) % 64) // 8
    return raw[skip : skip + rows * width].reshape(rows, width)


@internal
def assign(out: Floats, source: Floats) -> None:
    """out[:] = source, which numba would compile with a costly check of shapes."""
    out_of_line()
    for i in range(out.size):
        out[i] = source[i]


@internal
def assign_rows(out: Floats, source: Floats, p: int) -> None:
    """out[:p] = source[:p]."""
    out_of_line()
    for j in range(p):
        for i in range(0, out.shape[1], LANES):
            store(out, (j, i), load(source, (j, i)))


@internal
def dot(a: Floats, b: Floats) -> float:
    """a'b."""
    s = splat(0.0)
    for i in range(0, a.size, LANES):
        s = fma(load(a, i), load(b, i), s)
    return total(s)


@internal
def add_multiple(out: Floats, factor: float, a: Floats) -> None:
    """out += factor * a."""
    for i in range(0, out.size, LANES):
        store(out, i, fma(splat(factor), load(a, i), load(out, i)))


@internal
def combine(z: Floats, p: int, coefficients: Floats, out: Floats, low: int, high: int) -> None:
    """out[low:high] = coefficients' z[:, low:high]."""
    out_of_line()
    for i in range(low, high, 2 * LANES):
        s0 = s1 = splat(0.0)
        for j in range(p):
            c = splat(coefficients[j])
            s0 = fma(c, load(z, (j, i)), s0)
            s1 = fma(c, load(z, (j, i + LANES)), s1)
        store(out, i, s0)
        store(out, i + LANES, s1)


@internal
def add_products(z: Floats, p: int, r: Floats, out: Floats, low: int, high: int) -> None:
    """out += z[:, low:high] r[low:high]."""
    for j in range(p):
        s0 = s1 = splat(0.0)
        for i in range(low, high, 2 * LANES):
            s0 = fma(load(z, (j, i)), load(r, i), s0)
            s1 = fma(load(z, (j, i + LANES)), load(r, i + LANES), s1)
        out[j] += total(fma(s0, splat(1.0), s1))


@internal
def multiply(a: Floats, p: int, x: Floats, out: Floats) -> None:
    """out = a x."""
    out_of_line()
    out[:] = 0.0
    add_products(a, p, x, out, as_int(0), (p + PAD - 1) // PAD * PAD)


@internal
def add_gram(z: Floats, p: int, v: Floats, out: Floats, scratch: Floats, low: int, high: int) -> None:
    """Add z diag(v) z' over at most CHUNK observations to the lower triangle of `out`.

    It works in blocks of 3 x 3, so `out` needs p + 2 rows and columns; `mirror` tidies up.
    """
    # The next chunk of a large design arrives while this one is multiplied, a row of it during each block.
    ahead = CHUNK if z.size > _CACHED else 0
    block = 0
    for j in range(0, p, 3):
        j1, j2 = min(j + 1, p - 1), min(j + 2, p - 1)
        for i in range(low, high, LANES):
            weight = load(v, i)
            store(scratch, (0, i - low), times(weight, load(z, (j, i))))
            store(scratch, (1, i - low), times(weight, load(z, (j1, i))))
            store(scratch, (2, i - low), times(weight, load(z, (j2, i))))
        for k in range(0, j + 1, 3):
            k1, k2 = min(k + 1, p - 1), min(k + 2, p - 1)
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = splat(0.0)
            awaited = min(block, p - 1)
            block += 1
            for i in range(low, high, LANES):
                prefetch(z, (awaited, i + ahead))
                b0, b1, b2 = load(z, (k, i)), load(z, (k1, i)), load(z, (k2, i))
                a = load(scratch, (0, i - low))
                s00, s01, s02 = fma(a, b0, s00), fma(a, b1, s01), fma(a, b2, s02)
                a = load(scratch, (1, i - low))
                s10, s11, s12 = fma(a, b0, s10), fma(a, b1, s11), fma(a, b2, s12)
                a = load(scratch, (2, i - low))
                s20, s21, s22 = fma(a, b0, s20), fma(a, b1, s21), fma(a, b2, s22)
            out[j, k] += total(s00)
            out[j, k + 1] += total(s01)
            out[j, k + 2] += total(s02)
            out[j + 1, k] += total(s10)
            out[j + 1, k + 1] += total(s11)
            out[j + 1, k + 2] += total(s12)
            out[j + 2, k] += total(s20)
            out[j + 2, k + 1] += total(s21)
            out[j + 2, k + 2] += total(s22)


@internal
def clear(a: Floats, rows: int) -> None:
    """a[:rows] = 0."""
    out_of_line()
    for j in range(rows):
        for i in range(0, a.shape[1], LANES):
            store(a, (j, i), splat(0.0))


@internal
def mirror(a: Floats, p: int) -> None:
    """Make the result of `add_gram` symmetric, with zeros for padding."""
    out_of_line()
    for j in range(p):
        a[j, p] = a[j, p + 1] = 0.0
        for k in range(j):
            a[k, j] = a[j, k]


@kernel
def square(p: int) -> Floats:
    """Room for a p x p matrix and for the blocks that overhang it."""
    return aligned_zeros(p + 3, p + 2)


@kernel
def gram(z: Floats, v: Floats) -> Floats:
    """z diag(v) z', as a padded square."""
    p, n = z.shape
    out = square(p)
    scratch = aligned_zeros(as_int(3), min(n, CHUNK))
    for low in range(0, n, CHUNK):
        high = min(low + CHUNK, n)
        add_gram(z, p, v, out, scratch, low, high)
        allow_interrupt((high - low) * p * p)
    mirror(out, p)
    return out


@internal
def squared_norms(z: Floats, p: int, root: Floats, out: Floats, low: int, high: int) -> None:
    """out[i] = |root z_i|^2 for a lower-triangular `root` with three more rows of zeros."""
    for i in range(low, high, 2 * LANES):
        s0 = s1 = splat(0.0)
        for j in range(0, p, 4):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0)
            for k in range(min(j + 4, p)):
                x0, x1 = load(z, (k, i)), load(z, (k, i + LANES))
                m = splat(root[j, k])
                a0, a1 = fma(m, x0, a0), fma(m, x1, a1)
                m = splat(root[j + 1, k])
                b0, b1 = fma(m, x0, b0), fma(m, x1, b1)
                m = splat(root[j + 2, k])
                c0, c1 = fma(m, x0, c0), fma(m, x1, c1)
                m = splat(root[j + 3, k])
                d0, d1 = fma(m, x0, d0), fma(m, x1, d1)
            s0 = fma(a0, a0, fma(b0, b0, fma(c0, c0, fma(d0, d0, s0))))
            s1 = fma(a1, a1, fma(b1, b1, fma(c1, c1, fma(d1, d1, s1))))
            if z.size > _CACHED:
                for k in range(j, min(j + 4, p)):
                    prefetch(z, (k, i + CHUNK))
                    prefetch(z, (k, i + CHUNK + LANES))
        store(out, i, s0)
        store(out, i + LANES, s1)


@kernel
def inverse_root(a: Floats, p: int, root: Floats) -> float:
    """Set `root` to the inverse of the Cholesky factor of `a`, so that inv(a) = root' root.

    Returns the smallest share of a diagonal entry that survives as a pivot: near 1 when `a` is well
    conditioned, and 0 when it is not positive definite to working precision.
    """
    width = (p + LANES - 1) // LANES * LANES
    assign_rows(root, a, p)
    worst = 1.0
    # Gaussian elimination in place: left of the pivot stands the inverse, right of it what remains.
    for k in range(p):
        pivot = root[k, k]
        if not (pivot > 1e-14 * a[k, k] and pivot > 0.0 and pivot < math.inf):
            return 0.0
        worst = min(worst, pivot / a[k, k])
        reciprocal = -1.0 / pivot
        for j in range(k + 1, p):
            factor = root[k, j] * reciprocal
            for i in range(0, width, LANES):
                store(root, (j, i), fma(splat(factor), load(root, (k, i)), load(root, (j, i))))
            root[j, k] = factor
        if p > _LARGE_SYSTEM:
            allow_interrupt(p * p)
    for k in range(p):
        scale = 1.0 / math.sqrt(root[k, k])
        for i in range(width):
            root[k, i] = root[k, i] * scale if i < k else 0.0
        root[k, k] = scale
    for k in range(p, p + 3):
        for i in range(root.shape[1]):
            root[k, i] = 0.0
    return worst
