"""The characteristics laid out as a journal's Table 1."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from covadjust.results.export import INDENT
from covadjust.rounding import decimals_for, fixed, p_text

OVERALL = "overall"
_MEDIAN = "median (Q1, Q3)"
_DIFFERENCES = {"smd": "SMD", "smd_weighted": "SMD, weighted"}

Row = tuple[str, str, list[str]]  # its name in a file, its name for readers, and its cells


def count_text(count: float, percent: float) -> str:
    """As in "183 (45.4%)". A share that is not 0 never shows as 0."""
    return f"{count:,.0f} ({'<0.1' if 0 < percent < 0.05 else fixed(percent, 1)}%)"


def _last_cells(part: pd.DataFrame, is_first: bool) -> list[str]:
    """The differences of a variable or a level. What belongs to the whole variable stands in its first row."""
    differences = [fixed(part[name].iloc[0], 3) for name in _DIFFERENCES if name in part]
    missing = f"{part['missing'].iloc[0]:,.0f}" if is_first else ""
    return [missing, *differences, p_text(part["p"].iloc[0]) if is_first else ""]


def _number_rows(variable: str, label: str, part: pd.DataFrame) -> Iterator[Row]:
    decimals = min(decimals_for(np.nan_to_num(part["sd"].max()) or 1, 3), 12)
    means = [f"{fixed(mean, decimals)} ({fixed(sd, decimals)})" for mean, sd in part[["mean", "sd"]].to_numpy()]
    last = _last_cells(part, is_first=True)
    yield variable, f"{label}, mean (SD)", [*means, *last]

    quartiles = part[["median", "q1", "q3"]].to_numpy()
    if np.array_equal(quartiles, np.round(quartiles)):
        decimals = 0
    medians = ["{} ({}, {})".format(*(fixed(value, decimals) for value in row)) for row in quartiles]
    yield f"{variable}, {_MEDIAN}", INDENT + _MEDIAN, [*medians, *[""] * len(last)]


def _category_rows(variable: str, label: str, part: pd.DataFrame) -> Iterator[Row]:
    """A variable of several levels has a heading, which a file leaves out."""
    levels = part.groupby(level="level", sort=False)
    for position, (level, own) in enumerate(levels):
        counts = [count_text(count, percent) for count, percent in own[["count", "percent"]].to_numpy()]
        cells = [*counts, *_last_cells(own, is_first=position == 0)]
        if levels.ngroups == 1:
            name = f"{label}, n (%)" if level == "TRUE" else f"{label} = {level}, n (%)"
            yield f"{variable} = {level}", name, cells
            continue
        if position == 0:
            yield "", f"{label}, n (%)", [""] * len(cells)
        yield f"{variable} = {level}", INDENT + level, cells


def lay_out(table: pd.DataFrame, header: list[str], labels: Mapping[str, str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From `Characteristics.tidy()`: the table with whole names for a file, and with indented levels for readers."""
    rows: list[Row] = []
    for variable, part in table.groupby(level="variable", sort=False):
        is_number = not part.index.get_level_values("level")[0]
        rows += (_number_rows if is_number else _category_rows)(variable, labels.get(variable, variable), part)
    columns = [*header, "Missing", *(words for name, words in _DIFFERENCES.items() if name in table), "p"]
    in_file = {name: cells for name, _, cells in rows if name}
    for_file = pd.DataFrame(list(in_file.values()), pd.Index(list(in_file), name="characteristic"), columns)
    names = pd.Index([name for _, name, _ in rows], name="Characteristic")
    return for_file, pd.DataFrame([cells for *_, cells in rows], names, columns)
