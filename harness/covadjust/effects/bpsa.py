"""`bpsa`: regression on the exposure and the propensity score, over the score's posterior."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from covadjust.arrays import Floats
from covadjust.effects.linked_bootstrap import LinkedBootstrap
from covadjust.effects.psa import PsaEffect, adjust_for_score
from covadjust.effects.score_balance import ScoreBalance, score_balance
from covadjust.errors import InputError, Warned, check_choice
from covadjust.imputation.for_effect import takes_gaps
from covadjust.inference.contrasts import Contrasts
from covadjust.inference.posterior import BayesianEffect, contrast_draws, posterior_contrasts, posterior_of
from covadjust.mcmc.sampler import ChainSettings, NamedDraws, Sampler, posterior_table
from covadjust.plots.canvas import Axes
from covadjust.plots.curves import scatter
from covadjust.resampling.schemes import fixed_seed
from covadjust.results.origin import reportable
from covadjust.study.study import Study, build_study
from covadjust.weighting.bayesian import draw_blocks
from covadjust.weighting.joint import INNER_STEPS, PRIORS, ScoreAndOutcome, Target
from covadjust.weighting.spline import spline

MAX_COLUMNS = 500
_PRIOR_NOTES = {"paper": "N(0, (log 15 / 2)^2)", "wide": "N(0, 1000)", "uniform": "uniform from -10 to 10"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BpsaEffect(BayesianEffect):
    """The result of `bpsa`. `psa` is the analysis by maximum likelihood, whose knots it shares."""

    study: Study
    psa: PsaEffect
    is_bootstrap: bool  # whether the draws are the linked Bayesian bootstrap's

    @property
    def log_odds(self) -> pd.DataFrame:
        """Each row's score as log odds, by `BPSA` (the posterior mean) and by `PSA`: the paper's Figure 1."""
        own = self.study.design.matrix @ self.draws.values["gamma"].mean(axis=(0, 1))
        return pd.DataFrame({"BPSA": own, "PSA": self.psa.log_odds.to_numpy()}, self.study.index)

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


def both_models(beside: PsaEffect, prior: str, rescale: bool) -> tuple[ScoreAndOutcome, Floats, Floats]:
    """With each column's origin and unit. Rescaled, a binary one is 0 or 1, and any other has mean 0 and sd 1/2."""
    study, design = beside.study, beside.study.design
    origins, units = np.zeros(len(design.names)), np.ones(len(design.names))
    if rescale:
        low, _, binary = study.covariates.ranges
        means, units[1:] = study.covariates.moments
        origins[1:] = np.where(binary, low, means)
    assert beside.knots is not None
    exposure = Target.of((design.matrix - origins) / units, study.exposure.values, prior)
    return ScoreAndOutcome(exposure, study.y, beside.knots, prior), origins, units


def _residual_products(study: Study, gamma: Floats, knots: Floats) -> Floats:
    """For each gamma, the 2 x 2 cross products of the exposure and the outcome, given the spline in its score."""
    both = np.array([study.exposure.values, study.y])
    both -= both.mean(axis=1, keepdims=True)
    parts = []
    for part in draw_blocks(len(gamma), len(study.y)):
        terms = spline(gamma[part] @ study.design.matrix.T, knots)
        terms -= terms.mean(axis=1, keepdims=True)
        inverse = np.linalg.pinv(terms.transpose(0, 2, 1) @ terms, 1e-12, hermitian=True)
        sums = both @ terms
        parts.append(both @ both.T - sums @ inverse @ sums.transpose(0, 2, 1))
    return np.concatenate(parts)


def _linear_outcome(study: Study, gamma: Floats, knots: Floats, random: np.random.Generator) -> Floats:
    """For each gamma, the two mean outcomes under a linear model with flat priors on its coefficients and log sd."""
    n = len(study.y)
    (aa, ay), (_, yy) = _residual_products(study, gamma, knots).transpose(1, 2, 0)
    slopes = ay / aa
    sd = np.sqrt(np.maximum(yy - ay * slopes, 0) / random.chisquare(n - 4, len(aa)))
    beta = random.normal(slopes, sd / np.sqrt(aa))
    overall_mean = random.normal(study.y.mean(), sd / np.sqrt(n))
    return overall_mean[:, None] + np.outer(beta, [0, 1] - study.exposure.values.mean())


def _contrasts(study: Study) -> Contrasts:
    return posterior_contrasts(study, others=("cOR",) if study.family == "binomial" else ())


def _named_draws(study: Study, means: Floats, gamma: Floats, beta: Floats | None, xi: Floats | None) -> NamedDraws:
    """The outcome's coefficients `beta` and `xi` are those of a binary outcome."""
    values = contrast_draws(_contrasts(study), means)
    labels = {"gamma": study.design.names, "mean": study.exposure.levels}
    if beta is not None and xi is not None:
        values |= {"log_cOR": beta, "xi": xi}
        labels["xi"] = ("g1", "g2", "g3")
    return NamedDraws(values | {"mean": means, "gamma": gamma}, labels)


def _by_bootstrap(model: LinkedBootstrap, sampler: Sampler) -> tuple[NamedDraws, list[str]]:
    study = model.psa.study

    def watch(states: Floats) -> NamedDraws:
        beta = xi = None
        if study.family == "binomial":
            beta, xi = model.conditional_effect(states), model.spline_coefficients(states)
        return _named_draws(study, model.means(states), model.gamma(states), beta, xi)

    _, draws, _ = replace(sampler, warmup=0, thin=1).run(model.start, model.width, watch, "BPSA")
    notes = [
        f"Each of {sampler.chains * sampler.draws:,} Bayesian bootstrap draws refits the score and the outcome's "
        f"model with the same weights; seed {sampler.seed}."
    ]
    if model.psa.by_arm:
        notes.append("Each arm has its own spline in the score, so the effect may vary.")
    else:
        notes.append("The arms have too few rows or scores for a spline each, so a constant effect is assumed.")
    return draws, notes


