"""The analysis that a result came from, out of the call that the result remembers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from covadjust.analysis.effect import Data, on_subset
from covadjust.analysis.methods import METHODS, ROLES, Method, find_methods
from covadjust.diagnostics.description import check_labels
from covadjust.effects.standardization import ESTIMANDS, standardize
from covadjust.errors import listed
from covadjust.formula.syntax import names_in, quote
from covadjust.formula.table import Table, is_table
from covadjust.imputation.pooled_fit import PooledFit
from covadjust.models.survival.design import CoxDesign
from covadjust.report.analysis import Analysis
from covadjust.results.origin import Origin
from covadjust.results.result import Result
from covadjust.study.covariates import is_matrix, read_matrix
from covadjust.study.survey import Survey

_MOST_COLUMNS = 1000  # of a matrix of covariates, that Table 1 shows


def _from_fit(origin: Origin) -> dict[str, Any]:
    """A call of `standardize` or `bootstrap_selection` as the nearest call of `effect`."""
    arguments = dict(origin.arguments)
    fit: Any = arguments.pop("fit")
    design, exposure = fit.design, arguments["exposure"]
    data, outcome = design.table, design.response_name
    covariates = [term.label for term in design.terms if term.label != quote(exposure)]
    if isinstance(design, CoxDesign) and design.parsed is not None:
        variables = design.parsed.variables
        covariates += [term for term in design.strata_terms if exposure not in names_in(variables[term])]
        arguments["cause"] = getattr(fit, "cause", None)
    if data is None or design.parsed is None:  # a fit of arrays
        columns = {name: design.matrix[:, span[0]] for name, span in design.term_columns.items()}
        data, outcome, covariates = Table(columns | {"outcome": fit.response.y}), "outcome", ["."]
    elif "weights" in design.arguments or design.parsed.offsets:
        arguments["of_own_fit"] = "weights" if "weights" in design.arguments else "an offset"
    if data.size > len(design.rows) and "of_own_fit" in arguments:
        data = data.on_rows(design.rows)
    if isinstance(fit, PooledFit):
        data = fit.imputed
    elif data.survey is not None:
        data = Survey(data.with_survey(None), data.survey, ())
    arguments["missing"] = "drop"
    method = "standardize" if origin.function == "standardize" else arguments.pop("direction", "backward")
    arguments["estimand"] = ESTIMANDS[arguments.pop("target", "all")]
    return arguments | {"data": data, "outcome": outcome, "covariates": covariates, "method": method}


def _method_of(function: str) -> Method:
    return next(method for method in METHODS.values() if method.location.endswith(f".{function}"))


def _as_columns(data: Data, covariates: Any) -> tuple[Table, list[str]]:
    """Covariates that were given by their values become columns of the data."""
    table = Table(data)
    if is_matrix(covariates) and not is_table(covariates):
        matrix = read_matrix(covariates, table, set())
        shown = matrix.x[:, :_MOST_COLUMNS]
        dense = shown.toarray() if hasattr(shown, "toarray") else shown
        names = [f"covariate {k + 1}" for k in range(dense.shape[1])]
        covariates = pd.DataFrame(dense + matrix.gaps()[:, None], table.index, names)
    table, columns = table.with_frame(covariates, "covariates")
    return table, list(columns)


def analysis_of(result: Result, origin: Origin, alpha: float, labels: Mapping[str, str] | None) -> Analysis:
    """With the options by the names that `effect` gives them."""
    arguments = _from_fit(origin) if "fit" in origin.arguments else dict(origin.arguments)
    if "fit" in origin.arguments or origin.function == "effect":
        methods = find_methods(arguments.pop("method", "standardize"))
    else:
        methods = [_method_of(origin.function)]
        option_names = {argument: option for option, argument in reversed(list(methods[0].renamed.items()))}
        arguments = {option_names.get(name, name): value for name, value in arguments.items()}
    data, outcome, exposure, covariates = (arguments.pop(role, None) for role in ROLES)
    options = {name: value for name, value in arguments.items() if value is not None}
    data, covariates, options = on_subset(data, outcome, exposure, covariates, options)
    if is_table(data) and (is_table(covariates) or is_matrix(covariates)):
        data, covariates = _as_columns(data, covariates)
    if is_table(data) and is_table(options.get("outcome_covariates")):
        data, options["outcome_covariates"] = _as_columns(data, options["outcome_covariates"])
    outcome = outcome if methods[0].outcomes else None
    display = {"alpha": alpha}
    analysis = Analysis(data, outcome, exposure, listed(covariates), methods, options, display, labels or {}, result)
    check_labels(labels, analysis.columns)
    if origin.function == "standardize" and "by" in options:  # only the user's own fit can give it
        without_by = {name: value for name, value in origin.arguments.items() if name != "by"}
        return replace(analysis, given_overall=standardize(**without_by))
    return analysis
