"""`bayes_ipw`: the weighted beta-binomial step on draws of the propensity score."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.diagnostics.differences import Balance, balance_over_draws
from covadjust.diagnostics.overlap import WeightPlots, arm_sizes, overlap_problem, weight_note, weight_table
from covadjust.effects.arm_posterior import weighted_arms
from covadjust.effects.drawn import DrawnEffect, effect_draws
from covadjust.effects.equations import arm_weights, check_estimand
from covadjust.errors import InputError, check_choice, check_keywords, listing, warn
from covadjust.formula.table import Table
from covadjust.mcmc.sampler import Draws, Sampler
from covadjust.study.cohort import Cohort, build_cohort
from covadjust.weighting.bayesian import BayesianScores, ScoreOptions, draw_blocks, sample_scores
from covadjust.weighting.scores import GivenScores, Scores

_LEAST_DRAWS = 4000
_SIZES = {"kish": "effective size", "arm": "rows"}


class StepOptions(ScoreOptions, total=False):
    """See `bayes_ipw`."""

    scores: Any
    integrate: bool
    size: str
    debias: bool
    estimand: str
    family: str | None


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

    def yardstick(self, a: Floats, mean: Scores) -> Floats:
        """The log odds whose imbalance is corrected for: those of the mean scores.

        BART's follow each row's own exposure so closely that the correction overshoots. So they are averaged with
        the log odds that leave the row out, which the mean of its inverse probability gives.
        """
        z = np.log(mean.exposed[0] / mean.unexposed[0])
        if not (isinstance(self.source, BayesianScores) and self.source.model == "bart"):
            return z
        odds = np.sum([np.abs(arm_weights("ATE", a, block)[1]).sum(axis=0) for block in self], axis=0)
        return (z + (1 - 2 * a) * np.log(odds / np.prod(self.source.shape))) / 2


@dataclass(frozen=True, eq=False, repr=False)
class BayesianWeighting(DrawnEffect, WeightPlots):
    """The result of `bayes_ipw`. `propensity` is the fit of step 1, unless a matrix of scores was given."""

    cohort: Cohort
    estimand: str
    propensity: BayesianScores | None
    _scores: Iterable[Scores]
    _mean: Scores

    @property
    def scores(self) -> pd.Series:
        """The posterior mean of each row's propensity score."""
        return pd.Series(self._mean.exposed[0], self.study.design.index, name="score", copy=True)

    @property
    def weights(self) -> pd.Series:
        """Each row's weight at its mean score."""
        weights = arm_weights(self.estimand, self.study.exposure.values, self._mean)[0][0]
        return pd.Series(weights, self.study.design.index, name="weight")

    @property
    def overlap(self) -> pd.DataFrame:
        """As for `ipw`, at the mean scores."""
        return weight_table(self.study.exposure.values, self.weights.to_numpy(), self._mean.exposed[0])

    def balance(self, alpha: float = 0.05) -> Balance:
        """The covariates' weighted standardised differences, over the draws."""
        weights = (arm_weights(self.estimand, self.study.exposure.values, block)[0] for block in self._scores)
        return balance_over_draws(self.cohort, weights, self.estimand, alpha)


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


def _given_scores(
    data: Any, outcome: str, exposure: str, covariates: Any, options: StepOptions
) -> tuple[Cohort, ScoreDraws]:
    if unused := set(options).intersection(ScoreOptions.__annotations__) - {"seed", "n_jobs", "progress"}:
        raise InputError(f"With scores given, nothing is fitted. Leave out {listing(sorted(unused))}.")
    source, known = options["scores"], np.full(Table(data).size, np.nan)
    if not isinstance(source, BayesianScores):
        source = _score_matrix(source, len(known))
        known[~np.isnan(source).any(axis=(0, 1))] = 0
        cohort = build_cohort(data, outcome, exposure, covariates, options.get("family"), [known])
        rows = cohort.study.design.rows
        GivenScores(np.array([source.min(axis=(0, 1))[rows], source.max(axis=(0, 1))[rows]]))
        return cohort, ScoreDraws(source, rows)
    fitted = source.cohort.study
    other = InputError("scores were fitted to other rows or another exposure. Pass the same data to both steps.")
    if fitted.design.size != len(known):
        raise other
    known[fitted.design.rows] = 0
    cohort = build_cohort(data, outcome, exposure, covariates, options.get("family"), [known])
    rows = np.searchsorted(fitted.design.rows, cohort.study.design.rows)
    if not np.array_equal(fitted.exposure.values[rows], cohort.study.exposure.values):
        raise other
    return cohort, ScoreDraws(source, rows)


