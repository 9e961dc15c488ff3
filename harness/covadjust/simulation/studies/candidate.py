"""`Candidate`: what an estimator needs to join the study of random designs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import pandas as pd
from numpy.random import Generator

from covadjust.errors import InputError
from covadjust.models.modification import PER_COEFFICIENT
from covadjust.simulation.scenarios import Scenario
from covadjust.simulation.studies.random_designs import SimulatedData, mechanism


class HasTable(Protocol):
    """A result, or what stands for one."""

    def tidy(self) -> pd.DataFrame:
        """With the columns estimate, se, lower and upper."""


Method: TypeAlias = Callable[..., HasTable]


def estimate_by(method: Method, sample: SimulatedData, rng: Generator, **options: Any) -> HasTable:
    """As an analyst would, who knows the outcome's family and any clusters."""
    return method(sample.data, "y", "a", sample.covariates, family=sample.family, cluster=sample.cluster, **options)


def nearly_always_supports(expected: float, columns: int) -> bool:
    """Whether nearly every data set has the rows or events for so many coefficients, if so many are expected."""
    return bool(expected - 2 * math.sqrt(expected) >= PER_COEFFICIENT * columns)


def always(design: Scenario) -> bool:
    """The condition that every design meets."""
    return True


def average_effect(design: Scenario) -> float:
    """The true difference of the means, over the design's whole population."""
    return mechanism(design).effect


@dataclass(frozen=True)
class Candidate:
    """An estimator, and the designs that suit it. Which they are must follow from the design alone.

    `estimate` returns a result whose `tidy()` has the `row`. A method for another kind of data, such as times to an
    event, first makes those from the sample and its own generator, and says what their `truth` is.
    """

    estimate: Callable[[SimulatedData, Generator], HasTable]
    model_is_right: Callable[[Scenario], bool] = always
    takes_clusters: bool = True
    row: str = "RD"
    truth: Callable[[Scenario], float] = average_effect
    is_ours: bool = True  # or else the default of an R package, by the options that parity shows equal to it
    reps: int = 200  # of each design in the recorded run

    def holds_in(self, design: Scenario) -> bool:
        """Whether the design meets its assumptions."""
        return (self.takes_clusters or not design["clusters"]) and self.model_is_right(design)

    def __call__(self, sample: SimulatedData, rng: Generator) -> tuple[float, float, float, float]:
        """The estimate, its standard error and its limits, measured from the truth."""
        if not self.holds_in(sample.design):
            raise InputError("Not run, since the design does not meet the method's assumptions.")
        table = self.estimate(sample, rng).tidy()
        if self.row not in table.index:
            raise InputError(f"The result has no row '{self.row}'.")
        found = dict(zip(table.columns, table.to_numpy()[table.index.get_loc(self.row)], strict=True))
        truth = self.truth(sample.design)
        return found["estimate"] - truth, found["se"], found["lower"] - truth, found["upper"] - truth
