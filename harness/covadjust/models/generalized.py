"""Generalised linear models by maximum likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import SeparationWarning, check_choice, listing, warn
from covadjust.formula.design import Design
from covadjust.formula.grouped import Columns
from covadjust.formula.plain import make_design
from covadjust.kernels.objective import ETA, RESIDUAL, V
from covadjust.models.deviance import deviance_of, dispersion_of
from covadjust.models.estimation import Estimate
from covadjust.models.family import Family, are_counts, get_family
from covadjust.models.fit import Fit
from covadjust.models.grouped.likelihood import likelihood_of
from covadjust.models.optimum import Optimum, find_optimum
from covadjust.models.prediction import squared_lengths
from covadjust.models.response import code_response
from covadjust.models.robust import corrected_scores, lone_directions, meat_root
from covadjust.models.student import StudentTests
from covadjust.models.survey_fit import SurveyErrors
from covadjust.study.sets import takes_sets
from covadjust.study.survey import takes_survey

_NEGLIGIBLE_SHARE = 1e-6  # of a variance


@dataclass(frozen=True, eq=False, repr=False)
class GlmFit(StudentTests, Fit):
    """The result of `glm`."""

    cov_type: str = "model"
    clusters: Ints | None = None  # a code for each of the design's rows, if `robust` was given some
    _robust_factor: Floats | None = None
    _lone_factor: Floats | None = None  # the part of the information's factor for which the sandwich has no variance

    @property
    def _intervals(self) -> tuple[str, ...]:
        return ("profile", "wald") if self._robust_factor is None else ("wald",)

    @cached_property
    def _dispersion(self) -> float:
        return dispersion_of(self.optimum)

    @property
    def scale(self) -> float:
        """The dispersion: 1 for binomial and poisson, otherwise Pearson's statistic over `df_resid`."""
        return self._dispersion

    @cached_property
    def cov_factor(self) -> Floats:
        if self._robust_factor is not None:
            return self._robust_factor
        return np.sqrt(self._dispersion) * self.optimum.information.factor

    def _variances(self) -> Floats:
        if self._robust_factor is not None:
            return super()._variances()
        return self._dispersion * self.optimum.information.variances()

    @property
    def wald_df(self) -> int | None:
        """The degrees of freedom of the tests and limits; None where they use the normal distribution."""
        uses_t = self.family.has_dispersion and self._robust_factor is None
        return self._given_df or (self.df_resid if uses_t else None)

    @cached_property
    def deviance(self) -> float:
        """The residual deviance."""
        return deviance_of(self.optimum)

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with only the intercept, if there is one, and the offset."""
        return deviance_of(find_optimum(self.optimum.likelihood.with_columns(self.design.columns_of([]))))

    @cached_property
    def llf(self) -> float:
        """R's `logLik`, but without its rounding of binomial weights; NaN for the quasi families."""
        used, response = self.optimum.likelihood.used, self.response
        trials = None if response.trials is None else response.trials[used]
        eta = self.optimum.rows[ETA, : self.nobs]
        return self.family.log_likelihood(response.y[used], response.weights[used], trials, eta, self.deviance)

    @property
    def aic(self) -> float:
        """R's `AIC`. An estimated dispersion counts as a parameter."""
        return 2 * (self.rank + self.family.has_dispersion - self.llf)

    @property
    def bic(self) -> float:
        """R's `BIC`, with `nobs` as the sample size."""
        return float(np.log(self.nobs)) * (self.rank + self.family.has_dispersion) - 2 * self.llf

    def residuals(self, kind: str = "deviance") -> pd.Series:
        """R's "deviance", "pearson", "working" or "response" residuals."""
        check_choice("kind", kind, ["deviance", "pearson", "working", "response"])
        eta = self._eta()
        y = self.response.y
        w = self.response.weights
        mu, _, slope, variance = self.family.means(eta)
        values = y - mu
        if kind == "deviance":
            values = np.sign(values) * np.sqrt(np.maximum(w * self.family.deviances(y, eta), 0))
        elif kind == "pearson":
            values *= np.sqrt(w / variance)
        elif kind == "working":
            values /= slope
        return pd.Series(values, self.design.index, name=kind)

    def robust(self, cov_type: str | None = None, cluster: Any = None) -> "GlmFit":
        """The same fit with sandwich standard errors, and Wald tests and limits from them.

        `cov_type` is "HC0" to "HC3", as in `sandwich::vcovHC`; HC3 by default. With `cluster` (a column's
        name or one value per row) it is "HC0", the default, or "HC1", as in `sandwich::vcovCL`.

        A coefficient that could not be estimated without some one cluster or row has no such error, and gets NaN.
        """
        cov_type = cov_type or ("HC3" if cluster is None else "HC0")
        likelihood, information = self.optimum.likelihood, self.optimum.information
        codes = self.design.source.groups(cluster, "cluster", self.design.rows[likelihood.used])
        weights, scores = self.optimum.rows[[V, RESIDUAL], : self.nobs]
        scores = corrected_scores(information, weights, scores, cov_type, clustered=codes is not None)
        clusters = None
        if codes is not None:
            clusters = np.full(len(self.design.rows), codes[0])  # a row of weight zero adds nothing to any cluster
            clusters[likelihood.used] = codes
        fit = replace(
            self,
            cov_type=cov_type if cluster is None else f"cluster-robust {cov_type}",
            clusters=clusters,
            _robust_factor=information.times_factor(meat_root(information, scores, codes)),
            _lone_factor=self._lone_part(codes),
        )
        if fit._lacks_error.any():
            warn(fit._no_error_note())
        return fit if self._given_df is None else fit.with_df(self._given_df)

    def _lone_part(self, clusters: Ints | None) -> Floats | None:
        information = self.optimum.information
        units = np.arange(self.nobs) if clusters is None else clusters
        directions = lone_directions(information, self.optimum.rows[V, : self.nobs], units)
        return information.times_factor(directions) if len(directions) else None

    def lacks_error(self, contrasts: Columns) -> Bools:
        if self._lone_factor is None:
            return super().lacks_error(contrasts)
        variances = squared_lengths(contrasts, self.optimum.information.factor)
        return squared_lengths(contrasts, self._lone_factor) > _NEGLIGIBLE_SHARE * variances

    @cached_property
    def _lacks_error(self) -> Bools:
        if self._lone_factor is None:
            return np.zeros(len(self.coefficients), dtype=bool)
        return np.square(self._lone_factor).sum(axis=0) > _NEGLIGIBLE_SHARE * self.optimum.information.variances()

    def _no_error_note(self) -> str:
        names = [name for name, lacks in zip(self.design.names, self._lacks_error, strict=True) if lacks]
        if self.clusters is None:
            cause = "one row, as in a level that has no other. Merge such levels, or use the fit without .robust()"
        else:
            cause = (
                "one cluster, as when the clusters are a factor's levels or the arms. The other errors hold. "
                "If you need this one, cluster by a unit of which each group has several"
            )
        return f"There is no robust error for {listing(names)}: the estimate rests on {cause}."

    def _errors_note(self) -> str:
        if self._robust_factor is not None:
            note = f"Standard errors are {self.cov_type}"
            if self.clusters is not None:
                note += f", from {len(np.unique(self.clusters)):,} clusters"
            return f"{note}. {self._no_error_note()}" if self._lacks_error.any() else f"{note}."
        weights = self.response.weights[self.optimum.likelihood.used]
        y = self.response.y[self.optimum.likelihood.used]
        if self.family.name == "binomial" and not are_counts(weights, weights * y):
            return "Weighted event counts are not whole numbers. For sampling or IP weights, use .robust()."
        return ""

    def _description(self) -> tuple[str, list[str]]:
        fit = f"Deviance {self.deviance:.6g} on {self.df_resid:,} degrees of freedom"
        if self.family.has_dispersion:
            fit += f"; dispersion {self.scale:.6g}"
        if np.isfinite(self.aic):
            fit += f"; AIC {self.aic:.6g}"
        return f"glm ({self.family.name}, {self.family.link} link)", [self._errors_note(), f"{fit}."]


