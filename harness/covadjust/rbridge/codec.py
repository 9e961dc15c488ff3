"""The one mapping between R's objects and Python's.

`RObject` holds an R vector exactly: its type, its values and its attributes. `encode` makes one from
a Python value, and `decode` gives the nearest pandas or NumPy value.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools
from covadjust.errors import InputError
from covadjust.formula.conversion import convert
from covadjust.formula.table import Table
from covadjust.formula.values import Factor, Logical, Matrix, Value

NA_INTEGER = -(2**31)
_NA_PAYLOAD = 1954  # R's NA is the NaN with this low word
NA_REAL = np.array([0x7FF80000_00000000 + _NA_PAYLOAD]).view(np.float64)[0]
_SECONDS_PER_DAY = 86_400
DTYPES = {"double": np.float64, "integer": np.int32, "logical": np.int32}


@dataclass(frozen=True, eq=False)
class RObject:
    """`values` is an array for the types in DTYPES, and a list for "character" (None is NA) and "list"."""

    type: str
    values: Any = None
    attributes: dict[str, "RObject"] = field(default_factory=dict)

    @property
    def na(self) -> Bools:
        """Which numbers are NA. A NaN is not."""
        if self.type == "double":
            return np.isnan(self.values) & (self.values.view(np.uint64) & np.uint64(0xFFFFFFFF) == _NA_PAYLOAD)
        return self.values == NA_INTEGER

    def attribute(self, name: str) -> list[Any]:
        """An attribute's values, or an empty list."""
        return list(self.attributes[name].values) if name in self.attributes else []

    def to_wire(self) -> tuple[str, Any, dict[str, Any]]:
        """As builtins, for the worker."""
        values: Any = [item.to_wire() for item in self.values] if self.type == "list" else self.values
        attributes = {name: value.to_wire() for name, value in self.attributes.items()}
        return self.type, values.tobytes() if self.type in DTYPES else values, attributes

    @classmethod
    def from_wire(cls, wire: tuple[str, Any, dict[str, Any]]) -> "RObject":
        """The reverse of `to_wire`."""
        kind, values, attributes = wire
        if kind in DTYPES:
            values = np.frombuffer(values, DTYPES[kind]).copy()
        elif kind == "list":
            values = [cls.from_wire(item) for item in values]
        return cls(kind, values, {name: cls.from_wire(value) for name, value in attributes.items()})


def text(items: Any) -> RObject:
    """A character vector."""
    return RObject("character", [str(item) for item in items])


def _integers(values: Any, **attributes: RObject) -> RObject:
    return RObject("integer", np.asarray(values, dtype=np.int32), attributes)


def encode_column(value: Value, keep_text: bool = False) -> RObject:
    """Missing values become NA. Text becomes a factor with explicit levels, unless `keep_text`."""
    if isinstance(value, Factor):
        if value.text and keep_text:
            return RObject("character", np.array([*value.levels, None], dtype=object)[value.codes].tolist())
        classes = text(["ordered"] * value.ordered + ["factor"])
        codes = np.where(value.codes < 0, NA_INTEGER, value.codes + 1)
        factor = _integers(codes, levels=text(value.levels), **{"class": classes})
        if value.contrasts is not None:
            factor.attributes["contrasts"] = matrix = encode(value.contrasts.columns.T)
            matrix.attributes["dimnames"] = RObject("list", [text(value.levels), text(value.contrasts.names)])
        return factor
    if isinstance(value, Logical):
        return RObject("logical", np.nan_to_num(value.values, nan=NA_INTEGER).astype(np.int32))
    if isinstance(value, Matrix):
        return encode(value.values)
    return RObject("double", np.where(np.isnan(value), NA_REAL, value))


def data_frame(columns: dict[str, RObject], rows: int) -> RObject:
    """A data frame with automatic row names."""
    attributes = {"names": text(columns), "class": text(["data.frame"]), "row.names": _integers([NA_INTEGER, -rows])}
    return RObject("list", list(columns.values()), attributes)


