"""An analysis of an effect: its question, its result, and the tables that they give."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from covadjust.analysis.effect import (
    Data,
    Inputs,
    prepared,
    run_methods,
    with_one_seed,
    without_imputing,
    without_outcome,
)
from covadjust.analysis.methods import METHODS, Method
from covadjust.arrays import Floats
from covadjust.diagnostics.characteristics import Characteristics
from covadjust.diagnostics.description import characteristics, check_labels
from covadjust.diagnostics.differences import Balance
from covadjust.errors import CovadjustError, InputError, listed, listing
from covadjust.formula.attributes import labels_of
from covadjust.formula.evaluator import evaluate
from covadjust.formula.special_forms import surv_arguments
from covadjust.formula.syntax import Call, Name, parse
from covadjust.formula.table import Table, is_table
from covadjust.formula.values import Matrix, is_missing, take
from covadjust.inference.effect import Effect
from covadjust.results.result import Result, Summary
from covadjust.study.sets import ImputedSets
from covadjust.study.study import per_row
from covadjust.study.survey import plain_table
from covadjust.study.terms import as_expression, split_person_time
from covadjust.study.variables import read_outcome

if TYPE_CHECKING:
    from covadjust.report.contents import Contents

_BASIC_TABLES = ("estimates", "rows", "missing", "characteristics")
# The options that a crude estimate must share.
_OF_THE_QUESTION = ("family", "values", "horizon", "cause", "person_time", "dose_df")


def _sets_behind(result: Any) -> ImputedSets | None:
    """Those of a pooled effect, or of the first of several."""
    while isinstance(getattr(result, "results", None), Mapping):
        result = next(iter(result.results.values()))
    return getattr(result, "imputed", None)


@dataclass(frozen=True, eq=False)
class Analysis:
    """The methods run when their result is first needed, which for the tables of the data alone is never."""

    data: Any  # as the estimators take them
    outcome: str | None
    exposure: str
    covariates: list[str]
    methods: list[Method]
    options: Mapping[str, Any]  # as `effect` takes them
    display: Mapping[str, Any]  # the arguments of the result's `summary` and `plot`
    given_labels: Mapping[str, str] = field(default_factory=dict)
    given_result: Result | None = None
    given_overall: Result | None = None  # the result without subgroups

    @classmethod
    def of(
        cls,
        data: Any,
        outcome: str | None,
        exposure: str,
        covariates: list[str],
        methods: list[Method],
        options: Mapping[str, Any],
        display: Mapping[str, Any],
        labels: Mapping[str, str],
    ) -> "Analysis":
        """With a seed that a report can state, and without an outcome that the method must not see."""
        check_labels(labels, plain_table(data))
        options = with_one_seed(methods, options)
        if outcome is not None and not methods[0].outcomes:
            covariates = [without_outcome(plain_table(data), outcome, exposure, covariates)]
            outcome = None
        return cls(data, outcome, exposure, covariates, methods, options, display, labels)

    @property
    def method_names(self) -> str:
        """As the command takes them."""
        return ",".join(method.name for method in self.methods)

    @property
    def alpha(self) -> float:
        """Limits have the level 1 - alpha."""
        return self.display["alpha"]

    @cached_property
    def columns(self) -> Table:
        """The data's columns, without any design or imputations."""
        return plain_table(self.data)

    @cached_property
    def labels(self) -> dict[str, str]:
        """Words for some columns: the file's variable labels, and the user's."""
        return labels_of(self.columns.frame) | dict(self.given_labels)

    def label(self, name: str) -> str:
        """A column's label, or else its name."""
        return self.labels.get(name, name)

    @property
    def timed_event(self) -> str:
        """Of an outcome Surv(time, event), the event in words."""
        assert self.outcome is not None
        if "cause" in self.options:
            return str(self.options["cause"])
        call = parse(self.outcome)
        event = surv_arguments(call)[1] if isinstance(call, Call) else None
        return self.label(event.name) if isinstance(event, Name) else "the event"

    @property
    def event(self) -> str | None:
        """The level of a binary outcome that counts."""
        assert self.outcome is not None
        value = evaluate(parse(as_expression(self.outcome, self.columns, "outcome")), self.columns, {})
        if isinstance(value, Matrix):
            return None
        is_known = ~is_missing(value)
        if not isinstance(self.analysed, ImputedSets):
            is_known &= self.described.used
        with warnings.catch_warnings(action="ignore"):
            levels = read_outcome(self.outcome, take(value, np.flatnonzero(is_known)), None).levels
        return levels[1] if levels and self.options.get("family", "binomial") == "binomial" else None

    @cached_property
    def _prepared(self) -> Inputs:
        """The data, the covariates and the options, after any imputing."""
        if self.given_result is None:
            return prepared(self.methods, self.data, self.outcome, self.exposure, self.covariates, self.options)
        return Inputs(_sets_behind(self.given_result) or self.data, self.covariates, dict(self.options))

    @property
    def analysed(self) -> Data:
        """The data, or the imputed sets that missing="impute" makes of them."""
        return self._prepared.data if self.options.get("missing") == "impute" else self.data

    @property
    def _keeps_lost(self) -> bool:
        """Whether the first method's population has the rows that lack only the outcome."""
        default = "weight" if self.methods[0].name == "standardize" else "drop"
        _, person_time = split_person_time(self.columns, self.covariates, self.options.get("person_time"))
        return person_time is None and self.options.get("missing", default) == "weight"

    @cached_property
    def result(self) -> Result:
        """What `effect` returns."""
        if self.given_result is not None:
            return self.given_result
        data, covariates, options = self._prepared
        return run_methods(self.methods, data, self.outcome, self.exposure, covariates, options)

    @cached_property
    def overall(self) -> "Analysis":
        """The same analysis without subgroups."""
        if "by" not in self.options or not self.methods[0].single_effect:
            return self
        options = {name: value for name, value in self.options.items() if name != "by"}
        if options.get("missing") == "impute":  # in the same sets
            options = without_imputing(options)
        return replace(self, data=self.analysed, options=options, given_result=self.given_overall)

    @property
    def _crude_method(self) -> str:
        """Weighting by no covariates compares the arms' own means, or a dose's quartiles."""
        if "values" in self.options:
            return "standardize"
        if self.described.is_categorical or any(method.name == "ipw" for method in self.methods):
            return "ipw"
        return "bac"  # for a slope

    @cached_property
    def crude(self) -> Effect | None:
        """The comparison without covariates on the complete rows, if there is one to make."""
        if self.outcome is None or not self.described.terms or "of_own_fit" in self.options:
            return None
        data = self.analysed
        options = {name: self.options[name] for name in (*_OF_THE_QUESTION, "cluster") if name in self.options}
        _, person_time = split_person_time(self.columns, self.covariates, options.get("person_time"))
        if person_time is not None:
            options["person_time"] = person_time
        if not isinstance(data, ImputedSets):
            rows = np.flatnonzero(self.described.used)
            data = self.columns.on_rows(rows) if is_table(data) else data.on_rows(rows)
            if person_time is not None:
                options["person_time"] = per_row(self.columns, person_time, "person_time")[rows]
            if "cluster" in options:
                options["cluster"] = self.columns.groups(options["cluster"], "cluster", rows)
        name = self._crude_method
        if name == "standardize" and "horizon" not in options:
            options["model"] = "glm"
        with warnings.catch_warnings(action="ignore"):  # the estimate has warned of the same rows
            try:
                result = METHODS[name].run(data, self.outcome, self.exposure, [], options)
            except CovadjustError:
                return None
        assert isinstance(result, Effect)
        return result

    @cached_property
    def contents(self) -> "Contents":
        """What the result can show beyond its estimates."""
        from covadjust.report.findings import all_contents  # which imports every method

        return all_contents(self)

    @property
    def is_random(self) -> bool:
        """Whether the result depends on a seed."""
        return self.contents.is_random

    def describe(self, weights: Any = None, estimand: str = "ATE") -> Characteristics:
        """The rows that the method uses."""
        also: dict[str, Any] = {}
        for option in ("propensity", "weights", "person_time"):
            given: Any = self.options.get(option)
            if isinstance(given, str) and given in self.columns:
                also[given] = given
            elif np.ndim(given) == 1 and not hasattr(given, "fit"):
                also[f"a value of {option}"] = given
        if "scores" in self.options:
            also["a given score"] = np.asarray(self.options["scores"]).sum(axis=0)
        further = [
            term for name in ("keep", "outcome_covariates", "exact") for term in listed(self.options.get(name, []))
        ]
        terms = [*self.covariates, *further]
        missing = "weight" if self._keeps_lost else "drop"
        return characteristics(
            self.analysed,
            self.exposure,
            terms,
            self.outcome,
            also,
            weights=weights,
            estimand=estimand,
            labels=self.labels,
            missing=missing,
        )

    @cached_property
    def described(self) -> Characteristics:
        """Without weights, and so without running the method."""
        return self.describe()

    def _table_one(self) -> Summary:
        """A method that has weights is run for them."""
        if not any(method.has_weights for method in self.methods) or self.contents.weights is None:
            return self.described.summary()
        return self.describe(self._weights, self.contents.estimand).summary()

    @cached_property
    def _weights(self) -> Floats:
        """For each row of the data. It is 0 for one that only another method uses."""
        return np.nan_to_num(per_row(self.columns, self.contents.weights, "weights"))

    def flow(self) -> Summary:
        """The table `rows`, with how the data were read and chosen, and how many rows the weights leave out."""
        rows, notes = self.described.rows(), self.columns.notes
        assert rows.shown is not None
        if self.contents.weights is None or not (count := np.count_nonzero(self._weights[self.described.used] == 0)):
            return replace(rows, notes=notes)
        table, shown = rows.table.copy(), rows.shown.copy()
        table.loc["used without a weight"], shown.loc["Used, but given no weight"] = count, f"{count:,}"
        why = "A row gets no weight if it was trimmed, was not matched, or has no outcome."
        return Summary(rows.title, table, (*notes, why), shown)

    def table_names(self) -> list[str]:
        """All that `table` can give."""
        return [*_BASIC_TABLES, *self.contents.tables]

    def table(self, name: str) -> Summary:
        """A table with its title and notes."""
        if name == "rows":
            return self.described.rows()
        if name == "missing":
            return self.described.missing_values()
        if name == "characteristics":
            return self._table_one()
        if name == "estimates":
            return self.result.summary(**({} if isinstance(self.result, Balance) else self.display))
        if name not in self.contents.tables:
            choices = listing(self.table_names(), 30)
            raise InputError(f"--method {self.method_names} has no table '{name}'. Choose from {choices}.")
        return self.contents.tables[name]()
