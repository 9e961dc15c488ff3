"""Firth's logistic regression, and its corrections FLIC and FLAC."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError, MultipleMaximaWarning, SeparationWarning, listing, warn
from covadjust.formula.design import Design
from covadjust.formula.plain import make_design
from covadjust.kernels.objective import ETA, HALF_MINUS_P, VARIANCE, V, evaluate
from covadjust.models.estimation import complete, one_outcome
from covadjust.models.family import LOGISTIC
from covadjust.models.fit import Fit
from covadjust.models.grouped.likelihood import likelihood_of
from covadjust.models.grouped.profiling import profiler_of
from covadjust.models.information import Information
from covadjust.models.optimum import find_optimum
from covadjust.models.response import code_response
from covadjust.results.distributions import chi_square_p, two_sided_p
from covadjust.study.sets import takes_sets


@dataclass(frozen=True, eq=False, repr=False)
class FirthFit(Fit):
    """The result of `firth`."""

    maxima: tuple[float, ...] = ()  # the penalised log-likelihood at each local maximum found, highest first

    def _covariance_weights(self) -> Floats:
        rows = self.optimum.rows
        return rows[V] * (1 + rows[VARIANCE] * (0.25 - rows[HALF_MINUS_P] ** 2))  # (w + h) p (1 - p)

    @cached_property
    def _information(self) -> Information:
        return self.optimum.likelihood.information(self._covariance_weights())

    @cached_property
    def cov_factor(self) -> Floats:
        return self._information.factor[:, : len(self.coefficients)]

    def _variances(self) -> Floats:
        return self._information.variances()[: len(self.coefficients)]

    def _pvalues(self) -> Floats:
        return chi_square_p(self._ratio_statistics, 1)

    @property
    def llf(self) -> float:
        """The penalised log-likelihood (for FLAC, the log-likelihood of the augmented data)."""
        return self.optimum.value

    @cached_property
    def llr(self) -> float:
        """The (penalised) likelihood-ratio statistic against all slopes being zero."""
        slopes = range(int(self.design.intercept), len(self.coefficients))
        return profiler_of(self.optimum).statistic(slopes, "every slope")

    @property
    def llnull(self) -> float:
        """The objective behind `llr` with all slopes at zero, under this model's penalty."""
        return self.optimum.value - self.llr / 2

    @property
    def df_model(self) -> int:
        """The number of slopes."""
        return self.rank - self.design.intercept

    @property
    def llr_pvalue(self) -> float:
        """The p-value of `llr`."""
        return float(chi_square_p(self.llr, self.df_model))

    @property
    def aic(self) -> float:
        """2 df_model - llr: AIC relative to the null model, since `llf` depends on the covariates' units."""
        return 2 * self.df_model - self.llr

    def _description(self) -> tuple[str, list[str]]:
        return "Firth logistic regression", ["p-values are from penalised likelihood ratios."]


@dataclass(frozen=True, eq=False, repr=False)
class FlicFit(FirthFit):
    """The result of `flic`."""

    @cached_property
    def _profiled(self) -> list[bool]:
        return [j > 0 for j in range(self.rank)]

    def _covariance_weights(self) -> Floats:
        likelihood = self.optimum.likelihood
        eta = self.optimum.rows[ETA, : self.nobs] + (self.coefficients[0] - self.optimum.beta[0])
        return likelihood.padded(likelihood.w[likelihood.used] * LOGISTIC.means(eta)[3])

    def _pvalues(self) -> Floats:
        return np.concatenate([[two_sided_p(self.coefficients[0] / self._se[0])], super()._pvalues()[1:]])

    @cached_property
    def llf(self) -> float:
        """The penalised log-likelihood at the corrected intercept."""
        likelihood = self.optimum.likelihood
        theta = self.optimum.theta.copy()
        theta[0] += (self.coefficients[0] - self.optimum.beta[0]) / likelihood.transform[0, 0]
        return evaluate(likelihood.problem, likelihood.work(), theta, False) - likelihood.log_scale()

    def _description(self) -> tuple[str, list[str]]:
        note = "Slopes, their limits and p-values are Firth's. The intercept's limits and p-value are Wald's."
        return "Firth logistic regression with intercept correction (FLIC)", [note]


