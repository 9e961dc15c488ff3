"""The clusters' terms of a robust covariance."""

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError


def cluster_sums(influence: Floats, clusters: Ints) -> Floats:
    """The influence of each of G clusters, scaled so that the variance has the factor G / (G - 1)."""
    distinct, clusters = np.unique(clusters, return_inverse=True)
    if len(distinct) < 2:
        raise InputError("cluster has only one value. Give a column that tells the clusters apart.")
    sums = np.column_stack([np.bincount(clusters, column) for column in influence.T])
    return sums * np.sqrt(len(distinct) / (len(distinct) - 1))
