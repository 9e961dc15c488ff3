"""`bayes_ipw`: weighting by draws of the propensity score."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.diagnostics.checks import study_checks, weight_checks
from covadjust.diagnostics.differences import Balance, balance_over_draws
from covadjust.diagnostics.overlap import arm_sizes, weight_note
from covadjust.effects.arm_posterior import weighted_arms
from covadjust.effects.doubly_robust_draws import AugmentedMeans
from covadjust.effects.outcome_draws import draw_outcomes
from covadjust.effects.weighted import WeightedEffect
from covadjust.errors import InputError, check_choice, listing
from covadjust.formula.table import Table
from covadjust.imputation.for_effect import takes_gaps
from covadjust.inference.posterior import BayesianEffect, contrast_draws, posterior_contrasts, posterior_of
from covadjust.mcmc.sampler import ChainSettings, NamedDraws
from covadjust.resampling.schemes import fixed_seed
from covadjust.results.origin import reportable
from covadjust.study.covariates import CovariateMatrix
from covadjust.study.estimands import check_estimand
from covadjust.study.study import Study, build_study
from covadjust.weighting.bayesian import BayesianScores, draw_blocks, sample_scores
from covadjust.weighting.scores import GivenScores, Scores
from covadjust.weighting.weights import observed_weights

_LEAST_DRAWS = 4000
_SIZES = {"kish": "effective size", "arm": "rows"}


@dataclass(frozen=True, eq=False)
class ScoreDraws:
    """A fit or a user's (chains, draws, rows), and the positions among its rows of those to use."""

    source: BayesianScores | Floats
    rows: Ints | slice

    def _used(self, block: Scores) -> Scores:
        return Scores(block.exposed[:, self.rows], block.unexposed[:, self.rows])

    def __iter__(self) -> Iterator[Scores]:
        if isinstance(self.source, BayesianScores):
            return map(self._used, self.source.blocks())
        flat = self.source.reshape(-1, self.source.shape[2])
        return (Scores.from_probabilities(flat[part, self.rows]) for part in draw_blocks(*flat.shape))

    def mean(self) -> Scores:
        """The posterior mean scores, as one draw."""
        return self._used(self.source.as_one_draw) if isinstance(self.source, BayesianScores) else Scores.mean_of(self)

    @property
    def count(self) -> int:
        """Of the draws."""
        return self.source.shape[0] * self.source.shape[1]

    def at(self, draws: Ints) -> Scores:
        """The scores in some draws."""
        if isinstance(self.source, BayesianScores):
            return self._used(self.source.at(draws))
        return Scores.from_probabilities(self.source.reshape(self.count, -1)[draws][:, self.rows])

    def predictors(self, study: Study, mean: Scores) -> CovariateMatrix:
        """For the outcome's model: the study's covariates, or else the fit's, or else the mean score's log odds."""
        if study.covariates.names:
            return study.covariates
        if isinstance(self.source, BayesianScores):
            fitted = self.source.study.covariates
            return CovariateMatrix(fitted.x[self.rows], fitted.names)
        return CovariateMatrix(np.log(mean.exposed / mean.unexposed).T, ("log odds",))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BayesIpwEffect(WeightedEffect, BayesianEffect):
    """The result of `bayes_ipw`. `propensity` is the fit of step 1, unless a matrix of scores was given."""

    propensity: BayesianScores | None
    _score_draws: Iterable[Scores]

    def balance(self, alpha: float = 0.05) -> Balance:
        """The covariates' weighted standardised differences, over the draws."""
        weights = (observed_weights(self.estimand, self.study.exposure.values, block) for block in self._score_draws)
        return balance_over_draws(self.study, weights, self.estimand, alpha)


def _score_matrix(scores: Any, n: int) -> Floats:
    try:
        matrix = np.array(scores, dtype=np.float64, ndmin=3)
    except (TypeError, ValueError):
        raise InputError("scores must be a result of bayes_propensity, or a matrix of probabilities.") from None
    if matrix.ndim > 3 or matrix.shape[2] != n or not matrix.size:
        raise InputError(
            f"scores must have a row for each draw, and a column for each of the data's {n:,} rows; its shape is "
            f"{np.shape(scores)}. Transpose it, or add columns of NaN for the rows that were left out."
        )
    return matrix


