"""`impute`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_count, listed, listing, warn
from covadjust.formula.syntax import names_in
from covadjust.formula.table import Table
from covadjust.formula.terms import expand
from covadjust.formula.values import numbers
from covadjust.imputation.chain import run_chain
from covadjust.imputation.imputed import Cells, Imputed
from covadjust.imputation.plan import Plan
from covadjust.resampling.parallel import Workers
from covadjust.resampling.schemes import fixed_seed
from covadjust.study.sets import ImputedSets
from covadjust.study.survey import Survey

MOST_SETS, _MOST_ITERATIONS = 1_000, 10_000
_DRIFT_Z, _DRIFT_SIZE = 4.0, 0.05  # in standard errors over the sets, and in standard deviations of the column


def _add_design(plan: Plan, source: Table | Survey, clusters: Ints | None) -> None:
    """Imputations that ignore how the rows were drawn can be biased, and vary too little."""
    used, strata = [], None
    if isinstance(source, Survey):
        design = source.design
        plan.add_weights(design.weights)
        used.append("weights")
        clusters = design.clusters if design.has_clusters else None
        strata = design.strata[design.clusters] if len(design.stratum_sizes) > 1 else None
    if clusters is not None and plan.add_groups(clusters):
        used.append("clusters")
    else:
        if strata is not None and plan.add_groups(strata):
            used.append("strata")
        if clusters is not None:
            plan.add_cluster_means(clusters)
            used.append("clusters' means")
    if used:
        plan.notes.append(f"The predictors include the {' and the '.join(used)}.")


def _make_plan(source: Table | Survey, columns: Any, formula: str | None, by: str | None, cluster: Any) -> Plan:
    table = source.table if isinstance(source, Survey) else source
    if table.size == 0:
        raise InputError("data has no rows.")
    if isinstance(source, Survey) and cluster is not None:
        raise InputError("A survey brings its own clusters. Leave out cluster.")
    of_design = [cluster] if isinstance(cluster, str) else []
    if isinstance(source, Survey):
        of_design += source.columns
    others = tuple(name for name in table.names if name not in of_design)
    analysis = None if formula is None else expand(formula, others)
    names = list(others) if columns is None else listed(columns)
    if analysis is not None:
        names += [name for node in analysis.variables.values() for name in names_in(node) if name in table]

    plan = Plan(table, by)
    plan.add_columns(dict.fromkeys(names if by is None else [*names, by]), analysis)
    if by is not None and by not in plan.values:
        raise InputError(f"by must be a column of a few levels, and '{by}' is not. Cut it into groups first.")
    if analysis is not None:
        plan.add_analysis(analysis)
    _add_design(plan, source, table.groups(cluster, "cluster", np.arange(table.size)))
    plan.finish()
    return plan


def _drifting(plan: Plan, traces: Floats) -> list[str]:
    """The columns whose means still moved the same way in all sets, over the last third of the iterations."""
    sets, _, iterations = traces.shape
    if sets < 5 or iterations < 3:
        return []
    changes = traces[:, :, -1] - traces[:, :, -1 - iterations // 3]
    names = []
    for target, change in zip(plan.targets, changes.T, strict=True):
        spread = 0.5 if target.codes is not None else np.nanstd(numbers(plan.values[target.name]))
        critical = _DRIFT_Z * (1 + 5 / sets)  # as Student's t would have it
        if abs(change.mean()) > max(critical * change.std(ddof=1) / np.sqrt(sets), _DRIFT_SIZE * spread):
            names.append(target.name)
    return names


def _model_notes(plan: Plan) -> list[str]:
    notes = []
    if apart := [target.name for target in plan.targets if target.is_by_group]:
        notes.append(f"Imputed apart in each level of {plan.by}: {listing(apart)}.")
    if interacting := [target.name for target in plan.targets if target.products]:
        notes.append(f"Imputed with the analysis's interactions: {listing(interacting)}.")
    plain = [one.name for one in plan.targets if not (one.products or one.is_by_group or one.name == plan.by)]
    if plain and (plan.by is not None or plan.interactions):
        notes.append(f"Imputed from main effects, having too few rows for more: {listing(plain)}.")
    return [*notes, *plan.notes]


def impute(
    data: Any,
    m: int = 20,
    iterations: int = 10,
    seed: int | None = None,
    *,
    columns: Iterable[str] | None = None,
    formula: str | None = None,
    by: str | None = None,
    cluster: Any = None,
    n_jobs: int = 1,
    progress: bool | None = None,
) -> Imputed:
    """Fill in missing values `m` times by chained equations. Fits and estimators take the result as `data`, and pool.

    Numbers are drawn by predictive mean matching from five donors, and categories from penalised logistic or
    multinomial models. It assumes that values are missing at random, given the other columns. R's equivalent is
    `mice::mice`. Van Buuren (2018); White, Royston and Wood (2011).

    - `columns`: those to impute and to predict from; by default all. The outcome must be among them.
    - `formula`: the analysis to come, such as "y ~ a * x + ns(age, 3)". Its derived terms and interactions then
      enter the models, `Surv()` as the event and the cumulative hazard, and `factor(x)` is imputed as a category.
    - `by`: a column, such as the exposure, in each of whose levels the others get their own models.
    - `cluster`: a column's name or values; the clusters become predictors, as a survey's design does.
    - `seed` gives the same sets on any number `n_jobs` of threads.

    >>> import covadjust as ca
    >>> sets = ca.impute(ca.load_nhefs(), m=5, seed=1, columns=["sbp", "qsmk", "age", "cholesterol"])
    >>> sets.tidy()["missing"].to_dict()
    {'sbp': 77, 'cholesterol': 16}
    >>> ca.glm("sbp ~ qsmk + age + cholesterol", sets).nobs
    1629
    """
    if isinstance(data, ImputedSets):
        raise InputError("data are already imputed. Pass the table with its gaps.")
    check_count("m", m, 2, MOST_SETS)
    check_count("iterations", iterations, 1, _MOST_ITERATIONS)
    seed, workers = fixed_seed(seed), Workers(n_jobs, "threads", progress)
    source = data if isinstance(data, Survey) else Table(data)
    plan = _make_plan(source, columns, formula, by, cluster)
    chains = workers.map(partial(run_chain, plan, int(iterations), seed), int(m), "imputation")

    frame, traces = plan.table.to_pandas(), np.array([chain.trace for chain in chains])
    cells, traces_by_name = {}, {}
    for j, target in enumerate(plan.targets):
        column = frame.iloc[:, plan.table.names.index(target.name)]
        picks = np.array([chain.donors[j] for chain in chains])
        cells[target.name] = Cells(target.missing, column.array, picks, target.method)
        traces_by_name[target.name] = traces[:, j]

    notes = [f"Imputed by chained equations on {len(plan.values)} columns: {iterations} iterations, seed {seed}."]
    notes += _model_notes(plan) if cells else ["No value was missing, so the sets are all the same.", *plan.notes]
    if drifting := _drifting(plan, traces):
        note = f"The imputed values of {listing(drifting)} were still drifting after {iterations} iterations."
        notes.append(warn(f"{note} Use more, and leave out columns that are computed from others."))
    return Imputed(source, int(m), cells, tuple(notes), traces_by_name, seed, frozenset(plan.values))
