"""`tmle`: targeted maximum likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covadjust.effects.arm_means import Arm, ArmMean
from covadjust.effects.subgroups import SubgroupEffect, by_subgroup
from covadjust.effects.weighted import WeightedEffect, doubly_robust_models, weighted_effect, weighted_study
from covadjust.errors import InputError, check_choice
from covadjust.imputation.for_effect import takes_gaps
from covadjust.models.family import LOGISTIC
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import find_optimum
from covadjust.resampling.bootstrap import BootstrapOptions
from covadjust.resampling.schemes import Seed
from covadjust.results.origin import reportable
from covadjust.study.survey import takes_survey
from covadjust.study.terms import Covariates

# How far scaled predictions are kept from 0 and 1: those of a continuous outcome as in R's tmle, and risks just
# enough to have log odds.
_SCALED_MARGIN, _RISK_MARGIN = 0.0005, 1e-15


@dataclass(frozen=True)
class Targeting:
    """The update of an arm's predictions: logit m + epsilon h, on the outcome scaled to lie from 0 to 1.

    The clever covariate h is the arm's weight. With `target_weights` h is 1, and the weight goes into the fit.
    """

    family: str
    target_weights: bool = True
    bounds: str = "wide"

    def _range(self, arm: Arm) -> tuple[float, float, float]:
        """The bounds of the outcome, and how far its scaled predictions are kept from them."""
        if self.family == "binomial":
            return 0.0, 1.0, _RISK_MARGIN
        assert arm.predictions is not None
        observed, predicted = arm.y[arm.used > 0], arm.predictions[arm.used > 0]
        if self.bounds == "observed":
            return observed.min(), observed.max(), _SCALED_MARGIN
        low, high = min(observed.min(), predicted.min()), max(observed.max(), predicted.max())
        room = (high - low) / 2
        return 0.0 if self.family == "poisson" else low - room, high + room, _RISK_MARGIN

    def __call__(self, arm: Arm) -> ArmMean:
        assert arm.predictions is not None
        low, high, margin = self._range(arm)
        span = high - low
        scaled = (arm.predictions - low) / span
        initial = np.clip(scaled, margin, 1 - margin)
        logit = LOGISTIC.eta(initial)

        w, t = arm.weights, arm.target
        h = np.ones_like(w) if self.target_weights else arm.potential_weights
        fluctuation = Likelihood(h[:, None], np.clip((arm.y - low) / span, 0, 1), w / h, logit, LOGISTIC)
        epsilon = find_optimum(fluctuation, np.zeros(fluctuation.width)).beta[0]
        updated, _, slope, _ = LOGISTIC.means(logit + epsilon * h)
        m = low + span * updated

        # Epsilon keeps the weighted residuals at zero, so a change in them reaches the mean by this factor.
        factor = float(t @ (slope * h) / (w @ (slope * h)))
        by_logit = (t - factor * w) * span * slope
        by_weight = factor * arm.counts * (arm.y - m)
        if not self.target_weights:
            by_weight += by_logit * epsilon
        by_prediction = by_logit * (initial == scaled) / (span * initial * (1 - initial))
        return ArmMean(float(t @ m / t.sum()), t, m, by_weight, by_prediction, factor, w * slope * h)


@reportable
@takes_gaps(can_weight=True)
@takes_survey
def tmle(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    *,
    estimand: str = "ATE",
    by: Any = None,
    propensity: Any = "glm",
    family: str | None = None,
    values: Sequence[Any] | None = None,
    person_time: Any = None,
    outcome_model: Any = "glm",
    folds: Any = 5,
    outcome_covariates: Covariates | None = None,
    by_arm: bool = False,
    target_weights: bool = True,
    bounds: str = "wide",
    trim: float | tuple[float, float] | None = None,
    truncate: float | tuple[float, float] | None = None,
    missing: str = "drop",
    imputations: int | None = None,
    variance: str = "robust",
    cluster: Any = None,
    n_boot: int | None = None,
    seed: Seed = None,
    strata: Any = None,
    indices: Any = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
) -> WeightedEffect | SubgroupEffect:
    """Targeted maximum likelihood: doubly robust like `aipw`, with risks that stay within 0 and 1.

    Each arm's predictions are shifted on the logit scale, by a constant that is fitted with the arm's weights;
    `target_weights=False` takes the weight as the covariate instead. An outcome that is not binary is first scaled to
    its `bounds`: "wide" ones that hold every prediction, or the "observed" range, as in R. It takes the options of
    `aipw`. R's equivalent is `tmle::tmle` with `Qform` and `gform`, which also truncates the scores. Van der Laan
    and Rubin (2006).

    >>> import covadjust as ca
    >>> result = ca.tmle(ca.load_nhefs(), "wt82_71", "qsmk", ["sex", "age", "wt71"], estimand="ATT")
    >>> result.means().index.tolist()
    ['0', '1']
    """
    if by is not None:
        return by_subgroup(tmle, locals())
    check_choice("bounds", bounds, ["wide", "observed"])
    study = weighted_study(
        data, outcome, exposure, covariates, propensity, values, family, person_time, outcome_covariates, missing
    )
    study.exposure.refuse_dose("tmle")
    resampling = BootstrapOptions(
        seed=seed, strata=strata, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )
    model, weighter = doubly_robust_models(
        study, estimand, propensity, outcome_model, by_arm, trim, truncate, folds, resampling
    )
    in_fit_choices = (True,) if isinstance(propensity, str) and propensity == "entropy" else (True, False)
    if target_weights not in in_fit_choices:
        raise InputError("target_weights=False needs a weight at every level, and entropy balancing gives only one.")
    targeting = Targeting(study.family, target_weights, bounds)
    as_in_r = {
        f'target_weights={in_fit}, bounds="observed", ': Targeting(study.family, in_fit, "observed")
        for in_fit in in_fit_choices
    }
    return weighted_effect("TMLE", study, targeting, model, weighter, variance, n_boot, resampling, as_in_r)
