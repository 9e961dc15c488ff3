"""The base of every result: a tidy table, and a summary that shows well anywhere."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from html import escape
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.data.atomic import save
from covadjust.results import export, latex
from covadjust.results.word import WordDocument

TIDY = ("estimate", "se", "lower", "upper", "p")


def _saved(text: str, path: str | PathLike[str] | None) -> str:
    if path is not None:
        Path(path).write_text(f"{text}\n", "utf-8", newline="")
    return text


def _indented(shown: pd.DataFrame, indent: str) -> pd.DataFrame:
    return shown.rename(index=lambda name: name.replace(export.INDENT, indent))


@dataclass(frozen=True, eq=False)
class Summary:
    """A title, a table and notes. Print it, or leave it as a notebook cell's value."""

    title: str
    table: pd.DataFrame
    notes: tuple[str, ...] = ()
    shown: pd.DataFrame | None = None  # the text that readers get, if the table needs a layout of its own

    def __repr__(self) -> str:
        table = self.table if self.shown is None else _indented(self.shown, "  ")
        body = table.to_string(**export.screen_formats(table))
        return "\n".join([self.title, "", body, "", *self.notes]).rstrip()

    def _repr_html_(self) -> str:
        table = self.table if self.shown is None else _indented(self.shown, "\u2800" * 2)  # pandas strips spaces
        with pd.option_context("display.max_colwidth", None):
            body = table.to_html(border=0, **export.screen_formats(table))
        body = body.replace("<tr>\n      <th>", '<tr>\n      <th style="text-align: left">')
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p><strong>{escape(self.title)}</strong></p>{body}{notes}"

    def for_paper(self) -> export.PaperTable:
        """The cells as a paper prints them."""
        return export.PaperTable.of(self.title, self.table, self.shown, self.notes)

    def to_csv(self, path: str | PathLike[str] | None = None) -> str:
        """The table as CSV, with all digits; also written to any `path`. No text in it runs in a spreadsheet."""
        return _saved(export.to_csv(self.table), path)

    def to_markdown(self, path: str | PathLike[str] | None = None) -> str:
        """The title, the rounded table and the notes as Markdown; also written to any `path`."""
        return _saved(export.to_markdown(self.for_paper()), path)

    def to_latex(self, path: str | PathLike[str] | None = None) -> str:
        """The same as a LaTeX table, for the packages array, booktabs and longtable; also written to any `path`."""
        return _saved(latex.to_latex(self.for_paper()), path)

    def to_word(self, path: str | PathLike[str]) -> None:
        """Write the same as a Word document. It needs the extra `files`."""
        document = WordDocument()
        document.table(self.for_paper())
        save(path, document.content())


class Result(ABC):
    """What every method returns."""

    @abstractmethod
    def tidy(self) -> pd.DataFrame:
        """One row per quantity, with `estimate`, `se`, `lower`, `upper` and `p` where they apply."""

    @abstractmethod
    def summary(self) -> Summary:
        """The table with what a reader must know about it."""

    def report(self, path: str | PathLike[str], alpha: float = 0.05, labels: Mapping[str, str] | None = None) -> None:
        """Write the whole analysis of an effect as a page (.html), a Word document (.docx) or LaTeX (.tex).

        `labels` gives words for columns, as in {"wt82_71": "Weight gain, kg"}.
        """
        # The report reads every class of result, so it cannot be imported before they exist.
        import_module("covadjust.report.writing").report_result(self, path, alpha, labels)

    def _display(self) -> Summary:
        return self.summary()

    def __repr__(self) -> str:
        return repr(self._display())

    def _repr_html_(self) -> str:
        return self._display()._repr_html_()


@cache
def _labels(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


@lru_cache(maxsize=256)
def _row_labels(labels: tuple[str, ...], name: str, dtype: type | None) -> pd.Index:
    return pd.Index(labels, dtype=dtype, name=name)


def row_index(labels: Iterable[str], name: str, dtype: type | None = object) -> pd.Index:
    """Of a result's table. pandas takes longer to build one than to copy one."""
    return _row_labels(tuple(labels), name, dtype).copy(deep=True)


def table_of(columns: Mapping[str, Any], index: pd.Index) -> pd.DataFrame:
    """Columns of floats under a result's fixed names. pandas takes several times as long to build it from a dict."""
    return pd.DataFrame(
        np.array(list(columns.values()), dtype=float).T, index, _labels(tuple(columns)).view(), copy=False
    )


def rows_note(used: int, given: int) -> str:
    """How many rows went in."""
    return f"{used:,} rows used" + (f"; {given - used:,} left out for missing values." if used < given else ".")
