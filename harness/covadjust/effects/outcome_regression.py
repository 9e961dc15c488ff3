"""The methods that start from one regression of the outcome, for a caller who names columns and not a formula."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.effects.bootstrap_selection import BY_OUTCOME, SelectionBootstrap, bootstrap_selection
from covadjust.effects.conditional import ConditionalOddsRatio
from covadjust.effects.lost_outcomes import with_lost_outcomes
from covadjust.effects.sample import Sample
from covadjust.effects.standardization import (
    StandardizedEffect,
    event_note,
    in_person_time,
    standardize_fit,
    standardize_sample,
)
from covadjust.effects.survival.result import SurvivalEffect
from covadjust.effects.survival.standardization import Choices, fit_of, standardize_design
from covadjust.effects.targets import ESTIMANDS
from covadjust.errors import InputError, check_choice, check_count, listed, listing
from covadjust.formula.coding import numeric_term
from covadjust.formula.design import Design, build_design
from covadjust.formula.grouped import MANY_LEVELS
from covadjust.formula.syntax import quote
from covadjust.formula.table import Table, is_table
from covadjust.formula.values import Factor, Logical, Matrix, numbers
from covadjust.imputation.for_effect import takes_gaps
from covadjust.inference.dose_curve import MOST_DOSE_DF, DoseCurve
from covadjust.inference.uncertainty import Uncertainty
from covadjust.models.by_arm import FittedArms
from covadjust.models.family import Family, get_family
from covadjust.models.fit import Fit
from covadjust.models.generalized import GlmFit, fit_glm, unchecked_glm
from covadjust.models.modification import PER_COEFFICIENT, modifying_terms
from covadjust.models.outcome import Regression
from covadjust.models.penalized import fit_penalized
from covadjust.models.response import Response, code_response
from covadjust.models.survival.design import build_cox_design
from covadjust.resampling.bootstrap import BootstrapOptions
from covadjust.resampling.schemes import PER_REPLICATE, Seed
from covadjust.results.origin import reportable
from covadjust.stepwise.selection import Names
from covadjust.study.endpoint import is_time_to_event
from covadjust.study.estimands import check_estimand
from covadjust.study.from_design import study_of
from covadjust.study.levels import Level, exposure_levels, exposure_terms
from covadjust.study.study import Study, per_row
from covadjust.study.survey import takes_survey
from covadjust.study.terms import (
    as_expression,
    columns_of,
    covariate_formula,
    joined,
    name_of,
    split_person_time,
    value_of,
)
from covadjust.study.units import Units
from covadjust.study.variables import read_events, read_outcome, read_person_time

MODELS = ("glm", "firth", "flic", "flac")
_MAY_VARY = "The effect may vary with every covariate"
_MOST_PRODUCTS = 10_000_000  # cells, in the products of the exposure and a factor of many levels
_TARGETS = {estimand: target for target, estimand in ESTIMANDS.items()}


def _with_exposure(table: Table, outcome: str, exposure: str, covariates: Any) -> tuple[Table, str]:
    """The data with a column for an exposure that is an expression; and the covariates, which must not read it."""
    value = value_of(table, exposure, "exposure")
    if isinstance(value, Factor):
        column = pd.Categorical.from_codes(value.codes, value.levels)
    else:
        column = pd.array(numbers(value), "boolean" if isinstance(value, Logical) else "float64")
    terms = covariate_formula(covariates, table, columns_of(table, outcome) | columns_of(table, exposure))
    return table.with_frame({exposure: column}, "exposure")[0], terms.removeprefix("~ ")


def _formula(data: Any, outcome: str, exposure: str, covariates: Any, dose_df: int | None = None) -> tuple[str, Table]:
    """outcome ~ exposure + covariates, with its data."""
    table = Table(data)
    if is_table(covariates):
        table, covariates = table.with_frame(covariates, "covariates")
    response = as_expression(outcome, table, "outcome")
    if exposure not in table:
        as_expression(exposure, table, "exposure")  # which refuses what is no expression either
        table, covariates = _with_exposure(table, outcome, exposure, covariates)
    if dose_df is None:
        return f"{response} ~ {quote(exposure)} + {joined(covariates, table)}", table

    column = table[exposure]
    distinct = len(np.unique(column[~np.isnan(column)])) if isinstance(column, np.ndarray) else 0
    if distinct < 3:
        raise InputError(f"dose_df applies to a dose, and '{exposure}' has levels. Leave it out.")
    check_count("dose_df", dose_df, 1, min(MOST_DOSE_DF, distinct - 1))
    terms = covariate_formula(covariates, table, columns_of(table, outcome) | {exposure}).removeprefix("~ ")
    return f"{response} ~ ns({quote(exposure)}, {dose_df}) + {terms}", table


def _rate_design(
    formula: str, table: Table, outcome: str, family: str | None, person_time: Any
) -> tuple[Design, Family, tuple[str, ...]]:
    """As `_coded` gives it, for events in some person-time. Rows that lack their events stay out."""
    times = per_row(table, person_time, "person_time")
    design = build_design(formula, table, offset=times * 0)  # which leaves out the rows without a time
    at_risk = read_person_time(name_of(person_time, "person_time"), times[design.rows])
    assert design.response is not None
    events = read_events(outcome, design.response, family, at_risk)
    return replace(design, response=events.values, offset=np.log(at_risk.values)), get_family("poisson"), events.notes


def _coded(design: Design, outcome: str, family: str | None) -> tuple[Design, Family, tuple[str, ...]]:
    """The design with its outcome coded; the outcome's family; and any doubts about its coding."""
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
    rows = slice(None) if study.lost is None else ~study.lost
    x, y = study.design.columns[rows], study.y[rows]
    spans = modifying_terms(x, terms.values(), arms[rows].astype(np.int64), y, study.family)
    return [term for term, span in terms.items() if span in spans]


