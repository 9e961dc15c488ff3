"""Refit a user's own model in R."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.data.shipped import R_REFERENCE
from covadjust.errors import InputError, RWarning, warn
from covadjust.formula.design import Design
from covadjust.formula.levels import in_one_case, oriented
from covadjust.formula.syntax import Name, names_in, quote
from covadjust.formula.values import Factor, Value
from covadjust.kernels.objective import evaluate
from covadjust.models.fit import Fit
from covadjust.models.generalized import GlmFit
from covadjust.models.nested import check_fit
from covadjust.parity.comparison import Comparison, compare_values
from covadjust.parity.quantities import fit_quantities
from covadjust.rbridge.codec import data_frame, encode, encode_column
from covadjust.rbridge.session import DEFAULT_TIMEOUT, RSession


def _as_coded(outcome: Value) -> Value:
    """Text with the event that we take, which R's order of levels may not give."""
    return oriented(in_one_case(outcome), "", "") if isinstance(outcome, Factor) and outcome.text else outcome


def _formula_inputs(design: Design) -> dict[str, Any]:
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


def _array_inputs(design: Design) -> dict[str, Any]:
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


def _why(fit: Fit, theirs: pd.Series) -> str:
    """Judge two sets of coefficients by the one objective that both claim to maximise."""
    likelihood = fit.optimum.likelihood
    if fit.optimum.separation:
        return "The data are separated, so neither side has an answer for the infinite estimates. Use firth."
    if fit.model == "flac" or theirs.index.tolist() != list(fit.design.names) or theirs.isna().any():
        return ""
    beta = theirs.to_numpy().copy()
    beta[0] -= fit.coefficients[0] - fit.optimum.beta[0]  # FLIC's correction
    gap = fit.optimum.height - evaluate(likelihood.problem, likelihood.work(), likelihood.theta(beta), False)
    if abs(gap) < 1e-9 * (1 + abs(fit.optimum.height)):
        return "Both sides' estimates reach the same objective, to rounding."
    if gap < 0:
        return f"R's estimates have the higher objective, by {-gap:.3g}. Please report this as a fault of covadjust."
    return f"Our estimates have the higher objective, by {gap:.3g}: R stopped short, or at a lower maximum."


def cross_validate(
    fit: Fit, limits: bool = True, timeout: float = DEFAULT_TIMEOUT, session: RSession | None = None
) -> Comparison:
    """Refit the model in R, from its formula and data, and compare every quantity.

    R is made to converge tightly, and its known faults are routed around (see docs/parity.md). The
    result has `ok` and `assert_ok()`; if the sides differ, its notes say which has the better optimum.
    `limits=False` skips the profile limits, which take most of R's time.

    >>> import covadjust as ca
    >>> fit = ca.firth("death ~ qsmk + age + education", ca.load_nhefs())
    >>> ca.cross_validate(fit).ok  # doctest: +SKIP
    True
    """
    check_fit(fit)
    if fit.design.survey is not None:
        raise InputError(
            "cross_validate does not take a fit to a survey. Use compare, with an R script that calls svyglm."
        )
    if session is None:
        with RSession(timeout) as session:
            return cross_validate(fit, limits, session=session)
    design, notes = fit.design, []
    inputs = _array_inputs(design) if design.parsed is None else _formula_inputs(design)
    if isinstance(fit, GlmFit):
        if fit.cov_type != "model":
            notes.append("Standard errors were compared without the sandwich.")
        fit = replace(fit, cov_type="model", clusters=None, _robust_factor=None, _lone_directions=None)
        script = "glm.R"
        function = "glm_summary"
        limits = limits and not fit.optimum.separation
        inputs |= {"family": fit.family.name, "link": fit.family.link}
    else:
        script = "logistf.R"
        function = f"{fit.model}_summary"
        if fit.response.trials is not None or isinstance(design.response, Factor) or np.any(fit.response.y % 1):
            notes.append("logistf takes only a 0/1 outcome, so R was given one, with weights for any counts.")
    scripts = [R_REFERENCE / name for name in ("model.R", "formula_packages.R", script)]
    reply = session.call(scripts, function, inputs | {"limits": limits})
    for message in reply.warnings:
        warn(f"R warns: {message}", RWarning)
    theirs = reply.decoded
    comparison = compare_values(theirs, fit_quantities(fit, limits))
    if not comparison.ok:
        notes += [_why(fit, theirs["coef"]), *(f"R warned: {message}" for message in reply.warnings)]
    versions = ", ".join(f"{name} {reply.versions[name]}" for name in ("R", "logistf") if name in reply.versions)
    return replace(comparison, notes=(*filter(None, notes), f"Checked with {versions}."))
