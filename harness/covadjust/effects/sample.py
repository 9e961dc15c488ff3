"""What was sampled, for a user's own fit: its rows, the people whom they count, or clusters."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError
from covadjust.formula.design import Design
from covadjust.models.by_arm import FittedArms
from covadjust.models.fit import Fit
from covadjust.models.generalized import GlmFit
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.resampling.bootstrap import BootstrapOptions, plan_bootstrap
from covadjust.resampling.parallel import Workers
from covadjust.resampling.schemes import Resampler
from covadjust.study.levels import Level
from covadjust.study.units import Units

MOST_RESAMPLED = 10_000_000  # people
Fitted = TypeVar("Fitted", bound=FittedRegression | FittedArms)


def _is_whole(values: Floats) -> bool:
    return bool(np.all(np.abs(values - np.round(values)) < 1e-6))


def _people(fit: Fit, rows_are_units: bool) -> Floats | None:
    """How many people each row counts, if any counts more than one.

    Trials always count people. Whole-number weights do so in a binomial or Poisson likelihood, unless the fit
    says that its rows vary more than that likelihood allows.
    """
    response, weights = fit.response, fit.design.weights
    is_binomial = fit.family.is_binomial
    counts_people = fit.family.name in ("binomial", "poisson") and not rows_are_units
    people = response.weights if weights is not None and counts_people and _is_whole(weights) else response.trials
    if people is None or people.max() <= 1 or not _is_whole(people):
        return None
    return np.round(people) if not is_binomial or _is_whole(people * response.y) else None


@dataclass(frozen=True, eq=False)
class Sample(Generic[Fitted]):
    """A fit on rows that are each of one outcome: a row of counts is split into its events and its non-events."""

    design: Design
    fitted: Fitted
    rows: Ints  # the row of the design that each comes from
    units: Units

    @staticmethod
    def of(fit: Fit, levels: list[Level], cluster: object) -> "Sample[FittedRegression]":
        """`cluster` is a column's name or values; by default the clusters are those of a robust fit."""
        design, regression = fit.design, Regression.of_fit(fit, levels)
        if design.survey is not None:
            units = Units.of_rows(design.source, design.rows, cluster)
            return Sample(design, FittedRegression(regression, fit.solution), np.arange(len(design.rows)), units)
        clusters = design.source.groups(cluster, "cluster", design.rows)
        if clusters is None and isinstance(fit, GlmFit):
            clusters = fit.clusters
        rows_are_units = fit.family.has_dispersion or (isinstance(fit, GlmFit) and fit.cov_type != "model")
        rows, people = np.arange(len(design.rows)), _people(fit, rows_are_units)
        if people is not None and clusters is None and rows_are_units:
            clusters = rows
        if people is None or not fit.family.is_binomial:
            return Sample(design, FittedRegression(regression, fit.solution), rows, Units.of(clusters, people))

        events = np.round(people * regression.y)
        counts = np.concatenate([events, people - events])
        is_filled = counts > 0
        rows, y = np.tile(rows, 2)[is_filled], np.repeat([1.0, 0.0], len(events))[is_filled]
        weights = counts[is_filled] * regression.weights[rows] / people[rows]
        start = None if fit.solution.base.separation else fit.solution.base.beta
        fitted = regression.on_rows(rows, y, weights).fit(np.ones(len(y)), start)
        return Sample(design, fitted, rows, Units.of(None if clusters is None else clusters[rows], counts[is_filled]))

    def notes(self) -> list[str]:
        """What the weights were taken for."""
        if self.units.people is not None and self.units.clusters is None:
            note = f"The rows count {self.units.people.sum():,.0f} independent people."
            if self.design.weights is not None:
                note += " If the weights are sampling weights and no counts, pass a glm's fit.robust()."
            return [note]
        return []

    def plan(self, n_boot: int, options: BootstrapOptions, default_strata: Ints | None = None) -> "Resampling":
        """Clusters are drawn if there are any, and otherwise people. Given `indices` are always of rows.

        `default_strata` has a code for each of the sample's rows.
        """
        design, people, clusters = self.design, self.units.people, self.units.clusters
        if options.get("cluster") is None and clusters is not None:
            codes = np.full(design.size, np.nan)
            codes[design.rows[self.rows]] = clusters
            options = options | {"cluster": codes}
        if people is None or clusters is not None or options.get("indices") is not None:
            strata = default_strata if people is None else None
            return Resampling(*plan_bootstrap(design.source, design.rows, n_boot, options, strata), self, None)
        if people.sum() > MOST_RESAMPLED:
            raise InputError(
                f"The rows count {people.sum():,.0f} people, and a bootstrap takes {MOST_RESAMPLED:,}. "
                "Use standardize without n_boot, whose limits hold."
            )
        persons = np.repeat(np.arange(len(people)), people.astype(np.int64))
        strata = None if default_strata is None else default_strata[persons]
        plan = plan_bootstrap(design.source, design.rows[self.rows[persons]], n_boot, options, strata)
        return Resampling(*plan, self, persons)


@dataclass(frozen=True, eq=False)
class Resampling:
    """A bootstrap of a `Sample`, which draws the design's rows, or else `persons`."""

    resampler: Resampler
    workers: Workers
    sample: Sample
    persons: Ints | None  # the sample's row of each

    def counts(self, drawn: Ints) -> Floats:
        """The factor on the weight of each of the sample's rows, in a replicate."""
        sample = self.sample
        if self.persons is None:
            return self.resampler.counts(drawn, len(sample.design.rows))[sample.rows]
        assert sample.units.people is not None
        return np.bincount(self.persons[drawn], minlength=len(sample.rows)) / np.maximum(sample.units.people, 1)
