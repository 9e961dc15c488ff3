"""Line up two tables: their columns by heading and then by content, and their rows by key."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.ports.columns import LABELS_SUFFIX, Column, index_columns, labels_of, value_columns
from covadjust.ports.names import RESULT_HEADINGS, column_key, label_key

Pair = tuple[Column, Column]


@dataclass(frozen=True)
class Spellings:
    """What the paired models showed: Python's names of coefficients as R's, and their order."""

    synonyms: dict[str, str] = field(default_factory=dict)
    orders: dict[tuple[str, ...], list[int]] = field(default_factory=dict)

    def in_r(self, label: str) -> str:
        """R's name for a Python label, where that is known."""
        return self.synonyms.get(label, label)


@dataclass
class Alignment:
    """Paired columns in R's order, and those left over on each side."""

    pairs: list[Pair]
    only_in_r: list[Column]
    only_in_python: list[Column]

    def __post_init__(self) -> None:
        self._order = list(self.only_in_r)

    def join(self, theirs: Column, mine: Column) -> None:
        """Pair two that were left over."""
        self.pairs.append((theirs, mine))
        self.pairs.sort(key=lambda pair: self._order.index(pair[0]))
        self.only_in_r.remove(theirs)
        self.only_in_python.remove(mine)


def common_codes(theirs: Column, mine: Column, spellings: Spellings) -> tuple[Floats, Floats]:
    """Two columns' values on one scale. Labels that mean the same get the same number."""
    if theirs.labels is None or mine.labels is None:
        offsets = [0.0 if column.labels is None else 1e300 for column in (theirs, mine)]  # text never equals a number
        return theirs.values + offsets[0], mine.values + offsets[1]
    spelt = [theirs.labels, mine.labels]
    if set(theirs.labels) != set(mine.labels):
        loose = [
            [_loosely(label) for label in theirs.labels],
            [_loosely(spellings.in_r(label)) for label in mine.labels],
        ]
        if all(len(set(labels)) == len(labels) for labels in loose) and not any(map(_is_figure, theirs.labels)):
            spelt = loose
        else:
            spelt = [["".join(label.split()) for label in labels] for labels in spelt]
    codes = pd.factorize(np.array([*spelt[0], *spelt[1]], dtype=object))[0]
    lookups = np.split(codes.astype(float), [len(spelt[0])])
    positions = [np.nan_to_num(column.values, nan=-1).astype(int) for column in (theirs, mine)]
    return np.append(lookups[0], np.nan)[positions[0]], np.append(lookups[1], np.nan)[positions[1]]


def _loosely(label: str) -> str:
    """One spelling, which still tells "1.25 mg" from "12.5 mg"."""
    return label_key(label) + "".join(sorted(re.findall(r"(?<=\d)\.\d*[1-9]", label)))


def _is_figure(label: str) -> bool:
    """Such as "1.2 (0.9, 1.5)" or "(0,50]", where points and brackets matter."""
    return not any(character.isalpha() for character in label)


def _same_set(theirs: Column, mine: Column, spellings: Spellings, tolerance: float) -> bool:
    if len(theirs.values) != len(mine.values) or (theirs.labels is None) != (mine.labels is None):
        return False
    a, b = (np.sort(values) for values in common_codes(theirs, mine, spellings))
    return bool(np.allclose(a, b, rtol=tolerance, atol=0, equal_nan=True))


def oriented(r: pd.DataFrame, python: pd.DataFrame) -> pd.DataFrame:
    """Python's table, turned or spread if only then does it have R's layout."""
    is_long = python.shape[1] == 1 and python.index.nlevels == 2 and python.index.is_unique
    if is_long and len(python) != len(r) and python.index.levshape in (r.shape, r.shape[::-1]):
        python = python.iloc[:, 0].unstack(fill_value=0)
    is_one_row = len(r) == 1 == python.shape[1] and bool(labels_of(python.index))
    if not (is_one_row or r.shape == python.shape[::-1]) or not all(kind.kind in "iufb" for kind in python.dtypes):
        return python
    headings = set(map(column_key, labels_of(r.columns)))
    across, down = (len(headings & set(map(column_key, labels_of(axis)))) for axis in (python.columns, python.index))
    is_turned = down > across or (r.shape != python.shape and not across)
    return python.T if is_turned else python


def _by_heading(found: Alignment, spellings: Spellings) -> None:
    """Headings that are spelt alike come before those that only mean the same."""
    for theirs in [column for column in found.only_in_r if column.name]:
        if mine := [column for column in found.only_in_python if column.name == theirs.name]:
            found.join(theirs, mine[0])
    for theirs in [column for column in found.only_in_r if column.name]:
        for column in found.only_in_python:
            if column.name and column_key(spellings.in_r(column.name)) == column_key(theirs.name):
                found.join(theirs, column)
                break


def _with_labelled_codes(found: Alignment) -> None:
    """R sends labelled codes both ways. Python's column meets the form that it has."""
    texts = {column.name: column for column in found.only_in_r if column.name.endswith(LABELS_SUFFIX)}
    found.only_in_r = [column for column in found.only_in_r if column.name not in texts]
    for k, (theirs, mine) in enumerate(found.pairs):
        if mine.labels is not None and theirs.name + LABELS_SUFFIX in texts:
            found.pairs[k] = texts[theirs.name + LABELS_SUFFIX], mine


