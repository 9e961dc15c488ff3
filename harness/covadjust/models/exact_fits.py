"""Where a sandwich has no variance to give.

A sandwich measures how much clusters (or rows) disagree. If one cluster alone determines some combination of the
coefficients, the fit meets that cluster exactly along it, and the sandwich would call its variance zero. That is so
when the clusters are the arms, when one cluster holds all the exposed, and for a level of one row.
"""

import numpy as np

from covadjust.arrays import Bools, Floats, Ints

FULL_LEVERAGE = 1 - 1e-8
_NEGLIGIBLE_SHARE = 1e-6


def lone_directions(orthonormal: Floats, clusters: Ints | None) -> Floats:
    """Unit vectors, one in a row, along which a single cluster has leverage 1. By default each row is a cluster.

    `orthonormal` is the weighted model matrix in coordinates in which the information is the identity.
    """
    leverage = np.einsum("ij,ij->i", orthonormal, orthonormal)
    if clusters is None:
        return orthonormal[leverage > FULL_LEVERAGE]
    directions = [orthonormal[:0]]
    for cluster in np.flatnonzero(np.bincount(clusters, leverage) > FULL_LEVERAGE):  # at most one for each column
        _, singular_values, axes = np.linalg.svd(orthonormal[clusters == cluster], full_matrices=False)
        directions.append(axes[singular_values**2 > FULL_LEVERAGE])
    return np.concatenate(directions)


def rest_on(directions: Floats, contrasts: Floats) -> Bools:
    """Whether each column of `contrasts`, in the same coordinates, owes some of its variance to those directions."""
    along = np.square(directions @ contrasts).sum(axis=0)
    return along > _NEGLIGIBLE_SHARE * np.square(contrasts).sum(axis=0)
