"""Tables as CSV and Markdown, in which names and levels stay text."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

# What Markdown, or GitHub's additions to it, would take for markup, a link, an emoji or maths.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.")
_BLOCK = re.compile(r"^(\d*)([-+#=]|(?<=\d)[.)](?= |$))")


def cell_text(cell: Any, digits: int = 5) -> str:
    """A cell as tables show it."""
    if pd.isna(cell) is True:
        return "NA"
    return f"{cell:.{digits}g}" if isinstance(cell, float) else str(cell)


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The index as the first columns, under a header of one row."""
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in table]
    return table.set_axis(names, axis=1).reset_index(allow_duplicates=True)


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    runs = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if runs else cell


def to_csv(table: pd.DataFrame) -> str:
    """All digits, with NA for what is missing."""
    inert = flat(table).map(_inert).rename(columns=_inert)
    return inert.to_csv(index=False, na_rep="NA", lineterminator="\n").rstrip("\n")


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def to_markdown(title: str, table: pd.DataFrame, notes: Iterable[str]) -> str:
    """A pipe table between its title and its notes."""
    table = flat(table)
    lines = [
        _row(_literal(str(name)) for name in table),
        _row("---:" if t.kind in "iuf" else "---" for t in table.dtypes),
    ]
    lines += [_row(_literal(cell_text(cell)) for cell in row) for row in table.itertuples(index=False)]
    return "\n\n".join(
        [f"**{_literal(title)}**", "\n".join(lines), *(_BLOCK.sub(r"\1\\\2", _literal(n)) for n in notes)]
    )
