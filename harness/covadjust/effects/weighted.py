"""What `ipw`, `aipw` and `tmle` share: weights, a mean for each level, and the stacked estimating equations.

With t marking the target population, w a level's weights and m its outcome predictions, each estimates the level's
mean as sum(t m + w (y - m)) / sum(t). IPW takes the constant m that makes the second term vanish; TMLE shifts the
outcome model's m until it does; AIPW takes m as it is.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.diagnostics.checks import study_checks, weight_checks
from covadjust.diagnostics.differences import Balance, balance_table
from covadjust.diagnostics.overlap import arm_sizes, weight_note, weight_table
from covadjust.errors import InputError, SeparationWarning, check_choice, warn
from covadjust.formula.table import Table
from covadjust.inference.contrasts import Contrasts, measures_of
from covadjust.inference.effect import Effect
from covadjust.inference.jackknife import Jackknife, MeanErrors, bounded_family
from covadjust.inference.uncertainty import Replicates, Uncertainty, Wald
from covadjust.models.outcome import FittedModel, Model
from covadjust.plots import distributions
from covadjust.plots.canvas import Axes
from covadjust.resampling.bootstrap import BootstrapOptions, plan_if_asked
from covadjust.resampling.replicates import run_bootstrap
from covadjust.study.study import Study, build_study, per_row
from covadjust.study.terms import Covariates
from covadjust.study.units import Units
from covadjust.weighting.scores import AveragedScores, GivenScores, LogisticScores, ScoreModel
from covadjust.weighting.weights import PropensityWeighter, PropensityWeights, Weighter, Weights, check_bounds

SCORE_MODELS = ("glm", "firth", "bac")
_VARIANCES = {
    "robust": "the jackknife",
    "stacked": "stacked estimating equations",
    "plain": "the influence function with the models taken as known",
}
_BAC_REPLICATES = 500


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeightedEffect(Effect):
    """An effect that rests on propensity scores."""

    study: Study
    estimand: str
    _scores: Floats
    _weights: Floats

    @property
    def scores(self) -> pd.Series:
        """Each row's propensity score; of Bayesian scores, the posterior mean."""
        return pd.Series(self._scores, self.study.index, name="score", copy=True)

    @property
    def weights(self) -> pd.Series:
        """Each row's weight at that score; zero if it was trimmed."""
        return pd.Series(self._weights, self.study.index, name="weight", copy=True)

    @property
    def overlap(self) -> pd.DataFrame:
        """By arm: `n`, the effective sample size `ess`, the largest weight's share, and the range of the scores."""
        return weight_table(self.study.exposure.values, self._weights, self._scores)

    def balance(self) -> Balance:
        """The covariates' balance under these weights."""
        return balance_table(self.study, self._weights, self.estimand)

    def plot_overlap(self, ax: Axes | None = None) -> Axes:
        """Mirrored histograms of each arm's scores, before and after weighting."""
        exposure = self.study.exposure
        return distributions.overlap(self._scores, exposure.values, self._weights, exposure.labels, ax)

    def plot_weights(self, ax: Axes | None = None) -> Axes:
        """Histograms of each arm's weights."""
        exposure = self.study.exposure
        title = weight_note(arm_sizes(exposure.values, self._weights))
        return distributions.weight_histograms(self._weights, exposure.values, exposure.labels, title, ax)


class Arm(NamedTuple):
    """The data from which one level's mean is estimated. Each has a value for every row of the study."""

    y: Floats
    used: Floats  # each row's count
    counts: Floats  # the same, but 0 for rows of other levels
    target: Floats  # t
    potential_weights: Floats  # had the row had this level
    predictions: Floats | None  # m, if there is an outcome model

    @property
    def weights(self) -> Floats:
        """w: 0 for rows of other levels."""
        return self.counts * self.potential_weights


class ArmMean(NamedTuple):
    """A mean that solves sum(population (m - mean) + w (y - m)) = 0, with the derivatives of that sum."""

    mean: float
    population: Floats
    predictions: Floats | float  # m, after any update
    by_weight: Floats  # the derivative in each row's potential weight
    by_prediction: Floats | None  # that in the outcome model's prediction for it
    residual_factor: float = 1.0  # on w (y - m), where an update of m was itself estimated
    update_information: Floats | None = None  # each row's part in the information for that update


