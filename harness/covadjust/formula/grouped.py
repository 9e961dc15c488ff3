"""`GroupedMatrix`: a model matrix that holds the indicator columns of one large factor as a code for each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.errors import InputError

MANY_LEVELS = 60  # indicator columns from which a fit is quicker without them
MAX_CELLS = 1_000_000_000
_ROWS_GLANCED_AT = 64


def check_size(n: int, width: int) -> None:
    """Before building a column for each level."""
    if n * width > MAX_CELLS:
        raise InputError(
            f"This step needs a column for each level of the largest factor: {width:,} columns of {n:,} rows, "
            f"where the limit is {MAX_CELLS:,} cells. Merge levels, or use fewer rows."
        )


@dataclass(frozen=True, eq=False)
class GroupedMatrix:
    """It has an array's `shape`, rows and products. Anything else builds the whole matrix."""

    others: Floats  # (n, the columns that are not indicators)
    codes: Ints  # k where the k-th indicator is 1, counted from 1; and 0 where none is
    is_indicator: Bools  # for each column of the whole

    __array_ufunc__ = None  # so that NumPy leaves `vector @ matrix` to this class

    @property
    def shape(self) -> tuple[int, int]:
        """Of the whole."""
        return len(self.codes), len(self.is_indicator)

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def whole(self) -> Floats:
        """(n, columns), stored column by column."""
        n, width = self.shape
        check_size(n, width)
        matrix = np.zeros((width, n))
        matrix[~self.is_indicator] = self.others.T
        rows = np.flatnonzero(self.codes)
        matrix[np.flatnonzero(self.is_indicator)[self.codes[rows] - 1], rows] = 1.0
        return matrix.T

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self.whole.copy() if copy else self.whole

    @property
    def T(self) -> Floats:
        """The whole, transposed."""
        return self.whole.T

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, tuple | int):
            return self.whole[rows]
        return replace(self, others=self.others[rows], codes=self.codes[rows])

    def __matmul__(self, coefficients: Floats) -> Floats:
        by_code = np.insert(coefficients[self.is_indicator], 0, 0.0, axis=0)
        return self.others @ coefficients[~self.is_indicator] + by_code[self.codes]

    def __rmatmul__(self, by_row: Floats) -> Floats:
        if by_row.ndim > 1:
            return np.array([one @ self for one in by_row])
        products = np.empty(self.shape[1])
        products[~self.is_indicator] = by_row @ self.others
        products[self.is_indicator] = np.bincount(self.codes, by_row, self.is_indicator.sum() + 1)[1:]
        return products

    def __abs__(self) -> "GroupedMatrix":
        return replace(self, others=np.abs(self.others))

    def with_columns(self, columns: Sequence[int] | Ints, built: Sequence[int] = ()) -> "GroupedMatrix":
        """Some columns. The indicators among the `built` become columns like the others."""
        chosen = np.asarray(columns, dtype=np.intp)
        code_of = np.cumsum(self.is_indicator)
        place_of = np.cumsum(~self.is_indicator) - 1
        stays = self.is_indicator[chosen] & ~np.isin(chosen, built)
        if stays.all():  # the optimiser needs a column
            stays[:1] = False
        others = np.empty((np.count_nonzero(~stays), len(self)))
        for row, column in zip(others, chosen[~stays], strict=True):
            row[:] = self.codes == code_of[column] if self.is_indicator[column] else self.others[:, place_of[column]]
        recoded = np.zeros(code_of[-1] + 1, np.intp)
        recoded[code_of[chosen[stays]]] = np.arange(1, stays.sum() + 1)
        return GroupedMatrix(others.T, recoded[self.codes], stays)


Columns: TypeAlias = Floats | GroupedMatrix


def some_columns(x: Columns, columns: Sequence[int] | Ints) -> Columns:
    """x[:, columns], stored column by column."""
    if not isinstance(x, GroupedMatrix):
        return x.T[columns].T
    fewer = x.with_columns(columns)
    return fewer if fewer.is_indicator.sum() >= MANY_LEVELS else fewer.whole


def built_columns(x: Columns, columns: Sequence[int] | Ints) -> Floats:
    """x[:, columns] as an array, without building any other column."""
    return np.asarray(some_columns(x, columns))


def dense_part(x: Columns) -> tuple[Floats, Bools]:
    """The columns that are held as numbers, and which of all the columns those are."""
    if isinstance(x, GroupedMatrix):
        return x.others, ~x.is_indicator
    return x, np.ones(x.shape[1], dtype=bool)


def with_appended(x: Columns, more: Floats) -> Columns:
    """The matrix with further columns, (n, any), stored column by column."""
    if not isinstance(x, GroupedMatrix):
        return np.concatenate([x.T, more.T]).T
    is_indicator = np.append(x.is_indicator, np.zeros(more.shape[1], dtype=bool))
    return GroupedMatrix(np.concatenate([x.others.T, more.T]).T, x.codes, is_indicator)


def grouped(x: Columns) -> Columns:
    """The same matrix, grouped if many neighbouring columns are the indicators of one factor."""
    if isinstance(x, GroupedMatrix) or x.shape[1] <= MANY_LEVELS:
        return x
    glance = x[:: len(x) // _ROWS_GLANCED_AT + 1]
    is_rare = np.all((glance == 0) | (glance == 1), axis=0) & (glance.mean(axis=0) < 0.9)
    if is_rare.sum() < MANY_LEVELS:
        return x
    is_set = np.ascontiguousarray((x != 0).T)
    last_column = np.full(len(x), -1)  # the last one in which each row has a 1
    start, longest = 0, range(0)
    rows_of = {}
    for column in np.flatnonzero(is_rare).tolist():
        rows = np.flatnonzero(is_set[column])
        if np.any(x[rows, column] != 1):
            continue
        if column - 1 not in rows_of:
            start = column
        start = max(start, last_column[rows].max(initial=-1) + 1)
        last_column[rows] = column
        rows_of[column] = rows
        longest = max(longest, range(start, column + 1), key=len)
    if len(longest) == x.shape[1]:  # the optimiser needs a column
        longest = longest[1:]
    if len(longest) < MANY_LEVELS:
        return x
    codes = np.zeros(len(x), np.intp)
    for code, column in enumerate(longest, 1):
        codes[rows_of[column]] = code
    is_indicator = np.isin(np.arange(x.shape[1]), longest)
    return GroupedMatrix(x.T[~is_indicator].T, codes, is_indicator)
