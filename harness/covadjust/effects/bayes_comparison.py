"""`bayes_comparison`: the six estimators of Spertus and Normand (2017) on one set of rows."""

from dataclasses import dataclass
from typing import Any

from covadjust.diagnostics.differences import Balance
from covadjust.effects import ipw
from covadjust.effects.bayes_ipw import BayesIpwEffect, ScoreDraws, WeightingStep
from covadjust.effects.tmle import Targeting
from covadjust.effects.weighted import weighted_effect
from covadjust.errors import ConvergenceError, InputError, warn
from covadjust.inference.comparison import EffectComparison
from covadjust.inference.effect import Effect
from covadjust.mcmc.sampler import ChainSettings
from covadjust.models.outcome import Regression
from covadjust.resampling.schemes import fixed_seed
from covadjust.results.origin import reportable
from covadjust.study.estimands import check_estimand
from covadjust.study.study import Study, build_study
from covadjust.weighting.bayesian import sample_scores
from covadjust.weighting.choice import choose_weighter

_FREQUENTIST = ("naive", "ipw", "tmle")
_BAYESIAN = ("student_t", "horseshoe", "bart")


@dataclass(frozen=True, eq=False, repr=False)
class BayesComparison(EffectComparison):
    """The result of `bayes_comparison`."""

    def balance(self) -> Balance:
        """Standardised differences before weighting, and their mean over the draws of each Bayesian model."""
        checks = {name: own.balance() for name, own in self.results.items() if isinstance(own, BayesIpwEffect)}
        first = checks["horseshoe"]
        after = {f"smd_{name}": check.table["smd_after"] for name, check in checks.items()}
        notes = ("smd is exposed less unexposed, over the unweighted standard deviation that suits the estimand.",)
        return Balance(first.table.loc[:, :"smd_before"].assign(**after), first.title, notes)


def _frequentist(name: str, study: Study, estimand: str) -> Effect:
    if name == "naive":
        study = study.without_covariates()
    weighter = choose_weighter(study, "glm", estimand)
    if name != "tmle":
        return weighted_effect(ipw.NAME, study, ipw.hajek_mean, None, weighter)
    check_estimand(estimand, ("ATE", "ATT", "ATC"))
    model = Regression.of_study(study, study.design.columns)
    return weighted_effect("TMLE", study, Targeting(study.family), model, weighter)


@reportable
def bayes_comparison(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    *,
    estimand: str = "ATE",
    family: str | None = None,
    integrate: bool = True,
    size: str = "kish",
    debias: bool = True,
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    thin: int | None = None,
    seed: int | None = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> BayesComparison:
    """The naive estimate, `ipw` and `tmle`, beside `bayes_ipw` with Student-t, horseshoe and BART scores.

    It takes the options of `bayes_ipw` that apply to all three models. Where `ipw` or `tmle` has no answer, as with
    more covariates than rows, its row is NaN and a warning says why. Spertus and Normand (2017).

    >>> import covadjust as ca
    >>> ca.bayes_comparison(ca.load_nhefs(), "death", "qsmk", ["sex", "age"], draws=200, seed=1).tidy().index.tolist()
    ['naive', 'ipw', 'tmle', 'student_t', 'horseshoe', 'bart']
    """
    step = WeightingStep(check_estimand(estimand), integrate, size, debias)
    settings = ChainSettings(chains, draws, warmup, thin, fixed_seed(seed), n_jobs, progress)
    study = build_study(data, outcome, exposure, covariates, family)
    study.exposure.require_two_levels("bayes_comparison")
    bayesian = {}
    for model in _BAYESIAN:
        scores = ScoreDraws(sample_scores(study, model, settings), slice(None))
        bayesian[model] = step.run(study, scores, settings)

    frequentist = {}
    notes = ["The last three have credible limits.", f"The chains have the seed {settings.seed}."]
    for name in _FREQUENTIST:
        try:
            frequentist[name] = _frequentist(name, study, step.estimand)
        except (InputError, ConvergenceError) as error:
            notes.append(warn(f"{name} has no answer: {error}"))
    title = f"Effect ({step.estimand}) of {study.comparison}"
    return BayesComparison(title, (*_FREQUENTIST, *_BAYESIAN), frequentist | bayesian, (*notes, *study.notes()))
