"""The latent variables that make logistic and probit regression conditionally normal."""

import math

from numpy.random import Generator

from covadjust.arrays import Floats
from covadjust.kernels.compile import inlined, kernel
from covadjust.kernels.elementary import exp_negative

_JOIN = 0.64  # where the two series for the Jacobi density meet
_LEVY_MASS = 2 * math.erfc(1 / math.sqrt(2 * _JOIN))
_SURELY = 0.994  # the density is at least this share of its series' first term


@inlined
def _below_series(u: float, x: float) -> bool:
    """Whether u lies under the Jacobi density at x, as a share of the first term of its alternating series."""
    rate = 2.0 / x if x <= _JOIN else 0.5 * math.pi**2 * x
    partial = 1.0
    n = 1
    while True:
        term = (2 * n + 1) * math.exp(-rate * n * (n + 1))
        partial += -term if n & 1 else term
        if (u <= partial) == bool(n & 1):
            return u <= partial
        n += 1


@kernel
def polya_gamma(random: Generator, eta: Floats, n: int, out: Floats) -> None:
    """out[:n] ~ PG(1, eta), exactly (Polson, Scott and Windle 2013).

    Left of the join the envelope is Levy's density for a small eta, and a whole inverse Gaussian for a large
    one. Both have masses without a normal integral, and no term overflows.
    """
    for i in range(n):  # the chance of the envelope's right part
        z = 0.5 * abs(eta[i])
        rate = 0.125 * math.pi**2 + 0.5 * z * z
        small = z * _JOIN < 1.0
        right = 0.5 * math.pi * exp_negative((0.0 if small else z) - rate * _JOIN)
        out[i] = right / (right + rate * (_LEVY_MASS if small else 2.0))
    for i in range(n):
        z = 0.5 * abs(eta[i])
        x = 0.0
        while z < math.inf:
            u = random.random()
            if u < out[i]:
                x = _JOIN + random.standard_exponential() / (0.125 * math.pi**2 + 0.5 * z * z)
                u = u / out[i]  # uniform again, for the test below
            elif z * _JOIN < 1.0:
                e = random.standard_exponential()
                while e * e * _JOIN > 2.0 * random.standard_exponential():
                    e = random.standard_exponential()
                x = _JOIN / (1.0 + _JOIN * e) ** 2
                u = (u - out[i]) / ((1.0 - out[i]) * exp_negative(-0.5 * z * z * x))
            else:
                half = 0.5 * random.standard_normal() ** 2 / z
                ratio = 1.0 + half + math.sqrt(half * (2.0 + half))
                x = (1.0 / ratio if random.random() * (1.0 + ratio) < ratio else ratio) / z
                u = (u - out[i]) / (1.0 - out[i]) if x <= _JOIN else 2.0
            if u < _SURELY or (u < 1.0 and _below_series(u, x)):
                break
        out[i] = 0.25 * x


@kernel
def probit_errors(random: Generator, eta: Floats, signs: Floats, out: Floats) -> None:
    """Standard normal errors, given that eta plus each has its sign (Albert and Chib 1993; Robert 1995)."""
    for i in range(eta.size):
        bound = -signs[i] * eta[i]
        if bound < 0.6:
            e = -math.inf
            while e <= bound:
                e = random.standard_normal()
                e = abs(e) if bound >= 0.0 else e
        else:
            rate = 0.5 * (bound + math.sqrt(bound * bound + 4.0))
            e = bound + random.standard_exponential() / rate
            while (e - rate) ** 2 > 2.0 * random.standard_exponential():
                e = bound + random.standard_exponential() / rate
        out[i] = signs[i] * e
