"""The populations that an effect can be for, and the weights that users give for one."""

from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError, check_choice

ESTIMANDS = ("ATE", "ATT", "ATC", "overlap")


def check_estimand(given: str, choices: tuple[str, ...] = ESTIMANDS) -> str:
    """The estimand's own name, from one in any letter case."""
    names = {name.upper(): name for name in ESTIMANDS} | {"ATO": "overlap"}
    estimand = names.get(str(given).upper(), given)
    check_choice("estimand", estimand, choices)
    return estimand


def target_counts(estimand: str, codes: Any, compared: int, counts: Floats) -> Floats:
    """Each row's count in the target population. The exposed are those with any compared level but the first."""
    if estimand == "ATT":
        return counts * ((codes > 0) & (codes < compared))
    return counts * (codes == 0) if estimand == "ATC" else counts


def check_given_weights(weights: Floats, codes: Any, compared: int) -> Floats:
    """Refuse weights that leave one of the first `compared` levels without a mean."""
    has_every_arm = all(weights[codes == level].any() for level in range(compared))
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any() and has_every_arm):
        raise InputError("weights must be finite and not negative, with some positive in each arm.")
    return weights
