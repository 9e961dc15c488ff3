"""From mean potential outcomes to RD, RR and OR."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Bools, Floats

MEAN = "mean"
_RATIOS = ("RR", "OR", "cOR", "HR")


class Quantity(NamedTuple):
    """What one number estimates. A ratio is held as its logarithm."""

    measure: str  # "mean", "RD", "RR", "OR" or "cOR"
    level: str = ""  # of the exposure; for a contrast only if there are several to tell apart
    subgroup: str = ""  # such as "sex = 1"

    @property
    def is_ratio(self) -> bool:
        """Whether it is held as a logarithm."""
        return self.measure in _RATIOS

    @property
    def label(self) -> str:
        """Its row in a table, such as "RR" or "RD Drug"."""
        return " ".join(filter(None, self))

    @property
    def held_as(self) -> str:
        """The name of the number that is held, such as "log RR"."""
        return f"log {self.label}" if self.is_ratio else self.label


def measures_of(family: str) -> tuple[str, ...]:
    """Risks have all three, other positive means no odds ratio, and any other means only a difference."""
    if family.endswith("binomial"):
        return ("RD", "RR", "OR")
    return ("RD",) if family == "gaussian" else ("RD", "RR")


def _on_scale(measure: str, means: Floats) -> Floats:
    """The means on the scale on which the measure is their difference."""
    if measure == "RD":
        return means
    return np.log(means) if measure == "RR" else np.log(means) - np.log1p(-means)


def _scale_derivative(measure: str, means: Floats) -> Floats | float:
    if measure == "RD":
        return 1.0
    return 1 / means if measure == "RR" else 1 / (means * (1 - means))


@dataclass(frozen=True)
class Contrasts:
    """The means at some levels; each measure of each later level against the first; then any `others`.

    The `others` are no functions of the means: a conditional odds ratio, or the slope of a dose.
    """

    levels: tuple[str, ...]
    measures: tuple[str, ...]
    others: tuple[str, ...] = ()

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        """All of them, in that order."""
        compared = ("",) if len(self.levels) == 2 else self.levels[1:]
        means = [Quantity(MEAN, level) for level in self.levels]
        contrasts = [Quantity(measure, level) for measure in self.measures for level in compared]
        return (*means, *contrasts, *map(Quantity, self.others))

    @cached_property
    def is_ratio(self) -> Bools:
        """Of each quantity."""
        return np.array([quantity.is_ratio for quantity in self.quantities])

    @property
    def names(self) -> list[str]:
        """Of the numbers that are held."""
        return [quantity.held_as for quantity in self.quantities]

    def values(self, means: Floats) -> Floats:
        """The means, then their contrasts. The levels run along the first axis."""
        with np.errstate(all="ignore"):
            scaled = [_on_scale(measure, means) for measure in self.measures]
            return np.concatenate([means, *(values[1:] - values[0] for values in scaled)])

    def linearised(self, means: Floats, changes: Floats) -> Floats:
        """The delta method: from small changes in the means, (any, levels), to those in `values`."""
        with np.errstate(all="ignore"):
            scaled = [changes * _scale_derivative(measure, means) for measure in self.measures]
            return np.concatenate([changes, *(part[:, 1:] - part[:, :1] for part in scaled)], axis=1)
