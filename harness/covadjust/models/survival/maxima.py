"""Firth's penalty can have a second maximum, where a far-out row regains its share of the information."""

import numpy as np

from covadjust.kernels.newton import CONVERGED, HELD
from covadjust.kernels.objective import ROOT
from covadjust.models.optimum import Optimum, climb_from, settle

_MOST_ROWS = 3
_DISTANCES = (-2.0, -1.0, 1.0, 2.0)  # in standard errors


def highest_maximum(optimum: Optimum) -> Optimum:
    """Climb again from either side along the rows whose linear predictors are least certain, if any is uncertain."""
    likelihood, rank = optimum.likelihood, optimum.likelihood.rank
    root = optimum.state.squares[ROOT, :rank, :rank]
    whitened = root @ likelihood.problem.z[:, : likelihood.problem.n]
    variances = np.einsum("ij,ij->j", whitened, whitened)
    far = np.flatnonzero(variances > HELD)
    best = optimum
    for row in far[np.argsort(-variances[far])[:_MOST_ROWS]]:
        direction = whitened[:, row] @ root / np.sqrt(variances[row])
        for distance in _DISTANCES:
            start = optimum.theta.copy()
            start[:rank] += distance * direction
            other = settle(climb_from(likelihood, start))
            if other.status == CONVERGED and other.value > best.value + 1e-8:
                best = other
    return best
