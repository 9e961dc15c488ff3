"""Cox's model under R's rule for ties, to confirm that the rule is why two fits differ."""

from functools import partial
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.ports.records import FitRecord, Rows, Variant

_ITERATIONS = 25


def _derivatives(rows: Rows, time: Floats, beta: Floats, efron: bool) -> tuple[Floats, Floats]:
    """The score and the information of one stratum's partial likelihood."""
    x = rows.x - rows.x.mean(axis=0)
    risk = rows.w * np.exp(x @ beta + rows.offset)
    died = rows.y > 0
    score = rows.w[died] @ x[died]
    information = np.zeros((len(beta), len(beta)))
    # Sums of the risk, times 1, x and x x', over those at risk. Going back in time only adds to them.
    design = np.column_stack([np.ones(len(x)), x])
    at_risk = np.zeros((len(beta) + 1, len(beta) + 1))
    order = np.argsort(-time, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(time[order])) + 1):
        at_risk += design[group].T * risk[group] @ design[group]
        deaths = group[died[group]]
        dying = design[deaths].T * risk[deaths] @ design[deaths]
        for earlier in range(len(deaths)):
            sums = at_risk - dying * earlier / len(deaths) if efron else at_risk
            mean = sums[0, 1:] / sums[0, 0]
            weight = rows.w[deaths].mean()
            score -= weight * mean
            information += weight * (sums[1:, 1:] / sums[0, 0] - np.outer(mean, mean))
    return score, information


def _with_rs_ties(rows: Rows, time: Floats, strata: Any, own_ties: str, r: FitRecord) -> FitRecord | None:
    ties = r.options.get("ties")
    if ties == own_ties or ties not in ("efron", "breslow"):
        return None
    beta = np.zeros(rows.x.shape[1])
    groups = [strata == stratum for stratum in np.unique(strata)]
    for _ in range(_ITERATIONS):
        parts = [_derivatives(rows.subset(group), time[group], beta, ties == "efron") for group in groups]
        covariance = np.linalg.inv(np.sum([information for _, information in parts], axis=0))
        step = covariance @ np.sum([score for score, _ in parts], axis=0)
        beta = beta + step
        if np.all(step**2 < 1e-14 * covariance.diagonal()):
            break
    return FitRecord([f"x{j + 1}" for j in range(len(beta))], beta, np.sqrt(covariance.diagonal()), method="cox")


def other_ties(rows: Rows, time: Any, strata: Any, ties: str) -> Variant:
    """For a Python fit that handles tied times by `ties`. The outcome in `rows` is the event."""
    groups = np.zeros(len(rows.y)) if strata is None else np.asarray(strata)
    remake = partial(_with_rs_ties, rows, np.asarray(time, dtype=float), groups, ties)
    return Variant("ties", f"with R's rule for tied times in place of {ties.title()}'s", remake)
