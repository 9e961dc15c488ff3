"""`Imputed`: the data once, with each set's values for the missing cells."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_count, listed, listing, suggestion, warn
from covadjust.formula.arguments import State
from covadjust.formula.conversion import convert
from covadjust.formula.table import Table
from covadjust.formula.values import Factor, Logical, as_factor, is_missing, numbers, ranges, take
from covadjust.imputation.pooling import pool
from covadjust.imputation.walk import InTurn, SetResults
from covadjust.plots import imputations
from covadjust.plots.canvas import AxesArray
from covadjust.results.result import Result, Summary
from covadjust.study.sets import ImputedSets
from covadjust.study.survey import Survey, subset_of
from covadjust.study.terms import columns_of

_MOST_PANELS = 12


class Cells(NamedTuple):
    """One column's imputed values. In set k, row `rows[i]` has the value `values[picks[k, i]]`."""

    rows: Ints
    values: ExtensionArray  # which starts with the column itself
    picks: Ints
    method: str

    def column(self, size: int, number: int) -> ExtensionArray:
        """Of one set."""
        positions = np.arange(size)
        positions[self.rows] = self.picks[number]
        return self.values.take(positions)


@dataclass(frozen=True, eq=False, repr=False)
class Imputed(Result, ImputedSets):
    """The result of `impute`: `m` completed sets, counted from 0. Pass it as `data`."""

    source: Table | Survey  # with its gaps
    m: int
    cells: Mapping[str, Cells]
    notes: tuple[str, ...] = ()
    traces: Mapping[str, Floats] = field(default_factory=dict)  # (sets, iterations)
    seed: int | None = None
    modelled: frozenset[str] | None = None  # the columns in the models, if the sets were imputed here
    _design: Callable[[Any], Any] | None = None  # gives a set any design or subset that was declared afterwards

    def __len__(self) -> int:
        return self.m

    @property
    def table(self) -> Table:
        """The data with their gaps."""
        return self.source.table if isinstance(self.source, Survey) else self.source

    @property
    def has_design(self) -> bool:
        return isinstance(self.as_data(0, {}), Survey)

    def _outcome_notes(self, outcome: str) -> list[str]:
        """A warning if an analysis's outcome had no part in the imputations."""
        if self.modelled is None or not self.cells:
            return []
        unused = sorted(
            name for name in columns_of(self.table, outcome) if name in self.table and name not in self.modelled
        )
        if not unused:
            return []
        note = (
            f"The values were imputed without the outcome {listing(unused)}, which biases its associations toward none."
        )
        return [warn(f"{note} Impute again with it among the columns.")]

    def _filled(self, number: int) -> Table:
        table = self.table
        return table.with_arrays({name: cells.column(table.size, number) for name, cells in self.cells.items()})

    def complete(self, number: int) -> pd.DataFrame:
        """One set as a pandas frame, with the columns' own types."""
        check_count("The set's number", number, 0, self.m - 1)
        return self._filled(number).to_pandas().copy()

    def long(self) -> pd.DataFrame:
        """The data and then each set, told apart by `.imp`, which is what R's `mice::as.mids` reads."""
        frames = [self.table.to_pandas(), *map(self.complete, range(self.m))]
        rows = np.arange(1, self.table.size + 1)
        numbered = [frame.assign(**{".imp": k, ".id": rows}) for k, frame in enumerate(frames)]
        return pd.concat(numbered, ignore_index=True)

    def as_data(self, number: int, states: dict[str, State]) -> Table | Survey:
        """One set as a function takes it. Sets with the same `states` share their knots, centres and cut points."""
        table = self._filled(number)
        table.shared_states, table.before_imputation = states, self.table
        data = replace(self.source, table=table) if isinstance(self.source, Survey) else table
        return data if self._design is None else self._design(data)

    def analyse(self, analysis: Callable[[Any], Any]) -> Any:
        """Run a function of one set's data on each, and `pool` its results. It must pass the data on to covadjust."""
        return pool(SetResults(self, analysis))

    def with_design(self, change: Callable[[Any], Any]) -> "Imputed":
        changed = replace(self, _design=change if self._design is None else InTurn(self._design, change))
        changed.as_data(0, {})  # so that a faulty design is refused at once
        return changed

    def subset(self, condition: Any) -> "Imputed":
        """The rows that meet a condition; in a survey, a domain. They are found in each set, by its own values."""
        return self.with_design(partial(subset_of, condition=condition))

    def tidy(self) -> pd.DataFrame:
        """For each imputed column: the rows that are `missing`, their `percent`, and the `method`."""
        counts = np.array([len(cells.rows) for cells in self.cells.values()], dtype=int)
        columns = {
            "missing": counts,
            "percent": 100 * counts / self.table.size,
            "method": [cells.method for cells in self.cells.values()],
        }
        return pd.DataFrame(columns, pd.Index(list(self.cells), dtype=object, name="column"))

    def summary(self) -> Summary:
        """`tidy()` with how the sets were made."""
        return Summary(f"{self.m} imputed sets of {self.table.size:,} rows", self.tidy(), self.notes)

    def _chosen(self, columns: Any) -> list[str]:
        """By default those with the most missing values."""
        if not self.cells:
            raise InputError("No value was imputed, so there is nothing to plot.")
        if columns is None:
            return sorted(self.cells, key=lambda name: -len(self.cells[name].rows))[:_MOST_PANELS]
        for name in listed(columns):
            if name not in self.cells:
                raise InputError(f"'{name}' was not imputed. {suggestion(name, self.cells)}")
        return listed(columns)

    def plot_trace(self, columns: Any = None, ax: Any = None) -> AxesArray:
        """The mean imputed value by iteration, with a line for each set. Lines should mingle, with no drift."""
        names = self._chosen(columns)
        if not self.traces:
            raise InputError("These sets were imputed elsewhere, so their iterations are unknown. Use plot_density.")
        return imputations.traces({name: self.traces[name] for name in names}, ax)

    def _distribution(self, name: str) -> imputations.Distribution:
        cells = self.cells[name]
        value = convert(pd.Series(cells.values), name)
        observed = np.setdiff1d(np.flatnonzero(~is_missing(value)[: self.table.size]), cells.rows)
        if isinstance(value, Factor | Logical) or ranges(numbers(take(value, observed)))[2]:
            factor = as_factor(value)
            return imputations.Distribution(factor.codes[observed], factor.codes[cells.picks], factor.levels)
        return imputations.Distribution(numbers(value)[observed], numbers(value)[cells.picks], ())

    def plot_density(self, columns: Any = None, ax: Any = None) -> AxesArray:
        """The distribution of the observed values, and of each set's imputed ones. They may rightly differ."""
        return imputations.densities({name: self._distribution(name) for name in self._chosen(columns)}, ax)

    def plot(self, columns: Any = None, ax: Any = None) -> AxesArray:
        """`plot_density`."""
        return self.plot_density(columns, ax)
