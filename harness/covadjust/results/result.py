"""The base of every result: a tidy table, and a summary that shows well anywhere."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.results import export

TIDY = ("estimate", "se", "lower", "upper", "p")


def _saved(text: str, path: str | PathLike[str] | None) -> str:
    if path is not None:
        Path(path).write_text(f"{text}\n", "utf-8", newline="")
    return text


@dataclass(frozen=True, eq=False)
class Summary:
    """A title, a table and notes. Print it, or leave it as a notebook cell's value."""

    title: str
    table: pd.DataFrame
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        body = self.table.to_string(float_format=export.cell_text, na_rep="NA", index_names=False)
        return "\n".join([self.title, "", body, "", *self.notes]).rstrip()

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            body = self.table.to_html(float_format=export.cell_text, na_rep="NA", index_names=False, border=0)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p><strong>{escape(self.title)}</strong></p>{body}{notes}"

    def to_csv(self, path: str | PathLike[str] | None = None) -> str:
        """The table as CSV, with all digits; also written to any `path`. No text in it runs in a spreadsheet."""
        return _saved(export.to_csv(self.table), path)

    def to_markdown(self, path: str | PathLike[str] | None = None) -> str:
        """The title, the table and the notes as Markdown; also written to any `path`."""
        return _saved(export.to_markdown(self.title, self.table, self.notes), path)


class Result(ABC):
    """What every method returns."""

    @abstractmethod
    def tidy(self) -> pd.DataFrame:
        """One row per quantity, with `estimate`, `se`, `lower`, `upper` and `p` where they apply."""

    @abstractmethod
    def summary(self) -> Summary:
        """The table with what a reader must know about it."""

    def _display(self) -> Summary:
        return self.summary()

    def __repr__(self) -> str:
        return repr(self._display())

    def _repr_html_(self) -> str:
        return self._display()._repr_html_()


@cache
def _labels(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def table_of(columns: Mapping[str, Any], index: pd.Index) -> pd.DataFrame:
    """Columns of floats under a result's fixed names. pandas takes several times as long to build it from a dict."""
    return pd.DataFrame(
        np.array(list(columns.values()), dtype=float).T, index, _labels(tuple(columns)).view(), copy=False
    )


def rows_note(used: int, given: int) -> str:
    """How many rows went in."""
    return f"{used:,} rows used" + (f"; {given - used:,} left out for missing values." if used < given else ".")
