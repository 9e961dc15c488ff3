"""What the caller asks of a file, and what a format's reader hands back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from covadjust.errors import InputError, listing, suggestion
from covadjust.formula.values import ContrastMatrix

NO_ROWS = "The file has a header but no rows of data."


@dataclass(frozen=True)
class Request:
    """The arguments of `read`."""

    sep: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None
    header: int | None
    rows: int | None
    fill: bool
    dates: str | None
    text: set[str]
    codes: set[str]
    missing: dict[str, list[Any]]
    check: set[str] | None

    def spelt(self, header: Sequence[str]) -> list[str]:
        """The header, with each name that differs from a wanted one only in letter case spelt like that."""
        wanted = self.check or set()
        spellings_in_header = Counter(name.casefold() for name in set(header))
        respelling = {name.casefold(): name for name in sorted(wanted) if spellings_in_header[name.casefold()] == 1}
        names = [name if name in wanted else respelling.get(name.casefold(), name) for name in header]
        for argument in ("text", "codes", "missing"):
            for name in set(getattr(self, argument)).difference(names):
                nearest = suggestion(name, filter(None, names))
                raise InputError(f"{argument} names '{name}', which is not a column. {nearest}")
        return names

    def checks(self, name: str) -> bool:
        """Whether a column must be read beyond doubt."""
        return bool(name) and (self.check is None or self.uses(name))

    def uses(self, name: str) -> bool:
        """Whether the caller has said that a column will be used."""
        return bool(name) and self.check is not None and ("." in self.check or name in self.check)

    def choose(self, tables: Sequence[str], others: Sequence[str], kind: str) -> str:
        """The one to read of a file's sheets or data frames. The `others` look like no table, but may be named."""
        if self.sheet is not None:
            if self.sheet not in (*tables, *others):
                raise InputError(f"The file has no {kind} '{self.sheet}'. {suggestion(self.sheet, [*tables, *others])}")
            return self.sheet
        if len(tables) > 1:
            raise InputError(f"The file has the {kind}s {listing(tables)}. Name one (--sheet '{tables[0]}').")
        if not tables:
            raise InputError(f"The file holds no {kind} with data. Save the table itself.")
        return tables[0]


@dataclass(frozen=True, eq=False)
class FileColumns:
    """A file's columns, by position. A name is '' if the column has none, and may be repeated."""

    names: list[str]
    columns: list[pd.Series]
    notes: list[str] = field(default_factory=list)  # for the summary of any result
    contrasts: Mapping[int, ContrastMatrix] = field(default_factory=dict)
    left_aside: Mapping[str, str] = field(default_factory=dict)  # what each column holds that no model can use
    variable_labels: Mapping[int, str | None] = field(default_factory=dict)
