"""Evaluate a syntax tree on a table, by walking it."""

import math
from collections.abc import Mapping
from functools import cache, partial
from inspect import Parameter, signature

import numpy as np

from covadjust.errors import FormulaError, listing, suggestion
from covadjust.formula.arguments import State
from covadjust.formula.functions import FUNCTIONS
from covadjust.formula.operators import binary, unary
from covadjust.formula.special_forms import SPECIAL_FORMS
from covadjust.formula.syntax import Call, Literal, Name, Node, Operations, deparse
from covadjust.formula.table import Table
from covadjust.formula.values import Factor, Logical, Value, length

_CONSTANTS: dict[str, Value] = {"pi": np.array([math.pi]), "T": Logical(np.ones(1)), "F": Logical(np.zeros(1))}
_PACKAGES = ("", "base", "stats", "splines", "dplyr", "rms", "survival")
_READ_LABELS = {"factor", "as.factor", "ordered", "as.ordered", "as.character", "addNA"}
_READ_LABELS |= {"interaction", "paste", "paste0"}


@cache
def _parameters(function: str) -> Mapping[str, Parameter]:
    return signature(FUNCTIONS[function]).parameters


@cache
def _python_names(function: str) -> dict[str, str]:
    """The parameters that a formula may name, by R's names."""
    names = {}
    for name, parameter in _parameters(function).items():
        if name != "state" and parameter.kind != Parameter.VAR_POSITIONAL:
            r_name = name if name == "ordered_result" else name.rstrip("_").replace("_", ".")
            names[r_name] = name
    return names


def _named_arguments(call: Call, values: list[Value]) -> dict[str, object]:
    """As in R, the beginning of a name will do if it leaves no doubt."""
    python_names = _python_names(call.function)
    named: dict[str, object] = {}
    for key, value in zip(call.keys, values, strict=True):
        if not key:
            continue
        matches = [key] if key in python_names else [name for name in python_names if name.startswith(key)]
        if len(matches) != 1 or python_names[matches[0]] in named:
            raise FormulaError(f"the argument '{key}' is not supported. It takes {listing(python_names)}")
        named[python_names[matches[0]]] = value
    return named


def _apply(call: Call, values: list[Value], states: dict[str, State]) -> Value:
    """Match arguments as R does: first by name, and the rest by position."""
    parameters = _parameters(call.function)
    named = _named_arguments(call, values)
    if "state" in parameters:
        named["state"] = states.setdefault(deparse(call), {})
    unnamed = [value for key, value in zip(call.keys, values, strict=True) if not key]
    positional: list[object] = []
    for name, parameter in parameters.items():
        if parameter.kind == Parameter.KEYWORD_ONLY:
            break
        if parameter.kind == Parameter.VAR_POSITIONAL:
            positional += unnamed
            unnamed = []
        elif name in named:
            positional.append(named.pop(name))
        elif unnamed:
            positional.append(unnamed.pop(0))
        elif parameter.default is Parameter.empty:
            raise FormulaError(f"the argument '{name.rstrip('_')}' is missing")
        else:
            positional.append(None)
    if unnamed:
        raise FormulaError(f"it has too many unnamed arguments. It takes {listing(_python_names(call.function))}")
    return FUNCTIONS[call.function](*positional, **named)


def _call(call: Call, table: Table, states: dict[str, State]) -> Value:
    walk = partial(_walk, table=table, states=states)
    if call.function == "(":
        return walk(call.args[0])
    if call.function in ("+", "-", "!"):
        return unary(call.function, walk(call.args[0]))
    if call.package not in _PACKAGES or not (call.function in FUNCTIONS or call.function in SPECIAL_FORMS):
        name = f"{call.package}::{call.function}" if call.package else call.function
        nearest = suggestion(call.function.split(".")[-1], [*FUNCTIONS, *SPECIAL_FORMS])
        raise FormulaError(f"the function {name}() is not supported. {nearest} Or compute the column first")
    if call.function in SPECIAL_FORMS:
        return SPECIAL_FORMS[call.function](call, walk, states.setdefault(deparse(call), {}))
    values = []
    for arg in call.args:
        if call.function in _READ_LABELS and isinstance(arg, Name) and arg.name in table:
            values.append(table.identifiers(arg.name))
        else:
            values.append(walk(arg))
    return _apply(call, values, states)


def _literal(literal: Literal) -> Value:
    if isinstance(literal.value, str):
        return Factor(np.zeros(1, dtype=np.int64), (literal.value,), text=True)
    if isinstance(literal.value, float):
        return np.array([literal.value])
    if literal.value is None:
        return Logical(np.array([np.nan]))
    return Logical(np.array([float(literal.value)]))


def _walk(node: Node, table: Table, states: dict[str, State]) -> Value:
    if isinstance(node, Name):
        if node.name in _CONSTANTS and node.name not in table:
            return _CONSTANTS[node.name]
        return table[node.name]
    if isinstance(node, Literal):
        return _literal(node)
    if isinstance(node, Operations):
        result = _walk(node.operands[0], table, states)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            result = binary(operator, result, _walk(operand, table, states))
        return result
    return _call(node, table, states)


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
