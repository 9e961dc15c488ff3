"""Times to an event for the random designs, with their exact effects at the horizon 1.

A design's outcome model gives the log hazard ratios. Hazards are Weibull's, and in half the designs the arms' shapes
differ, so that their hazards are not proportional. Censoring depends on the prognosis. A third have a competing event.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import log_ndtr, logit

from covadjust.arrays import Floats
from covadjust.simulation.scenarios import Scenario
from covadjust.simulation.studies.candidate import HasTable, Method, nearly_always_supports
from covadjust.simulation.studies.random_designs import SimulatedData, correlated, mechanism

_GRID = 200  # steps of time, for the integrals behind the true effects


def _with_risk(log_ratios: Floats, risk: float) -> Floats:
    """Cumulative hazards at the horizon, which alone would give the unexposed this mean risk."""
    ratios = np.exp(log_ratios - log_ratios[0].mean())
    return ratios * brentq(lambda scale: -np.expm1(-scale * ratios[0]).mean() - risk, 1e-6, 1e3)


@dataclass(frozen=True, eq=False)
class EventTimes:
    """Cumulative hazards at the horizon, (arms, members). In time, that of censoring is linear."""

    event: Floats
    competing: Floats
    censoring: Floats
    shapes: Floats  # of both kinds of event, by arm
    scores: Floats

    def _risks(self, time: float) -> Floats:
        total = self.event + self.competing
        return self.event / total * -np.expm1(-total * time ** self.shapes[:, None])

    @cached_property
    def _curves(self) -> Floats:
        """Each arm's risk, from time 0 to the horizon."""
        return np.array([self._risks(time).mean(axis=1) for time in np.linspace(0, 1, _GRID + 1)])

    @cached_property
    def _hazard_ratio(self) -> float:
        """The limit of a Cox model of the arms' marginal hazards, weighted by those whom censoring leaves at risk."""
        times = (np.arange(_GRID) + 0.5) / _GRID
        alive, at_risk = np.zeros((2, _GRID, 2))
        for step, time in enumerate(times):
            survival = np.exp(-(self.event + self.competing) * time ** self.shapes[:, None])
            alive[step] = survival.mean(axis=1)
            at_risk[step] = np.mean(survival * np.exp(-self.censoring * time), axis=1)
        events = np.diff(self._curves, axis=0) / alive * at_risk
        odds = at_risk[:, 1] / at_risk[:, 0]
        return brentq(lambda ratio: events[:, 1].sum() - events.sum(axis=1) @ (1 - 1 / (1 + ratio * odds)), 1e-3, 1e3)

    def effect(self, row: str) -> float:
        """The true value of a row of the estimators' tables."""
        unexposed, exposed = self._curves.T
        if row == "HR":
            return self._hazard_ratio
        time_lost = float(np.sum((exposed - unexposed)[1:] + (exposed - unexposed)[:-1])) / (2 * _GRID)
        effects = {"RD": exposed[-1] - unexposed[-1], "RR": exposed[-1] / unexposed[-1], "RMST": -time_lost}
        return (effects | {"RMTL": time_lost})[row]

    @cached_property
    def fewest_events(self) -> float:
        """The expected share of a data set's rows that are in the arm with fewer events, and are seen to have one."""
        seen = self._risks(1) * np.exp(-self.censoring / 2)
        return float(np.mean(seen * [1 - self.scores, self.scores], axis=1).min())


@lru_cache(maxsize=4)
def _event_times(items: tuple[tuple[str, object], ...]) -> EventTimes:
    design: Scenario = dict(items)
    population, rng = mechanism(design), np.random.default_rng([2029, design["design"]])
    log_ratios = population.means / 2
    if design["outcome"] in ("binary", "cost", "count"):
        log_ratios = logit(population.means) if design["outcome"] == "binary" else np.log(population.means)
    prognosis = log_ratios[0] / log_ratios[0].std()
    first = population.x[:, 0] / population.x[:, 0].std()
    event = _with_risk(log_ratios, 0.05 * 14 ** rng.random())
    competing = _with_risk(np.array([0.4 * first] * 2), rng.uniform(0.1, 0.4)) * (rng.random() < 1 / 3)
    by_arm = np.array([[0], [rng.uniform(-0.4, 0.4)]])
    censoring = _with_risk(rng.uniform(-0.4, 0.4) * prognosis + by_arm, rng.uniform(0.02, 0.5))
    shapes = rng.uniform(0.7, 1.5, 2)
    if rng.random() < 0.5:
        shapes[1] = shapes[0]
    return EventTimes(event, competing, censoring, shapes, population.scores)


def event_times(design: Scenario) -> EventTimes:
    """Of a design."""
    return _event_times(tuple(design.items()))


def true_effect(row: str, design: Scenario) -> float:
    """At the horizon."""
    return event_times(design).effect(row)


def has_events(design: Scenario) -> bool:
    """Whether nearly every data set has an event in each arm, without which there is no ratio."""
    return design["n"] * event_times(design).fewest_events >= 4


def has_one_cause(design: Scenario) -> bool:
    """Whether there is a restricted mean survival."""
    return not event_times(design).competing.any()


def cox_model_is_right(design: Scenario) -> bool:
    """The covariates' hazard ratios are the same in both arms, or nearly every data set lets each have its own."""
    expected = design["n"] * event_times(design).fewest_events
    return not design["modification"] or nearly_always_supports(expected, 1 + design["covariates"])


def at_horizon(method: Method, sample: SimulatedData, rng: Generator) -> HasTable:
    """An estimator's result, on the sample's rows with their follow-up."""
    hazards, data = event_times(sample.design), sample.data
    arms, n = data["a"].to_numpy(), len(data)
    latent: Floats = rng.normal(size=n)
    if sample.cluster:
        sites = data[sample.cluster].to_numpy()
        latent = correlated(rng.normal(size=sites.max() + 1)[sites], latent, sample.design["outcome_correlation"])
    event, competing = hazards.event[arms, sample.members], hazards.competing[arms, sample.members]
    ended = (-log_ndtr(latent) / (event + competing)) ** (1 / hazards.shapes[arms])
    censored = np.minimum(rng.exponential(size=n) / hazards.censoring[arms, sample.members], 1.5)
    status = (ended <= censored) * (1 + (rng.random(n) * (event + competing) > event))
    data = data.assign(time=np.minimum(ended, censored), status=status)
    outcome, cause = ("Surv(time, factor(status))", 1) if competing.any() else ("Surv(time, status)", None)
    return method(data, outcome, "a", sample.covariates, horizon=1, cause=cause, cluster=sample.cluster)
