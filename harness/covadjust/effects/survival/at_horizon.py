"""From an estimator's expected losses to risks, restricted means and their contrasts, with their uncertainty."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.effects.survival.losses import Estimator, Influence, Linearised, Loss, Solution
from covadjust.errors import InputError, warn
from covadjust.inference.contrasts import Contrasts
from covadjust.inference.jackknife import Jackknife, MeanErrors
from covadjust.inference.joined import Joined, JoinedContrasts, Part
from covadjust.inference.uncertainty import SOURCES, Replicates, Uncertainty, Wald
from covadjust.models.survival.product_limit import Curve
from covadjust.resampling.parallel import Workers
from covadjust.resampling.replicates import run_bootstrap
from covadjust.resampling.schemes import Resampler
from covadjust.study.endpoint import Endpoint
from covadjust.study.units import Units

# An event at a random time costs a share u of the horizon, and the mean of u^2 is 1/3. So for the score limits' added
# events, that many times more people stand behind a share of time than behind a risk.
_PEOPLE_PER_TIME = math.sqrt(3)
_NO_RISK = 1e-6  # a risk ratio that only a monotone likelihood gives


@dataclass(frozen=True, eq=False)
class AtHorizon:
    """An estimator's solution on the data, from which any time up to the horizon can be read."""

    endpoint: Endpoint
    labels: tuple[str, ...]  # of the levels that are compared
    arms: list[Bools]  # the rows that inform each; for a dose, all
    arm_weights: Floats  # each row's weight in its own arm
    estimator: Estimator
    counts: Floats  # of the rows, in the data
    solution: Solution
    variance: str
    units: Units

    @cached_property
    def _influence(self) -> Influence:
        return Influence(self.solution, self.variance, self.units)

    @cached_property
    def _used(self) -> list[Bools]:
        return [rows & (self.arm_weights > 0) for rows in self.arms]

    @cached_property
    def _uncensored(self) -> list[tuple[Floats, Floats]]:
        """In each arm: 0 and the times of censoring, and the share that is still uncensored after each."""
        follow_up, curves = replace(self.endpoint.follow_up, status=self.endpoint.is_lost.astype(np.int64)), []
        for rows in map(np.flatnonzero, self._used):
            curve = Curve(follow_up.take(rows), np.ones(len(rows)), False, None)
            curves.append((np.append(0, curve.times), curve.product_limit(None).survival))
        return curves

    def _thinning(self, until: float) -> Floats:
        """For each arm, how many people an event stands for because others are censored, on average over time."""
        thinning = []
        for times, uncensored in self._uncensored:
            shares_of_time = np.diff(np.minimum(times / until, 1), append=1) if until else times == 0
            thinning.append(shares_of_time @ (1 / np.where(uncensored > 0, uncensored, 1)))
        return np.array(thinning)

    def _uncertainty(self, estimates: list[Linearised], measures: tuple[str, ...], loss: Loss | None) -> Uncertainty:
        """An expected `loss` lies between 0 and 1, and has score limits. Anything else has Student's."""
        contrasts = Contrasts(self.labels, measures)
        values = np.array([estimate.value for estimate in estimates])
        influence = [self._influence.on(estimate) for estimate in estimates]
        is_at_start = loss is not None and loss.until == 0 and not values.any()  # and so known to be 0
        if self.variance != "robust" or is_at_start:
            clusters = self.units.clusters
            if clusters is None:
                influence = [self.units.independent_terms(terms) for terms in influence]
            wald = Wald.from_influence(contrasts, values, np.array(influence).T, clusters, SOURCES[self.variance])
            return wald.for_survey(self.units.survey)
        weights, y = [self.arm_weights] * len(values), self.endpoint.has_event.astype(float)
        errors = MeanErrors.of(
            values, influence, weights, self._used, self.units, y, None if loss is None else "binomial"
        )
        if loss is not None:
            people = errors.people / self._thinning(loss.until) * (_PEOPLE_PER_TIME if loss.counts_time else 1)
            errors = replace(errors, people=np.maximum(people, 1))
        return Jackknife.of(contrasts, errors)

    def _losses(self, solution: Solution, loss: Loss) -> list[Linearised]:
        return [solution.expected_loss(level, loss) for level in range(len(self.labels))]

    def expected_losses(self, loss: Loss, measures: tuple[str, ...] = ()) -> Uncertainty:
        """At each level, with some contrasts."""
        return self._uncertainty(self._losses(self.solution, loss), measures, loss)

    @cached_property
    def time_lost(self) -> Uncertainty:
        """The share of the horizon that the event takes at each level, and its differences."""
        return self.expected_losses(Loss(self.endpoint.horizon, counts_time=True), ("RD",))

    @property
    def _time_measure(self) -> tuple[str, float]:
        """Its name, and what turns a difference of `time_lost` into it."""
        horizon = self.endpoint.horizon
        return ("RMST", -horizon) if self.endpoint.cause is None else ("RMTL", horizon)

    def uncertainty(self, plan: tuple[Resampler, Workers] | None) -> tuple[Uncertainty, list[str]]:
        """Of the whole effect, by a bootstrap if one is planned; and notes on it."""
        loss = Loss(self.endpoint.horizon)
        notes: list[str] = []
        estimates = self._losses(self.solution, loss)
        measures: tuple[str, ...] = ("RD", "RR")
        if min(one.value for one in estimates) <= _NO_RISK * max(one.value for one in estimates):
            measures = ("RD",)
            notes.append(warn("An arm has no events by the horizon, or no positive risk, so ratios are left out."))
        risks = self._uncertainty(estimates, measures, loss)
        parts = [Part(risks, position) for position in range(len(risks.values))]
        differences = range(len(self.labels), 2 * len(self.labels) - 1)
        name, scale = self._time_measure
        parts += [Part(self.time_lost, position, scale) for position in differences]
        others: tuple[str, ...] = (name,)
        if ratios := self.solution.hazard_ratios():
            reference = Linearised(0.0, np.zeros(len(self.arm_weights)))
            log_ratios = self._uncertainty([reference, *ratios], ("RD",), None)
            parts += [Part(log_ratios, position) for position in differences]
            others += ("HR",)
        joined = Joined.of(JoinedContrasts(self.labels, measures, others), parts)

        against_bootstrap = ""
        if isinstance(risks, Jackknife):
            notes += risks.warnings()
            against_bootstrap = risks.of_means.against_bootstrap
        if plan is None:
            return joined, notes
        statistic = _HorizonStatistic(self, joined.contrasts, plan[0])
        replicates = run_bootstrap(statistic, joined.contrasts.names, joined.values, *plan)
        return Replicates.of(joined.contrasts, replicates, joined, against_bootstrap), notes

    def values(self, solution: Solution, contrasts: Contrasts) -> Floats:
        """The quantities of `uncertainty`, from another solution."""
        horizon = self.endpoint.horizon
        risks = np.array([estimate.value for estimate in self._losses(solution, Loss(horizon))])
        lost = np.array([estimate.value for estimate in self._losses(solution, Loss(horizon, counts_time=True))])
        ratios = [estimate.value for estimate in solution.hazard_ratios()] if "HR" in contrasts.others else []
        if "HR" in contrasts.others and not ratios:
            raise InputError("The hazard ratio is infinite.")
        return np.concatenate([contrasts.values(risks), self._time_measure[1] * (lost[1:] - lost[0]), ratios])


@dataclass(frozen=True, eq=False)
class _HorizonStatistic:
    """The statistic of a bootstrap."""

    analysis: AtHorizon
    contrasts: Contrasts
    resampler: Resampler

    def __call__(self, rows: Ints) -> Floats:
        counts = self.analysis.counts * self.resampler.counts(rows, len(self.analysis.counts))
        return self.analysis.values(self.analysis.estimator.solve(counts), self.contrasts)
