"""CSV and TSV, as people save them."""

import csv
import warnings
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from covadjust.data.columns import MISSING, could_be_grouped, decimal_marks, stripped
from covadjust.data.layout import SAMPLE_LINES, Layout, find_layout
from covadjust.data.request import Cells, Request
from covadjust.errors import InputError


def _parse(path: Path, layout: Layout, encoding: str, **options: Any) -> pd.DataFrame:
    with path.open(encoding=encoding) as file, warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would cut off rows that are too long
        for _ in range(layout.skip):
            file.readline()
        return pd.read_csv(
            file,
            sep=layout.separator,
            names=range(len(layout.names)),
            index_col=False,
            keep_default_na=False,
            na_values=MISSING,
            skipinitialspace=True,
            low_memory=False,
            **options,
        )


def _decimal(lines: list[str], separator: str, words: list[pd.Series]) -> str | None:
    if not words and separator != ";":  # every cell was read with a decimal point, which only ";" leaves in doubt
        return None
    cells = [cell.strip() for row in csv.reader(lines, delimiter=separator) for cell in row]
    marks = decimal_marks(cells + [cell for column in words for cell in column.dropna().unique()[:1000]])
    if len(marks) == 1:
        return marks.pop()
    if not marks and separator == ";" and (doubtful := [cell for cell in cells if could_be_grouped(cell, ".")]):
        raise InputError(f"'{doubtful[0]}' may be a decimal or thousands. Give the decimal mark (--decimal . or ,).")
    return None


def _cells(path: Path, request: Request, encoding: str) -> Cells:
    with path.open(encoding=encoding) as file:
        lines = list(islice(file, SAMPLE_LINES))
    if any("\0" in line for line in lines):
        raise UnicodeError
    layout, decimal = find_layout(lines, request.sep), request.decimal
    names = request.spelt(layout.names)
    verbatim = {j: str for j, name in enumerate(names) if name in request.text}
    frame = _parse(path, layout, encoding, dtype=verbatim, decimal=decimal or ".")
    words = {j: stripped(frame[j]) for j, kind in enumerate(frame.dtypes) if kind.kind not in "iufb"}
    if decimal is None and (decimal := _decimal(lines[layout.skip :], layout.separator, [*words.values()])) == ",":
        return _cells(path, replace(request, sep=layout.separator, decimal=decimal), encoding)
    for j, column in words.items():
        frame[j] = column
    return Cells(names, frame, decimal, typed=False)


def read_delimited(path: Path, request: Request) -> Cells:
    """The separator, the decimal mark and the header's line are found from the file."""
    encoding = request.encoding or "utf-8-sig"
    try:
        return _cells(path, request, encoding)
    except UnicodeError:
        raise InputError(
            f"The file is not text in the encoding {encoding}. Save it as CSV in UTF-8, or name its encoding "
            "(--encoding cp1252 for most Windows files, utf-16 for Excel's Unicode text). "
            "A file in another format needs that format's suffix, such as .xlsx."
        ) from None
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        raise InputError(
            "A row does not fit its header; lines are counted from the first row of data: "
            f"{str(error).strip()} Look for a stray quote or separator."
        ) from None
