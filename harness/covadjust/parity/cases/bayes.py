"""The Bayesian propensity methods: closed forms against R, and samplers against rstanarm, dbarts and mcmc."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from covadjust.effects.arm_posterior import weighted_arms
from covadjust.effects.bpsa import both_models, bpsa
from covadjust.effects.doubly_robust_draws import AugmentedMeans
from covadjust.effects.linked_bootstrap import LinkedBootstrap
from covadjust.effects.outcome_draws import OutcomeDraws
from covadjust.effects.psa import psa
from covadjust.kernels.interrupts import off_main_thread
from covadjust.mcmc.sampler import NamedDraws
from covadjust.models.generalized import glm
from covadjust.parity.case import Case
from covadjust.parity.monte_carlo import batch_summary, by_seeds, by_z
from covadjust.weighting.bayesian import bayes_propensity
from covadjust.weighting.joint import PRIORS
from covadjust.weighting.scores import Scores
from covadjust.weighting.spline import quartile_knots, spline

_FEW = ["age", "stay", "female", "dx1", "dx2", "dx3", "dx5", "dx9"]
_ALL = {"exposure": "treated", "covariates": ["age", "stay", "bmi", "female", *(f"dx{j + 1}" for j in range(20))]}
_MODEL: dict[str, Any] = {"outcome": "died", "exposure": "treated", "covariates": _FEW}
_RUN: Any = {"seed": 1, "progress": False}


def _beta(data: Any, size: str, stretch: list[float], **model: Any) -> dict[str, Any]:
    fit = psa(data, **model)
    scores = Scores.from_log_odds(np.outer(stretch, fit.log_odds))
    arms = weighted_arms(fit.study, [scores], "ATE", size == "kish")
    return dict(zip("ab", arms.beta_parameters(), strict=True))


def _augmented(data: Any, estimand: str, stretch: list[float], **model: Any) -> dict[str, Any]:
    fit = psa(data, **model)
    study, log_odds = fit.study, np.outer(stretch, fit.log_odds)
    beta = glm(study.y, np.column_stack([study.design.matrix, study.exposure.values]), study.family).coefficients
    without, under = np.outer(stretch, beta[:-1]), np.outer(stretch, beta[:-1])
    under[:, 0] += np.multiply(stretch, beta[-1])
    outcomes = OutcomeDraws(study.covariates.x, (without, under), study.family == "binomial", ())
    arms = AugmentedMeans(study, estimand, lambda draws: Scores.from_log_odds(log_odds[draws]), outcomes).arms
    found = [{"means": arm.by_draw, "influence": arm.influence(corrected=False)[:20]} for arm in arms]
    return dict(zip(("unexposed", "exposed"), found, strict=True))


def _linked(data: Any, draws: int, **model: Any) -> dict[str, Any]:
    """Before the draws are widened for a small sample."""
    fit = psa(data, **model)
    bootstrap = LinkedBootstrap(fit)
    states = np.empty((1, draws, bootstrap.width))
    off_main_thread(partial(bootstrap.start(np.random.default_rng(1)), states[0], 1, False))
    gamma = dict(zip(fit.study.design.names, np.moveaxis(bootstrap.gamma(states), -1, 0), strict=True))
    without, under = states[..., -2], states[..., -1]
    return batch_summary(gamma | {"0": without, "1": under, "RD": under - without})


def _analysis(data: Any, **model: Any) -> dict[str, Any]:
    result = psa(data, by_arm=False, variance="model", **model)
    z = result.log_odds.to_numpy()
    effect = result.coefficients().iloc[0]
    found = {"beta": effect["estimate"], "beta_se": effect["se"], "means": result.means()["estimate"]}
    return found | {"se": result.tidy().loc["RD", "se"], "spline": spline(np.r_[-9, z[:20], 9], quartile_knots(z))}


def _balance(data: Any, **model: Any) -> dict[str, Any]:
    balance = psa(data, **model).balance()
    return {"table": balance.tidy()[["estimate", "se"]].to_numpy(), "spread": balance.spread().to_numpy()}


def _log_posterior(data: Any, prior: str, points: int, **model: Any) -> dict[str, Any]:
    both = both_models(psa(data, **model), prior, rescale=True)[0]
    target = both.exposure.with_outcome(both.y, both.knots)
    bound = PRIORS[prior][1]
    values = []
    for i in range(1, points + 1):
        theta = np.sin(i * np.arange(1, both.width - 1))
        jacobian = np.log1p(-((theta / bound) ** 2)).sum() if bound else 0.0
        values.append(target.density(np.arctanh(theta / bound) if bound else theta)[0] - jacobian)
    return {"differences": np.array(values[1:]) - values[0]}


def _members(draws: NamedDraws, *names: str) -> dict[str, Any]:
    return {label: draws.values[name][..., j] for name in names for j, label in enumerate(draws.labels[name])}


def _shrinkage(data: Any, draws: int, **model: Any) -> dict[str, Any]:
    return batch_summary(_members(bayes_propensity(data, draws=draws, thin=3, **model, **_RUN).draws, "coefficients"))


def _bart(data: Any, **model: Any) -> dict[str, Any]:
    return {"first": bayes_propensity(data, model="bart", warmup=500, thin=1, **model, **_RUN).mean_scores}


def _joint(data: Any, draws: int, spacing: int, **model: Any) -> dict[str, Any]:
    found = bpsa(data, draws=draws // 2, debias=False, **model, **_RUN).draws
    return batch_summary(
        _members(found, "gamma", "xi", "mean") | {name: found.values[name] for name in ("log_cOR", "RD")}
    )


def _case(name: str, function: str, python: Any, arguments: Any, package: str = "", judge: Any = None) -> Case:
    scripts = ("model.R", "glm.R", "bayes.R", "samplers.R") if package else ("model.R", "glm.R", "bayes.R")
    packages = (package,) if package else ()
    return Case(name, scripts, function, python, "data/claims", arguments, packages, judge=judge)


def cases() -> Iterator[Case]:
    """The closed forms, then each sampler."""
    step, made_up = ("model.R", "glm.R", "beta_step.R"), _MODEL | {"stretch": [0.5, 1.0, 2.0]}
    for name, size in (("published", "arm"), ("kish", "kish")):
        yield Case(f"bayes/beta-{name}", step, "beta_parameters", _beta, "data/claims", made_up | {"size": size})
    for outcome, family in (("died", "binomial"), ("cost", "gaussian")):
        for estimand in ("ATE", "ATT", "overlap"):
            arguments = made_up | {"outcome": outcome, "family": family, "estimand": estimand}
            yield Case(
                f"bayes/augmented-{family}-{estimand}", step, "augmented_draws", _augmented, "data/claims", arguments
            )
        scripts = ("model.R", "glm.R", "bayes.R", "samplers.R", "linked_bootstrap.R")
        arguments = _MODEL | {"outcome": outcome, "family": family, "draws": 4000}
        yield Case(
            f"sampler/linked-{family}", scripts, "linked_bootstrap", _linked, "data/claims", arguments, judge=by_z
        )
    for adjust in ("spline", "quintiles"):
        for outcome, family in (("died", "binomial"), ("cost", "gaussian"), ("visits", "poisson")):
            arguments = _MODEL | {"outcome": outcome, "family": family, "adjust": adjust}
            yield _case(f"psa/{adjust}-{family}", "score_analysis", _analysis, arguments)
        yield _case(f"psa/{adjust}-balance", "score_balance", _balance, _MODEL | {"adjust": adjust})
    for prior in PRIORS:
        yield _case(f"bayes/posterior-{prior}", "log_posterior", _log_posterior, _MODEL | {"prior": prior, "points": 8})
    for model in ("horseshoe", "student_t"):
        yield _case(
            f"sampler/{model}", "stan_scores", _shrinkage, _ALL | {"model": model, "draws": 2500}, "rstanarm", by_z
        )
    yield _case("sampler/bart", "bart_scores", _bart, _ALL | {"draws": 2000}, "dbarts", by_seeds)
    for name, prior, feedback in (
        ("cut", "paper", False),
        ("joint", "paper", True),
        ("joint-uniform", "uniform", True),
    ):
        arguments = _MODEL | {"prior": prior, "feedback": feedback, "draws": 4000 if feedback else 2000, "spacing": 50}
        yield _case(f"sampler/bpsa-{name}", "metropolis_bpsa", _joint, arguments, "mcmc", by_z)
