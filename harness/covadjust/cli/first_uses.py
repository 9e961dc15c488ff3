"""Small analyses that between them call every kernel. Those in one function share kernels, and so a process."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import covadjust as ca

_COVARIATES = ["age", "sex", "smokeyrs"]
_BINARY = "death", "qsmk", _COVARIATES
_CONTINUOUS = "wt82_71", "qsmk", _COVARIATES
_FORMULA = "death ~ qsmk + age + sex"
_SHORT: dict[str, Any] = {"chains": 1, "draws": 20, "warmup": 10, "thin": 1, "seed": 1, "progress": False}


def _with_tests(fit: Any) -> None:
    fit.tidy(method="profile")
    fit.profile(fit.params.index[1], points=2)


def _glm() -> None:
    data = ca.load_nhefs()
    fit = ca.glm(_FORMULA, data, "binomial")
    _with_tests(fit)
    fit.residuals()
    ca.backward(fit, criterion="aic")
    ca.forward(fit)
    ca.glm(_FORMULA, data, "binomial", "probit")
    ca.glm(_FORMULA, data.loc[data.index.repeat(20)], "binomial")  # a fit to many rows starts another way
    ca.match(data, *_BINARY)
    ca.match(data, *_BINARY, replace=True)


def _firth() -> None:
    fit = ca.flic(_FORMULA, ca.load_nhefs())
    _with_tests(fit)
    ca.backward(fit)
    float(fit.llf)


def _many_levels() -> None:
    data = ca.load_nhefs()
    _with_tests(ca.firth("death ~ qsmk + site", data[:700].assign(site=(np.arange(700) % 70).astype(str))))


def _survival() -> None:
    data = ca.load_cohort()
    fit = ca.cox("Surv(years, died) ~ treated + age", data)
    _with_tests(fit)
    fit.tests()
    fit.proportional_hazards()
    fit.residuals("score")
    for method in ("standardize", "ipw", "aipw"):
        ca.effect(data, "Surv(years, died)", "treated", ["age"], method, horizon=2).tidy()


def _cox_with_many_levels() -> None:
    data = ca.load_cohort()
    fit = ca.cox("Surv(years, died) ~ treated + factor(ward)", data.assign(ward=data.groupby("died").cumcount() % 70))
    fit.conf_int(method="profile", terms="treated")
    fit.profile("treated", points=2)
    fit.tests()


def _bac() -> None:
    data = ca.load_nhefs()
    for roles in (_BINARY, ("wt82_71", "wt71", _COVARIATES)):
        ca.bac(data, *roles)
        ca.bac(data, *roles, method="mcmc", seed=1)
    ca.bac_strategies(data, *_CONTINUOUS, n_boot=0)


def _bayesian_scores() -> None:
    from scipy import sparse

    data = ca.load_nhefs()
    matrix = sparse.csc_array(data[_COVARIATES].to_numpy(float))
    for model in ("horseshoe", "student_t", "bart"):
        ca.bayes_ipw(data, *_BINARY, model, **_SHORT)
        ca.bayes_ipw(data, "wt82_71", "qsmk", matrix, model, **_SHORT)


def _bpsa() -> None:
    data = ca.load_nhefs()
    ca.bpsa(data, *_BINARY, **_SHORT)
    ca.bpsa(data, *_BINARY, debias=False, **_SHORT)
    ca.bpsa(data, *_BINARY, feedback=True, **_SHORT)


def _random_numbers() -> None:
    random = ca.RRandom(1)
    random.runif(1000)
    random.rnorm(2)
    random.rbinom(2, 5, 0.5)
    random.sample(5)
    random.sample(5, replace=True)


FIRST_USES: dict[str, Callable[[], None]] = {  # the slowest to compile first
    "Firth's methods": _firth,
    "survival": _survival,
    "glm and matching": _glm,
    "factors with many levels": _many_levels,
    "Cox with many levels": _cox_with_many_levels,
    "BAC": _bac,
    "BPSA": _bpsa,
    "Bayesian scores": _bayesian_scores,
    "R's random numbers": _random_numbers,
}


def first_use(position: int) -> None:
    """Run one of the FIRST_USES."""
    with warnings.catch_warnings(action="ignore"):
        list(FIRST_USES.values())[position]()
