"""The units that were sampled independently: rows, the people whom rows count, or clusters."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError
from covadjust.formula.table import Table
from covadjust.survey_design import SurveyDesign

# Fay and Graubard's (2001) bound on one unit's share of the information, which keeps corrections for it finite.
MOST_LEVERAGE = 0.75


@dataclass(frozen=True, eq=False)
class Units:
    """Each row is one unit, unless it belongs to one of some `clusters` or stands for several `people`.

    The rows of a `survey` are left out one at a time, and their influence is then summed as its design says.
    """

    clusters: Ints | None = None  # codes from 0 up, with none unused
    people: Floats | None = None
    given_codes: Ints | None = None  # of each cluster, as it had them before
    survey: SurveyDesign | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, clusters: Ints | None, people: Floats | None = None) -> "Units":
        """From any codes of clusters."""
        distinct = None
        if clusters is not None:
            distinct, clusters = np.unique(clusters, return_inverse=True)
            if len(distinct) < 2:
                raise InputError("cluster has only one value. Give a column that tells the clusters apart.")
        return cls(clusters, people, distinct)

    @classmethod
    def of_rows(cls, table: Table, rows: Ints, cluster: Any) -> "Units":
        """Of some rows of the data: by their survey's design, or else by the argument `cluster`."""
        if table.survey is None:
            return cls.of(table.groups(cluster, "cluster", rows))
        if cluster is not None:
            raise InputError("A survey brings its own clusters. Leave out cluster.")
        # Even a census shows only one of each person's potential outcomes, so an effect has no such correction.
        survey = replace(table.survey.on_rows(rows), fractions=None)
        survey.check_variance()
        return cls(survey=survey)

    def as_drawn(self) -> "Units":
        """For counting: a survey's clusters, whatever their strata."""
        if self.survey is None:
            return self
        return Units(self.survey.clusters if self.survey.has_clusters else None)

    @cached_property
    def _people(self) -> Floats | float:
        return 1.0 if self.people is None else np.maximum(self.people, 1)  # a row of no people holds only zeros

    def count(self, rows: Bools) -> int:
        """How many units some rows hold."""
        if self.clusters is not None:
            return int(np.count_nonzero(np.bincount(self.clusters[rows])))
        return int(np.count_nonzero(rows) if self.people is None else self.people[rows].sum())

    def own_total(self, values: Floats) -> Floats:
        """For each row, the total of some values over one unit: its cluster, or one of its people."""
        if self.clusters is not None:
            return self.independent_terms(values)[self.clusters]
        return values if self.people is None else values / self._people

    def share_of_others(self, values: Floats) -> Floats:
        """For each row, the share of some values' total that is left without its unit."""
        return np.maximum(1 - self.own_total(values) / values.sum(), 1 - MOST_LEVERAGE)

    def independent_terms(self, values: Floats) -> Floats:
        """Numbers whose sum of squares is that of the units' totals of some values."""
        if self.survey is not None:
            return self.survey.deviations(values[:, None])[:, 0]
        if self.clusters is not None:
            return np.asarray(np.bincount(self.clusters, values), dtype=float)
        return values if self.people is None else values / np.sqrt(self._people)

    def effective_numbers(self, weights: Floats, person_time: Floats | float = 1.0) -> Floats:
        """Kish's effective size of each row of some weights that are not negative, in units or their `person_time`."""
        drawn, numbers = self.as_drawn(), []
        for total, own in zip((weights * person_time).sum(axis=1), weights * np.sqrt(person_time), strict=True):
            terms = drawn.independent_terms(own)
            numbers.append(total**2 / (terms @ terms) if total else 0.0)
        return np.array(numbers)

    def without_clusters(self) -> "Units":
        """Single rows or people."""
        return Units(None, self.people)
