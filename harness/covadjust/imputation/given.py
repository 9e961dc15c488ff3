"""`imputed_sets`: sets that another program imputed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covadjust.arrays import Ints
from covadjust.errors import InputError, listing, suggestion
from covadjust.formula.table import Table, is_table
from covadjust.imputation.imputed import Cells, Imputed
from covadjust.study.sets import SET_COLUMNS

_ROW_COLUMNS = (".id", "_mi_id")
_UNLIKE = "The imputed sets differ in their rows or columns. Pass them whole, before any filtering."


class _Stack(NamedTuple):
    """All sets in one frame."""

    frame: pd.DataFrame
    sets: list[Ints]  # the rows of each
    original: Ints | None = None  # those of the data with their gaps, if they are among them


def _from_long(table: Table, by: str | None) -> _Stack:
    by = by or next((name for name in SET_COLUMNS if name in table), None)
    if by is None or by not in table:
        hint = "Name it in by." if by is None else suggestion(by, table.names)
        raise InputError(
            f"The data have no column {listing([by] if by else SET_COLUMNS)} to tell the sets apart. {hint}"
        )
    frame = table.to_pandas().set_axis(table.names, axis=1)
    codes, labels = pd.factorize(frame[by], sort=True)
    if (codes < 0).any():
        raise InputError(f"'{by}' is missing in some rows, so their set is unknown. Fill it in, or drop those rows.")
    row_columns = [name for name in _ROW_COLUMNS if name in table]
    order = np.lexsort([*(pd.factorize(frame[name], sort=True)[0] for name in reversed(row_columns)), codes])
    parts = dict(zip(map(str, labels), np.split(order, np.cumsum(np.bincount(codes))[:-1]), strict=False))
    frame = frame.drop(columns=[by, *row_columns])
    for label in ("0", "0.0"):
        if label in parts and frame.take(parts[label]).isna().to_numpy().any():
            original = parts.pop(label)
            return _Stack(frame, list(parts.values()), original)
    return _Stack(frame, list(parts.values()))


def _from_list(sets: Sequence[Any]) -> _Stack:
    frames = [Table(one).to_pandas() for one in sets]
    if any(set(frame.columns) != set(frames[0].columns) for frame in frames):
        raise InputError(_UNLIKE)
    ends = np.cumsum([len(frame) for frame in frames])
    rows = [np.arange(end - len(frame), end) for frame, end in zip(frames, ends, strict=True)]
    return _Stack(pd.concat(frames) if frames else pd.DataFrame(), rows)


def _cells(column: pd.Series, sets: Ints, original: Ints | None) -> Cells | None:
    """Those that differ between the sets, or that the sets have and the data lack. `sets` is (sets, rows)."""
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    values = column.to_numpy() if is_plain else pd.factorize(column)[0]
    is_known, in_sets = ~pd.isna(column.array), values[sets]
    is_imputed = np.any((in_sets != in_sets[0]) & (is_known[sets] | is_known[sets[0]]), axis=0)
    if original is not None:
        is_imputed |= ~is_known[original] & is_known[sets[0]]
    rows = np.flatnonzero(is_imputed)
    if not rows.size:
        return None
    imputed = sets[:, rows]
    picks = sets.shape[1] + np.arange(imputed.size, dtype=np.int32).reshape(imputed.shape)
    return Cells(rows, column.array.take(np.concatenate([sets[0], imputed.ravel()])), picks, "given")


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
        frame, parts, original = _from_long(Table(sets), by)
    elif isinstance(sets, Sequence) and not isinstance(sets, str):
        frame, parts, original = _from_list(sets)
    else:
        raise InputError(f"sets must be a list of tables or one long table, not {type(sets).__name__}.")
    if len(parts) < 2:
        raise InputError(f"Rubin's rules need two or more imputed sets, and there are {len(parts)}. Pass them all.")
    if any(len(rows) != len(parts[0]) for rows in [*parts, original] if rows is not None):
        raise InputError(_UNLIKE)
    cells, with_gaps, positions = {}, frame.take(parts[0]), np.array(parts)
    if is_table(sets):
        with_gaps.index = pd.RangeIndex(len(with_gaps))
    for label, column in frame.items():
        if (found := _cells(column, positions, original)) is not None:
            cells[str(label)] = found
            with_gaps[label] = with_gaps[label].mask(np.bincount(found.rows, minlength=len(with_gaps)) > 0)
    note = "The sets were imputed elsewhere."
    if original is None:
        note += " A value that is the same in all of them is counted as observed."
    return Imputed(Table(with_gaps), len(parts), cells, (note,))
