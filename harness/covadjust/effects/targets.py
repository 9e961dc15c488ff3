"""The population that a regression's predictions are averaged over."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.diagnostics.checks import beyond_data_checks, regression_overlap_checks, study_checks
from covadjust.study.levels import Level
from covadjust.study.study import Study

ESTIMANDS = {"all": "ATE", "exposed": "ATT", "unexposed": "ATC"}  # by target
_POPULATIONS = {"all": "", "exposed": "the exposed among ", "unexposed": "the unexposed among "}


def target_weights(levels: list[Level], target: str, weights: Floats) -> Floats:
    """Each row's weight in the target population."""
    reference, *others = levels
    if target == "all":
        return weights
    if target == "unexposed":
        return weights * reference.observed
    return weights * np.any([level.observed for level in others], axis=0)


def target_words(study: Study, target: str) -> str:
    """Who is in it."""
    return f"{_POPULATIONS[target]}{study.population} ({ESTIMANDS[target]})"


def regression_checks(study: Study, levels: list[Level], target: str = "all") -> list[str]:
    """All the checks of the data, for an effect that a regression gives."""
    notes = regression_overlap_checks(study, len(levels), ESTIMANDS[target])
    if study.exposure.is_dose:
        notes += beyond_data_checks(study.exposure, [level.amount for level in levels])
    return [*notes, *study_checks(study), *study.doubts]