def _is_too_large(design: Design, term: str) -> bool:
    """For its products with the exposure, which take a column for each level."""
    width = len(design.term_columns[term])
    return width >= MANY_LEVELS and width * len(design.rows) > _MOST_PRODUCTS


def _varying_note(thin: list[str], too_large: list[str]) -> str:
    """Which covariates the effect may vary with."""
    exceptions = []
    if thin:
        exceptions.append(f"{listing(thin)}, of which a category is thin in an arm")
    if too_large:
        exceptions.append(f"{listing(too_large)}, which has too many levels")
    return f"{_MAY_VARY} but {', and '.join(exceptions)}." if exceptions else f"{_MAY_VARY}."


def _varying_effect_fit(
    design: Design, levels: list[Level], y: Floats, family: Family, model: str | None, modifiers: list[str]
) -> tuple[Fit, list[Level]] | None:
    """With the exposure's products with some terms, if the data determine them. By default by maximum likelihood."""
    columns = [j for term in modifiers for j in design.term_columns[term]]
    regression = Regression(design.columns, y, np.ones(len(y)), design.offset, family, "glm", levels)
    regression = regression.with_modifiers(columns)
    names = [f"{design.names[own]}:{design.names[j]}" for own in levels[0].columns for j in columns]
    terms = (*design.terms, *map(numeric_term, names))
    extended = replace(design, columns=regression.matrix, names=(*design.names, *names), terms=terms)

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


def _separate_arms(study: Study, design: Design, levels: list[Level], family: Family) -> FittedArms | None:
    """A glm of every covariate in each arm, unless one is separated or cannot predict the other's rows."""
    everyone = np.ones(len(study.y), dtype=bool)
    weights = everyone * 1.0 if design.weights is None else design.weights
    regression = Regression(study.design.columns, study.y, weights, design.offset, family, "glm", levels)
    fitted = FittedArms.of(regression, everyone * 1.0)
    is_sound = not fitted.separated_rows and all(fitted.can_predict(level, everyone) for level in range(len(levels)))
    return fitted if is_sound else None


