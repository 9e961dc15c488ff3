"""`psa`: regression on the exposure and the maximum-likelihood propensity score."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.diagnostics.checks import extrapolation_checks, study_checks
from covadjust.effects.score_balance import ScoreBalance, score_balance
from covadjust.errors import InputError, SeparationWarning, check_choice, warn
from covadjust.formula.plain import design_from_arrays
from covadjust.imputation.for_effect import takes_gaps
from covadjust.inference.effect import Effect
from covadjust.inference.jackknife import Jackknife
from covadjust.inference.standardized import (
    VARIANCES,
    by_delta_method,
    constant_effect_note,
    contrasts_of,
    standardized_errors,
)
from covadjust.inference.uncertainty import Uncertainty
from covadjust.models.family import LOGISTIC, get_family
from covadjust.models.fit import Fit
from covadjust.models.generalized import fit_glm, unchecked_glm
from covadjust.models.influence import Deletion
from covadjust.models.modification import modifying_terms
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.models.penalized import fit_penalized
from covadjust.results.origin import reportable
from covadjust.study.levels import indicator_levels
from covadjust.study.study import Study, build_study
from covadjust.study.units import Units
from covadjust.weighting.spline import quartile_knots, quintile_indicators, spline, spline_slopes

_EXPOSURE = 1  # its column in the outcome model


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PsaEffect(Effect):
    """The result of `psa`. A binary outcome also has the row `cOR`, the conditional odds ratio.

    `outcome_fit` has the columns (Intercept), exposure, and the score's terms, and gives `cOR`. With `by_arm` the
    other rows come from a model in which the exposure also multiplies those terms.
    """

    study: Study
    exposure_fit: Fit
    outcome_fit: Fit
    knots: Floats | None  # as log odds; None for quintiles
    by_arm: bool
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


def _may_vary(study: Study, terms: Floats) -> bool:
    """Whether each arm has the rows and events for its own model of the score's terms."""
    arms = study.exposure.values.astype(np.int64)
    return terms.size > 0 and bool(modifying_terms(terms, [range(terms.shape[1])], arms, study.y, study.family))


def _outcome_fit(study: Study, terms: Floats, adjust: str, by_arm: bool, model: str) -> tuple[Fit, FittedRegression]:
    """The outcome on the exposure and the score's terms, and `by_arm` on their products too."""
    exposed = study.exposure.values
    names = ["g2", "g3"] if adjust == "spline" else [f"stratum{j + 2}" for j in range(terms.shape[1])]
    columns = np.vstack([np.ones(len(exposed)), exposed, terms.T])
    multipliers, own = columns[:1], [_EXPOSURE]
    if by_arm:
        multipliers = np.delete(columns, _EXPOSURE, axis=0)
        own += range(len(columns), len(columns) + len(names))
        columns = np.vstack([columns, terms.T * exposed])
        names += [f"exposure:{name}" for name in names]
    design = design_from_arrays(study.y, columns.T, labels=("(Intercept)", "exposure", *names))
    fit = fit_glm(design, get_family(study.family)) if model == "glm" else fit_penalized(design, model)
    levels = indicator_levels(study.exposure.levels, exposed, np.array(own), multipliers.T)
    return fit, FittedRegression(Regression.of_fit(fit, levels), fit.solution)


def _influence_through_score(
    fitted: FittedRegression, exposure_fit: Fit, term_slopes: Floats, units: Units
) -> list[Floats]:
    """Each row's influence on each mean, by way of the exposure's model. The knots are taken as fixed.

    A row's score moves a mean in two ways: through the row's own prediction, and through the outcome model's
    estimating equations, which hold the score's terms. `term_slopes` are those terms' derivatives, (n, terms).
    """
    regression, count = fitted.regression, term_slopes.shape[1]
    exposed, shares = regression.matrix[:, _EXPOSURE], np.full(len(term_slopes), 1 / len(term_slopes))

    def along_score(vector: Floats, arm: Floats | int) -> Floats:
        """The derivative in each row's score of its row of the model matrix, times a vector."""
        main, products = vector[2 : 2 + count], vector[2 + count :]
        return term_slopes @ main + (arm * (term_slopes @ products) if len(products) else 0)

    mean, _, slope, _ = regression.family.means(fitted.linear_predictor)
    eta_slopes = along_score(fitted.coefficients, exposed)
    of_outcome, of_exposure = fitted.deletion(units), Deletion(exposure_fit.optimum, units)
    influence = []
    for level in (0, 1):
        direction = of_outcome.direction(fitted.coefficient_gradient(level, shares))
        by_score = shares * fitted.slope(level) * along_score(fitted.coefficients, level)
        by_score += along_score(direction, exposed) * (regression.y - mean)
        by_score -= (regression.matrix @ direction) * slope * eta_slopes
        influence.append(of_exposure.of_quantity(by_score @ exposure_fit.design.columns, by_score).influence)
    return influence