def encode(value: Any) -> RObject:
    """A Python value for R. NaN is NA in a table or a Series, where it means missing, and NaN elsewhere."""
    if isinstance(value, RObject):
        return value
    if value is None:
        return RObject("null")
    if isinstance(value, Mapping):
        return RObject("list", [encode(item) for item in value.values()], {"names": text(value)} if value else {})
    if isinstance(value, pd.DataFrame | Table) or hasattr(value, "get_column"):
        table = Table(value)
        return data_frame({name: encode_column(table[name]) for name in table.names}, table.size)
    if isinstance(value, pd.Series | pd.Categorical):
        column = encode_column(convert(value, str(getattr(value, "name", ""))))
        if isinstance(value, pd.Series) and value.index.inferred_type == "string":
            column.attributes["names"] = text(value.index)
        return column
    if isinstance(value, list | tuple):
        if value and all(item is None or isinstance(item, str) for item in value):
            return RObject("character", list(value))
        if not all(isinstance(item, int | float | np.number | np.bool_) for item in value):
            return RObject("list", [encode(item) for item in value])
    array = np.asarray(value)
    flat, attributes = array.ravel(order="F"), {"dim": _integers(array.shape)} if array.ndim > 1 else {}
    if array.dtype.kind == "U":
        return RObject("character", flat.tolist(), attributes)
    if array.dtype.kind == "b":
        return RObject("logical", flat.astype(np.int32), attributes)
    if array.dtype.kind in "iu" and np.all(np.abs(flat.astype(float)) < -NA_INTEGER):
        return _integers(flat, **attributes)
    if array.dtype.kind in "iuf":
        return RObject("double", flat.astype(np.float64), attributes)
    raise InputError(f"A {type(value).__name__} cannot be sent to R. Pass numbers, text, tables, lists or dicts.")


def _elements(item: RObject) -> Any:
    if "factor" in item.attribute("class"):
        codes = np.where(item.na, 0, item.values) - 1
        return pd.Categorical.from_codes(codes, item.attribute("levels"), "ordered" in item.attribute("class"))
    if "Date" in item.attribute("class"):
        seconds = np.where(np.isfinite(item.values), item.values * _SECONDS_PER_DAY, np.nan)
        return np.round(seconds).astype("datetime64[s]")
    if item.type in ("integer", "logical"):
        values = item.values.astype(np.int64 if item.type == "integer" else bool)
        if item.na.any():
            return (pd.arrays.IntegerArray if item.type == "integer" else pd.arrays.BooleanArray)(values, item.na)
        return values
    return item.values if item.type == "double" else np.array(item.values, dtype=object)


def decode(item: RObject) -> Any:
    """None, a scalar, an array, a Categorical, a Series (names), a DataFrame (dimnames), a list or a dict."""
    names = item.attribute("names")
    if item.type == "null":
        return None
    if item.type == "list":
        if "data.frame" in item.attribute("class"):
            frame = pd.DataFrame({k: _elements(column) for k, column in enumerate(item.values)}).set_axis(names, axis=1)
            rows = item.attributes.get("row.names")
            return frame.set_axis(rows.values) if rows and rows.type == "character" else frame
        values = [decode(value) for value in item.values]
        return dict(zip(names, values, strict=True)) if names and len(set(names)) == len(names) else values
    values, shape = _elements(item), item.attribute("dim")
    labels = [axis.values for axis in item.attribute("dimnames")]
    if len(shape) > 1:
        array = np.asarray(values).reshape(shape, order="F")
        return pd.DataFrame(array, *labels) if len(labels) == 2 else array
    if names := names or (labels[0] if labels else []):
        return pd.Series(values, pd.Index(names, dtype=object))
    return values.tolist()[0] if len(values) == 1 and "levels" not in item.attributes else values
