"""`bpsa`: regression on the exposure and the propensity score, over the score's posterior."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import expit

from covadjust.arrays import Floats
from covadjust.effects.drawn import DrawnEffect, effect_draws
from covadjust.effects.score_adjustment import AdjustedEffect, adjust_for_score
from covadjust.effects.score_balance import ScoreBalance, score_balance
from covadjust.errors import InputError, check_choice, check_keywords
from covadjust.mcmc.sampler import Draws, Sampler, SamplingOptions, posterior_table
from covadjust.plots.canvas import Axes
from covadjust.plots.curves import scatter
from covadjust.study.cohort import Cohort
from covadjust.study.study import Covariates, Study, build_study
from covadjust.weighting.bayesian import draw_blocks
from covadjust.weighting.joint import INNER_STEPS, PRIORS, ScoreAndOutcome, Target
from covadjust.weighting.spline import spline

MAX_COLUMNS = 500
_PRIOR_NOTES = {"paper": "N(0, (log 15 / 2)^2)", "wide": "N(0, 1000)", "uniform": "uniform from -10 to 10"}


class JointOptions(SamplingOptions, total=False):
    """See `bpsa`."""

    prior: str
    rescale: bool
    debias: bool
    family: str | None


@dataclass(frozen=True, eq=False, repr=False)
class BayesianAdjustment(DrawnEffect):
    """The result of `bpsa`. `psa` is the analysis by maximum likelihood, whose knots it shares."""

    psa: AdjustedEffect

    @property
    def log_odds(self) -> pd.DataFrame:
        """Each row's score as log odds, by `BPSA` (the posterior mean) and by `PSA`: the paper's Figure 1."""
        own = self.study.design.matrix @ self.draws.values["gamma"].mean(axis=(0, 1))
        return pd.DataFrame({"BPSA": own, "PSA": self.psa.log_odds.to_numpy()}, self.study.design.index)

    def coefficients(self, alpha: float = 0.05) -> pd.DataFrame:
        """The exposure's coefficient, then the exposure model's, by `BPSA` and by `PSA`: the paper's Table 1."""
        beside, values = self.psa.coefficients(alpha).drop(columns="p"), self.draws.values
        both = np.dstack([values["log_cOR" if "log_cOR" in values else "RD"], values["gamma"]])
        return pd.concat(
            {"BPSA": posterior_table(both.reshape(-1, len(beside)), beside.index, alpha), "PSA": beside}, axis=1
        )

    def balance(self, alpha: float = 0.05) -> ScoreBalance:
        """Each covariate's association with the exposure and with the outcome: crude, and given either score."""
        assert self.psa.knots is not None
        scores = self.log_odds
        terms = {name: spline(scores[name].to_numpy(), self.psa.knots) for name in ("PSA", "BPSA")}
        return score_balance(self.study, terms, alpha)

    def plot_scores(self, ax: Axes | None = None) -> Axes:
        """The paper's Figure 1: each row's score by BPSA against that by PSA."""
        psa, bpsa = expit(self.log_odds[["PSA", "BPSA"]].to_numpy().T)
        return scatter(psa, bpsa, "Propensity scores", ("PSA", "BPSA"), ax)


def both_models(beside: AdjustedEffect, prior: str, rescale: bool) -> tuple[ScoreAndOutcome, Floats, Floats]:
    """With each column's origin and unit. Rescaled, a binary one is 0 or 1, and any other has mean 0 and sd 1/2."""
    study, design = beside.study, beside.study.design
    origins, units = np.zeros(len(design.names)), np.ones(len(design.names))
    if rescale:
        cohort = Cohort.of(study)
        (low, _, binary), (means, units[1:]) = cohort.ranges, cohort.moments
        origins[1:] = np.where(binary, low, means)
    assert beside.knots is not None
    exposure = Target.of((design.matrix - origins) / units, study.exposure.values, prior)
    return ScoreAndOutcome(exposure, study.y, beside.knots, prior), origins, units


def _linear_outcome(study: Study, gamma: Floats, knots: Floats, debias: bool, random: np.random.Generator) -> Floats:
    """For each gamma, the two mean outcomes under a linear model with flat priors on its coefficients and log sd."""
    gamma = np.vstack([gamma, gamma.mean(axis=0)])
    a, y, parts = study.exposure.values - study.exposure.values.mean(), study.y - study.y.mean(), []
    for part in draw_blocks(len(gamma), len(y)):
        g = spline(gamma[part] @ study.design.matrix.T, knots)
        g -= g.mean(axis=1, keepdims=True)
        inverse, sums = np.linalg.pinv(g.transpose(0, 2, 1) @ g, 1e-12, hermitian=True), np.array([a, y]) @ g
        parts.append(np.array([[a @ a, a @ y], [a @ y, y @ y]]) - sums @ inverse @ sums.transpose(0, 2, 1))
    (aa, ay), (_, yy) = np.concatenate(parts)[:-1].transpose(1, 2, 0)
    sd = np.sqrt(np.maximum(yy - ay**2 / aa, 0) / random.chisquare(len(y) - 4, len(aa)))
    slopes = ay / aa + debias * (parts[-1][-1, 0, 1] / parts[-1][-1, 0, 0] - np.mean(ay / aa))
    beta, level = random.normal(slopes, sd / np.sqrt(aa)), random.normal(study.y.mean(), sd / np.sqrt(len(y)))
    return level[:, None] + np.outer(beta, [0, 1] - study.exposure.values.mean())


