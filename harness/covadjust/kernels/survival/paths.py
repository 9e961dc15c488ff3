"""Each row's expected outcome under cause-specific hazards, its augmented residual, and their derivatives.

The outcome is payoff[k] if the event of interest comes at time k, and otherwise 0. At time k a row has the hazards
alpha of that event and beta of competing ones. It survives with s = exp(-alpha - beta), and has the event with
p = alpha (1 - s) / (alpha + beta). So the outcome that it can expect just before k is

    Q[k] = p payoff[k] + s Q[k + 1].

The residual adds up each change in that expectation while the row is followed, weighted by H[k], the inverse
probability of being still uncensored. Q[0] plus the residual is the doubly robust outcome of Robins and Rotnitzky.

It takes time in proportion to rows times event times, but memory only to their sum.
"""

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.kernels.compile import kernel
from covadjust.kernels.elementary import exp_negative
from covadjust.kernels.interrupts import allow_interrupt

EVENT, COMPETING, CENSORING = range(3)
_SMALL = 1e-3  # a hazard under which (1 - s) / h comes from its series


@kernel
def expected_outcomes(
    hazards: Floats, factors: Floats, payoff: Floats, population: Floats, weights: Floats, ends: Ints, fates: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    """Q[0] and the residual of each row; and the gradient of population'Q[0] + weights'residual.

    `hazards` is (3, times): the steps of EVENT and COMPETING, and the cumulative hazard of CENSORING just before.
    `factors` is (3, rows), which multiply them. A row is at risk at the times before its `ends`, and its fate at the
    last of them is EVENT, COMPETING, or else it survives that. The gradient is in the hazards and in log(factors).
    """
    times, n = payoff.size, population.size
    expected, residuals = np.zeros(n), np.zeros(n)
    by_hazard, by_factor = np.zeros((3, times)), np.zeros((3, n))
    event, competing, censoring = hazards[EVENT], hazards[COMPETING], hazards[CENSORING]
    by_event, by_competing, by_censoring = by_hazard[EVENT], by_hazard[COMPETING], by_hazard[CENSORING]
    survives, ratio, slope, gain = np.empty(times), np.empty(times), np.empty(times), np.empty(times)
    q, by_q = np.zeros(times + 1), np.zeros(times + 1)
    q_after, by_q_after = q[1:], by_q[1:]
    inflation, changes = np.empty(times), np.empty(times)
    for i in range(n):
        first, second, third = factors[EVENT, i], factors[COMPETING, i], factors[CENSORING, i]
        for k in range(times):
            alpha = first * event[k]
            h = alpha + second * competing[k]
            s = exp_negative(-h)
            inverse = 1.0 / max(h, _SMALL)
            exact = (1.0 - s) * inverse
            survives[k] = s
            ratio[k] = exact if h > _SMALL else 1.0 - h * (1 / 2 - h * (1 / 6 - h * (1 / 24 - h / 120)))
            slope[k] = (s - exact) * inverse if h > _SMALL else -1 / 2 + h * (1 / 3 - h * (1 / 8 - h / 30))
            gain[k] = alpha * ratio[k] * payoff[k]
        running = 0.0
        for k in range(times - 1, -1, -1):
            running = gain[k] + survives[k] * running
            q[k] = running
        expected[i] = running

        by_q[:] = 0.0
        by_q[0] = population[i]
        weight = weights[i]
        end = ends[i] if weight != 0.0 else 0
        for k in range(end):
            inflation[k] = 1.0 / exp_negative(-third * censoring[k])
            changes[k] = q_after[k] - q[k]
            by_q[k] -= weight * inflation[k]
        has_ended = end > 0 and fates[i] != CENSORING
        if has_ended:
            changes[end - 1] = (payoff[end - 1] if fates[i] == EVENT else 0.0) - q[end - 1]
        for k in range(end - 1 if has_ended else end):
            by_q_after[k] += weight * inflation[k]
        residual = by_third = 0.0
        for k in range(end):
            term = inflation[k] * changes[k]
            residual += term
            by_third += term * censoring[k]
            by_censoring[k] += weight * third * term
        residuals[i] = residual
        by_factor[CENSORING, i] = weight * third * by_third

        running = by_q[0]
        for k in range(times):
            running = by_q_after[k] + survives[k] * running
            by_q_after[k] = running
        by_first = by_second = 0.0
        for k in range(times):
            by_beta = by_q[k] * (payoff[k] * first * event[k] * slope[k] - survives[k] * q_after[k])
            by_alpha = by_beta + by_q[k] * payoff[k] * ratio[k]
            by_event[k] += first * by_alpha
            by_competing[k] += second * by_beta
            by_first += by_alpha * event[k]
            by_second += by_beta * competing[k]
        by_factor[EVENT, i], by_factor[COMPETING, i] = first * by_first, second * by_second
        allow_interrupt(100 * times)
    return expected, residuals, by_hazard, by_factor
