"""Tables for LaTeX, which pandas lays out. They need the packages array, booktabs and longtable."""

import textwrap

import pandas as pd

from covadjust.results.export import INDENT, PaperTable, one_line

# pandas escapes cells alone, and leaves out the characters that LaTeX's default font would print as others.
_LITERAL = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # these would be read as options of a row's end
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": "$<$", ">": "$>$", "≤": r"$\le$", "≥": r"$\ge$", "∞": r"$\infty$", "ω": r"$\omega$"}
)


def literal(text: str) -> str:
    """Text that LaTeX prints as it is."""
    indent = r"\quad " if text.startswith(INDENT) else ""
    return indent + one_line(text).translate(_LITERAL).replace("--", "-{}-")


def _heading(name: str, is_text: bool) -> str:
    """Wrapped, so that a long heading does not widen its column."""
    lines = r"\\".join(map(literal, textwrap.wrap(name, 14, break_long_words=False)))
    return rf"\shortstack[{'l' if is_text else 'r'}]{{{lines}}}"


def to_latex(table: PaperTable) -> str:
    """A table that may run over pages, with its notes under it."""
    header = list(map(_heading, table.header, table.is_text))
    cells = pd.DataFrame([list(map(literal, row)) for row in table.rows], columns=header)
    body = cells.style.hide(axis="index").to_latex(
        column_format="".join(
            r">{\raggedright\arraybackslash}p{4.5cm}" if is_text else "r" for is_text in table.is_text
        ),
        environment="longtable",
        caption=literal(table.title),
        hrules=True,
    )
    notes = literal(" ".join(table.notes))
    return "\n".join([r"{\footnotesize\setlength{\tabcolsep}{4pt}", body.rstrip(), rf"\noindent {notes}\par}}"])
