"""A matrix whose columns are each dense or sparse."""

from typing import NamedTuple

from covadjust.arrays import Floats, Ints
from covadjust.kernels.compile import internal


class MixedMatrix(NamedTuple):
    """Column j has `values[starts[j]:starts[j + 1]]`, in the `rows` from `places[j]` on, or in all if that is -1."""

    values: Floats
    starts: Ints
    rows: Ints  # unsigned, which spares a test for negative indices
    places: Ints


@internal
def column_dot(x: MixedMatrix, j: int, r: Floats) -> float:
    """x_j'r."""
    values = x.values[x.starts[j] : x.starts[j + 1]]
    total = 0.0
    if x.places[j] < 0:
        for i in range(values.size):
            total += values[i] * r[i]
    else:
        rows = x.rows[x.places[j] :]
        for i in range(values.size):
            total += values[i] * r[rows[i]]
    return total


@internal
def column_sums(x: MixedMatrix, j: int, w: Floats) -> tuple[float, float]:
    """The sums of w x_j and of w x_j^2."""
    values = x.values[x.starts[j] : x.starts[j + 1]]
    first = 0.0
    second = 0.0
    if x.places[j] < 0:
        for i in range(values.size):
            first += values[i] * w[i]
            second += values[i] * w[i] * values[i]
    else:
        rows = x.rows[x.places[j] :]
        for i in range(values.size):
            first += values[i] * w[rows[i]]
            second += values[i] * w[rows[i]] * values[i]
    return first, second


@internal
def add_column(x: MixedMatrix, j: int, factor: float, w: Floats, out: Floats) -> None:
    """out += factor w x_j."""
    values = x.values[x.starts[j] : x.starts[j + 1]]
    if x.places[j] < 0:
        for i in range(values.size):
            out[i] += factor * values[i] * w[i]
    else:
        rows = x.rows[x.places[j] :]
        for i in range(values.size):
            out[rows[i]] += factor * values[i] * w[rows[i]]
