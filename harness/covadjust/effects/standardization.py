"""Standardisation (the g-formula): average a model's predictions with the exposure set for everyone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.effects.conditional import ConditionalOddsRatio
from covadjust.effects.sample import Resampling, Sample
from covadjust.effects.subgroups import SubgroupEffect, labelled, unassigned_notes
from covadjust.effects.survival.result import SurvivalEffect
from covadjust.effects.survival.standardization import Choices, standardize_cox
from covadjust.effects.targets import ESTIMANDS, regression_checks, target_weights, target_words
from covadjust.errors import InputError, check_choice
from covadjust.formula.design import Design
from covadjust.formula.levels import exposed_note
from covadjust.imputation.pooled_fit import PooledFit
from covadjust.inference.contrasts import Contrasts
from covadjust.inference.dose_curve import DoseCurve
from covadjust.inference.effect import Effect
from covadjust.inference.jackknife import Jackknife
from covadjust.inference.standardized import (
    VARIANCES,
    by_delta_method,
    constant_effect_note,
    contrasts_of,
    standardized_errors,
    standardized_means,
)
from covadjust.inference.uncertainty import Replicates, Uncertainty
from covadjust.models.family import Family
from covadjust.models.fit import Fit
from covadjust.models.nested import check_fit
from covadjust.models.response import Response
from covadjust.models.survival.cox import CoxFit
from covadjust.resampling.bootstrap import BootstrapOptions, wants_bootstrap
from covadjust.resampling.replicates import run_bootstrap
from covadjust.resampling.schemes import Seed
from covadjust.results.origin import reportable
from covadjust.results.result import TIDY, Summary, row_index, rows_note, table_of
from covadjust.study.endpoint import refuse_timing
from covadjust.study.from_design import study_of
from covadjust.study.levels import Level, exposure_levels
from covadjust.study.study import Study, per_row
from covadjust.study.subsets import subgroup_rows
from covadjust.study.terms import name_of
from covadjust.study.variables import rates_note, read_person_time


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StandardizedEffect(Effect):
    """The result of `standardize`. `model` and `family` are those of the outcome model."""

    model: str
    family: str
    constant_effect: bool  # whether the model gives everyone the same effect, on the scale of its link
    conditional: ConditionalOddsRatio | None = None

    @property
    def title(self) -> str:
        """The comparison."""
        return f"Effect of {self.comparison}"

    def tidy(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """Rows RD, RR and OR, as they apply. If `effect` chose the model of a binary outcome, also cOR."""
        if self.conditional is None:
            return super().tidy(alpha, method)
        rows = self.conditional.rows(alpha)
        marginal = np.array(list(self._table(alpha, method).values()))
        columns = dict(zip(TIDY, np.hstack([marginal, np.transpose(list(rows.values()))]), strict=True))
        labels = [quantity.label for quantity in self.contrasts.quantities[len(self.contrasts.levels) :]]
        return table_of(columns, row_index([*labels, *rows], "measure"))

    def summary(self, alpha: float = 0.05, method: str | None = None) -> Summary:
        """`tidy()` with the means and the notes."""
        summary = super().summary(alpha, method)
        return summary if self.conditional is None else replace(summary, notes=(*summary.notes, self.conditional.note))


@dataclass(frozen=True, eq=False)
class _StandardizedStatistic:
    """The statistic of a bootstrap."""

    resampling: Resampling
    population: Floats
    person_time: Floats
    contrasts: Contrasts

    def __call__(self, drawn: Ints) -> Floats:
        counts = self.resampling.counts(drawn)
        fitted = self.resampling.sample.fitted.refit(counts)
        return self.contrasts.values(standardized_means(fitted, self.population * counts, self.person_time))


def event_note(design: Design, response: Response, family: Family) -> str:
    """Which value of a binary outcome is the event."""
    y = response.y
    if response.note or not family.is_binomial or response.trials is not None or not np.all((y == 0) | (y == 1)):
        return response.note
    return f"The event is {design.response_name} = 1, in {int(y[response.weights > 0].sum()):,} rows."


def _offset_note(study: Study, design: Design) -> str:
    """Whether the means are rates."""
    assert study.outcome is not None
    if study.outcome.person_time is not None:
        return rates_note(study.outcome.person_time, study.y)
    if design.offset is not None and study.family.endswith("poisson"):
        return "Means are counts in each row's own offset. For rates, pass person_time."
    return ""


def in_person_time(study: Study, person_time: Any) -> Study:
    """The study with rates as its means."""
    if person_time is None:
        return study
    if not study.family.endswith("poisson"):
        raise InputError(f"person_time needs a Poisson model of the events, and this one is {study.family}.")
    assert study.outcome is not None
    times = per_row(study.table, person_time, "person_time")[study.rows]
    at_risk = read_person_time(name_of(person_time, "person_time"), times)
    return replace(study, outcome=replace(study.outcome, person_time=at_risk))


def _at_doses(
    fit: Fit, study: Study, variance: str, cluster: Any, subgroup: Ints | None, doses: list[float]
) -> Uncertainty:
    levels = exposure_levels(fit.design, study.exposure.name, doses)
    resampling = BootstrapOptions(cluster=cluster if variance == "robust" else None)
    return standardize_fit(fit, study, levels, "all", variance, None, resampling, "", subgroup).uncertainty


def standardize_sample(
    sample: Sample,
    study: Study,
    target: str,
    cov_factor: Floats | None,
    n_boot: int | None,
    resampling: BootstrapOptions,
    model_notes: list[str],
    constant_effect: bool,
    subgroup: Ints | None = None,
) -> StandardizedEffect:
    """With the coefficients' `cov_factor` the errors are the delta method's, and otherwise the jackknife's.

    `subgroup` holds the rows of the data that the target population is confined to.
    """
    check_choice("target", target, ESTIMANDS)
    is_bootstrap = wants_bootstrap(n_boot, resampling)
    if not is_bootstrap and resampling.get("cluster") is not None and cov_factor is not None:
        raise InputError("variance='model' takes the fit's own errors. Leave it out, or pass fit.robust(cluster=...).")
    regression = sample.fitted.regression
    population = target_weights(regression.levels, target, regression.weights if study.lost is None else study.counts)
    contrasts, person_time = contrasts_of(regression), study.person_time[sample.rows]
    if subgroup is not None:
        population = population * np.isin(sample.design.rows, subgroup)[sample.rows]

    uncertainty: Uncertainty
    notes, against_bootstrap = [], ""
    if cov_factor is not None:
        uncertainty = by_delta_method(sample.fitted, population, cov_factor, person_time).for_survey(study.survey)
    else:
        errors = standardized_errors(sample.fitted, population, sample.units, study.exposure.is_dose, None, person_time)
        uncertainty = Jackknife.of(contrasts, errors)
        notes += uncertainty.warnings()
        against_bootstrap = errors.against_bootstrap
    if is_bootstrap:
        plan = sample.plan(n_boot or 0, resampling)
        statistic = _StandardizedStatistic(plan, population, person_time, contrasts)
        replicates = run_bootstrap(statistic, contrasts.names, uncertainty.values, plan.resampler, plan.workers)
        uncertainty = Replicates.of(contrasts, replicates, uncertainty, against_bootstrap)

    design, exposure = sample.design, study.exposure.name
    notes += [
        f"Standardised to {target_words(study, target)}, from the {regression.method} fit.",
        *model_notes,
        _offset_note(study, design),
        *sample.notes(),
        *regression_checks(study, regression.levels, target),
        rows_note(len(design.rows), design.size),
        *design.notes,
        exposed_note(exposure, contrasts.levels),
    ]
    reference, *others = contrasts.levels
    return StandardizedEffect(
        estimator="Standardisation",
        comparison=f"{exposure} = {', '.join(others)} against {reference} on {design.response_name}",
        uncertainty=uncertainty,
        notes=tuple(filter(None, notes)),
        model=regression.method,
        family=regression.family.name,
        constant_effect=constant_effect,
        _outcome=study.outcome,
    )


def standardize_fit(
    fit: Fit,
    study: Study,
    levels: list[Level],
    target: str,
    variance: str,
    n_boot: int | None,
    resampling: BootstrapOptions,
    model_note: str = "",
    subgroup: Ints | None = None,
) -> StandardizedEffect:
    """`standardize`, once the levels are known. `model_note` says why the model is as it is."""
    check_choice("variance", variance, VARIANCES)
    if variance == "model" and fit.design.survey is not None and fit.model != "glm":
        raise InputError(f"variance='model' would ignore the survey's design in a {fit.model} fit. Leave it out.")
    sample = Sample.of(fit, levels, resampling.get("cluster"))
    cov_factor = fit.cov_factor if variance == "model" else None
    constant = constant_effect_note(sample.fitted.regression)
    notes = [f"{model_note} {constant}".strip(), event_note(fit.design, fit.response, fit.family), *fit.notes]
    result = standardize_sample(sample, study, target, cov_factor, n_boot, resampling, notes, bool(constant), subgroup)
    if variance == "model" or result.bootstrap is not None:
        return result
    by_model = partial(standardize_fit, fit, study, levels, target, "model", None, {}, "", subgroup)
    return replace(result, _r_forms={'variance="model"': by_model})


def _standardize_own_fit(
    fit: Fit,
    study: Study,
    levels: list[Level],
    target: str,
    variance: str,
    n_boot: int | None,
    resampling: BootstrapOptions,
    subgroup: Ints | None = None,
) -> StandardizedEffect:
    """With a dose's curve."""
    result = standardize_fit(fit, study, levels, target, variance, n_boot, resampling, "", subgroup)
    if not study.exposure.is_dose or target != "all":
        return result
    at_doses = partial(_at_doses, fit, study, variance, resampling.get("cluster"), subgroup)
    return replace(result, _dose_curve=DoseCurve(study.exposure, at_doses))


