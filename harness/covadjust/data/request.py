"""What the caller asks of a file, and what a format's reader hands back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from covadjust.errors import InputError, listing, suggestion


@dataclass(frozen=True)
class Request:
    """The arguments of `read`."""

    sep: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None
    text: set[str]
    codes: set[str]
    missing: dict[str, list[Any]]
    check: set[str] | None

    def spelt(self, header: Sequence[str]) -> list[str]:
        """The header, with each name that differs from a wanted one only in letter case spelt like that."""
        wanted, folded = self.check or set(), Counter(name.casefold() for name in header)
        spelling = {name.casefold(): name for name in sorted(wanted) if folded[name.casefold()] == 1}
        names = [name if name in wanted else spelling.get(name.casefold(), name) for name in header]
        for argument in ("text", "codes", "missing"):
            for name in set(getattr(self, argument)).difference(names):
                known = filter(None, names)
                raise InputError(f"{argument} names '{name}', which is not a column. {suggestion(name, known)}")
        return names

    def checks(self, name: str) -> bool:
        """Whether a column must be read beyond doubt."""
        return bool(name) and (self.check is None or "." in self.check or name in self.check)

    def choose(self, tables: Sequence[str], others: Sequence[str], kind: str) -> str:
        """The one to read of a file's sheets or data frames. The `others` look like no table, but may be named."""
        if self.sheet is not None:
            if self.sheet not in (*tables, *others):
                raise InputError(f"The file has no {kind} '{self.sheet}'. {suggestion(self.sheet, [*tables, *others])}")
            return self.sheet
        if len(tables) > 1:
            raise InputError(f"The file has the {kind}s {listing(tables)}. Name one (--sheet '{tables[0]}').")
        if not (tables or others):
            raise InputError(f"The file holds no {kind} with data. Save the table itself.")
        return (tables or others)[0]


@dataclass(frozen=True, eq=False)
class Cells:
    """Columns by position, before their text is interpreted. '' is a column without a name."""

    names: list[str]
    frame: pd.DataFrame
    decimal: str | None = "."  # None if the file does not show it
    typed: bool = True  # whether the format declares its columns' types
    labels: Mapping[int, Mapping[Any, str]] = field(default_factory=dict)  # of codes, by column
