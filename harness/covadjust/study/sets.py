"""How a function comes to take imputed sets as its data. The sets themselves are made higher up, in `imputation`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, wraps
from inspect import signature
from typing import Any, NamedTuple, TypeVar, cast

from covadjust.formula.table import Table

F = TypeVar("F", bound=Callable[..., Any])
Arguments = tuple[Any, ...]
Options = dict[str, Any]
SET_COLUMNS = (".imp", "_mi_m", "_Imputation_", "Imputation_")  # that number the sets of mice, Stata, SAS and SPSS


class ImputedSets(ABC):
    """Several completions of one table."""

    _refusal = (
        "Imputed sets cannot be used here. They are taken by the fits, by balance and characteristics, and by the "
        "estimators that neither select nor average over covariates. For one set, pass sets.complete(0)."
    )

    @property
    @abstractmethod
    def table(self) -> Table:
        """The data with their gaps."""

    @property
    @abstractmethod
    def has_design(self) -> bool:
        """Whether each set is a survey."""

    @abstractmethod
    def analyse(self, analysis: Callable[[Any], Any]) -> Any:
        """Run a function of the data on each set, and pool its results."""

    @abstractmethod
    def subset(self, condition: Any) -> "ImputedSets":
        """The rows of each set that meet a condition."""

    @abstractmethod
    def with_design(self, change: Callable[[Any], Any]) -> "ImputedSets":
        """The same sets, each as the `Survey` that `change` makes of it."""


class DataArgument(NamedTuple):
    """Where a function takes its data."""

    position: int

    def get(self, args: Arguments, options: Options) -> Any:
        """The data in a call, or None."""
        return args[self.position] if len(args) > self.position else options.get("data")

    def replaced(self, args: Arguments, options: Options, data: Any) -> tuple[Arguments, Options]:
        """The same call with other data."""
        if len(args) > self.position:
            return (*args[: self.position], data, *args[self.position + 1 :]), options
        return args, options | {"data": data}


def data_argument(function: Callable[..., Any]) -> DataArgument:
    """The one that is named `data`."""
    return DataArgument(list(signature(function).parameters).index("data"))


def call_on(function: Callable[..., Any], args: Arguments, options: Options, data: Any) -> Any:
    """Repeat a call with other data."""
    args, options = data_argument(function).replaced(args, options, data)
    return function(*args, **options)


def takes_sets(function: F) -> F:
    """Let a function take imputed sets as its `data`: it runs on each, and the results are pooled."""
    argument = data_argument(function)

    @wraps(function)
    def on_each_set(*args: Any, **options: Any) -> Any:
        data = argument.get(args, options)
        if not isinstance(data, ImputedSets):
            return function(*args, **options)
        return data.analyse(partial(call_on, on_each_set, *argument.replaced(args, options, None)))

    return cast(F, on_each_set)
