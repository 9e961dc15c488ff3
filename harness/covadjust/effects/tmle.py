"""`tmle`: targeted maximum likelihood."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covadjust.effects.weighted import Arm, ArmMean, WeightedEffect, study_and_scores, weighted_effect
from covadjust.models.family import LOGISTIC
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import find_optimum
from covadjust.models.outcome import Regression
from covadjust.resampling.bootstrap import BootstrapOptions
from covadjust.resampling.schemes import Seed
from covadjust.study.terms import Covariates
from covadjust.weighting.weights import check_estimand

# How far scaled predictions are kept from 0 and 1: those of a continuous outcome as in R's tmle, and risks just
# enough to have log odds.
_SCALED_MARGIN, _RISK_MARGIN = 0.0005, 1e-15


@dataclass(frozen=True)
class Targeting:
    """The update of an arm's predictions: logit m + epsilon h, on the outcome scaled to lie from 0 to 1.

    The clever covariate h is the arm's weight. With `target_weights` h is 1, and the weight goes into the fit.
    """

    is_binary: bool
    target_weights: bool

    def __call__(self, arm: Arm) -> ArmMean:
        assert arm.predictions is not None
        low, span, margin = 0.0, 1.0, _RISK_MARGIN
        if not self.is_binary:
            observed = arm.y[arm.used > 0]
            low, span, margin = float(observed.min()), float(np.ptp(observed)), _SCALED_MARGIN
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
        return ArmMean(float(t @ m / t.sum()), t, m, by_weight, by_prediction, factor)


def tmle(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    *,
    estimand: str = "ATE",
    propensity: Any = "glm",
    family: str | None = None,
    outcome_covariates: Covariates | None = None,
    by_arm: bool = False,
    target_weights: bool = False,
    trim: float | tuple[float, float] | None = None,
    truncate: float | tuple[float, float] | None = None,
    variance: str = "stacked",
    cluster: Any = None,
    n_boot: int | None = None,
    seed: Seed = None,
    strata: Any = None,
    indices: Any = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
) -> WeightedEffect:
    """Targeted maximum likelihood: doubly robust like `aipw`, with means that stay within the outcome's range.

    Each arm's predictions are shifted on the logit scale, with its weight as the covariate; `target_weights=True`
    fits a constant shift with those weights instead. It takes the options of `aipw`. R's equivalent is
    `tmle::tmle` with `Qform` and `gform`, which also truncates the scores. Van der Laan and Rubin (2006).

    >>> import covadjust as ca
    >>> result = ca.tmle(ca.load_nhefs(), "wt82_71", "qsmk", ["sex", "age", "wt71"], estimand="ATT")
    >>> result.means().index.tolist()
    ['0', '1']
    """
    estimand = check_estimand(estimand, ("ATE", "ATT", "ATC"))
    study, scores = study_and_scores(
        "tmle", data, outcome, exposure, covariates, family, outcome_covariates, propensity, seed
    )
    model = Regression.of_study(study, study.outcome_design.matrix, by_arm)
    targeting = Targeting(study.family == "binomial", target_weights)
    resampling = BootstrapOptions(
        seed=seed, strata=strata, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )
    return weighted_effect(
        "TMLE", study, targeting, model, scores, estimand, trim, truncate, variance, n_boot, resampling
    )
