"""What selection does to an effect and its interval: Table 1 of Luijken et al. (2022)."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.effects.sample import Resampling, Sample
from covadjust.effects.selected_models import MODELS, under_each_model
from covadjust.effects.selection_result import SelectionBootstrap
from covadjust.effects.survival.selection import CoxStatistic
from covadjust.effects.survival.standardization import Choices, Question, refuse_people, standardize_cox, units_of
from covadjust.effects.targets import regression_checks
from covadjust.errors import InputError, check_choice, listed
from covadjust.formula.design import Design
from covadjust.inference.jackknife import Jackknife, MeanErrors
from covadjust.inference.standardized import constant_effect_note, contrasts_of, standardized_errors, standardized_means
from covadjust.kernels.survival.paths import EVENT
from covadjust.models.estimation import Estimate, estimate
from covadjust.models.fit import Fit
from covadjust.models.nested import check_fit
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.models.survival.cox import CoxFit
from covadjust.resampling.bootstrap import BootstrapOptions, plan_bootstrap
from covadjust.resampling.replicates import run_bootstrap
from covadjust.resampling.schemes import PER_REPLICATE, Seed
from covadjust.results.origin import reportable
from covadjust.stepwise.paths import Procedure, full_candidate
from covadjust.stepwise.selection import Names, make_procedure, select
from covadjust.study.endpoint import Endpoint, refuse_timing
from covadjust.study.from_design import study_of
from covadjust.study.levels import constant_contrast, exposure_levels, exposure_terms

_CONDITIONAL = {"logit": "cOR", "log": "cRR", "identity": "cRD"}


class _ByOutcome:
    """The default `strata`, which no column's name can be mistaken for."""

    def __repr__(self) -> str:
        return "BY_OUTCOME"


BY_OUTCOME = _ByOutcome()


@dataclass(frozen=True, eq=False)
class _Statistic:
    """The estimands under the three models, then a flag for each term that was selected."""

    resampling: Resampling
    procedure: Procedure
    chosen: list[int]  # the columns selected on the data
    contrast: Floats | None  # gives the conditional effect, where one number does
    is_ratio: bool

    @property
    def regression(self) -> Regression:
        """The full model."""
        return self.resampling.sample.fitted.regression

    def _effects(self, population: Floats, solution: Estimate, columns: list[int]) -> list[float]:
        is_full = len(columns) == self.regression.matrix.shape[1]
        fitted = FittedRegression(self.regression, solution, None if is_full else columns)
        reference, exposed = standardized_means(fitted, population)
        marginal = float(np.log(exposed / reference) if self.is_ratio else exposed - reference)
        return [marginal] if self.contrast is None else [float(self.contrast @ fitted.coefficients), marginal]

    def values(self, full: Estimate, selected: list[int], population: Floats) -> Floats:
        """From the full model's fit and the columns selected with it."""
        design = self.resampling.sample.design
        return under_each_model(partial(self._effects, population), design, full, selected, self.chosen)

    def __call__(self, drawn: Ints) -> Floats:
        sample, regression = self.resampling.sample, self.regression
        original, weights = sample.fitted.solution, regression.weights * self.resampling.counts(drawn)
        base = original.base.likelihood
        # Where rows are resampled, a dispersion counts each repeat of a row.
        likelihood = base.resampled(drawn) if sample.units.people is None else base.reweighted(weights)
        can_start_warm = likelihood.full_rank and not original.base.separation
        full = estimate(original.model, likelihood, original.base.beta if can_start_warm else None)
        _, selected = self.procedure.run(full_candidate(sample.design, full))
        return self.values(full, selected, weights)


def _coefficient(estimand: str, design: Design, contrast: Floats | None) -> tuple[str, str, float] | None:
    if contrast is None or np.count_nonzero(contrast) != 1:
        return None
    (column,) = np.flatnonzero(contrast)
    return estimand, design.names[column], float(contrast[column])


def _names(estimands: dict[str, bool], design: Design) -> list[str]:
    names = [f"{estimand} {model}" for estimand in estimands for model in MODELS]
    return names + [f"in {term}" for term in design.term_columns]


def _title(design: Design, exposure: str, labels: Sequence[str]) -> str:
    """It refuses more than two levels."""
    if len(labels) != 2:
        raise InputError(f"'{exposure}' has {len(labels)} levels. Name two to compare, as in values={labels[:2]}.")
    comparison = f"{exposure} = {labels[1]} against {labels[0]} on {design.response_name}"
    return f"Effect of {comparison}, before and after selection"