@reportable
def standardize(
    fit: Fit | PooledFit,
    exposure: str,
    target: str = "all",
    values: Sequence[Any] | None = None,
    n_boot: int | None = None,
    *,
    horizon: float | None = None,
    by: Any = None,
    person_time: Any = None,
    variance: str = "robust",
    cluster: Any = None,
    seed: Seed = None,
    strata: Any = None,
    indices: Any = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
) -> StandardizedEffect | SurvivalEffect | SubgroupEffect:
    """Marginal risks, RD, RR and OR from the potential outcomes that a fit predicts.

    `exposure` is a column of the data; it may appear in interactions and transforms. Its first level is the
    reference, unless `values` names the levels to compare, the reference first. `target` is "all", "exposed" or
    "unexposed"; rows count by the fit's weights. Greenland (2004); Austin (2010).

    - `variance`: "robust" allows for the sampling of the covariates, unequal spread, overdispersion, weights and a
      small sample, and its limits hold with few events. "model" is the delta method on the fit's own covariance with
      the covariates held fixed, as in R's `marginaleffects::avg_comparisons`.
    - `horizon`, for a Cox fit: the time by which risks are compared, as in R's `riskRegression::ate`, whose errors
      variance="stacked" gives. The result is a `SurvivalEffect`.
    - `person_time`, for a Poisson fit whose offset is its logarithm: the means become rates.
    - `by`: a column or an expression. The one fit's predictions are averaged in each of its subgroups.
    - `cluster`: a column's name or values; by default the clusters of a robust fit. A fit to a survey keeps its
      design, and one to imputed sets is standardised in each.
    - `n_boot`, with the options of `bootstrap`, gives bootstrap limits. Where rows count people, people are drawn.

    >>> import covadjust as ca
    >>> fit = ca.flic("Postoperative.stroke ~ .", ca.load_cabg())
    >>> round(float(ca.standardize(fit, "CT").tidy().loc["RR", "estimate"]), 2)
    3.68
    """
    if isinstance(fit, PooledFit):
        arguments = {name: value for name, value in locals().items() if name != "fit"}
        return fit.each(partial(standardize, **arguments))
    check_fit(fit)
    resampling = BootstrapOptions(
        seed=seed, strata=strata, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )
    estimate: Callable[..., Any]
    if isinstance(fit, CoxFit):
        if person_time is not None:
            raise InputError("person_time needs a Poisson model of the events. A Cox fit takes a horizon instead.")
        estimate = partial(
            standardize_cox, fit, exposure, values, horizon, Choices(target, variance, n_boot, resampling)
        )
    else:
        refuse_timing(horizon=horizon)
        levels = exposure_levels(fit.design, exposure, values)
        study = study_of(fit.design, exposure, levels, fit.response.y, fit.family.name)
        study = in_person_time(study, person_time)
        estimate = partial(_standardize_own_fit, fit, study, levels, target, variance, n_boot, resampling)
    if by is None:
        return estimate()
    groups = subgroup_rows(fit.design.source, by)
    results = {label: labelled(label, partial(estimate, subgroup=rows)) for label, rows in groups.items()}
    notes = ["The effect can differ between the subgroups only as far as the one fit lets it."]
    return SubgroupEffect.of(results, True, notes + unassigned_notes(groups, fit.design.size))
