"""The methods that start from one regression of the outcome, for a caller who names columns and not a formula."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.effects.bootstrap_selection import BY_OUTCOME, SelectionBootstrap, bootstrap_selection
from covadjust.effects.standardization import ESTIMANDS, StandardizedEffect, standardize_fit
from covadjust.errors import InputError, check_choice, listed, listing
from covadjust.formula.coding import numeric_term
from covadjust.formula.design import Design, build_design
from covadjust.formula.syntax import quote
from covadjust.formula.table import Table, is_table
from covadjust.formula.values import Factor, Matrix
from covadjust.models.family import Family, get_family
from covadjust.models.fit import Fit
from covadjust.models.generalized import GlmFit, fit_glm, unchecked_glm
from covadjust.models.modification import PER_COEFFICIENT, modifying_terms
from covadjust.models.outcome import Regression
from covadjust.models.penalized import fit_penalized
from covadjust.models.response import code_response
from covadjust.resampling.bootstrap import BootstrapOptions
from covadjust.resampling.schemes import PER_REPLICATE, Seed
from covadjust.stepwise.selection import Names
from covadjust.study.from_design import study_of
from covadjust.study.levels import Level, exposure_levels, exposure_terms
from covadjust.study.study import Study
from covadjust.study.terms import as_expression, joined
from covadjust.study.variables import read_outcome
from covadjust.weighting.weights import check_estimand

MODELS = ("glm", "firth", "flic", "flac")
_TARGETS = {estimand: target for target, estimand in ESTIMANDS.items()}


def _design(
    data: Any, outcome: str, exposure: str, covariates: Any, family: str | None
) -> tuple[Design, Family, tuple[str, ...]]:
    """Of outcome ~ exposure + covariates; with the outcome's family, and any doubts about its coding."""
    table = Table(data)
    if is_table(covariates):
        table, covariates = table.with_frame(covariates, "covariates")
    response = as_expression(outcome, table, "outcome")
    if exposure not in table:
        as_expression(exposure, table, "exposure")
    design = build_design(f"{response} ~ {quote(exposure)} + {joined(covariates, table)}", table)
    assert design.response is not None
    if family not in (None, "binomial") or isinstance(design.response, Matrix):
        return design, get_family(family or "binomial"), ()
    coded = read_outcome(outcome, design.response, family)
    if coded.family == "binomial" and coded.levels != ("0", "1"):
        design = replace(design, response=Factor(coded.values.astype(np.int64), coded.levels))
    return design, get_family(coded.family), coded.notes


def _main_effects_fit(design: Design, family: Family, model: str | None) -> Fit:
    """By default FLIC for a binary outcome, and maximum likelihood for any other."""
    if model is None:
        model = "flic" if family.name == "binomial" else "glm"
    return fit_glm(design, family) if model == "glm" else fit_penalized(design, model)


def _check_model(model: str | None, family: Family) -> None:
    if model is not None:
        check_choice("model", model, MODELS)
        if model != "glm" and family.name != "binomial":
            raise InputError(f"model='{model}' needs a binary outcome. Use model='glm'.")


def _modifiers(study: Study, by_arm: bool | None) -> list[str]:
    """The covariates that the effect varies with: all if that was asked for, or else those that the counts allow."""
    terms = study.design.term_columns
    if by_arm is not None:
        return list(terms) if by_arm else []
    exposure = study.exposure
    arms = exposure.values > np.median(exposure.values) if exposure.is_dose else exposure.values
    spans = modifying_terms(study.design.matrix, terms.values(), arms.astype(np.int64), study.y, study.family)
    return [term for term, span in terms.items() if span in spans]


