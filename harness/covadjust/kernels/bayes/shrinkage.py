"""Logistic or linear regression under the horseshoe or a Student-t prior, at a few passes over the non-zeros.

Given Polya-Gamma weights omega the logistic model is normal; in the linear one omega is the errors' precision.
Each coefficient is drawn with the intercept integrated out, and the horseshoe's local scale with the coefficient
integrated out too. The intercept's normal prior is one more row, after the data, that holds the columns' means.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from covadjust.arrays import Floats
from covadjust.kernels.bayes.columns import MixedMatrix, add_column, column_dot, column_sums
from covadjust.kernels.bayes.correlated import CorrelatedBlock, redraw_block
from covadjust.kernels.bayes.variates import polya_gamma
from covadjust.kernels.compile import inlined, internal, kernel
from covadjust.kernels.elementary import exp_negative, log1p_unit

INTERCEPT_SD = 10.0
INTERCEPT, TAU, LOG_LIKELIHOOD = -3, -2, -1  # places in a state, after the coefficients


class Shrinkage(NamedTuple):
    """`response` is y, less 1/2 unless the model is `linear`. It is zero in the prior's row and the padding."""

    x: MixedMatrix
    response: Floats
    n: int
    linear: bool
    horseshoe: bool
    scale: float  # of tau's half-Cauchy, or of the t with 3 degrees of freedom
    block: CorrelatedBlock


@internal
def _log_likelihood(kappa: Floats, eta: Floats, n: int, factor: float, shift: float) -> float:
    total = 0.0
    for i in range(n):
        value = factor * eta[i] + shift
        total += kappa[i] * value - 0.5 * abs(value) - log1p_unit(exp_negative(-abs(value)))
    return total


@inlined
def _error_precision(random: Generator, y: Floats, eta: Floats, n: int) -> float:
    """Under a flat prior on the errors' standard deviation, for a `y` of variance 1."""
    squares = 1e-8  # so that an exact fit stays finite
    for i in range(n):
        squares += (y[i] - eta[i]) ** 2
    return random.standard_gamma(0.5 * max(n - 1, 1)) * 2.0 / squares


@inlined
def _local_scale(random: Generator, s: float, tau: float, g: float, q: float) -> float:
    """Two independence steps, from an equal mixture of the prior and a half-Cauchy at the data's scale.

    The data give the coefficient the precision g and the mean q / g, and s is its prior standard deviation.
    """
    wide = max(abs(q) / g, 1.0 / math.sqrt(g))
    factor, exponent, proposed = 0.0, 0.0, s
    for step in range(3):
        if step:
            u = 2.0 * random.random()
            proposed = (tau if u < 1.0 else wide) * math.tan(0.5 * math.pi * (1.0 - u % 1.0))
        square = proposed * proposed
        shrink = 1.0 / (1.0 + g * square)
        prior = tau * (wide * wide + square)
        new_factor = math.sqrt(shrink) * prior / (prior + wide * (tau * tau + square))
        new_exponent = 0.5 * q * q * square * shrink
        if step == 0 or random.random() * factor < new_factor * math.exp(new_exponent - exponent):
            s, factor, exponent = proposed, new_factor, new_exponent
    return s


@inlined
def _global_scale(random: Generator, tau: float, scales: Floats, prior: float) -> float:
    """Metropolis steps on log tau, with each column's own scale fixed."""
    for _ in range(2):
        step = 2.4 * math.sqrt(2.0 / (scales.size + 1)) * random.standard_normal()
        new = tau * math.exp(step)
        jacobian = step
        gain = jacobian + scales.size * step + math.log((prior**2 + tau**2) / (prior**2 + new**2))
        for low in range(0, scales.size, 32):
            product = 1.0
            for s in scales[low : low + 32]:
                product *= (tau * tau + s * s) / (new * new + s * s)
            gain += math.log(product)
        tau = new if -random.standard_exponential() < gain else tau
    return tau


