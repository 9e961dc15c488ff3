"""What `ipw`, `aipw` and `tmle` share: the study, the weights and their checks, the uncertainty and the result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Protocol

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.diagnostics.checks import study_checks, weight_checks
from covadjust.diagnostics.differences import Balance, balance_table
from covadjust.diagnostics.overlap import arm_sizes, weight_note, weight_table
from covadjust.effects.arm_means import FIXED_TARGET, Arm, ArmMean, WeightedEstimator
from covadjust.errors import InputError, SeparationWarning, check_choice, warn
from covadjust.formula.table import Table
from covadjust.inference.contrasts import Contrasts, measures_of
from covadjust.inference.effect import Effect
from covadjust.inference.jackknife import Jackknife, MeanErrors
from covadjust.inference.uncertainty import SOURCES, Replicates, Uncertainty, Wald
from covadjust.models.by_arm import ArmRegressions
from covadjust.models.learners import NAMED_LEARNERS, Folds, LearnedOutcome, is_learner
from covadjust.models.outcome import FittedModel, Model, Regression
from covadjust.plots import distributions
from covadjust.plots.canvas import Axes
from covadjust.resampling.bootstrap import BootstrapOptions, plan_if_asked
from covadjust.resampling.replicates import run_bootstrap
from covadjust.resampling.schemes import Resampler
from covadjust.study.estimands import check_estimand
from covadjust.study.study import Study, build_study
from covadjust.study.terms import Covariates, split_person_time
from covadjust.study.units import Units
from covadjust.weighting.choice import choose_weighter, given_scores
from covadjust.weighting.entropy import EntropyWeighter
from covadjust.weighting.scores import AveragedScores
from covadjust.weighting.weights import PropensityWeighter, Weighter, Weights

_SOURCES = SOURCES | {FIXED_TARGET: "stacked estimating equations with the target's means taken as known"}
_BAC_REPLICATES = 500


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeightedEffect(Effect):
    """An effect that rests on weights."""

    study: Study
    estimand: str
    _scores: Floats | None  # as `Weights.probabilities` gives them
    _weights: Floats

    @property
    def has_scores(self) -> bool:
        """Entropy balancing and a dose have none."""
        return self._scores is not None

    def _probabilities(self) -> Floats:
        if self._scores is None:
            raise InputError("These weights come from no propensity scores. See weights, overlap and plot_weights.")
        return self._scores

    @property
    def scores(self) -> pd.Series | pd.DataFrame:
        """Each row's propensity score, or with more levels a column for each. Of Bayesian scores, their mean."""
        scores = self._probabilities()
        if scores.ndim == 1:
            return pd.Series(scores, self.study.index, name="score", copy=True)
        return pd.DataFrame(scores.T, self.study.index, list(self.study.exposure.levels), copy=True)

    @property
    def weights(self) -> pd.Series:
        """Each row's weight; zero if it was trimmed or unmatched, or has no outcome. It includes a survey's weight."""
        return pd.Series(self._weights, self.study.index, name="weight", copy=True)

    @property
    def overlap(self) -> pd.DataFrame:
        """By arm: `n`, the effective sample size `ess`, the largest weight's share, and the range of any scores."""
        return weight_table(self.study.exposure, self._weights, self._scores)

    def balance(self) -> Balance:
        """The covariates' balance under these weights."""
        return balance_table(self.study, self._weights, self.estimand)

    def plot_overlap(self, ax: Axes | None = None) -> Axes:
        """Histograms of each arm's scores; for two arms mirrored, before and after weighting."""
        exposure, scores = self.study.exposure, self._probabilities()
        if scores.ndim > 1:
            return distributions.level_overlap(scores, exposure.values, exposure.labels[: exposure.named], ax)
        return distributions.overlap(scores, exposure.values, self._weights, exposure.labels, ax)

    def plot_weights(self, ax: Axes | None = None) -> Axes:
        """Histograms of each arm's weights."""
        exposure = self.study.exposure
        title = weight_note(arm_sizes(exposure, self._weights))
        if exposure.is_dose:
            return distributions.weight_histograms(self._weights, np.zeros(len(self._weights)), ["all rows"], title, ax)
        arms = exposure.labels[: exposure.named]
        return distributions.weight_histograms(self._weights, exposure.values, arms, title, ax)


