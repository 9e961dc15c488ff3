"""The models that BAC averages over, and the choice between its exact and its sampled posterior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covadjust.averaging.exact import exact_posteriors
from covadjust.averaging.posterior import Posterior
from covadjust.averaging.sampled import Chains, sampled_posterior
from covadjust.averaging.spaces import CandidateColumns, Spaces
from covadjust.diagnostics.checks import study_checks
from covadjust.errors import (
    InputError,
    check_choice,
    check_count,
    listed,
)
from covadjust.formula.table import is_table
from covadjust.resampling.parallel import Workers
from covadjust.resampling.schemes import fixed_seed
from covadjust.study.covariates import is_matrix
from covadjust.study.study import Study, build_study
from covadjust.study.terms import Covariates

MAX_EXACT_LINEAR, MAX_EXACT = 25, 20
MAX_COLUMNS = 1_000


@dataclass(frozen=True, eq=False)
class ModelSpace:
    """A study's model space, and the method that sums over it."""

    layout: CandidateColumns
    chains: Chains | None  # None for enumeration

    @classmethod
    def of(
        cls,
        study: Study,
        forced: Covariates = (),
        min_size: int = 0,
        max_size: int | None = None,
        method: str = "auto",
        chains: int = 4,
        draws: int = 1000,
        seed: Any = None,
        workers: Workers | None = None,
    ) -> "ModelSpace":
        """Check `bac`'s options, and choose the method unless they do."""
        design = study.design
        forced_terms = list(dict.fromkeys(map(design.find_term, listed(forced))))
        count = len(design.terms) - len(forced_terms)
        check_count("min_size", min_size, 0, count)
        check_count("max_size", count if max_size is None else max_size, min_size)
        check_choice("method", method, ["auto", "exact", "mcmc"])
        if len(design.names) > MAX_COLUMNS:
            raise InputError(
                f"BAC takes at most {MAX_COLUMNS:,} columns, and the covariates have {len(design.names):,}."
            )
        both_linear = study.family == "gaussian" and study.exposure.is_dose
        most_exact = MAX_EXACT_LINEAR if both_linear else MAX_EXACT
        if method == "exact" and count > most_exact:
            raise InputError(
                f"Exact BAC takes at most {most_exact} candidates here, not {count}. Force some, or use method='mcmc'."
            )
        sampling = None
        if count and (method == "mcmc" or count > most_exact):
            check_count("chains", chains, 2, 1000)
            check_count("draws", draws, 20, 1_000_000)
            sampling = Chains(chains, draws, fixed_seed(seed), workers or Workers(progress=False))
        return cls(CandidateColumns.of(study, forced_terms, min_size, max_size), sampling)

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
        if self.chains is not None:
            how = (
                f"By MCMC: {worst['draws']:,.0f} draws in {self.chains.count} chains, seed {self.chains.seed}; "
                f"R-hat at most {worst['r_hat']:.3f}; Monte Carlo error {worst['mc_error']:.2g}"
            )
        else:
            how = f"Exact over {2 ** len(self.layout.candidates):,} models a side"
            if worst["omitted"]:
                how += f"; those not fitted hold at most {worst['omitted']:.1e} of the posterior"
        notes = [f"{how}."]
        if study.family != "gaussian":
            marginal = "mean slope of the outcome" if study.exposure.is_dose else "difference in mean outcome"
            notes.append(f"The effect is marginal: the {marginal} under {study.family} models.")
        if study.family == "gaussian":
            notes.append("The models assume a constant effect, so one number stands for the ATE, the ATT and the ATC.")
        else:
            notes.append("The models assume a constant effect on the scale of their link.")
        return [*notes, *spaces.notes(), *study_checks(study), *study.notes()]


def bac_study(data: Any, outcome: str, exposure: str, covariates: Any, family: str | None, forced: Covariates) -> Study:
    """The study, with any forced covariates that are not among the others."""
    if listed(forced) and not (is_matrix(covariates) or is_table(covariates)):
        covariates = [*listed(covariates), *listed(forced)]
    study = build_study(data, outcome, exposure, covariates, family)
    study.exposure.refuse_more_levels("BAC")
    return study


def check_omegas(omega: Any) -> list[float]:
    """One or several values of omega as a list."""
    try:
        omegas = np.array(omega, dtype=float).ravel()
    except (TypeError, ValueError):
        omegas = np.empty(0)
    if not (omegas.size and np.all(omegas >= 1)):
        raise InputError(f"omega must be one or more numbers from 1 to infinity (math.inf); got {omega!r}.")
    return omegas.tolist()