def _by_content(found: Alignment, spellings: Spellings, tolerance: float) -> None:
    for theirs in list(found.only_in_r):
        for mine in found.only_in_python:
            may_be_key = theirs.is_index or mine.is_index or theirs.labels is not None
            headings = {column_key(column.name) for column in (theirs, mine)}
            is_renamed = theirs.name and mine.name and not headings <= set(RESULT_HEADINGS)
            if (may_be_key or is_renamed) and _same_set(theirs, mine, spellings, tolerance):
                found.join(theirs, mine)
                break


def _row_labels(found: Alignment, spellings: Spellings) -> None:
    """Labels that overlap are the same key with a difference. Those that do not are only other words."""
    for theirs in [column for column in found.only_in_r if column.labels is not None]:
        for mine in [column for column in found.only_in_python if column.labels is not None]:
            if np.isin(*common_codes(theirs, mine, spellings)).any():
                found.join(theirs, mine)
                break
    found.only_in_r = [column for column in found.only_in_r if not column.is_index]
    found.only_in_python = [column for column in found.only_in_python if not column.is_index]


def pair_the_rest(found: Alignment, spellings: Spellings, settled: list[Column]) -> None:
    """Pair left-over columns in their order, so that wrong numbers cannot hide under another heading.

    Two known headings that differ are not paired. `settled` are R's columns that need no counterpart.
    """
    theirs = [column for column in found.only_in_r if column.labels is None and column not in settled]
    mine = [column for column in found.only_in_python if column.labels is None]
    order = spellings.orders.get(tuple(column.name for column in theirs))
    if order is not None and len(mine) == len(order):
        mine = [mine[k] for k in order]
    for column in theirs:
        for other in mine:
            headings = {column_key(column.name), column_key(other.name)}
            if not headings <= set(RESULT_HEADINGS) or headings == {"estimate", "ratio"}:
                found.join(column, other)
                mine.remove(other)
                break
    texts = [
        [column for column in side if column.labels is not None] for side in (found.only_in_r, found.only_in_python)
    ]
    if len(texts[0]) == len(texts[1]) and not any(column.name for column in texts[0] + texts[1]):
        for pair in zip(*texts, strict=True):
            found.join(*pair)


def _has_group_zero(keys: list[Column]) -> bool:
    return any(column.labels is None and 0 in column.values for column in keys)


def align_columns(r: pd.DataFrame, python: pd.DataFrame, spellings: Spellings, tolerance: float) -> Alignment:
    """By heading and by content. `pair_the_rest` goes on from there."""
    theirs, mine = value_columns(r), value_columns(python)
    numbers = [[str(name).removesuffix(".0") for name in table.columns] for table in (r, python)]
    if not any(column.name for column in theirs + mine) and sorted(numbers[0]) == sorted(set(numbers[1])):
        mine = [mine[numbers[1].index(name)] for name in numbers[0]]  # numbers that name groups, as in table(x, y)
    has_rows = max(len(r), len(python)) > 1
    keys = [[column for column in index_columns(table) if has_rows or column.name] for table in (r, python)]
    if has_rows and not keys[1] and isinstance(python.index, pd.RangeIndex):  # the groups 0 and 1 look like a count
        keys[1] = [Column("", python.index.to_numpy(dtype=float), is_index=True)] if _has_group_zero(keys[0]) else []
    found = Alignment([], keys[0] + theirs, keys[1] + mine)
    _by_heading(found, spellings)
    _with_labelled_codes(found)
    _by_content(found, spellings, tolerance)
    _row_labels(found, spellings)
    return found


def align_rows(pairs: list[Pair], spellings: Spellings) -> tuple[Ints | None, list[Pair]]:
    """Python's row for each of R's, and the key that joins them. None if no columns make a key."""
    size = len(pairs[0][0].values)
    groups = np.zeros(2 * size, dtype=np.int64)
    key = []
    for theirs, mine in sorted(pairs, key=lambda pair: pair[0].labels is None and not pair[1].is_index):
        values = np.concatenate(common_codes(theirs, mine, spellings))
        is_label = theirs.labels is not None or theirs.is_index or mine.is_index or theirs.is_date
        is_code = bool(theirs.name) and len(pairs) > 1 and np.array_equal(values, np.round(values), equal_nan=True)
        if not (is_label or is_code):
            continue
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        finer = pd.factorize(groups * (codes.max() + 1) + codes)[0]
        if not np.array_equal(np.sort(finer[:size]), np.sort(finer[size:])) or finer.max() == groups.max():
            continue
        groups = finer
        key.append((theirs, mine))
        if groups.max() + 1 == size:
            break
    if not key:
        return None, []
    rows = np.empty(size, dtype=np.int64)
    rows[np.argsort(groups[:size], kind="stable")] = np.argsort(groups[size:], kind="stable")
    return rows, key
