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
