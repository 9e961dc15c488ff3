"""E-values (VanderWeele and Ding 2017): how strong an unmeasured confounder must be to explain an effect away.

An E-value is the least risk ratio that the confounder must have with both the exposure and the outcome, beyond the
covariates. Every measure is first put on the scale of a risk ratio.
"""

import numpy as np

from covadjust.arrays import Floats

_RARE = 0.15  # the risk up to which an odds ratio or a hazard ratio stands for the risk ratio
_PER_STANDARD_DEVIATION = 0.91  # the log risk ratio of a standardised difference of 1


def _of_ratio(ratio: float) -> float:
    with np.errstate(divide="ignore"):
        away_from_one = np.maximum(ratio, np.reciprocal(ratio))
    return float(away_from_one + np.sqrt(away_from_one * (away_from_one - 1)))


def e_values(risk_ratios: Floats) -> tuple[float, float]:
    """From an estimate with its lower and upper limit: that of the estimate, and that of the limit nearer to 1."""
    estimate, lower, upper = risk_ratios
    return _of_ratio(estimate), _of_ratio(np.clip(1.0, lower, upper))


def from_difference(differences: Floats, sd: float) -> Floats:
    """The risk ratios that differences in a continuous outcome stand for."""
    with np.errstate(all="ignore"):
        return np.exp(_PER_STANDARD_DEVIATION * differences / sd)


def from_risk_difference(differences: Floats, reference_risk: float) -> Floats:
    """With the reference's risk taken as known."""
    with np.errstate(all="ignore"):
        return np.maximum(1 + differences / reference_risk, 0)


def from_odds_ratio(ratios: Floats, risk: float) -> Floats:
    """For a common outcome, the square root (VanderWeele 2017)."""
    return ratios if risk < _RARE else np.sqrt(ratios)


def from_hazard_ratio(ratios: Floats, risk: float) -> Floats:
    """`risk` is the share with an event by the end of follow-up."""
    if risk < _RARE:
        return ratios
    with np.errstate(all="ignore"):
        return (1 - 0.5 ** np.sqrt(ratios)) / (1 - 0.5 ** np.sqrt(1 / ratios))
