"""How much each row moves a quantity that depends on a fit's coefficients."""

import numpy as np

from covadjust.arrays import Floats
from covadjust.kernels.objective import HALF_MINUS_P, RESIDUAL, ROOT
from covadjust.models.optimum import Optimum


def influence_through(optimum: Optimum, gradient: Floats) -> Floats:
    """Each row's score times the inverse information, times the quantity's `gradient` in the coefficients."""
    likelihood, state = optimum.likelihood, optimum.state
    n, rank = likelihood.problem.n, likelihood.rank
    root = state.squares[ROOT, :rank, :rank]  # root' root is the inverse information, in the likelihood's basis
    direction = root @ (likelihood.transform @ gradient) @ root
    scores = state.rows[RESIDUAL, :n]
    if likelihood.firth:
        scores = scores + optimum.leverage * state.rows[HALF_MINUS_P, :n]
    influence = np.zeros(len(likelihood.y))
    influence[likelihood.used] = scores * (direction @ likelihood.problem.z[:, :n])
    return influence