@dataclass(frozen=True, eq=False, repr=False)
class SurveyGlmFit(SurveyErrors, GlmFit):
    """The result of `glm` on a survey: R's `survey::svyglm`."""

    @classmethod
    def of(cls, fit: GlmFit) -> "SurveyGlmFit":
        """From a fit with the survey's weights."""
        survey, likelihood = fit.design.survey, fit.optimum.likelihood
        assert survey is not None
        survey = survey.on_rows(likelihood.used)  # a row of no trials has no weight
        information = fit.optimum.information
        scores = (information.whitened_rows() * fit.optimum.rows[RESIDUAL, : fit.nobs]).T
        return cls(
            fit.design,
            fit.response,
            fit.solution,
            cov_type="survey",
            _robust_factor=information.times_factor(survey.covariance_factor(scores)),
            _lone_factor=fit._lone_part(survey.clusters if survey.has_clusters else None),
        )

    def _no_error_note(self) -> str:
        names = [name for name, lacks in zip(self.design.names, self._lacks_error, strict=True) if lacks]
        cause = f"the estimate rests on one {self.survey.unit}, as in a level that no other has"
        return f"The design gives no error for {listing(names)}: {cause}. Merge such levels."

    def _description(self) -> tuple[str, list[str]]:
        return f"survey glm ({self.family.name}, {self.family.link} link)", [self._errors_note()]


