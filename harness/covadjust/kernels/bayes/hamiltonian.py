"""Hamiltonian Monte Carlo for BPSA, in the coordinates of the normal approximation at a mode.

With several modes the state includes one of them, drawn by its share of a mixture of those approximations.
A step from one mode to the matching point of another gives each its right mass (Pompe, Holmes and Latuszynski 2020).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from covadjust.arrays import Floats
from covadjust.kernels.bayes.density import (
    OUTCOME_TERMS,
    Logistic,
    coefficients_at,
    fill_spline,
    find_mode,
    log_density,
    times_root,
)
from covadjust.kernels.compile import as_bool, as_int, internal, kernel
from covadjust.kernels.elementary import expit
from covadjust.kernels.linalg import assign, combine, dot

_POINT, _GRADIENT, _NEW_POINT, _NEW_GRADIENT, _THETA, _MOMENTUM = range(6)
_ACCEPTED = 0.85  # the share that tuning aims at
_MAX_LEAPFROG_STEPS = 100
_NEARLY_NORMAL = 1.0  # the summed variance of beta and xi, up to which a short chain will do
_USUAL_STEPS = (0.75, 0.75, 0.3)
_MIXED_STEPS = (0.75, 0.3, 0.08)
_TAILS = 8.0  # degrees of freedom of the mixture's components


class Modes(NamedTuple):
    """Each mode's centre; R, with covariance R'R, and the inverse of R'; log |R|; and its log mass."""

    centres: Floats
    roots: Floats
    whiteners: Floats
    log_volumes: Floats
    log_masses: Floats


@internal
def _leapfrog(random: Generator, model: Logistic, root: Floats, step: float, work: Floats) -> tuple[float, float]:
    """Propose the end of a trajectory. Returns its log density, and the kinetic energy lost.

    A quarter turn makes a normal target forget its start. The joint posterior has a long, curved ridge, and gets more.
    """
    point, gradient, momentum = work[_NEW_POINT], work[_NEW_GRADIENT], work[_MOMENTUM]
    turn = 0.5 * math.pi * (0.7 + (3.3 if model.knots.size else 0.7) * random.random())
    n_steps = min(int(turn / step + random.random()), _MAX_LEAPFROG_STEPS) or 1
    step = min(step * 1.2, turn / n_steps)
    lost = 0.0
    log_p = 0.0
    assign(point, work[_POINT])
    assign(gradient, work[_GRADIENT])
    for j in range(point.size):
        momentum[j] = random.standard_normal()
        lost += 0.5 * momentum[j] ** 2
    for _ in range(n_steps):
        times_root(root, as_bool(False), gradient, 0.5 * step, momentum)
        times_root(root, as_bool(True), momentum, step, point)
        log_p = log_density(model, point, work[_THETA], gradient)
        times_root(root, as_bool(False), gradient, 0.5 * step, momentum)
    for j in range(point.size):
        lost -= 0.5 * momentum[j] ** 2
    return log_p, lost


@internal
def _accept(random: Generator, gain: float, work: Floats) -> bool:
    if not -random.standard_exponential() < gain:
        return False
    assign(work[_POINT], work[_NEW_POINT])
    assign(work[_GRADIENT], work[_NEW_GRADIENT])
    return True


@internal
def _whiten(modes: Modes, m: int, point: Floats, out: Floats) -> None:
    out[:] = 0.0
    times_root(modes.whiteners[m], as_bool(False), point, 1.0, out)
    times_root(modes.whiteners[m], as_bool(False), modes.centres[m], -1.0, out)


@internal
def _log_shares(modes: Modes, point: Floats, whitened: Floats, out: Floats) -> None:
    top, total = -math.inf, 0.0
    for m in range(out.size):
        _whiten(modes, m, point, whitened)
        distance = 0.0
        for value in whitened:
            distance += value * value
        out[m] = (
            modes.log_masses[m] - modes.log_volumes[m] - 0.5 * (_TAILS + whitened.size) * math.log(_TAILS + distance)
        )
        top = max(top, out[m])
    for m in range(out.size):
        total += math.exp(out[m] - top)
    for m in range(out.size):
        out[m] -= top + math.log(total)


