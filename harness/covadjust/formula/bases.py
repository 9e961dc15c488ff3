"""Polynomial and spline bases, with the columns that R's `poly`, `bs` and `ns` give."""

import numpy as np

from covadjust.arrays import Floats


def poly_recurrence(x: Floats, degree: int) -> tuple[Floats, Floats]:
    """The three-term recurrence of the polynomials that are orthonormal over `x`."""
    shifts, norms = np.empty(degree), np.empty(degree + 1)
    norms[0] = np.sqrt(len(x))
    done = [np.full(len(x), 1 / norms[0])]
    for k in range(degree):
        shifts[k] = x @ done[k] ** 2
        column = (x - shifts[k]) * done[k]
        for earlier in done:
            column -= (column @ earlier) * earlier
        norms[k + 1] = np.linalg.norm(column)
        done.append(column / norms[k + 1])
    return shifts, norms


def poly_basis(x: Floats, shifts: Floats, norms: Floats) -> Floats:
    """Those polynomials at any `x`, without the constant."""
    columns: list[Floats] = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for k, shift in enumerate(shifts):
        columns.append(((x - shift) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
    return np.column_stack(columns[2:])


def _b_splines(x: Floats, knots: Floats, degree: int, derivative: int = 0) -> Floats:
    """The Cox-de Boor recursion. Beyond the boundary the outermost pieces go on."""
    pieces = np.flatnonzero(np.diff(knots) > 0)
    piece = np.clip(np.searchsorted(knots, x, side="right") - 1, pieces[0], pieces[-1])
    basis = (np.arange(len(knots) - 1) == piece[:, None]).astype(float)
    for k in range(1, degree + 1):
        widths = knots[k:] - knots[:-k]
        scaled = basis * np.divide(1.0, widths, out=np.zeros_like(widths), where=widths > 0)
        if k > degree - derivative:
            basis = k * (scaled[:, :-1] - scaled[:, 1:])
        else:
            rising, falling = x[:, None] - knots[: -k - 1], knots[k + 1 :] - x[:, None]
            basis = rising * scaled[:, :-1] + falling * scaled[:, 1:]
    return basis


def _all_knots(interior: Floats, boundary: Floats, degree: int) -> Floats:
    return np.sort(np.concatenate([np.repeat(boundary, degree + 1), interior]))


def bs_basis(x: Floats, interior: Floats, boundary: Floats, degree: int, intercept: bool) -> Floats:
    """B-splines."""
    return _b_splines(x, _all_knots(interior, boundary, degree), degree)[:, int(not intercept) :]


def ns_basis(x: Floats, interior: Floats, boundary: Floats, intercept: bool) -> Floats:
    """Cubic B-splines rotated onto those that are straight at the boundary and beyond it."""
    knots, first = _all_knots(interior, boundary, 3), int(not intercept)
    inside = np.clip(x, *boundary)
    basis = _b_splines(inside, knots, 3)
    beyond = np.flatnonzero(inside != x)
    basis[beyond] += (x - inside)[beyond, None] * _b_splines(inside[beyond], knots, 3, derivative=1)
    curvature = _b_splines(boundary, knots, 3, derivative=2)[:, first:]
    # R's columns come from Householder reflections, which are applied even where there is nothing to zero.
    basis, curvature = basis[:, first:], curvature.T.copy()
    for k in range(2):
        mirror = curvature[k:, k] / np.linalg.norm(curvature[k:, k])
        mirror = -mirror if mirror[0] < 0 else mirror
        mirror[0] += 1.0
        curvature[k:] -= np.outer(mirror, mirror @ curvature[k:]) / mirror[0]
        basis[:, k:] -= np.outer(basis[:, k:] @ mirror, mirror) / mirror[0]
    return basis[:, 2:]


def rcs_basis(x: Floats, knots: Floats) -> Floats:
    """x, and the truncated cubics that are straight beyond the outer knots, on the scale of x."""
    beyond = np.maximum(x[:, None] - knots, 0)
    cubes = beyond * beyond * beyond
    inner, next_to_last, last = knots[:-2], knots[-2], knots[-1]
    curved = cubes[:, :-2] - cubes[:, [-2]] * (last - inner) / (last - next_to_last)
    curved += cubes[:, [-1]] * (next_to_last - inner) / (last - next_to_last)
    return np.column_stack([x, curved / (last - knots[0]) ** 2])
