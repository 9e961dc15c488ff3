"""`effect`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from covadjust.analysis.methods import METHODS, ROLES, Method, check_options, find_methods
from covadjust.errors import InputError
from covadjust.formula.attributes import add_note
from covadjust.formula.syntax import names_in, parse
from covadjust.formula.table import Table, is_table
from covadjust.imputation.for_effect import check_missing, impute_for_effect
from covadjust.inference.comparison import EffectComparison
from covadjust.inference.effect import Effect
from covadjust.resampling.schemes import Seed, fixed_seed
from covadjust.results.origin import reportable
from covadjust.results.result import Result
from covadjust.study.covariates import is_matrix
from covadjust.study.sets import ImputedSets
from covadjust.study.subsets import arguments_on_rows, rows_where
from covadjust.study.survey import Survey, plain_table
from covadjust.study.terms import as_expression, covariate_formula

Data: TypeAlias = pd.DataFrame | Table | Survey | ImputedSets


class Inputs(NamedTuple):
    """What a subset or an imputation changes of an analysis."""

    data: Data
    covariates: Any  # terms, or their values in any form that the estimators take
    options: dict[str, Any]


def without_imputing(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options for data that have been imputed."""
    return {name: value for name, value in options.items() if name not in ("missing", "imputations")}


def with_one_seed(methods: list[Method], options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Unless there is one, a fresh seed for all methods and subgroups, so that one number repeats the analysis."""
    if options.get("seed") is None and any("seed" in method.options and not method.seeded for method in methods):
        return {**options, "seed": fixed_seed(None)}
    return options


def _states_seed(effect: Effect, seed: Any) -> bool:
    """An effect does so if it drew random numbers."""
    return any(f"seed {seed}" in note for note in (*effect.notes, *effect.uncertainty.notes(0.05, None)))


def _side_by_side(results: dict[str, Result], seed: Any) -> EffectComparison:
    effects = {}
    for name, result in results.items():
        if not isinstance(result, Effect):
            raise InputError(f"With these options {name} gives several estimates. Run it alone.")
        effects[name] = result
    comparison = next(iter(effects.values())).comparison
    notes = []
    if any(_states_seed(effect, seed) for effect in effects.values()):
        notes.append(f"The random draws used seed {seed}.")
    if len({getattr(effect._outcome, "lost", None) is None for effect in effects.values()}) > 1:
        notes.append(
            "Only standardisation counts the rows without an outcome in its population. For one population, "
            "pass missing='weight' or missing='drop'."
        )
    return EffectComparison(f"Effect of {comparison}", tuple(effects), effects, tuple(notes))


def without_outcome(table: Table, outcome: str, exposure: str, covariates: Any) -> Any:
    """The covariates for a method that is not told the outcome, so that a dot does not take it for one of them."""
    if is_matrix(covariates) or is_table(covariates):
        return covariates
    roles = [parse(as_expression(role, table, "The column")) for role in (outcome, exposure)]
    taken = {name for node in roles for name in names_in(node)}
    return covariate_formula(covariates, table, taken).removeprefix("~ ")


def on_subset(data: Any, outcome: str | None, exposure: str, covariates: Any, options: Mapping[str, Any]) -> Inputs:
    """The data, the covariates and the other options, for the rows that the option `subset` keeps."""
    others = dict(options)
    if (condition := others.pop("subset", None)) is None:
        return Inputs(data, covariates, others)
    table = plain_table(data)
    rows, which = rows_where(table, condition)
    roles = {"outcome": outcome, "exposure": exposure, "covariates": covariates}
    cut = arguments_on_rows(table, others | roles, rows)
    if isinstance(data, ImputedSets):  # whose rows may differ from set to set, so that columns keep their names
        others = {name: given if isinstance(given, str) else cut[name] for name, given in others.items()}
    else:
        others = {name: cut[name] for name in others}
    if isinstance(data, Survey | ImputedSets):
        return Inputs(data.subset(condition), cut["covariates"], others)
    frame = cut["data"].to_pandas()
    add_note(frame, f"The analysis is of {which}.")
    return Inputs(frame, cut["covariates"], others)


def _check_data(methods: list[Method], data: Any) -> None:
    """Refuse, by name, a method that would ignore a survey's design or the imputation of some values."""
    is_survey = isinstance(data, Survey) or (isinstance(data, ImputedSets) and data.has_design)
    for method in methods:
        if is_survey and not method.takes_survey:
            takers = ", ".join(name for name, other in METHODS.items() if other.takes_survey)
            raise InputError(f"The method {method.name} takes no survey design. Use one of {takers}.")
        if isinstance(data, ImputedSets) and not method.takes_sets:
            takers = ", ".join(name for name, other in METHODS.items() if other.takes_sets)
            raise InputError(f"The method {method.name} takes no imputed sets. Use one of {takers}.")


def prepared(
    methods: list[Method], data: Any, outcome: str | None, exposure: str, covariates: Any, options: Mapping[str, Any]
) -> Inputs:
    """`on_subset`, and then imputed if that was asked for: once, so that all the methods have the same sets."""
    _check_data(methods, data)
    data, covariates, others = on_subset(data, outcome, exposure, covariates, options)
    if not check_missing(others | {"data": data, "exposure": exposure, "covariates": covariates}):
        return Inputs(data, covariates, others)
    sets = impute_for_effect(
        others | {"data": data, "outcome": outcome, "exposure": exposure, "covariates": covariates}
    )
    return Inputs(sets, covariates, without_imputing(others))


def _run(
    method: Method, outcome: str | None, exposure: str, covariates: Any, options: Mapping[str, Any], data: Any
) -> Result:
    if isinstance(data, ImputedSets):
        in_each_set = {name: value for name, value in options.items() if (name, value) != ("missing", "impute")}
        return data.analyse(partial(_run, method, outcome, exposure, covariates, in_each_set))
    return method.run(data, outcome, exposure, covariates, options)


def run_methods(
    methods: list[Method], data: Any, outcome: str | None, exposure: str, covariates: Any, options: Mapping[str, Any]
) -> Result:
    """One method's result, or those of several side by side."""
    for method in methods:
        if outcome is None and method.outcomes:
            raise InputError(f"The method {method.name} needs an outcome. Name its column.")
    if outcome is not None and not methods[0].outcomes:
        covariates = without_outcome(plain_table(data), outcome, exposure, covariates)
    seeded = with_one_seed(methods, options)
    data, covariates, options = prepared(methods, data, outcome, exposure, covariates, seeded)
    results = {method.name: _run(method, outcome, exposure, covariates, options, data) for method in methods}
    return results[methods[0].name] if len(methods) == 1 else _side_by_side(results, seeded.get("seed"))


@reportable
def effect(
    data: Any,
    outcome: str | None,
    exposure: str,
    covariates: Any,
    method: str | Sequence[str] = "standardize",
    *,
    estimand: str | None = None,
    by: Any = None,
    subset: Any = None,
    horizon: float | None = None,
    cause: Any = None,
    censoring_covariates: Any = None,
    family: str | None = None,
    model: str | None = None,
    values: Sequence[Any] | None = None,
    dose_df: int | None = None,
    person_time: Any = None,
    outcome_covariates: Any = None,
    by_arm: bool | None = None,
    missing: str | None = None,
    imputations: int | None = None,
    keep: Any = None,
    criterion: str | None = None,
    stay: float | None = None,
    tau: float | None = None,
    passive: Any = None,
    omega: float | Sequence[float] | None = None,
    min_size: int | None = None,
    max_size: int | None = None,
    search: str | None = None,
    repeats: int | None = None,
    redo_posterior: bool | None = None,
    propensity: Any = None,
    outcome_model: Any = None,
    folds: Any = None,
    weights: Any = None,
    trim: float | tuple[float, float] | None = None,
    truncate: float | tuple[float, float] | None = None,
    target_weights: bool | None = None,
    bounds: str | None = None,
    ratio: int | None = None,
    caliper: float | None = None,
    replace: bool | None = None,
    exact: Any = None,
    correct_bias: bool | None = None,
    prior_scale: float | None = None,
    trees: int | None = None,
    scores: Any = None,
    integrate: bool | None = None,
    size: str | None = None,
    debias: bool | None = None,
    adjust: str | None = None,
    feedback: bool | None = None,
    prior: str | None = None,
    rescale: bool | None = None,
    chains: int | None = None,
    draws: int | None = None,
    warmup: int | None = None,
    thin: int | None = None,
    variance: str | None = None,
    cluster: Any = None,
    n_boot: int | None = None,
    strata: Any = None,
    indices: Any = None,
    seed: Seed = None,
    n_jobs: int | None = None,
    backend: str | None = None,
    progress: bool | None = None,
) -> Result:
    """Estimate an exposure's effect on an outcome, adjusted for covariates: what `covadjust effect` does.

    `method` is "standardize", "backward", "forward", "bac", "omega", "strategies", "ipw", "aipw", "tmle", "match",
    "balance", "scores", "bayes-ipw", "comparison", "psa" or "bpsa". The result is that of the method's own function,
    which is an `Effect` for those that give one estimate. A list of such methods gives an `EffectComparison`.

    The default regresses the outcome on the exposure and the covariates, and averages its predictions as `standardize`
    does. It lets the effect vary with the covariates if each arm has the rows and events for that, or if `by_arm` is
    True; otherwise it assumes a constant effect, and fits a binary outcome by FLIC. A binary outcome also gets its
    conditional odds ratio, cOR. In R that is `glm` and `marginaleffects::avg_comparisons`. Hernan and Robins (2020,
    chapter 13).

    `subset` keeps the rows where an expression such as "age >= 40" is true. `by` is a column or an expression: the
    method runs in each of its subgroups, and the result is a `SubgroupEffect`.

    `data` may be a `survey` or imputed sets. `missing` is "drop", "weight" or "impute", as in `ipw`. The default
    method fits its model to the complete rows and averages over the rows without an outcome too, unless it is "drop".

    An option that is None has the method's own default, and one that no chosen method takes is an error. Options have
    the names that the methods' functions give them, except `stay` (selection's `alpha`), `keep` (BAC's `forced`),
    `search` (BAC's `method`) and `criterion` (also `choose_omega`'s `by`).

    >>> import covadjust as ca
    >>> data, covariates = ca.load_nhefs(), ["sex", "ns(age, 3)", "smokeyrs"]
    >>> ca.effect(data, "death", "qsmk", covariates).tidy().index.tolist()
    ['RD', 'RR', 'OR', 'cOR']
    >>> ca.effect(data, "death", "qsmk", covariates, method=["standardize", "ipw"]).tidy().index.tolist()
    ['standardize', 'ipw']
    """
    arguments = dict(locals())
    options = {name: value for name, value in arguments.items() if name not in (*ROLES, "method") and value is not None}
    methods = find_methods(method)
    check_options(methods, options)
    return run_methods(methods, data, outcome, exposure, covariates, options)
