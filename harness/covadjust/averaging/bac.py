"""`bac`: Bayesian Adjustment for Confounding."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.averaging.errors import BacErrors
from covadjust.averaging.model_space import ModelSpace, bac_study, check_omegas
from covadjust.averaging.posterior import REPLICATE_MASS, Models, Posterior
from covadjust.averaging.sampled import Chains
from covadjust.averaging.spaces import CandidateColumns, Spaces
from covadjust.diagnostics.checks import regression_overlap_checks
from covadjust.errors import (
    InputError,
    check_choice,
    check_count,
    check_fraction,
)
from covadjust.formula.syntax import quote
from covadjust.inference.effect import Effect
from covadjust.inference.uncertainty import Uncertainty
from covadjust.kernels.subsets import EFFECT
from covadjust.plots import curves, distributions, dots, intervals
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.resampling.parallel import Workers
from covadjust.results.origin import reportable
from covadjust.results.result import Result, Summary, table_of
from covadjust.study.terms import Covariates


def _row(posterior: Posterior, uncertainty: Uncertainty, alpha: float, method: str | None) -> dict[str, float]:
    """The effect at one omega, which is the last of the uncertainty's quantities."""
    row = uncertainty.row(len(uncertainty.values) - 1, alpha, method)
    within = np.maximum(row["se"] ** 2 - posterior.between, 0)
    return row | {"se_within": math.sqrt(within), "se_between": math.sqrt(posterior.between)}


