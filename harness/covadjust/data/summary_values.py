"""Whether a row's numbers are one statistic of the columns above them, and how often an observation's would be."""

import math
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.formula.quantiles import quantiles

BESIDE_SUBTOTALS = "sum of a column that holds its own subtotals"
_MIXED = "sum, mean or count"  # as a spreadsheet's row of totals may mix them
_QUANTILES = {"minimum": 0.0, "lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75, "maximum": 1.0}
_STATISTICS = ("sum", "mean", "count", "sd", "variance", "se", *_QUANTILES, _MIXED, BESIDE_SUBTOTALS)
_COMMON = 0.05  # the share of a column from which a value is no evidence


class Cell(NamedTuple):
    """A number of the row, with the numbers above it; and which column it is in."""

    value: float
    above: Floats
    column: int


class Match(NamedTuple):
    """How well a row fits one statistic."""

    statistic: str
    chance: float  # that an observation would fit as well, if columns were independent
    fits: int
    misses: int  # cells that do not fit
    telling: list[int]  # the columns whose cells fit and are not common values


def _rounding(value: float) -> float:
    """Half of the last digit that is shown."""
    exponent = int(Decimal(repr(value)).normalize().as_tuple().exponent)
    return max(0.5 * 10.0 ** min(exponent, 0), 1e-9 * abs(value))


def _moments(above: Floats, rounding: float) -> tuple[float, float, list[tuple[str, float, float]]]:
    """The mean and the sd; and each statistic's name, value and tolerance."""
    n = len(above)
    total = float(above.sum())
    mean = total / n
    squares = max(float(above @ above) - total * mean, 0.0)
    sd = math.sqrt(squares / (n - 1))
    # A sheet sums digits that it does not show, and then saves only those that it shows.
    sum_rounding = rounding if rounding >= 0.5 else rounding * (1 + 2 * math.sqrt(n))
    statistics = [
        ("sum", total, sum_rounding),
        ("mean", mean, rounding),
        ("count", n, 0.0),
        ("sd", sd, rounding),
        ("sd", math.sqrt(squares / n), rounding),
        ("variance", sd * sd, rounding),
        ("se", sd / math.sqrt(n), rounding),
        (BESIDE_SUBTOTALS, total / 2, sum_rounding),
    ]
    return mean, sd, statistics


def _quantiles(cell: Cell, below: int, ties: int, rounding: float) -> Iterator[tuple[str, float, float]]:
    """Only those near the cell, since each takes a pass over the column. Counts of values settle most."""
    n = len(cell.above)
    for name, share in _QUANTILES.items():
        position = share * (n - 1)
        if below <= position <= below + ties - 1:
            yield name, cell.value, rounding
        elif 0 < share < 1 and below - 2 <= position <= below + ties + 1:
            for kind in (7, 6):  # those of Excel and R, and of SPSS
                yield name, quantiles(cell.above, np.array([share]), kind).item(), rounding


def _chances(cell: Cell) -> dict[str, float]:
    """The statistics that a cell equals as rounded, each with the chance that an observation would."""
    value, above, n = cell.value, cell.above, len(cell.above)
    rounding = _rounding(value)
    below = int(np.count_nonzero(above < value - rounding))
    ties = int(np.count_nonzero(above <= value + rounding)) - below
    mean, sd, statistics = _moments(above, rounding)
    chances = {}
    for name, statistic, tolerance in [*statistics, *_quantiles(cell, below, ties, rounding)]:
        if abs(value - statistic) <= tolerance * 1.001:
            width = 2 * max(tolerance, rounding)
            chances[name] = width / max(sd, abs(value - mean), width)
    if not chances:
        return chances
    is_first_fraction = not value.is_integer() and np.array_equal(above, np.floor(above))
    is_far_outside = not ties and below in (0, n) and abs(value - mean) > 4 * sd
    if is_first_fraction or is_far_outside:
        chances = {name: chance / (n + 1) for name, chance in chances.items()}
    elif ties:
        share = ties / n
        chances = {name: max(chance, share) if share < _COMMON else 1.0 for name, chance in chances.items()}
    if totals := [chances[name] for name in ("sum", "mean", "count") if name in chances]:
        chances[_MIXED] = min(3 * min(totals), 1.0)
    return chances


def _match(statistic: str, by_column: Mapping[int, Mapping[str, float]]) -> Match:
    """From each cell's `_chances`."""
    fitting = {column: chances[statistic] for column, chances in by_column.items() if statistic in chances}
    chance = math.prod(fitting.values()) * len(_STATISTICS)  # a row has had one try for each statistic
    telling = [column for column, own in fitting.items() if own < 1]
    return Match(statistic, min(chance, 1.0), len(fitting), len(by_column) - len(fitting), telling)


def matches(cells: Iterable[Cell]) -> list[Match]:
    """The statistics that about half of the cells fit, or more. An observation is told within a few cells."""
    by_column = {}
    misses_left = dict.fromkeys(_STATISTICS, 1)  # each telling cell allows one more
    for cell in cells:
        by_column[cell.column] = chances = _chances(cell)
        for name in list(misses_left):
            if name in chances:
                misses_left[name] += chances[name] < 1
            elif misses_left[name]:
                misses_left[name] -= 1
            else:
                del misses_left[name]
        if not misses_left:
            break
    return [_match(name, by_column) for name in misses_left] if by_column else []
