"""R's standard contrasts: the columns that stand for a factor's levels."""

import numpy as np

from covadjust.errors import FormulaError
from covadjust.formula import bases
from covadjust.formula.values import ContrastMatrix

STANDARD = ("contr.treatment", "contr.SAS", "contr.sum", "contr.helmert", "contr.poly")
MAX_POLYNOMIAL_LEVELS = 30


def numbered(count: int) -> tuple[str, ...]:
    """What R calls columns that have no names."""
    return tuple(str(k + 1) for k in range(count))


def standard_contrasts(name: str, levels: tuple[str, ...], base: int = 1) -> ContrastMatrix:
    """Those of one of the STANDARD functions. `base` is the reference of treatment contrasts, counted from 1."""
    count = len(levels)
    if count < 2:
        raise FormulaError("contrasts need two levels or more")
    if name == "contr.treatment":
        return _against(base - 1, levels)
    if name == "contr.SAS":
        return _against(count - 1, levels)
    if name == "contr.poly":
        return _polynomials(count)
    if name == "contr.sum":
        columns = np.eye(count - 1, count)
        columns[:, -1] = -1
    else:  # Helmert's: each level against those before it
        columns = np.diag(np.arange(count))[1:] - np.tri(count - 1, count)
    return ContrastMatrix(columns, numbered(count - 1))


def _against(reference: int, levels: tuple[str, ...]) -> ContrastMatrix:
    if reference >= len(levels):
        raise FormulaError(f"'base' must be at most {len(levels)}, the number of levels")
    columns = np.delete(np.eye(len(levels)), reference, axis=0)
    return ContrastMatrix(columns, levels[:reference] + levels[reference + 1 :])


def _polynomials(count: int) -> ContrastMatrix:
    if count > MAX_POLYNOMIAL_LEVELS:
        raise FormulaError(f"polynomial contrasts take at most {MAX_POLYNOMIAL_LEVELS} levels. Use a spline")
    scores = np.arange(count) - (count - 1) / 2
    shifts, norms = bases.poly_recurrence(scores, count - 1)
    names = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count)))
    return ContrastMatrix(bases.poly_basis(scores, shifts, norms).T, names[: count - 1])
