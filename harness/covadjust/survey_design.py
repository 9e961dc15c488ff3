"""A survey's weights, strata and clusters, and the variance of a total under them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError

LONELY = ("certainty", "adjust", "average")


@dataclass(frozen=True, eq=False)
class SurveyDesign:
    """Clusters drawn within strata. Without clusters, each row is one.

    The design of some rows still knows every cluster that was drawn, which is what makes those rows a domain.
    """

    weights: Floats  # of each row; all are positive
    clusters: Ints  # of each row, as a position in `strata`
    strata: Ints  # of each cluster, as codes from 0 up with none unused
    has_clusters: bool
    lonely: str | None = None  # the rule for a stratum of one cluster
    fractions: Floats | None = None  # of each stratum's clusters that were drawn, if without replacement
    is_replicate: bool = False  # of a bootstrap, which may hold one cluster of each stratum, and needs no errors

    def on_rows(self, rows: Ints | slice) -> "SurveyDesign":
        """For a domain, or for the complete rows."""
        return replace(self, weights=self.weights[rows], clusters=self.clusters[rows])

    @property
    def unit(self) -> str:
        """What was drawn."""
        return "cluster" if self.has_clusters else "row"

    @cached_property
    def relative_weights(self) -> Floats:
        """With a mean of one, so that a penalty weighs as it would in a simple sample of this size."""
        return self.weights / self.weights.mean()

    @cached_property
    def stratum_sizes(self) -> Ints:
        """The clusters drawn in each stratum."""
        return np.bincount(self.strata)

    @cached_property
    def _occupied(self) -> tuple[int, int]:
        """The clusters and the strata that hold some of the rows."""
        has_rows = np.bincount(self.clusters, minlength=len(self.strata)) > 0
        return int(has_rows.sum()), int(np.count_nonzero(np.bincount(self.strata[has_rows])))

    @property
    def degrees_of_freedom(self) -> int:
        """Clusters less strata, of those that hold some of the rows (Korn and Graubard 1999)."""
        clusters, strata = self._occupied
        return len(self.strata) - len(self.stratum_sizes) if self.is_replicate else clusters - strata

    @property
    def free_share(self) -> float:
        """The share of the clusters' degrees of freedom that the strata leave: about half, if they are pairs."""
        return self.degrees_of_freedom / max(self._occupied[0] - 1, self.degrees_of_freedom)

    def check_variance(self) -> None:
        """Refuse rows from which no variance can be estimated."""
        if self.degrees_of_freedom < 1:
            raise InputError(
                "No stratum has rows of this analysis in two of its clusters, so the design gives no standard error. "
                "Use a wider subset, or merge strata."
            )

    @property
    def is_lonely(self) -> Bools:
        """The strata whose variance is unknown: those of one cluster, unless it is their only one."""
        return (self.stratum_sizes == 1) & (True if self.fractions is None else self.fractions < 1)

    def _stratum_scales(self, is_occupied: Floats) -> Floats:
        """The factor on each stratum's sum of squares."""
        sizes, is_lonely = self.stratum_sizes, self.is_lonely
        scales = sizes / np.maximum(sizes - 1, 1)
        if self.fractions is not None:
            scales *= 1 - self.fractions
        if self.lonely != "adjust":
            scales[is_lonely] = 0
        if self.lonely == "average":
            scales *= is_occupied.sum() / (is_occupied @ ~is_lonely)
        return scales

    def deviations(self, influence: Floats) -> Floats:
        """From each row's weighted influence, (rows, estimates), to D with covariance D'D, (clusters, estimates).

        This is the linearised variance (Binder 1983): the spread of the clusters' totals within their strata.
        """
        count, sizes = len(self.strata), self.stratum_sizes
        totals = np.array([np.bincount(self.clusters, column, count) for column in influence.T])
        centres = np.array([np.bincount(self.strata, column) for column in totals]) / sizes
        is_occupied = np.bincount(self.strata[self.clusters], minlength=len(sizes)) > 0
        if self.lonely == "adjust":
            overall = totals.sum(axis=1, keepdims=True) / (sizes @ is_occupied)
            centres[:, self.is_lonely & is_occupied] = overall
        scales = self._stratum_scales(is_occupied.astype(float))
        return ((totals - centres[:, self.strata]) * np.sqrt(scales)[self.strata]).T

    def covariance_factor(self, influence: Floats) -> Floats:
        """F with covariance F'F, and no more rows than estimates."""
        self.check_variance()
        return np.asarray(np.linalg.qr(self.deviations(influence), mode="r"))

    def describe(self) -> str:
        """The design of these rows, in a sentence."""
        clusters, strata = self._occupied
        units = f"{clusters:,} {self.unit}s"
        if strata > 1:
            units += f" in {strata:,} strata"
        note = f"Survey design: {units}, with {self.degrees_of_freedom:,} degrees of freedom"
        note += f"; the weights sum to {self.weights.sum():,.0f}."
        if lonely := np.count_nonzero(self.is_lonely):
            note += f" Strata of one cluster: {lonely:,}, by the rule '{self.lonely}'."
        if self.fractions is not None:
            note += " Fits and tests have a finite population correction; effects and bootstraps do not."
        return note
