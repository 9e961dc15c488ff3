"""R's uniform numbers, and samplers that use them up in the order in which R's do.

Each sampler reads `u` from its start and fills `out` from `done` on. It stops at a whole draw when the numbers
run short, and returns how many of them it used and how many draws are now done.
"""

import math

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.kernels.compile import inlined, internal, kernel, scalar

STATE = 624
# The numerator and denominator of the normal quantile in three ranges (Wichura 1988, algorithm AS 241).
_CENTRE = (
    (2509.0809287301227, 33430.57558358813, 67265.7709270087, 45921.95393154987,
     13731.69376550946, 1971.5909503065513, 133.14166789178438, 3.3871328727963665),
    (5226.495278852854, 28729.085735721943, 39307.89580009271, 21213.794301586597,
     5394.196021424751, 687.1870074920579, 42.31333070160091, 1.0),
)  # fmt: skip
_TAIL = (
    (0.0007745450142783414, 0.022723844989269184, 0.2417807251774506, 1.2704582524523684,
     3.6478483247632045, 5.769497221460691, 4.630337846156546, 1.4234371107496835),
    (1.0507500716444169e-09, 0.0005475938084995345, 0.015198666563616457, 0.14810397642748008,
     0.6897673349851, 1.6763848301838038, 2.053191626637759, 1.0),
)  # fmt: skip
_FAR_TAIL = (
    (2.0103343992922881e-07, 2.7115555687434876e-05, 0.0012426609473880784, 0.026532189526576124,
     0.29656057182850487, 1.7848265399172913, 5.463784911164114, 6.657904643501103),
    (2.0442631033899397e-15, 1.421511758316446e-07, 1.8463183175100548e-05, 0.0007868691311456133,
     0.014875361290850615, 0.1369298809227358, 0.599832206555888, 1.0),
)  # fmt: skip


@inlined
def _twisted(first: int, second: int, far: int) -> int:
    joined = (first & 0x80000000) | (second & 0x7FFFFFFF)
    return far ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)


@kernel
def twist(key: Ints, out: Floats) -> None:
    """Fill `out`, in whole states, from the Mersenne Twister (Matsumoto and Nishimura 1998). Zero is avoided."""
    old = key.copy()
    for low in range(0, out.size, STATE):
        for i in range(227):
            key[i] = _twisted(old[i], old[i + 1], old[i + 397])
        for i in range(227):
            key[i + 227] = _twisted(old[i + 227], old[i + 228], key[i])
        for i in range(169):
            key[i + 454] = _twisted(old[i + 454], old[i + 455], key[i + 227])
        key[623] = _twisted(old[623], key[0], key[396])
        part = out[low : low + STATE]
        for i in range(STATE):
            old[i] = y = key[i]
            y ^= y >> 11
            y ^= (y << 7) & 0x9D2C5680
            y ^= (y << 15) & 0xEFC60000
            part[i] = max((y ^ (y >> 18)) * 2.0**-32, 0.5 / (2**32 - 1))


@inlined
def _rational(polynomials: tuple[tuple[float, ...], ...], x: float) -> float:
    above = below = 0.0
    for k in range(8):
        above = above * x + polynomials[0][k]
        below = below * x + polynomials[1][k]
    return above / below


@scalar
def _chance(u: Floats, k: int) -> float:
    return (np.floor(u[2 * k] * 2.0**27) + u[2 * k + 1]) * 2.0**-27


@scalar
def _central(p: float) -> float:
    return (p - 0.5) * _rational(_CENTRE, 0.180625 - (p - 0.5) * (p - 0.5))


@scalar
def _outer(p: float) -> float:
    r = math.sqrt(-math.log(min(p, 1.0 - p)))
    return math.copysign(_rational(_TAIL, r - 1.6) if r <= 5.0 else _rational(_FAR_TAIL, r - 5.0), p - 0.5)


@kernel
def draw_normals(u: Floats, out: Floats, done: int) -> tuple[int, int]:
    """Standard normal draws by inversion, from two numbers each."""
    part = out[done : done + u.size // 2]
    tails = np.empty(part.size + 1, np.uint32)
    count = 0
    for k in range(part.size):
        part[k] = _central(_chance(u, k))
    for k in range(part.size):
        tails[count] = k
        count += abs(_chance(u, k) - 0.5) > 0.425
    for k in tails[:count]:
        part[k] = _outer(_chance(u, k))
    return 2 * part.size, done + part.size


@kernel
def draw_indices(u: Floats, out: Ints, done: int, n: int, shrink: int) -> tuple[int, int]:
    """Draw k is uniform on 0 ... n - shrink * k - 1: whole 16-bit pieces, masked, and rejected if too large."""
    position = bits = 0
    while (1 << bits) < n:
        bits += 1
    while bits < 16 and not shrink and done < out.size and position < u.size:  # the usual case, with few branches
        out[done] = value = int(u[position] * 65536.0) & ((1 << bits) - 1)
        position += 1
        done += value < n  # a value that is too large is overwritten
    while done < out.size:
        size = n - shrink * done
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
        out[done] = value
        done += value < size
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
    mode = int(peak)
    variance = n * p * q
    p1 = int(2.195 * math.sqrt(variance) - 4.6 * q) + 0.5
    middle = mode + 0.5
    left = middle - p1
    right = middle + p1
    c = 0.134 + 20.5 / (15.3 + mode)
    a = (peak - left) / (peak - left * p)
    b = (right - peak) / (right * q)
    left_rate = a * (1.0 + 0.5 * a)
    right_rate = b * (1.0 + 0.5 * b)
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
    normal = -0.5 * k * k / variance
    height = math.log(v)
    slack = k / variance * ((k * (k / 3.0 + 0.625) + 1.0 / 6.0) / variance + 0.5)
    if abs(height - normal) > slack:
        return y if height < normal else -1
    x1 = y + 1.0
    f1 = mode + 1.0
    z = n + 1.0 - mode
    w = n - y + 1.0
    bound = middle * math.log(f1 / x1) + (n - mode + 0.5) * math.log(z / w)
    bound += (y - mode) * math.log(w * p / (x1 * q)) + _stirling(f1) + _stirling(z) + _stirling(x1) + _stirling(w)
    return y if height <= bound else -1


@kernel
def draw_binomials(u: Floats, out: Ints, done: int, sizes: Ints, chances: Floats) -> tuple[int, int]:
    """Binomial draws, with `sizes` and `chances` recycled."""
    position = 0
    while done < out.size and position + 2 <= u.size:
        n, chance = sizes[done % sizes.size], chances[done % chances.size]
        p = min(chance, 1.0 - chance)
        draw = 0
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
