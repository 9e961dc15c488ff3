"""`bootstrap_selection` for a caller who names columns and not a formula."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from covadjust.effects.bootstrap_selection import BY_OUTCOME, bootstrap_selection
from covadjust.effects.outcome_design import (
    check_model,
    main_effects_fit,
    outcome_formula,
    with_coded_outcome,
)
from covadjust.effects.selection_result import SelectionBootstrap
from covadjust.effects.survival.standardization import fit_of
from covadjust.errors import listed
from covadjust.formula.design import build_design
from covadjust.formula.table import is_table
from covadjust.models.fit import Fit
from covadjust.models.survival.design import build_cox_design
from covadjust.resampling.schemes import PER_REPLICATE, Seed
from covadjust.stepwise.selection import Names
from covadjust.study.endpoint import is_time_to_event


def select_on_data(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    *,
    direction: str,
    horizon: float | None = None,
    cause: Any = None,
    family: str | None = None,
    model: str | None = None,
    values: Sequence[Any] | None = None,
    keep: Names = None,
    criterion: str = "p",
    stay: float = 0.157,
    tau: float | None = None,
    passive: Names = None,
    cluster: Any = None,
    n_boot: int = 500,
    seed: Seed = PER_REPLICATE,
    strata: Any = BY_OUTCOME,
    indices: Any = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
) -> SelectionBootstrap:
    """Fit the outcome's model, with any terms to `keep` among its covariates, and run `bootstrap_selection`."""
    if keep is not None and not is_table(covariates):
        covariates = [*listed(covariates), *listed(keep)]
    formula, table = outcome_formula(data, outcome, exposure, covariates)
    fit: Fit
    if is_time_to_event(outcome, table, family, horizon=horizon, cause=cause):
        fit = fit_of(build_cox_design(formula, table), model, cause)
    else:
        design, chosen_family, doubts = with_coded_outcome(build_design(formula, table), outcome, family)
        check_model(model, chosen_family)
        fit = main_effects_fit(design, chosen_family, model)
        fit = replace(fit, notes=(*fit.notes, *doubts))
    return bootstrap_selection(
        fit,
        exposure,
        stay,
        n_boot,
        keep=keep,
        criterion=criterion,
        tau=tau,
        passive=passive,
        direction=direction,
        values=values,
        horizon=horizon,
        seed=seed,
        strata=strata,
        cluster=cluster,
        indices=indices,
        n_jobs=n_jobs,
        backend=backend,
        progress=progress,
    )
