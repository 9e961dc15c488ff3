"""Read a data file as people save it."""

import csv
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from covadjust.data.columns import MISSING, could_be_grouped, decimal_marks, interpret
from covadjust.data.layout import SAMPLE_LINES, Layout, find_layout
from covadjust.errors import InputError, check_choice, suggestion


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


def _stripped(column: pd.Series) -> pd.Series:
    codes, cells = pd.factorize(column)
    tidy = (unicodedata.normalize("NFC", str(cell).strip()) for cell in cells)
    values = np.array([*(np.nan if cell in MISSING else cell for cell in tidy), np.nan], dtype=object)
    return pd.Series(values[codes], column.index)


def _spelt_as(names: list[str], wanted: set[str]) -> list[str]:
    """The header, with each name that differs from a wanted one only in letter case spelt like that."""
    folded = Counter(name.casefold() for name in names)
    spelling = {name.casefold(): name for name in sorted(wanted) if folded[name.casefold()] == 1}
    return [name if name in wanted else spelling.get(name.casefold(), name) for name in names]


def _decimal(lines: list[str], separator: str, words: dict[int, pd.Series]) -> str | None:
    cells = [cell.strip() for row in csv.reader(lines, delimiter=separator) for cell in row]
    marks = decimal_marks(cells + [cell for column in words.values() for cell in column.dropna().unique()[:1000]])
    if len(marks) == 1:
        return marks.pop()
    if not marks and separator == ";" and (doubtful := [cell for cell in cells if could_be_grouped(cell, ".")]):
        raise InputError(f"'{doubtful[0]}' may be a decimal or thousands. Give the decimal mark (--decimal . or ,).")
    return None


def _read_delimited(
    path: Path, wanted: set[str] | None, text: set[str], sep: str | None, decimal: str | None, encoding: str
) -> pd.DataFrame:
    with path.open(encoding=encoding) as file:
        lines = list(islice(file, SAMPLE_LINES))
    if any("\0" in line for line in lines):
        raise UnicodeError
    layout = find_layout(lines, sep)
    names = _spelt_as(layout.names, wanted or set())
    for name in text.difference(names):
        raise InputError(f"text names '{name}', which is not a column. {suggestion(name, filter(None, names))}")
    verbatim = {j: str for j, name in enumerate(names) if name in text}
    frame = _parse(path, layout, encoding, dtype=verbatim, decimal=decimal or ".")
    words = {j: _stripped(frame[j]) for j in frame if frame[j].dtype.kind not in "iufb"}
    if decimal is None and (decimal := _decimal(lines[layout.skip :], layout.separator, words)) == ",":
        return _read_delimited(path, wanted, text, layout.separator, decimal, encoding)
    for j, column in words.items():
        frame[j] = column
    frame = frame.dropna(how="all")
    if frame.empty:
        raise InputError("The file has a header but no rows of data.")
    if any(
        str(cell).casefold().rstrip(":") in ("total", "totals", "grand total", "sum") for cell in frame.iloc[-1, :2]
    ):
        column = frame.iloc[:, :2].astype(str)
        if (column == column.iloc[-1]).sum().min() == 1:
            raise InputError("The last row holds totals, not an observation. Delete it.")
    for j in words.keys() - verbatim.keys():
        if names[j] and (wanted is None or "." in wanted or names[j] in wanted):
            frame[j] = interpret(names[j], frame[j], decimal)
    # A first column without a name holds row names. Any other keeps its place under a made-up name.
    kept = [j for j, name in enumerate(names) if name or (j > 0 and frame[j].notna().any())]
    return frame[kept].set_axis([names[j] or f"X{j + 1}" for j in kept], axis=1).reset_index(drop=True)


def read(
    path: str | PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    text: Iterable[str] = (),
    check: Iterable[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV or TSV file into a DataFrame.

    The separator, the decimal mark and the header's line are found from the file. `NA` and an empty cell
    are missing; `None` is a level. A column that could be misread, such as numbers with a stray word,
    is an error unless it is named in `text`. `check` limits that reading to the columns you will use
    ("." stands for all), and finds them in any letter case.

    >>> import pathlib, tempfile, covadjust as ca
    >>> path = pathlib.Path(tempfile.mkdtemp(), "trial.csv")
    >>> _ = path.write_text("Trial 7\\n\\ndose;arm\\n1,5;None\\n2,25;Drug\\n")
    >>> ca.read(path).to_dict("list")
    {'dose': [1.5, 2.25], 'arm': ['None', 'Drug']}
    """
    path = Path(path)
    if decimal is not None:
        check_choice("decimal", decimal, ".,")
    sep = "\t" if sep in ("tab", "\\t") else sep
    if sep is not None and len(sep) != 1:
        raise InputError(f"sep must be one character, or 'tab'; got '{sep}'.")
    try:
        as_text = {text} if isinstance(text, str) else set(text)
        return _read_delimited(path, None if check is None else set(check), as_text, sep, decimal, encoding)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not text in the encoding {encoding}. Save it as CSV in UTF-8, or name its encoding "
            "(--encoding cp1252 for most Windows files, utf-16 for Excel's Unicode text)."
        ) from None
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        raise InputError(
            f"{path} has a row that does not fit its header; lines are counted from the first row of data: "
            f"{str(error).strip()} Look for a stray quote or separator."
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except LookupError as error:
        raise InputError(f"Cannot read {path}: {error}. Name an encoding such as cp1252.") from None
