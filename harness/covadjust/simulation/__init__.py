"""Simulation studies: the papers' own, and any that is written as a `Study`."""

from covadjust.simulation.comparisons import published
from covadjust.simulation.result import Simulation, load
from covadjust.simulation.runner import simulate
from covadjust.simulation.scenarios import grid
from covadjust.simulation.studies import builtin
from covadjust.simulation.studies.omission import omission_mse
from covadjust.simulation.study import Study

__all__ = ["Simulation", "Study", "builtin", "grid", "load", "omission_mse", "published", "simulate"]
