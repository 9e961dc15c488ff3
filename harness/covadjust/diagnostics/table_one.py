"""The characteristics laid out as a journal's Table 1."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from covadjust.results.export import INDENT
from covadjust.rounding import decimals_for, fixed, p_text

OVERALL = "overall"
_MEDIAN = "median (Q1, Q3)"
_DIFFERENCES = {"smd": "SMD", "smd_weighted": "SMD, weighted"}

Line = dict[str, float]  # the statistics of one variable and level, in one group
Row = tuple[str, str, list[str]]  # its name in a file, its name for readers, and its cells


def count_text(count: float, percent: float) -> str:
    """As in "183 (45.4%)". A share that is not 0 never shows as 0."""
    return f"{count:,.0f} ({'<0.1' if 0 < percent < 0.05 else fixed(percent, 1)}%)"


def _last_cells(line: Line, is_first: bool) -> list[str]:
    """The differences of a variable or a level. What belongs to the whole variable stands in its first row."""
    differences = [fixed(line[name], 3) for name in _DIFFERENCES if name in line]
    missing = f"{line['missing']:,.0f}" if is_first else ""
    return [missing, *differences, p_text(line["p"]) if is_first else ""]


def _number_rows(variable: str, label: str, groups: list[Line]) -> Iterator[Row]:
    largest_sd = max((group["sd"] for group in groups if group["sd"] > 0), default=1)
    decimals = min(decimals_for(largest_sd, 3), 12)
    means = [f"{fixed(group['mean'], decimals)} ({fixed(group['sd'], decimals)})" for group in groups]
    last = _last_cells(groups[0], is_first=True)
    yield variable, f"{label}, mean (SD)", [*means, *last]
    quartiles = np.array([[group["median"], group["q1"], group["q3"]] for group in groups])
    if np.array_equal(quartiles, np.round(quartiles)):
        decimals = 0
    medians = ["{} ({}, {})".format(*(fixed(value, decimals) for value in row)) for row in quartiles]
    yield f"{variable}, {_MEDIAN}", INDENT + _MEDIAN, [*medians, *[""] * len(last)]


def _category_rows(variable: str, label: str, levels: dict[str, list[Line]]) -> Iterator[Row]:
    """A variable of several levels has a heading, which a file leaves out."""
    for position, (level, groups) in enumerate(levels.items()):
        counts = [count_text(group["count"], group["percent"]) for group in groups]
        cells = [*counts, *_last_cells(groups[0], is_first=position == 0)]
        if len(levels) == 1:
            name = f"{label}, n (%)" if level == "TRUE" else f"{label} = {level}, n (%)"
            yield f"{variable} = {level}", name, cells
            continue
        if position == 0:
            yield "", f"{label}, n (%)", [""] * len(cells)
        yield f"{variable} = {level}", INDENT + level, cells


def lay_out(table: pd.DataFrame, header: list[str], labels: Mapping[str, str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From `Characteristics.tidy()`: the table with whole names for a file, and with indented levels for readers."""
    variables: dict[str, dict[str, list[Line]]] = {}
    statistics = table.columns.tolist()
    for (variable, level, _), values in zip(table.index, table.to_numpy(float).tolist(), strict=True):
        variables.setdefault(variable, {}).setdefault(level, []).append(dict(zip(statistics, values, strict=True)))
    rows: list[Row] = []
    for variable, levels in variables.items():
        label = labels.get(variable, variable)
        rows += _number_rows(variable, label, levels[""]) if "" in levels else _category_rows(variable, label, levels)
    columns = [*header, "Missing", *(words for name, words in _DIFFERENCES.items() if name in table), "p"]
    in_file = {name: cells for name, _, cells in rows if name}
    for_file = pd.DataFrame(list(in_file.values()), pd.Index(list(in_file), name="characteristic"), columns)
    names = pd.Index([name for _, name, _ in rows], name="Characteristic")
    return for_file, pd.DataFrame([cells for *_, cells in rows], names, columns)
