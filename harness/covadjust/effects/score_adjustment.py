"""`psa`: regression on the exposure and the maximum-likelihood propensity score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.effects.contrasts import Effect
from covadjust.effects.score_balance import ScoreBalance, score_balance
from covadjust.effects.standardization import standardize
from covadjust.errors import InputError, SeparationWarning, check_choice, warn
from covadjust.formula.plain import design_from_arrays
from covadjust.models.family import LOGISTIC, get_family
from covadjust.models.fit import Fit
from covadjust.models.generalized import fit_glm, unchecked_glm
from covadjust.models.penalized import fit_penalized
from covadjust.study.study import Covariates, Study, build_study
from covadjust.weighting.spline import quartile_knots, quintile_indicators, spline


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdjustedEffect(Effect):
    """The result of `psa`. `outcome_fit` has the columns (Intercept), exposure, and the score's terms."""

    study: Study
    exposure_fit: Fit
    outcome_fit: Fit
    knots: Floats | None  # as log odds; None for quintiles
    _log_odds: Floats

    @property
    def log_odds(self) -> pd.Series:
        """Each row's propensity score, as log odds."""
        return pd.Series(self._log_odds, self.study.design.index, name="log_odds", copy=True)

    def tidy(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """The standardised RD, RR and OR where they apply; for a binary outcome also the conditional `cOR`."""
        table = super().tidy(alpha, method)
        if self.study.family == "binomial":
            row = self.outcome_fit.tidy(alpha, "wald", exponentiate=True).iloc[1]
            table.loc["cOR"] = row * [1, row["estimate"], 1, 1, 1]
        return table

    def coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        """The exposure's coefficient in the outcome model, then the exposure model's, with Wald limits."""
        effect = self.outcome_fit.tidy(alpha, "wald").iloc[[1]].set_axis([self.study.exposure.name])
        return pd.concat([effect, self.exposure_fit.tidy(alpha, "wald")]).rename_axis("term")

    def balance(self, alpha: float = 0.05) -> ScoreBalance:
        """Each covariate's association with the exposure and with the outcome, crude and given the score."""
        return score_balance(self.study, {"PSA": _score_terms(self._log_odds, self.knots)}, alpha)


def _score_terms(log_odds: Floats, knots: Floats | None) -> Floats:
    return quintile_indicators(log_odds) if knots is None else spline(log_odds, knots)


def _exposure_fit(study: Study) -> tuple[Fit, list[str]]:
    """By maximum likelihood. If that gives infinite log odds, which no spline can take, by Firth's method."""
    design = replace(study.design, response=study.exposure.values, response_name=study.exposure.name)
    fit = unchecked_glm(design, LOGISTIC)
    if (separation := fit.optimum.separation) is None:
        return fit, []
    note = f"Separation: the covariates predict the exposure of {separation.rows.sum():,} rows exactly"
    if separation.rows.mean() > 0.5:
        raise InputError(f"{note}, so few rows compare. Remove such covariates; or, if there are many, use bayes_ipw.")
    note = warn(f"{note}, so the PSA score is from Firth's method. Merge rare levels.", SeparationWarning)
    return fit_penalized(design, "firth"), [note]


def adjust_for_score(study: Study, adjust: str) -> AdjustedEffect:
    """`psa` for a study."""
    check_choice("adjust", adjust, ["spline", "quintiles"])
    study.require_binary_exposure("Adjustment for the propensity score")
    a, (exposure_fit, notes) = study.exposure.values, _exposure_fit(study)
    log_odds = exposure_fit.optimum.eta()
    knots = quartile_knots(log_odds) if adjust == "spline" else None
    terms = _score_terms(log_odds, knots)
    names = ["g2", "g3"] if adjust == "spline" else [f"stratum{j + 2}" for j in range(terms.shape[1])]
    x, labels = np.column_stack([np.ones(len(a)), a, terms]), ("(Intercept)", "exposure", *names)
    outcome_fit = fit_glm(design_from_arrays(study.y, x, labels=labels), get_family(study.family))
    effect = standardize(outcome_fit, "exposure")
    how = "a natural spline in" if adjust == "spline" else f"{len(names) + 1} strata of"
    notes.insert(0, f"Adjusted for {how} a logistic model's score, which the limits take as known.")
    return AdjustedEffect(
        f"PSA: effect of {study.comparison}",
        replace(effect.contrasts, levels=study.exposure.levels),
        effect.values,
        effect.errors,
        notes=(*notes, *outcome_fit.notes, *study.notes()),
        estimator="PSA",
        study=study,
        exposure_fit=exposure_fit,
        outcome_fit=outcome_fit,
        knots=knots,
        _log_odds=log_odds,
    )


def psa(
    data: Any, outcome: str, exposure: str, covariates: Covariates, adjust: str = "spline", family: str | None = None
) -> AdjustedEffect:
    """Propensity score analysis: fit the score by maximum likelihood, then the outcome on the exposure and the score.

    `adjust` is "spline", a natural cubic spline in the score's log odds with knots at its quartiles, or "quintiles".
    `family` is as for `ipw`. In R these are two calls of `glm`. McCandless, Gustafson, Austin and Levy (2009).

    >>> import covadjust as ca
    >>> ca.psa(ca.load_nhefs(), "death", "qsmk", ["sex", "age", "smokeyrs"]).tidy().index.tolist()
    ['RD', 'RR', 'OR', 'cOR']
    """
    return adjust_for_score(build_study(data, outcome, exposure, covariates, family), adjust)
