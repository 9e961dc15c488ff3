"""The R functions that look at how their arguments are written, and not only at their values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from covadjust.errors import FormulaError, listing
from covadjust.formula.arguments import State, labels_in, one_count
from covadjust.formula.basis_functions import restricted_cubic_spline
from covadjust.formula.conditions import NA, case_when
from covadjust.formula.contrasts import STANDARD, numbered, standard_contrasts
from covadjust.formula.operators import check_lengths
from covadjust.formula.survival import crossed, surv
from covadjust.formula.syntax import Call, Literal, Name, Node, Operations, deparse, names_in
from covadjust.formula.values import ContrastMatrix, Factor, Logical, Matrix, Value, as_factor, length, numbers

Evaluate = Callable[[Node], Value]


def _cbind(call: Call, evaluate: Evaluate, state: State) -> Matrix:
    """A column is named by its key, or else by the variable that it is."""
    if not call.args:
        raise FormulaError("it needs at least one column")
    values = [evaluate(arg) for arg in call.args]
    check_lengths(*values)
    bare_names = [arg.name if isinstance(arg, Name) else "" for arg in call.args]
    names = tuple(key or name for key, name in zip(call.keys, bare_names, strict=True))
    columns = np.broadcast_arrays(*map(numbers, values))
    return Matrix(np.column_stack(columns), names)


def _case_when(call: Call, evaluate: Evaluate, state: State) -> Value:
    conditions, values = [], []
    default: Value = NA
    for key, arg in zip(call.keys, call.args, strict=True):
        if key == ".default":
            default = evaluate(arg)
        elif not key and isinstance(arg, Operations) and arg.operators == ("~",):
            conditions.append(evaluate(arg.operands[0]))
            values.append(evaluate(arg.operands[1]))
        else:
            raise FormulaError(f"'{key or deparse(arg)}' is neither a case, such as x > 0 ~ 1, nor .default")
    if not conditions:
        raise FormulaError("it needs at least one case, such as x > 0 ~ 1")
    return case_when(conditions, values, default)


def _matched(call: Call, parameters: tuple[str, ...]) -> dict[str, Node]:
    """The arguments by name; the first is required."""
    named = {key: arg for key, arg in zip(call.keys, call.args, strict=True) if key}
    unnamed = [arg for key, arg in zip(call.keys, call.args, strict=True) if not key]
    free = [name for name in parameters if name not in named]
    matched = named | dict(zip(free, unnamed, strict=False))
    if len(matched) < len(call.args) or parameters[0] not in matched or not set(matched) <= set(parameters):
        raise FormulaError(f"{call.function}() needs '{parameters[0]}', and takes only {listing(parameters)}")
    return matched


def _contrast_function(node: Node) -> str:
    """The full name of what is written as sum, contr.sum, "contr.sum" or contr.sum(3)."""
    written = deparse(node)
    if isinstance(node, Call):
        written = node.function
    elif isinstance(node, Literal):
        written = str(node.value)
    for name in (written, f"contr.{written}"):
        if name in STANDARD:
            return name
    raise FormulaError(f"the contrasts '{written}' are not supported. Choose from {listing(STANDARD)}")


def _contrasts(factor: Factor, arguments: dict[str, Node], evaluate: Evaluate) -> ContrastMatrix:
    name = "contr.poly" if factor.ordered else "contr.treatment"
    levels = factor.levels
    if (written := arguments.get("contr")) is not None:
        name = _contrast_function(written)
    if isinstance(written, Call):
        arguments = _matched(written, ("n", "base"))
        n = evaluate(arguments["n"])
        levels = labels_in(n) if length(n) > 1 else numbered(one_count(n, "n"))
        if len(levels) != len(factor.levels):
            raise FormulaError(f"the contrasts are for {len(levels)} levels, and the factor has {len(factor.levels)}")
    if "base" not in arguments:
        return standard_contrasts(name, levels)
    if name != "contr.treatment":
        raise FormulaError("only contr.treatment takes 'base'")
    return standard_contrasts(name, levels, one_count(evaluate(arguments["base"]), "base"))


def _with_contrasts(call: Call, evaluate: Evaluate, state: State) -> Factor:
    """R's `C`."""
    arguments = _matched(call, ("object", "contr", "how.many", "base"))
    value = evaluate(arguments["object"])
    if not isinstance(value, Factor | Logical):
        raise FormulaError(f"it needs a factor. Write factor({deparse(arguments['object'])})")
    factor = replace(as_factor(value), text=False)
    if state:  # new data, which may lack some levels, are coded as the fit's were
        return factor
    state["levels"] = factor.levels
    contrasts = _contrasts(factor, arguments, evaluate)
    if "how.many" in arguments:
        count = one_count(evaluate(arguments["how.many"]), "how.many")
        contrasts = ContrastMatrix(contrasts.columns[:count], contrasts.names[:count])
    return replace(factor, contrasts=contrasts)


def _rcs(call: Call, evaluate: Evaluate, state: State) -> Matrix:
    """rms names the columns after the first variable that the argument reads: age, age', age''."""
    arguments = _matched(call, ("x", "parms"))
    parms = evaluate(arguments["parms"]) if "parms" in arguments else None
    columns = restricted_cubic_spline(state, evaluate(arguments["x"]), parms)
    variable = next(names_in(arguments["x"]), "")
    return Matrix(columns, tuple(variable + "'" * k for k in range(columns.shape[1])))


def surv_arguments(call: Call) -> tuple[list[Node], Node | None]:
    """The one or two times of a call of Surv, and its event. As in R, the second of two arguments is the event."""
    arguments = _matched(call, ("time", "time2", "event", "type"))
    kind = deparse(arguments.pop("type")).strip("\"'") if "type" in arguments else "right"
    if kind not in ("right", "counting", "mstate"):
        raise FormulaError(f"type '{kind}' is not supported: only right censoring and delayed entry are")
    event = arguments.pop("event") if "event" in arguments else arguments.pop("time2", None)
    if kind == "mstate" and event is not None:
        event = Call("as.factor", (event,), ("",))
    return [arguments[name] for name in ("time", "time2") if name in arguments], event


def _surv(call: Call, evaluate: Evaluate, state: State) -> Value:
    times, event = surv_arguments(call)
    named_event = None if event is None else (deparse(event), evaluate(event))
    return surv([(deparse(time), evaluate(time)) for time in times], named_event)


def _strata(call: Call, evaluate: Evaluate, state: State) -> Factor:
    """As in R, the labels leave out the variables' names if all are factors and none is given a name."""
    if not call.args or {"na.group", "shortlabel", "sep"} & set(call.keys):
        raise FormulaError("it takes one or more variables, and no options")
    values = [evaluate(arg) for arg in call.args]
    names = [key or deparse(arg) for key, arg in zip(call.keys, call.args, strict=True)]
    if not any(call.keys) and all(isinstance(value, Factor) for value in values):
        names = [""] * len(names)
    return crossed(list(zip(names, values, strict=True)))


SPECIAL_FORMS: dict[str, Callable[[Call, Evaluate, State], Value]] = {
    "cbind": _cbind,
    "case_when": _case_when,
    "rcs": _rcs,
    "C": _with_contrasts,
    "Surv": _surv,
    "strata": _strata,
}
