"""`psa`: regression on the exposure and the maximum-likelihood propensity score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.effects.score_balance import ScoreBalance, score_balance
from covadjust.effects.standardization import by_delta_method
from covadjust.errors import InputError, SeparationWarning, check_choice, warn
from covadjust.formula.plain import design_from_arrays
from covadjust.inference.effect import Effect
from covadjust.inference.uncertainty import Wald
from covadjust.models.family import LOGISTIC, get_family
from covadjust.models.fit import Fit
from covadjust.models.generalized import fit_glm, unchecked_glm
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.models.penalized import fit_penalized
from covadjust.study.levels import two_levels
from covadjust.study.study import Study, build_study
from covadjust.weighting.spline import quartile_knots, quintile_indicators, spline

_EXPOSURE = 1  # its column in the outcome model


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PsaEffect(Effect):
    """The result of `psa`. A binary outcome also has the row `cOR`, the conditional odds ratio.

    `outcome_fit` has the columns (Intercept), exposure, and the score's terms.
    """

    study: Study
    exposure_fit: Fit
    outcome_fit: Fit
    knots: Floats | None  # as log odds; None for quintiles
    _log_odds: Floats

    @property
    def log_odds(self) -> pd.Series:
        """Each row's propensity score, as log odds."""
        return pd.Series(self._log_odds, self.study.index, name="log_odds", copy=True)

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


def _outcome_fit(study: Study, terms: Floats, adjust: str) -> Fit:
    """The outcome on the exposure and the score's terms."""
    names = ["g2", "g3"] if adjust == "spline" else [f"stratum{j + 2}" for j in range(terms.shape[1])]
    x = np.column_stack([np.ones(len(terms)), study.exposure.values, terms])
    design = design_from_arrays(study.y, x, labels=("(Intercept)", "exposure", *names))
    return fit_glm(design, get_family(study.family))


def _with_conditional_odds_ratio(marginal: Wald, outcome_fit: Fit) -> Wald:
    error = np.linalg.norm(outcome_fit.cov_factor[:, _EXPOSURE])
    return replace(
        marginal,
        contrasts=replace(marginal.contrasts, others=("cOR",)),
        values=np.append(marginal.values, outcome_fit.coefficients[_EXPOSURE]),
        errors=np.append(marginal.errors, error),
    )


def adjust_for_score(study: Study, adjust: str) -> PsaEffect:
    """`psa` for a study."""
    check_choice("adjust", adjust, ["spline", "quintiles"])
    study.exposure.require_two_levels("Adjustment for the propensity score")
    exposure_fit, exposure_notes = _exposure_fit(study)
    log_odds = exposure_fit.optimum.eta()
    knots = quartile_knots(log_odds) if adjust == "spline" else None
    terms = _score_terms(log_odds, knots)

    outcome_fit, everyone = _outcome_fit(study, terms, adjust), np.ones(len(terms))
    levels = two_levels(study.exposure.levels, study.exposure.values, np.array([_EXPOSURE]), everyone[:, None])
    fitted = FittedRegression(Regression.of_fit(outcome_fit, levels), outcome_fit.solution)
    uncertainty = by_delta_method(fitted, everyone, outcome_fit.cov_factor)
    if study.family == "binomial":
        uncertainty = _with_conditional_odds_ratio(uncertainty, outcome_fit)

    how = "a natural spline in" if adjust == "spline" else f"{terms.shape[1] + 1} strata of"
    note = f"Adjusted for {how} a logistic model's score, which the limits take as known."
    return PsaEffect(
        estimator="PSA",
        comparison=study.comparison,
        uncertainty=uncertainty,
        notes=(note, *exposure_notes, *outcome_fit.notes, *study.notes()),
        study=study,
        exposure_fit=exposure_fit,
        outcome_fit=outcome_fit,
        knots=knots,
        _log_odds=log_odds,
    )


def psa(
    data: Any, outcome: str, exposure: str, covariates: Any, adjust: str = "spline", family: str | None = None
) -> PsaEffect:
    """Propensity score analysis: fit the score by maximum likelihood, then the outcome on the exposure and the score.

    `adjust` is "spline", a natural cubic spline in the score's log odds with knots at its quartiles, or "quintiles".
    `family` is as for `ipw`. In R these are two calls of `glm`. McCandless, Gustafson, Austin and Levy (2009).

    >>> import covadjust as ca
    >>> ca.psa(ca.load_nhefs(), "death", "qsmk", ["sex", "age", "smokeyrs"]).tidy().index.tolist()
    ['RD', 'RR', 'OR', 'cOR']
    """
    return adjust_for_score(build_study(data, outcome, exposure, covariates, family), adjust)