def _with_given_scores(
    data: Any, outcome: str, exposure: str, covariates: Any, family: str | None, scores: Any
) -> tuple[Study, ScoreDraws]:
    """The study on the rows that have scores, and those scores."""
    table = Table(data)
    has_scores = np.full(table.size, np.nan)
    if not isinstance(scores, BayesianScores):
        matrix = _score_matrix(scores, table.size)
        has_scores[~np.isnan(matrix).any(axis=(0, 1))] = 0
        study = build_study(table, outcome, exposure, covariates, family, also=[has_scores])
        extremes = np.array([matrix.min(axis=(0, 1)), matrix.max(axis=(0, 1))])
        GivenScores(extremes[:, study.rows])  # which refuses any that is no probability
        return study, ScoreDraws(matrix, study.rows)

    mismatch = InputError("scores were fitted to other rows or another exposure. Pass the same data to both steps.")
    if scores.study.table.size != table.size:
        raise mismatch
    has_scores[scores.study.rows] = 0
    study = build_study(table, outcome, exposure, covariates, family, also=[has_scores])
    rows = np.searchsorted(scores.study.rows, study.rows)
    if not np.array_equal(scores.study.exposure.values[rows], study.exposure.values):
        raise mismatch
    return study, ScoreDraws(scores, rows)


class _Drawn(NamedTuple):
    means: Floats  # (chains, draws, 2)
    estimates: Floats | None  # of the two means, unless they are those of the draws
    notes: tuple[str, ...]


@dataclass(frozen=True)
class WeightingStep:
    """Step 2: from draws of the scores to draws of the effect."""

    estimand: str
    integrate: bool
    size: str
    debias: bool

    def __post_init__(self) -> None:
        check_choice("size", self.size, _SIZES)

    def _notes(self, scores: ScoreDraws, seed: int) -> list[str]:
        if isinstance(scores.source, BayesianScores):
            notes = list(scores.source.notes)
        else:
            notes = [f"{np.prod(scores.source.shape[:2]):,} draws of the scores were given."]
        if self.integrate:
            how = "The effect is pooled over the draws"
        else:
            how = "The scores are fixed at their posterior means"
        notes.append(f"{how}, and each arm counts by its {_SIZES[self.size]}; seed {seed}.")
        return notes

    def _as_published(self, study: Study, scores: ScoreDraws, mean_scores: Scores, settings: ChainSettings) -> _Drawn:
        used = scores if self.integrate else [mean_scores]
        arms = weighted_arms(study, used, self.estimand, self.size == "kish")
        times = math.ceil(_LEAST_DRAWS / len(arms.mean))  # few draws of the scores serve again
        means = arms.draw(study.family == "binomial", times, settings.sampler().generator(0, 0))
        chains = scores.source.shape[0] if self.integrate else 1
        return _Drawn(means.reshape(chains, -1, 2), None, ())

    def _doubly_robust(self, study: Study, scores: ScoreDraws, mean_scores: Scores, settings: ChainSettings) -> _Drawn:
        outcomes = draw_outcomes(study, scores.predictors(study, mean_scores), settings)
        partners = np.arange(len(outcomes)) * scores.count // len(outcomes)  # evenly spaced draws of the scores

        def scores_at(draws: slice) -> Scores:
            return scores.at(partners[draws]) if self.integrate else mean_scores

        augmented = AugmentedMeans(study, self.estimand, scores_at, outcomes)
        times = math.ceil(_LEAST_DRAWS / len(outcomes))
        means = augmented.draw(self.size == "kish", times, settings.sampler().generator(0, 0))
        note = "Each mean is doubly robust: the weights correct the predictions of the outcome."
        return _Drawn(means.reshape(settings.chains, -1, 2), augmented.means, (note, *outcomes.notes))

    def run(self, study: Study, scores: ScoreDraws, settings: ChainSettings) -> BayesIpwEffect:
        """On the study's rows."""
        exposed = study.exposure.values
        mean_scores = scores.mean()
        draw_means = self._doubly_robust if self.debias else self._as_published
        means, estimates, own_notes = draw_means(study, scores, mean_scores, settings)
        contrasts = posterior_contrasts(study)
        draws = NamedDraws({"mean": means} | contrast_draws(contrasts, means), {"mean": study.exposure.levels})

        (weights,) = observed_weights(self.estimand, exposed, mean_scores)
        sizes = arm_sizes(study.exposure, weights)
        notes = self._notes(scores, settings.seed)
        notes += [*own_notes, draws.verdict("the effect"), weight_note(sizes, " at the mean scores")]
        notes += weight_checks(study, weights, mean_scores.exposed[0], self.estimand, remedy="estimand='overlap'")
        notes += study_checks(study)
        return BayesIpwEffect(
            estimator=f"Bayesian IPW ({self.estimand})",
            comparison=study.comparison,
            _outcome=study.outcome,
            uncertainty=posterior_of(contrasts, draws, estimates),
            notes=(*notes, *study.notes()),
            draws=draws,
            study=study,
            estimand=self.estimand,
            propensity=scores.source if isinstance(scores.source, BayesianScores) else None,
            _scores=mean_scores.exposed[0],
            _weights=weights,
            _score_draws=scores if self.integrate else [mean_scores],
        )


