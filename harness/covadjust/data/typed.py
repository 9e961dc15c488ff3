"""Apply the user's `missing`, `text` and `codes` to a column whose format declares its type."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from covadjust.data.cells import CellColumn, read_column
from covadjust.data.columns import as_text, interpret, marked, two_spellings, without_marks
from covadjust.data.decimals import DecimalMarks
from covadjust.data.request import Request
from covadjust.errors import InputError, listing, warn
from covadjust.formula.conversion import level_text

Labels = Mapping[Any, str]  # by code


def _is_text(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and pd.api.types.infer_dtype(column) == "string"


def _cells(column: pd.Series) -> CellColumn:
    """Only an empty text is missing, since these formats have missing values of their own."""
    texts = pa.array(column.to_numpy(dtype=object), pa.string(), from_pandas=True)
    return read_column(texts, DecimalMarks([texts], "."), keep_text=True, empty=[""])


def _without(column: pd.Series, marks: list[Any], labels: Labels) -> pd.Series:
    """With some values, or the codes that have those labels, missing."""
    texts, numbers = marked(marks)

    def is_marked(value: Any) -> bool:
        spellings = {level_text(value), labels.get(value, level_text(value))}
        return value in numbers or any(spelling.strip().casefold() in texts for spelling in spellings)

    column = column.mask(column.isin([value for value in column.dropna().unique() if is_marked(value)]))
    return column.cat.remove_unused_categories() if column.dtype == "category" else column


def _factor(column: pd.Series, codes: list[Any], labels: Labels) -> pd.Series:
    """Unordered, in the order of the codes. A label that several codes share is followed by the code."""
    levels = [labels.get(code, level_text(code)) for code in codes]
    shared = {level for level, count in Counter(levels).items() if count > 1}
    for position, code in enumerate(codes):
        if levels[position] in shared:
            levels[position] += f" ({level_text(code)})"
    return pd.Series(pd.Categorical.from_codes(pd.Index(codes).get_indexer(column), levels))


def _with_labels(name: str, column: pd.Series, labels: Labels, request: Request) -> pd.Series:
    """A factor if each code has a label; the numbers if none has."""
    codes = sorted(column.dropna().unique().tolist())
    stripped = {code: labels.get(code, "").strip() for code in codes}
    labels = {code: label for code, label in stripped.items() if label}
    if name in request.text or (labels and (len(labels) == len(codes) or _is_text(column))):
        return _factor(column, codes, labels)
    if labels and request.checks(name):
        examples = listing((f"{level_text(code)} = {label}" for code, label in labels.items()), 4)
        first = level_text(next(iter(labels)))
        raise InputError(
            f"Column '{name}' has labels for only {len(labels)} of its {len(codes)} values: {examples}. "
            f"Name the codes that are missing (--missing '{name}={first}'), or take the column as numbers "
            f"(--codes '{name}') or as categories (--text '{name}')."
        )
    return column


def as_saved(name: str, column: pd.Series, request: Request) -> pd.Series:
    """A column of an R or Parquet file, changed only as the user asks."""
    if name in request.missing:
        column = _without(column, request.missing[name], {})
    if name in request.text:
        return _with_labels(name, column, {}, request) if column.dtype.kind in "iuf" else column
    if name in request.codes and _is_text(column):
        return interpret(name, _cells(column), request)
    if request.uses(name) and _is_text(column) and (pair := two_spellings(column.dropna().unique()[:1000])):
        warn(f"Column '{name}' has both '{pair[0]}' and '{pair[1]}'. They are taken as two levels, as in R.")
    return column


def as_labelled(name: str, column: pd.Series, labels: Labels, request: Request) -> pd.Series:
    """A column of a Stata, SPSS or SAS file. Its text is padded, and its numbers may be codes with labels."""
    is_labelled = bool(labels) and name not in request.codes
    if column.dtype.kind == "O":
        cells = _cells(column)
        if not is_labelled:
            return _unlabelled_text(name, cells, request)
        column = as_text(cells)
    if name in request.missing:
        column = _without(column, request.missing[name], labels)
    if is_labelled or (name in request.text and column.dtype.kind in "iuf"):
        return _with_labels(name, column, labels, request)
    return column


def _unlabelled_text(name: str, cells: CellColumn, request: Request) -> pd.Series:
    """Digits that a format declares as text, such as postcodes, stay text."""
    found = interpret(name, cells, request)
    if found.dtype.kind not in "iuf" or name in request.codes:
        return found
    return as_text(without_marks(cells, request.missing.get(name, [])))
