"""exp and log1p without branches or library calls, so that loops over rows vectorise.

Both are good to about one unit in the last place on their stated ranges.
"""

import math

from covadjust.kernels.compile import scalar
from covadjust.kernels.simd import as_bits, as_float

_LOG2_E = 1 / math.log(2)
_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")  # k * _LN2_HIGH is exact
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_ROUND = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_EXP = tuple(1 / math.factorial(k) for k in range(14))
_ATANH = tuple(2 / (2 * k + 1) for k in range(10))
_LN2 = math.log(2)


@scalar
def exp_negative(x: float) -> float:
    """exp(x) for x <= 0, floored at exp(-600) so that products with it stay normal numbers."""
    x = x if x > -600.0 else -600.0
    shifted = x * _LOG2_E + _ROUND
    k = shifted - _ROUND
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    c = _EXP
    s = r * r
    even = c[2] + s * (c[4] + s * (c[6] + s * (c[8] + s * (c[10] + s * c[12]))))
    odd = c[3] + s * (c[5] + s * (c[7] + s * (c[9] + s * (c[11] + s * c[13]))))
    return (1.0 + (r + s * (even + r * odd))) * as_float((as_bits(shifted) + 1023) << 52)


@scalar
def log1p_unit(x: float) -> float:
    """log(1 + x) for 0 <= x <= 1, from the series of atanh about 1 or about 2."""
    high = x > 0.41421356237309503
    t = (x - 1.0 if high else x) / (x + 3.0 if high else x + 2.0)
    c = _ATANH
    s = t * t
    q = s * s
    even = c[0] + q * (c[2] + q * (c[4] + q * (c[6] + q * c[8])))
    odd = c[1] + q * (c[3] + q * (c[5] + q * (c[7] + q * c[9])))
    return t * (even + s * odd) + (_LN2 if high else 0.0)


@scalar
def expit(x: float) -> float:
    """1 / (1 + exp(-x))."""
    e = exp_negative(-abs(x))
    return (1.0 if x >= 0.0 else e) / (1.0 + e)
