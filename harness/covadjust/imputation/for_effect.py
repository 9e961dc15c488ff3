"""`missing="impute"`: an imputation that suits the effect which is to be estimated."""

from collections.abc import Callable, Mapping
from functools import partial, wraps
from inspect import signature
from numbers import Integral
from typing import Any, TypeVar, cast

from covadjust.errors import InputError, check_choice, check_count
from covadjust.formula.syntax import names_in, parse
from covadjust.formula.table import Table, is_table
from covadjust.formula.terms import Terms
from covadjust.formula.values import as_factor
from covadjust.imputation.impute import MOST_SETS, impute
from covadjust.imputation.imputed import Imputed
from covadjust.study.covariates import is_matrix
from covadjust.study.sets import ImputedSets, data_argument
from covadjust.study.survey import plain_table
from covadjust.study.terms import as_expression, covariate_terms

F = TypeVar("F", bound=Callable[..., Any])
MISSING = ("drop", "weight", "impute")
DEFAULT_SETS = 20
_MOST_ARMS = 5


def _terms(table: Table, covariates: Any, taken: set[str]) -> Terms:
    if is_table(covariates) or is_matrix(covariates):
        raise InputError("missing='impute' needs the covariates as columns of the data. Join them, and name them.")
    return covariate_terms(covariates, table, taken)


def _formula(table: Table, arguments: Mapping[str, Any]) -> str:
    """Every term of the analysis. The effect may vary with each, as weighting allows, and with any subgroups."""
    exposure = as_expression(arguments["exposure"], table, "exposure")
    outcome = "" if arguments.get("outcome") is None else as_expression(arguments["outcome"], table, "outcome")
    taken = {name for role in filter(None, (outcome, exposure)) for name in names_in(parse(role))}
    terms: list[str] = []
    offsets: list[str] = []
    for name in ("covariates", "outcome_covariates", "censoring_covariates", "exact"):
        if arguments.get(name) is not None:
            parsed = _terms(table, arguments[name], taken)
            terms += map(":".join, parsed.terms)
            offsets += parsed.offsets
    if isinstance(arguments.get("by"), str):
        terms.append(f"({as_expression(arguments['by'], table, 'by')})")
    if isinstance(arguments.get("person_time"), str):
        offsets.append(f"offset(log({as_expression(arguments['person_time'], table, 'person_time')}))")
    modifiers = f" * ({' + '.join(terms)})" if terms else ""
    return " + ".join([f"{outcome} ~ ({exposure}){modifiers}", *offsets])


def impute_for_effect(arguments: Mapping[str, Any]) -> Imputed:
    """From an estimator's arguments by name. Only the columns that it uses are imputed, and predict."""
    data, exposure, seed = arguments["data"], arguments["exposure"], arguments.get("seed")
    table = plain_table(data)
    formula, count = _formula(table, arguments), arguments.get("imputations")
    if count is not None:
        check_count("imputations", count, 2, MOST_SETS)
    has_arms = exposure in table and len(as_factor(table[exposure]).used_levels()) <= _MOST_ARMS
    return impute(
        data,
        DEFAULT_SETS if count is None else count,
        seed=int(seed) if isinstance(seed, Integral) else None,
        columns=[],
        formula=formula,
        by=exposure if has_arms else None,
        cluster=arguments.get("cluster"),
        n_jobs=arguments.get("n_jobs") or 1,
        progress=arguments.get("progress"),
    )


def check_missing(arguments: Mapping[str, Any]) -> bool:
    """Whether the data are to be imputed first."""
    missing = arguments.get("missing") or "drop"
    check_choice("missing", missing, MISSING)
    must_impute = missing == "impute" and not isinstance(arguments["data"], ImputedSets)
    if must_impute and (arguments.get("exposure") is None or arguments.get("covariates") is None):
        raise InputError("missing='impute' needs the data, the exposure and the covariates. Pass them all.")
    if arguments.get("imputations") is not None and not must_impute:
        raise InputError("imputations is the number of sets that missing='impute' makes. Leave it out, or pass that.")
    return must_impute


def takes_gaps(can_weight: bool = False) -> Callable[[F], F]:
    """Let an estimator take imputed sets as its `data`, or make them if its argument `missing` is "impute".

    If it `can_weight`, it must itself allow for missing="weight".
    """

    def decorate(function: F) -> F:
        parameters, data = signature(function), data_argument(function)

        @wraps(function)
        def with_gaps(*args: Any, **options: Any) -> Any:
            if not (options.keys() & {"missing", "imputations"} or isinstance(data.get(args, options), ImputedSets)):
                return function(*args, **options)
            arguments = parameters.bind(*args, **options).arguments
            if arguments.get("missing") == "weight" and not can_weight:
                advice = "Use missing='impute', or ipw, aipw or tmle."
                raise InputError(f"{function.__name__} has no weights for lost outcomes. {advice}")
            if check_missing(arguments):
                arguments["data"] = impute_for_effect(arguments)
                arguments.pop("imputations", None)
            sets = arguments["data"]
            if not isinstance(sets, ImputedSets):
                return function(*args, **options)
            del arguments["data"]
            if arguments.get("missing") == "impute":
                del arguments["missing"]
            return sets.analyse(partial(with_gaps, **arguments))

        return cast(F, with_gaps)

    return decorate
