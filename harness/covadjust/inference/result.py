"""The base of every result: a tidy table, and a summary that shows well anywhere."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from html import escape

import pandas as pd


def _number(value: float) -> str:
    return f"{value:.5g}"


@dataclass(frozen=True, eq=False)
class Summary:
    """A title, a table and notes. Print it, or leave it as a notebook cell's value."""

    title: str
    table: pd.DataFrame
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        body = self.table.to_string(float_format=_number, na_rep="NA", index_names=False)
        return "\n".join([self.title, "", body, "", *self.notes]).rstrip()

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            body = self.table.to_html(float_format=_number, na_rep="NA", index_names=False, border=0)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p><strong>{escape(self.title)}</strong></p>{body}{notes}"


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


def rows_note(used: int, given: int) -> str:
    """How many rows went in."""
    return f"{used:,} rows used" + (f"; {given - used:,} left out for missing values." if used < given else ".")