def _check(study: Study, feedback: bool) -> None:
    if study.family == "poisson" or (feedback and study.family != "binomial"):
        raise InputError(
            "bpsa needs a binary or continuous outcome, and with feedback a binary one. Use psa, or leave out feedback."
        )
    if (width := len(study.design.names)) > MAX_COLUMNS:
        raise InputError(f"bpsa takes at most {MAX_COLUMNS} columns, and the covariates have {width:,}. Use bayes_ipw.")


def bpsa(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Covariates,
    feedback: bool = False,
    **options: Unpack[JointOptions],
) -> BayesianAdjustment:
    """Bayesian propensity score analysis: `psa` with a spline, averaged over the uncertainty in the score.

    By default the score is drawn from the exposure's model alone. `feedback=True` is the joint model of McCandless,
    Gustafson, Austin and Levy (2009), in which the outcome shapes the score, and biases the effect. It takes the
    sampling options of `bayes_propensity`, and:

    - `prior`: "paper" (the default), N(0, (log 15 / 2)^2); "wide", N(0, 1000); or "uniform", from -10 to 10.
    - `rescale`: the priors apply to continuous covariates centred and scaled to sd 1/2, unless this is False.
    - `debias`: a drawn score is noisier than the mean score, and leaves some confounding. So without feedback the
      effect's draws are centred as at the mean score, unless this is False.
    - `family`, as for `ipw`. A continuous outcome has a linear model with flat priors, and no feedback.

    >>> import covadjust as ca
    >>> result = ca.bpsa(ca.load_nhefs(), "death", "qsmk", ["sex", "age", "smokeyrs"], seed=1)
    >>> result.tidy().index.tolist(), result.coefficients().columns.levels[0].tolist()
    (['RD', 'RR', 'OR', 'cOR'], ['BPSA', 'PSA'])
    """
    check_keywords(options, JointOptions)
    prior, sampler = options.get("prior", "paper"), Sampler.of(options, warmup=300)
    check_choice("prior", prior, PRIORS)
    study = build_study(data, outcome, exposure, covariates, options.get("family"))
    _check(study, feedback)
    beside = adjust_for_score(study, "spline")
    model, origins, units = both_models(beside, prior, options.get("rescale", True))
    binary, p, debias = study.family == "binomial", len(units), options.get("debias", True) and not feedback
    modes = model.joint_modes(sampler.generator(0, 0)) if feedback else model.own_mode()
    labels = {"gamma": study.design.names, "mean": study.exposure.levels}
    labels |= {"xi": ("g1", "g2", "g3")} if binary else {}

    def watch(states: Floats) -> Draws:
        gamma = states[..., :p] / units
        gamma[..., 0] -= gamma @ origins
        if binary and debias:
            model.debias(states.reshape(-1, model.width))
        if binary:
            means, own = states[..., -2:], {"log_cOR": states[..., p], "xi": states[..., p + 1 : -2]}
        else:
            means, own = _linear_outcome(study, gamma.reshape(-1, p), model.knots, debias, sampler.generator(0, 0)), {}
        means = means.reshape(*states.shape[:2], 2)
        return Draws(effect_draws(study, means) | own | {"mean": means, "gamma": gamma}, labels)

    start = partial(model.start, modes, INNER_STEPS * (binary and not feedback))
    _, draws, run = sampler.run(start, model.width, watch, "BPSA")
    kind = "The outcome feeds back into the score, which can bias the effect." if feedback else ""
    notes = [
        kind or "The score is drawn from the exposure's model alone.",
        *["The effect's draws are centred as at the mean score."] * debias,
        f"Priors are {_PRIOR_NOTES[prior]}" + " in that model, and flat in the outcome's" * (not binary) + ".",
        *[f"The chains move between {len(modes.centres)} modes."] * (len(modes.centres) > 1),
        run,
        draws.verdict("all quantities"),
    ]
    title = f"BPSA{' with feedback' * bool(feedback)}: effect of {study.comparison}"
    return BayesianAdjustment(title, study, draws, tuple(notes), beside)
