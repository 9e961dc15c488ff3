"""`balance`."""

from dataclasses import replace
from typing import Any

import numpy as np

from covadjust.diagnostics.checks import weight_checks
from covadjust.diagnostics.differences import Balance, balance_table
from covadjust.effects.subgroups import SubgroupEffect, in_each_subgroup, stacked_balance
from covadjust.effects.weighted import WeightedEffect
from covadjust.errors import InputError
from covadjust.formula.table import Table
from covadjust.study.study import build_study, per_row
from covadjust.weighting.scores import LogisticScores
from covadjust.weighting.weights import check_estimand, observed_weights


def balance(
    data: Any,
    exposure: str | None = None,
    covariates: Any = None,
    weights: Any = None,
    estimand: str = "ATE",
    *,
    by: Any = None,
) -> Balance:
    """Standardised mean differences and variance ratios between the arms, before and after weighting.

    Pass a result of `ipw`, `aipw` or `tmle` alone; or data with `weights`, a column's name or values, which by
    default are those of a logistic model for the `estimand`. The summary prints the convention. R's
    equivalent is `cobalt::bal.tab`. Austin and Stuart (2015).

    >>> import covadjust as ca
    >>> table = ca.balance(ca.load_nhefs(), "qsmk", ["sex", "age"]).tidy()
    >>> bool(table["smd_after"].abs().max() < 0.02 < table["smd_before"].abs().min())
    True
    """
    if isinstance(data, WeightedEffect | SubgroupEffect):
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
    given = [] if weights is None else [per_row(table, weights, "weights")]
    study = build_study(table, None, exposure, covariates, also=given)
    study.exposure.require_two_levels("balance")
    a = study.exposure.values
    if given:
        w = given[0][study.rows]
    else:
        scores = LogisticScores(study, firth=False).fit(np.ones(len(a))).comparable()
        w = observed_weights(estimand, a, scores)
    if not (np.isfinite(w).all() and w.min() >= 0 and w @ a > 0 and w @ (1 - a) > 0):
        raise InputError("weights must be finite and not negative, with some positive in each arm.")
    found = balance_table(study, w, estimand)
    checks = [] if given else weight_checks(study, w, scores.exposed, estimand)
    return replace(found, notes=(*found.notes, *checks))