def _by_likelihood(
    beside: PsaEffect, feedback: bool, prior: str, rescale: bool, sampler: Sampler
) -> tuple[NamedDraws, list[str]]:
    """The joint posterior, or the one with its feedback cut."""
    study = beside.study
    is_binary = study.family == "binomial"
    model, origins, units = both_models(beside, prior, rescale)
    modes = model.joint_modes(sampler.generator(0, 0)) if feedback else model.own_mode()
    p = len(units)

    def watch(states: Floats) -> NamedDraws:
        gamma = states[..., :p] / units
        gamma[..., 0] -= gamma @ origins
        if is_binary:
            return _named_draws(study, states[..., -2:], gamma, states[..., p], states[..., p + 1 : -2])
        means = _linear_outcome(study, gamma.reshape(-1, p), model.knots, sampler.generator(0, 0))
        return _named_draws(study, means.reshape(*states.shape[:2], 2), gamma, None, None)

    inner_steps = INNER_STEPS if is_binary and not feedback else 0
    _, draws, run = sampler.run(partial(model.start, modes, inner_steps), model.width, watch, "BPSA")
    if feedback:
        notes = ["The outcome feeds back into the score, which can bias the effect."]
    else:
        notes = ["The score is drawn from the exposure's model alone."]
    where = "" if is_binary else " in that model, and flat in the outcome's"
    notes += [f"Priors are {_PRIOR_NOTES[prior]}{where}.", "A constant effect is assumed."]
    if len(modes.centres) > 1:
        notes.append(f"The chains move between {len(modes.centres)} modes.")
    return draws, [*notes, run]


def _check(study: Study, feedback: bool) -> None:
    if study.family == "poisson" or (feedback and study.family != "binomial"):
        raise InputError(
            "bpsa needs a binary or continuous outcome, and with feedback a binary one. Use psa, or leave out feedback."
        )
    if (width := len(study.design.names)) > MAX_COLUMNS:
        raise InputError(f"bpsa takes at most {MAX_COLUMNS} columns, and the covariates have {width:,}. Use bayes_ipw.")


@reportable
@takes_gaps()
def bpsa(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    feedback: bool = False,
    *,
    prior: str | None = None,
    rescale: bool = True,
    debias: bool | None = None,
    family: str | None = None,
    missing: str = "drop",
    imputations: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    thin: int | None = None,
    seed: int | None = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> BpsaEffect:
    """Bayesian propensity score analysis: `psa` with a spline, averaged over the uncertainty in the score.

    By default each draw refits the score and the outcome's model with one set of Dirichlet weights. This is the linked
    Bayesian bootstrap of Stephens, Nobre, Moodie and Schmidt (2023), which has no other prior. It takes the sampling
    options of `bayes_propensity`, and:

    - `debias`: with False, the score is drawn from the posterior of the exposure's model, and the outcome's model
      from its own, given each score. That is wider than it need be. It is also used where an arm has under 15 events.
    - `feedback`: the joint model of McCandless, Gustafson, Austin and Levy (2009), in which the outcome shapes the
      score, and biases the effect. It needs a binary outcome.
    - `prior`, for those two: "paper" (the default), N(0, (log 15 / 2)^2); "wide", N(0, 1000); or "uniform", from
      -10 to 10. It applies to continuous covariates centred and scaled to sd 1/2, unless `rescale` is False.
      Giving either of these implies `debias=False`.
    - `family`, as for `ipw`.

    >>> import covadjust as ca
    >>> result = ca.bpsa(ca.load_nhefs(), "death", "qsmk", ["sex", "age", "smokeyrs"], seed=1)
    >>> result.tidy().index.tolist(), result.coefficients().columns.levels[0].tolist()
    (['RD', 'RR', 'OR', 'cOR'], ['BPSA', 'PSA'])
    """
    has_prior = prior is not None or not rescale
    if debias and has_prior and not feedback:
        raise InputError("debias=True is a Bayesian bootstrap, which takes no prior. Leave out prior and rescale.")
    prior = "paper" if prior is None else prior
    check_choice("prior", prior, PRIORS)
    debias = not has_prior if debias is None else debias
    sampler = ChainSettings(chains, draws, warmup, thin, fixed_seed(seed), n_jobs, progress).sampler(usual_warmup=300)
    study = build_study(data, outcome, exposure, covariates, family)
    _check(study, feedback)
    beside = adjust_for_score(study, "spline")
    linked = LinkedBootstrap(beside)
    is_bootstrap = debias and not feedback and linked.holds
    if is_bootstrap:
        drawn, notes = _by_bootstrap(linked, sampler)
    else:
        drawn, notes = _by_likelihood(beside, feedback, prior, rescale, sampler)
        if debias and not feedback:
            notes.insert(0, "An arm has too few events or non-events for a Bayesian bootstrap.")
    notes.append(drawn.verdict("all quantities"))
    notes += [note for note in beside.notes if isinstance(note, Warned)]
    return BpsaEffect(
        estimator="BPSA with feedback" if feedback else "BPSA",
        comparison=study.comparison,
        _outcome=study.outcome,
        uncertainty=posterior_of(_contrasts(study), drawn),
        notes=tuple(dict.fromkeys([*notes, *study.notes()])),
        draws=drawn,
        study=study,
        psa=beside,
        is_bootstrap=is_bootstrap,
    )
