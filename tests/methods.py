"""Every public function that takes data, as one call on y, a and some covariates that gives a table."""

import numpy as np

import covadjust as ca

SAMPLING = {"draws": 100, "warmup": 50, "chains": 2, "thin": 1, "seed": 1}


def _fit(fitter, then=lambda fit, **options: fit.tidy(), **family):
    return lambda data, terms, **options: then(fitter(f"y ~ a + {' + '.join(terms)}", data, **family), **options)


def _effect(function, **fixed):
    return lambda data, terms, **options: function(data, "y", "a", terms, **fixed, **options).tidy()


_LOGISTIC = {"family": "binomial"}
DETERMINISTIC = {
    "glm": _fit(ca.glm, **_LOGISTIC),
    "firth": _fit(ca.firth),
    "flic": _fit(ca.flic),
    "flac": _fit(ca.flac),
    "drop1": _fit(ca.glm, ca.drop1),
    "add1": lambda data, terms: ca.add1(ca.firth("y ~ a", data), terms),
    "anova": _fit(ca.glm, ca.anova, **_LOGISTIC),
    "backward": _fit(ca.firth, lambda fit: ca.backward(fit, "a").fit.tidy()),
    "forward": _fit(ca.glm, lambda fit: ca.forward(fit, "a").fit.tidy()),
    "standardize": _fit(ca.flic, lambda fit: ca.standardize(fit, "a").tidy()),
    "effect": _effect(ca.effect),
    "bac": _effect(ca.bac),
    "ipw": _effect(ca.ipw),
    "aipw": _effect(ca.aipw),
    "tmle": _effect(ca.tmle),
    "psa": _effect(ca.psa),
    "entropy": _effect(ca.ipw, propensity="entropy"),
    "match": _effect(ca.match),
    "survey": lambda data, terms: ca.aipw(ca.survey(data), "y", "a", terms, missing="weight").tidy(),
    "balance": lambda data, terms: ca.balance(data.drop(columns="y"), "a", terms).tidy()[["smd_before", "smd_after"]],
}
RANDOM = {
    "bootstrap": lambda data, terms, **options: ca.bootstrap(
        lambda d: np.mean(d["y"]), data, 20, seed=1, **options
    ).tidy(),
    "bootstrap_selection": _fit(
        ca.flic, lambda fit, **options: ca.bootstrap_selection(fit, "a", n_boot=10, **options).tidy()
    ),
    "impute": _effect(ca.ipw, missing="impute", imputations=2, seed=1),
    "choose_omega": _effect(ca.choose_omega, repeats=3, seed=1),
    "bac_strategies": _effect(ca.bac_strategies, n_boot=5, seed=1),
    "bayes_propensity": lambda data, terms, **options: ca.bayes_propensity(
        data.drop(columns="y"), "a", terms, **SAMPLING, **options
    ).tidy(),
    "bayes_ipw": _effect(ca.bayes_ipw, **SAMPLING),
    "bayes_comparison": _effect(ca.bayes_comparison, **SAMPLING),
    "bpsa": _effect(ca.bpsa, **SAMPLING),
}
METHODS = DETERMINISTIC | RANDOM
