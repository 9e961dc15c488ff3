"""What selection does to an effect and its interval: Table 1 of Luijken et al. (2022)."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.effects.sample import Resampling, Sample
from covadjust.effects.selected_models import MODELS, under_each_model
from covadjust.effects.standardization import event_note
from covadjust.effects.survival.selection import CoxStatistic
from covadjust.effects.survival.standardization import Choices, Question, refuse_people, standardize_cox, units_of
from covadjust.effects.targets import regression_checks
from covadjust.errors import InputError, check_choice, listed
from covadjust.formula.design import Design
from covadjust.inference.jackknife import Jackknife, MeanErrors
from covadjust.inference.standardized import constant_effect_note, contrasts_of, standardized_errors, standardized_means
from covadjust.inference.uncertainty import Uncertainty
from covadjust.kernels.survival.paths import EVENT
from covadjust.models.estimation import Estimate, estimate
from covadjust.models.fit import Fit
from covadjust.models.nested import check_fit
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.models.survival.cox import CoxFit
from covadjust.plots import distributions, dots, intervals
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.resampling.bootstrap import BootstrapOptions, plan_bootstrap
from covadjust.resampling.replicates import Bootstrap, run_bootstrap
from covadjust.resampling.schemes import PER_REPLICATE, Seed
from covadjust.results.origin import reportable
from covadjust.results.result import Result, Summary, rows_note
from covadjust.stepwise.paths import Procedure, full_candidate
from covadjust.stepwise.selection import Names, Selection, describe, make_procedure, select
from covadjust.study.endpoint import Endpoint, refuse_timing
from covadjust.study.from_design import study_of
from covadjust.study.levels import constant_contrast, exposure_levels, exposure_terms

_PROFILED = ("cOR", "cHR")  # the conditional effects that differ from the marginal ones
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


@dataclass(frozen=True, eq=False, repr=False)
class SelectionBootstrap(Result):
    """An effect under the full and the selected model, with selection repeated in each replicate."""

    selection: Selection
    bootstrap: Bootstrap
    estimands: dict[str, bool]  # whether each is a ratio, and so a logarithm in `bootstrap`
    title: str
    notes: tuple[str, ...]
    _coefficient: tuple[str, str, float] | None  # the conditional estimand, if one coefficient times a number is it
    _fixed: dict[str, Uncertainty]  # of the marginal effects under the "full" and the "refitted" model
    _against_bootstrap: str
    _has_clusters: bool

    def _profile_limits(self, estimand: str, model: str, alpha: float) -> Floats | None:
        """If the estimand is a multiple of one coefficient."""
        if self._coefficient is None or self._coefficient[0] != estimand:
            return None
        _, name, multiplier = self._coefficient
        fit = self.selection.full if model == "full" else self.selection.fit
        limits = np.sort(
            fit.conf_int(alpha, "profile" if isinstance(fit, CoxFit) else None, name).to_numpy()[0] * multiplier
        )
        with np.errstate(over="ignore"):
            return np.exp(limits) if self.estimands[estimand] else limits

    def _fixed_model_limits(self, estimand: str, model: str, alpha: float) -> tuple[Floats | None, str]:
        """That need no bootstrap, and their kind. With an identity or log link, conditional and marginal agree."""
        if estimand in _PROFILED:
            return None if self._has_clusters else self._profile_limits(estimand, model, alpha), "profile"
        measures = [quantity.measure for quantity in self._fixed[model].contrasts.quantities]
        if estimand[1:] not in measures:
            return None, "jackknife"
        position = measures.index(estimand[1:])
        return self._fixed[model].limits(range(position, position + 1), alpha, None)[0], "jackknife"

    def _limits(self, estimand: str, model: str, alpha: float, method: str | None) -> tuple[Floats, str, bool]:
        """With their kind, and whether they would hold had the model been chosen beforehand or each time anew."""
        if method is not None and model != "selected":  # as in the paper
            profile = self._profile_limits(estimand, model, alpha)
            if profile is not None:
                return profile, "profile", True
        if method is None and (self._against_bootstrap or (estimand in _PROFILED and model != "selected")):
            fixed = ("full", "refitted") if model == "selected" else (model,)
            found = [self._fixed_model_limits(estimand, name, alpha) for name in fixed]
            if ends := [limits for limits, _ in found if limits is not None]:
                return np.array([np.min(ends), np.max(ends)]), found[0][1], True
        position = self.bootstrap.names.index(f"{estimand} {model}")
        (limits,) = self.bootstrap.limits(alpha, method or "percentile", [position], self.estimands[estimand])
        return limits, "bootstrap", not self._against_bootstrap

    def _row(self, estimand: str, model: str, alpha: float, method: str | None) -> list[Any]:
        value = self.bootstrap.estimates[self.bootstrap.names.index(f"{estimand} {model}")]
        limits, kind, holds = self._limits(estimand, model, alpha, method)
        if model == "refitted":
            kind += ", selection ignored"
        elif model == "selected":
            kind += ", selection repeated" if kind == "bootstrap" else ", over both models"
        return [np.exp(value) if self.estimands[estimand] else value, *limits, kind, holds and model != "refitted"]

    def tidy(self, alpha: float = 0.05, method: str | None = None, invalid: bool = False) -> pd.DataFrame:
        """Each estimand under the full and the selected model, with valid limits.

        They are the bootstrap's percentiles, but for the full model's cOR. With few events, rows or clusters they are
        the jackknife's, and the selected model's then span its own and the full model's. A `method` always asks for the
        bootstrap. With "percentile" and `invalid=True`, which adds limits that ignore selection, this is Table 1.
        """
        labels = {"full": "full", "refitted": "selected (invalid)", "selected": "selected"}
        rows = {
            f"{estimand} {label}": self._row(estimand, model, alpha, method)
            for estimand in self.estimands
            for model, label in labels.items()
            if invalid or model != "refitted"
        }
        return pd.DataFrame(
            list(rows.values()), pd.Index(rows, name="estimand"), ["estimate", "lower", "upper", "interval", "valid"]
        )

    def conf_int(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """The limits `lower` and `upper` of `tidy()`."""
        return self.tidy(alpha, method)[["lower", "upper"]]

    @property
    def stability(self) -> pd.DataFrame:
        """Relative conditional bias and root mean squared difference ratio (Heinze et al. 2018), ratios as logs."""
        rows = {}
        for estimand in self.estimands:
            j = self.bootstrap.names.index(f"{estimand} full")
            value, full, selected = self.bootstrap.estimates[j], *self.bootstrap.good[:, j : j + 2].T
            with np.errstate(all="ignore"):
                rows[estimand] = (
                    selected.mean() / value - 1,
                    np.sqrt(np.mean((selected - value) ** 2)) / full.std(ddof=1),
                )
        return pd.DataFrame(list(rows.values()), pd.Index(rows, name="estimand"), ["RCB", "RMSDR"])

    @property
    def _flags(self) -> Floats:
        return self.bootstrap.good[:, len(MODELS) * len(self.estimands) :]

    @property
    def inclusion(self) -> pd.DataFrame:
        """The share of replicates that select each term, and whether the data do."""
        terms = pd.Index(self.selection.full.design.term_columns, name="term")
        return pd.DataFrame(
            {"frequency": self._flags.mean(axis=0), "selected": terms.isin(self.selection.selected)}, terms
        )

    @property
    def models(self) -> pd.DataFrame:
        """The selected sets of terms, most frequent first."""
        terms = np.array(list(self.selection.full.design.term_columns))
        counts = Counter(tuple(terms[flags > 0].tolist()) for flags in self._flags).most_common()
        rows = [
            (model, count, count / len(self._flags), list(model) == self.selection.selected) for model, count in counts
        ]
        return pd.DataFrame(rows, columns=["terms", "count", "frequency", "selected"])

    def summary(self, alpha: float = 0.05, method: str | None = None, invalid: bool = False) -> Summary:
        """`tidy()` with the stability measures."""
        full, models = self.selection.full, self.models
        notes = [
            f"{describe(self.selection.procedure)} Left out: {', '.join(self.selection.removed) or 'nothing'}.",
            *(f"{name}: RCB {rcb:+.1%}, RMSDR {rmsdr:.3f}." for name, (rcb, rmsdr) in self.stability.iterrows()),
            f"The replicates chose {len(models):,} different models, "
            f"and this one {models['count'][models['selected']].sum():,} times.",
            f"Limits are {100 * (1 - alpha):g}%. " + " ".join(self.bootstrap.notes()),
        ]
        if self._against_bootstrap:
            notes.append(f"The bootstrap's limits do not hold here, since {self._against_bootstrap}.")
        notes += [*self.notes, rows_note(len(full.design.rows), full.design.size), *full.design.notes]
        table = self.tidy(alpha, method, invalid).drop(columns="valid")
        return Summary(
            self.title,
            table,
            tuple(
                dict.fromkeys(filter(None, (*notes, event_note(full.design, full.response, full.family), *full.notes)))
            ),
        )

    def plot(
        self, alpha: float = 0.05, method: str | None = None, invalid: bool = False, ax: Axes | None = None
    ) -> Axes:
        """A forest plot of `tidy()`."""
        table, ratios = self.tidy(alpha, method, invalid), all(self.estimands.values())
        return intervals.forest(table, self.title, intervals.with_level("Estimate", alpha), ratios, ax=ax)

    def plot_inclusion(self, top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """How often the replicates select each term, for the `top` most frequent; None shows all."""
        frequency, selected = self.inclusion["frequency"], self.inclusion["selected"]
        table = pd.DataFrame({"selected on the data": frequency.where(selected), "left out": frequency.mask(selected)})
        return dots.shares(table, "Selection frequencies", "Share of replicates that select the term", top, ax)

    def plot_bootstrap(self, estimand: str | None = None, ax: Axes | None = None) -> Axes:
        """An estimand's replicates under the full model and with selection repeated; by default the marginal one's."""
        estimand = list(self.estimands)[-1] if estimand is None else estimand
        check_choice("estimand", estimand, self.estimands)
        full, runs = self.bootstrap.names.index(f"{estimand} full"), self.bootstrap
        draws = {"full model": runs.good[:, full], "selection repeated": runs.good[:, full + 1]}
        marks = {"full estimate": runs.estimates[full], "selected estimate": runs.estimates[full + 1]}
        return distributions.histograms(draws, self.title, estimand, marks, self.estimands[estimand], ax=ax)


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
