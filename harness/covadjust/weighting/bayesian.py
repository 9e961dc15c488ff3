"""`bayes_propensity`: posterior draws of the propensity score."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_choice, check_count
from covadjust.formula.coding import INTERCEPT
from covadjust.kernels.bayes.shrinkage import LOG_LIKELIHOOD, TAU
from covadjust.mcmc.sampler import MAX_STORED, ChainSettings, NamedDraws, Sampled, posterior_table
from covadjust.plots import distributions, intervals
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.resampling.schemes import fixed_seed
from covadjust.results.origin import reportable
from covadjust.results.result import Result, Summary
from covadjust.rounding import confidence_level
from covadjust.study.study import Study, build_study
from covadjust.weighting.bart import BartModel
from covadjust.weighting.scores import Scores
from covadjust.weighting.shrinkage import ShrinkageModel

MODELS = {"horseshoe": "the horseshoe prior", "student_t": "a Student-t prior", "bart": "BART"}
_SCALES = {"horseshoe": 1.0, "student_t": 3.0, "bart": 1.5}
_TREES = 200
_WATCHED_ROWS = 100
_BLOCK = 1 << 16  # scores computed at a time


def draw_blocks(draws: int, n: int) -> Iterator[slice]:
    """Runs of draws whose scores fit in the cache."""
    size = max(_BLOCK // n, 16)
    return (slice(low, low + size) for low in range(0, draws, size))


def linear_predictors(x: Any, coefficients: Floats) -> Floats:
    """(draws, rows), from draws of an intercept and the slopes."""
    return coefficients[:, :1] + coefficients[:, 1:] @ x.T


@dataclass(frozen=True, eq=False, repr=False)
class BayesianScores(Result, Sampled):
    """Draws of each row's propensity score. They run through the first chain, then the second, and so on."""

    study: Study
    model: str
    draws: NamedDraws
    notes: tuple[str, ...]
    _states: Floats  # (chains, draws, ...): the coefficients, or for BART each row's log odds

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of chains, and of draws in each."""
        return self._states.shape[0], self._states.shape[1]

    def at(self, draws: slice | Ints) -> Scores:
        """The scores in some draws."""
        states = self._states.reshape(-1, self._states.shape[2])[draws]
        log_odds = states if self.model == "bart" else linear_predictors(self.study.covariates.x, states)
        return Scores.from_log_odds(log_odds)

    def blocks(self) -> Iterator[Scores]:
        """The scores, a few draws at a time, so that they need not all be in memory."""
        return map(self.at, draw_blocks(self.shape[0] * self.shape[1], len(self.study.rows)))

    @cached_property
    def scores(self) -> Floats:
        """(draws, rows used); `mean_scores.index` names the rows."""
        shape = (self.shape[0] * self.shape[1], len(self.study.rows))
        if shape[0] * shape[1] * 8 > MAX_STORED:
            raise InputError("All scores would take over 4 GB. Use mean_scores, or go through blocks().")
        scores = np.empty(shape)
        for part, block in zip(draw_blocks(*shape), self.blocks(), strict=True):
            scores[part] = block.exposed
        scores.flags.writeable = False
        return scores

    @cached_property
    def as_one_draw(self) -> Scores:
        """The posterior means."""
        return Scores.mean_of(self.blocks())

    @property
    def mean_scores(self) -> pd.Series:
        """The posterior mean of each row's score."""
        return pd.Series(self.as_one_draw.exposed[0], self.study.index, name="score", copy=True)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The coefficients, in the covariates' own units, with `r_hat` and `ess`. BART has none: it gives the fit."""
        name = "mean_score" if self.model == "bart" else "coefficients"
        values, index = self.draws.values[name], pd.Index(self.draws.labels[name], name="term")
        table = posterior_table(values.reshape(-1, values.shape[2]), index, alpha)
        return table.join(self.draws.diagnostics.loc[name].set_axis(index))

    def summary(self, alpha: float = 0.05) -> Summary:
        """`tidy()` with the prior, the run and its diagnostics."""
        what = "each arm's mean score" if self.model == "bart" else "log odds ratios"
        note = f"Estimates are posterior means of {what}, with {confidence_level(alpha)} credible limits."
        title = f"Propensity scores by {MODELS[self.model]}: {self.study.comparison}"
        return Summary(title, self.tidy(alpha), (note, *self.notes, *self.study.notes()))

    def plot(self, alpha: float = 0.05, top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """A forest plot of `tidy()`, without the intercept. Of many coefficients it shows the `top` strongest."""
        label = intervals.with_level("Mean score" if self.model == "bart" else "Log odds ratio", alpha)
        table = self.tidy(alpha).drop(index=INTERCEPT, errors="ignore")
        return intervals.forest(table, f"Propensity scores by {MODELS[self.model]}", label, top=top, ax=ax)

    def plot_overlap(self, ax: Axes | None = None) -> Axes:
        """Mirrored histograms of each arm's mean scores."""
        a = self.study.exposure
        return distributions.overlap(self.as_one_draw.exposed[0], a.values, None, a.labels, ax)


def watched_rows(n: int, count: int = _WATCHED_ROWS) -> Ints:
    """Evenly spaced ones, whose draws are diagnosed."""
    return np.linspace(0, n - 1, min(n, count)).round().astype(int)


def _run_shrinkage(study: Study, model: str, scale: float, settings: ChainSettings) -> BayesianScores:
    is_horseshoe = model == "horseshoe"
    prepared, rows = (
        ShrinkageModel.of(study.covariates, study.exposure.values, is_horseshoe, scale),
        watched_rows(len(study.rows)),
    )
    labels = {"coefficients": (INTERCEPT, *study.covariates.names), "log_odds": rows.tolist()}

    def watch(states: Floats) -> NamedDraws:
        coefficients = prepared.coefficients(states)
        eta = np.array([linear_predictors(study.covariates.x[rows], chain) for chain in coefficients])
        values = {"coefficients": coefficients, "log_odds": eta, "log_likelihood": states[..., LOG_LIKELIHOOD].copy()}
        if is_horseshoe:
            values["tau"] = states[..., TAU].copy()
        return NamedDraws(values, labels)

    _, draws, run = settings.sampler().run(prepared.start, prepared.width, watch, model)
    prior = f"the horseshoe prior, with global scale {scale:g}" if is_horseshoe else f"t(3, 0, {scale:g}) priors"
    notes = (f"Scores are from logistic regression under {prior}.", run, draws.verdict("the scores' model"))
    return BayesianScores(study, model, draws, notes, draws.values["coefficients"])


def _run_bart(study: Study, scale: float, trees: int, settings: ChainSettings) -> BayesianScores:
    check_count("trees", trees, 1, 5000)
    a = study.exposure.values
    rows = watched_rows(len(a))
    arm_shares = np.column_stack([1 - a, a]) / [np.sum(1 - a), a.sum()]
    labels = {"mean_score": ("unexposed", "exposed"), "log_odds": rows.tolist()}

    def watch(states: Floats) -> NamedDraws:
        flat = states.reshape(-1, len(a))
        means = [Scores.from_log_odds(flat[part]).exposed @ arm_shares for part in draw_blocks(*flat.shape)]
        values = {
            "mean_score": np.concatenate(means).reshape(*states.shape[:2], 2),
            "log_odds": states[..., rows].astype(float),
        }
        return NamedDraws(values, labels, lenient="log_odds")

    sampler, start = settings.sampler(usual_warmup=1000), BartModel.of(study, trees, scale).start
    states, draws, run = sampler.run(start, len(a), watch, "BART", np.float32, usual_thin=2)
    verdict = draws.verdict("each arm's mean score and the median row's score")
    notes = (f"Scores are from probit BART with {trees} trees.", run, verdict)
    return BayesianScores(study, "bart", draws, notes, states)


def sample_scores(
    study: Study, model: str, settings: ChainSettings, prior_scale: float | None = None, trees: int | None = None
) -> BayesianScores:
    """`bayes_propensity` for a study."""
    study.exposure.require_two_levels("A propensity score")
    model = model.lower().replace("-", "_") if isinstance(model, str) else model
    check_choice("model", model, MODELS)
    scale = _SCALES[model] if prior_scale is None else prior_scale
    if isinstance(scale, bool) or not (isinstance(scale, int | float) and 1e-6 <= scale <= 1e3):
        raise InputError(f"prior_scale must be a number from 1e-6 to 1,000; got {scale!r}.")
    if model == "bart":
        return _run_bart(study, scale, _TREES if trees is None else trees, settings)
    if trees is not None:
        raise InputError("trees applies only to model='bart'. Leave it out.")
    return _run_shrinkage(study, model, float(scale), settings)


@reportable
def bayes_propensity(
    data: Any,
    exposure: str,
    covariates: Any,
    model: str = "horseshoe",
    *,
    prior_scale: float | None = None,
    trees: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    thin: int | None = None,
    seed: int | None = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> BayesianScores:
    """Draws of the propensity score from a model of the exposure alone: step 1 of Spertus and Normand (2017).

    `model` is "horseshoe" or "student_t" (logistic, as by R's `rstanarm::stan_glm`), or "bart" (probit, as by
    `dbarts::bart`). `covariates` are columns or formula terms; or a dense or sparse matrix with a row for each row
    of `data`. There may be more of them than rows.

    - `chains`, `draws` from each, and `warmup` (500 iterations; 1,000 for BART).
    - `thin`: iterations for each draw. Unless it is given, chains that disagree go on, up to 16 times as long.
    - `seed`; `n_jobs`, the threads for the chains (all cores); `progress`, for a bar (on a terminal).
    - `prior_scale`: of the horseshoe's global scale (1), of the t (3), or of a probit under BART (1.5). `trees` (200).

    >>> import covadjust as ca
    >>> result = ca.bayes_propensity(ca.load_nhefs(), "qsmk", ["sex", "age", "wt71"], seed=1)
    >>> result.scores.shape, result.converged
    ((4000, 1629), True)
    """
    settings = ChainSettings(chains, draws, warmup, thin, fixed_seed(seed), n_jobs, progress)
    return sample_scores(build_study(data, None, exposure, covariates), model, settings, prior_scale, trees)
