"""Seeded awkward data sets that several tests share."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

import covadjust as ca
from covadjust.selection.paths import full_candidate
from covadjust.selection.stepwise import make_procedure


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
