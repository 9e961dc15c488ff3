"""`standardize` for a caller who names columns and not a formula: it chooses how far the effect may vary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.effects.conditional import ConditionalOddsRatio
from covadjust.effects.lost_outcomes import with_lost_outcomes
from covadjust.effects.outcome_design import (
    check_model,
    main_effects_fit,
    outcome_formula,
    rate_design,
    with_coded_outcome,
)
from covadjust.effects.sample import Sample
from covadjust.effects.standardization import (
    StandardizedEffect,
    event_note,
    in_person_time,
    standardize_fit,
    standardize_sample,
)
from covadjust.effects.survival.result import SurvivalEffect
from covadjust.effects.survival.standardization import Choices, standardize_design
from covadjust.effects.targets import ESTIMANDS
from covadjust.errors import InputError, listing
from covadjust.formula.coding import numeric_term
from covadjust.formula.design import Design, build_design
from covadjust.formula.grouped import MANY_LEVELS
from covadjust.formula.syntax import quote
from covadjust.formula.table import Table
from covadjust.imputation.for_effect import takes_gaps
from covadjust.inference.dose_curve import DoseCurve
from covadjust.inference.uncertainty import Uncertainty
from covadjust.models.by_arm import FittedArms
from covadjust.models.family import Family
from covadjust.models.fit import Fit
from covadjust.models.generalized import GlmFit, fit_glm, unchecked_glm
from covadjust.models.modification import PER_COEFFICIENT, modifying_terms
from covadjust.models.outcome import Regression
from covadjust.models.penalized import fit_penalized
from covadjust.models.response import Response, code_response
from covadjust.models.survival.design import build_cox_design
from covadjust.resampling.bootstrap import BootstrapOptions
from covadjust.resampling.schemes import Seed
from covadjust.results.origin import reportable
from covadjust.study.endpoint import is_time_to_event
from covadjust.study.estimands import check_estimand
from covadjust.study.from_design import study_of
from covadjust.study.levels import Level, exposure_levels, exposure_terms
from covadjust.study.study import Study
from covadjust.study.survey import takes_survey
from covadjust.study.terms import (
    split_person_time,
)
from covadjust.study.units import Units

_MAY_VARY = "The effect may vary with every covariate"
_MOST_PRODUCTS = 10_000_000  # cells, in the products of the exposure and a factor of many levels
_TARGETS = {estimand: target for target, estimand in ESTIMANDS.items()}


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
        return main_effects_fit(design, family, model), self.levels, why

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
    formula, table = outcome_formula(table, outcome, exposure, covariates, dose_df)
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
        design, chosen_family, doubts = with_coded_outcome(design, outcome, family)
    else:
        design, chosen_family, doubts = rate_design(formula, table, outcome, family, person_time)
    check_model(model, chosen_family)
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