@dataclass(frozen=True, eq=False)
class _OutcomeRegression:
    """The outcome on the exposure and the covariates, before it is known whether the effect may vary."""

    design: Design
    family: Family
    response: Response
    levels: list[Level]
    study: Study
    target: str

    def _fit(self, model: str | None, modifiers: list[str], by_arm: bool | None) -> tuple[Fit, list[Level], str]:
        """One regression, its levels, and why it is as it is."""
        design, family = self.design, self.family
        too_large = [] if by_arm else [term for term in modifiers if _is_too_large(design, term)]
        modifiers = [term for term in modifiers if term not in too_large]
        if modifiers and (varying := _varying_effect_fit(design, self.levels, self.study.y, family, model, modifiers)):
            thin = [term for term in self.study.design.term_columns if term not in modifiers + too_large]
            return *varying, _varying_note(thin, too_large)
        if modifiers and by_arm:
            raise InputError("An arm has too few rows, or lacks a level, for a model of its own. Leave out by_arm.")
        why = ""
        if too_large and not modifiers:
            why = f"{listing(too_large)} has too many levels for the effect to vary with it."
        elif by_arm is None and self._has_main_effects_only:
            counted = "rows" if family.name == "gaussian" else "events"
            why = f"An arm has too few {counted} for a model of its own, which takes {PER_COEFFICIENT} a coefficient."
        return _main_effects_fit(design, family, model), self.levels, why

    @property
    def _has_main_effects_only(self) -> bool:
        """Whether there are covariates, and the user wrote no interaction of the exposure."""
        return 0 < len(self.study.design.terms) == len(self.design.terms) - 1

    def standardize(
        self, model: str | None, by_arm: bool | None, variance: str, n_boot: int | None, resampling: BootstrapOptions
    ) -> StandardizedEffect:
        """Choose the model, and average its predictions."""
        design, study, cluster = self.design, self.study, resampling.get("cluster")
        if by_arm and study.design.terms and not self._has_main_effects_only:
            raise InputError("The covariates already hold a term of the exposure. Leave that out, or by_arm.")
        modifiers = _modifiers(study, by_arm) if self._has_main_effects_only else []

        varies_with_all = 0 < len(modifiers) == len(study.design.terms)
        is_plain_glm = model in (None, "glm") and variance == "robust" and self.response.trials is None
        if varies_with_all and is_plain_glm and not study.exposure.is_dose:
            fitted = _separate_arms(study, design, self.levels, self.family)
            if fitted is not None:
                units = Units.of_rows(design.source, design.rows, cluster)
                sample = Sample(design, fitted, np.arange(len(design.rows)), units)
                notes = [f"{_MAY_VARY}.", event_note(design, self.response, self.family)]
                return standardize_sample(sample, study, self.target, None, n_boot, resampling, notes, False)

        if variance == "model" and design.survey is not None:  # only a glm has the design's covariance
            model = model or "glm"
        fit, levels, model_note = self._fit(model, modifiers, by_arm)
        if variance == "model" and cluster is not None and n_boot is None and isinstance(fit, GlmFit):
            fit, resampling = fit.robust(cluster=cluster), resampling | {"cluster": None}
        return standardize_fit(fit, study, levels, self.target, variance, n_boot, resampling, model_note)

    def _at_doses(
        self, model: str | None, by_arm: bool | None, variance: str, cluster: Any, doses: list[float]
    ) -> Uncertainty:
        at_doses = replace(self, levels=exposure_levels(self.design, self.study.exposure.name, doses))
        return at_doses.standardize(model, by_arm, variance, None, BootstrapOptions(cluster=cluster)).uncertainty

    def with_curve(
        self, result: StandardizedEffect, model: str | None, by_arm: bool | None, variance: str, cluster: Any
    ) -> StandardizedEffect:
        """A dose's result with its curve, and with a note if that cannot bend."""
        exposure, notes = self.study.exposure, result.notes
        if exposure_terms(self.design, exposure.name) == [quote(exposure.name)]:
            notes += (f"The model is linear in the dose, on the {self.family.link} scale. dose_df=3 lets it bend.",)
        curve = DoseCurve(exposure, partial(self._at_doses, model, by_arm, variance, cluster))
        return replace(result, notes=notes, _dose_curve=curve)


