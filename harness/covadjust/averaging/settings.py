"""BAC's options, checked, and the choice between its exact and its sampled posterior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from covadjust.averaging.exact import exact_posteriors
from covadjust.averaging.posterior import Posterior
from covadjust.averaging.sampled import Chains, sampled_posterior
from covadjust.averaging.spaces import Layout, Spaces
from covadjust.errors import (
    InputError,
    check_choice,
    check_count,
    listed,
)
from covadjust.resampling.parallel import Workers
from covadjust.resampling.schemes import fixed_seed
from covadjust.study.study import Covariates, Study, build_study

MAX_EXACT_LINEAR, MAX_EXACT = 25, 20
MAX_COLUMNS = 1_000


class ModelOptions(TypedDict, total=False):
    """See `bac`."""

    family: str | None
    forced: Covariates
    min_size: int
    max_size: int | None
    method: str
    chains: int
    draws: int


@dataclass(frozen=True, eq=False)
class Averager:
    """A study's model space, and the method that sums over it."""

    layout: Layout
    chains: Chains | None  # None for enumeration

    @classmethod
    def of(cls, study: Study, options: ModelOptions, seed: Any = None, workers: Workers | None = None) -> "Averager":
        """Check the options, and choose the method unless they do."""
        forced = list(dict.fromkeys(map(study.design.find_term, listed(options.get("forced", ())))))
        count, min_size, max_size = (
            len(study.design.terms) - len(forced),
            options.get("min_size", 0),
            options.get("max_size"),
        )
        check_count("min_size", min_size, 0, count)
        check_count("max_size", count if max_size is None else max_size, min_size)
        if len(study.design.names) > MAX_COLUMNS:
            raise InputError(
                f"BAC takes at most {MAX_COLUMNS:,} columns, and the covariates have {len(study.design.names):,}."
            )
        reach = MAX_EXACT_LINEAR if study.family == "gaussian" and not study.exposure.levels else MAX_EXACT
        method = options.get("method", "auto")
        check_choice("method", method, ["auto", "exact", "mcmc"])
        if method == "exact" and count > reach:
            raise InputError(
                f"Exact BAC takes at most {reach} candidates here, not {count}. Force some, or use method='mcmc'."
            )
        chains = None
        if count and (method == "mcmc" or count > reach):
            seed = fixed_seed(seed)
            chains = Chains(
                options.get("chains", 4), options.get("draws", 1000), seed, workers or Workers(progress=False)
            )
            check_count("chains", chains.count, 2, 1000)
            check_count("draws", chains.draws, 20, 1_000_000)
        return cls(Layout.of(study, forced, min_size, max_size), chains)

    @property
    def method(self) -> str:
        """Either "exact" or "mcmc"."""
        return "exact" if self.chains is None else "mcmc"

    def posteriors(self, spaces: Spaces, omegas: Sequence[float], with_models: bool) -> list[Posterior]:
        """At each omega."""
        if self.chains is None:
            return exact_posteriors(spaces, omegas, with_models)
        return [sampled_posterior(spaces, omega, self.chains) for omega in omegas]

    def notes(self, spaces: Spaces, posteriors: Sequence[Posterior]) -> list[str]:
        """How the posterior was found, and what a reader must know. Aliasing and separation also warn."""
        study = self.layout.study
        worst = {key: max(p.diagnostics[key] for p in posteriors) for key in posteriors[0].diagnostics}
        if self.chains is None:
            how = f"Exact over {2 ** len(self.layout.candidates):,} models a side"
            how += (
                f"; those not fitted hold at most {worst['omitted']:.1e} of the posterior." if worst["omitted"] else "."
            )
        else:
            how = (
                f"By MCMC: {worst['draws']:,.0f} draws in {self.chains.count} chains, seed {self.chains.seed}; "
                f"R-hat at most {worst['r_hat']:.3f}; Monte Carlo error {worst['mc_error']:.2g}."
            )
        marginal = "difference in mean outcome" if study.exposure.levels else "mean slope of the outcome"
        scale = [f"The effect is marginal: the {marginal} under {study.family} models."] * (study.family != "gaussian")
        return [how, *scale, *spaces.notes(), *study.notes()]


def bac_study(data: Any, outcome: str, exposure: str, covariates: Covariates, options: ModelOptions) -> Study:
    """The study, with any forced covariates that are not among the others."""
    forced = listed(options.get("forced", ()))
    terms = [*listed(covariates), *forced] if forced else covariates
    return build_study(data, outcome, exposure, terms, options.get("family"))


def check_omegas(omega: Any) -> list[float]:
    """One or several values of omega as a list."""
    try:
        omegas = np.array(omega, dtype=float).ravel()
    except (TypeError, ValueError):
        omegas = np.empty(0)
    if not (omegas.size and np.all(omegas >= 1)):
        raise InputError(f"omega must be one or more numbers from 1 to infinity (math.inf); got {omega!r}.")
    return omegas.tolist()
