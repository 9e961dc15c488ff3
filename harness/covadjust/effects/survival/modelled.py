"""Expected losses from Cox models of the events: standardisation, and with weighted residuals AIPW."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.effects.survival.losses import Linearised, Loss
from covadjust.errors import InputError
from covadjust.kernels.survival.paths import CENSORING, COMPETING, EVENT, expected_outcomes
from covadjust.kernels.survival.series import decayed_sums
from covadjust.models.survival.outcome import FittedHazard, HazardModel
from covadjust.results.sums import distinct, sums_from
from covadjust.study.endpoint import Endpoint
from covadjust.study.units import Units
from covadjust.weighting.weights import Weighter, Weights

MOST_PATH_STEPS = 10_000_000_000  # rows times event times
_FEW = 16  # values, for which a series would cost more than it saves


def _decayed_sums(x: Floats, weights: Floats, y: Floats) -> Floats:
    """For each y, the sum of weights exp(-x y)."""
    if min(len(x), len(y)) <= _FEW:
        return weights @ np.exp(np.multiply.outer(-x, y))
    return decayed_sums(x, weights, y)


class _Sums:
    """For one level and one loss: each row's expected loss and residual, and the gradients of their weighted sum."""

    def __init__(self, fits: dict[int, FittedHazard], size: int) -> None:
        self.expected, self.residuals = np.zeros((2, size))
        self.by_step = {kind: np.zeros(len(fitted.hazards.steps)) for kind, fitted in fits.items()}
        self.by_log_factor = np.zeros((3, size))


