"""`Simulation`: the performance table of a store."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from covadjust.errors import InputError, check_choice, listed
from covadjust.plots.canvas import AxesArray
from covadjust.plots.nested_loop import nested_loop
from covadjust.results.result import Result, Summary
from covadjust.simulation.measures import COLUMNS, COUNTS, MEASURES, Performance
from covadjust.simulation.replicates import Chunk
from covadjust.simulation.scenarios import counted
from covadjust.simulation.store import Manifest, Store

_MAX_MESSAGES = 100  # distinct ones that are tallied; the store has all
_MAX_SHOWN = 80
_TARGETS = {"bias": 0, "coverage": 0.95, "relative_efficiency": 1}


def _tally(tally: Counter[str], messages: Any) -> None:
    """Count each message once for each replicate that has it."""
    for replicate in messages[messages.astype(bool).any(axis=(1, 2))]:
        for message in dict.fromkeys(filter(None, replicate.ravel())):
            if message in tally or len(tally) < _MAX_MESSAGES:
                tally[message] += 1


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """How a study's estimators performed. `failures` and `warnings` count replicates by message.

    >>> from covadjust.simulation import builtin, simulate
    >>> result = simulate(builtin("luijken-1").sample(2), reps=20, n_jobs=1)
    >>> result.tidy()[["estimand", "estimator"]].iloc[1].tolist()
    ['log_cOR', 'omit']
    """

    manifest: Manifest
    folder: Path | None
    failures: Counter[str]
    warnings: Counter[str]
    _table: pd.DataFrame

    @property
    def factors(self) -> list[str]:
        """The scenarios' columns."""
        return list(self.manifest.scenarios[0])

    @property
    def _share_done(self) -> float:
        return float((self._table["reps"] + self._table["failed"]).mean() / self.manifest.reps)

    @property
    def complete(self) -> bool:
        """Whether every replicate is in the table."""
        return self._share_done == 1

    @property
    def failure_note(self) -> str:
        """How many estimates failed, and why."""
        why = "".join(f" In {count:,} replicates: {reason}" for reason, count in self.failures.most_common(3))
        return f"{self._table['failed'].sum():,} estimates failed and are left out.{why}"

    def tidy(self) -> pd.DataFrame:
        """A row for each scenario, estimand and estimator: each measure with its Monte Carlo error, and counts."""
        return self._table.copy()

    def notes(self) -> list[str]:
        """What a reader of the table must know."""
        notes = [] if self.complete else [f"Unfinished: this covers {self._share_done:.1%} of the replicates."]
        notes += [self.failure_note] if self.failures else []
        for message, _ in self.warnings.most_common(1):
            notes.append(f"{self._table['warned'].sum():,} estimates came with a warning, such as: {message}")
        if self._table["intervals"].between(1, self._table["reps"] - 1).any():
            notes.append("Some estimates have no interval. Coverage and width are over those that do.")
        return notes

    def summary(self) -> Summary:
        """The measures, with the largest Monte Carlo error of each. Many scenarios are summed up by medians."""
        table, manifest = self._table, self.manifest
        labels = [name for name in (*self.factors, "estimand") if table[name].nunique(dropna=False) > 1]
        measures = [name for name in MEASURES if table[name].notna().any()]
        errors = ", ".join(f"{name} {table[f'{name}_mcse'].max():.2g}" for name in measures)
        notes = [
            f"Monte Carlo errors are at most: {errors}. Relative efficiency is the MSE over {manifest.reference}'s."
        ]
        shown = table.set_index([*labels, "estimator"])[measures]
        if len(shown) > _MAX_SHOWN:
            shown = table.groupby(["estimand", "estimator"], sort=False)[measures].median()
            notes.insert(0, "These are medians over the scenarios. The full table has each.")
        elif labels:
            notes.insert(0, f"Rows are by {', '.join(labels)} and estimator.")
        settings = "".join(f", {name} {value}" for name, value in manifest.settings.items())
        title = f"{manifest.study}: {manifest.reps:,} replicates of {counted(manifest.scenarios)}, seed {manifest.seed}"
        return Summary(title + settings, shown.round(4), (*notes, *self.notes()))

    def plot(
        self,
        measure: str = "bias",
        estimand: str | None = None,
        estimators: str | Sequence[str] | None = None,
        by: str | Sequence[str] = (),
        ax: Any = None,
    ) -> AxesArray:
        """A nested-loop plot of a measure, with bands of two Monte Carlo errors. It returns two axes.

        The estimand is the first by default. The loops are the factors `by`, outermost first, then the others.
        """
        manifest = self.manifest
        estimand = self.manifest.estimands[0] if estimand is None else estimand
        names = manifest.estimators if estimators is None else listed(estimators)
        check_choice("measure", measure, MEASURES)
        check_choice("estimand", estimand, manifest.estimands)
        for argument, given, known in (("estimators", names, manifest.estimators), ("by", listed(by), self.factors)):
            for name in given:
                check_choice(argument, name, known)
        rows = self._table[self._table["estimand"] == estimand]
        cells = {name: rows[rows["estimator"] == name] for name in names}
        series = {
            name: (cell[measure].to_numpy(), 2 * cell[f"{measure}_mcse"].to_numpy())
            for name, cell in cells.items()
            if cell[measure].notna().any()
        }
        if not series:
            raise InputError(f"These estimators have no {measure} for {estimand}. Choose another measure.")
        loops: list[str] = []
        scenarios = pd.DataFrame(manifest.scenarios)
        count = 1
        for name in dict.fromkeys([*listed(by), *self.factors]):
            finer = len(scenarios.drop_duplicates([*loops, name]))
            if finer > count:  # or the outer loops determine it
                loops.append(name)
                count = finer
        label = measure.replace("_", " ")
        title = f"{manifest.study}: {estimand}"
        return nested_loop(scenarios[loops], series, title, label, _TARGETS.get(measure), ax)

    def replicates(self, scenario: int | None = None) -> pd.DataFrame:
        """Every stored estimate with its failure and warning; or those of the scenario at one position."""
        if self.folder is None:
            raise InputError("The replicates were not kept. Pass out= to simulate.")
        store = Store.open(self.folder)
        positions = range(len(self.manifest.scenarios))
        if scenario is not None and scenario not in positions:
            raise InputError(f"scenario must be a position from 0 to {positions[-1]}; got {scenario!r}.")
        chunks = [chunk for k in (positions if scenario is None else [scenario]) for chunk in store.finished(k)]
        if not chunks:
            raise InputError(f"'{self.folder}' holds no such replicates yet. Run the study first.")
        table = pa.concat_tables(map(store.table, chunks)).to_pandas()
        return pd.concat([_scenario_columns(store.manifest, table.pop("scenario")), table], axis=1)


