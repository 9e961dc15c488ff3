"""The rows that a fit predicts for."""

from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats
from covadjust.errors import InputError, warn
from covadjust.formula.design import Design, numeric_argument
from covadjust.formula.grouped import Columns, GroupedMatrix, built_columns
from covadjust.formula.plain import as_matrix
from covadjust.formula.table import Table, is_table
from covadjust.formula.values import numbers
from covadjust.models.family import PARTIAL
from covadjust.models.likelihood import Likelihood

_BLOCK = 1 << 22  # cells


def squared_lengths(rows: Columns, factor: Floats) -> Floats:
    """x'F'Fx for each row x: its variance, if F'F is the covariance. A block of rows is taken at a time."""
    lengths, step = np.empty(len(rows)), max(_BLOCK // max(len(factor), 1), len(factor))
    for start in range(0, len(rows), step):
        whitened = rows[start : start + step] @ factor.T
        lengths[start : start + step] = np.einsum("ij,ij->i", whitened, whitened)
    return lengths


def undetermined(likelihood: Likelihood, rows: Columns) -> Bools:
    """Rows whose prediction would depend on which of some aliased columns was dropped."""
    if likelihood.full_rank:
        return np.zeros(len(rows), dtype=bool)
    is_aliased, has_unseen_level = ~likelihood.kept, np.zeros(len(rows), dtype=bool)
    if isinstance(likelihood.x, GroupedMatrix) and likelihood.family != PARTIAL:
        is_unseen = likelihood.x.is_indicator & (likelihood.w @ likelihood.x == 0)
        has_unseen_level = abs(rows) @ (1.0 * is_unseen) > 0
        is_aliased &= ~is_unseen
    if not is_aliased.any():
        return has_unseen_level
    aliased, w = np.flatnonzero(is_aliased), likelihood.w[likelihood.used]
    seen = built_columns(likelihood.x, aliased).T[:, likelihood.used]
    relation = np.array([likelihood.least_squares(column, w) for column in seen]).T
    size = abs(rows) @ np.abs(relation) + np.abs(seen).max(axis=1)
    gaps = rows @ relation - built_columns(rows, aliased)
    if likelihood.family != PARTIAL:
        return has_unseen_level | np.any(np.abs(gaps) > 1e-7 * size, axis=1)
    own_gaps = likelihood.x @ relation - likelihood.x[:, aliased]  # each stratum's baseline hazard takes up one value
    return np.any((gaps < own_gaps.min(axis=0) - 1e-7 * size) | (gaps > own_gaps.max(axis=0) + 1e-7 * size), axis=1)


def _plain_table(design: Design, data: Any) -> tuple[Floats, Table]:
    table = Table(data) if is_table(data) else None
    by_name = table is not None and set(design.names) == set(table.names)
    matrix = (
        np.column_stack([numbers(table[name]) for name in design.names])
        if table and by_name
        else as_matrix(data, "data")
    )
    if matrix.shape[1] != len(design.names):
        raise InputError(f"data must have the {len(design.names)} columns of X; it has {matrix.shape[1]}.")
    return matrix, table or Table.rows_of(data)


def new_rows(design: Design, likelihood: Likelihood, data: Any, offset: Any) -> tuple[Floats, Any, pd.Index]:
    """As `new_columns`, with every column built."""
    columns, shift, index = new_columns(design, likelihood, data, offset)
    return np.asarray(columns), shift, index


def new_columns(design: Design, likelihood: Likelihood, data: Any, offset: Any) -> tuple[Columns, Any, pd.Index]:
    """The model matrix, the total offset and the row labels of `data`, or of the rows used."""
    if data is None:
        if offset is not None:
            raise InputError("offset applies to new data. Pass data too.")
        return design.columns, 0.0 if design.offset is None else design.offset, design.index
    shift: Any = 0.0
    matrix: Columns
    if design.parsed is None:
        matrix, table = _plain_table(design, data)
    else:
        table = Table(data)
        matrix, shift = design.columns_for(table)
    if offset is None:
        offset = design.arguments.get("offset")
        if offset is not None and not isinstance(offset, str):
            raise InputError("The model's offset was given as values. Pass offset= with values for the new rows.")
    if offset is not None:
        shift = shift + numeric_argument(table.vector(offset, "offset"), "offset", offset)
    if (unknown := undetermined(likelihood, matrix)).any():
        warn(f"{unknown.sum()} rows combine values in a way that the fitted data lack. They are predicted as NaN.")
        matrix = np.where(unknown[:, None], np.nan, matrix)
    return matrix, shift, table.index
