"""One view of pandas frames, polars frames and mappings of columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from covadjust.arrays import Ints
from covadjust.errors import InputError, listing, suggestion
from covadjust.formula.alignment import ABSENT, index_of, labels_at, match_rows
from covadjust.formula.arguments import State
from covadjust.formula.attributes import contrasts_of, notes_of
from covadjust.formula.conversion import as_series, convert, exact_labels
from covadjust.formula.values import Factor, Value, as_factor, take, take_or_missing
from covadjust.survey_design import SurveyDesign

T = TypeVar("T")
_MANY_PLAIN = 8  # columns of numbers, from which it pays to take them out of a mixed frame together
_FEW_ROWS, _FEW_CELLS = 20_000, 500_000


def is_table(data: Any) -> bool:
    """Whether `data` has named columns."""
    return isinstance(data, pd.DataFrame | Mapping | Table) or hasattr(data, "get_column")


class Table:
    """A snapshot of the user's data, whose columns are converted when a formula first reads them.

    Whatever is passed beside the data goes through `vector`, `groups`, `aligned` or `with_frame`.
    """

    survey: SurveyDesign | None = None  # only a function that allows for a design is given a table that has one
    shared_states: dict[str, State] | None = None  # knots and the like, which imputed sets must have in common
    before_imputation: "Table | None" = None  # of an imputed set: the same rows with their gaps
    _further_notes: tuple[str, ...] = ()

    def __init__(self, data: Any) -> None:
        if isinstance(data, Table):
            self.__dict__.update(data.__dict__)
            return
        if not is_table(data):
            wrong_type = f"data must be a pandas or polars DataFrame or a dict, not {type(data).__name__}."
            raise InputError(getattr(type(data), "_refusal", wrong_type))  # a survey and imputed sets have their own
        has_labels = isinstance(data, pd.DataFrame)
        if isinstance(data, Mapping):
            has_labels = any(isinstance(column, pd.Series) for column in data.values())
            data = _from_mapping(data)
        is_pandas = isinstance(data, pd.DataFrame)
        labels = data.columns.tolist() if is_pandas else data.columns
        self._labels = {str(label): label for label in labels}
        if len(self._labels) < len(labels):
            repeated = [name for name, count in Counter(map(str, labels)).items() if count > 1]
            raise InputError(f"data has several columns named {listing(repeated)}. Rename or drop them.")
        self.names = tuple(self._labels)
        self.size: int = len(data)
        self.index: pd.Index = data.index if is_pandas else pd.RangeIndex(self.size)
        self._row_labels = self.index if has_labels else None
        self._converted: dict[str, Value] = {}
        self._replaced: frozenset[str] = frozenset()  # by `with_column`
        self._joined: frozenset[str] = frozenset()  # by `with_frame`
        if not is_pandas:
            self.frame = _copy_of_polars(data)
            return
        dtypes = data.dtypes.tolist()
        self.frame = _copy_of_pandas(data, dtypes)
        # Reading a column from pandas takes as long as copying thousands of numbers.
        few_cells = len(labels) > 4 and self.size < _FEW_ROWS and self.size * len(labels) < _FEW_CELLS
        plain = [j for j, dtype in enumerate(dtypes) if isinstance(dtype, np.dtype) and dtype.kind in "iuf"]
        if few_cells and len(plain) == len(labels):
            self._converted = dict(zip(self.names, self.frame.to_numpy(np.float64).T, strict=True))
        elif few_cells and len(plain) > _MANY_PLAIN:
            columns = self.frame.take(plain, axis=1).to_numpy(np.float64).T
            self._converted = {self.names[j]: column for j, column in zip(plain, columns, strict=True)}

    @staticmethod
    @lru_cache(maxsize=8)
    def without_columns(size: int) -> "Table":
        """Rows alone, to check per-row arguments against when the data are plain arrays."""
        return Table(pd.DataFrame(index=range(size)))._without_labels()

    @staticmethod
    def rows_of(data: Any) -> "Table":
        """The rows that per-row arguments must meet, of a table, a Series or an array."""
        if is_table(data):
            return Table(data)
        if isinstance(data, pd.Series):
            return Table(pd.DataFrame(index=data.index))
        return Table.without_columns(len(data))

    def _without_labels(self) -> "Table":
        self._row_labels = None
        return self

    @property
    def notes(self) -> tuple[str, ...]:
        """What a summary must say of how the data were read from their file."""
        return (*notes_of(self.frame), *self._further_notes)

    def __contains__(self, name: str) -> bool:
        return name in self._labels

    def __getitem__(self, name: str) -> Value:
        if name not in self._converted:
            value = convert(self._column(name), name)
            if isinstance(value, Factor) and not value.text:
                value = replace(value, contrasts=contrasts_of(self.frame, name, value.levels))
            self._converted[name] = value
        return self._converted[name]

    def _column(self, name: str) -> pd.Series:
        if name not in self._labels:
            raise InputError(f"The data have no column '{name}'. {suggestion(name, self.names)}")
        return as_series(self.frame[self._labels[name]])

    def identifiers(self, name: str) -> Value:
        """A column that is read as labels: dates, and integers too long for a float, come as a factor."""
        exact = None if name in self._replaced else exact_labels(self._column(name))
        return self[name] if exact is None else exact

    def with_column(self, name: str, value: Value) -> "Table":
        """The same table with other values in one column."""
        table = Table(self)
        table._converted = self._converted | {name: value}
        table._replaced = self._replaced | {name}
        return table

    def to_pandas(self) -> pd.DataFrame:
        """The columns as they were given. The frame may be the table's own, and must not be changed."""
        if isinstance(self.frame, pd.DataFrame):
            return self.frame
        return pd.DataFrame({name: self._column(name).array for name in self._labels}, self.index, copy=False)

    def on_rows(self, rows: Ints) -> "Table":
        """The rows at some positions, with their labels."""
        table = Table(self)
        table.frame = self.to_pandas().take(rows)
        table.size = len(rows)
        table.index = table._row_labels = table.frame.index = labels_at(self.index, rows)
        table._converted = {name: take(self._converted[name], rows) for name in self._replaced}
        table.survey = None if self.survey is None else self.survey.on_rows(rows)
        table.before_imputation = self.before_imputation and self.before_imputation.on_rows(rows)
        return table

    def with_arrays(self, arrays: Mapping[str, Any]) -> "Table":
        """The table with pandas arrays in place of some columns. The others are not copied."""
        table = Table(self)
        table.frame = self.to_pandas().copy(deep=False)
        for name, array in arrays.items():
            table.frame.isetitem(list(self._labels).index(name), array)
        table._converted = {name: value for name, value in self._converted.items() if name not in arrays}
        return table

    def with_survey(self, survey: SurveyDesign | None, columns: tuple[str, ...] = ()) -> "Table":
        """The table with the design of its rows. A dot in a formula leaves out the `columns` that hold the design."""
        table = Table(self)
        table.survey = survey
        table.names = tuple(name for name in self.names if name not in columns)
        return table

    def shared(self, key: str, value: T) -> T:
        """A choice that was made from the data; or, in a later imputed set, that which the first set made."""
        return value if self.shared_states is None else self.shared_states.setdefault(key, {"value": value})["value"]

    def with_notes(self, *notes: str) -> "Table":
        """With more that every summary must say."""
        table = Table(self)
        table._further_notes += notes
        return table

    def with_frame(self, given: Any, argument: str) -> tuple["Table", tuple[str, ...]]:
        """The table with the columns of a frame in place of any that have their names; and those names."""
        beside = Table(self.aligned(given, argument))
        for name in self._joined.intersection(beside.names):
            if not self._column(name).array.equals(beside._column(name).array):
                raise InputError(f"{argument} and another frame give different values for '{name}'. Rename one.")
        columns = {name: table._column(name).array for table in (self, beside) for name in table._labels}
        joined = Table(pd.DataFrame(columns, self.index, copy=False))
        joined.frame.attrs = getattr(self.frame, "attrs", {})
        joined._row_labels = self._row_labels
        joined.survey, joined.shared_states = self.survey, self.shared_states
        joined._further_notes = self._further_notes
        joined._joined = self._joined.union(beside.names)
        return joined, beside.names

    def aligned(self, given: Any, argument: str) -> Any:
        """A frame or a matrix with the table's rows, in their order. Rows that a frame lacks are missing."""
        if isinstance(given, Mapping | Table):
            table = Table(given)
            given, labels = table.frame, table._row_labels
        else:
            labels = index_of(given)
        if labels is None:
            rows = np.shape(given)[0]
            if rows != self.size:
                raise InputError(f"{argument} has {rows:,} rows, but the data have {self.size:,}. Give one for each.")
            return given
        positions = match_rows(given, self._row_labels, self.size, argument)
        return given if positions is None else _rows_at(given, positions, self.index)

    def vector(self, given: Any, argument: str) -> Value:
        """An argument that is a column's name, a Series or one value for each row, on the table's rows.

        Rows that a Series lacks are missing.
        """
        if isinstance(given, str):
            return self[given]
        column, positions = self._one_column(given, argument)
        return take_or_missing(convert(column, argument), positions)

    def groups(self, given: Any, argument: str, rows: Ints) -> Ints | None:
        """An argument that sorts `rows` into groups, as codes."""
        if given is None:
            return None
        codes = self.group_codes(given, argument)[rows]
        if codes.min(initial=0) < 0:
            raise InputError(f"{argument} is missing in some of the rows used. Fill it in, or drop those rows.")
        return codes

    def group_codes(self, given: Any, argument: str) -> Ints:
        """The same for all rows, with -1 where it is missing."""
        if isinstance(given, str):
            return as_factor(self.identifiers(given)).codes
        column, positions = self._one_column(given, argument)
        return as_factor(take_or_missing(exact_labels(column) or convert(column, argument), positions)).codes

    def _one_column(self, given: Any, argument: str) -> tuple[pd.Series, Ints]:
        """A Series of the values given, and each row's position in it."""
        if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
            given = given.iloc[:, 0]
        shape = (len(given),) if isinstance(given, list | tuple) else np.shape(given)
        if len(shape) != 1:
            raise InputError(
                f"{argument} must be a column's name or have one value for each of the {self.size} rows; "
                f"its shape is {shape}."
            )
        positions = match_rows(given, self._row_labels, self.size, argument)
        return as_series(given), np.arange(self.size) if positions is None else positions