def _varying_effect_fit(
    design: Design, levels: list[Level], y: Floats, family: Family, model: str | None, modifiers: list[str]
) -> tuple[Fit, list[Level]] | None:
    """With the exposure's products with some terms, if the data determine them. By default by maximum likelihood."""
    columns = [j for term in modifiers for j in design.term_columns[term]]
    regression = Regression(design.matrix, y, np.ones(len(y)), design.offset, family, "glm", levels)
    regression = regression.with_modifiers(columns)
    names = [f"{design.names[own]}:{design.names[j]}" for own in levels[0].columns for j in columns]
    terms = (*design.terms, *map(numeric_term, names))
    extended = replace(design, matrix=regression.matrix, names=(*design.names, *names), terms=terms)

    fit: Fit = unchecked_glm(extended, family)
    is_kept = fit.optimum.likelihood.kept
    is_repeat = np.tile(~is_kept[columns], len(levels[0].columns))  # of a column that is itself aliased
    if not np.all(is_kept[len(design.names) :] | is_repeat):
        return None
    if model is None and fit.optimum.separation and family.name == "binomial" and is_kept.all():
        model = "flic"
    if model not in (None, "glm"):
        fit = fit_penalized(extended, str(model))
    elif fit.optimum.separation:
        fit = fit_glm(extended, family)  # which warns
    return fit, regression.levels


def _outcome_model(
    design: Design, study: Study, levels: list[Level], family: Family, model: str | None, by_arm: bool | None
) -> tuple[Fit, list[Level], str]:
    """The fit, its levels, and why it is as it is. Interactions that the user wrote are all that it has."""
    own_terms = exposure_terms(design, study.exposure.name)
    if len(own_terms) > 1 and by_arm:
        raise InputError(f"The covariates already let the effect vary, by {listing(own_terms[1:])}. Leave out by_arm.")
    if len(own_terms) > 1 or not study.design.terms or by_arm is False:
        return _main_effects_fit(design, family, model), levels, ""
    modifiers = _modifiers(study, by_arm)
    varying = _varying_effect_fit(design, levels, study.y, family, model, modifiers) if modifiers else None
    if varying is not None:
        thin = [term for term in study.design.term_columns if term not in modifiers]
        but = f" but {listing(thin)}, of which a category is thin in an arm" if thin else ""
        return *varying, f"The effect may vary with every covariate{but}."
    if by_arm:
        raise InputError("An arm has too few rows, or lacks a level, for a model of its own. Leave out by_arm.")
    counted = "rows" if family.name == "gaussian" else "events"
    why = f"An arm has too few {counted} for a model of its own, which takes {PER_COEFFICIENT} for each coefficient."
    return _main_effects_fit(design, family, model), levels, why


def _as_in_r(design: Design, family: Family, study: Study, levels: list[Level], target: str) -> StandardizedEffect:
    return standardize_fit(fit_glm(design, family), study, levels, target, "model", None, {})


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
    by_arm: bool | None = None,
    variance: str = "robust",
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
    design, chosen_family, doubts = _design(data, outcome, exposure, covariates, family)
    _check_model(model, chosen_family)
    levels = exposure_levels(design, exposure, values)
    study = study_of(design, exposure, levels, code_response(design, chosen_family).y, chosen_family.name)
    study = replace(study, doubts=(*study.doubts, *doubts))
    as_in_r = partial(_as_in_r, design, chosen_family, study, levels, target)
    fit, levels, model_note = _outcome_model(design, study, levels, chosen_family, model, by_arm)
    if variance == "model" and cluster is not None and n_boot is None and isinstance(fit, GlmFit):
        fit, cluster = fit.robust(cluster=cluster), None
    resampling = BootstrapOptions(
        seed=seed, strata=strata, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )
    result = standardize_fit(fit, study, levels, target, variance, n_boot, resampling, model_note)
    return replace(result, _r_forms={**result._r_forms, 'by_arm=False, model="glm", variance="model"': as_in_r})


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
    design, chosen_family, doubts = _design(data, outcome, exposure, covariates, family)
    _check_model(model, chosen_family)
    fit = _main_effects_fit(design, chosen_family, model)
    return bootstrap_selection(
        replace(fit, notes=(*fit.notes, *doubts)),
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