@reportable
@takes_gaps()
def bayes_ipw(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    model: str = "horseshoe",
    *,
    estimand: str = "ATE",
    family: str | None = None,
    scores: Any = None,
    integrate: bool = True,
    size: str = "kish",
    debias: bool = True,
    prior_scale: float | None = None,
    trees: int | None = None,
    missing: str = "drop",
    imputations: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    thin: int | None = None,
    seed: int | None = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> BayesIpwEffect:
    """Weight by each posterior draw of the propensity score (Spertus and Normand 2017).

    By default the weights correct the predictions of a Bayesian model of the outcome, which is the doubly robust
    estimator of Antonelli, Papadogeorgou and Dominici (2022). It takes the arguments of `bayes_propensity`, and:

    - `scores`: a result of `bayes_propensity`, or your own (draws, rows) or (chains, draws, rows) of probabilities.
    - `integrate`: pool over the draws (the default), or with False use only the posterior mean scores.
    - `size`: an arm counts by "kish", its effective size (the default); or by "arm", its rows, as published.
    - `debias`: with False there is no model of the outcome, and each arm's risk is drawn from its beta posterior
      given the weighted events, as Spertus and Normand do. Shrunk scores then leave some confounding.
    - `estimand` and `family`, as for `ipw`.

    >>> import covadjust as ca
    >>> result = ca.bayes_ipw(ca.load_nhefs(), "death", "qsmk", ["sex", "age", "smokeyrs"], seed=1)
    >>> result.tidy().index.tolist(), bool(result.balance().tidy()["smd_after"].abs().max() < 0.1)
    (['RD', 'RR', 'OR'], True)
    """
    step = WeightingStep(check_estimand(estimand), integrate, size, debias)
    settings = ChainSettings(chains, draws, warmup, thin, fixed_seed(seed), n_jobs, progress)
    if scores is None:
        study = build_study(data, outcome, exposure, covariates, family)
        study.exposure.require_two_levels("bayes_ipw")
        fit = sample_scores(study, model, settings, prior_scale, trees)
        return step.run(study, ScoreDraws(fit, slice(None)), settings)

    is_given = {
        "chains": chains != 4,
        "draws": draws != 1000,
        "prior_scale": prior_scale is not None,
        "thin": thin is not None,
        "trees": trees is not None,
        "warmup": warmup is not None,
    }
    if unused := [name for name, given in is_given.items() if given]:
        raise InputError(f"With scores given, nothing is fitted. Leave out {listing(unused)}.")
    study, score_draws = _with_given_scores(data, outcome, exposure, covariates, family, scores)
    study.exposure.require_two_levels("bayes_ipw")
    return step.run(study, score_draws, settings)
