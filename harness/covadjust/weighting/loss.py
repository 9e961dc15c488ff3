"""Weights for lost outcomes: the inverse probability that a row's outcome is known (Hernan and Robins 2020, 12.6)."""

from dataclasses import dataclass, replace

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.errors import InputError, OverlapWarning, warn
from covadjust.models.family import LOGISTIC
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.study.study import Study
from covadjust.study.units import Units
from covadjust.study.variables import Exposure
from covadjust.weighting.weights import Weighter, Weights

_UNLIKELY = 0.05  # a probability of being followed, under which a row has next to no counterparts


@dataclass(frozen=True, eq=False)
class FollowedWeights(Weights):
    """Some weights for the exposure, each over the probability that the row would be followed at that level."""

    of_exposure: Weights
    followed: FittedRegression

    @property
    def probabilities(self) -> Floats | None:
        return self.of_exposure.probabilities

    def observed(self, exposure: Exposure) -> Floats:
        return super().observed(exposure) * self.followed.regression.y

    def _gradients(self, level: int, gradient: Floats) -> tuple[Floats, Floats]:
        """From one in these weights, to those in the exposure's weights and in the probability."""
        by_weight = gradient / self.followed.predict(level)
        return by_weight, -by_weight * self.by_level[level]

    def influence(self, level: int, gradient: Floats) -> Floats:
        by_weight, by_probability = self._gradients(level, gradient)
        return self.of_exposure.influence(level, by_weight) + self.followed.influence(level, by_probability)

    def jackknife(self, level: int, gradient: Floats, units: Units) -> Floats:
        by_weight, by_probability = self._gradients(level, gradient)
        through_loss = self.followed.jackknife(level, by_probability, units).influence
        return self.of_exposure.jackknife(level, by_weight, units) + through_loss


@dataclass(frozen=True, eq=False)
class LossWeighter:
    """Any `Weighter` of the exposure, with a logistic model of which rows have an outcome."""

    of_exposure: Weighter
    model: Regression
    is_followed: Bools

    @classmethod
    def of(cls, study: Study, of_exposure: Weighter) -> "LossWeighter":
        """On the exposure and the covariates."""
        assert study.lost is not None
        if study.exposure.is_dose:
            raise InputError("A dose has no weights for lost outcomes. Use missing='impute', or standardize.")
        is_followed = ~study.lost
        model = Regression.of_study(study, study.design.columns)
        return cls(of_exposure, replace(model, y=is_followed.astype(float), family=LOGISTIC, offset=None), is_followed)

    @property
    def estimand(self) -> str:
        return self.of_exposure.estimand

    def _fit_model(self, counts: Floats) -> FittedRegression:
        """If maximum likelihood is sure that some rows are lost, no row would stand for them. Firth's fit never is."""
        fitted = self.model.fit(counts)
        solution = fitted.solution.base
        if solution.separation and not self.is_followed[solution.likelihood.used][solution.separation.rows].all():
            return replace(self.model, method="firth").fit(counts)
        return fitted

    def fit(self, counts: Floats) -> FollowedWeights:
        weights = self.of_exposure.fit(counts)
        for level in self.model.levels[: len(weights.by_level)]:
            if not weights.counts @ (level.observed & self.is_followed) > 0:
                raise InputError(f"No row at the exposure's level {level.label} has an outcome, so it has no mean.")
        followed = self._fit_model(weights.counts)
        by_level: list[Floats] = [own / followed.predict(level) for level, own in enumerate(weights.by_level)]
        return FollowedWeights(weights.counts, weights.target, by_level, weights, followed)

    def notes(self, weights: FollowedWeights) -> list[str]:
        """The exposure's notes, the model, and a warning if some rows are all but sure to be lost."""
        regression = weights.followed.regression
        kind = "maximum-likelihood" if regression.method == "glm" else "Firth"
        probabilities = LOGISTIC.means(weights.followed.linear_predictor)[0][weights.counts > 0]
        notes = [
            *self.of_exposure.notes(weights.of_exposure),
            f"Rows with an outcome are weighted to stand for those without, by {kind} logistic regression on the "
            f"exposure and the covariates. The least probability of having an outcome is {probabilities.min():.2g}.",
        ]
        if unlikely := np.count_nonzero(probabilities < _UNLIKELY):
            note = (
                f"Poor overlap: {unlikely:,} rows have a probability under {_UNLIKELY} of having an outcome, so few "
                "rows stand for them. Merge rare levels, or leave out the groups that were not followed."
            )
            notes.append(warn(note, OverlapWarning))
        return notes
