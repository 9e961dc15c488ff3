"""Arguments that several commands take."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DIFFERS, COULD_NOT_RUN = 1, 2


class Format(StrEnum):
    """How a result is printed."""

    table = "table"
    csv = "csv"
    json = "json"


class Model(StrEnum):
    """A regression method."""

    glm = "glm"
    firth = "firth"
    flic = "flic"
    flac = "flac"


_FILE = "Reading the file"
Data = Annotated[Path, Argument(help="A CSV or TSV file.", show_default=False)]
Output = Annotated[Format, Option("--format", case_sensitive=False, help="How to print the result.")]
Separator = Annotated[str | None, Option(help="The separator; by default found from the file.", rich_help_panel=_FILE)]
Decimal = Annotated[str | None, Option(help="The decimal mark; by default found from the file.", rich_help_panel=_FILE)]
Encoding = Annotated[str, Option(help="The file's encoding, such as cp1252.", rich_help_panel=_FILE)]
Text = Annotated[list[str] | None, Option(help="A column to keep as categories. Repeatable.", rich_help_panel=_FILE)]


def read_for(path: Path, expressions: list[str | None], text: list[str] | None, **options: Any) -> Any:
    """Read a file, minding only the columns that some formulas, terms or names use."""
    from covadjust.data.files import read
    from covadjust.errors import FormulaError
    from covadjust.formula.syntax import names_in, parse

    used = set()
    for expression in filter(None, expressions):
        try:
            used |= {expression, *names_in(parse(expression))}
        except FormulaError:  # a column's name, or a fault that the fit will report
            used.add(expression)
    return read(path, text=text or (), check=used, **options)


def show(summary: Any, form: Format, **facts: Any) -> None:
    """Print a summary. CSV has no place for its notes, so they go to standard error."""
    from covadjust.report.tables import render

    print(render(summary, form, **facts))
    if form == Format.csv:
        print(*summary.notes, sep="\n", file=sys.stderr)