@reportable
@takes_gaps(can_weight=True)
@takes_survey
def standardize_data(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    *,
    estimand: str = "ATE",
    horizon: float | None = None,
    cause: Any = None,
    family: str | None = None,
    model: str | None = None,
    values: Sequence[Any] | None = None,
    dose_df: int | None = None,
    person_time: Any = None,
    by_arm: bool | None = None,
    missing: str = "weight",
    imputations: int | None = None,
    variance: str = "robust",
    cluster: Any = None,
    n_boot: int | None = None,
    seed: Seed = None,
    strata: Any = None,
    indices: Any = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
) -> StandardizedEffect | SurvivalEffect:
    """Fit the outcome's model, and `standardize` it: unless `missing` is "drop", also to the rows with no outcome."""
    target = _TARGETS[check_estimand(estimand, tuple(_TARGETS))]
    resampling = BootstrapOptions(
        seed=seed, strata=strata, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )
    table = Table(data)
    is_timed = is_time_to_event(outcome, table, family, horizon=horizon, cause=cause)
    if is_timed and person_time is not None:
        raise InputError("person_time goes with a count of events, and not with Surv(...). Leave out one of them.")
    if not is_timed and family in (None, "poisson"):
        covariates, person_time = split_person_time(table, covariates, person_time, outcome, exposure)
    formula, table = _formula(table, outcome, exposure, covariates, dose_df)
    if is_timed:
        request = Choices(target, variance, n_boot, resampling)
        return standardize_design(
            build_cox_design(formula, table), exposure, values, horizon, cause, model, by_arm, request
        )
    lost, lost_notes = None, list[str]()
    if person_time is None:
        design = build_design(formula, table)
        if missing != "drop":
            design, lost, lost_notes = with_lost_outcomes(design)
        design, chosen_family, doubts = _coded(design, outcome, family)
    else:
        design, chosen_family, doubts = _rate_design(formula, table, outcome, family, person_time)
    _check_model(model, chosen_family)
    levels, response = exposure_levels(design, exposure, values), code_response(design, chosen_family)
    study = study_of(design, exposure, levels, response.y, chosen_family.name, lost)
    study = replace(in_person_time(study, person_time), doubts=(*lost_notes, *study.doubts, *doubts))
    regression = _OutcomeRegression(design, chosen_family, response, levels, study, target)
    r_forms = {
        'variance="model"': partial(regression.standardize, model, by_arm, "model", None, {}),
        'by_arm=False, model="glm", variance="model"': partial(regression.standardize, "glm", False, "model", None, {}),
    }
    result = replace(regression.standardize(model, by_arm, variance, n_boot, resampling), _r_forms=r_forms)
    if study.exposure.is_dose and target == "all":
        result = regression.with_curve(result, model, by_arm, variance, cluster)
    if (
        chosen_family.name != "binomial"
        or response.trials is not None
        or exposure_terms(design, exposure) != [quote(exposure)]
    ):
        return result
    conditional = ConditionalOddsRatio.of(design, chosen_family, levels, result.model != "glm", cluster)
    return replace(result, conditional=conditional)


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
    formula, table = _formula(data, outcome, exposure, covariates)
    fit: Fit
    if is_time_to_event(outcome, table, family, horizon=horizon, cause=cause):
        fit = fit_of(build_cox_design(formula, table), model, cause)
    else:
        design, chosen_family, doubts = _coded(build_design(formula, table), outcome, family)
        _check_model(model, chosen_family)
        fit = _main_effects_fit(design, chosen_family, model)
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
