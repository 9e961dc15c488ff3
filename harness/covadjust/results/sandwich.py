"""Robust covariance, with the small-sample factors of R's sandwich package."""

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_choice


def cluster_sums(influence: Floats, clusters: Ints) -> Floats:
    """The influence of each of G clusters, scaled so that the variance has the factor G / (G - 1)."""
    distinct, clusters = np.unique(clusters, return_inverse=True)
    if len(distinct) < 2:
        raise InputError("cluster has only one value. Give a column that tells the clusters apart.")
    sums = np.column_stack([np.bincount(clusters, column) for column in influence.T])
    return sums * np.sqrt(len(distinct) / (len(distinct) - 1))


def sandwich_factor(influence: Floats, leverage: Floats, rank: int, kind: str, clusters: Ints | None) -> Floats:
    """A matrix F with covariance F'F, from each row's influence on the estimates, (n, estimates)."""
    n = len(influence)
    check_choice("cov_type", kind, ["HC0", "HC1", "HC2", "HC3"] if clusters is None else ["HC0", "HC1"])
    if n <= rank:
        raise InputError("Robust covariance needs more rows than coefficients. Use a smaller model.")
    scale = 1.0
    if clusters is not None:
        influence, scale = cluster_sums(influence, clusters), (n - 1) / (n - rank) if kind == "HC1" else 1.0
    elif kind == "HC1":
        scale = n / (n - rank)
    elif kind != "HC0":
        if leverage.max() > 1 - 1e-10:
            raise InputError(f"{kind} is undefined: a row has leverage 1, as when it is alone in a level. Use HC1.")
        influence = influence / ((1 - leverage) ** (0.5 if kind == "HC2" else 1.0))[:, None]
    return np.sqrt(scale) * np.linalg.qr(influence, mode="r")
