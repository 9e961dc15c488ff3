"""Cox models of a study's events or censoring, which predict each row's hazard at each level of the exposure."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.formula.grouped import Columns, built_columns, with_appended
from covadjust.models.modification import modifying_terms
from covadjust.models.optimum import Optimum, find_optimum
from covadjust.models.prediction import undetermined
from covadjust.models.survival.events import Events
from covadjust.models.survival.hazards import Hazards
from covadjust.models.survival.likelihood import partial_likelihood, some_rows
from covadjust.results.sums import running_sums, sums_by, sums_from
from covadjust.study.levels import Level, constant_contrast, indicator_levels
from covadjust.study.units import MOST_LEVERAGE, Units


@dataclass(frozen=True, eq=False)
class HazardModel:
    """A Cox model whose matrix and strata are known at each level of the exposure."""

    matrix: Columns
    offset: Floats | None
    events: Events
    firth: bool
    levels: list[Level]
    strata: list[Ints]  # of the rows, at each level
    arms: Ints  # each row's own level; 0 for any dose

    @classmethod
    def by_arm(
        cls,
        x: Columns,
        modifiers: Iterable[range],
        events: Events,
        arms: Ints,
        labels: tuple[str, ...],
        as_observed: bool,
    ) -> "HazardModel":
        """Each arm has its own baseline hazard in each stratum, and its own coefficients for the `modifiers`.

        A model that is `as_observed` predicts at each level only for the rows that have it, and needs less memory.
        """
        count, (n, width) = int(arms.max()) + 1, x.shape
        matrix, levels = x, [Level(label, arms == arm, arms[:0], np.empty((n, 0))) for arm, label in enumerate(labels)]
        if columns := [j for span in modifiers for j in span]:
            modifying = built_columns(x, columns)
            for arm in range(1, count):
                matrix = with_appended(matrix, modifying * (arms == arm)[:, None])
            if not as_observed:
                levels = indicator_levels(labels, 1.0 * arms, np.arange(width, matrix.shape[1]), modifying)
        first = np.zeros(n, dtype=np.int64) if events.strata is None else events.strata * count
        strata = [first + level for level in range(len(labels))]
        return cls(matrix, None, replace(events, strata=first + arms), False, levels, strata, arms)

    def of_events(self, died: Bools) -> "HazardModel":
        """The same terms for another kind of event."""
        return replace(self, events=replace(self.events, died=died))

    def on_rows(self, rows: Ints) -> "HazardModel":
        """Some rows, which may repeat."""
        offset = None if self.offset is None else self.offset[rows]
        levels = [level.on_rows(rows) for level in self.levels]
        strata = [own[rows] for own in self.strata]
        matrix = some_rows(self.matrix, rows)
        return HazardModel(matrix, offset, self.events.take(rows), self.firth, levels, strata, self.arms[rows])

    def hazard_contrast(self) -> Floats | None:
        """Of the coefficients: the log hazard ratio of the last level against the first, if it is the same for all."""
        if not np.array_equal(self.strata[0], self.strata[-1]):
            return None
        return constant_contrast(self.levels[0], self.levels[-1], self.matrix.shape[1])

    def penalised(self, firth: bool) -> "HazardModel":
        """With or without Firth's penalty."""
        return replace(self, firth=firth)

    def fit(self, counts: Floats) -> "FittedHazard | None":
        """With each row counted so many times. Without events there is no hazard."""
        events = replace(self.events, w=self.events.w * counts)
        if not events.w[events.died].any():
            return None
        return FittedHazard(self, find_optimum(partial_likelihood(self.matrix, events, self.offset, self.firth)))


def supported_modifiers(
    x: Columns, spans: Iterable[range], died: Bools, arms: Ints, by_arm: bool | None
) -> list[range]:
    """The terms that get coefficients in each arm: all or none if `by_arm` says so, or else those the events allow."""
    if by_arm is not None:
        return list(spans) if by_arm else []
    return modifying_terms(x, spans, arms, died.astype(float), "poisson")


class Baseline(NamedTuple):
    """One stratum's hazard, up to some time."""

    own: Ints  # its event times, in the model's layout
    positions: Ints  # the same among the follow-up's times
    steps: Floats

    def cumulative(self, positions: Ints) -> Floats:
        """Up to and including some of the follow-up's times."""
        return running_sums(self.steps)[np.searchsorted(self.positions, positions, side="right")]

    def step_gradient(self, positions: Ints, by_cumulative: Floats) -> Floats:
        """From a gradient in `cumulative(positions)` to that in the steps. The positions rise."""
        return sums_from(by_cumulative)[np.searchsorted(positions, self.positions)]


@dataclass(frozen=True, eq=False)
class FittedHazard:
    """A `HazardModel` with its estimate, which may be that of only some of its `columns`."""

    model: HazardModel
    optimum: Optimum
    columns: list[int] | slice = field(default_factory=lambda: slice(None))

    @cached_property
    def hazards(self) -> Hazards:
        """On the rows as they were observed."""
        return Hazards(self.optimum)

    @cached_property
    def coefficients(self) -> Floats:
        """Of all the model's columns, with 0 for those left out."""
        coefficients = np.zeros(self.model.matrix.shape[1])
        coefficients[self.columns] = self.optimum.beta
        return coefficients

    @cached_property
    def factors(self) -> list[Floats]:
        """At each level, what multiplies each row's baseline hazard."""
        shifts = (one.change @ self.coefficients[one.columns] + one.offset_change for one in self.model.levels)
        return [self.hazards.factor(self.hazards.eta + shift) for shift in shifts]

    def baseline(self, stratum: int, count: int) -> Baseline:
        """Over the first `count` of the follow-up's times."""
        own = self.hazards.times_of(stratum, count)
        return Baseline(own, self.hazards.layout.time[own], self.hazards.steps[own])

    def can_predict(self, level: int, rows: Bools) -> bool:
        """Whether the data determine the factors of some rows."""
        likelihood, at_level = self.optimum.likelihood, self.model.levels[level]
        if likelihood.full_rank or not len(at_level.columns):
            return True
        matrix = np.asarray(self.model.matrix)[rows]
        matrix[:, at_level.columns] += at_level.change[rows]
        return not undetermined(likelihood, matrix[:, self.columns]).any()

    def influence(self, level: int, by_step: Floats, by_log_factor: Floats) -> Floats:
        """Each row's, on a quantity with these gradients in the layout's steps and in `log(factors[level])`."""
        at_level = self.model.levels[level]
        by_coefficient = by_log_factor @ self.model.matrix
        by_coefficient[at_level.columns] += by_log_factor @ at_level.change
        return self.hazards.influence(by_step, by_coefficient[self.columns])

    @cached_property
    def _leverage(self) -> Floats:
        return self.hazards.on_all_rows(self.hazards.leverage())

    def share_of_others(self, units: Units) -> Floats:
        """The share of the information on each row's hazard that is left without its unit.

        Influence over this is the jackknife's, as in HC3. A unit informs its arm's baseline, and the coefficients.
        """
        expected, arms = self.hazards.on_all_rows(self.hazards.expected_events), self.model.arms
        lost = units.without_clusters().own_total(self._leverage)
        for arm in np.flatnonzero(sums_by(arms, expected) > 0):
            own = arms == arm
            lost = lost + own * (1 - units.share_of_others(expected * own))
        return 1 - np.minimum(lost, MOST_LEVERAGE)