def _scenario_columns(manifest: Manifest, positions: Any) -> pd.DataFrame:
    return pd.DataFrame(manifest.scenarios).iloc[positions].reset_index(drop=True)


def summarise(store: Store, only: Callable[[Chunk], bool] | None = None) -> Simulation:
    """From the finished chunks, or `only` some. They are read one at a time and in one order."""
    manifest, tables = store.manifest, []
    failures: Counter[str] = Counter()
    warnings: Counter[str] = Counter()
    width = len(manifest.estimators)
    cells = len(manifest.estimators) * len(manifest.estimands)
    reference = [cell - cell % width + manifest.estimators.index(manifest.reference) for cell in range(cells)]
    for position, truth in enumerate(manifest.truths):
        performance = Performance(np.repeat(truth, width), reference)
        for chunk in filter(only, store.finished(position)):
            values, failed, warned = store.read(chunk)
            performance.add(values.reshape(len(values), cells, -1), warned.astype(bool).sum(axis=0).ravel())
            _tally(failures, failed)
            _tally(warnings, warned)
        tables.append(performance.table())
    scenario, estimand, estimator = np.indices((len(tables), len(manifest.estimands), width)).reshape(3, -1)
    labels = _scenario_columns(manifest, scenario).assign(
        estimand=np.array(manifest.estimands, dtype=object)[estimand],
        estimator=np.array(manifest.estimators, dtype=object)[estimator],
        truth=np.array(manifest.truths)[scenario, estimand],
    )
    measures = pd.DataFrame(np.concatenate(tables), columns=list(COLUMNS)).astype(dict.fromkeys(COUNTS, np.int64))
    return Simulation(manifest, store.folder, failures, warnings, pd.concat([labels, measures], axis=1))


def load(folder: str | PathLike[str]) -> Simulation:
    """The results in a folder that `simulate` wrote, finished or not. It needs none of the study's code.

    >>> import tempfile
    >>> from covadjust.simulation import builtin, load, simulate
    >>> with tempfile.TemporaryDirectory() as out:
    ...     _ = simulate(builtin("lefebvre-1", n_boot=0), reps=5, out=out, shard=(1, 2), n_jobs=1)
    ...     load(out).complete
    False
    """
    return summarise(Store.open(Path(folder)))
