"""Seeded data for the benchmarks."""

import numpy as np
import pandas as pd


def logistic_data(n, covariates, seed, event_share=0.2):
    """An outcome y, an exposure a and correlated covariates, half of which matter a little."""
    rng = np.random.default_rng(seed)
    x = np.sqrt(0.7) * rng.normal(size=(n, covariates)) + np.sqrt(0.3) * rng.normal(size=(n, 1))
    signal = x @ (np.log(1.05) * (np.arange(covariates) < covariates / 2) + np.log(1.2) * (np.arange(covariates) < 2))
    a = rng.random(n) < 1 / (1 + np.exp(-signal))
    y = rng.random(n) < 1 / (1 + np.exp(-(np.log(event_share / (1 - event_share)) - 0.3 + 0.4 * a + signal)))
    return pd.DataFrame({"y": y * 1.0, "a": a * 1.0} | {f"x{j + 1}": x[:, j] for j in range(covariates)})


def bac_data(n, covariates, seed, binary_exposure, predictors=4):
    """A continuous outcome y and an exposure a; `predictors` covariates predict a, and five predict y."""
    rng = np.random.default_rng(seed)
    x = np.sqrt(0.8) * rng.normal(size=(n, covariates)) + np.sqrt(0.2) * rng.normal(size=(n, 1))
    signal = x[:, :predictors] @ (rng.uniform(0.15, 0.4, predictors) * rng.choice([-1, 1], predictors))
    a = (rng.random(n) < 1 / (1 + np.exp(-signal))) * 1.0 if binary_exposure else signal + rng.normal(size=n)
    y = 0.3 * a + x[:, 2:7] @ rng.uniform(0.05, 0.4, 5) + rng.normal(size=n)
    return pd.DataFrame({"y": y, "a": a} | {f"x{j + 1}": x[:, j] for j in range(covariates)})
