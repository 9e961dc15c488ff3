"""`bac`: Bayesian Adjustment for Confounding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from covadjust.averaging.posterior import REPLICATE_MASS, Models, Posterior
from covadjust.averaging.sampled import Chains
from covadjust.averaging.settings import Averager, ModelOptions, bac_study, check_omegas
from covadjust.averaging.spaces import Layout, Spaces
from covadjust.errors import (
    InputError,
    check_choice,
    check_count,
    check_fraction,
    check_keywords,
)
from covadjust.formula.syntax import quote
from covadjust.kernels.subsets import EFFECT
from covadjust.plots import curves, distributions, dots, intervals
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.resampling.parallel import Workers
from covadjust.results.distributions import normal_columns
from covadjust.results.result import Result, Summary, table_of
from covadjust.study.study import Covariates


def _estimates(posteriors: Sequence[Posterior], alpha: float) -> pd.DataFrame:
    estimate, se, within, between = np.array([(p.estimate, p.se, p.within, p.between) for p in posteriors]).T
    columns = normal_columns(estimate, se, alpha) | {"se_within": np.sqrt(within), "se_between": np.sqrt(between)}
    index = pd.Index(np.array([posterior.omega for posterior in posteriors]), name="omega")
    return table_of(columns, index)


@dataclass(frozen=True, eq=False, repr=False)
class BacGrid(Result):
    """BAC's estimate at several values of omega."""

    title: str
    posteriors: tuple[Posterior, ...]
    method: str  # "exact" or "mcmc"
    notes: tuple[str, ...]
    layout: Layout

    @classmethod
    def of(cls, averager: Averager, spaces: Spaces, posteriors: Sequence[Posterior], *more: Any) -> Self:
        """With `more` for the fields of a subclass."""
        title, notes = f"BAC: effect of {averager.layout.study.comparison}", averager.notes(spaces, posteriors)
        return cls(title, tuple(posteriors), averager.method, tuple(notes), averager.layout, *more)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """One row per omega, with normal limits and the within- and between-model parts of `se`."""
        return _estimates(self.posteriors, alpha)

    def summary(self, alpha: float = 0.05) -> Summary:
        """`tidy()` with the method and the rows used."""
        return Summary(self.title, self.tidy(alpha).rename(index="omega {:g}".format), self.notes)

    def plot(self, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
        """The omega curve: the estimate and its limits at each omega."""
        table = self.tidy(alpha)
        return curves.omega_curve(table["estimate"], self.title, intervals.with_level("Estimate", alpha), table, ax=ax)


@dataclass(frozen=True, eq=False, repr=False)
class Bac(BacGrid):
    """BAC's posterior at one omega."""

    candidates: tuple[str, ...]
    covariates: tuple[str, ...]
    chains: Chains | None

    @property
    def estimate(self) -> float:
        """The posterior mean of the effect."""
        return self.posteriors[0].estimate

    @property
    def se(self) -> float:
        """Its posterior standard deviation."""
        return self.posteriors[0].se

    @property
    def diagnostics(self) -> dict[str, float]:
        """If exact, the bound on the `omitted` posterior mass; otherwise `r_hat`, `mc_error` and `draws`."""
        return dict(self.posteriors[0].diagnostics)

    def _side(self, name: str) -> Models:
        return getattr(self.posteriors[0], name)

    @property
    def inclusion(self) -> pd.DataFrame:
        """Each covariate's probability of being in the `outcome` and in the `exposure` model."""
        table = pd.DataFrame(
            {side: self._side(side).inclusion for side in ("outcome", "exposure")}, list(self.candidates)
        )
        return table.reindex(pd.Index(self.covariates, name="covariate"), fill_value=1.0)

    def best_models(self, side: str = "outcome", count: int = 100) -> pd.DataFrame:
        """The most probable models of a side: their `covariates`, `probability`, and `estimate` and `se`."""
        check_choice("side", side, ["outcome", "exposure"])
        check_count("count", count)
        models, candidates = self._side(side), np.array(self.candidates, dtype=object)
        absent = (set(candidates[~row]) for row in models.included[:count])
        table = pd.DataFrame({"covariates": [tuple(c for c in self.covariates if c not in out) for out in absent]})
        table["probability"] = models.probability[:count]
        if models.effects is not None:
            table["estimate"], table["se"] = models.effects[0, :count], np.sqrt(models.effects[1, :count])
        return table

    @property
    def models(self) -> pd.DataFrame:
        """The hundred most probable outcome models."""
        return self.best_models()

    def summary(self, alpha: float = 0.05) -> Summary:
        """The estimate, the best model and the covariates that matter."""
        best, likely = self.best_models(count=1).iloc[0], self.inclusion.query("outcome >= 0.05")
        shares = ", ".join(f"{name} {y:.2f}/{x:.2f}" for name, (y, x) in likely.iterrows()) or "none"
        notes = [
            f"Best outcome model ({best['probability']:.1%}): {' + '.join(best['covariates']) or 'no covariates'}.",
            f"Inclusion in the outcome/exposure model, where the first is over 0.05: {shares}.",
        ]
        return Summary(self.title, super().summary(alpha).table, (*notes, *self.notes))

    @cached_property
    def _compared(self) -> dict[str, "Bac"]:
        """Ordinary model averaging, which the figures of Lefebvre et al. (2014) set beside BAC, and this result."""
        omega, averaging = self.posteriors[0].omega, "model averaging (ω = 1)"
        if omega == 1:
            return {averaging: replace(self)}
        posteriors = Averager(self.layout, self.chains).posteriors(Spaces(self.layout), [1.0], with_models=True)
        name = f"BAC (ω = {omega:g})".replace("inf", "∞")
        return {averaging: replace(self, posteriors=tuple(posteriors)), name: replace(self)}

    def _full_estimate(self) -> float:
        return float(Spaces(self.layout).outcome.fit(np.ones(len(self.candidates), dtype=bool))[EFFECT])

    def plot(self, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
        """A forest plot of the estimate beside that of model averaging."""
        table = pd.DataFrame({name: result.tidy(alpha).iloc[0] for name, result in self._compared.items()}).T
        return intervals.forest(table, self.title, intervals.with_level("Estimate", alpha), ax=ax)

    def plot_inclusion(self, side: str = "outcome", top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """Lefebvre's Figure 1: the `top` inclusion probabilities under model averaging and BAC; None shows all."""
        check_choice("side", side, ["outcome", "exposure"])
        table = pd.DataFrame({name: result.inclusion[side] for name, result in self._compared.items()})
        return dots.shares(table, f"Covariates of the {side} model", "Posterior probability of inclusion", top, ax)

    def plot_estimates(self, ax: Axes | None = None) -> Axes:
        """Lefebvre's Figure 2: the estimates of the outcome models that hold 99.9% of the posterior, each once."""
        samples = {
            name: result.best_models(count=len(result._side("outcome").leading(REPLICATE_MASS)[1]))[
                "estimate"
            ].to_numpy()
            for name, result in self._compared.items()
        }
        marks = {"all covariates": self._full_estimate()}
        return distributions.densities(samples, self.title, "Estimate in each outcome model", marks, ax)

    def plot_models(self, least: float = 0.01, ax: Axes | None = None) -> Axes:
        """Lefebvre's Figure 3: the estimates of the best outcome model and of any more probable than `least`."""
        check_fraction("least", least)
        best = {name: result.models for name, result in self._compared.items()}
        likely = {name: table.head(max((table["probability"] > least).sum(), 1)) for name, table in best.items()}
        return curves.best_models(likely, self._full_estimate(), self.title, ax)

    def plot_trace(self, ax: Any = None) -> Any:
        """Each chain's estimate and model sizes, draw by draw, on three axes."""
        if self.chains is None:
            raise InputError("This posterior is exact, so it has no chains. To sample it, pass method='mcmc'.")
        return curves.traces(self.posteriors[0].traces, self.title, ax)


def bac(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Covariates,
    omega: float | Sequence[float] = math.inf,
    *,
    seed: int | None = None,
    n_jobs: int = 1,
    progress: bool | None = None,
    **options: Unpack[ModelOptions],
) -> Any:
    """Average an exposure's effect over outcome models, favouring covariates that predict the exposure.

    `omega` is the prior odds that a covariate of the exposure model is in the outcome model: 1 is ordinary model
    averaging, and infinity forces it. Several values give a table of estimates. Models are weighted by BIC, and a
    factor or a spline is one covariate. R's equivalents are `BACprior::BACprior.lm` and `bacr::bac`. Wang,
    Parmigiani and Dominici (2012); Lefebvre et al. (2014). Options:

    - `family`: "gaussian", "binomial" or "poisson". By default a 0/1 or two-level outcome is binomial and any
      other gaussian. For the last two the effect is the marginal difference in means, or the mean slope.
    - `forced`: covariates in every model. `min_size`, `max_size`: how many of the others a model may hold.
    - `method`: "auto" is "exact" up to 25 candidates if both models are linear and 20 if not, and then "mcmc",
      which takes `chains` (4), `draws` (1,000 sweeps each), `seed` and `n_jobs`.

    >>> import covadjust as ca
    >>> result = ca.bac(ca.load_nhefs(), "wt82_71", "qsmk", ["sex", "race", "age", "education", "wt71"])
    >>> round(result.estimate, 1), result.method
    (3.2, 'exact')
    """
    check_keywords(options, ModelOptions)
    omegas, study = check_omegas(omega), bac_study(data, outcome, exposure, covariates, options)
    averager = Averager.of(study, options, seed, Workers(n_jobs, progress=progress))
    spaces, single = Spaces(averager.layout), np.ndim(omega) == 0
    posteriors = averager.posteriors(spaces, omegas, with_models=single)
    if not single:
        return BacGrid.of(averager, spaces, posteriors)
    plain = {quote(name): name for name in study.design.source.names}  # a column is listed as the user named it
    candidates, everything = (
        tuple(plain.get(term, term) for term in terms)
        for terms in (averager.layout.candidates, study.design.term_columns)
    )
    return Bac.of(averager, spaces, posteriors, candidates, everything, averager.chains)
