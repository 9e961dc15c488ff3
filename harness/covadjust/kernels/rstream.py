"""Samplers that use up uniform numbers in the order in which R's do.

Each reads `u` from its start and fills `out` from `done` on. It stops at a whole draw when the numbers
run short, and returns how many of them it used and how many draws are now done.
"""

import math

from covadjust.arrays import Floats, Ints
from covadjust.kernels.compile import internal, kernel


@kernel
def draw_indices(u: Floats, out: Ints, done: int, n: int, shrink: int) -> tuple[int, int]:
    """Draw k is uniform on 0 ... n - shrink * k - 1: whole 16-bit pieces, masked, and rejected if too large."""
    position = bits = 0
    while done < out.size:
        size = n - shrink * done
        while (1 << bits) < size:
            bits += 1
        while bits > 0 and (1 << (bits - 1)) >= size:
            bits -= 1
        pieces = bits // 16 + 1
        if position + pieces > u.size:
            break
        value = 0
        for _ in range(pieces):
            value = (value << 16) | int(u[position] * 65536.0)
            position += 1
        value &= (1 << bits) - 1
        if value < size:
            out[done] = value
            done += 1
    return position, done


@internal
def _stirling(x: float) -> float:
    s = x * x
    return (13860.0 - (462.0 - (132.0 - (99.0 - 140.0 / s) / s) / s) / s) / x / 166320.0


@internal
def _by_inversion(u: float, n: int, p: float) -> int:
    """The binomial quantile of u, or -1 to try again."""
    odds, mass = p / (1.0 - p), (1.0 - p) ** n
    for k in range(112):
        if u < mass:
            return k
        u -= mass
        mass *= odds * (n + 1) / (k + 1) - odds
    return -1


@internal
def _by_rejection(u: float, v: float, n: int, p: float) -> int:
    """One trial of BTPE (Kachitvichyanukul and Schmeiser 1988, steps 0 to 5): a draw, or -1."""
    q, peak = 1.0 - p, n * p + p
    mode, variance = int(peak), n * p * q
    p1 = int(2.195 * math.sqrt(variance) - 4.6 * q) + 0.5
    middle = mode + 0.5
    left, right, c = middle - p1, middle + p1, 0.134 + 20.5 / (15.3 + mode)
    a, b = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    left_rate, right_rate = a * (1.0 + 0.5 * a), b * (1.0 + 0.5 * b)
    p2 = p1 * (1.0 + 2.0 * c)
    p3 = p2 + c / left_rate
    u *= p3 + c / right_rate
    if u <= p1:  # the triangle
        return int(middle - p1 * v + u)
    if u <= p2:  # the parallelograms
        x = left + (u - p1) / c
        v = v * c + 1.0 - abs(middle - x) / p1
    elif u <= p3:  # the tails
        x = left + math.log(v) / left_rate
        v *= (u - p2) * left_rate
    else:
        x = right - math.log(v) / right_rate
        v *= (u - p3) * right_rate
    y = int(x)
    if not (0.0 < v <= 1.0 and 0 <= y <= n):
        return -1
    k = abs(y - mode)
    if k <= 20 or k >= variance / 2.0 - 1.0:
        ratio = 1.0
        for i in range(min(y, mode) + 1, max(y, mode) + 1):
            ratio *= p / q * (n + 1) / i - p / q
        return y if v <= (ratio if y > mode else 1.0 / ratio) else -1
    normal, height = -0.5 * k * k / variance, math.log(v)
    slack = k / variance * ((k * (k / 3.0 + 0.625) + 1.0 / 6.0) / variance + 0.5)
    if abs(height - normal) > slack:
        return y if height < normal else -1
    x1, f1, z, w = y + 1.0, mode + 1.0, n + 1.0 - mode, n - y + 1.0
    bound = middle * math.log(f1 / x1) + (n - mode + 0.5) * math.log(z / w)
    bound += (y - mode) * math.log(w * p / (x1 * q)) + _stirling(f1) + _stirling(z) + _stirling(x1) + _stirling(w)
    return y if height <= bound else -1


@kernel
def draw_binomials(u: Floats, out: Ints, done: int, sizes: Ints, chances: Floats) -> tuple[int, int]:
    """Binomial draws, with `sizes` and `chances` recycled."""
    position = 0
    while done < out.size and position + 2 <= u.size:
        n, chance = sizes[done % sizes.size], chances[done % chances.size]
        p, draw = min(chance, 1.0 - chance), 0
        if n * p >= 30.0:
            draw = _by_rejection(u[position], u[position + 1], n, p)
            position += 2
        elif n > 0 and p > 0.0:
            draw = _by_inversion(u[position], n, p)
            position += 1
        if draw >= 0:
            out[done] = n - draw if chance > 0.5 else draw
            done += 1
    return position, done