def _nullable(column: pd.Series) -> pd.Series:
    return column.convert_dtypes() if column.dtype.kind in "iub" else column


def _rows_at(given: Any, positions: Ints, index: pd.Index) -> pd.DataFrame | pd.Series:
    """Some rows of a pandas frame or Series under new labels, with missing values where a position is ABSENT."""
    if (positions == ABSENT).any():  # integers would become floats, and long ones lose digits
        given = _nullable(given) if isinstance(given, pd.Series) else given.apply(_nullable)
    return given.reset_index(drop=True).reindex(positions).set_axis(index)


def _from_mapping(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """The first Series gives the rows, and the others meet them by index."""
    index = next((column.index for column in columns.values() if isinstance(column, pd.Series)), None)
    arrays = {}
    for name, column in columns.items():
        if index is not None and isinstance(column, pd.Series):
            positions = match_rows(column, index, len(index), f"data[{name!r}]")
            column = column if positions is None else _rows_at(column, positions, index)
        is_vector = len(getattr(column, "shape", ())) == 1
        arrays[name] = as_series(column).array if is_vector else column
    try:
        return pd.DataFrame(arrays, index, copy=False)
    except ValueError as error:
        raise InputError(f"data must hold columns of one length: {error}.") from None


def _copy_of_pandas(frame: pd.DataFrame, dtypes: list[Any]) -> pd.DataFrame:
    """Even under copy-on-write, or in Arrow's immutable arrays, numbers may live in an array that the user refills."""
    copy = frame.copy(deep=True)
    for position, dtype in enumerate(dtypes):
        if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "iuf":
            copy.isetitem(position, frame.iloc[:, position].array.take(np.arange(len(frame))))
    return copy


def _copy_of_polars(frame: Any) -> Any:
    """`clone` shares the numbers, and so with any NumPy array that they came from."""
    return frame.reverse().reverse()
