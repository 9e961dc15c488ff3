"""The columns of pandas, polars, Arrow and NumPy as the values that R would hold."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError, listing
from covadjust.formula.values import Factor, Logical, Value, number_label, text_from_codes

EXACT_INTEGERS = 2**53  # a float holds every integer up to this


def level_text(level: Any) -> str:
    """A Python value as the level that R would make of it."""
    if isinstance(level, bool | np.bool_):
        return "TRUE" if level else "FALSE"
    if isinstance(level, float | np.floating):
        return number_label(float(level))
    return str(level)


def as_series(column: Any) -> pd.Series:
    """Any one-dimensional collection as a Series, with its missing values, its levels' order and all its digits."""
    if isinstance(column, pd.Series) and isinstance(column.dtype, np.dtype):  # a Series is slow to lack an attribute
        return column
    if isinstance(column, np.ma.MaskedArray):
        values = pd.Series(pd.array(column.data) if column.dtype.kind in "iub" else column.data)
        return values.mask(np.ma.getmaskarray(column))
    if hasattr(type(column), "to_physical"):
        return _from_polars(column)
    if hasattr(type(column), "to_pylist"):  # an array of pyarrow's
        column = pd.arrays.ArrowExtensionArray(column)
    if not isinstance(column, pd.Series):
        column = pd.Series(column)
    if isinstance(column.dtype, pd.ArrowDtype) and hasattr(column.dtype.pyarrow_dtype, "index_type"):
        return column.array.__arrow_array__().to_pandas()  # a dictionary becomes a Categorical
    return column


def _from_polars(column: Any) -> pd.Series:
    if type(column.dtype).__name__ == "Enum":
        codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Series(pd.Categorical.from_codes(codes, column.dtype.categories.to_list()))
    if column.dtype.is_integer() and column.null_count():
        return pd.Series(pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy()))
    if getattr(column.dtype, "time_zone", None):
        return pd.Series(column.to_numpy()).dt.tz_localize("UTC")
    return pd.Series(column.to_numpy())  # a polars Categorical has no order of its own, so it is text


def exact_labels(column: pd.Series) -> Factor | None:
    """A column as a factor, if its floats would make poor labels: dates, and integers that lose digits."""
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind not in ("integer", "decimal", "date", "datetime", "datetime64"):
        return None
    codes, distinct = pd.factorize(column, sort=True)
    if not len(distinct):
        return None
    if kind in ("integer", "decimal") and max(-distinct.tolist()[0], distinct.tolist()[-1]) <= EXACT_INTEGERS:
        return None
    return Factor(codes.astype(np.int64), tuple(distinct.astype(str).tolist()))


def _floats(column: pd.Series) -> Floats:
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column.to_numpy(), dtype=np.float64)
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _from_categorical(column: pd.Series) -> Factor:
    levels = tuple(level_text(level) for level in column.dtype.categories.tolist())
    factor = Factor(column.array.codes.astype(np.int64), levels, bool(column.dtype.ordered))
    if len(set(levels)) < len(levels):
        return factor.recode(tuple(dict.fromkeys(levels)))
    return factor


def time_as_number(time: datetime.date | datetime.time | datetime.timedelta) -> float:
    """R's numbers: days since 1970 for a date, seconds for an instant in a time zone or for a time of day."""
    if isinstance(time, datetime.timedelta):
        return time / datetime.timedelta(days=1)
    if isinstance(time, datetime.time):
        return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6
    if not isinstance(time, datetime.datetime):
        return (time - datetime.date(1970, 1, 1)).days
    if time.tzinfo is not None:
        return time.timestamp()
    return (time - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1)


def _times_as_numbers(column: pd.Series) -> Floats:
    """The same for a whole column of NumPy's or pandas' times."""
    if column.dtype.kind == "m":
        return column.to_numpy() / np.timedelta64(1, "D")
    if column.dt.tz is None:
        return (column.to_numpy() - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return (column.dt.tz_convert(None).to_numpy() - np.datetime64(0, "D")) / np.timedelta64(1, "s")


def _from_objects(column: pd.Series, name: str) -> Value:
    try:
        codes, uniques = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise InputError(f"Column '{name}' holds lists or other containers. Give it one value a row.") from None
    distinct = list(uniques)

    def all_are(kind: Any) -> bool:
        return all(isinstance(item, kind) for item in distinct)

    if not distinct:
        return np.full(len(codes), np.nan)
    if all_are(str):
        return text_from_codes(codes, [str(item) for item in distinct])
    if all_are(bool | np.bool_):
        return Logical(np.array([*map(float, distinct), np.nan])[codes])
    if all_are(Real | Decimal | np.bool_):
        return np.array([*map(float, distinct), np.nan])[codes]
    if all_are(datetime.date) or all_are(datetime.time) or all_are(datetime.timedelta):
        return np.array([*map(time_as_number, distinct), np.nan])[codes]
    kinds = sorted({type(item).__name__ for item in distinct})
    raise InputError(f"Column '{name}' holds values of type {listing(kinds)}. Convert it to numbers or to text.")


def convert(column: Any, name: str) -> Value:
    """Any one-dimensional collection as numbers, logicals, text or a factor."""
    column = as_series(column)
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_categorical(column)
    if dtype.kind in "iuf":
        return _floats(column)
    if dtype.kind == "b":
        return Logical(_floats(column))
    if dtype.kind in "mM" and not isinstance(dtype, pd.ArrowDtype):
        return _times_as_numbers(column)
    return _from_objects(column, name)
