"""Generalised linear models by maximum likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import SeparationWarning, check_choice, listing, warn
from covadjust.formula.design import Design
from covadjust.formula.plain import make_design
from covadjust.kernels.objective import ETA, RESIDUAL, ROOT, V
from covadjust.models.deviance import deviance_of, dispersion_of
from covadjust.models.estimation import Estimate
from covadjust.models.family import Family, get_family
from covadjust.models.fit import Fit
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import Optimum, find_optimum
from covadjust.models.response import code_response
from covadjust.results.distributions import two_sided_p
from covadjust.results.sandwich import sandwich_factor


@dataclass(frozen=True, eq=False, repr=False)
class GlmFit(Fit):
    """The result of `glm`."""

    cov_type: str = "model"
    _robust_factor: Floats | None = None

    @property
    def _default_interval(self) -> str:
        return "profile" if self._robust_factor is None else "wald"

    @cached_property
    def _dispersion(self) -> float:
        return dispersion_of(self.optimum)

    @property
    def scale(self) -> float:
        """The dispersion: 1 for binomial and poisson, otherwise Pearson's statistic over `df_resid`."""
        return self._dispersion

    @property
    def _root(self) -> Floats:
        rank = self.optimum.likelihood.rank
        return self.optimum.state.squares[ROOT, :rank, :rank]

    @cached_property
    def cov_factor(self) -> Floats:
        if self._robust_factor is not None:
            return self._robust_factor
        return np.sqrt(self._dispersion) * self._root @ self.optimum.likelihood.transform

    def _pvalues(self) -> Floats:
        with np.errstate(all="ignore"):
            statistic = self.coefficients / self._se
        uses_t = self.family.has_dispersion and self._robust_factor is None
        return two_sided_p(statistic, self.df_resid if uses_t else None)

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
        """R's `logLik`; NaN for the quasi families."""
        used, response = self.optimum.likelihood.used, self.response
        trials = None if response.trials is None else response.trials[used]
        eta = self.optimum.state.rows[ETA, : self.nobs]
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
        eta, y, w = self._eta(), self.response.y, self.response.weights
        mu, _, slope, variance = self.family.means(eta)
        if kind == "deviance":
            values = np.sign(y - mu) * np.sqrt(np.maximum(w * self.family.deviances(y, eta), 0))
        else:
            values = (y - mu) * (np.sqrt(w / variance) if kind == "pearson" else 1 / slope if kind == "working" else 1)
        return pd.Series(values, self.design.index, name=kind)

    def robust(self, cov_type: str | None = None, cluster: Any = None) -> "GlmFit":
        """The same fit with sandwich standard errors, and Wald tests and limits from them.

        `cov_type` is "HC0" to "HC3", as in `sandwich::vcovHC`; HC3 by default. With `cluster` (a column's
        name or one value per row) it is "HC0", the default, or "HC1", as in `sandwich::vcovCL`.
        """
        cov_type = cov_type or ("HC3" if cluster is None else "HC0")
        likelihood, n = self.optimum.likelihood, self.nobs
        codes = self.design.source.groups(cluster, "cluster", self.design.rows[likelihood.used])
        white, rows = (self._root @ likelihood.problem.z[:, :n]).T, self.optimum.state.rows
        leverage = rows[V, :n] * np.einsum("ij,ij->i", white, white)
        factor = sandwich_factor(white * rows[RESIDUAL, :n, None], leverage, self.rank, cov_type, codes)
        label = cov_type if cluster is None else f"cluster-robust {cov_type}"
        return replace(self, cov_type=label, _robust_factor=factor @ self._root @ likelihood.transform)

    def _description(self) -> tuple[str, list[str]]:
        fit = f"Deviance {self.deviance:.6g} on {self.df_resid:,} degrees of freedom"
        fit += f"; dispersion {self.scale:.6g}" * self.family.has_dispersion
        fit += f"; AIC {self.aic:.6g}." if np.isfinite(self.aic) else "."
        errors = "" if self._robust_factor is None else f"Standard errors are {self.cov_type}."
        events = self.response.weights * self.response.y
        if self.family.name == "binomial" and not errors and np.abs(events - np.round(events)).max() > 1e-3:
            errors = "Weighted event counts are not whole numbers. For sampling or IP weights, use .robust()."
        return f"glm ({self.family.name}, {self.family.link} link)", [errors, fit]


def _separating_terms(design: Design, optimum: Optimum) -> list[str]:
    """A set of terms that separates as many rows as the model does, and none of which can be spared."""
    likelihood, separation = optimum.likelihood, optimum.separation
    assert separation is not None
    involved = [
        label
        for label, columns in design.term_columns.items()
        if any(separation.involves(row) for row in likelihood.constraints(columns))
    ]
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
    optimum = find_optimum(Likelihood(design.matrix, response.y, response.weights, design.offset, family))
    return GlmFit(design, response, Estimate("glm", optimum, optimum, optimum.beta))


def fit_glm(design: Design, family: Family) -> GlmFit:
    """`glm` on a design that is already built."""
    fit = unchecked_glm(design, family)
    if (optimum := fit.optimum).separation:
        terms = _separating_terms(design, optimum)
        cause = (
            f"{listing(terms)} predict{'s' * (len(terms) == 1)} the outcome"
            if terms
            else "The outcome is constant, so it is fitted"
        )
        advice = "covadjust.firth gives finite estimates" if family.is_binomial else "Merge rare levels"
        advice += "" if family.is_binomial else " (for a binary outcome, covadjust.firth gives finite estimates)"
        note = (
            f"Separation: {cause} exactly in {optimum.separation.rows.sum():,} rows. Some estimates are infinite; "
            f"the values shown for them, and their Wald tests, mean nothing. {advice}."
        )
        return replace(fit, notes=(warn(note, SeparationWarning),))
    return fit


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

    >>> import covadjust as ca
    >>> fit = ca.glm("death ~ qsmk + age + sex", ca.load_nhefs(), family="binomial")
    >>> round(float(fit.params["age"]), 3)
    0.119
    """
    chosen = get_family(family, link)
    return fit_glm(make_design(formula, data, weights, offset), chosen)
