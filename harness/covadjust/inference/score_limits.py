"""Limits for risks and mean counts, and for their contrasts, that hold with few events or none.

Each mean gets Wilson's (1927) score limits on its effective size, as survey proportions do (Korn and Graubard 1998).
A contrast's limits are recovered from those by the method of variance estimates recovery, MOVER (Zou and Donner 2008).
For two unadjusted risks that is Newcombe's (1998) interval.
"""

import math

# A variance from few events is poor, and from none it is 0. So the effective size is found as if the arm had these
# further events, of average weight. With many events they count for nothing, and with none they give Kish's size.
_ADDED_EVENTS = 2.0
_TINY = 1e-15


class BoundedMean:
    """A risk or a mean count, from its estimated variance and Kish's effective number of people behind it."""

    def __init__(self, value: float, variance: float, people: float, is_risk: bool) -> None:
        self.value, self.is_risk = value, is_risk
        self.variance = variance + _ADDED_EVENTS / people**2
        one_persons = value * (1 - value) if is_risk else value
        self.size = (one_persons + _ADDED_EVENTS / people) / self.variance  # of a plain mean that varies as much

    def limits(self, critical: float) -> tuple[float, float]:
        """The means m with (value - m)^2 = critical^2 V(m) / size, where V(m) is m (1 - m) for a risk and else m."""
        k = critical**2 / self.size
        square = 1 + k if self.is_risk else 1.0  # the coefficient of m^2
        centre = self.value + k / 2
        upper = (centre + math.sqrt(max(centre**2 - square * self.value**2, 0))) / square
        lower = self.value**2 / (square * upper)  # by the product of the roots, which does not cancel
        return lower, min(upper, 1.0) if self.is_risk else upper


def _on_scale(measure: str, mean: float) -> float:
    if measure == "RD":
        return mean
    logarithm = math.log(max(mean, _TINY))
    return logarithm if measure == "RR" else logarithm - math.log(max(1 - mean, _TINY))


def _margin(measure: str, falling: BoundedMean, rising: BoundedMean, covariance: float, critical: float) -> float:
    """How far a contrast can move, if one mean can fall to its lower limit and the other rise to its upper."""
    fall = _on_scale(measure, falling.value) - _on_scale(measure, falling.limits(critical)[0])
    rise = _on_scale(measure, rising.limits(critical)[1]) - _on_scale(measure, rising.value)
    correlation = covariance / math.sqrt(falling.variance * rising.variance)
    return math.sqrt(max(fall**2 + rise**2 - 2 * correlation * fall * rise, 0))


def contrast_limits(
    measure: str, reference: BoundedMean, other: BoundedMean, covariance: float, critical: float
) -> tuple[float, float]:
    """Of the other mean against the reference, with ratios as logarithms."""
    value = _on_scale(measure, other.value) - _on_scale(measure, reference.value)
    lower = value - _margin(measure, other, reference, covariance, critical)
    upper = value + _margin(measure, reference, other, covariance, critical)
    return lower, upper


def contrast_statistic(measure: str, reference: BoundedMean, other: BoundedMean, covariance: float) -> float:
    """The critical value at which `contrast_limits` just reach no effect."""
    lower, higher = (reference, other) if reference.value < other.value else (other, reference)
    distance = _on_scale(measure, higher.value) - _on_scale(measure, lower.value)
    if not distance > 0:
        return 0.0
    # The secant method on logarithms, in which the margin is nearly a line of slope 1.
    wald = (higher.value - lower.value) / math.sqrt(higher.variance + lower.variance)
    log_critical, slope, step, last_gap = math.log(wald), 1.0, 0.0, 0.0
    for _ in range(50):
        margin = _margin(measure, higher, lower, covariance, math.exp(log_critical))
        gap = math.log(max(margin, _TINY) / distance)
        if abs(gap) < 1e-9:
            break
        if step:
            slope = min(max((gap - last_gap) / step, 0.1), 3.0)
        step, last_gap = min(max(-gap / slope, -5.0), 2.0), gap
        log_critical += step
    return math.exp(log_critical)
