"""Compare places that made more results than were kept, through their tallies."""

import numpy as np

from covadjust.ports.findings import AGREES, UNCHECKED, Finding, explained
from covadjust.ports.pairing.similarity import COUNTERPART, similarity
from covadjust.ports.records import Capture, FitRecord, errors_total

_TOLERANCE = 1e-6  # for each result. Errors from where the optimisers stop are independent, and add as squares
_ERRORS_TOLERANCE = 1e-4  # R's glm's errors are one iterate behind
_FEWEST_REPLICATES = 4


def same_tally(r: Capture, python: Capture) -> bool:
    """Whether two places made as many results, with the same sums."""
    count, _, squares = r.tally
    if python.tally[0] != count or not count:
        return False
    size = max(np.sqrt(squares / count), 1.0)
    allowed = _TOLERANCE * np.sqrt(count) * np.array([size, 2 * size**2]) * 10
    return bool(np.all(np.abs(r.tally - python.tally)[1:] <= allowed))


def compare_tallies(r: Capture, loops: list[Capture]) -> tuple[Finding, str]:
    """For a place of which a golden file holds only sums. Gives the finding and Python's place."""
    for loop in loops:
        if not same_tally(r, loop):
            continue
        kept = loop.values[: r.count]
        terms = sum(len(value.coef) for value in kept if isinstance(value, FitRecord))
        has_errors = r.errors is not None and not np.isnan(r.errors)
        if not has_errors or abs(errors_total(kept) - r.errors) <= _ERRORS_TOLERANCE * max(terms, 1):  # type: ignore[operator]
            return Finding(
                AGREES, "Compared through sums of the estimates and errors, which is all that is stored."
            ), loop.place
    detail = (
        "The golden file holds only sums of its estimates and errors, and Python has no equal. Compare live to see why."
    )
    return Finding(UNCHECKED, detail), ""


def _replicates(capture: Capture) -> tuple[FitRecord, np.ndarray] | None:
    """The first model, and the sorted coefficients of all that are like it."""
    models = [value for value in capture.values if isinstance(value, FitRecord)]
    alike = [np.nan_to_num(model.coef) for model in models if model.names == models[0].names]
    if len(alike) < _FEWEST_REPLICATES:
        return None
    coefficients = np.array(alike)
    return models[0], coefficients[:, np.argsort(coefficients.mean(axis=0))]


def consistent_replicates(r: Capture, loops: list[Capture]) -> Finding | None:
    """Whether a loop of Python's fits the same model to other random samples."""
    if (theirs := _replicates(r)) is None:
        return None
    for loop in loops:
        mine = _replicates(loop)
        if mine is None or mine[1].shape[1] != theirs[1].shape[1]:
            continue
        spread = np.maximum(theirs[1].std(axis=0, ddof=1), mine[1].std(axis=0, ddof=1))
        error = spread * np.sqrt(1 / len(theirs[1]) + 1 / len(mine[1]))
        is_near = np.all(np.abs(theirs[1].mean(axis=0) - mine[1].mean(axis=0)) <= 4 * error)
        if is_near and similarity(theirs[0], mine[0]) >= COUNTERPART - 2 and not same_tally(r, loop):
            detail = (
                f"Its {r.count:,} fits are on other random samples. Their means lie within four Monte Carlo errors."
            )
            finding = explained("random-draws", detail)
            return Finding(finding.verdict, finding.detail, finding.cause, finding.stage, python_place=loop.place)
    return None
