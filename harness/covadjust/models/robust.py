"""A glm's sandwich covariance, and where it has no variance to give.

A sandwich measures how much clusters (or rows) disagree. If one cluster alone determines some combination of the
coefficients, the fit meets that cluster exactly along it, and the sandwich would call its variance zero. That is so
when the clusters are the arms, when one cluster holds all the exposed, and for a level of one row.

All of it is worked out in whitened coordinates, in which the information is the identity.
"""

from functools import singledispatch

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_choice
from covadjust.models.grouped.information import GroupedInformation
from covadjust.models.information import Information
from covadjust.results.sandwich import cluster_sums

_FULL_LEVERAGE = 1 - 1e-8


def corrected_scores(information: Information, weights: Floats, scores: Floats, kind: str, clustered: bool) -> Floats:
    """The rows' scores in eta, times the small-sample factor of R's sandwich package. `weights` are the fit's V."""
    check_choice("cov_type", kind, ["HC0", "HC1"] if clustered else ["HC0", "HC1", "HC2", "HC3"])
    n, rank = len(scores), information.rank
    if n <= rank:
        raise InputError("Robust covariance needs more rows than coefficients. Use a smaller model.")
    if kind == "HC0":
        return scores
    if kind == "HC1":
        return scores * np.sqrt((n - 1 if clustered else n) / (n - rank))
    leverage = weights * information.row_variances()
    leverage[leverage > _FULL_LEVERAGE] = 0.0  # such a row has no residual to scale up
    return scores / (np.sqrt(1 - leverage) if kind == "HC2" else 1 - leverage)


@singledispatch
def meat_root(information: Information, scores: Floats, clusters: Ints | None) -> Floats:
    """R with R'R the sum of the squared scores of the clusters. By default each row is a cluster."""
    terms = (information.whitened_rows() * scores).T
    return np.asarray(np.linalg.qr(terms if clusters is None else cluster_sums(terms, clusters), mode="r"))


def _pivoted_root(matrix: Floats) -> Floats:
    """R with R'R equal to a matrix that may be singular, which it overwrites."""
    from scipy.linalg.lapack import dpstrf

    sizes = np.sqrt(matrix.diagonal())
    sizes[sizes == 0] = 1.0
    matrix /= sizes
    matrix /= sizes[:, None]
    triangle, pivots, rank, _ = dpstrf(matrix.T, overwrite_a=True)
    root = np.triu(triangle[:rank]).take(np.argsort(pivots), axis=1)
    root *= sizes
    return root


@meat_root.register
def _grouped_meat_root(information: GroupedInformation, scores: Floats, clusters: Ints | None) -> Floats:
    from scipy import sparse

    information.check_square()
    within: Floats = (information.within().whitened_rows() * scores).T
    of_levels = scores * np.sqrt(information.level_variances)[information.codes]
    units = np.arange(len(scores))
    if clusters is not None:
        within = cluster_sums(within, clusters)
        units = np.unique(clusters, return_inverse=True)[1]
        of_levels *= np.sqrt(len(within) / (len(within) - 1))  # as in those sums
    shape = len(within), len(information.level_variances)
    levels = sparse.csc_array((of_levels, (units, information.codes)), shape)[:, 1:]
    count = within.shape[1]
    meat = np.zeros((information.rank, information.rank))
    meat[:count, :count] = within.T @ within
    meat[count:, :count] = levels.T @ within
    meat[:count, count:] = meat[count:, :count].T
    meat[count:, count:] = (levels.T @ levels).toarray()
    return _pivoted_root(meat)


def _near_null(matrix: Floats) -> Floats:
    """The axes, one in a row, along which the information that is left without a cluster is as good as zero."""
    shares, axes = np.linalg.eigh(matrix)
    return axes.T[shares < 1 - _FULL_LEVERAGE]


def _orthonormal(information: Information, weights: Floats, rows: Ints) -> Floats:
    return information.whitened_part(rows) * np.sqrt(weights[rows])


@singledispatch
def lone_directions(information: Information, weights: Floats, clusters: Ints) -> Floats:
    """Unit vectors, one in a row, along which a single cluster has leverage 1."""
    leverage = np.bincount(clusters, weights * information.row_variances())
    found: list[Floats] = [np.empty((0, information.rank))]
    for cluster in np.flatnonzero(leverage > _FULL_LEVERAGE):  # at most one for each column
        own = _orthonormal(information, weights, np.flatnonzero(clusters == cluster))
        found.append(_near_null(np.eye(len(own)) - own @ own.T))
    return np.concatenate(found)


@lone_directions.register
def _grouped_lone_directions(information: GroupedInformation, weights: Floats, clusters: Ints) -> Floats:
    """A level that lies in one cluster is such a direction itself. The other levels are eliminated, as in the fit."""
    count, within = len(information.level_variances), information.within()
    of_levels = np.sqrt(weights * information.level_variances[information.codes])
    cells, cell_of = np.unique(clusters * count + information.codes, return_inverse=True)
    cluster_of, level_of = np.divmod(cells, count)
    shares = np.bincount(cell_of, of_levels**2)
    is_whole = shares > _FULL_LEVERAGE
    whole = np.zeros((is_whole.sum(), information.rank))
    whole[np.arange(len(whole)), within.rank - 1 + level_of[is_whole]] = 1.0
    found = [whole]

    # Along any other direction a cluster's leverage is at most that in the other columns, plus its share of a level.
    largest_share = np.zeros(cluster_of[-1] + 1)
    np.maximum.at(largest_share, cluster_of[~is_whole], shares[~is_whole])
    bound = np.bincount(clusters, weights * within.row_variances()) + largest_share
    for cluster in np.flatnonzero(bound > _FULL_LEVERAGE):
        rows = np.flatnonzero(clusters == cluster)
        own, codes = _orthonormal(within, weights, rows), information.codes[rows]
        cross = np.array([np.bincount(codes, column * of_levels[rows], count)[1:] for column in own])
        left = 1 - np.bincount(codes, of_levels[rows] ** 2, count)[1:]
        slopes = cross / np.where(left > 1 - _FULL_LEVERAGE, left, np.inf)
        axes = _near_null(np.eye(len(own)) - own @ own.T - slopes @ cross.T)
        directions = np.hstack([axes, axes @ slopes])
        found.append(directions / np.linalg.norm(directions, axis=1, keepdims=True))
    return np.concatenate(found)
