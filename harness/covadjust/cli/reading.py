"""The options that say how to read a data file, and which level of a column comes first."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from covadjust.cli.levels import check_order, declare
from covadjust.errors import FormulaError, InputError, listing

if TYPE_CHECKING:
    import pandas as pd

    from covadjust.arrays import Floats


def _file(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Reading the file")


def _level(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Levels")


Data = Annotated[Path, Argument(help="A CSV, TSV, Excel, Parquet, R, Stata, SPSS or SAS file.", show_default=False)]
Separator = Annotated[str | None, _file("The separator; by default found from the file.", "MARK")]
Decimal = Annotated[str | None, _file("The decimal mark; by default found from the file.", "MARK")]
Encoding = Annotated[str | None, _file("The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.", "NAME")]
Sheet = Annotated[str | None, _file("A workbook's sheet, or a data frame in an .RData file.", "NAME")]
Header = Annotated[int | None, _file("The line or row that holds the names; by default found from the file.", "NUMBER")]
Rows = Annotated[int | None, _file("How many rows under the header are observations.", "COUNT")]
Fill = Annotated[bool | None, _file("Rows with too few cells lack their last ones.", "")]
Dates = Annotated[str | None, _file("The order in a date such as 01/02/2024: dmy or mdy.", "ORDER")]
Text = Annotated[list[str] | None, _file("A column to take as categories. Repeatable.", "COLUMN")]
Codes = Annotated[list[str] | None, _file("A column to take as numbers, whatever its labels. Repeatable.", "COLUMN")]
Levels = Annotated[list[str] | None, _level("All of a column's levels, the reference first. Repeatable.", "COLUMN=A,B")]
Reference = Annotated[list[str] | None, _level("A column's reference level. Repeatable.", "COLUMN=A")]
Event = Annotated[str | None, _level("The outcome's level that is the event.", "LEVEL")]
Exposed = Annotated[str | None, _level("The exposure's level that is exposed.", "LEVEL")]


def by_column(option: str, items: Iterable[str] | None) -> dict[str, str]:
    """The values of an option that is repeated as COLUMN=VALUE."""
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


def read_draws(path: Path, rows: int) -> "Floats":
    """(draws, rows) from a file with a column for each draw. A column `row` may say which rows of the data it has."""
    import numpy as np

    from covadjust.data.files import read

    frame = read(path)
    all_rows = np.arange(1, rows + 1)
    row_numbers = frame.pop("row").to_numpy() if "row" in frame else all_rows
    if len(row_numbers) != len(frame) or len(set(row_numbers) & set(all_rows)) < len(frame):
        raise InputError(
            f"{path} must have the data's {rows:,} rows, or a column 'row' of distinct numbers from 1 to that."
        )
    if words := [name for name in frame if frame[name].dtype.kind not in "iuf"]:
        raise InputError(f"{path} must hold only scores, but {listing(words)} holds text. Remove it.")
    draws = np.full((frame.shape[1], rows), np.nan)
    draws[:, row_numbers.astype(int) - 1] = frame.to_numpy(dtype=float).T
    return draws


def read_for(
    path: Path, expressions: list[str | None], roles: Mapping[str, str], given: Mapping[str, Any]
) -> "pd.DataFrame":
    """Read a file, minding only the columns that some formulas, terms or names use.

    `given` holds the options above by name. `roles` has the columns that "event" and "exposed" speak of.
    """
    from covadjust.data.files import FORMAT_OPTIONS, read
    from covadjust.formula.attributes import forget_contrasts

    levels = by_column("levels", given["levels"])
    reference = by_column("reference", given["reference"])
    missing = by_column("missing", given["missing"])
    text, codes = given["text"] or [], given["codes"] or []
    frame = read(
        path,
        **{option: given[option] for option in FORMAT_OPTIONS if given[option] is not None},
        text=text,
        codes=codes,
        missing={name: _items(marks) for name, marks in missing.items()},
        check=columns_in(expressions).union(levels, reference, missing, text, codes),
    )
    last_levels = {name: given[option] for option, name in roles.items() if given[option] is not None}
    reordered = [*levels, *reference, *last_levels]
    for option, name in roles.items():
        if name in frame and name not in reordered:
            check_order(frame, name, option)
    for name in reordered:
        if reordered.count(name) > 1:
            raise InputError(f"The levels of '{name}' are ordered by two options. Keep one.")
        forget_contrasts(frame, name)
    for name in set(text).difference(roles.values()):
        if frame[name].dtype != "category":
            declare(frame, name, [])
    for name, value in levels.items():
        declare(frame, name, _items(value), whole=True)
    for name, value in reference.items():
        declare(frame, name, [value])
    for name, value in last_levels.items():
        declare(frame, name, [], last=value)
    return frame
