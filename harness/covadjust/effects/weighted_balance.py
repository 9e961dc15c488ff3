"""`balance`."""

from typing import Any

import numpy as np
import pandas as pd

from covadjust.diagnostics.differences import Balance, balance_table
from covadjust.effects.equations import arm_weights, check_estimand
from covadjust.effects.estimators import WeightedEffect, per_row
from covadjust.errors import InputError
from covadjust.formula.table import Table
from covadjust.study.study import Covariates, build_study
from covadjust.weighting.scores import LogisticScores


def balance(
    data: Any,
    exposure: str | None = None,
    covariates: Covariates | None = None,
    weights: Any = None,
    estimand: str = "ATE",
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
    if isinstance(data, WeightedEffect):
        if any(argument is not None for argument in (exposure, covariates, weights)):
            raise InputError(
                "A result brings its own covariates and weights. For others, pass the data and result.weights."
            )
        return data.balance()
    if exposure is None or covariates is None:
        raise InputError("balance needs exposure and covariates, unless it is given a result of ipw, aipw or tmle.")
    table, estimand = Table(data), check_estimand(estimand)
    if isinstance(weights, pd.Series) and table.index.is_unique and weights.index.isin(table.index).all():
        weights = weights.reindex(table.index)  # such as a result's, which lack the incomplete rows
    given = [] if weights is None else per_row(table, weights, "weights")
    study = build_study(table, None, exposure, covariates, also=given)
    study.require_binary_exposure("balance")
    a = study.exposure.values
    w = (
        given[0][study.design.rows]
        if given
        else arm_weights(estimand, a, LogisticScores(study, False).fit(np.ones(len(a))).comparable())[0]
    )
    if not (np.isfinite(w).all() and w.min() >= 0 and w @ a > 0 and w @ (1 - a) > 0):
        raise InputError("weights must be finite and not negative, with some positive in each arm.")
    return balance_table(study, w, estimand)
