"""`aipw`: augmented inverse probability weighting."""

from collections.abc import Sequence
from typing import Any

from covadjust.arrays import Floats
from covadjust.effects.arm_means import Arm, ArmMean
from covadjust.effects.subgroups import SubgroupEffect, by_subgroup
from covadjust.effects.survival.weighting import Timing, weighted_at_horizon
from covadjust.effects.weighted import WeightedEffect, doubly_robust_models, weighted_effect, weighted_study
from covadjust.errors import InputError
from covadjust.imputation.for_effect import takes_gaps
from covadjust.models.learners import Folds, is_learner
from covadjust.resampling.bootstrap import BootstrapOptions
from covadjust.resampling.schemes import Seed
from covadjust.results.origin import reportable
from covadjust.study.estimands import check_estimand
from covadjust.study.survey import takes_survey
from covadjust.study.terms import Covariates
from covadjust.study.variables import TIME_TO_EVENT
from covadjust.weighting.choice import choose_weighter


def augmented_mean(t: Floats, w: Floats, y: Floats, m: Floats) -> float:
    """The doubly robust mean of one arm: that of the predictions `m` in the target `t`, plus weighted residuals."""
    return float((t @ m + w @ (y - m)) / t.sum())


def augmented_arm_mean(arm: Arm) -> ArmMean:
    """`augmented_mean`, with its derivatives."""
    assert arm.predictions is not None
    weights = arm.weights
    return ArmMean(
        mean=augmented_mean(arm.target, weights, arm.y, arm.predictions),
        population=arm.target,
        predictions=arm.predictions,
        by_weight=arm.counts * (arm.y - arm.predictions),
        by_prediction=arm.target - weights,
    )


@reportable
@takes_gaps(can_weight=True)
@takes_survey
def aipw(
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
    horizon: float | None = None,
    cause: Any = None,
    censoring_covariates: Covariates | None = None,
    outcome_model: Any = "glm",
    folds: Any = 5,
    outcome_covariates: Covariates | None = None,
    by_arm: bool = False,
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
    """Augmented IPW: standardisation plus weighted residuals, consistent if either of its two models is right.

    It takes the options of `ipw`, except overlap weights and a dose. The outcome model is a glm on the exposure and
    `outcome_covariates`, by default `covariates`; with `by_arm=True` each arm has its own. This is the doubly robust
    estimator of Lefebvre et al. (2014). Robins, Rotnitzky and Zhao (1994). For a time to an event the model is
    Cox's, and the estimate also holds if only the model of censoring is wrong (Ozenne et al. 2020).

    `propensity` and `outcome_model` may each be a scikit-learn estimator, "forest" or "boosting". Copies of it are
    cross-fitted in `folds`: their number, or each row's fold. `seed` makes that repeatable. With `by_arm=True` and
    `variance="stacked"` this is DoubleML's interactive model.

    >>> import covadjust as ca
    >>> ca.aipw(ca.load_nhefs(), "death", "qsmk", ["sex", "age", "smokeyrs"]).tidy().index.tolist()
    ['RD', 'RR', 'OR']
    """
    if by is not None:
        return by_subgroup(aipw, locals())
    timing = Timing(horizon, cause, censoring_covariates)
    if timing.applies(data, outcome, family, person_time):
        family = TIME_TO_EVENT
    study = weighted_study(
        data, outcome, exposure, covariates, propensity, values, family, person_time, outcome_covariates, missing
    )
    study.exposure.refuse_dose("aipw")
    resampling = BootstrapOptions(
        seed=seed, strata=strata, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )
    if family == TIME_TO_EVENT:
        if not (isinstance(outcome_model, str) and outcome_model == "glm"):
            raise InputError("A time to an event has a Cox model, and takes no learner. Leave out outcome_model.")
        split = Folds.of(study, folds, cluster, seed) if is_learner(propensity) else None
        estimand = check_estimand(estimand, ("ATE", "ATT", "ATC"))
        weighter = choose_weighter(study, propensity, estimand, trim, truncate, seed, split)
        return weighted_at_horizon("Augmented IPW", study, weighter, timing, bool(by_arm), variance, n_boot, resampling)
    model, weighter = doubly_robust_models(
        study, estimand, propensity, outcome_model, by_arm, trim, truncate, folds, resampling
    )
    return weighted_effect("Augmented IPW", study, augmented_arm_mean, model, weighter, variance, n_boot, resampling)
