"""`ipw`: inverse probability weighting."""

from collections.abc import Sequence
from typing import Any

from covadjust.arrays import Floats
from covadjust.effects.arm_means import Arm, ArmMean
from covadjust.effects.subgroups import SubgroupEffect, by_subgroup
from covadjust.effects.survival.weighting import Timing, weighted_at_horizon
from covadjust.effects.weighted import WeightedEffect, weighted_effect, weighted_study
from covadjust.effects.weighted_dose import dose_effect
from covadjust.errors import InputError
from covadjust.imputation.for_effect import takes_gaps
from covadjust.resampling.bootstrap import BootstrapOptions
from covadjust.resampling.schemes import Seed
from covadjust.results.origin import reportable
from covadjust.study.estimands import check_estimand
from covadjust.study.survey import takes_survey
from covadjust.study.terms import Covariates
from covadjust.study.variables import TIME_TO_EVENT
from covadjust.weighting.choice import choose_weighter

NAME = "Inverse probability weighting"


def weighted_mean(w: Floats, y: Floats) -> float:
    """The normalised (Hajek) mean of one arm."""
    return float(w @ y / w.sum())


def hajek_mean(arm: Arm) -> ArmMean:
    """The root of sum(w (y - mean))."""
    weights = arm.weights
    mean = weighted_mean(weights, arm.y)
    return ArmMean(mean, weights, predictions=mean, by_weight=arm.counts * (arm.y - mean), by_prediction=None)


@reportable
@takes_gaps(can_weight=True)
@takes_survey
def ipw(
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
    dose_df: int | None = None,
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
    """The difference and ratios of the arms' means, weighted by the inverse probability of exposure.

    Weights are normalised within each arm, as by R's `survey::svyglm(outcome ~ exposure)`. `covariates` are columns
    or formula terms, or a matrix of numbers. Hernan and Robins (2020, chapter 12); Lunceford and Davidian (2004).

    - `estimand`: "ATE", "ATT", "ATC" or "overlap".
    - `by`: a column or an expression. The models are fitted in each of its subgroups, and the effects compared.
    - `propensity`: "glm", which is logistic, multinomial or for a dose linear; "entropy", for entropy balancing
      (Hainmueller 2012); or for two levels "firth", "bac", or your own scores as a column's name or values.
    - `values`: the levels or doses to compare, the reference first. By default all levels, or a dose's quartiles.
    - `dose_df`: the degrees of freedom of a dose's curve. By default 3, or 1 (a line) if rows or events are few.
    - `person_time`: a column, an expression or values. The outcome then counts events, and the means are rates.
    - `horizon`, for the outcome "Surv(time, event)": the time by which risks are compared. `cause` names the event of
      interest if others compete. Censoring may depend on `censoring_covariates`, by default the `covariates`; [] takes
      it as independent in each arm. The result is a `SurvivalEffect`.
    - `family`: "gaussian", "binomial" or "poisson"; by default as in `bac`. It decides which ratios are given.
    - `trim` drops rows with scores outside (t, 1 - t) or (low, high), and refits. `truncate` moves such scores
      to the bounds. Neither is done unless asked for.
    - `missing`: "drop" leaves out incomplete rows. "weight" keeps those that lack only the outcome, and weights the
      others to stand for them. "impute" pools over 20 sets, or `imputations`. `data` may also be imputed sets, or a
      `survey`.
    - `variance`: "robust" allows for the estimated models and for a small sample, and its limits hold with few events.
      "stacked" is the sandwich of the same equations with normal limits; "plain" takes the models as known.
      "fixed_target" gives WeightIt's errors of entropy balancing, which take the target's means as known.
    - `cluster`, for any variance or the bootstrap. `n_boot`, with the options of `bootstrap`, gives bootstrap
      limits; it is 500 by default with propensity="bac".

    >>> import covadjust as ca
    >>> result = ca.ipw(ca.load_nhefs(), "wt82_71", "qsmk", ["sex", "race", "ns(age, 3)", "wt71"])
    >>> result.tidy().index.tolist(), result.overlap["n"].tolist()
    (['RD'], [1163, 403])
    """
    if by is not None:
        return by_subgroup(ipw, locals())
    timing = Timing(horizon, cause, censoring_covariates)
    if timing.applies(data, outcome, family, person_time):
        family = TIME_TO_EVENT
    study = weighted_study(data, outcome, exposure, covariates, propensity, values, family, person_time, None, missing)
    weighter = choose_weighter(study, propensity, check_estimand(estimand), trim, truncate, seed)
    resampling = BootstrapOptions(
        seed=seed, strata=strata, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )
    if dose_df is not None and (family == TIME_TO_EVENT or not study.exposure.is_dose):
        raise InputError("dose_df applies only to a dose, with an outcome that is no time to an event. Leave it out.")
    if family == TIME_TO_EVENT:
        return weighted_at_horizon(NAME, study, weighter, timing, None, variance, n_boot, resampling)
    if study.exposure.is_dose:
        return dose_effect(NAME, study, weighter, values, dose_df, variance, n_boot, resampling)
    return weighted_effect(NAME, study, hajek_mean, None, weighter, variance, n_boot, resampling)
