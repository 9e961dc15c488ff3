"""One view of pandas frames, polars frames and mappings of columns."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, listing, suggestion
from covadjust.formula.syntax import number_text
from covadjust.formula.values import Factor, Logical, Value, as_factor, text_from_codes

_FEW_CELLS = 100_000
# From pandas 3 on, a shallow copy is safe from later edits of the original.
_COPIES_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3


def is_table(data: Any) -> bool:
    """Whether `data` has named columns."""
    return isinstance(data, pd.DataFrame | Mapping | Table) or hasattr(data, "get_column")


class Table:
    """A snapshot of the user's data, whose columns are converted when a formula first reads them."""

    def __init__(self, data: Any) -> None:
        if isinstance(data, Table):
            self.__dict__.update(data.__dict__)
            return
        if not is_table(data):
            raise InputError(f"data must be a pandas or polars DataFrame or a dict, not {type(data).__name__}.")
        if isinstance(data, Mapping):
            try:
                data = pd.DataFrame(dict(data))
            except ValueError as error:
                raise InputError(f"data must hold columns of one length: {error}.") from None
        is_pandas = isinstance(data, pd.DataFrame)
        self.frame = data.copy(deep=not _COPIES_ON_WRITE) if is_pandas else data.clone()
        labels = data.columns.tolist() if is_pandas else data.columns
        self._labels = {str(label): label for label in labels}
        if len(self._labels) < len(labels):
            repeated = [name for name, count in Counter(map(str, labels)).items() if count > 1]
            raise InputError(f"data has several columns named {listing(repeated)}. Rename or drop them.")
        self.names = tuple(self._labels)
        self.size: int = len(data)
        self.index: pd.Index = data.index if is_pandas else pd.RangeIndex(self.size)
        self._converted: dict[str, Value] = {}
        # Reading a column from pandas takes as long as copying thousands of numbers.
        few_cells = is_pandas and len(labels) > 4 and self.size * len(labels) < _FEW_CELLS
        if few_cells and all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in data.dtypes.tolist()):
            self._converted = dict(zip(self.names, self.frame.to_numpy(np.float64).T, strict=True))

    @staticmethod
    @lru_cache(maxsize=8)
    def without_columns(size: int) -> "Table":
        """Rows alone, to check per-row arguments against when the data are plain arrays."""
        return Table(pd.DataFrame(index=range(size)))

    def __contains__(self, name: str) -> bool:
        return name in self._labels

    def __getitem__(self, name: str) -> Value:
        if name not in self._converted:
            if name not in self._labels:
                raise InputError(f"The data have no column '{name}'. {suggestion(name, self.names)}")
            self._converted[name] = convert(self.frame[self._labels[name]], name)
        return self._converted[name]

    def with_column(self, name: str, value: Value) -> "Table":
        """The same table with other values in one column."""
        table = Table(self)
        table._converted = self._converted | {name: value}
        return table

    def vector(self, given: Any, argument: str) -> Value:
        """An argument that is either a column's name or one value for each row."""
        if isinstance(given, str):
            return self[given]
        if isinstance(given, pd.Series) and not given.index.equals(self.index):
            unlabelled = pd.RangeIndex(self.size)
            if len(given) == self.size and not (given.index.equals(unlabelled) or self.index.equals(unlabelled)):
                raise InputError(
                    f"{argument} is a Series with another index than the data's. Reindex it, "
                    f"or pass {argument}.to_numpy() to match rows by position."
                )
        if np.shape(given) != (self.size,):
            raise InputError(
                f"{argument} must be a column's name or have one value for each of the {self.size} rows; "
                f"its shape is {np.shape(given)}."
            )
        return convert(given, argument)

    def groups(self, given: Any, argument: str, rows: Ints) -> Ints | None:
        """An argument that sorts `rows` into groups, as codes."""
        if given is None:
            return None
        codes = as_factor(self.vector(given, argument)).codes[rows]
        if codes.min(initial=0) < 0:
            raise InputError(f"{argument} is missing in some of the rows used. Fill it in, or drop those rows.")
        return codes


def level_text(level: Any) -> str:
    """A Python value as the level that R would make of it."""
    if isinstance(level, bool | np.bool_):
        return "TRUE" if level else "FALSE"
    return number_text(float(level)) if isinstance(level, float | np.floating) else str(level)


def _from_polars(column: Any) -> Any:
    kind = type(column.dtype).__name__
    if kind == "Enum":
        codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, column.dtype.categories.to_list())
    return column.to_numpy()  # a polars Categorical has no order of its own, so it is text


def _floats(column: Any) -> Floats:
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column.to_numpy(), dtype=np.float64)
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def convert(column: Any, name: str) -> Value:
    """Any one-dimensional collection as numbers, logicals, text or a factor."""
    if not isinstance(column, pd.Series):
        column = pd.Series(_from_polars(column) if hasattr(column, "to_physical") else column)
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = tuple(level_text(level) for level in dtype.categories.tolist())
        factor = Factor(column.array.codes.astype(np.int64), levels, bool(dtype.ordered))
        return factor if len(set(levels)) == len(levels) else factor.recode(tuple(dict.fromkeys(levels)))
    if dtype.kind in "iuf":
        return _floats(column)
    if dtype.kind == "b":
        return Logical(_floats(column))
    try:
        codes, uniques = pd.factorize(column)
    except TypeError:
        raise InputError(f"Column '{name}' holds lists or other containers. Give it one value a row.") from None
    distinct = list(uniques)
    if distinct and all(isinstance(item, str) for item in distinct):
        return text_from_codes(codes, [str(item) for item in distinct])
    if dtype.kind == "O" and all(isinstance(x, Real | np.bool_) or hasattr(x, "quantize") for x in distinct):
        values = np.array([*map(float, distinct), np.nan])[codes]
        logical = distinct and all(isinstance(item, bool | np.bool_) for item in distinct)
        return Logical(values) if logical else values
    kinds = sorted({type(item).__name__ for item in distinct})
    raise InputError(
        f"Column '{name}' holds values of type {listing(kinds)}. Convert it to numbers or to text "
        "(dates, for example, to years since a start)."
    )
