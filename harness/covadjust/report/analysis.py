"""An analysis of an effect: its question, its result, and the tables that they give."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from covadjust.analysis.effect import run_methods
from covadjust.analysis.methods import Method
from covadjust.diagnostics.description import Characteristics, characteristics
from covadjust.diagnostics.differences import Balance
from covadjust.errors import InputError, listed, listing
from covadjust.resampling.schemes import fixed_seed
from covadjust.results.result import Result, Summary

if TYPE_CHECKING:
    from covadjust.report.contents import Contents

_SCORE_MODELS = ("glm", "firth", "bac")
_BASIC_TABLES = ("estimates", "rows", "characteristics")


@dataclass(frozen=True, eq=False)
class Analysis:
    """The methods run when their result is first needed, which for the tables of the data alone is never."""

    data: pd.DataFrame
    outcome: str | None
    exposure: str
    covariates: list[str]
    methods: list[Method]
    options: Mapping[str, Any]  # as `effect` takes them
    display: Mapping[str, Any]  # the arguments of the result's `summary` and `plot`

    @classmethod
    def of(
        cls,
        data: pd.DataFrame,
        outcome: str | None,
        exposure: str,
        covariates: list[str],
        methods: list[Method],
        options: Mapping[str, Any],
        display: Mapping[str, Any],
    ) -> "Analysis":
        """With a seed that a report can state, and without an outcome that the method must not see."""
        if any("seed" in method.options and not method.seeded for method in methods):
            options = {"seed": fixed_seed(None), **options}
        if not methods[0].outcomes:
            data = data.drop(columns=list({outcome} - {exposure}), errors="ignore")
            outcome = None
        return cls(data, outcome, exposure, covariates, methods, options, display)

    @property
    def method_names(self) -> str:
        """As the command takes them."""
        return ",".join(method.name for method in self.methods)

    @cached_property
    def result(self) -> Result:
        """What `effect` returns."""
        return run_methods(self.methods, self.data, self.outcome, self.exposure, self.covariates, self.options)

    @cached_property
    def contents(self) -> "Contents":
        """What the result can show beyond its estimates."""
        from covadjust.report.contents import contents_of  # which imports every method

        return contents_of(self.result, self)

    @property
    def is_random(self) -> bool:
        """Whether the result depends on a seed."""
        return self.contents.is_random

    @property
    def seed(self) -> str:
        """The seed in words."""
        if not self.is_random:
            return "None: nothing here is random."
        return str(self.options.get("seed", "R's set.seed(i) for replicate i, as in Luijken et al. (2022)."))

    @cached_property
    def described(self) -> Characteristics:
        """The rows that the method uses."""
        columns = [self.options[name] for name in ("propensity", "weights") if name in self.options]
        also: dict[str, Any] = {name: name for name in columns if name in self.data and name not in _SCORE_MODELS}
        if "scores" in self.options:
            also["a given score"] = self.options["scores"].sum(axis=0)
        further = [term for name in ("keep", "outcome_covariates") for term in listed(self.options.get(name, []))]
        return characteristics(self.data, self.exposure, [*self.covariates, *further], self.outcome, also)

    def table_names(self) -> list[str]:
        """All that `table` can give."""
        return [*_BASIC_TABLES, *self.contents.tables]

    def table(self, name: str) -> Summary:
        """A table with its title and notes."""
        if name == "rows":
            return self.described.rows()
        if name == "characteristics":
            return self.described.summary()
        if name == "estimates":
            return self.result.summary(**({} if isinstance(self.result, Balance) else self.display))
        if name not in self.contents.tables:
            choices = listing(self.table_names(), 20)
            raise InputError(f"--method {self.method_names} has no table '{name}'. Choose from {choices}.")
        return self.contents.tables[name]()
