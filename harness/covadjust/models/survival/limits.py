"""Limits for a probability on the scales that R's `survfit` offers."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import check_choice
from covadjust.results.distributions import critical_value

SCALES = ("log", "log-log", "plain")


def probability_columns(estimate: Floats, se: Floats, alpha: float, method: str) -> dict[str, Floats]:
    """A table's columns. Only plain limits exist at an estimate of 0."""
    check_choice("method", method, SCALES)
    margins = np.multiply.outer([-1, 1], critical_value(alpha) * se)
    with np.errstate(all="ignore"):
        if method == "plain":
            limits = estimate + margins
        elif method == "log":
            limits = estimate * np.exp(margins / estimate)
        else:
            limits = estimate ** np.exp(margins / (estimate * np.log(estimate)))
    lower, upper = np.clip(limits, 0, 1)
    return {"estimate": estimate, "se": se, "lower": lower, "upper": upper}
