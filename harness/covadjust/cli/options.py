"""Arguments that several commands take."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from covadjust.results.result import Summary

DIFFERS, COULD_NOT_RUN = 1, 2


class Format(StrEnum):
    """How a result is printed."""

    table = "table"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"
    json = "json"


class ModelName(StrEnum):
    """A regression method."""

    glm = "glm"
    firth = "firth"
    flic = "flic"
    flac = "flac"
    cox = "cox"
    kaplan_meier = "kaplan-meier"
    multinomial = "multinomial"


Output = Annotated[Format, Option("--format", case_sensitive=False, help="How to print the result.")]


def show(summary: "Summary", form: Format, **facts: Any) -> None:
    """Print a summary. CSV has no place for its notes, so they go to standard error."""
    from covadjust.report.tables import render

    print(render(summary, form, **facts))
    if form == Format.csv:
        print(*summary.notes, sep="\n", file=sys.stderr)
