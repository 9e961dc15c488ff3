"""The tables that a script wrote, read back from their files: what counts is what a reader of the file gets."""

import csv
import gzip
import os
import re
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from covadjust.data.extras import require
from covadjust.ports.records import Capture, Skipped

_MAY_BE_LOGS = (".txt", ".dat", ".tab")
_TEXT = (".csv", ".tsv", *_MAY_BE_LOGS)
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_OTHERS = (".parquet", ".feather", ".dta", ".sav", ".xpt")
_NUMBER = re.compile(r"-?\d+(?:[.,](\d+))?(?:[eE][-+]?\d+)?")
_MOST_HEADING_DECIMALS = 3  # as of a dose


def _suffix(path: Path) -> str:
    """Of compressed text, the one before .gz."""
    inner = Path(path.stem).suffix.lower()
    return inner if path.suffix.lower() == ".gz" and inner in _TEXT else path.suffix.lower()


def changed_since(path: Path, start: int) -> bool:
    """Whether a file was written after `start`, a time by the file system's clock."""
    return path.is_file() and start < path.stat().st_mtime_ns <= time.time_ns() + 10**9


def _is_a_row(cells: list[str], is_only_line: bool) -> bool:
    """Whether a file's first line holds values. Taken for headings, they would never be compared."""
    numbers = [match for cell in cells if (match := _NUMBER.fullmatch(cell.strip()))]
    if not numbers:
        return False
    if is_only_line or any(len(match[1] or "") > _MOST_HEADING_DECIMALS for match in numbers):
        return True
    return len(numbers) == len(cells) and cells != [str(k) for k in range(len(cells))]  # pandas' default headings


def _separator(line: str, suffix: str) -> str:
    candidates = ",;\t|" if suffix == ".csv" else "\t,;| "
    if any(mark in line for mark in candidates[:4]) or '" "' in line:
        return csv.Sniffer().sniff(line, candidates).delimiter
    return " " if all(map(_NUMBER.fullmatch, line.split())) else ","


def _text_table(path: Path) -> pd.DataFrame:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8", errors="replace") as file:
        first_line, is_only_line = file.readline(), not file.readline().strip()
    separator = _separator(first_line, _suffix(path))
    cells = next(csv.reader([first_line.strip("\r\n ")], delimiter=separator), [])
    return pd.read_csv(
        path,
        sep=r"\s+" if separator == " " else separator,
        header=None if _is_a_row(cells, is_only_line) else 0,
        decimal="," if separator == ";" else ".",
        keep_default_na=False,
        na_values=["NA", "", "NaN", "nan"],
        encoding_errors="replace",
        float_precision="round_trip",
    )


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    """Both languages write row labels as leading columns with no heading."""
    unnamed = [name for name in table.columns if str(name).startswith("Unnamed: ")]
    if not unnamed or len(unnamed) == table.shape[1]:
        return table
    table = table.set_index(unnamed).rename_axis([None] * len(unnamed))
    only_counts = any(table.index.equals(pd.RangeIndex(first, first + len(table))) for first in (0, 1))
    return table.reset_index(drop=True) if only_counts else table


def _tables(path: Path) -> list[Any]:
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        require("python_calamine", "files", "Reading a workbook")
        return [_with_index(sheet) for sheet in pd.read_excel(path, None, engine="calamine").values()]
    if suffix == ".parquet":
        return [pd.read_parquet(path)]
    if suffix == ".feather":
        return [pd.read_feather(path)]
    if suffix in _OTHERS:
        from covadjust.data.files import read

        return [read(path, check=[])]
    return [_with_index(_text_table(path))]


def written_tables(opened: dict[Path, str], start: int, folder: Path) -> list[Capture]:
    """Of the files that a script opened, each with its place. A .txt file that holds no table is a log."""
    captures = []
    for path, place in opened.items():
        if _suffix(path) not in (*_TEXT, *_WORKBOOKS, *_OTHERS) or not changed_since(path, start):
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                tables = _tables(path)
        except Exception as error:  # each reader has its own errors
            tables = [Skipped(f"the file cannot be read as a table ({type(error).__name__})")]
        has_numbers = isinstance(tables[0], pd.DataFrame) and tables[0].select_dtypes("number").size > 0
        if has_numbers or _suffix(path) not in _MAY_BE_LOGS:
            captures.append(Capture("written", place, Path(os.path.relpath(path, folder)).as_posix(), tables))
    return captures