@dataclass(frozen=True, eq=False, repr=False)
class FlacFit(FirthFit):
    """The result of `flac`."""

    def _covariance_weights(self) -> Floats:
        return self.optimum.rows[V]

    def _description(self) -> tuple[str, list[str]]:
        note = "Limits and p-values are from the likelihood of the augmented data."
        return "Firth logistic regression with added covariate (FLAC)", [note]


def fit_penalized(design: Design, model: str) -> FirthFit:
    """`firth`, `flic` or `flac` on a design that is already built."""
    if model == "flic" and not design.intercept:
        raise InputError("FLIC corrects the intercept, and this model has none. Add one, or use firth.")
    response = code_response(design, LOGISTIC)
    likelihood = likelihood_of(design.columns, response.y, response.weights, design.offset, LOGISTIC, firth=True)
    if not likelihood.full_rank:
        aliased = [name for name, kept in zip(design.names, likelihood.kept, strict=True) if not kept]
        short = ""
        if likelihood.n < len(design.names):
            short = f" There are only {likelihood.n} rows."
        raise InputError(
            f"Earlier columns determine {listing(aliased)}, so Firth's penalty is undefined.{short} "
            "Leave out what is constant or redundant, or merge levels that have empty cells."
        )
    optimum = find_optimum(likelihood)
    maxima = optimum.local_maxima
    notes: list[str] = []
    if len(maxima) > 1:
        note = (
            f"The penalised likelihood has several maxima ({', '.join(f'{value:.3f}' for value in maxima)}); "
            "the highest is used. Far-out covariate values or separation cause this."
        )
        notes.append(warn(note, MultipleMaximaWarning))
    if model == "firth" and design.terms and (found := one_outcome(likelihood)):
        note = f"The outcome '{design.response_name}' has {found}, so the slopes come from the penalty alone."
        notes.append(warn(f"{note} Check its coding.", SeparationWarning))
    kind = {"firth": FirthFit, "flic": FlicFit, "flac": FlacFit}[model]
    return kind(design, response, complete(model, optimum), tuple(notes), maxima)


@takes_sets
def firth(formula: Any, data: Any, weights: Any = None, offset: Any = None) -> FirthFit:
    """Logistic regression that maximises log L + 1/2 log det(X'WX), as R's `logistf::logistf` does.

    Estimates are finite under separation. Weights count as replications, so their scale matters.
    Arguments are those of `glm`. Firth (1993); Heinze and Schemper (2002).

    >>> import covadjust as ca
    >>> fit = ca.firth("y ~ a", {"y": [0, 0, 0, 1, 1, 1], "a": [0, 0, 0, 1, 1, 1]})
    >>> round(float(fit.params["a"]), 3)  # log 49: a half is added to each cell
    3.892
    """
    return fit_penalized(make_design(formula, data, weights, offset), "firth")


@takes_sets
def flic(formula: Any, data: Any, weights: Any = None, offset: Any = None) -> FirthFit:
    """Firth's slopes, with the intercept refitted so that predictions average to the share of events.

    R's equivalent is `logistf::flic`. Arguments are those of `glm`. Puhr et al. (2017).

    >>> import covadjust as ca
    >>> fit = ca.flic("Postoperative.stroke ~ .", ca.load_cabg())
    >>> round(float(fit.predict().sum()), 6)  # the number of strokes
    60.0
    """
    return fit_penalized(make_design(formula, data, weights, offset), "flic")


@takes_sets
def flac(formula: Any, data: Any, weights: Any = None, offset: Any = None) -> FirthFit:
    """Maximum likelihood on Firth's augmented data, with an indicator of the pseudo-observations.

    R's equivalent is `logistf::flac`. Arguments are those of `glm`. Puhr et al. (2017).

    >>> import covadjust as ca
    >>> fit = ca.flac("Postoperative.stroke ~ .", ca.load_cabg())
    >>> round(float(fit.predict().sum()), 6)
    60.0
    """
    return fit_penalized(make_design(formula, data, weights, offset), "flac")
