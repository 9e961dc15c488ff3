"""A Python call as data. `check` runs it and `port` writes it, so the two cannot differ and no text is evaluated."""

import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from covadjust.ports.adapters.conversion import result_of
from covadjust.ports.capture.hooks import WatchedCall

_MODULES = {"ca": "covadjust", "stats": "scipy.stats"}


@dataclass(eq=False)
class Data:
    """A table that R made. `inputs` are the variables that it came from, as they were at R's `statement`."""

    frame: pd.DataFrame
    name: str
    inputs: list[str]
    statement: int
    note: str = ""
    is_shared: bool = True  # whether other columns of the same rows may join it in one checkpoint


@dataclass(frozen=True)
class KnownValues:
    """One column of a table, without its missing values."""

    data: Data
    column: str


@dataclass(eq=False)
class PythonCall:
    """`function` is as the port spells it, such as "ca.glm"; or with `on`, the name of a method of that result."""

    function: str
    arguments: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    on: "PythonCall | None" = None

    @cached_property
    def _callable(self) -> Callable[..., Any]:
        if self.on is not None:
            return getattr(self.on.result, self.function)
        module, name = self.function.split(".")
        return getattr(import_module(_MODULES[module]), name)

    @cached_property
    def _values(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return tuple(map(_value, self.arguments)), {name: _value(item) for name, item in self.options.items()}

    @cached_property
    def result(self) -> Any:
        """What it returns. Whatever it would warn of is for the verdict to say."""
        arguments, options = self._values
        with warnings.catch_warnings(action="ignore"):
            return self._callable(*arguments, **options)

    @cached_property
    def record(self) -> Any:
        """The result, as `compare` would capture it."""
        result = self.result
        with warnings.catch_warnings(action="ignore"):
            return result_of(result, WatchedCall(self._callable, *self._values), rows=True)

    def parts(self) -> Iterator[Any]:
        """Its receiver and arguments, and theirs in turn."""
        for item in (self.on, *self.arguments, *self.options.values()):
            yield item.data if isinstance(item, KnownValues) else item
            if isinstance(item, PythonCall):
                yield from item.parts()

    def code(self, names: dict[Any, str], room: float = np.inf) -> str:
        """`names` has the variables that hold tables and earlier calls. If it is wider than `room`, it is broken."""
        function = self.function if self.on is None else f"{_code(self.on, names)}.{self.function}"
        arguments = [_code(item, names) for item in self.arguments]
        arguments += [f"{name}={_code(item, names)}" for name, item in self.options.items()]
        line = f"{function}({', '.join(arguments)})"
        if len(line) <= room:
            return line
        return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


def _value(item: Any) -> Any:
    if isinstance(item, KnownValues):
        return item.data.frame[item.column].dropna()
    if isinstance(item, Data):
        return item.frame
    return item.result if isinstance(item, PythonCall) else item


def literal(value: Any) -> str:
    """Text, a number or a list of them, as Python reads it back."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=not value.isprintable())
    if isinstance(value, list | np.ndarray):
        return f"[{', '.join(map(literal, value))}]"
    return repr(value.item() if isinstance(value, np.generic) else value)


def _code(item: Any, names: dict[Any, str]) -> str:
    if isinstance(item, KnownValues):
        has_gaps = item.data.frame[item.column].isna().any()
        return f"{names[item.data]}[{literal(item.column)}]{'.dropna()' if has_gaps else ''}"
    if isinstance(item, Data):
        return names[item]
    if isinstance(item, PythonCall):
        return names.get(item) or item.code(names)
    return literal(item)
