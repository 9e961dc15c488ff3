"""Seeded awkward data sets that several tests share."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

import covadjust as ca
from covadjust.stepwise.paths import full_candidate
from covadjust.stepwise.selection import make_procedure


def awkward_data(seed, sizes=(30, 60, 120, 250, 600), most=11):
    """A binary outcome with normal, skewed, binary, rare, factor and sometimes separating covariates."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice(sizes))
    shared = rng.normal(size=n)
    makers = [
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n) * 0.5 + shared,
        lambda: np.exp(rng.normal(size=n)),
        lambda: (rng.random(n) < 0.4) * 1.0,
        lambda: (rng.permutation(n) < rng.integers(1, 7)) * 1.0,
        lambda: rng.choice(list("pqrs"), n, p=[0.5, 0.3, 0.15, 0.05]),
    ]
    count = rng.integers(3, max(4, min(most, n // 7)))
    data = pd.DataFrame({f"x{j}": makers[rng.integers(6)]() for j in range(count)})
    numbers = data.select_dtypes("number").to_numpy()
    effects = rng.normal(size=numbers.shape[1]) * rng.choice([0, 0.3, 1], numbers.shape[1])
    data["y"] = (rng.random(n) < expit(numbers @ effects + rng.choice([0, -1, -2.5]))) * 1.0
    if rng.random() < 0.2:
        data["cut"] = data["y"] * (rng.random(n) < 0.3)
    return data


def both_paths(seed):
    """Elimination with screening and with every term tested, or None if the data cannot be fitted."""
    model = ["firth", "flic", "flac", "glm"][seed % 4]
    criterion, alpha = [("p", 0.157), ("p", 0.157), ("p", 0.01), ("aic", 0.157), ("bic", 0.157)][seed % 5]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ca.CovadjustWarning)
        try:
            fit = getattr(ca, model)("y ~ .", awkward_data(seed), **({"family": "binomial"} if model == "glm" else {}))
        except ca.InputError:
            return None
    screened = make_procedure(fit, None, alpha, criterion)
    exhaustive = replace(screened, rule=replace(screened.rule, screen=False))
    return [procedure.run(full_candidate(fit.design, fit.solution))[0] for procedure in (screened, exhaustive)]


def assert_same_paths(seeds):
    """Returns the number of data sets compared."""
    compared = 0
    for seed in seeds:
        if paths := both_paths(seed):
            assert [step.term for step in paths[0]] == [step.term for step in paths[1]], seed
            np.testing.assert_allclose(*([step.statistic for step in path] for path in paths), atol=1e-6, err_msg=seed)
            compared += 1
    return compared


def confounded(seed, n=400, count=6, binary_exposure=True, family="gaussian", strength=0.5):
    """x0 and x1 confound, x2 predicts only the exposure and x3 only the outcome. The linear effect of a is 0.5."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, count))
    signal = strength * (x[:, 0] - x[:, 1] + x[:, 2])
    a = (rng.random(n) < expit(signal)) * 1.0 if binary_exposure else signal + rng.normal(size=n)
    eta = 0.5 * a + 0.5 * x[:, 0] - 0.3 * x[:, 1] + 0.4 * x[:, 3]
    outcomes = {"gaussian": lambda: eta + rng.normal(size=n), "poisson": lambda: rng.poisson(np.exp(eta))}
    y = outcomes.get(family, lambda: (rng.random(n) < expit(eta - 1)) * 1.0)()
    return pd.DataFrame(x).add_prefix("x").assign(a=a, y=y)
