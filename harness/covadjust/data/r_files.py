"""R's .rds and .RData files. Each column is the one that `lm()` would see, with haven and bit64 loaded."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.data.encoding import decode, detect_encoding, encoding_notes
from covadjust.data.r_serialization import LATIN1, NA_INTEGER, UTF8, Kind, RValue, String, unserialize
from covadjust.data.request import FileColumns, Request
from covadjust.data.typed import as_saved
from covadjust.errors import FormulaError
from covadjust.formula.contrasts import STANDARD, numbered, standard_contrasts
from covadjust.formula.syntax import number_text
from covadjust.formula.values import ContrastMatrix, missing_level

_VECTORS = {Kind.LOGICAL, Kind.INTEGER, Kind.DOUBLE, Kind.CHARACTER}
_NA_INTEGER64 = np.iinfo(np.int64).min
_STATE_NOTHING = (None, "UTF-8", "ANSI_X3.4-1968", "US-ASCII")  # sessions whose unmarked text may be in any encoding


class _Unusable(Exception):
    """A column holds what no model can use. The argument says what."""


def _number_strings(numbers: RValue, scientific_penalty: int) -> list[String]:
    """R's `as.character`."""
    distinct, rows = np.unique(numbers.values, return_inverse=True)
    strings: list[String] = []
    for number in distinct.tolist():
        if numbers.kind == Kind.INTEGER:
            strings.append((UTF8, None if number == NA_INTEGER else b"%d" % number))
        else:
            strings.append((UTF8, None if np.isnan(number) else number_text(number, scientific_penalty).encode()))
    return [strings[row] for row in rows.tolist()]


def _expanded(value: RValue) -> RValue:
    """A vector in full, if R saved it in a compact form: 1:n, as.character(x) not yet worked out, or a wrapper."""
    if value.kind != Kind.ALTREP:
        return value
    form, state = value.values
    if form in (b"compact_intseq", b"compact_realseq"):
        length, start, step = state.values
        numbers = start + step * np.arange(int(length))
        if form == b"compact_intseq":
            return RValue(Kind.INTEGER, numbers.astype(np.int32), value.attributes)
        return RValue(Kind.DOUBLE, numbers, value.attributes)
    if form == b"deferred_string":
        (_, source), (_, scientific_penalty) = state.values
        strings = _number_strings(_expanded(source), int(scientific_penalty.values[0]))
        return RValue(Kind.CHARACTER, strings, value.attributes)
    if form.startswith(b"wrap_"):
        return replace(_expanded(state.values[0][1]), attributes=value.attributes)
    return value


def _attribute(value: RValue, name: str) -> RValue | None:
    attribute = value.attribute(name)
    return None if attribute is None else _expanded(attribute)


