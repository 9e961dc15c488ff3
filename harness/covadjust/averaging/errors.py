"""BAC's errors as they hold when the outcome's models are wrong about its spread, or its events are few.

The most probable outcome model is refitted, and its errors found by the jackknife. The variance within models is
scaled by the ratio of that to the model's own, and the variance between models is added.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.averaging.posterior import Posterior
from covadjust.averaging.spaces import CandidateColumns
from covadjust.errors import check_choice
from covadjust.inference.contrasts import Contrasts
from covadjust.inference.jackknife import Jackknife, MeanErrors
from covadjust.inference.standardized import VARIANCES, standardized_errors
from covadjust.inference.uncertainty import Uncertainty, Wald, refuse_method
from covadjust.models.outcome import Regression
from covadjust.results.distributions import two_sided_p
from covadjust.study.levels import Level
from covadjust.study.study import Study
from covadjust.study.units import Units

_STEP = 1e-4  # of a dose, in its standard deviations, over which the mean slope is taken
_DIFFERENCE = 2  # its place after two means
_SOURCE = "the jackknife within models, and the spread between them"
_ONLY_RD = Contrasts(levels=(), measures=(), others=("RD",))


def columns_of(layout: CandidateColumns, included: Bools) -> Floats:
    """The intercept, the forced covariates and some candidates, (n, columns)."""
    starts = layout.starts.tolist()
    columns = [j for k in np.flatnonzero(included).tolist() for j in range(starts[k], starts[k + 1])]
    return layout.x[[*range(starts[0]), *columns]].T


def model_errors(study: Study, x: Floats, units: Units) -> MeanErrors:
    """Of the outcome model on `x`. For a dose, the two means are scaled so that their difference is the mean slope."""
    regression = Regression.of_study(study, x)
    everyone = np.ones(len(study.y))
    if not study.exposure.is_dose:
        return standardized_errors(regression.fit(everyone), everyone, units)
    is_straight = study.family == "gaussian"  # then any step is exact, and a long one loses no digits
    step = (1.0 if is_straight else _STEP) * float(study.exposure.values.std())
    own = np.array([x.shape[1]])
    levels = [Level("", everyone < 0, own, np.full((len(everyone), 1), shift)) for shift in (-step / 2, step / 2)]
    errors = standardized_errors(replace(regression, levels=levels).fit(everyone), everyone, units, is_dose=True)
    return replace(errors, means=np.zeros(2), factor=errors.factor / step, family=None)


@dataclass(frozen=True, eq=False)
class Slope(Uncertainty):
    """The mean slope of a dose, with t limits. It has no means to show."""

    of_best: Jackknife  # of the best model's two means, whose difference is its slope

    def moved_to(self, slope: float, scale: float, added_variance: float) -> "Slope":
        """As `MeanErrors.moved_to`."""
        error = math.sqrt(scale * self.errors[0] ** 2 + added_variance)
        return Slope(self.contrasts, np.array([slope]), np.array([error]), self.source, self.of_best)

    @classmethod
    def of(cls, errors: MeanErrors) -> "Slope":
        """From two means whose difference is the slope."""
        both = Jackknife.of(Contrasts(("less", "more"), ("RD",)), errors, _SOURCE)
        return cls(_ONLY_RD, both.values[[_DIFFERENCE]], both.errors[[_DIFFERENCE]], _SOURCE, both)

    def degrees_of_freedom(self) -> Floats:
        return np.array([self.of_best.shape(_DIFFERENCE).df])

    def limits(self, positions: range, alpha: float, method: str | None) -> Floats:
        refuse_method(method)
        limits = self.of_best.shape(_DIFFERENCE).limits(self.values[0], self.errors[0], alpha)
        return np.array([limits for _ in positions])

    def p_values(self, positions: range) -> Floats:
        shape = self.of_best.shape(_DIFFERENCE)
        return two_sided_p([shape.statistic(self.values[0], self.errors[0]) for _ in positions], shape.df)

    def notes(self, alpha: float, method: str | None) -> list[str]:
        return self.of_best.notes(alpha, method)


class BacErrors:
    """Gives each posterior its uncertainty. Posteriors that share their best model share its fit."""

    def __init__(self, layout: CandidateColumns, variance: str, units: Units | None = None) -> None:
        check_choice("variance", variance, VARIANCES)
        self.layout, self.variance, self.units = layout, variance, units or Units()
        self._by_model: dict[bytes, MeanErrors | Slope] = {}

    def _of_model(self, included: Bools) -> MeanErrors | Slope:
        key, study = included.tobytes(), self.layout.study
        if key not in self._by_model:
            errors = model_errors(study, columns_of(self.layout, included), self.units)
            self._by_model[key] = Slope.of(errors) if study.exposure.is_dose else errors
        return self._by_model[key]

    def of(self, posterior: Posterior) -> Uncertainty:
        """Of the one row RD."""
        if self.variance == "model":
            return Wald(_ONLY_RD, np.array([posterior.estimate]), np.array([posterior.se]), "the posterior's variance")
        ratio = posterior.within / posterior.best_variance if posterior.best_variance > 0 else math.nan
        scale = min(max(ratio, 0.5), 2.0) if math.isfinite(ratio) else 1.0  # under separation the ratio means nothing
        errors = self._of_model(posterior.best).moved_to(posterior.estimate, scale, posterior.between)
        if isinstance(errors, Slope):
            return errors
        return Jackknife.of(Contrasts(self.layout.study.exposure.levels, ("RD",)), errors, _SOURCE)
