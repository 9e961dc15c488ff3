"""The covariates' columns, as a dense or a sparse matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError
from covadjust.formula.coding import MAX_CELLS
from covadjust.formula.plain import as_matrix
from covadjust.formula.table import Table, is_table
from covadjust.formula.values import Factor, ranges

MAX_MATRIX_COLUMNS = 100_000
_BLOCK = 1 << 21  # cells made dense at a time


def is_matrix(covariates: Any) -> bool:
    """Whether covariates are given as numbers: an array, a sparse matrix, or a frame without categories."""
    if is_table(covariates):
        frame = Table(covariates)
        return not any(isinstance(frame[name], Factor) for name in frame.names)
    return len(getattr(covariates, "shape", ())) == 2


@dataclass(frozen=True, eq=False)
class CovariateMatrix:
    """`x` is (rows, columns), with no intercept. It is an array, or SciPy's `csc_array`."""

    x: Any
    names: tuple[str, ...]

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """The columns, a few at a time, as dense (columns, rows)."""
        n, width = self.x.shape
        step = max(_BLOCK // n, 1)
        for start in range(0, width, step):
            part = slice(start, start + step)
            block = self.x[:, part].T
            yield part, np.ascontiguousarray(block) if isinstance(block, np.ndarray) else block.toarray()

    @cached_property
    def ranges(self) -> tuple[Floats, Floats, Bools]:
        """Each column's least and greatest value, and whether it has no others."""
        low, high = np.zeros((2, len(self.names)))
        binary = np.ones(len(self.names), dtype=bool)
        for part, x in self.blocks():
            low[part], high[part], binary[part] = ranges(x)
        return low, high, binary

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """Each column's mean, and the unit that priors refer to: a binary column's range, or twice another's sd."""
        low, high, binary = self.ranges
        means, units = np.zeros(len(self.names)), np.ones(len(self.names))
        for part, x in self.blocks():
            span = np.where(high[part] > low[part], high[part] - low[part], 1.0)
            scaled = (x - low[part, None]) / span[:, None]  # so that the squares cannot overflow
            means[part] = x.mean(axis=1)
            units[part] = span * np.where(binary[part], 1.0, 2 * scaled.std(axis=1, ddof=1))
        return means, units

    def dense(self) -> Floats:
        """(rows, columns)."""
        return self.x if isinstance(self.x, np.ndarray) else self.x.toarray()

    def gaps(self) -> Floats:
        """NaN for each row that lacks a value, and 0 for the others."""
        gaps = np.zeros(self.x.shape[0])
        gaps[(self.x != self.x).nonzero()[0]] = np.nan
        return gaps

    def on_rows(self, rows: Ints) -> "CovariateMatrix":
        """A copy of some complete rows, which the user's later edits do not reach."""
        kept = CovariateMatrix(self.x[rows], self.names)
        low, high, _ = kept.ranges
        infinite = np.flatnonzero(np.isinf(low) | np.isinf(high))
        if infinite.size:
            name = self.names[infinite[0]]
            raise InputError(f"The covariate '{name}' has infinite values. Mend them, or set them to missing.")
        return kept


def read_matrix(covariates: Any, table: Table, taken: set[str]) -> CovariateMatrix:
    """A frame, an array or a sparse matrix with a row for each row of the table, and NaN for what is missing."""
    if hasattr(covariates, "tocsc"):
        from scipy.sparse import csc_array

        x = csc_array(table.aligned(covariates, "covariates"), dtype=np.float64)
    else:
        x = as_matrix(table.aligned(covariates, "covariates"), "covariates")
    n, width = x.shape
    if width > MAX_MATRIX_COLUMNS or n * width > 4 * MAX_CELLS:
        raise InputError(
            f"covariates has the shape {x.shape}; the limits are {MAX_MATRIX_COLUMNS:,} columns and "
            f"{4 * MAX_CELLS:,} cells. Leave out the rarest columns."
        )
    if not is_table(covariates):
        return CovariateMatrix(x, tuple(f"x{j + 1}" for j in range(width)))
    names = Table(covariates).names
    if clash := taken.intersection(names):
        raise InputError(f"covariates holds '{clash.pop()}', the outcome or the exposure. Remove it.")
    return CovariateMatrix(x, names)
