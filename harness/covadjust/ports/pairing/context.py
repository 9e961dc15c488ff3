"""What all the comparisons of one pair of scripts share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from covadjust.arrays import Floats
from covadjust.ports.columns import as_table, labels_of
from covadjust.ports.diagnosis.alignment import Spellings
from covadjust.ports.diagnosis.design import line_up
from covadjust.ports.diagnosis.equality import match_by_numbers, model_distance
from covadjust.ports.diagnosis.hypotheses import compare_curves, compare_tests
from covadjust.ports.diagnosis.models import ModelPair
from covadjust.ports.diagnosis.recipes import Cookbook
from covadjust.ports.diagnosis.tables import TableComparer
from covadjust.ports.findings import Finding, explained, unexplained
from covadjust.ports.names import column_key
from covadjust.ports.pairing.numbers import derived_numbers
from covadjust.ports.records import (
    Aggregates,
    BootstrapRecord,
    CurveRecord,
    FitRecord,
    HypothesisTest,
    Variables,
    parts_of,
)
from covadjust.ports.settings import Settings

TABLES: tuple[Any, ...] = (int, float, str, np.ndarray, pd.Series, pd.DataFrame, ExtensionArray, Aggregates)


def _named_columns(value: Any) -> dict[str, Floats]:
    """The numbers of a table or a dict, under the usual headings."""
    if isinstance(value, pd.Series) and {"estimate", "p"} & set(map(column_key, labels_of(value.index))):
        value = value.to_dict()
    if not isinstance(value, pd.DataFrame | dict):
        return {}
    found: dict[str, Floats] = {}
    for name, column in value.items():
        if isinstance(column, int | float | pd.Series | np.ndarray) and np.asarray(column).dtype.kind in "iuf":
            found.setdefault(column_key(str(name)), np.asarray(column, dtype=float).ravel())
    return found


def _row_names(table: pd.Series | pd.DataFrame) -> list[str]:
    """From its index, its column of terms, or its only column of text. Numbers in a named index are groups."""
    if names := labels_of(table.index):
        return names
    if table.index.name is not None:
        return [str(label) for label in table.index]
    if isinstance(table, pd.Series):
        return []
    texts = table[["term"]] if "term" in table else table.select_dtypes(exclude=["number", "bool"])
    return [str(label) for label in texts.iloc[:, 0]] if texts.shape[1] == 1 else []


def as_model(value: Any, needs_errors: bool = False) -> FitRecord | None:
    """A table of estimates can stand for a model, and so can bare coefficients."""
    if isinstance(value, FitRecord):
        return None if needs_errors and value.se is None else value
    columns = _named_columns(value)
    if "estimate" not in columns and not needs_errors and isinstance(value, float | pd.Series | np.ndarray):
        columns = _named_columns({"estimate": value})
    coef, se = columns.get("estimate"), columns.get("se")
    if coef is None or (se is None and needs_errors) or (se is not None and se.shape != coef.shape):
        return None
    names = _row_names(value) if isinstance(value, pd.Series | pd.DataFrame) else []
    if len(names) != len(coef):
        names = [str(k + 1) for k in range(len(coef))]
    return FitRecord(names, coef, se, method="estimates")


def as_test(value: Any) -> HypothesisTest | None:
    """A dict with a p-value can stand for a test."""
    if isinstance(value, HypothesisTest):
        return value
    columns = _named_columns(value)
    if np.size(columns.get("p", [])) != 1:
        return None
    statistic = columns["statistic"][0] if "statistic" in columns else None
    return HypothesisTest("values", columns["p"][0], statistic, columns.get("df"))


@dataclass
class Context:
    """The two runs and the settings, and what pairing the fits has shown."""

    r: Variables
    python: Variables
    settings: Settings
    spellings: Spellings = field(default_factory=Spellings)

    def results(self, side: Variables) -> list[Any]:
        """Every part of every result that was kept."""
        return [part for capture in side.captured("result") for value in capture.values for part in parts_of(value)]

    @cached_property
    def cookbook(self) -> Cookbook:
        """Of Python's models, then of R's; and of R's bootstraps."""
        parts = [*self.results(self.python), *self.results(self.r)]
        models = [part for part in parts if isinstance(part, FitRecord) and part.rows is not None]
        return Cookbook(models, [part for part in self.results(self.r) if isinstance(part, BootstrapRecord)])

    @cached_property
    def derived(self) -> Floats:
        """The sorted numbers that follow from R's results."""
        return np.sort(np.concatenate([np.empty(0), *map(derived_numbers, self.results(self.r))]))

    def learn(self, r: Any, python: Any) -> None:
        """Note how a pair of models name and order their coefficients."""
        if not (isinstance(r, FitRecord) and isinstance(python, FitRecord)):
            return
        is_equal = model_distance(r, python, with_errors=False) < 1e-3
        pairs = match_by_numbers(r, python, with_errors=False)[0] if is_equal else line_up(r, python)
        if python.method != "estimates":
            self.spellings.synonyms.update({python.names[k]: r.names[j] for j, k in pairs.items()})
        if len(pairs) == len(r.names) == len(python.names):
            self.spellings.orders[tuple(r.names)] = list(pairs.values())

    def tables(self, tolerance: float, random: bool = False) -> TableComparer:
        """For values."""
        return TableComparer(tolerance, self.spellings, self.cookbook, lambda: self.derived, random)

    def _draws(self, r: BootstrapRecord, python: Any, tolerance: float) -> Finding:
        tables = TableComparer(tolerance, random=True)
        if isinstance(python, BootstrapRecord):
            first = replace(tables, random=False).compare(r.estimates, python.estimates)
            if not first.ok:
                return replace(first, stage="estimates")
            python = python.draws
        return tables.compare(r.draws, as_table(python).to_numpy())

    def compare_result(self, r: Any, python: Any, tolerance: float) -> Finding:
        """One part of an R result with anything of Python's."""
        if isinstance(r, FitRecord) and (model := as_model(python)) is not None:
            return ModelPair(r, model, [*self.python.values(), *self.r.values()], tolerance).compare()
        if isinstance(r, HypothesisTest) and (test := as_test(python)) is not None:
            return compare_tests(r, test, tolerance)
        if isinstance(r, CurveRecord) and isinstance(python, CurveRecord):
            return compare_curves(r, python, tolerance)
        if isinstance(r, BootstrapRecord) and isinstance(python, (BootstrapRecord, *TABLES)):
            return self._draws(r, python, tolerance)
        if isinstance(r, FitRecord) and isinstance(python, TABLES) and r.se is not None:
            return explained("no-errors", "R's has estimates with standard errors, and Python's has no such columns.")
        return unexplained("values", f"R's is a {type(r).__name__} and Python's a {type(python).__name__}.")