@dataclass(frozen=True, eq=False, repr=False)
class BacGrid(Result):
    """BAC's estimate at several values of omega."""

    title: str
    posteriors: tuple[Posterior, ...]
    method: str  # "exact" or "mcmc"
    notes: tuple[str, ...]
    layout: CandidateColumns
    _uncertainties: tuple[Uncertainty, ...]

    @classmethod
    def of(cls, space: ModelSpace, spaces: Spaces, posteriors: Sequence[Posterior], errors: BacErrors) -> "BacGrid":
        """With the notes on how the posteriors were found."""
        study = space.layout.study
        notes = (*space.notes(spaces, posteriors), *regression_overlap_checks(study, 2))
        uncertainties = tuple(map(errors.of, posteriors))
        title = f"BAC: effect of {study.comparison}"
        return cls(title, tuple(posteriors), space.method, notes, space.layout, uncertainties)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """One row per omega, with the within- and between-model parts of `se`."""
        rows = [_row(*pair, alpha, None) for pair in zip(self.posteriors, self._uncertainties, strict=True)]
        omegas = pd.Index([posterior.omega for posterior in self.posteriors], dtype=float, name="omega")
        return table_of({name: [row[name] for row in rows] for name in rows[0]}, omegas)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The limits `lower` and `upper` of `tidy()`."""
        return self.tidy(alpha)[["lower", "upper"]]

    def summary(self, alpha: float = 0.05) -> Summary:
        """`tidy()` with the method and the rows used."""
        return Summary(self.title, self.tidy(alpha).rename(index="omega {:g}".format), self.notes)

    def plot(self, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
        """The omega curve: the estimate and its limits at each omega."""
        table = self.tidy(alpha)
        return curves.omega_curve(table["estimate"], self.title, intervals.with_level("Estimate", alpha), table, ax=ax)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bac(Effect):
    """BAC's posterior at one omega. The row RD is a difference in means, or for a dose the mean slope."""

    posteriors: tuple[Posterior]
    method: str  # "exact" or "mcmc"
    layout: CandidateColumns
    candidates: tuple[str, ...]
    covariates: tuple[str, ...]
    chains: Chains | None
    _errors: BacErrors

    @property
    def omega(self) -> float:
        """The prior odds that a covariate of the exposure model is in the outcome model."""
        return self.posteriors[0].omega

    @property
    def estimate(self) -> float:
        """The posterior mean of the effect."""
        return self.posteriors[0].estimate

    @property
    def se(self) -> float:
        """Its standard error."""
        return float(self.errors[-1])

    @property
    def diagnostics(self) -> dict[str, float]:
        """If exact, the bound on the `omitted` posterior mass; otherwise `r_hat`, `mc_error` and `draws`."""
        return dict(self.posteriors[0].diagnostics)

    def as_in_r(self) -> dict[str, Effect]:
        """With the papers' variance."""
        errors = BacErrors(self.layout, "model")
        return {'variance="model"': replace(self, uncertainty=errors.of(self.posteriors[0]), _errors=errors)}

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

    def _table(self, alpha: float, method: str | None) -> dict[str, Floats]:
        row = _row(self.posteriors[0], self.uncertainty, alpha, method)
        return {name: np.array([value]) for name, value in row.items()}

    def summary(self, alpha: float = 0.05, method: str | None = None) -> Summary:
        """The estimate, the best model and the covariates that matter."""
        best, likely = self.best_models(count=1).iloc[0], self.inclusion.query("outcome >= 0.05")
        shares = ", ".join(f"{name} {y:.2f}/{x:.2f}" for name, (y, x) in likely.iterrows()) or "none"
        notes = (
            f"At omega = {self.omega:g}.",
            f"Best outcome model ({best['probability']:.1%}): {' + '.join(best['covariates']) or 'no covariates'}.",
            f"Inclusion in the outcome/exposure model, where the first is over 0.05: {shares}.",
        )
        summary = super().summary(alpha, method)
        return replace(summary, notes=(*notes, *summary.notes))

    @cached_property
    def _compared(self) -> dict[str, "Bac"]:
        """Ordinary model averaging, which the figures of Lefebvre et al. (2014) set beside BAC, and this result."""
        averaging = "model averaging (ω = 1)"
        if self.omega == 1:
            return {averaging: replace(self)}
        (posterior,) = ModelSpace(self.layout, self.chains).posteriors(Spaces(self.layout), [1.0], with_models=True)
        averaged = replace(self, posteriors=(posterior,), uncertainty=self._errors.of(posterior))
        return {averaging: averaged, f"BAC (ω = {self.omega:g})".replace("inf", "∞"): replace(self)}

    def _full_estimate(self) -> float:
        return float(Spaces(self.layout).outcome.fit(np.ones(len(self.candidates), dtype=bool))[EFFECT])

    def plot(
        self,
        measure: str | None = None,
        others: Mapping[str, Result] | None = None,
        alpha: float = 0.05,
        method: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of the estimate beside that of model averaging, and those of any `others`."""
        tables = {name: result.tidy(alpha, method) for name, result in self._compared.items()}
        return intervals.estimators(tables, others, measure, self.title, alpha, ax)

    def plot_inclusion(self, side: str = "outcome", top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """Lefebvre's Figure 1: the `top` inclusion probabilities under model averaging and BAC; None shows all."""
        check_choice("side", side, ["outcome", "exposure"])
        table = pd.DataFrame({name: result.inclusion[side] for name, result in self._compared.items()})
        return dots.shares(table, f"Covariates of the {side} model", "Posterior probability of inclusion", top, ax)

    def plot_estimates(self, ax: Axes | None = None) -> Axes:
        """Lefebvre's Figure 2: the estimates of the outcome models that hold 99.9% of the posterior, each once."""
        samples = {}
        for name, result in self._compared.items():
            leading, _ = result._side("outcome").leading(REPLICATE_MASS)
            samples[name] = result.best_models(count=len(leading))["estimate"].to_numpy()
        marks = {"all covariates": self._full_estimate()}
        return distributions.densities(samples, self.title, "Estimate in each outcome model", marks, ax)

    def plot_models(self, least: float = 0.01, ax: Axes | None = None) -> Axes:
        """Lefebvre's Figure 3: the estimates of the best outcome model and of any more probable than `least`."""
        check_fraction("least", least)
        best = {name: result.models for name, result in self._compared.items()}
        likely = {name: table.head(max((table["probability"] > least).sum(), 1)) for name, table in best.items()}
        return curves.best_models(likely, self._full_estimate(), self.title, ax)

    def plot_trace(self, ax: Any = None) -> np.ndarray:
        """Each chain's estimate and model sizes, draw by draw, on three axes."""
        if self.chains is None:
            raise InputError("This posterior is exact, so it has no chains. To sample it, pass method='mcmc'.")
        return curves.traces(self.posteriors[0].traces, self.title, ax)


@reportable
def bac(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    omega: float | Sequence[float] = math.inf,
    *,
    family: str | None = None,
    forced: Covariates = (),
    min_size: int = 0,
    max_size: int | None = None,
    method: str = "auto",
    chains: int = 4,
    draws: int = 1000,
    variance: str = "robust",
    seed: int | None = None,
    n_jobs: int = 1,
    progress: bool | None = None,
) -> Bac | BacGrid:
    """Average an exposure's effect over outcome models, favouring covariates that predict the exposure.

    `omega` is the prior odds that a covariate of the exposure model is in the outcome model: 1 is ordinary model
    averaging, and infinity forces it. Several values give a table of estimates. Models are weighted by BIC, and a
    factor or a spline is one covariate. R's equivalents are `BACprior::BACprior.lm` and `bacr::bac`. Wang,
    Parmigiani and Dominici (2012); Lefebvre et al. (2014).

    - `family`: "gaussian", "binomial" or "poisson". By default an outcome with two values is binomial and any
      other gaussian. For the last two the effect is the marginal difference in means, or the mean slope.
    - `forced`: covariates in every model. `min_size`, `max_size`: how many of the others a model may hold.
    - `method`: "auto" is "exact" up to 25 candidates if both models are linear and 20 if not, and then "mcmc",
      which takes `chains`, `draws` (sweeps of each), `seed` and `n_jobs`.
    - `variance`: "robust" is as in `standardize`, with the spread between models added. "model" is the papers'
      posterior variance, with normal limits.

    >>> import covadjust as ca
    >>> result = ca.bac(ca.load_nhefs(), "wt82_71", "qsmk", ["sex", "race", "age", "education", "wt71"])
    >>> round(result.estimate, 1), result.method
    (3.2, 'exact')
    """
    omegas = check_omegas(omega)
    study = bac_study(data, outcome, exposure, covariates, family, forced)
    workers = Workers(n_jobs, progress=progress)
    space = ModelSpace.of(study, forced, min_size, max_size, method, chains, draws, seed, workers)
    spaces, errors = Spaces(space.layout), BacErrors(space.layout, variance)
    if np.ndim(omega):
        return BacGrid.of(space, spaces, space.posteriors(spaces, omegas, with_models=False), errors)

    (posterior,) = space.posteriors(spaces, omegas, with_models=True)
    as_named = {quote(name): name for name in study.table.names}  # a column is listed as the user named it
    return Bac(
        estimator="BAC",
        comparison=study.comparison,
        _outcome=study.outcome,
        uncertainty=errors.of(posterior),
        notes=(*space.notes(spaces, [posterior]), *regression_overlap_checks(study, 2)),
        posteriors=(posterior,),
        method=space.method,
        layout=space.layout,
        candidates=tuple(as_named.get(term, term) for term in space.layout.candidates),
        covariates=tuple(as_named.get(term, term) for term in study.design.term_columns),
        chains=space.chains,
        _errors=errors,
    )
