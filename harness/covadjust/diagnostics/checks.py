"""What the data cannot support. Every estimator runs these checks, and gets notes, of which the serious also warn."""

from collections.abc import Iterable

import numpy as np

from covadjust.arrays import Floats
from covadjust.diagnostics.codes import covariate_code_notes, dose_notes
from covadjust.diagnostics.columns import column_names
from covadjust.diagnostics.differences import IMBALANCED, weighted_differences
from covadjust.diagnostics.overlap import EXTREME_SCORE, arm_sizes, overlap_problem
from covadjust.errors import BalanceWarning, ConvergenceError, OverlapWarning, warn
from covadjust.formula.grouped import Columns
from covadjust.models.family import LOGISTIC
from covadjust.models.grouped.likelihood import likelihood_of
from covadjust.models.optimum import find_optimum
from covadjust.study.study import Study
from covadjust.study.variables import Exposure

_UNMATCHED_SHARE = 0.05  # of the target population, above which a regression's extrapolation is called poor overlap
_WIDE = 200  # columns of a matrix, beyond which it is taken to be coded already
_ROWS_PER_COLUMN = 25  # of each arm, which are enough to judge overlap


def study_checks(study: Study) -> list[str]:
    """Of the coding of a dose and the covariates. The study's own notes have its lost rows and its outcome's coding."""
    notes = dose_notes(study.exposure.name, study.exposure.values) if study.exposure.is_dose else []
    is_wide = study.given_matrix is not None and len(study.given_matrix.names) > _WIDE
    return notes if is_wide else notes + covariate_code_notes(study)


def _remedy(exposure: Exposure, has_scores: bool) -> str:
    if exposure.is_dose:
        return "propensity='entropy', a transform of the dose, or standardize"
    return "trim, or ipw with estimand='overlap'" if has_scores else "another estimand, or fewer covariates"


def imbalance_checks(
    study: Study, weights: Floats, estimand: str, how: str = "weighting", advice: str = ""
) -> list[str]:
    """Of the balance that some weights leave."""
    differences = np.abs(weighted_differences(study, weights, estimand))
    count = np.count_nonzero(differences > IMBALANCED)
    if not count:
        return []
    worst = int(np.nanargmax(differences))
    names = column_names(study.design) if study.given_matrix is None else study.given_matrix.names
    measure = "correlation with the dose" if study.exposure.is_dose else "standardised difference"
    advice = advice or "splines or interactions in the covariates may help"
    note = (
        f"Imbalance: after {how}, the {measure} exceeds {IMBALANCED} for {count} of {len(differences):,} columns, "
        f"most of all '{names[worst]}' ({differences[worst]:.3f}). See the balance table; {advice}."
    )
    return [warn(note, BalanceWarning)]


def weight_checks(study: Study, weights: Floats, scores: Floats | None, estimand: str, remedy: str = "") -> list[str]:
    """Of overlap and of balance. `scores` are as `Weights.probabilities` gives them."""
    notes: list[str] = []
    sizes = arm_sizes(study.exposure, weights / study.counts)  # a survey's own weights say nothing of overlap
    used_scores = None if scores is None else scores.compress(weights > 0, axis=-1)
    if problem := overlap_problem(sizes, used_scores, estimand, remedy or _remedy(study.exposure, scores is not None)):
        notes.append(warn(problem, OverlapWarning))
    return notes + imbalance_checks(study, weights, estimand)


def extrapolation_checks(exposed: Floats, scores: Floats, estimand: str = "ATE") -> list[str]:
    """Of overlap, for a regression: how much of the target population has next to no counterparts in the other arm."""
    share = exposed.mean()
    # Where few are exposed, every score is small. Only one that is also small beside the others shows poor overlap.
    lacks_exposed = scores < min(EXTREME_SCORE, share / 5)
    lacks_unexposed = 1 - scores < min(EXTREME_SCORE, (1 - share) / 5)
    if estimand == "ATT":
        unmatched = lacks_unexposed[exposed == 1]
    elif estimand == "ATC":
        unmatched = lacks_exposed[exposed == 0]
    else:
        unmatched = lacks_exposed | lacks_unexposed
    if unmatched.mean() <= _UNMATCHED_SHARE:
        return []
    note = (
        f"Poor overlap: {unmatched.mean():.0%} of the target population have a propensity score within {EXTREME_SCORE} "
        "of 0 or 1. For them the estimate extrapolates the outcome model, and the limits do not allow for that. "
        "Consider another estimand, such as ipw's 'overlap'."
    )
    return [warn(note, OverlapWarning)]


def regression_overlap_checks(study: Study, compared: int, estimand: str = "ATE") -> list[str]:
    """`extrapolation_checks` of the first `compared` levels, each against the reference."""
    x, codes = study.design.columns, study.exposure.values
    if study.exposure.is_dose or x.shape[1] == 1:
        return []
    if len(study.exposure.levels) == 2:
        return _two_arm_checks(x, codes, estimand)
    for level in range(1, compared):
        rows = (codes == 0) | (codes == level)
        if notes := _two_arm_checks(x[rows], (codes[rows] == level).astype(float), estimand):
            return notes
    return []


def beyond_data_checks(exposure: Exposure, values: Iterable[float]) -> list[str]:
    """Of the doses that are compared."""
    low, high = exposure.values.min(), exposure.values.max()
    beyond = [f"{value:g}" for value in values if not low <= value <= high]
    if not beyond:
        return []
    note = f"'{exposure.name}' runs from {low:g} to {high:g}, so the outcome at {' and '.join(beyond)} is extrapolated."
    return [warn(f"{note} The limits do not allow for that. Choose values within the data.", OverlapWarning)]


def _two_arm_checks(x: Columns, exposed: Floats, estimand: str) -> list[str]:
    """With a logistic model on the columns of `x`. Of a large arm, every few rows are enough."""
    weights = np.zeros(len(exposed))
    for arm in (0, 1):
        rows = np.flatnonzero(exposed == arm)
        stride = max(len(rows) // (_ROWS_PER_COLUMN * max(x.shape[1], 10)), 1)
        weights[rows[::stride]] = stride
    try:
        optimum = find_optimum(likelihood_of(x, exposed, weights, None, LOGISTIC))
    except ConvergenceError:
        return [warn("Overlap could not be checked: the exposure's model did not converge.", OverlapWarning)]
    return extrapolation_checks(exposed, LOGISTIC.means(optimum.eta())[0], estimand)
