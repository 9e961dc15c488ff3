"""What a file holds that a pandas column cannot, kept in the frame's `attrs` as plain lists and text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from covadjust.formula.values import ContrastMatrix

_KEY = "covadjust"


def attach(
    frame: pd.DataFrame, notes: Sequence[str], contrasts: Mapping[str, ContrastMatrix], labels: Mapping[str, str]
) -> None:
    """Give a frame notes on how it was read, the contrasts of some of its Categoricals, and its columns' labels."""
    stored = {
        name: {
            "levels": frame[name].cat.categories.tolist(),
            "columns": own.columns.tolist(),
            "names": list(own.names),
        }
        for name, own in contrasts.items()
    }
    frame.attrs = {_KEY: {"notes": list(notes), "contrasts": stored}} if notes or stored else {}
    if labels:
        frame.attrs["labels"] = dict(labels)


def _stored(frame: Any) -> dict[str, Any]:
    return frame.attrs.get(_KEY, {}) if isinstance(frame, pd.DataFrame) else {}


def notes_of(frame: Any) -> tuple[str, ...]:
    """The notes on how a frame was read."""
    return tuple(_stored(frame).get("notes", ()))


def add_note(frame: pd.DataFrame, note: str) -> None:
    """One more that every summary of the frame gives."""
    frame.attrs = frame.attrs | {_KEY: {"contrasts": {}, **_stored(frame), "notes": [*notes_of(frame), note]}}


def labels_of(frame: Any) -> dict[str, str]:
    """The words that stand for some columns in a table. Users may set them, as `attrs["labels"]`."""
    labels = frame.attrs.get("labels") if isinstance(frame, pd.DataFrame) else None
    return {str(name): str(label) for name, label in labels.items() if label} if isinstance(labels, Mapping) else {}


def with_labels(name: str, labels: Mapping[str, str]) -> str:
    """A column, or a level such as "sex = 1", with the column's label."""
    column, equals, level = name.partition(" = ")
    return labels.get(name) or labels.get(column, column) + equals + level


def contrasts_of(frame: Any, name: str, levels: tuple[str, ...]) -> ContrastMatrix | None:
    """A factor's own contrasts, unless its levels have changed since."""
    own = _stored(frame).get("contrasts", {}).get(name)
    if own is None or tuple(own["levels"]) != levels:
        return None
    return ContrastMatrix(np.array(own["columns"]), tuple(own["names"]))


def forget_contrasts(frame: pd.DataFrame, name: str) -> None:
    """Give a factor R's default contrasts again."""
    _stored(frame).get("contrasts", {}).pop(name, None)
