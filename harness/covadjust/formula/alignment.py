"""The one rule by which values passed beside the data meet the data's rows.

A pandas Series or frame meets them by index. Anything else has no index, and meets them by position.
"""

from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Ints
from covadjust.errors import InputError, listing

ABSENT = -1


def index_of(values: Any) -> pd.Index | None:
    """The row labels of a pandas Series or frame."""
    return values.index if isinstance(values, pd.Series | pd.DataFrame) else None


def match_rows(given: Any, index: pd.Index | None, size: int, argument: str) -> Ints | None:
    """For each of the data's `size` rows, its position in `given` or ABSENT; None if they are in step already.

    `index` is None if the data have no labels, as a polars frame or an array has none.
    """
    labels = index_of(given)
    if labels is None:
        if len(given) != size:
            raise InputError(
                f"{argument} must have one value for each of the {size:,} rows of the data; it has {len(given):,}."
            )
        return None
    if index is None:
        return _by_row_number(labels, size, argument)
    if labels.equals(index):
        return None
    if labels.nlevels != index.nlevels:
        raise _mismatch(argument, f"its index has {labels.nlevels} levels, and the data's has {index.nlevels}")
    if not (labels.is_unique and index.is_unique):
        return _among_repeated_labels(labels, index, argument)
    return _by_label(labels, index, argument)


def _mismatch(argument: str, cause: str) -> InputError:
    return InputError(
        f"{argument} cannot be matched to the rows of the data by index: {cause}. Give both the same index, "
        f"or pass {argument}.to_numpy(), with one value for each row, to match by position."
    )


def _is_fresh(index: pd.Index) -> bool:
    """Whether the index is pandas' default numbering, as after `reset_index`."""
    return isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1


def labels_at(index: pd.Index, rows: Ints) -> pd.Index:
    """Some rows' labels. A part of the default numbering must not look like rows that were numbered afresh."""
    if isinstance(index, pd.RangeIndex):
        return pd.Index(index.to_numpy()[rows], name=index.name)
    return index[rows]


def _by_label(labels: pd.Index, index: pd.Index, argument: str) -> Ints:
    """One side may have fewer rows, as after a filter. If each has rows of its own, they are other people."""
    shorter = min(labels, index, key=len)
    if len(labels) != len(index) and _is_fresh(shorter):
        raise _mismatch(
            argument,
            f"it has {len(labels):,} rows and the data have {len(index):,}, and the shorter is simply numbered "
            "from 0, so it may have been renumbered",
        )
    positions = labels.get_indexer(index)
    absent = positions == ABSENT
    if np.count_nonzero(~absent) < max(len(shorter), 1):
        raise _mismatch(argument, f"it lacks the labels {listing(index[absent], 3)}, and has others")
    return positions


def _by_row_number(labels: pd.Index, size: int, argument: str) -> Ints | None:
    """The results of a fit to data without labels are labelled by row number."""
    row_numbers = pd.RangeIndex(size)
    are_row_numbers = labels.is_unique and labels.dtype.kind in "iu" and labels.isin(row_numbers).all()
    if len(labels) == size:
        if are_row_numbers and not labels.is_monotonic_increasing:
            raise _mismatch(argument, "it has been reordered, and the data have no index to tell if they were too")
        return None
    if not are_row_numbers:
        raise _mismatch(argument, f"it has {len(labels):,} rows, and the data have {size:,} and no index")
    return _by_label(labels, row_numbers, argument)


def _among_repeated_labels(labels: pd.Index, index: pd.Index, argument: str) -> Ints:
    """Repeated labels, as after `concat`, identify rows if there is only one way to leave rows out and get them."""
    wanted, available = labels.tolist(), index.tolist()
    earliest = _earliest_rows(wanted, available)
    latest = [len(available) - 1 - row for row in _earliest_rows(wanted[::-1], available[::-1])][::-1]
    if len(earliest) < len(wanted) or earliest != latest:
        repeated = labels if index.is_unique else index
        raise _mismatch(argument, f"the labels {listing(repeated[repeated.duplicated()].unique(), 3)} are repeated")
    positions = np.full(len(index), ABSENT)
    positions[earliest] = np.arange(len(labels))
    return positions


def _earliest_rows(wanted: list[Any], available: list[Any]) -> list[int]:
    """The first rows of `available` that give the labels `wanted` in order; fewer if it runs out."""
    rows: list[int] = []
    for row, label in enumerate(available):
        if len(rows) < len(wanted) and label == wanted[len(rows)]:
            rows.append(row)
    return rows
