"""How much each row moves a quantity that depends on a fit's coefficients."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.kernels.objective import HALF_MINUS_P, RESIDUAL
from covadjust.models.information import Information
from covadjust.models.optimum import Optimum
from covadjust.study.units import MOST_LEVERAGE, Units

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SETTLED, _MOST_STEPS = 1e-11, 150  # of Lanczos's iteration
_ALONE = 0.95  # the leverage of a row whose own outcome all but fixes its fit
SLIGHT_LEVERAGE = 0.1  # of a cluster


def influence_through(optimum: Optimum, gradient: Floats) -> Floats:
    """Each row's score times the inverse information, times the quantity's `gradient` in the coefficients."""
    likelihood, n = optimum.likelihood, optimum.likelihood.n
    scores = optimum.rows[RESIDUAL, :n]
    if likelihood.firth:
        scores = scores + optimum.leverage * optimum.rows[HALF_MINUS_P, :n]
    influence = np.zeros(len(likelihood.y))
    influence[likelihood.used] = scores * optimum.information.reach(gradient)
    return influence


class RowInfluence(NamedTuple):
    """How one quantity depends on each row, by way of a fit."""

    influence: Floats  # the row's part in the quantity's change when the row's unit is left out, with the sign reversed
    outcome_weights: Floats  # the quantity's derivative in the row's outcome


class Deletion:
    """One Newton step from a fit toward the fit without each unit: the jackknife, or for rows HC3.

    Without a unit g the coefficients change by -inv(I - I_g) s_g, where I_g and s_g are the unit's own information
    and score (Mancl and DeRouen 2001). A penalised fit is treated as a maximum-likelihood one at its coefficients.
    """

    def __init__(self, optimum: Optimum, units: Units, eta: Floats | None = None) -> None:
        """`eta` is the linear predictor, if it is not the optimum's own."""
        self._likelihood = likelihood = optimum.likelihood
        used = likelihood.used
        mean, _, slope, variance = likelihood.family.means(optimum.eta() if eta is None else eta)
        with np.errstate(all="ignore"):
            self._gain = np.where(variance > 0, likelihood.w * slope / variance, 0.0)  # a score's derivative in y
        information, scores = self._gain * slope, self._gain * (likelihood.y - mean)

        if eta is None:
            self._inverse = optimum.information
        else:
            self._inverse = likelihood.information(likelihood.padded(information[used]))

        norms = self._on_all_rows(self._inverse.row_variances())
        leverage = information * norms
        own_leverage = units.without_clusters().own_total(leverage)
        if units.clusters is None:
            self.own_change = norms * units.own_total(scores) / (1 - np.minimum(own_leverage, MOST_LEVERAGE))
        else:
            rows = information[used], scores[used], leverage[used], units.clusters[used]
            self.own_change = self._on_all_rows(_cluster_changes(self._inverse, *rows))
        self.scores = scores + information * self.own_change

        # A row with a coefficient to itself has no residual, so it is given one of the usual size.
        is_alone = own_leverage > _ALONE
        if is_alone.any() and not is_alone.all():
            others = ~is_alone & (information > 0)
            dispersion = np.sum(scores[others] ** 2) / np.sum(information[others] * (1 - own_leverage[others]))
            self.scores[is_alone] = np.sqrt(dispersion * information[is_alone])
            self.own_change[is_alone] = 0

    def _on_all_rows(self, values: Floats) -> Floats:
        """From those that the likelihood uses, with 0 in the others."""
        if isinstance(self._likelihood.used, slice):
            return values
        spread = np.zeros(len(self._gain))
        spread[self._likelihood.used] = values
        return spread

    def direction(self, gradient: Floats) -> Floats:
        """The inverse information times a gradient in the coefficients."""
        return self._inverse.solve(gradient)

    def of_quantity(self, gradient: Floats, own_slopes: Floats | float = 0.0) -> RowInfluence:
        """For a sum over rows with this `gradient` in the coefficients.

        A unit that is left out takes its own terms with it. `own_slopes` are their derivatives in their rows' linear
        predictors, which matter if the terms are unequal, as weighted ones are.
        """
        reach = self._on_all_rows(self._inverse.reach(gradient))
        return RowInfluence(self.scores * reach - own_slopes * self.own_change, self._gain * reach)


def without_own_information(step: Floats, factor: Floats) -> Floats:
    """inv(1 - factor factor') step: a unit's step, once its own part is taken from an information of 1.

    Several units may be stacked along a first axis.
    """
    axes, singular_values, _ = np.linalg.svd(factor, full_matrices=False)
    shares = np.minimum(singular_values**2, MOST_LEVERAGE)  # of the information, along each axis
    along_axes = np.einsum("...i,...ij->...j", step, axes)
    return step + np.einsum("...ij,...j->...i", axes, shares / (1 - shares) * along_axes)


def _by_lanczos(step: Floats, white: "csr_array", information: Floats) -> Floats:
    """`without_own_information` for a unit in many levels, whose sparse factor is too large to decompose."""
    size = np.linalg.norm(step)
    if size == 0:
        return step
    basis, images, found = step[None] / size, [], step
    while True:
        images.append(white @ (information * (basis[-1] @ white)))
        shares, axes = np.linalg.eigh(basis @ np.transpose(images))
        last, found = found, size * axes @ (axes[0] / (1 - np.minimum(shares, MOST_LEVERAGE))) @ basis
        new = images[-1]
        for _ in range(2):  # once leaves rounding that would grow
            new = new - basis @ new @ basis
        has_settled = len(basis) > 1 and np.linalg.norm(found - last) < _SETTLED * size
        if has_settled or np.linalg.norm(new) < _SETTLED or len(basis) == _MOST_STEPS:
            return found
        basis = np.vstack([basis, new / np.linalg.norm(new)])


def _cluster_changes(
    inverse: Information, information: Floats, scores: Floats, leverage: Floats, clusters: Ints
) -> Floats:
    """The change in each row's linear predictor that its own cluster makes."""
    changes = inverse.own_cluster_reach(scores, clusters)
    heavy = np.flatnonzero(np.bincount(clusters, leverage) > SLIGHT_LEVERAGE)  # for the others, I - I_g is about I
    order = np.argsort(clusters, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(clusters)))
    for cluster in heavy:
        rows = order[starts[cluster] : starts[cluster + 1]]
        white = inverse.whitened_part(rows)
        if isinstance(white, np.ndarray):
            step = without_own_information(white @ scores[rows], white * np.sqrt(information[rows]))
        else:
            step = _by_lanczos(white @ scores[rows], white, information[rows])
        changes[rows] = step @ white
    return changes
