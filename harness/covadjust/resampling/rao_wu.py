"""Rao and Wu's (1988) bootstrap of a survey."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_count
from covadjust.formula.table import Table
from covadjust.resampling.schemes import Resampler, fixed_seed, groups_of
from covadjust.survey_design import SurveyDesign


class SurveyData(ABC):
    """What `bootstrap` needs of a `Survey`, which is defined higher up."""

    table: Table
    design: SurveyDesign

    @abstractmethod
    def reweighted(self, factors: Floats) -> "SurveyData":
        """A replicate: each row's weight times its factor, and without the rows whose factor is 0."""


class RaoWuResampler(Resampler):
    """Draws n - 1 of each stratum's n clusters, with replacement. A drawn row counts n / (n - 1) times.

    Drawing all n would give half the variance where a stratum has two. Clusters without rows are drawn too, which is
    what a domain needs.
    """

    def __init__(self, survey: SurveyDesign, n_boot: int, seed: Any) -> None:
        survey.check_variance()
        check_count("n_boot", n_boot, 2, 10_000_000)
        sizes = survey.stratum_sizes
        if sizes.min() == 1 and survey.lonely in ("adjust", "average"):
            raise InputError(
                "A bootstrap cannot vary a stratum of one cluster. Merge such strata, or leave out n_boot."
            )
        self.survey = survey
        self.count = int(n_boot)
        self.seed = fixed_seed(seed)
        self.units = len(survey.strata)
        self.strata = groups_of(survey.strata)
        self.degrees_of_freedom = survey.degrees_of_freedom
        draws = np.maximum(sizes - 1, 1)
        self.row_factors = (sizes / draws)[survey.strata[survey.clusters]]
        self._by_stratum = np.concatenate(self.strata)
        self._ends = np.repeat(np.cumsum(sizes), draws)  # of each draw's stratum, in that order
        self._starts = self._ends - np.repeat(sizes, draws)

    def draw(self, replicate: int) -> Ints:
        generator = np.random.default_rng([int(self.seed or 0), replicate])
        return self._by_stratum[generator.integers(self._starts, self._ends)]

    def rows(self, units: Ints) -> Ints:
        clusters = self.survey.clusters
        return np.repeat(np.arange(len(clusters)), np.bincount(units, minlength=self.units)[clusters])

    def describe(self) -> str:
        return (
            f"{self.count:,} replicates of Rao and Wu's bootstrap, seed {self.seed}. Their limits are widened as t's "
            f"are on {self.degrees_of_freedom:,} degrees of freedom."
        )
