"""The call that gave a result, which its report needs: the data, the question, the options and the warnings."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

from covadjust.errors import collecting_warnings
from covadjust.formula.table import Table, is_table

Estimator = TypeVar("Estimator", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Origin:
    """`arguments` are those that the caller gave, by name."""

    function: str
    arguments: Mapping[str, Any]
    warnings: tuple[str, ...]


def reportable(estimator: Estimator) -> Estimator:
    """Have an estimator's result remember its `Origin`, so that it can write a report."""
    names = list(inspect.signature(estimator).parameters)

    @wraps(estimator)
    def remembering(*given: Any, **options: Any) -> Any:
        # The estimator would take this snapshot anyway. Sharing it keeps later edits of the data from the report.
        if given and is_table(given[0]):
            given = (Table(given[0]), *given[1:])
        elif is_table(options.get("data")):
            options["data"] = Table(options["data"])
        with collecting_warnings() as warned:
            result = estimator(*given, **options)
        arguments = dict(zip(names, given, strict=False)) | options
        object.__setattr__(result, "_origin", Origin(estimator.__name__, arguments, tuple(warned)))
        return result

    return cast(Estimator, remembering)