def weigh(cohort: Cohort, model: str, options: StepOptions, scores: ScoreDraws | None = None) -> BayesianWeighting:
    """`bayes_ipw` for a cohort."""
    estimand, size = check_estimand(options.get("estimand", "ATE")), options.get("size", "kish")
    integrate, sampler = options.get("integrate", True), Sampler.of(options)
    check_choice("size", size, _SIZES)
    cohort.study.require_binary_exposure("bayes_ipw")
    if scores is None:
        seeded = options.copy()
        seeded["seed"] = sampler.seed
        scores = ScoreDraws(sample_scores(cohort, model, seeded), slice(None))
    study, fit = cohort.study, scores.source if isinstance(scores.source, BayesianScores) else None
    mean, chains = scores.mean(), scores.source.shape[0] if integrate else 1
    used: Iterable[Scores] = scores if integrate else [mean]
    z = scores.yardstick(study.exposure.values, mean) if options.get("debias", True) else None
    arms = weighted_arms(study, used, estimand, size == "kish", z)
    times = -(-_LEAST_DRAWS // len(arms.mean))  # few draws of the scores serve again
    means = arms.draw(study.family == "binomial", times, sampler.generator(0, 0)).reshape(chains, -1, 2)
    draws = Draws({"mean": means} | effect_draws(study, means), {"mean": study.exposure.levels})
    overlap = arm_sizes(study.exposure.values, arm_weights(estimand, study.exposure.values, mean)[0][0])
    notes = [
        *(fit.notes if fit else [f"{np.prod(scores.source.shape[:2]):,} draws of the scores were given."]),
        ("The effect is pooled over the draws" if integrate else "The scores are fixed at their posterior means")
        + f", and each arm counts by its {_SIZES[size]}; seed {sampler.seed}.",
        *["Each mean is corrected for the imbalance that the weights leave in the score."] * (z is not None),
        draws.verdict("the effect"),
        weight_note(overlap, " at the mean scores"),
    ]
    if problem := overlap_problem(overlap, mean.exposed[0], estimand, remedy="estimand='overlap'"):
        notes.append(warn(problem))
    title = f"Bayesian IPW ({estimand}): effect of {study.comparison}"
    return BayesianWeighting(title, study, draws, tuple(notes), cohort, estimand, fit, used, mean)


def bayes_ipw(
    data: Any, outcome: str, exposure: str, covariates: Any, model: str = "horseshoe", **options: Unpack[StepOptions]
) -> BayesianWeighting:
    """Weight by each draw of the propensity score, and draw each arm's risk from its beta posterior.

    This is the two-step method of Spertus and Normand (2017). It takes the arguments of `bayes_propensity`, and:

    - `scores`: a result of `bayes_propensity`, or your own (draws, rows) or (chains, draws, rows) of probabilities.
    - `integrate`: pool over the draws (the default), or with False use only the posterior mean scores.
    - `size`: an arm counts by "kish", its effective size (the default); or by "arm", its rows, as published.
    - `debias`: correct each mean for the imbalance in the score that shrinkage leaves, unless False, as published.
    - `estimand` and `family`, as for `ipw`. The mean of an outcome that is not binary has a t posterior.

    >>> import covadjust as ca
    >>> result = ca.bayes_ipw(ca.load_nhefs(), "death", "qsmk", ["sex", "age", "smokeyrs"], seed=1)
    >>> result.tidy().index.tolist(), bool(result.balance().tidy()["smd_after"].abs().max() < 0.1)
    (['RD', 'RR', 'OR'], True)
    """
    check_keywords(options, StepOptions)
    if options.get("scores") is None:
        return weigh(build_cohort(data, outcome, exposure, covariates, options.get("family")), model, options)
    cohort, scores = _given_scores(data, outcome, exposure, covariates, options)
    return weigh(cohort, model, options, scores)
