"""What `bootstrap_selection` repeats in each replicate of a Cox fit."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.effects.selected_models import under_each_model
from covadjust.effects.survival.losses import Loss
from covadjust.effects.survival.modelled import ModelledEstimator, TargetPopulation
from covadjust.kernels.survival.paths import EVENT
from covadjust.models.estimation import Estimate, estimate
from covadjust.models.survival.cox import CoxFit
from covadjust.models.survival.outcome import FittedHazard, HazardModel
from covadjust.stepwise.paths import Procedure, full_candidate
from covadjust.study.endpoint import Endpoint


@dataclass(frozen=True, eq=False)
class CoxStatistic:
    """The log hazard ratio, if there is one; and the log of the marginal risk ratio, if there is an `endpoint`."""

    fit: CoxFit
    models: dict[int, HazardModel]
    endpoint: Endpoint | None
    procedure: Procedure
    chosen: list[int]  # the columns selected on the data
    contrast: Floats | None

    def _effects(self, rows: Ints, solution: Estimate, columns: list[int]) -> list[float]:
        effects = [] if self.contrast is None else [float(self.contrast[columns] @ solution.coefficients)]
        if self.endpoint is None:
            return effects
        models = {kind: model.on_rows(rows) for kind, model in self.models.items()}
        estimator = ModelledEstimator(self.endpoint.take(rows), TargetPopulation(models[EVENT].events.w), models)
        solved = estimator.solve(np.ones(len(rows)), FittedHazard(models[EVENT], solution.base, columns))
        risks = [solved.expected_loss(level, Loss(self.endpoint.horizon)).value for level in (0, 1)]
        with np.errstate(all="ignore"):
            return [*effects, float(np.diff(np.log(risks))[0])]

    def values(self, full: Estimate, selected: list[int], rows: Ints) -> Floats:
        """From the full model's fit to some rows, and the columns selected with it."""
        return under_each_model(partial(self._effects, rows), self.fit.design, full, selected, self.chosen)

    def __call__(self, drawn: Ints) -> Floats:
        original = self.fit.solution
        full = estimate(original.model, original.base.likelihood.resampled(drawn))
        _, selected = self.procedure.run(full_candidate(self.fit.design, full))
        return self.values(full, selected, drawn)
