"""The records as the tagged lists that `r_reference/capture` sends and golden files hold."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.ports.records import (
    Aggregates,
    BootstrapRecord,
    CurveRecord,
    FitRecord,
    HypothesisTest,
    Parts,
    Reference,
    Rows,
    Several,
    Skipped,
)
from covadjust.rbridge.codec import RObject, encode, text

COUNTS = "counts"  # in the `attrs` of what R's table() gave
_BLOCK = 2048  # rows at a time, so that no copy of a large design is made
_KINDS = {
    FitRecord: "model",
    HypothesisTest: "test",
    CurveRecord: "curve",
    BootstrapRecord: "draws",
    Aggregates: "aggregates",
    Skipped: "skipped",
    Reference: "reference",
}
_NOT_STORED = ("rows", "frames", "files", "variants", "samples", "known_signatures")


def _texts(value: Any) -> list[str]:
    return [str(item) for item in np.atleast_1d(value)]


def _floats(value: Any) -> Floats:
    return np.atleast_1d(np.asarray(value, dtype=float))


def _settled_errors(x: Floats, weights: Floats, coef: Floats) -> Floats:
    """From the information at the estimate. Scaled columns keep the inverse accurate."""
    estimable = ~np.isnan(coef)
    information = np.zeros((len(coef), len(coef)))
    for start in range(0, len(x), _BLOCK):
        block = slice(start, start + _BLOCK)
        information += x[block].T * weights[block] @ x[block]
    information = information[np.ix_(estimable, estimable)]
    scale = np.sqrt(information.diagonal())
    se = np.full(len(coef), np.nan)
    with np.errstate(all="ignore"):
        scaled = np.nan_to_num(information / np.outer(scale, scale), posinf=0)
        se[estimable] = np.sqrt(np.linalg.pinv(scaled, rcond=1e-15, hermitian=True).diagonal()) / scale
    return se


def _model(parts: dict[str, Any]) -> FitRecord:
    for name in parts.keys() & {"names", "terms", "ordered"}:
        parts[name] = _texts(parts[name])
    for name in parts.keys() & {"coef", "se", "settled_se", "lower", "upper", "nuisance"}:
        parts[name] = _floats(parts[name])
    parts["levels"] = {name: _texts(levels) for name, levels in (parts.get("levels") or {}).items()}
    parts["options"] = parts.get("options") or {}
    parts["known_signatures"] = parts.pop("signatures", None)
    weights = parts.pop("settled_weights", None)
    if "x" in parts:
        x = np.asarray(parts.pop("x"), dtype=float)
        parts["rows"] = Rows.of(x, parts.pop("y"), parts.pop("w"), parts.pop("offset"))
        if weights is not None:
            parts["settled_se"] = _settled_errors(x, _floats(weights), parts["coef"])
    return FitRecord(**parts)


def _test(parts: dict[str, Any]) -> HypothesisTest:
    for name in parts.keys() & {"df", "estimate"}:
        parts[name] = _floats(parts[name])
    return HypothesisTest(**parts)


def _curve(parts: dict[str, Any]) -> CurveRecord:
    return CurveRecord(**revive(parts)) if "steps" in parts else CurveRecord.of(**parts)


def revive(value: Any) -> Any:
    """From what `decode` gives."""
    if isinstance(value, list):
        return [revive(item) for item in value]
    if not isinstance(value, dict):
        return value
    parts = dict(value)
    match parts.pop(".kind", None):
        case "model":
            return _model(parts)
        case "test":
            return _test(parts)
        case "curve":
            return _curve(parts)
        case "several":
            return Several(revive(parts.get("parts", [])))
        case "draws":
            return BootstrapRecord(_floats(parts["estimates"]), np.asarray(parts["draws"], dtype=float))
        case "aggregates":
            return Aggregates(parts["rows"], _texts(parts["columns"]), _floats(parts["missing"]), parts["signatures"])
        case "skipped":
            return Skipped(parts["reason"])
        case "reference":
            return Reference(parts["key"])
        case "counts":
            if isinstance(parts["table"], pd.Series | pd.DataFrame):
                parts["table"].attrs[COUNTS] = True
            return parts["table"]
        case kind:
            return (Parts if kind else dict)({name: revive(item) for name, item in parts.items()})


def _record(record: Any) -> dict[str, Any]:
    parts = {item.name: getattr(record, item.name) for item in fields(record)}
    if isinstance(record, Aggregates):
        del parts["key"]
    else:
        parts = {name: part for name, part in parts.items() if name not in _NOT_STORED}
    if isinstance(record, FitRecord):
        parts |= {"signatures": record.signatures} if record.rows is None else vars(record.rows)
    if isinstance(record, CurveRecord):
        parts["steps"] = flatten(record.steps)
    return {".kind": _KINDS[type(record)]} | {name: part for name, part in parts.items() if part is not None}


def _column(column: Any) -> RObject:
    if column.dtype.kind == "M":
        days = (pd.Series(column) - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return RObject("double", days.to_numpy(dtype=float), {"class": text(["Date"])})
    return encode(pd.Series(column))


def _table(table: pd.DataFrame) -> RObject:
    if table.index.nlevels > 1 or table.index.name is not None:
        table = table.reset_index(allow_duplicates=True)
    frame = encode(pd.DataFrame(index=range(len(table)), data={"placeholder": 0}))
    frame.values[:] = [_column(column) for _, column in table.items()]
    frame.attributes["names"] = text(table.columns)
    if table.index.inferred_type == "string":
        frame.attributes["row.names"] = text(table.index)
    return frame


def flatten(value: Any) -> Any:
    """The reverse of `revive`, for `encode`."""
    if type(value) in _KINDS:
        return _record(value)
    if isinstance(value, Several):
        return {".kind": "several", "parts": flatten(list(value))}
    if isinstance(value, dict):
        tag = {".kind": "result"} if isinstance(value, Parts) else {}
        return tag | {name: flatten(item) for name, item in value.items()}
    if isinstance(value, list):
        return RObject("list", [encode(flatten(item)) for item in value])
    if isinstance(value, pd.DataFrame):
        return _table(value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return _table(pd.DataFrame(value.reshape(len(value), -1)))
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return _column(value)
    if hasattr(value, "isoformat"):
        return _column(pd.Series([value]))
    if isinstance(value, np.ndarray | pd.Series) and value.dtype.kind == "M":
        return _column(value)
    return np.nan if value is pd.NA else value
