"""Get back the rows of a replayed R model from the data at hand.

A rebuilt column counts only if it has the aggregates that R recorded.
"""

import contextlib
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import CovadjustError
from covadjust.formula.conversion import level_text
from covadjust.formula.design import Design, build_design
from covadjust.formula.syntax import names_in, parse
from covadjust.formula.values import Factor, Matrix, numbers
from covadjust.ports.columns import as_column, tables_in
from covadjust.ports.names import variable_key
from covadjust.ports.records import OFFSET, FitRecord, Rows, W, Y
from covadjust.ports.signatures import WITH_OUTCOME, same_signature, signature


def has_signature(model: FitRecord, column: int, values: Floats) -> bool:
    """Whether `values` are that column of the model's rows."""
    assert model.signatures is not None
    return len(values) == model.nobs and bool(
        same_signature(model.signatures[:, column], signature(values[:, None])[:, 0], slice(WITH_OUTCOME))
    )


def outcome_of(design: Design) -> Floats:
    """As R codes it, by the order of the levels alone. Our own fits go by what text means, and refuse more."""
    response = design.response
    assert response is not None
    if isinstance(response, Factor):
        return (response.codes != response.levels.index(response.used_levels()[0])) * 1.0
    if isinstance(response, Matrix) and response.values.shape[1] == 2:
        return response.values[:, 0] / np.maximum(response.values.sum(axis=1), 1e-300)
    return numbers(response)


class Sources:
    """The tables and vectors that an R model may have been built from."""

    def __init__(self, model: FitRecord, others: list[Any]) -> None:
        self.model, self.others = model, others

    @cached_property
    def variables(self) -> list[str]:
        """Those of the model's formula."""
        try:
            return list(names_in(parse(self.model.formula)))
        except CovadjustError:
            return []

    @cached_property
    def tables(self) -> list[pd.DataFrame]:
        """The files' tables and then all others, with the formula's variables under R's names."""
        wanted = {variable_key(name): name for name in self.variables}
        given = [*tables_in(self.model.files), *(other for other in self.others if isinstance(other, pd.DataFrame))]
        renamed = [table.rename(columns=lambda name: wanted.get(variable_key(str(name)), str(name))) for table in given]
        return [table.reset_index(drop=True) for table in renamed if table.columns.is_unique]

    def _with_rs_levels(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy()
        for name in self.model.levels.keys() & set(table.columns):
            labels = table[name].astype(object).map(level_text, na_action="ignore")
            levels = self.model.levels[name]
            table[name] = pd.Categorical(labels.where(labels.isin(levels)), levels, name in self.model.ordered)
        return table

    def designs(self) -> Iterator[tuple[pd.DataFrame, Design]]:
        """R's formula on each table that has its variables and enough rows."""
        for table in self.tables:
            if self.variables and set(self.variables) <= set(table.columns) and len(table) >= self.model.nobs:
                with contextlib.suppress(CovadjustError), warnings.catch_warnings(action="ignore"):
                    frame = self._with_rs_levels(table)
                    yield frame, build_design(self.model.formula, frame)

    def _vectors(self, frame: pd.DataFrame | None, design: Design | None) -> Iterator[Floats]:
        tables = [other.to_frame() if isinstance(other, pd.Series) else other for other in self.others]
        tables += [pd.DataFrame(other) for other in self.others if isinstance(other, np.ndarray) and other.ndim == 1]
        for table in [frame, *tables]:
            if isinstance(table, pd.DataFrame):
                for _, column in table.items():
                    values = as_column(column).values
                    yield values[design.rows] if design is not None and len(values) == design.size else values

    def rows(self, python: Rows | None, x: Floats | None) -> Rows | None:
        """The R model's rows. `x` is its design if Python's columns already supply that."""
        model = self.model
        if model.rows is not None or model.signatures is None:
            return model.rows
        options: list[Floats] = [np.ones(model.nobs), np.zeros(model.nobs)]
        options += [] if python is None else [python.y, 1 - python.y, python.w, python.offset]
        found: dict[int, Any] = {}

        def complete(frame: pd.DataFrame | None, design: Design | None) -> bool:
            for column in (Y, W, OFFSET):
                pool = (v for group in (options, self._vectors(frame, design)) for v in group)
                found[column] = next((v for v in pool if has_signature(model, column, v)), None)
            return all(values is not None for values in found.values())

        if x is not None and complete(None, None):
            return Rows(x, found[Y], found[W], found[OFFSET])
        for frame, design in self.designs():
            columns = design.matrix.T
            if len(columns) == len(model.names) and all(
                has_signature(model, j, column) for j, column in enumerate(columns)
            ):
                options += [outcome_of(design)] + ([] if design.offset is None else [design.offset])
                if complete(frame, design):
                    return Rows(design.matrix, found[Y], found[W], found[OFFSET])
        return None
