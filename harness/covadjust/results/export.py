"""Tables as CSV, as Markdown and as a paper's cells. Names and levels stay text."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

from covadjust.rounding import is_p_column, p_text, rounded

INDENT = "\u2003"  # starts the name of a row that belongs to the one above

# What Markdown, or GitHub's additions to it, would take for markup, a link, an emoji or maths.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.")
_BLOCK = re.compile(r"^(\d*)([-+#=]|(?<=\d)[.)](?= |$))")
_PLAIN_HEADINGS = "estimate covariate measure estimator level arm respect analysis estimand interval frequency selected"
_HEADINGS = {
    **{name: name.capitalize() for name in _PLAIN_HEADINGS.split()},
    "correlation_before": "Correlation before",
    "correlation_after": "Correlation after",
    "se": "SE",
    "lower": "Lower limit",
    "upper": "Upper limit",
    "smd_before": "SMD before",
    "smd_after": "SMD after",
    "vr_before": "VR before",
    "vr_after": "VR after",
    "missing_information": "Missing information",
    "monte_carlo_error": "Monte Carlo error",
    "time": "Time",
    "at_risk": "At risk",
    "ess": "Effective size",
    "largest_share": "Largest weight's share",
    "lowest_score": "Lowest score",
    "highest_score": "Highest score",
}


def cell_text(cell: Any) -> str:
    """A cell as the terminal shows it: five digits, or all that come before the decimal point."""
    if pd.isna(cell) is True:
        return "NA"
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e15 else f"{cell:.5g}"


def screen_formats(table: pd.DataFrame) -> dict[str, Any]:
    """The arguments of pandas' `to_string` and `to_html`."""
    p_values = {name: p_text for name, column in table.items() if is_p_column(name) and column.dtype.kind == "f"}
    return {"float_format": cell_text, "formatters": p_values, "na_rep": "NA", "index_names": False}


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


def one_line(text: str) -> str:
    """Without line breaks, or characters that a document cannot hold."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


class PaperTable(NamedTuple):
    """A table whose cells are final text. Columns that are not `is_text` are aligned right."""

    title: str
    header: list[str]
    rows: list[list[str]]
    is_text: list[bool]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, title: str, table: pd.DataFrame, shown: pd.DataFrame | None, notes: Iterable[str]) -> "PaperTable":
        """From the text that is `shown`, or else from the `table`, rounded."""
        if shown is None:
            shown = rounded(table)
            has_words = [dtype.kind not in "iuf" for dtype in table.dtypes]
        else:
            has_words = [False] * shown.shape[1]
        cells = flat(shown.rename_axis([name or "" for name in shown.index.names]))
        header = [_HEADINGS.get(name, re.sub("^mean_", "Mean, ", name)) for name in map(str, cells)]
        rows = [list(map(cell_text, row)) for row in cells.itertuples(index=False)]
        return cls(title, header, rows, [True] * shown.index.nlevels + has_words, tuple(notes))


def _literal(text: str) -> str:
    indent = "&emsp;" if text.startswith(INDENT) else ""
    return indent + _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def to_markdown(table: PaperTable) -> str:
    """A pipe table between its title and its notes."""
    lines = [_row(map(_literal, table.header)), _row("---" if is_text else "---:" for is_text in table.is_text)]
    lines += [_row(map(_literal, row)) for row in table.rows]
    notes = [_BLOCK.sub(r"\1\\\2", _literal(note)) for note in table.notes]
    return "\n\n".join([f"**{_literal(table.title)}**", "\n".join(lines), *notes])
