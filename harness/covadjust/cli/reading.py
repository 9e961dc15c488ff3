"""The options that say how to read a data file, and which level of a column comes first."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from covadjust.cli.levels import check_order, declare
from covadjust.errors import FormulaError, InputError, listing


def _file(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Reading the file")


def _level(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Levels")


Data = Annotated[Path, Argument(help="A CSV, TSV, Excel, Parquet, R, Stata, SPSS or SAS file.", show_default=False)]
Separator = Annotated[str | None, _file("The separator; by default found from the file.", "MARK")]
Decimal = Annotated[str | None, _file("The decimal mark; by default found from the file.", "MARK")]
Encoding = Annotated[str | None, _file("The file's encoding, such as cp1252; by default UTF-8.", "NAME")]
Sheet = Annotated[str | None, _file("A workbook's sheet, or a data frame in an .RData file.", "NAME")]
Text = Annotated[list[str] | None, _file("A column to take as categories. Repeatable.", "COLUMN")]
Codes = Annotated[list[str] | None, _file("A column to take as numbers, whatever its labels. Repeatable.", "COLUMN")]
Missing = Annotated[list[str] | None, _file("Further marks of a missing value. Repeatable.", "COLUMN=A,B")]
Levels = Annotated[list[str] | None, _level("All of a column's levels, the reference first. Repeatable.", "COLUMN=A,B")]
Reference = Annotated[list[str] | None, _level("A column's reference level. Repeatable.", "COLUMN=A")]
Event = Annotated[str | None, _level("The outcome's level that is the event.", "LEVEL")]
Exposed = Annotated[str | None, _level("The exposure's level that is exposed.", "LEVEL")]


def _by_column(option: str, items: Iterable[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items or ():
        name, _, value = (part.strip() for part in item.partition("="))
        if not (name and value) or name in found:
            raise InputError(f"--{option} takes COLUMN=VALUE, once for each column; got '{item}'.")
        found[name] = value
    return found


def _items(text: str) -> list[str]:
    """Values joined by commas. One that holds a comma goes in double quotes."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True))]


def columns_in(expressions: Iterable[str | None]) -> set[str]:
    """The names that some formulas, terms or names may use."""
    from covadjust.formula.syntax import names_in, parse

    used = set()
    for expression in filter(None, expressions):
        try:
            used |= {expression, *names_in(parse(expression))}
        except FormulaError:  # a column's name, or a fault that the fit will report
            used.add(expression)
    return used


def read_draws(path: Path, rows: int) -> Any:
    """(draws, rows) from a file with a column for each draw. A column `row` may say which rows of the data it has."""
    import numpy as np

    from covadjust.data.files import read

    frame = read(path)
    own = (
        frame.pop("row").to_numpy() if "row" in frame else np.arange(1, len(frame) + 1) if len(frame) == rows else None
    )
    if own is None or len(set(own) & set(range(1, rows + 1))) < len(own):
        raise InputError(
            f"{path} must have the data's {rows:,} rows, or a column 'row' of distinct numbers from 1 to that."
        )
    if words := [name for name in frame if frame[name].dtype.kind not in "iuf"]:
        raise InputError(f"{path} must hold only scores, but {listing(words)} holds text. Remove it.")
    draws = np.full((frame.shape[1], rows), np.nan)
    draws[:, own.astype(int) - 1] = frame.to_numpy(dtype=float).T
    return draws


def read_for(path: Path, expressions: list[str | None], roles: Mapping[str, str], given: Mapping[str, Any]) -> Any:
    """Read a file, minding only the columns that some formulas, terms or names use.

    `given` holds the options above by name. `roles` has the columns that "event" and "exposed" speak of.
    """
    from covadjust.data.files import read

    levels, reference, missing = (_by_column(name, given[name]) for name in ("levels", "reference", "missing"))
    text, codes = given["text"] or [], given["codes"] or []
    frame = read(
        path,
        **{name: given[name] for name in ("sep", "decimal", "encoding", "sheet")},
        text=text,
        codes=codes,
        missing={name: _items(marks) for name, marks in missing.items()},
        check=columns_in(expressions).union(levels, reference, missing, text, codes),
    )
    chosen = {name: given[option] for option, name in roles.items() if given[option] is not None}
    for option, name in roles.items():
        if name in frame and not any(name in ordered for ordered in (levels, reference, chosen)):
            check_order(frame, name, option)
    for name in [*levels, *reference, *chosen]:
        if sum(name in ordered for ordered in (levels, reference, chosen)) > 1:
            raise InputError(f"The levels of '{name}' are ordered by two options. Keep one.")
    for name in set(text).difference(roles.values()):
        if frame[name].dtype != "category":
            declare(frame, name, [])
    for name, value in levels.items():
        declare(frame, name, _items(value), whole=True)
    for name, value in reference.items():
        declare(frame, name, [value])
    for name, value in chosen.items():
        declare(frame, name, [], last=value)
    return frame