class Solution(NamedTuple):
    """The means, with the fits behind them."""

    weights: Weights
    fitted: FittedModel | None
    arms: list[Arm]
    estimates: list[ArmMean]

    @property
    def means(self) -> Floats:
        """At each level."""
        return np.array([estimate.mean for estimate in self.estimates])

    def influence(self, variance: str) -> Floats:
        """Of each row on each mean, (n, levels)."""
        columns = []
        for level, (arm, estimate) in enumerate(zip(self.arms, self.estimates, strict=True)):
            terms = estimate.population * (estimate.predictions - estimate.mean)
            residuals = arm.weights * (arm.y - estimate.predictions)
            if variance == "plain":
                n = arm.used.sum()
                terms = (terms + residuals) * np.sqrt(n / (n - 1))  # as survey and tmle have it
            else:
                terms = terms + estimate.residual_factor * residuals
                terms += self.weights.influence(level, estimate.by_weight)
                if self.fitted is not None and estimate.by_prediction is not None:
                    terms += self.fitted.influence(level, estimate.by_prediction)
            columns.append(terms / estimate.population.sum())
        return np.array(columns).T

    def mean_errors(self, units: Units, family: str | None) -> MeanErrors:
        """The same equations, with each unit left out of its own derivatives."""
        influence, outcome_weights = [], []
        for level, (arm, estimate) in enumerate(zip(self.arms, self.estimates, strict=True)):
            weights = estimate.residual_factor * arm.weights
            residuals = weights * (arm.y - estimate.predictions)
            if estimate.update_information is not None:
                residuals /= units.share_of_others(estimate.update_information)
            terms = estimate.population * (estimate.predictions - estimate.mean) + residuals
            terms += self.weights.jackknife(level, estimate.by_weight, units)
            if self.fitted is not None and estimate.by_prediction is not None:
                through_model = self.fitted.jackknife(level, estimate.by_prediction, units)
                terms += through_model.influence
                weights = weights + through_model.outcome_weights
            influence.append(terms / (estimate.population.sum() * units.share_of_others(estimate.population)))
            outcome_weights.append(weights)
        observed = [arm.counts > 0 for arm in self.arms]
        return MeanErrors.of(self.means, influence, outcome_weights, observed, units, self.arms[0].y, family)


@dataclass(frozen=True, eq=False)
class WeightedEstimator:
    """A weighter, perhaps an outcome model, and the rule that makes a level's mean of them."""

    y: Floats
    exposure: Floats
    weighter: Weighter
    model: Model | None
    arm_mean: Callable[[Arm], ArmMean]

    def solve(self, counts: Floats) -> Solution:
        """With each row counted so many times."""
        weights = self.weighter.fit(counts)
        fitted = None if self.model is None else self.model.fit(weights.counts)
        arms = []
        for level, potential in enumerate(weights.by_level):
            if fitted is not None and not fitted.can_predict(level, weights.target > 0):
                raise InputError(
                    "The outcome model cannot predict some rows under the other exposure: the covariates determine "
                    "the exposure, or a level occurs in one arm only. Remove or merge such covariates."
                )
            predictions = None if fitted is None else fitted.predict(level)
            own_counts = weights.counts * (self.exposure == level)
            arms.append(Arm(self.y, weights.counts, own_counts, weights.target, potential, predictions))
        return Solution(weights, fitted, arms, [self.arm_mean(arm) for arm in arms])


@dataclass(frozen=True, eq=False)
class _WeightedStatistic:
    """The statistic of a bootstrap."""

    estimator: WeightedEstimator
    contrasts: Contrasts

    def __call__(self, rows: Ints) -> Floats:
        counts = np.bincount(rows, minlength=len(self.estimator.y)).astype(float)
        return self.contrasts.values(self.estimator.solve(counts).means)


def study_and_scores(
    method: str,
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    family: str | None,
    outcome_covariates: Covariates | None,
    propensity: Any,
    seed: Any,
) -> tuple[Study, ScoreModel]:
    """The study, without the rows that lack a given score; and the model that `propensity` asks for."""
    table = Table(data)
    names_a_model = isinstance(propensity, str) and (propensity in SCORE_MODELS or propensity not in table)
    given = [] if names_a_model else [per_row(table, propensity, "propensity")]
    study = build_study(table, outcome, exposure, covariates, family, outcome_covariates, given)
    study.exposure.require_two_levels(method)
    if given:
        return study, GivenScores(given[0][study.rows])
    check_choice("Unless it is a column or values, propensity", propensity, SCORE_MODELS)
    if propensity == "bac":
        return study, AveragedScores.of(study, seed if isinstance(seed, Integral) else None)
    return study, LogisticScores(study, firth=propensity == "firth")