def separating_terms(design: Design, optimum: Optimum) -> list[str]:
    """A set of terms that separates as many rows as the model does, and none of which can be spared."""
    likelihood, separation = optimum.likelihood, optimum.separation
    assert separation is not None
    may_be_infinite = optimum.may_be_infinite()
    involved = [label for label, columns in design.term_columns.items() if may_be_infinite[columns].any()]
    for label in involved[::-1] if len(involved) > 1 else []:
        fewer = [other for other in involved if other != label]
        try:
            without = find_optimum(likelihood.with_columns(design.columns_of(fewer))).separation
        except ArithmeticError:
            continue
        if without is not None and without.rows.sum() == separation.rows.sum():
            involved = fewer
    return involved


def unchecked_glm(design: Design, family: Family) -> GlmFit:
    """A fit whose caller must look at `optimum.separation`."""
    response = code_response(design, family)
    optimum = find_optimum(likelihood_of(design.columns, response.y, response.weights, design.offset, family))
    fit = GlmFit(design, response, Estimate("glm", optimum, optimum, optimum.beta))
    return fit if design.survey is None else SurveyGlmFit.of(fit)


def fit_glm(design: Design, family: Family) -> GlmFit:
    """`glm` on a design that is already built."""
    fit = unchecked_glm(design, family)
    if design.survey is not None and fit._lacks_error.any():
        fit = replace(fit, notes=(warn(fit._no_error_note()),))
    separation = fit.optimum.separation
    if separation is None:
        return fit
    terms = separating_terms(design, fit.optimum)
    if terms:
        verb = "predicts" if len(terms) == 1 else "predict"
        cause = f"{listing(terms)} {verb} the outcome"
    else:
        cause = "The outcome is constant, so it is fitted"
    advice = "covadjust.firth gives finite estimates"
    if not family.is_binomial:
        advice = f"Merge rare levels (for a binary outcome, {advice})"
    note = (
        f"Separation: {cause} exactly in {separation.rows.sum():,} rows. Some estimates are infinite; "
        f"the values shown for them, and their Wald tests, mean nothing. {advice}."
    )
    return replace(fit, notes=(*fit.notes, warn(note, SeparationWarning)))


@takes_sets
@takes_survey
def glm(
    formula: Any,
    data: Any,
    family: str = "gaussian",
    link: str | None = None,
    weights: Any = None,
    offset: Any = None,
) -> GlmFit:
    """Fit a generalised linear model by maximum likelihood, as R's `glm` does.

    `formula` is an R formula and `data` a pandas or polars frame; or they are y and the whole matrix X.
    `family` is gaussian, binomial, quasibinomial, poisson, quasipoisson or Gamma. `weights` (prior
    weights) and `offset` are a column's name or one value per row. Nelder and Wedderburn (1972).

    With a `survey` as `data` it is R's `survey::svyglm`.

    >>> import covadjust as ca
    >>> fit = ca.glm("death ~ qsmk + age + sex", ca.load_nhefs(), family="binomial")
    >>> round(float(fit.params["age"]), 3)
    0.119
    """
    chosen = get_family(family, link)
    return fit_glm(make_design(formula, data, weights, offset), chosen)