class Means(Protocol):
    """What an estimator has solved for: an `ArmSolution`, or its like for a dose."""

    @property
    def weights(self) -> Weights: ...

    @property
    def fitted(self) -> FittedModel | None: ...

    @property
    def means(self) -> Floats: ...

    def has_arm_on_bound(self, family: str) -> bool: ...

    def influence(self, variance: str) -> Floats: ...

    def mean_errors(self, units: Units, study: Study) -> MeanErrors: ...


class MeansEstimator(Protocol):
    """A `WeightedEstimator`, or its like for a dose."""

    @property
    def weighter(self) -> Weighter: ...

    def solve(self, counts: Floats) -> Means: ...


@dataclass(frozen=True, eq=False)
class _WeightedStatistic:
    """The statistic of a bootstrap."""

    estimator: MeansEstimator
    contrasts: Contrasts
    resampler: Resampler
    counts: Floats

    def __call__(self, rows: Ints) -> Floats:
        counts = self.counts * self.resampler.counts(rows, len(self.counts))
        return self.contrasts.values(self.estimator.solve(counts).means)


def weighted_study(
    data: Any,
    outcome: str | None,
    exposure: str,
    covariates: Any,
    propensity: Any,
    values: Sequence[Any] | None = None,
    family: str | None = None,
    person_time: Any = None,
    outcome_covariates: Covariates | None = None,
    missing: str = "drop",
) -> Study:
    """Without the rows that lack a given score, and with any levels that `values` names as those compared."""
    table = Table(data)
    covariates, person_time = split_person_time(table, covariates, person_time, outcome, exposure)
    given = given_scores(table, propensity)
    study = build_study(
        table, outcome, exposure, covariates, family, outcome_covariates, given, missing == "weight", person_time
    )
    return study.comparing(values)


def weight_notes(study: Study, weighter: Weighter, weights: Weights) -> list[str]:
    """Where some weights come from, how much of the sample they use, and the checks of overlap and balance."""
    own = weighter.notes(weights)
    observed = weights.observed(study.exposure)
    checks = weight_checks(study, observed, weights.probabilities, weighter.estimand)
    return [*own, weight_note(arm_sizes(study.exposure, observed)), *checks]


def contrasts_with_notes(
    study: Study, levels: tuple[str, ...], means: Floats, is_on_bound: bool
) -> tuple[Contrasts, list[str]]:
    """There are no ratios if an arm's outcomes all lie on a bound, or a mean lies beyond one."""
    contrasts = Contrasts(levels, measures_of(study.family))
    if study.family == "gaussian" or (not is_on_bound and np.isfinite(contrasts.values(means)).all()):
        return contrasts, []
    note = warn("A mean is at or beyond a bound of the outcome, so ratios are undefined and left out.")
    return Contrasts(levels, ("RD",)), [note]


def uncertainty_of(solution: Means, contrasts: Contrasts, study: Study, variance: str, cluster: Any) -> Uncertainty:
    """By the jackknife, or by one of the sandwiches."""
    check_choice("variance", variance, _SOURCES)
    units = Units.of_rows(study.table, study.rows, cluster)
    if variance == "robust":
        return Jackknife.of(contrasts, solution.mean_errors(units, study))
    influence, source = solution.influence(variance), _SOURCES[variance]
    if units.survey is None:
        clusters = study.table.groups(cluster, "cluster", study.rows)
        return Wald.from_influence(contrasts, solution.means, influence, clusters, source)
    if variance == "plain":  # the design has its own factor in place of n / (n - 1)
        influence = influence * np.sqrt(1 - 1 / np.count_nonzero(solution.weights.counts))
    deviations = units.survey.deviations(influence)
    wald = Wald.by_delta_method(contrasts, solution.means, deviations, f"{source}, under the survey's design")
    return wald.for_survey(units.survey)


