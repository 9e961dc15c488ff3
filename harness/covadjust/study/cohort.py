"""A study whose covariates are formula terms, or a dense or sparse matrix."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.errors import InputError
from covadjust.formula.coding import MAX_CELLS
from covadjust.formula.plain import as_matrix
from covadjust.formula.table import Table, is_table
from covadjust.formula.values import Value, ranges
from covadjust.study.study import Study, build_study

MAX_MATRIX_COLUMNS = 100_000
_BLOCK = 1 << 21  # cells made dense at a time


def is_matrix(covariates: Any) -> bool:
    """Whether covariates are given by their values, and not by name."""
    return is_table(covariates) or len(getattr(covariates, "shape", ())) == 2


@dataclass(frozen=True, eq=False)
class Cohort:
    """`x` has no intercept, and is an array or SciPy's `csc_array`. If `given`, the study's own design is empty."""

    study: Study
    x: Any
    names: tuple[str, ...]
    given: bool

    @classmethod
    def of(cls, study: Study) -> "Cohort":
        """With the covariates of the study's design."""
        return cls(study, study.design.matrix[:, 1:], study.design.names[1:], given=False)

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """The columns, a few at a time, as dense (columns, n)."""
        n, k = self.x.shape
        for low in range(0, k, size := max(_BLOCK // n, 1)):
            block = self.x[:, low : low + size].T
            yield (
                slice(low, low + size),
                np.ascontiguousarray(block) if isinstance(block, np.ndarray) else block.toarray(),
            )

    @cached_property
    def ranges(self) -> tuple[Floats, Floats, Bools]:
        """Each column's least and greatest value, and whether it has no others."""
        low, high, binary = np.zeros(len(self.names)), np.zeros(len(self.names)), np.ones(len(self.names), dtype=bool)
        for part, x in self.blocks():
            low[part], high[part], binary[part] = ranges(x)
        return low, high, binary

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """Each column's mean, and the unit that priors refer to: a binary column's range, or twice another's sd."""
        (low, high, binary), means, units = self.ranges, np.zeros(len(self.names)), np.ones(len(self.names))
        for part, x in self.blocks():
            span = np.where(high[part] > low[part], high[part] - low[part], 1.0)
            spread = 2 * ((x - low[part, None]) / span[:, None]).std(axis=1, ddof=1)
            means[part], units[part] = x.mean(axis=1), span * np.where(binary[part], 1.0, spread)
        return means, units

    def dense(self) -> Floats:
        """(n, columns)."""
        return self.x if isinstance(self.x, np.ndarray) else self.x.toarray()


def _matrix(covariates: Any) -> Any:
    if not hasattr(covariates, "tocsc"):
        return as_matrix(covariates, "covariates")
    from scipy.sparse import csc_array

    return csc_array(covariates, dtype=np.float64)


def build_cohort(
    data: Any,
    outcome: str | None,
    exposure: str,
    covariates: Any,
    family: str | None = None,
    also: Iterable[Value] = (),
) -> Cohort:
    """As `build_study`. A matrix has a row for each row of the data, and NaN where a value is missing."""
    if not is_matrix(covariates):
        return Cohort.of(build_study(data, outcome, exposure, covariates, family, also=also))
    table, x = Table(data), _matrix(covariates)
    if x.shape[0] != table.size:
        raise InputError(f"covariates has {x.shape[0]:,} rows, but the data have {table.size:,}. Give one for each.")
    if hasattr(covariates, "iloc") and hasattr(data, "iloc") and not covariates.index.equals(table.index):
        raise InputError("covariates and data have different indexes. Align them, or pass an array.")
    if x.shape[1] > MAX_MATRIX_COLUMNS or x.shape[0] * x.shape[1] > 4 * MAX_CELLS:
        raise InputError(
            f"covariates has the shape {x.shape}; the limits are {MAX_MATRIX_COLUMNS:,} columns and "
            f"{4 * MAX_CELLS:,} cells. Leave out the rarest columns."
        )
    names = Table(covariates).names if is_table(covariates) else tuple(f"x{j + 1}" for j in range(x.shape[1]))
    if clash := {outcome, exposure}.intersection(names if is_table(covariates) else ()):
        raise InputError(f"covariates holds '{clash.pop()}', the outcome or the exposure. Remove it.")
    missing = np.zeros(table.size)
    missing[(x != x).nonzero()[0]] = np.nan
    study = build_study(table, outcome, exposure, [], family, also=[missing, *also])
    cohort = Cohort(study, x[study.design.rows], names, given=True)  # a copy, so later edits do not reach it
    low, high, _ = cohort.ranges
    for j in np.flatnonzero(np.isinf(low) | np.isinf(high)):
        raise InputError(f"The covariate '{names[j]}' has infinite values. Mend them, or set them to missing.")
    return cohort
