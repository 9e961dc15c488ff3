"""Get back the rows of a replayed R model from the data at hand, and explain differences in rows.

A rebuilt column counts only if it has the aggregates that R recorded.
"""

import contextlib
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats
from covadjust.errors import CovadjustError, CovadjustWarning, listing
from covadjust.formula.conversion import level_text
from covadjust.formula.design import Design, build_design
from covadjust.formula.syntax import names_in, parse
from covadjust.formula.values import Factor, Matrix, numbers
from covadjust.ports.columns import as_numbers, tables_in
from covadjust.ports.findings import Finding, explained
from covadjust.ports.names import variable_key
from covadjust.ports.objects import OFFSET, WITH_OUTCOME, Model, Rows, W, Y, same_signature, signature


def has_signature(model: Model, column: int, values: Floats) -> bool:
    """Whether `values` are that column of the model's rows."""
    assert model.signatures is not None
    return len(values) == model.nobs and bool(
        same_signature(model.signatures[:, column], signature(values[:, None])[:, 0], slice(WITH_OUTCOME))
    )


def _outcome(design: Design) -> Floats:
    """As R codes it, by the order of the levels alone. Our own fits go by what text means, and refuse more."""
    response = design.response
    assert response is not None
    if isinstance(response, Factor):
        return (response.codes != response.levels.index(response.used_levels()[0])) * 1.0
    if isinstance(response, Matrix) and response.values.shape[1] == 2:
        return response.values[:, 0] / np.maximum(response.values.sum(axis=1), 1e-300)
    return numbers(response)


class Sources:
    """The tables and vectors that an R model may have been built from."""

    def __init__(self, model: Model, others: list[Any]) -> None:
        self.model, self.others = model, others

    @cached_property
    def frames(self) -> list[pd.DataFrame]:
        """Those that have the formula's variables, under R's names and with R's levels."""
        try:
            wanted = {variable_key(name): name for name in names_in(parse(self.model.formula))}
        except CovadjustError:
            return []
        frames = []
        for frame in [
            *tables_in(self.model.files),
            *(other for other in self.others if isinstance(other, pd.DataFrame)),
        ]:
            frame = frame.rename(columns=lambda name: wanted.get(variable_key(str(name)), str(name)))
            if frame.columns.is_unique and set(wanted.values()) <= set(frame.columns):
                for name in self.model.levels.keys() & set(frame.columns):
                    labels, levels = (
                        frame[name].astype(object).map(level_text, na_action="ignore"),
                        self.model.levels[name],
                    )
                    frame[name] = pd.Categorical(labels.where(labels.isin(levels)), levels, name in self.model.ordered)
                frames.append(frame.reset_index(drop=True))
        return frames

    def _selections(self, frame: pd.DataFrame) -> Iterator[tuple[str, list[str], Bools]]:
        """Ways to lose rows: a cause, the columns behind it, and the rows kept."""
        yield "", [], np.ones(len(frame), dtype=bool)
        gappy = [name for name in frame if frame[name].isna().any()]
        nones = [name for name in frame if frame[name].dtype.kind == "O" and (frame[name] == "None").any()]
        for name in nones:
            yield "none-is-missing", [name], (frame[name] != "None").to_numpy(dtype=bool, na_value=True)
        for names in [[name] for name in gappy[:50]] + [gappy] * (len(gappy) > 1):
            yield "missing-values", names, frame[names].notna().all(axis=1).to_numpy()

    def designs(self) -> Iterator[tuple[str, list[str], pd.DataFrame, Design]]:
        """R's formula on each frame and each selection of its rows."""
        for frame in self.frames:
            for cause, names, kept in self._selections(frame):
                with contextlib.suppress(CovadjustError), warnings.catch_warnings():
                    warnings.simplefilter("ignore", CovadjustWarning)
                    design = build_design(self.model.formula, frame[kept])
                    yield cause, names, frame[kept], design

    def _vectors(self, frame: pd.DataFrame | None, design: Design | None) -> Iterator[Floats]:
        tables = [other.to_frame() if isinstance(other, pd.Series) else other for other in self.others]
        tables += [pd.DataFrame(other) for other in self.others if isinstance(other, np.ndarray) and other.ndim == 1]
        for table in [frame, *tables]:
            if isinstance(table, pd.DataFrame):
                for _, column in table.items():
                    values = as_numbers(column)[0]
                    yield values[design.rows] if design is not None and len(values) == design.size else values

    def rows(self, python: Rows | None, x: Floats | None) -> Rows | None:
        """The R model's rows. `x` is its design if Python's columns already supply that."""
        model = self.model
        if model.rows is not None or model.signatures is None:
            return model.rows
        options: list[Floats] = [np.ones(model.nobs), np.zeros(model.nobs)]
        options += [] if python is None else [python.y, 1 - python.y, python.w, python.offset]
        found: dict[int, Any] = {}

        def complete(frame: pd.DataFrame | None, design: Design | None) -> bool:
            for column in (Y, W, OFFSET):
                pool = (v for group in (options, self._vectors(frame, design)) for v in group)
                found[column] = next((v for v in pool if has_signature(model, column, v)), None)
            return all(values is not None for values in found.values())

        if x is not None and complete(None, None):
            return Rows(x, found[Y], found[W], found[OFFSET])
        for _, _, frame, design in self.designs():
            columns = design.matrix.T
            if len(columns) == len(model.names) and all(
                has_signature(model, j, column) for j, column in enumerate(columns)
            ):
                options += [_outcome(design)] + ([] if design.offset is None else [design.offset])
                if complete(frame, design):
                    return Rows(design.matrix, found[Y], found[W], found[OFFSET])
        return None

    def explain_rows(self, python: Model) -> Finding | None:
        """Find selections of one table that give each side's count of rows and outcomes."""
        found: dict[bool, tuple[str, list[str]]] = {}
        for cause, names, _, design in self.designs():
            y = _outcome(design)
            for is_python, model in ((False, self.model), (True, python)):
                if has_signature(model, Y, y) or has_signature(model, Y, 1 - y):
                    found.setdefault(is_python, (cause, names))
            if len(found) == 2:
                side = python.nobs < self.model.nobs
                cause, names = found[side]
                if cause:
                    what = "the text 'None'" if cause == "none-is-missing" else "a missing value"
                    counts = f"R uses {self.model.nobs:,} rows and Python {python.nobs:,}."
                    return explained(
                        cause, f"{counts} {'Python' if side else 'R'} also drops those with {what} in {listing(names)}."
                    )
        return None
