"""The methods that start from one regression of the outcome, for a caller who names columns and not a formula."""

from collections.abc import Sequence
from typing import Any

from covadjust.effects.bootstrap_selection import BY_OUTCOME, SelectionBootstrap, bootstrap_selection
from covadjust.effects.standardization import StandardizedEffect, standardize
from covadjust.errors import InputError, check_choice, listed
from covadjust.formula.design import Design, build_design
from covadjust.formula.evaluator import evaluate
from covadjust.formula.syntax import parse, quote
from covadjust.formula.table import Table, is_table
from covadjust.models.family import get_family
from covadjust.models.fit import Fit
from covadjust.models.generalized import GlmFit, fit_glm
from covadjust.models.penalized import fit_penalized
from covadjust.resampling.schemes import PER_REPLICATE, Seed
from covadjust.stepwise.selection import Names
from covadjust.study.terms import as_expression, joined
from covadjust.study.variables import default_family
from covadjust.weighting.weights import check_estimand

MODELS = ("glm", "firth", "flic", "flac")
_TARGETS = {"ATE": "all", "ATT": "exposed", "ATC": "unexposed"}


def _design(data: Any, outcome: str, exposure: str, covariates: Any, family: str | None) -> tuple[Design, str]:
    """Of outcome ~ exposure + covariates, with the outcome's family."""
    table = Table(data)
    if is_table(covariates):
        table, covariates = table.with_frame(covariates, "covariates")
    response = as_expression(outcome, table, "outcome")
    as_expression(exposure, table, "exposure")
    family = family or default_family(outcome, evaluate(parse(response), table, {}))
    return build_design(f"{response} ~ {quote(exposure)} + {joined(covariates, table)}", table), family


def _fit(design: Design, family: str, model: str | None) -> Fit:
    """By default FLIC for a binary outcome, and maximum likelihood for any other."""
    if model is None:
        model = "flic" if family == "binomial" else "glm"
    check_choice("model", model, MODELS)
    if model == "glm":
        return fit_glm(design, get_family(family))
    if family != "binomial":
        raise InputError(f"The model {model} needs a binary outcome. Use glm.")
    return fit_penalized(design, model)


def standardize_data(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    *,
    estimand: str = "ATE",
    family: str | None = None,
    model: str | None = None,
    values: Sequence[Any] | None = None,
    cluster: Any = None,
    n_boot: int | None = None,
    seed: Seed = None,
    strata: Any = None,
    indices: Any = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
) -> StandardizedEffect:
    """Fit the outcome's model, and `standardize` it."""
    target = _TARGETS[check_estimand(estimand, tuple(_TARGETS))]
    fit = _fit(*_design(data, outcome, exposure, covariates, family), model)
    if cluster is not None and n_boot is None and isinstance(fit, GlmFit):
        fit, cluster = fit.robust(cluster=cluster), None
    return standardize(
        fit,
        exposure,
        target,
        values,
        n_boot,
        cluster=cluster,
        seed=seed,
        strata=strata,
        indices=indices,
        n_jobs=n_jobs,
        backend=backend,
        progress=progress,
    )


def select_on_data(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    *,
    direction: str,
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
    return bootstrap_selection(
        _fit(*_design(data, outcome, exposure, covariates, family), model),
        exposure,
        stay,
        n_boot,
        keep=keep,
        criterion=criterion,
        tau=tau,
        passive=passive,
        direction=direction,
        values=values,
        seed=seed,
        strata=strata,
        cluster=cluster,
        indices=indices,
        n_jobs=n_jobs,
        backend=backend,
        progress=progress,
    )