def _has_ratios(study: Study, solution: Solution) -> bool:
    """Not if an arm's outcomes all lie on a bound, or a mean lies beyond one."""
    if study.family == "gaussian":
        return True
    for arm in solution.arms:
        y = study.y[arm.weights > 0]
        if y.max() == 0 or (study.family == "binomial" and y.min() == 1):
            return False
    contrasts = Contrasts(study.exposure.levels, measures_of(study.family))
    return bool(np.isfinite(contrasts.values(solution.means)).all())


def weighted_effect(
    name: str,
    study: Study,
    arm_mean: Callable[[Arm], ArmMean],
    model: Model | None,
    score_model: ScoreModel,
    estimand: str,
    trim: Any = None,
    truncate: Any = None,
    variance: str = "robust",
    n_boot: int | None = None,
    resampling: BootstrapOptions | None = None,
    r_arm_means: Mapping[str, Callable[[Arm], ArmMean]] | None = None,
) -> WeightedEffect:
    """Solve for the means, check the weights, and find the uncertainty that was asked for.

    `r_arm_means` are R's forms of `arm_mean`, if it has others, by the options that give them.
    """
    check_choice("variance", variance, _VARIANCES)
    resampling = resampling or BootstrapOptions()
    exposed = study.exposure.values
    bounds = check_bounds("trim", trim), check_bounds("truncate", truncate)
    weighter = PropensityWeighter(exposed, estimand, score_model, *bounds)
    estimator = WeightedEstimator(study.y, exposed, weighter, model, arm_mean)
    solution = estimator.solve(np.ones(len(exposed)))

    assert isinstance(solution.weights, PropensityWeights)
    scores = solution.weights.scores.exposed
    weights = np.sum([arm.weights for arm in solution.arms], axis=0)
    sizes = arm_sizes(exposed, weights)
    notes = [score_model.note, weight_note(sizes), *weighter.notes(solution.weights)]
    if solution.fitted is not None and solution.fitted.separated_rows:
        note = f"Separation: the outcome model predicts {solution.fitted.separated_rows:,} rows exactly."
        notes.append(warn(note, SeparationWarning))
    notes += weight_checks(study, weights, scores, estimand)

    measures = measures_of(study.family)
    if not _has_ratios(study, solution):
        measures = ("RD",)
        notes.append(warn("A mean is at or beyond a bound of the outcome, so ratios are undefined and left out."))
    contrasts = Contrasts(study.exposure.levels, measures)

    if n_boot is None and variance != "plain" and isinstance(score_model, AveragedScores):
        n_boot = _BAC_REPLICATES  # an average of models has no estimating equations
    plan = plan_if_asked(study.table, study.rows, n_boot, resampling)
    if plan is None and resampling.get("strata") is not None:
        raise InputError("strata applies to the bootstrap. Pass n_boot.")
    clusters = study.table.groups(resampling.get("cluster"), "cluster", study.rows)

    uncertainty: Uncertainty
    against_bootstrap = ""
    if variance == "robust":
        errors = solution.mean_errors(Units.of(clusters), bounded_family(study.family, study.y))
        uncertainty = Jackknife.of(contrasts, errors)
        notes += uncertainty.warnings()
        against_bootstrap = errors.against_bootstrap
    else:
        influence = solution.influence(variance)
        uncertainty = Wald.from_influence(contrasts, solution.means, influence, clusters, _VARIANCES[variance])
    if plan is not None:
        replicates = run_bootstrap(_WeightedStatistic(estimator, contrasts), contrasts.names, uncertainty.values, *plan)
        uncertainty = Replicates.of(contrasts, replicates, uncertainty, against_bootstrap)

    r_forms = {}
    if plan is None:
        for (options, r_mean), kind in product((r_arm_means or {"": arm_mean}).items(), ("stacked", "plain")):
            arguments = name, study, r_mean, model, score_model, estimand, trim, truncate, kind, None, resampling
            r_forms[f'{options}variance="{kind}"'] = partial(weighted_effect, *arguments)

    return WeightedEffect(
        estimator=f"{name} ({estimand})",
        comparison=study.comparison,
        _outcome=study.outcome,
        uncertainty=uncertainty,
        notes=(*notes, *study_checks(study), *study.notes()),
        study=study,
        estimand=estimand,
        _scores=scores,
        _weights=weights,
        _r_forms=r_forms,
    )