def estimate_effect(
    name: str,
    study: Study,
    estimator: MeansEstimator,
    levels: tuple[str, ...],
    variance: str,
    n_boot: int | None,
    resampling: BootstrapOptions,
    model_notes: list[str],
) -> WeightedEffect:
    """Solve for the means at some levels, check the weights, and find the uncertainty that was asked for."""
    plan = plan_if_asked(study.table, study.rows, n_boot, resampling)
    solution = estimator.solve(study.counts)

    notes = [*weight_notes(study, estimator.weighter, solution.weights), *model_notes]
    if solution.fitted is not None and solution.fitted.separated_rows:
        note = f"Separation: the outcome model predicts {solution.fitted.separated_rows:,} rows exactly."
        notes.append(warn(note, SeparationWarning))
    is_on_bound = solution.has_arm_on_bound(study.family)
    contrasts, ratio_notes = contrasts_with_notes(study, levels, solution.means, is_on_bound)

    uncertainty = uncertainty_of(solution, contrasts, study, variance, resampling.get("cluster"))
    against_bootstrap = ""
    if isinstance(uncertainty, Jackknife):
        notes += uncertainty.warnings()
        against_bootstrap = uncertainty.of_means.against_bootstrap
    if plan is not None:
        statistic = _WeightedStatistic(estimator, contrasts, plan[0], study.counts)
        replicates = run_bootstrap(statistic, contrasts.names, uncertainty.values, *plan)
        uncertainty = Replicates.of(contrasts, replicates, uncertainty, against_bootstrap)

    estimand = estimator.weighter.estimand
    return WeightedEffect(
        estimator=f"{name} ({estimand})",
        comparison=study.comparison,
        uncertainty=uncertainty,
        notes=(*notes, *ratio_notes, *study_checks(study), *study.notes()),
        study=study,
        estimand=estimand,
        _outcome=study.outcome,
        _scores=solution.weights.probabilities,
        _weights=solution.weights.observed(study.exposure),
    )


def replicates_needed(weighter: Weighter, variance: str, n_boot: int | None) -> int | None:
    """An average of models has no estimating equations, so by default it gets a bootstrap."""
    is_averaged = isinstance(weighter, PropensityWeighter) and isinstance(weighter.model, AveragedScores)
    return _BAC_REPLICATES if n_boot is None and variance != "plain" and is_averaged else n_boot


def r_variances(weighter: Weighter) -> tuple[str, ...]:
    """Those that R's packages give for such weights."""
    return ("stacked", "plain", FIXED_TARGET) if isinstance(weighter, EntropyWeighter) else ("stacked", "plain")


def weighted_effect(
    name: str,
    study: Study,
    arm_mean: Callable[[Arm], ArmMean],
    model: Model | None,
    weighter: Weighter,
    variance: str = "robust",
    n_boot: int | None = None,
    resampling: BootstrapOptions | None = None,
    r_arm_means: Mapping[str, Callable[[Arm], ArmMean]] | None = None,
) -> WeightedEffect:
    """For an exposure with levels. `r_arm_means` are R's forms of `arm_mean`, by the options that give them."""
    resampling = resampling or BootstrapOptions()
    n_boot = replicates_needed(weighter, variance, n_boot)
    estimator = WeightedEstimator(study, weighter, model, arm_mean)
    notes = [model.note] if isinstance(model, LearnedOutcome) else []
    result = estimate_effect(name, study, estimator, study.exposure.compared, variance, n_boot, resampling, notes)
    if result.bootstrap is not None:
        return result

    r_forms = {}
    for (options, r_mean), kind in product((r_arm_means or {"": arm_mean}).items(), r_variances(weighter)):
        arguments = name, study, r_mean, model, weighter, kind, None, resampling
        r_forms[f'{options}variance="{kind}"'] = partial(weighted_effect, *arguments)
    return replace(result, _r_forms=r_forms)


def doubly_robust_models(
    study: Study,
    estimand: str,
    propensity: Any,
    outcome_model: Any,
    by_arm: bool,
    trim: Any,
    truncate: Any,
    folds: Any,
    resampling: BootstrapOptions,
) -> tuple[Model, Weighter]:
    """The outcome's model and the weighter. If both are learners, they share their folds."""
    estimand, seed = check_estimand(estimand, ("ATE", "ATT", "ATC")), resampling.get("seed")
    split = None
    if is_learner(propensity) or is_learner(outcome_model):
        split = Folds.of(study, folds, resampling.get("cluster"), seed)
    weighter = choose_weighter(study, propensity, estimand, trim, truncate, seed, split)
    if split is not None and is_learner(outcome_model):
        return LearnedOutcome.of(study, outcome_model, split, by_arm), weighter
    check_choice("Unless it is a scikit-learn estimator, outcome_model", outcome_model, ("glm", *NAMED_LEARNERS))
    if by_arm:
        return ArmRegressions.of_study(study), weighter
    return Regression.of_study(study, study.outcome_design.columns), weighter
