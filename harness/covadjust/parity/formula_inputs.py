"""A fit's data and formula, as the reference functions in R take them."""

from typing import Any

from covadjust.formula.design import Design
from covadjust.formula.levels import in_one_case, oriented
from covadjust.formula.syntax import Name, names_in, quote
from covadjust.formula.values import Factor, Value
from covadjust.rbridge.codec import data_frame, encode, encode_column


def _as_coded(outcome: Value) -> Value:
    """Text with the event that we take, which R's order of levels may not give."""
    return oriented(in_one_case(outcome), "", "") if isinstance(outcome, Factor) and outcome.text else outcome


def formula_inputs(design: Design) -> dict[str, Any]:
    """All rows and the formula as written, so that R builds its own design."""
    parsed, table = design.parsed, design.table
    assert parsed is not None and table is not None  # noqa: PT018
    # Text inside a call, as in ifelse(a, g, "other"), must not turn into a factor's codes.
    in_calls = {name for node in parsed.variables.values() if not isinstance(node, Name) for name in names_in(node)}
    used = in_calls.union(*map(names_in, parsed.variables.values()))
    columns = {name: encode_column(table[name], name in in_calls) for name in table.names if name in used}
    if isinstance(node := parsed.variables[design.response_name], Name) and node.name not in in_calls:
        columns[node.name] = encode_column(_as_coded(table[node.name]))
    written = [":".join(members) for members in parsed.terms]
    removed = [label for label in written if label not in design.term_columns]
    inputs = {"data": data_frame(columns, table.size), "formula": " - ".join([parsed.text, *removed])}
    for argument, given in design.arguments.items():
        inputs[argument] = encode_column(table.vector(given, argument))
    return inputs | ({"subset": design.rows + 1} if removed else {})


def array_inputs(design: Design) -> dict[str, Any]:
    """The columns of a fit to arrays, under names of our own."""
    assert design.response is not None
    names = [f"x{j}" for j in range(design.intercept, len(design.names))]
    columns = dict(zip(names, map(encode, design.matrix.T[int(design.intercept) :]), strict=True))
    formula = " + ".join([f"y ~ {int(design.intercept)}", *map(quote, names)])
    frame = data_frame({"y": encode_column(_as_coded(design.response))} | columns, len(design.rows))
    return {
        "data": frame,
        "formula": formula,
        "weights": design.weights,
        "offset": design.offset,
        "names": design.names,
    }
