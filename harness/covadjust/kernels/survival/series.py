"""Sums of exp(row's factor x time's hazard) over rows or over times, by power series.

Term by term they would cost rows times event times. The series cost rows plus event times, and are cut off only where
their remainder is below rounding.
"""

import math

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.kernels.compile import kernel
from covadjust.kernels.elementary import exp_negative
from covadjust.kernels.interrupts import allow_interrupt

_TERMS = 32  # each is at most a third of the last one's bound
_OCTAVES = 2100  # more than doubles have
_LOWEST_OCTAVE = -1075
_BLOCK = 256


@kernel
def decayed_sums(x: Floats, weights: Floats, y: Floats) -> Floats:
    """For each y, the sum of weights exp(-x y). Both x and y are finite, and not negative.

    The x of one octave lie within a third of its centre c. With x = c (1 - u) and s = c y, their sum is
    exp(-s) times that of weights (u s)^m / m! over m, and exp(-s) s^m / m! is at most 1.
    """
    place = np.full(_OCTAVES, -1)
    centres = np.empty(_OCTAVES)
    octave_of, u = np.empty(x.size, np.int64), np.empty(x.size)
    octaves = 0
    for i in range(x.size):
        mantissa, exponent = math.frexp(max(x[i], 1e-300))
        if place[exponent - _LOWEST_OCTAVE] < 0:
            place[exponent - _LOWEST_OCTAVE] = octaves
            centres[octaves] = math.ldexp(0.75, exponent)
            octaves += 1
        octave_of[i], u[i] = place[exponent - _LOWEST_OCTAVE], 1.0 - mantissa / 0.75
    moments = np.zeros((octaves, _TERMS))
    for i in range(x.size):
        term, own = weights[i], moments[octave_of[i]]
        for m in range(_TERMS):
            own[m] += term
            term *= u[i]
    out = np.zeros(y.size)
    s, series = np.empty(_BLOCK), np.empty(_BLOCK)
    for octave in range(octaves):
        factorial = 1.0
        for m in range(1, _TERMS):
            factorial *= m
            moments[octave, m] /= factorial
        for low in range(0, y.size, _BLOCK):
            ys, sums = y[low : low + _BLOCK], out[low : low + _BLOCK]
            for k in range(ys.size):
                s[k] = min(centres[octave] * ys[k], 600.0)
                series[k] = 0.0
            for m in range(_TERMS - 1, -1, -1):
                moment = moments[octave, m]
                for k in range(ys.size):
                    series[k] = series[k] * s[k] + moment
            for k in range(ys.size):
                sums[k] += series[k] * exp_negative(-s[k])
        allow_interrupt(y.size * _TERMS)
    return out


@kernel
def inflated_at_risk(hazard: Floats, factors: Floats, weights: Floats, ends: Ints, terms: int) -> Floats:
    """For each time k, the sum of weights exp(factors hazard[k]) over the rows with ends > k.

    `hazard` does not fall, and the rows are sorted by `ends`.
    """
    out = np.zeros(hazard.size)
    powers = np.zeros(terms)  # the series' terms, summed over the rows at risk
    i = ends.size - 1
    for k in range(hazard.size - 1, -1, -1):
        if k + 1 < hazard.size and hazard[k] < hazard[k + 1]:
            ratio, scale = hazard[k] / hazard[k + 1], 1.0
            for m in range(terms):
                powers[m] *= scale
                scale *= ratio
        while i >= 0 and ends[i] > k:
            term, exponent = weights[i], factors[i] * hazard[k]
            for m in range(terms):
                powers[m] += term
                term *= exponent / (m + 1)
            i -= 1
        for m in range(terms):
            out[k] += powers[m]
    return out


@kernel
def inflated_by_row(hazard: Floats, factors: Floats, values: Floats, ends: Ints, terms: int) -> Floats:
    """For each row, the sum of values[k] exp(factor hazard[k]) over the times k < its end.

    This is the transpose of `inflated_at_risk`.
    """
    out = np.zeros(ends.size)
    powers = np.zeros(terms)  # the sums of values (hazard / the latest hazard)^m
    i = 0
    for k in range(hazard.size):
        ratio = hazard[k - 1] / hazard[k] if k > 0 and hazard[k] > 0.0 else 1.0
        scale = 1.0
        for m in range(terms):
            powers[m] = powers[m] * scale + values[k]
            scale *= ratio
        while i < ends.size and ends[i] <= k + 1:
            if ends[i] == k + 1:
                term, exponent = 1.0, factors[i] * hazard[k]
                for m in range(terms):
                    out[i] += term * powers[m]
                    term *= exponent / (m + 1)
            i += 1
    return out