@kernel
def sample_hmc(
    random: Generator,
    model: Logistic,
    modes: Modes,
    point: Floats,
    steps: Floats,
    tuning: float,
    thin: int,
    out: Floats,
) -> None:
    """Fill each row of `out` with the coefficients after `thin` more iterations. `tuning` adapts each mode's step."""
    count = steps.size
    work = np.zeros((6, point.size))
    shares = np.zeros(count)
    new_shares = np.zeros(count)
    whitened = work[_MOMENTUM]
    assign(work[_POINT], point)
    log_p = log_density(model, point, work[_THETA], work[_GRADIENT])
    _log_shares(modes, point, whitened, shares)
    for iteration in range(out.shape[0] * thin):
        for jump in range(min(count, 2)):
            m = 0
            left = random.random() - math.exp(shares[0])
            while left > 0.0 and m < count - 1:
                m += 1
                left -= math.exp(shares[m])
            if jump:
                other = (m + 1 + int(random.random() * (count - 1))) % count
                _whiten(modes, m, work[_POINT], whitened)
                assign(work[_NEW_POINT], modes.centres[other])
                times_root(modes.roots[other], as_bool(True), whitened, 1.0, work[_NEW_POINT])
                new_log_p = log_density(model, work[_NEW_POINT], work[_THETA], work[_NEW_GRADIENT])
                gain = modes.log_volumes[other] - modes.log_volumes[m]
            else:
                other = m
                new_log_p, gain = _leapfrog(random, model, modes.roots[m], steps[m], work)
                chance = math.exp(min(new_log_p - log_p + gain, 0.0)) if new_log_p + gain > -math.inf else 0.0
                steps[m] = min(steps[m] * math.exp(tuning * (chance - _ACCEPTED)), 1.5)
            if count > 1:
                _log_shares(modes, work[_NEW_POINT], whitened, new_shares)
            if _accept(random, new_log_p - log_p + gain + new_shares[other] - shares[m], work):
                log_p = new_log_p
                assign(shares, new_shares)
        coefficients_at(model, work[_POINT], out[iteration // thin])
    assign(point, work[_POINT])


@kernel
def draw_outcome_models(
    random: Generator, exposure: Logistic, outcome: Logistic, knots: Floats, inner: int, draws: Floats
) -> None:
    """Complete `draws`, whose rows hold gamma, then beta and xi, then the mean risks without and with the exposure.

    `outcome` has the design (a, 1, g2, g3), which is rewritten for each gamma. With `inner` steps above zero, beta
    and xi are drawn given gamma, by a chain from their mode: of that length, or 8 times it if they may be skewed.
    """
    p = exposure.z.shape[0]
    n = exposure.a.size
    scores, g2, g3 = exposure.rows[0], outcome.z[2], outcome.z[3]
    mode = np.zeros(OUTCOME_TERMS)
    work = np.zeros((6, OUTCOME_TERMS))
    for d in range(draws.shape[0]):
        combine(exposure.z, p, draws[d], scores, as_int(0), scores.size)
        fill_spline(scores[:n], knots, g2, g3)
        theta = draws[d, p : p + OUTCOME_TERMS]
        if inner:
            root = find_mode(outcome, mode, 0.01)
            assign(work[_POINT], mode)
            log_p = log_density(outcome, mode, work[_THETA], work[_GRADIENT])
            variance = 0.0
            for j in range(OUTCOME_TERMS):
                variance += dot(root[j], root[j]) * max(outcome.bound, 1.0) ** 2
            steps = _USUAL_STEPS if variance < _NEARLY_NORMAL else _MIXED_STEPS
            for turn in range(inner if variance < _NEARLY_NORMAL else 8 * inner):
                new_log_p, lost = _leapfrog(random, outcome, root, steps[turn % 3], work)
                log_p = new_log_p if _accept(random, new_log_p - log_p + lost, work) else log_p
            coefficients_at(outcome, work[_POINT], theta)
        beta = theta[0]
        xi1 = theta[1]
        xi2 = theta[2]
        xi3 = theta[3]
        without = 0.0
        under = 0.0
        for i in range(n):
            eta = xi1 + xi2 * g2[i] + xi3 * g3[i]
            without += expit(eta)
            under += expit(eta + beta)
        draws[d, -2], draws[d, -1] = without / n, under / n