def _of_cox(
    fit: CoxFit,
    exposure: str,
    values: Sequence[Any] | None,
    horizon: float | None,
    keeping: Callable[[list[str]], Procedure],
    n_boot: int,
    resampling: BootstrapOptions,
) -> SelectionBootstrap:
    """`keeping` gives the procedure that keeps some terms."""
    design, died = fit.design, fit.events.died
    question = Question.of(design, exposure, values, died)
    title = _title(design, exposure, tuple(level.label for level in question.levels))
    models = question.models_of(fit)
    contrast = models[EVENT].hazard_contrast()
    endpoint = None if horizon is None and contrast is not None else Endpoint.of(fit.follow_up, fit.cause, horizon)
    procedure = keeping(exposure_terms(design, exposure) if len(question.levels[0].columns) else [])
    units, resampling = units_of(fit, resampling)
    refuse_people(units)
    plan = plan_bootstrap(design.source, design.rows, n_boot, resampling, (~died).astype(np.int64))
    selection = select(fit, procedure)

    estimands = {} if contrast is None else {"cHR": True}
    fixed = {}
    if endpoint is not None:
        estimands["mRR"] = True
        request = Choices("all", "robust", None, {"cluster": resampling.get("cluster")})
        assert isinstance(selection.fit, CoxFit)
        full = standardize_cox(fit, exposure, values, horizon, request)
        with warnings.catch_warnings(action="ignore"):  # the full model has given them
            refitted = standardize_cox(selection.fit, exposure, values, horizon, request)
        fixed = {"full": full.uncertainty, "refitted": refitted.uncertainty}
        notes = (f"mRR is the ratio of the risks by time {endpoint.horizon:g}.", *full.notes)
    else:
        notes = tuple(regression_checks(question.study, question.levels))
    statistic = CoxStatistic(fit, models, endpoint, procedure, design.columns_of(selection.selected), contrast)
    estimates = statistic.values(fit.solution, statistic.chosen, np.arange(len(died)))
    replicates = run_bootstrap(statistic, _names(estimands, design), estimates, *plan)

    weights, events = [fit.events.w] * 2, died if endpoint is None else endpoint.has_event
    sizes = MeanErrors.of(np.zeros(2), weights, weights, list(question.arms.values()), units, events * 1.0, "poisson")
    coefficient, has_clusters = _coefficient("cHR", design, contrast), units.clusters is not None
    return SelectionBootstrap(
        selection, replicates, estimands, title, notes, coefficient, fixed, sizes.against_bootstrap, has_clusters
    )


@reportable
def bootstrap_selection(
    fit: Fit,
    exposure: str,
    alpha: float = 0.157,
    n_boot: int = 500,
    *,
    keep: Names = None,
    criterion: str = "p",
    tau: float | None = None,
    passive: Names = None,
    direction: str = "backward",
    values: Sequence[Any] | None = None,
    horizon: float | None = None,
    seed: Seed = PER_REPLICATE,
    strata: Any = BY_OUTCOME,
    cluster: Any = None,
    indices: Any = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
) -> SelectionBootstrap:
    """Estimate an effect under the full model `fit` and after selection, repeating selection in each replicate.

    For a logistic model the estimands are the conditional odds ratio (cOR; not if the exposure interacts) and the
    marginal risk ratio (mRR). Every term that holds the exposure is kept. Selection is as in `backward` or
    `forward`, `values` as in `standardize`, and the options as in `bootstrap`. The defaults are those of Luijken
    et al. (2022): seed="per-replicate", and events and non-events drawn apart (`strata=None` turns that off).
    For a Cox model they are the conditional hazard ratio (cHR) and, with a `horizon`, the ratio of the risks by then.

    >>> import covadjust as ca
    >>> fit = ca.flic("Postoperative.stroke ~ .", ca.load_cabg())
    >>> result = ca.bootstrap_selection(fit, "CT", n_boot=20)
    >>> result.tidy()["estimate"].round(2).to_dict()
    {'cOR full': 4.48, 'cOR selected': 3.83, 'mRR full': 3.68, 'mRR selected': 3.24}
    """
    check_fit(fit)
    check_choice("direction", direction, ["backward"] if tau is not None else ["backward", "forward"])
    if fit.selected:
        raise InputError("This fit was already selected, so the bootstrap would miss that. Pass the full model.")
    resampling = BootstrapOptions(
        seed=seed, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )
    if not isinstance(strata, _ByOutcome):
        resampling["strata"] = strata

    def keeping(terms: list[str]) -> Procedure:
        kept = [*terms, *listed(keep or ())]
        return make_procedure(fit, kept, alpha, criterion, None, tau, passive, direction == "forward")

    if isinstance(fit, CoxFit):
        return _of_cox(fit, exposure, values, horizon, keeping, n_boot, resampling)
    refuse_timing(horizon=horizon)
    design = fit.design
    levels = exposure_levels(design, exposure, values)
    sample = Sample.of(fit, levels, cluster)
    regression = sample.fitted.regression
    contrasts = contrasts_of(regression)
    title = _title(design, exposure, contrasts.levels)
    procedure = keeping(exposure_terms(design, exposure))
    is_binary = fit.family.is_binomial and not np.any(regression.y % 1)
    events_first = (regression.y == 0).astype(np.int64) if is_binary else None
    plan = sample.plan(n_boot, resampling, events_first)

    selection = select(fit, procedure)
    chosen = design.columns_of(selection.selected)
    conditional = _CONDITIONAL.get(fit.family.link, "")
    contrast = constant_contrast(levels[0], levels[1], len(design.names)) if conditional else None
    estimands = {} if contrast is None else {conditional: fit.family.link != "identity"}
    is_ratio = "RR" in contrasts.measures
    estimands["mRR" if is_ratio else "mRD"] = is_ratio

    statistic = _Statistic(plan, procedure, chosen, contrast, is_ratio)
    estimates = statistic.values(sample.fitted.solution, chosen, regression.weights)
    replicates = run_bootstrap(statistic, _names(estimands, design), estimates, plan.resampler, plan.workers)

    study = study_of(design, exposure, levels, fit.response.y, fit.family.name)
    refitted = Sample.of(selection.fit, exposure_levels(selection.fit.design, exposure, values), cluster)
    refitted = replace(refitted, units=sample.units)
    jackknives: dict[str, Any] = {}
    for name, own in (("full", sample), ("refitted", refitted)):
        errors = standardized_errors(own.fitted, regression.weights, own.units, study.exposure.is_dose)
        jackknives[name] = Jackknife.of(contrasts, errors)
    notes = (constant_effect_note(regression), *sample.notes(), *regression_checks(study, levels))
    sizes, coefficient = jackknives["full"].of_means, _coefficient(conditional, design, contrast)
    has_clusters = sizes.clusters is not None
    return SelectionBootstrap(
        selection, replicates, estimands, title, notes, coefficient, jackknives, sizes.against_bootstrap, has_clusters
    )
