"""`balance`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from covadjust.diagnostics.checks import weight_checks
from covadjust.diagnostics.codes import dose_notes
from covadjust.diagnostics.differences import Balance, balance_table
from covadjust.effects.subgroups import SubgroupEffect, in_each_subgroup, stacked_balance
from covadjust.effects.weighted import WeightedEffect, weighted_study
from covadjust.errors import InputError
from covadjust.formula.table import Table
from covadjust.imputation.for_effect import takes_gaps
from covadjust.imputation.pooled_effect import PooledEffect
from covadjust.study.estimands import check_estimand, check_given_weights
from covadjust.study.study import build_study, per_row
from covadjust.study.survey import takes_survey
from covadjust.weighting.choice import choose_weighter


def _under_given_weights(
    table: Table, exposure: str, covariates: Any, weights: Any, values: Sequence[Any] | None, estimand: str
) -> Balance:
    given = per_row(table, weights, "weights")
    study = build_study(table, None, exposure, covariates, also=[given]).comparing(values)
    w = check_given_weights(given[study.rows], study.exposure.values, len(study.exposure.compared))
    return balance_table(study, w, estimand)


@takes_gaps()
@takes_survey
def balance(
    data: Any,
    exposure: str | None = None,
    covariates: Any = None,
    weights: Any = None,
    estimand: str = "ATE",
    *,
    by: Any = None,
    propensity: Any = "glm",
    values: Sequence[Any] | None = None,
    missing: str = "drop",
    imputations: int | None = None,
    seed: int | None = None,
) -> Balance:
    """Standardised mean differences and variance ratios between the arms, before and after weighting.

    Pass a result of `ipw`, `aipw` or `tmle` alone; or data with `weights`, a column's name or values, which by
    default are those that `ipw` takes for the `estimand`, `propensity` and `values`. Three or more arms give their
    largest difference, and a dose its correlations. `by` gives a table for each subgroup. The summary prints the
    convention. R's equivalent is `cobalt::bal.tab` with `binary = "std"`. Austin and Stuart (2015).

    In a `survey`, "before" is under the survey's weights, and any `weights` must include those. Imputed sets, or
    missing="impute", give the mean over the sets and the worst set.

    >>> import covadjust as ca
    >>> table = ca.balance(ca.load_nhefs(), "qsmk", ["sex", "age"]).tidy()
    >>> bool(table["smd_after"].abs().max() < 0.02 < table["smd_before"].abs().min())
    True
    """
    if isinstance(data, WeightedEffect | SubgroupEffect | PooledEffect):
        if any(argument is not None for argument in (exposure, covariates, weights, by)):
            raise InputError(
                "A result brings its own covariates and weights. For others, pass the data and result.weights."
            )
        return data.balance()
    if exposure is None or covariates is None:
        raise InputError("balance needs exposure and covariates, unless it is given a result of ipw, aipw or tmle.")
    if by is not None:
        parts, _, _ = in_each_subgroup(balance, locals())
        return stacked_balance(parts)
    table, estimand = Table(data), check_estimand(estimand)
    if weights is not None:
        return _under_given_weights(table, exposure, covariates, weights, values, estimand)
    study = weighted_study(table, None, exposure, covariates, propensity, values)
    weighter = choose_weighter(study, propensity, estimand)
    fitted = weighter.fit(study.counts)
    source, observed = weighter.notes(fitted), fitted.observed(study.exposure)
    found = balance_table(study, observed, estimand)
    checks = weight_checks(study, observed, fitted.probabilities, estimand)
    if study.exposure.is_dose:
        checks += dose_notes(exposure, study.exposure.values)
    return replace(found, notes=(*found.notes, *source, *checks))