@dataclass(frozen=True, eq=False)
class ModelledSolution:
    """`fits` has those of the models of the EVENT, of COMPETING events and of CENSORING that have any events."""

    endpoint: Endpoint
    weights: Weights
    fits: dict[int, FittedHazard]

    @property
    def is_augmented(self) -> bool:
        """Whether there are weights for the residuals."""
        return bool(self.weights.by_level)

    @property
    def censoring(self) -> FittedHazard | None:
        """Its model, if any row is censored."""
        return self.fits.get(CENSORING)

    @cached_property
    def _members(self) -> list[list[tuple[int, Ints]]]:
        """At each level, each stratum with its rows."""
        members: list[list[tuple[int, Ints]]] = []
        for strata in self.fits[EVENT].model.strata:
            order = np.argsort(strata, kind="stable")
            runs = np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)
            members.append([(int(strata[rows[0]]), rows) for rows in runs])
        return members

    def _add_by_series(self, sums: _Sums, level: int, loss: Loss, stratum: int, rows: Ints) -> None:
        """With one kind of event, the loss is the sum over times of the risk so far times the fall in the cost."""
        follow_up, fitted = self.endpoint.follow_up, self.fits[EVENT]
        baseline = fitted.baseline(stratum, int(follow_up.count_up_to(loss.until)))
        falls = -np.diff(loss.at(follow_up.times[baseline.positions]), append=0)
        used = np.flatnonzero(falls)
        hazard, falls = np.cumsum(baseline.steps)[used], falls[used]
        factors = fitted.factors[level][rows]
        scaled = self.weights.target[rows] * factors
        sums.expected[rows] = falls.sum() - _decayed_sums(hazard, falls, factors)
        sums.by_log_factor[EVENT, rows] = scaled * _decayed_sums(hazard, falls * hazard, factors)
        by_hazard = np.zeros(len(baseline.own))
        by_hazard[used] = falls * _decayed_sums(factors, scaled, hazard)
        sums.by_step[EVENT][baseline.own] = sums_from(by_hazard)[:-1]

    def _add_by_paths(self, sums: _Sums, level: int, loss: Loss, stratum: int, rows: Ints, weights: Floats) -> None:
        """Follow each row through every event time."""
        follow_up = self.endpoint.follow_up
        count = int(follow_up.count_up_to(loss.until))
        baselines = {
            kind: one.baseline(level if kind == CENSORING else stratum, count) for kind, one in self.fits.items()
        }
        censoring = baselines.pop(CENSORING, None)
        positions = distinct(np.concatenate([baseline.positions for baseline in baselines.values()]))
        if len(positions) * len(rows) > MOST_PATH_STEPS:
            raise InputError(
                f"This follows {len(rows):,} rows through {len(positions):,} event times, and the limit is "
                f"{MOST_PATH_STEPS:,} steps. Round the times, as to weeks or months; or use ipw."
            )
        places = {kind: np.searchsorted(positions, baseline.positions) for kind, baseline in baselines.items()}
        hazards, factors = np.zeros((3, len(positions))), np.zeros((3, len(rows)))
        for kind, baseline in baselines.items():
            hazards[kind, places[kind]] = baseline.steps
        if censoring is not None:
            hazards[CENSORING] = censoring.cumulative(positions)
        for kind, fitted in self.fits.items():
            factors[kind] = fitted.factors[level][rows]

        stop, status = follow_up.stop[rows], follow_up.status[rows]
        fates = np.where(status == self.endpoint.code, EVENT, COMPETING)
        fates[(status == 0) | (stop >= count)] = CENSORING
        ends = np.searchsorted(positions, stop, side="right")
        costs, target = loss.at(follow_up.times[positions]), self.weights.target[rows]
        found = expected_outcomes(hazards, factors, costs, target, weights[rows], ends, fates)
        sums.expected[rows], sums.residuals[rows], by_hazard, sums.by_log_factor[:, rows] = found
        for kind, baseline in baselines.items():
            sums.by_step[kind][baseline.own] = by_hazard[kind, places[kind]]
        if censoring is not None:
            sums.by_step[CENSORING][censoring.own] += censoring.step_gradient(positions, by_hazard[CENSORING])

    def expected_loss(self, level: int, loss: Loss) -> Linearised:
        target, events = self.weights.target, self.fits[EVENT]
        own_counts = self.weights.counts * events.model.levels[level].observed
        weights = own_counts * (self.weights.by_level[level] if self.is_augmented else 0.0)
        sums = _Sums(self.fits, len(target))
        for stratum, rows in self._members[level]:
            if self.is_augmented or COMPETING in self.fits:
                self._add_by_paths(sums, level, loss, stratum, rows, weights)
            else:
                self._add_by_series(sums, level, loss, stratum, rows)

        total = target.sum()
        value = float(target @ sums.expected + weights @ sums.residuals) / total
        direct = target * (sums.expected - value) / total
        through = [
            (fitted, fitted.influence(level, sums.by_step[kind], sums.by_log_factor[kind]) / total)
            for kind, fitted in self.fits.items()
        ]
        if not self.is_augmented:
            return Linearised(value, direct, through=through)
        residuals = sums.residuals / total
        return Linearised(value, direct, {level: own_counts * residuals}, through, (events, weights * residuals))

    def hazard_ratios(self) -> list[Linearised]:
        return []

    def share_of_others(self, units: Units) -> Floats:
        return units.share_of_others(self.weights.target)


@dataclass(frozen=True, eq=False)
class TargetPopulation:
    """What standardisation has in place of a `Weighter`: no weights for the arms."""

    members: Floats  # each row's weight in the target population

    def fit(self, counts: Floats) -> Weights:
        """With each row counted so many times."""
        return Weights(counts, counts * self.members, [])


@dataclass(frozen=True, eq=False)
class ModelledEstimator:
    """`models` are by EVENT, COMPETING and CENSORING. The first two have the same strata."""

    endpoint: Endpoint
    weighter: Weighter | TargetPopulation
    models: dict[int, HazardModel]

    def solve(self, counts: Floats, events: FittedHazard | None = None) -> ModelledSolution:
        """`events` is the fit of the first model, if it is known."""
        weights = self.weighter.fit(counts)
        fits = {}
        for kind, model in self.models.items():
            fitted = events if kind == EVENT and events is not None else model.fit(weights.counts)
            if fitted is not None:
                fits[kind] = fitted
        if EVENT not in fits:
            raise InputError("None of the rows that are used has the event.")
        if not all(fits[EVENT].can_predict(level, weights.target > 0) for level in range(len(fits[EVENT].factors))):
            raise InputError(
                "The Cox model cannot predict some rows under another exposure: the covariates determine the exposure, "
                "or a level occurs in one arm only. Remove or merge such covariates."
            )
        return ModelledSolution(self.endpoint, weights, fits)