def _with_conditional_odds_ratio(marginal: Uncertainty, outcome_fit: Fit) -> Uncertainty:
    error = np.linalg.norm(outcome_fit.cov_factor[:, _EXPOSURE])
    return replace(
        marginal,
        contrasts=replace(marginal.contrasts, others=("cOR",)),
        values=np.append(marginal.values, outcome_fit.coefficients[_EXPOSURE]),
        errors=np.append(marginal.errors, error),
    )


def adjust_for_score(study: Study, adjust: str, by_arm: bool | None = None, variance: str = "robust") -> PsaEffect:
    """`psa` for a study."""
    check_choice("adjust", adjust, ["spline", "quintiles"])
    check_choice("variance", variance, VARIANCES)
    study.exposure.require_two_levels("Adjustment for the propensity score")
    exposure_fit, notes = _exposure_fit(study)
    log_odds = exposure_fit.optimum.eta()
    knots = quartile_knots(log_odds) if adjust == "spline" else None
    terms = _score_terms(log_odds, knots)

    model, model_note = "glm", ""
    if by_arm is None:
        by_arm = _may_vary(study, terms)
        if not by_arm:
            counted = "rows" if study.family == "gaussian" else "events"
            model_note = f"An arm has too few {counted} for a model of its own. "
            model = "flic" if study.family == "binomial" else "glm"
    outcome_fit, fitted = _outcome_fit(study, terms, adjust, False, model)
    marginal_fit = outcome_fit
    if by_arm:
        marginal_fit, fitted = _outcome_fit(study, terms, adjust, True, model)

    uncertainty: Uncertainty
    everyone, units, further = np.ones(len(terms)), Units(), None
    if variance == "model":
        uncertainty = by_delta_method(fitted, everyone, marginal_fit.cov_factor)
    else:
        if knots is not None:  # strata have no derivative in the score
            further = _influence_through_score(fitted, exposure_fit, spline_slopes(log_odds, knots), units)
        errors = standardized_errors(fitted, everyone, units, further_influence=further)
        uncertainty = Jackknife.of(contrasts_of(fitted.regression), errors)
        notes += uncertainty.warnings()
    if study.family == "binomial":
        uncertainty = _with_conditional_odds_ratio(uncertainty, outcome_fit)

    how = "a natural spline in" if adjust == "spline" else f"{terms.shape[1] + 1} strata of"
    treatment = "which the limits take as known" if further is None else "whose error the limits allow for"
    notes.insert(0, f"Adjusted for {how} a logistic model's score, {treatment}; standardised to the population (ATE).")
    if by_arm:
        conditional = " cOR is from a model with a constant effect." if study.family == "binomial" else ""
        notes.insert(1, f"The effect may vary with the score.{conditional}")
    else:
        notes.insert(1, f"{model_note}The fit is by {model}. {constant_effect_note(fitted.regression)}")
    notes += extrapolation_checks(study.exposure.values, LOGISTIC.means(log_odds)[0])
    return PsaEffect(
        estimator="PSA",
        comparison=study.comparison,
        _outcome=study.outcome,
        uncertainty=uncertainty,
        notes=(*notes, *marginal_fit.notes, *study_checks(study), *study.notes()),
        study=study,
        exposure_fit=exposure_fit,
        outcome_fit=outcome_fit,
        knots=knots,
        by_arm=by_arm,
        _log_odds=log_odds,
        _r_forms={'by_arm=False, variance="model"': partial(adjust_for_score, study, adjust, False, "model")},
    )


@reportable
@takes_gaps()
def psa(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    adjust: str = "spline",
    family: str | None = None,
    *,
    by_arm: bool | None = None,
    variance: str = "robust",
    missing: str = "drop",
    imputations: int | None = None,
    seed: int | None = None,
) -> PsaEffect:
    """Propensity score analysis: fit the score by maximum likelihood, then the outcome on the exposure and the score.

    `adjust` is "spline", a natural cubic spline in the score's log odds with knots at its quartiles, or "quintiles".
    `family` is as for `ipw`. In R these are two calls of `glm`. McCandless, Gustafson, Austin and Levy (2009).

    - `by_arm`: whether the effect may vary with the score. By default it may, if each arm has the rows and events
      for that; if not, a binary outcome is fitted by FLIC.
    - `variance`: "robust" is as in `standardize`, and with a spline also allows for the estimated score. "model"
      takes the score as known. With `by_arm=False` that is the paper's analysis.
    - `missing`: "drop", or "impute" with `imputations` and `seed`, as in `ipw`.

    >>> import covadjust as ca
    >>> ca.psa(ca.load_nhefs(), "death", "qsmk", ["sex", "age", "smokeyrs"]).tidy().index.tolist()
    ['RD', 'RR', 'OR', 'cOR']
    """
    return adjust_for_score(build_study(data, outcome, exposure, covariates, family), adjust, by_arm, variance)
