"""Replace row-level values by aggregates before they are stored. When in doubt, a value counts as row-level."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.ports.columns import aggregate, as_matrix, as_numbers, as_table, labels_of
from covadjust.ports.objects import Aggregates, Draws, Model, Skipped

MIN_ROWS = 5  # fewer could be worked out from their aggregates
_MAX_NAMED = 100  # rows of a table of results
_FEW_LEVELS = 10


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


class Redactor:
    """Knows the subjects' data: the tables that were read, the models' rows, and all long vectors and tables."""

    def __init__(self, variables: dict[str, Any], tables: list[Any]) -> None:
        sources = [table for table in tables if isinstance(table, pd.DataFrame)]
        for value in _leaves(variables):
            if isinstance(value, Model) and value.rows is not None:
                sources.append(pd.DataFrame(np.column_stack([value.rows.x, value.rows.y, value.rows.w])))
            elif isinstance(value, pd.DataFrame | pd.Series | np.ndarray) and len(value) > _MAX_NAMED:
                sources.append(as_table(value))
        self.sizes = {len(source) for source in sources}
        self.tables: list[dict[str, Floats]] = []  # each named column's distinct values
        self.varied: list[Floats] = []  # those of the columns that tell subjects apart
        for source in sources:
            distinct = {str(name): np.unique(as_numbers(column)[0]) for name, column in source.items()}
            self.tables += [distinct] * bool(labels_of(source.columns))
            names = [np.unique(as_numbers(source.index.to_series())[0])] * bool(labels_of(source.index))
            self.varied += [v for v in [*distinct.values(), *names] if len(v) > min(_FEW_LEVELS, len(source) / 2)]
        values = np.concatenate([np.empty(0), *self.varied])
        self.distinctive = np.unique(values[(values != np.round(values)) | (np.abs(values) >= 10_000)])

    def _is_extract(self, columns: dict[str, Floats]) -> bool:
        """Whether two or more named parts hold nothing but values of a table's columns of those names."""
        for table in self.tables:
            shared = [(values[~np.isnan(values)], table[name]) for name, values in columns.items() if name in table]
            if len(shared) > 1 and all(np.isin(values, seen).all() for values, seen in shared):
                return True
        return False

    def _is_row_level(self, table: pd.DataFrame) -> bool:
        row_names, cells = labels_of(table.index), as_matrix(table)
        if row_names and all(name.endswith("%") for name in row_names):  # quantiles, though each may be a row's value
            return False
        if len(table) in self.sizes or len(table) > (_MAX_NAMED if row_names else MIN_ROWS - 1):
            return True
        axes = ((row_names, cells), (labels_of(table.columns), cells.T))
        if any(self._is_extract(dict(zip(names, parts, strict=False))) for names, parts in axes):
            return True
        unnamed = isinstance(table.index, pd.RangeIndex) and cells.size
        if unnamed and any(np.isin(cells, values).all() for values in self.varied):
            return True
        labels = as_numbers(pd.Series(row_names, dtype=object))[0]
        return bool(np.isin(np.append(cells, labels), self.distinctive).any())

    def redact(self, value: Any) -> Any:
        """The value itself, its aggregates, or a note that it was withheld. A single number is always kept."""
        if isinstance(value, dict):
            numbers = {
                name: np.array([item], dtype=float) for name, item in value.items() if isinstance(item, int | float)
            }
            if len(numbers) > _MAX_NAMED or self._is_extract(numbers):  # such as as.list(data[1, ])
                return Skipped("not stored: it may hold subjects' values")
            return type(value)({name: self.redact(item) for name, item in value.items()})
        if isinstance(value, list):
            if value and all(isinstance(item, int | float | str) for item in value):
                return self.redact(
                    pd.Series(value).astype(str) if any(isinstance(i, str) for i in value) else np.array(value)
                )
            return [self.redact(item) for item in value]
        if isinstance(value, Model):
            (value := copy(value)).rows = None
            return value
        if value is None or isinstance(value, int | float | Draws | Skipped | Aggregates):
            return value
        table = as_table(value)
        if not self._is_row_level(table):
            return value
        if len(table) < MIN_ROWS:
            return Skipped(
                f"not stored: it may hold subjects' values, and under {MIN_ROWS} rows are too few to aggregate"
            )
        found = aggregate(table)
        found.signatures[:, len(table) - found.missing < MIN_ROWS] = 0  # a nearly empty column would show its values
        return found
