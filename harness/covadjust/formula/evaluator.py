"""Evaluate a syntax tree on a table, by walking it."""

import math
from functools import cache
from inspect import Parameter, Signature, signature

import numpy as np

from covadjust.errors import FormulaError, listing, suggestion
from covadjust.formula.arguments import State
from covadjust.formula.functions import FUNCTIONS, cbind
from covadjust.formula.operators import binary, unary
from covadjust.formula.syntax import Call, Chain, Literal, Name, Node, deparse
from covadjust.formula.table import Table
from covadjust.formula.values import Factor, Logical, Value, length

_CONSTANTS: dict[str, Value] = {"pi": np.array([math.pi]), "T": Logical(np.ones(1)), "F": Logical(np.zeros(1))}
_PACKAGES = ("", "base", "stats", "splines")
_READ_LABELS = {"factor", "as.factor", "ordered", "as.ordered", "as.character"}


@cache
def _signature(function: str) -> Signature:
    return signature(FUNCTIONS[function])


def _call(node: Call, values: list[Value], states: dict[str, State]) -> Value:
    """Match arguments as R does: by name, then by a name's beginning, then by position."""
    parameters = _signature(node.function).parameters
    r_names = {
        name.rstrip("_").replace("_", "." if name != "ordered_result" else "_"): name
        for name, parameter in parameters.items()
        if name != "state" and parameter.kind != Parameter.VAR_POSITIONAL
    }
    named: dict[str, object] = {}
    for key, value in zip(node.keys, values, strict=True):
        if key:
            matches = [key] if key in r_names else [name for name in r_names if name.startswith(key)]
            if len(matches) != 1 or r_names[matches[0]] in named:
                raise FormulaError(f"the argument '{key}' is not supported. It takes {listing(r_names)}")
            named[r_names[matches[0]]] = value
    if "state" in parameters:
        named["state"] = states.setdefault(deparse(node), {})
    waiting = [value for key, value in zip(node.keys, values, strict=True) if not key]
    ordered: list[object] = []
    for name, parameter in parameters.items():
        if parameter.kind == Parameter.VAR_POSITIONAL:
            ordered, waiting = ordered + list(waiting), []
        elif parameter.kind == Parameter.POSITIONAL_OR_KEYWORD:
            if name not in named and not waiting and parameter.default is Parameter.empty:
                raise FormulaError(f"the argument '{name.rstrip('_')}' is missing")
            ordered.append(named.pop(name) if name in named else waiting.pop(0) if waiting else None)
    if waiting:
        raise FormulaError(f"it has too many unnamed arguments. It takes {listing(r_names)}")
    return FUNCTIONS[node.function](*ordered, **named)


def _argument(node: Node, function: str, table: Table, states: dict[str, State]) -> Value:
    if function in _READ_LABELS and isinstance(node, Name) and node.name in table:
        return table.identifiers(node.name)
    return _walk(node, table, states)


def _walk(node: Node, table: Table, states: dict[str, State]) -> Value:
    if isinstance(node, Name):
        return _CONSTANTS[node.name] if node.name in _CONSTANTS and node.name not in table else table[node.name]
    if isinstance(node, Literal):
        if isinstance(node.value, str):
            return Factor(np.zeros(1, dtype=np.int64), (node.value,), text=True)
        if isinstance(node.value, float):
            return np.array([node.value])
        return Logical(np.array([np.nan if node.value is None else float(node.value)]))
    if isinstance(node, Chain):
        result = _walk(node.operands[0], table, states)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            result = binary(operator, result, _walk(operand, table, states))
        return result
    known = node.function in FUNCTIONS or node.function in ("(", "+", "-", "!", "cbind")
    if not known or node.package not in _PACKAGES:
        name = f"{node.package}::{node.function}" if node.package else node.function
        raise FormulaError(
            f"the function {name}() is not supported. {suggestion(node.function.split('.')[-1], FUNCTIONS)} "
            "Or compute the column first"
        )
    values = [_argument(arg, node.function, table, states) for arg in node.args]
    if node.function == "cbind":
        pairs = zip(node.keys, node.args, strict=True)
        return cbind([key or (arg.name if isinstance(arg, Name) else "") for key, arg in pairs], values)
    if node.function in FUNCTIONS:
        return _call(node, values, states)
    return values[0] if node.function == "(" else unary(node.function, values[0])


def evaluate(node: Node, table: Table, states: dict[str, State]) -> Value:
    """One value for each row. `states` gains what functions learn, or supplies what they learnt."""
    if isinstance(node, Name):
        return table[node.name]
    try:
        with np.errstate(all="ignore"):
            value = _walk(node, table, states)
        if length(value) != table.size:
            raise FormulaError(f"it gives {length(value)} values for {table.size} rows")
    except FormulaError as error:
        raise FormulaError(f"In '{deparse(node)[:200]}': {error}.") from None
    return value
