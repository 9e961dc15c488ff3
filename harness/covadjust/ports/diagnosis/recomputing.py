"""Refit a model's rows under some hypothesis, with our own engine."""

import warnings
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import CovadjustError, CovadjustWarning
from covadjust.ports.records import FitRecord, Rows
from covadjust.rbridge.tolerances import largest_finite, relative_errors

REPRODUCES = 1e-4


def refit(like: FitRecord, rows: Rows, method: str = "") -> Any:
    """A fit of `rows` by the method, family and link of `like`; None if there is none."""
    method = method or like.method
    if method == "gee" and like.options.get("correlation") == "independence":
        method = "glm"  # which has the same estimates
    if method not in ("glm", "firth", "flic", "flac"):
        return None

    from covadjust.formula.plain import design_from_arrays
    from covadjust.models.family import get_family
    from covadjust.models.generalized import fit_glm
    from covadjust.models.penalized import fit_penalized

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CovadjustWarning)
        try:
            design = design_from_arrays(rows.y, rows.x, rows.w, rows.offset)
            if method == "glm":
                return fit_glm(design, get_family(like.family, like.link))
            return fit_penalized(design, method)
        except CovadjustError:
            return None


def close(reference: Floats, other: Floats, tolerance: float = REPRODUCES) -> bool:
    """Whether two vectors agree, on the scale of the larger values in the first."""
    return bool(np.all(relative_errors(reference, other, 0.01 * largest_finite(reference)) <= tolerance))


def reproduces(fit: Any, coef: Floats) -> bool:
    """Whether a refit has these coefficients."""
    return fit is not None and bool(
        np.all(relative_errors(fit.params.to_numpy(), coef, fit.bse.to_numpy()) <= REPRODUCES)
    )


def in_span(columns: Floats, basis: Floats) -> bool:
    """Whether `basis` can make each of `columns`."""
    basis = basis / np.maximum(np.linalg.norm(basis, axis=0), 1e-300)
    left = columns - basis @ np.linalg.lstsq(basis, columns, rcond=1e-11)[0]
    return bool(np.all(np.linalg.norm(left, axis=0) <= 1e-7 * np.linalg.norm(columns, axis=0)))
