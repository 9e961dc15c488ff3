"""`bayes_propensity`: posterior draws of the propensity score."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError, check_choice, check_count, check_keywords
from covadjust.formula.coding import INTERCEPT
from covadjust.kernels.bayes.shrinkage import LOG_LIKELIHOOD, TAU
from covadjust.mcmc.sampler import MAX_STORED, Draws, Sampled, Sampler, SamplingOptions, posterior_table
from covadjust.plots import distributions, intervals
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.results.result import Result, Summary
from covadjust.study.cohort import Cohort, build_cohort
from covadjust.weighting.forest import ForestModel
from covadjust.weighting.scores import Scores
from covadjust.weighting.shrinkage import ShrinkageModel

MODELS = {"horseshoe": "the horseshoe prior", "student_t": "a Student-t prior", "bart": "BART"}
_SCALES = {"horseshoe": 1.0, "student_t": 3.0, "bart": 1.5}
_WATCHED_ROWS = 100
_BLOCK = 1 << 16  # scores computed at a time


class ScoreOptions(SamplingOptions, total=False):
    """See `bayes_propensity`."""

    prior_scale: float
    trees: int


def draw_blocks(draws: int, n: int) -> Iterator[slice]:
    """Runs of draws whose scores fit in the cache."""
    size = max(_BLOCK // n, 16)
    return (slice(low, low + size) for low in range(0, draws, size))


def _log_odds(x: Any, coefficients: Floats) -> Floats:
    return coefficients[:, :1] + coefficients[:, 1:] @ x.T


@dataclass(frozen=True, eq=False, repr=False)
class BayesianScores(Result, Sampled):
    """Draws of each row's propensity score. They run through the first chain, then the second, and so on."""

    cohort: Cohort
    model: str
    draws: Draws
    notes: tuple[str, ...]
    _states: Floats  # (chains, draws, ...): the coefficients, or for BART each row's log odds

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of chains, and of draws in each."""
        return self._states.shape[0], self._states.shape[1]

    def blocks(self) -> Iterator[Scores]:
        """The scores, a few draws at a time, so that they need not all be in memory."""
        states = self._states.reshape(-1, self._states.shape[2])
        for part in draw_blocks(len(states), self.cohort.x.shape[0]):
            yield Scores.from_log_odds(states[part] if self.model == "bart" else _log_odds(self.cohort.x, states[part]))

    @cached_property
    def scores(self) -> Floats:
        """(draws, rows used); `mean_scores.index` names the rows."""
        shape = (self.shape[0] * self.shape[1], self.cohort.x.shape[0])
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
        return pd.Series(self.as_one_draw.exposed[0], self.cohort.study.design.index, name="score", copy=True)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The coefficients, in the covariates' own units, with `r_hat` and `ess`. BART has none: it gives the fit."""
        name = "mean_score" if self.model == "bart" else "coefficients"
        values, index = self.draws.values[name], pd.Index(self.draws.labels[name], name="term")
        table = posterior_table(values.reshape(-1, values.shape[2]), index, alpha)
        return table.join(self.draws.diagnostics.loc[name].set_axis(index))

    def summary(self, alpha: float = 0.05) -> Summary:
        """`tidy()` with the prior, the run and its diagnostics."""
        what = "each arm's mean score" if self.model == "bart" else "log odds ratios"
        note = f"Estimates are posterior means of {what}, with {100 * (1 - alpha):g}% credible limits."
        title = f"Propensity scores by {MODELS[self.model]}: {self.cohort.study.comparison}"
        return Summary(title, self.tidy(alpha), (note, *self.notes, *self.cohort.study.notes()))

    def plot(self, alpha: float = 0.05, top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """A forest plot of `tidy()`, without the intercept. Of many coefficients it shows the `top` strongest."""
        label = intervals.with_level("Mean score" if self.model == "bart" else "Log odds ratio", alpha)
        table = self.tidy(alpha).drop(index=INTERCEPT, errors="ignore")
        return intervals.forest(table, f"Propensity scores by {MODELS[self.model]}", label, top=top, ax=ax)

    def plot_overlap(self, ax: Axes | None = None) -> Axes:
        """Mirrored histograms of each arm's mean scores."""
        a = self.cohort.study.exposure
        return distributions.overlap(self.as_one_draw.exposed[0], a.values, None, a.labels, ax)


def _watched_rows(n: int) -> Any:
    return np.linspace(0, n - 1, min(n, _WATCHED_ROWS)).round().astype(int)


def _run_shrinkage(cohort: Cohort, model: str, scale: float, options: ScoreOptions) -> tuple[Floats, Draws, list[str]]:
    prepared, rows = ShrinkageModel.of(cohort, model == "horseshoe", scale), _watched_rows(cohort.x.shape[0])
    labels = {"coefficients": (INTERCEPT, *cohort.names), "log_odds": rows.tolist()}

    def watch(states: Floats) -> Draws:
        coefficients = prepared.coefficients(states)
        eta = np.array([_log_odds(cohort.x[rows], chain) for chain in coefficients])
        values = {"coefficients": coefficients, "log_odds": eta, "log_likelihood": states[..., LOG_LIKELIHOOD].copy()}
        return Draws(values | ({"tau": states[..., TAU].copy()} if model == "horseshoe" else {}), labels)

    _, draws, run = Sampler.of(options).run(prepared.start, prepared.width, watch, model)
    prior = (
        f"the horseshoe prior, with global scale {scale:g}" if model == "horseshoe" else f"t(3, 0, {scale:g}) priors"
    )
    notes = [f"Scores are from logistic regression under {prior}.", run, draws.verdict("the scores' model")]
    return draws.values["coefficients"], draws, notes


def _run_forest(cohort: Cohort, scale: float, options: ScoreOptions) -> tuple[Floats, Draws, list[str]]:
    trees, a = options.get("trees", 200), cohort.study.exposure.values
    check_count("trees", trees, 1, 5000)
    rows, shares = _watched_rows(len(a)), np.column_stack([1 - a, a]) / [np.sum(1 - a), a.sum()]
    labels = {"mean_score": ("unexposed", "exposed"), "log_odds": rows.tolist()}

    def watch(states: Floats) -> Draws:
        flat = states.reshape(-1, len(a))
        means = np.concatenate([Scores.from_log_odds(flat[part]).exposed @ shares for part in draw_blocks(*flat.shape)])
        values = {"mean_score": means.reshape(*states.shape[:2], 2), "log_odds": states[..., rows].astype(float)}
        return Draws(values, labels, lenient="log_odds")

    sampler, start = Sampler.of(options, warmup=1000), ForestModel.of(cohort, trees, scale).start
    states, draws, run = sampler.run(start, len(a), watch, "BART", np.float32, usual_thin=2)
    verdict = draws.verdict("each arm's mean score and the median row's score")
    return states, draws, [f"Scores are from probit BART with {trees} trees.", run, verdict]


def sample_scores(cohort: Cohort, model: str, options: ScoreOptions) -> BayesianScores:
    """`bayes_propensity` for a cohort."""
    cohort.study.require_binary_exposure("A propensity score")
    model = model.lower().replace("-", "_") if isinstance(model, str) else model
    check_choice("model", model, MODELS)
    scale = options.get("prior_scale", _SCALES[model])
    if isinstance(scale, bool) or not (isinstance(scale, int | float) and 1e-6 <= scale <= 1e3):
        raise InputError(f"prior_scale must be a number from 1e-6 to 1,000; got {scale!r}.")
    if model != "bart" and "trees" in options:
        raise InputError("trees applies only to model='bart'. Leave it out.")
    states, draws, notes = (
        _run_forest(cohort, scale, options) if model == "bart" else _run_shrinkage(cohort, model, float(scale), options)
    )
    return BayesianScores(cohort, model, draws, tuple(notes), states)


def bayes_propensity(
    data: Any, exposure: str, covariates: Any, model: str = "horseshoe", **options: Unpack[ScoreOptions]
) -> BayesianScores:
    """Draws of the propensity score from a model of the exposure alone: step 1 of Spertus and Normand (2017).

    `model` is "horseshoe" or "student_t" (logistic, as by R's `rstanarm::stan_glm`), or "bart" (probit, as by
    `dbarts::bart`). `covariates` are columns or formula terms; or a dense or sparse matrix with a row for each row
    of `data`. There may be more of them than rows. Options:

    - `chains` (4), `draws` (1,000 from each) and `warmup` (500 iterations; 1,000 for BART).
    - `thin`: iterations for each draw. Unless it is given, chains that disagree go on, up to 16 times as long.
    - `seed`; `n_jobs`, the threads for the chains (all cores); `progress`, for a bar (on a terminal).
    - `prior_scale`: of the horseshoe's global scale (1), of the t (3), or of a probit under BART (1.5). `trees` (200).

    >>> import covadjust as ca
    >>> result = ca.bayes_propensity(ca.load_nhefs(), "qsmk", ["sex", "age", "wt71"], seed=1)
    >>> result.scores.shape, result.converged
    ((4000, 1629), True)
    """
    check_keywords(options, ScoreOptions)
    return sample_scores(build_cohort(data, None, exposure, covariates), model, options)