class _Reader:
    """Turns R's vectors into columns. `native` is the encoding of text that R has not marked, or None to detect it."""

    def __init__(self, native: str | None) -> None:
        self.native = native
        self.detected: set[str] = set()

    def decoded(self, strings: Sequence[String]) -> list[str | None]:
        distinct = dict.fromkeys(strings)
        unmarked = [raw for flags, raw in distinct if raw and not flags & (UTF8 | LATIN1) and not raw.isascii()]
        native = self.native or "utf-8"
        if unmarked and not self.native:
            native = detect_encoding(b"\n".join(unmarked))
            self.detected.add(native)
        texts: dict[String, str | None] = {}
        for flags, raw in distinct:
            if raw is None:
                texts[flags, raw] = None
            elif flags & (UTF8 | LATIN1):  # R takes latin1 for Windows-1252. It shows a bad byte by its code.
                texts[flags, raw] = raw.decode("utf-8" if flags & UTF8 else "cp1252", "backslashreplace")
            else:
                texts[flags, raw] = decode(raw, native)
        return [texts[string] for string in strings]

    def texts(self, value: RValue | None) -> list[Any]:
        """Those of a character vector; none of anything else."""
        value = None if value is None else _expanded(value)
        return self.decoded(value.values) if value is not None and value.kind == Kind.CHARACTER else []

    def classes(self, value: RValue) -> list[str]:
        return self.texts(value.attribute("class"))

    def _plain(self, value: RValue) -> pd.Series:
        values = value.values
        if value.kind == Kind.CHARACTER:
            return pd.Series([np.nan if text is None else text for text in self.texts(value)], dtype=object)
        if value.kind == Kind.DOUBLE and "integer64" in self.classes(value):  # integers in the bits of doubles
            integers = values.view(np.int64)
            return pd.Series(pd.arrays.IntegerArray(integers, integers == _NA_INTEGER64))
        if value.kind == Kind.DOUBLE:
            return pd.Series(np.where(np.isnan(values), np.nan, values))  # NA is a NaN that signals when it is used
        is_missing = values == NA_INTEGER
        if value.kind == Kind.LOGICAL:
            return pd.Series(pd.arrays.BooleanArray(values != 0, is_missing))
        return pd.Series(np.where(is_missing, np.nan, values) if is_missing.any() else values.astype(np.int64))

    def _factor(self, value: RValue) -> pd.Series:
        stored = self.texts(value.attribute("levels"))
        labels = [missing_level(stored) if level is None else level for level in stored]
        merged, levels = pd.factorize(np.array(labels, dtype=object))
        is_valid = (value.values >= 1) & (value.values <= len(labels))
        codes = np.append(-1, merged)[np.where(is_valid, value.values, 0)]
        return pd.Series(pd.Categorical.from_codes(codes, levels.tolist(), "ordered" in self.classes(value)))

    def _without_declared_missing(self, column: pd.Series, value: RValue) -> pd.Series:
        """SPSS's missing values, which haven keeps as they are and reports through `is.na`."""
        if (values := _attribute(value, "na_values")) is not None:
            column = column.mask(column.isin(self._plain(values)))
        if (ends := _attribute(value, "na_range")) is not None:
            column = column.mask(column.between(*self._plain(ends)))
        return column

    def columns(self, name: str, value: RValue) -> list[tuple[str, pd.Series]]:
        """A matrix of several columns gives name.1, name.2 and so on."""
        if value.kind not in _VECTORS:
            kinds = {Kind.LIST: "a list", Kind.RAW: "raw bytes", Kind.COMPLEX: "complex numbers"}
            raise _Unusable(kinds.get(value.kind, "objects of a package's own kind"))
        classes = self.classes(value)
        if "factor" in classes:
            return [(name, self._factor(value))]
        column = self._plain(value)
        if "haven_labelled_spss" in classes:
            column = self._without_declared_missing(column, value)
        shape = _attribute(value, "dim")
        rows = len(column) if shape is None else int(shape.values[0])
        if rows == len(column):
            return [(name, column)]
        parts = [column[start : start + rows].reset_index(drop=True) for start in range(0, len(column), rows)]
        return [(f"{name}.{k}", part) for k, part in enumerate(parts, 1)]

    def contrasts(self, value: RValue, levels: tuple[str, ...]) -> ContrastMatrix | None:
        """A factor's own: a matrix, or the name of a function."""
        own = _attribute(value, "contrasts")
        if own is None or len(levels) < 2:
            return None
        if own.kind in (Kind.DOUBLE, Kind.INTEGER) and len(own.values) % len(levels) == 0:
            columns = own.values.astype(float).reshape(-1, len(levels))
            dimension_names = _attribute(own, "dimnames")
            names = self.texts(dimension_names.values[1]) if dimension_names else []
            return ContrastMatrix(columns, tuple(names) or numbered(len(columns)))
        function, *_ = self.texts(own) or [None]
        try:
            if function in STANDARD:
                return standard_contrasts(function, levels)
        except FormulaError:
            pass
        raise _Unusable("a factor whose contrasts are neither a plain matrix nor one of R's standard functions")


def _chosen_frame(root: RValue, reader: _Reader, request: Request) -> RValue:
    """Models, plots and functions that were saved beside it are passed."""
    objects = {"data": root}
    if root.kind == Kind.PAIRLIST:
        objects = {str(reader.decoded([name])[0]): value for name, value in root.values if name}
    elif root.kind == Kind.LIST and "data.frame" not in reader.classes(root):
        objects = dict(zip(reader.texts(root.attribute("names")), root.values, strict=False))
    frames = [name for name, value in objects.items() if "data.frame" in reader.classes(value)]
    return _expanded(objects[request.choose(frames, [], "data frame")])


def read_r(path: Path, request: Request) -> FileColumns:
    """Dates and times are R's numbers, and labelled numbers are numbers."""
    root, stated = unserialize(path.read_bytes())
    reader = _Reader(request.encoding or (None if stated in _STATE_NOTHING else stated))
    frame = _chosen_frame(root, reader, request)
    header = reader.texts(frame.attribute("names")) or [""] * len(frame.values)
    found: list[tuple[str, pd.Series]] = []
    contrasts, labels, left_aside = {}, {}, {}
    for name, value in zip(header, map(_expanded, frame.values), strict=True):
        try:
            own = reader.columns(name or "", value)
            if "factor" in reader.classes(value):
                contrasts[len(found)] = reader.contrasts(value, tuple(own[0][1].cat.categories))
            if len(own) == 1:  # haven and Hmisc keep a variable's label here
                labels[len(found)] = next(iter(reader.texts(value.attribute("label"))), None)
            found += own
        except _Unusable as what:
            left_aside[name] = str(what)
    names = request.spelt([name for name, _ in found])
    columns = [as_saved(name, column, request) for name, (_, column) in zip(names, found, strict=True)]
    kept_contrasts = {
        position: own
        for position, own in contrasts.items()
        if own is not None and own.columns.shape[1] == len(columns[position].cat.categories)
    }
    notes = [note for encoding in sorted(reader.detected) for note in encoding_notes(encoding)]
    return FileColumns(names, columns, notes, kept_contrasts, left_aside, labels)