@inlined
def _move_together(random: Generator, model: Shrinkage, state: Floats, scales: Floats, eta: Floats) -> None:
    """Stretch and shift the whole linear predictor, without omega, which makes both slow where scores are extreme."""
    n, k = model.n, scales.size
    factor = 1.0
    shift = 0.0
    log_p = _log_likelihood(model.response, eta, n, 1.0, 0.0)
    precision = 0.0
    for s in scales:
        precision += 1.0 / (s * s)
    for turn in range(4):
        step = 2.0 * random.standard_normal() * n ** (-0.5 * random.random())
        stretching = turn % 2 == 1  # the other turns shift
        stretch = math.exp(step) if stretching else 1.0
        new_factor = factor * stretch
        new_shift = shift * stretch if stretching else shift + step
        new_log_p = _log_likelihood(model.response, eta, n, new_factor, new_shift)
        gain = ((factor * eta[n] + shift) ** 2 - (new_factor * eta[n] + new_shift) ** 2) / (2 * INTERCEPT_SD**2)
        if stretching and model.horseshoe:
            ratio = state[TAU] / model.scale
            gain += 2.0 * step + math.log((1.0 + (factor * ratio) ** 2) / (1.0 + (new_factor * ratio) ** 2))
        elif stretching:
            gain += (1.0 - 3.0 * k) * step + 1.5 * model.scale**2 * precision * (factor**-2 - new_factor**-2)
        if -random.standard_exponential() < gain + new_log_p - log_p:
            factor, shift, log_p = new_factor, new_shift, new_log_p
    for j in range(k):
        state[j] *= factor
        scales[j] *= factor
    for i in range(n + 1):
        eta[i] = factor * eta[i] + shift
    state[INTERCEPT] = factor * state[INTERCEPT] + shift
    state[LOG_LIKELIHOOD] = log_p
    state[TAU] *= factor if model.horseshoe else 1.0


@kernel
def shrink(random: Generator, model: Shrinkage, state: Floats, scales: Floats, thin: int, out: Floats) -> None:
    """Fill each row of `out` with the state after `thin` more iterations."""
    x, n, k = model.x, model.n, scales.size
    kappa = model.response.copy()  # omega times the working response
    omega = np.zeros(kappa.size)
    r = np.zeros(kappa.size)
    eta = np.empty(n + 1)
    moments = np.empty((k, 2))
    for i in range(n + 1):
        omega[i], eta[i] = 1.0, state[INTERCEPT]
    for j in range(k):
        add_column(x, j, state[j], omega, eta)
    omega[n] = INTERCEPT_SD**-2
    for iteration in range(out.shape[0] * thin):
        if model.linear:
            precision = _error_precision(random, model.response, eta, n)
            state[LOG_LIKELIHOOD] = 0.5 * n * math.log(precision)  # up to a term that varies little
            for i in range(n):
                omega[i] = precision
                kappa[i] = precision * model.response[i]
        else:
            polya_gamma(random, eta, n, omega)
        for i in range(n + 1):
            r[i] = kappa[i] - omega[i] * eta[i]
        if model.block.members.size and iteration % model.block.period == 0:
            state[INTERCEPT] += redraw_block(random, model.block, omega, r, state, scales)
        weight, residual = 0.0, 0.0
        for i in range(n + 1):
            weight += omega[i]
            residual += r[i]
        for sweep in range(2):
            for j in range(k):
                if sweep == 0:
                    first, second = column_sums(x, j, omega)
                    moments[j, 0] = first
                    moments[j, 1] = max(second - first * first / weight, 1e-300)
                u, g = moments[j, 0], moments[j, 1]
                q = column_dot(x, j, r) - u * residual / weight + g * state[j]
                if model.horseshoe:
                    scales[j] = _local_scale(random, scales[j], state[TAU], g, q)
                else:
                    gamma = random.standard_exponential() + random.standard_exponential()
                    scales[j] = math.sqrt(0.5 * (3.0 * model.scale**2 + state[j] ** 2) / gamma)
                variance = scales[j] ** 2 / (1.0 + g * scales[j] ** 2)
                change = variance * q + math.sqrt(variance) * random.standard_normal() - state[j]
                add_column(x, j, -change, omega, r)
                state[j] += change
                residual -= u * change
            if model.horseshoe:
                state[TAU] = _global_scale(random, state[TAU], scales, model.scale)
        shift = residual / weight + random.standard_normal() / math.sqrt(weight)
        state[INTERCEPT] += shift
        for i in range(n + 1):
            eta[i] = (kappa[i] - r[i]) / omega[i] + shift
        if not model.linear:
            _move_together(random, model, state, scales, eta)
        for j in range(state.size):
            out[iteration // thin, j] = state[j]
