"""Replace row-level values by aggregates before they are stored. When in doubt, a value counts as row-level."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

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
        self.columns = [set(map(str, source.columns)) for source in sources if labels_of(source.columns)]
        distinctive = [np.empty(0)]
        for source in sources:
            for column in [column for _, column in source.items()] + [source.index.to_series()] * bool(
                labels_of(source.index)
            ):
                values = np.unique(as_numbers(column)[0])
                if len(values) > min(_FEW_LEVELS, len(source) / 2):
                    distinctive.append(values[(values != np.round(values)) | (np.abs(values) >= 1000)])
        self.values = np.unique(np.concatenate(distinctive))

    def _is_row_level(self, table: pd.DataFrame, is_frame: bool) -> bool:
        row_names, column_names = labels_of(table.index), labels_of(table.columns)
        if row_names and all(name.endswith("%") for name in row_names):  # quantiles, though each may be a row's value
            return False
        if len(table) in self.sizes or len(table) > (_MAX_NAMED if row_names else MIN_ROWS - 1):
            return True
        names = set(row_names if not is_frame else column_names)
        if any(names == columns if not is_frame else len(names & columns) > 1 for columns in self.columns):
            return is_frame or bool(np.isin(as_matrix(table), self.values).any())
        cells = np.append(as_matrix(table), as_numbers(pd.Series(row_names, dtype=object))[0])
        return bool(np.isin(cells, self.values).any())

    def redact(self, value: Any) -> Any:
        """The value itself, its aggregates, or a note that it was withheld. A single number is always kept."""
        if isinstance(value, dict):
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
        if not self._is_row_level(table, isinstance(value, pd.DataFrame)):
            return value
        if len(table) < MIN_ROWS:
            return Skipped(
                f"not stored: it may hold subjects' values, and under {MIN_ROWS} rows are too few to aggregate"
            )
        found = aggregate(table)
        found.signatures[:, len(table) - found.missing < MIN_ROWS] = 0  # a nearly empty column would show its values
        return found
