"""The common forms as the tagged lists that `capture.R` returns and golden files hold."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from covadjust.ports.objects import Aggregates, Draws, Model, Parts, Rows, Skipped
from covadjust.rbridge.codec import RObject, encode, text

_KINDS = {Model: "model", Draws: "draws", Aggregates: "aggregates", Skipped: "skipped"}
_NOT_STORED = ("rows", "frames", "files")


def _texts(value: Any) -> list[str]:
    return [str(item) for item in np.atleast_1d(value)]


def _floats(value: Any) -> Any:
    return np.atleast_1d(np.asarray(value, dtype=float))


def _model(parts: dict[str, Any]) -> Model:
    if "x" in parts:
        parts["rows"] = Rows.of(*(parts.pop(name) for name in ("x", "y", "w", "offset")))
    parts |= {name: _texts(parts[name]) for name in parts.keys() & {"names", "terms", "ordered"}}
    parts |= {name: _floats(parts[name]) for name in parts.keys() & {"coef", "se", "settled_se", "lower", "upper"}}
    parts["levels"] = {name: _texts(levels) for name, levels in (parts.get("levels") or {}).items()}
    return Model(**parts)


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
        case "draws":
            return Draws(_floats(parts["estimates"]), np.asarray(parts["draws"], dtype=float))
        case "aggregates":
            return Aggregates(parts["rows"], _texts(parts["columns"]), _floats(parts["missing"]), parts["signatures"])
        case "skipped":
            return Skipped(parts["reason"])
        case kind:
            return (Parts if kind else dict)({name: revive(item) for name, item in parts.items()})


def flatten(value: Any) -> Any:
    """For `encode`."""
    if type(value) in _KINDS:
        skip = _NOT_STORED if isinstance(value, Model) else ()
        parts = {item.name: getattr(value, item.name) for item in fields(value) if item.name not in skip}
        if isinstance(value, Model) and value.rows is not None:
            parts |= vars(value.rows)
        return {".kind": _KINDS[type(value)]} | {name: part for name, part in parts.items() if part is not None}
    if isinstance(value, dict):
        return ({".kind": "result"} if isinstance(value, Parts) else {}) | {
            name: flatten(item) for name, item in value.items()
        }
    if isinstance(value, list):
        return RObject("list", [encode(flatten(item)) for item in value])
    if isinstance(value, pd.DataFrame):
        frame = encode(
            value.set_axis(
                [f"{name}" for name in value.columns] if value.columns.is_unique else range(value.shape[1]), axis=1
            )
        )
        if value.index.inferred_type == "string":
            frame.attributes["row.names"] = text(value.index)
        return frame
    if isinstance(value, np.ndarray) and value.dtype == object:
        return flatten(pd.DataFrame(value.reshape(len(value), -1)))
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return pd.Series(value)
    return np.nan if value is pd.NA else value
