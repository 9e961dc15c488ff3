"""`imputed_sets`: sets that another program imputed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from covadjust.errors import InputError, listing, suggestion
from covadjust.formula.table import Table, is_table
from covadjust.imputation.imputed import Cells, Imputed
from covadjust.study.sets import SET_COLUMNS

_ROW_COLUMNS = (".id", "_mi_id")


def _split(table: Table, by: str | None) -> tuple[pd.DataFrame | None, list[pd.DataFrame]]:
    """A long table as the data with their gaps, if it has them as set 0, and the sets."""
    by = by or next((name for name in SET_COLUMNS if name in table), None)
    if by is None or by not in table:
        hint = "Name it in by." if by is None else suggestion(by, table.names)
        raise InputError(
            f"The data have no column {listing([by] if by else SET_COLUMNS)} to tell the sets apart. {hint}"
        )
    frame = table.to_pandas().set_axis(table.names, axis=1)
    if frame[by].isna().any():
        raise InputError(f"'{by}' is missing in some rows, so their set is unknown. Fill it in, or drop those rows.")
    row_columns = [name for name in _ROW_COLUMNS if name in table]
    if row_columns:
        frame = frame.sort_values(row_columns, kind="stable")
    parts = {
        str(label): part.drop(columns=[by, *row_columns]).reset_index(drop=True)
        for label, part in frame.groupby(by, observed=True)
    }
    originals = [label for label in parts if label in ("0", "0.0") and parts[label].isna().any(axis=None)]
    original = parts.pop(originals[0]) if originals else None
    return original, list(parts.values())


def _cells(columns: list[pd.Series], original: pd.Series | None) -> Cells | None:
    """Those that differ between the sets, or that the sets have and the data lack."""
    size = len(columns[0])
    stacked = pd.concat(columns, ignore_index=True)
    codes = pd.factorize(stacked)[0].reshape(len(columns), size)
    is_imputed = np.any(codes != codes[0], axis=0)
    if original is not None:
        is_imputed |= original.isna().to_numpy() & (codes[0] >= 0)
    rows = np.flatnonzero(is_imputed)
    if not rows.size:
        return None
    in_stack = np.arange(len(columns))[:, None] * size + rows
    values = stacked.array.take(np.concatenate([np.arange(size), in_stack.ravel()]))
    return Cells(rows, values, size + np.arange(in_stack.size, dtype=np.int32).reshape(in_stack.shape), "given")


def imputed_sets(sets: Any, by: str | None = None) -> Imputed:
    """Take sets that were imputed elsewhere, to pass as `data` like those of `impute`.

    `sets` is a list of tables, or one long table whose column `by` numbers them. By default that is mice's `.imp`,
    as from `complete(imp, "long")`, or the column that Stata, SAS or SPSS writes. A set 0 that has gaps is the data.

    >>> import covadjust as ca
    >>> long = ca.impute(ca.load_nhefs(), m=3, seed=1, columns=["sbp", "age"]).long()
    >>> ca.imputed_sets(long).tidy()["missing"].to_dict()
    {'sbp': 77}
    """
    if is_table(sets):
        original, frames = _split(Table(sets), by)
    elif isinstance(sets, Sequence) and not isinstance(sets, str):
        original, frames = None, [Table(one).to_pandas() for one in sets]
    else:
        raise InputError(f"sets must be a list of tables or one long table, not {type(sets).__name__}.")
    if len(frames) < 2:
        raise InputError(f"Rubin's rules need two or more imputed sets, and there are {len(frames)}. Pass them all.")
    first = frames[0]
    for frame in [*frames, *([] if original is None else [original])]:
        if len(frame) != len(first) or set(frame.columns) != set(first.columns):
            raise InputError("The imputed sets differ in their rows or columns. Pass them whole, before any filtering.")

    cells, with_gaps = {}, first.copy()
    for label in first.columns:
        found = _cells([frame[label] for frame in frames], None if original is None else original[label])
        if found is not None:
            cells[str(label)] = found
            with_gaps[label] = first[label].mask(np.isin(np.arange(len(first)), found.rows))
    note = "The sets were imputed elsewhere."
    if original is None:
        note += " A value that is the same in all of them is counted as observed."
    return Imputed(Table(with_gaps), len(frames), cells, (note,))
