"""`characteristics`: who was analysed, by exposure."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats, Ints
from covadjust.diagnostics.characteristics import Characteristics
from covadjust.diagnostics.differences import standardised_differences
from covadjust.diagnostics.group_tests import chi_square, welch
from covadjust.diagnostics.survey_tests import rao_scott, survey_means_test
from covadjust.diagnostics.table_one import OVERALL
from covadjust.errors import InputError, check_choice, suggestion
from covadjust.formula.attributes import labels_of
from covadjust.formula.evaluator import evaluate
from covadjust.formula.grouped import MANY_LEVELS, Columns, GroupedMatrix
from covadjust.formula.levels import in_one_case, oriented
from covadjust.formula.syntax import names_in, number_text, parse, quote
from covadjust.formula.table import Table
from covadjust.formula.values import Factor, Logical, Matrix, Value, as_factor, is_missing, numbers, ranges, take
from covadjust.results.quantiles import quantiles
from covadjust.study.estimands import check_estimand, check_given_weights
from covadjust.study.sets import takes_sets
from covadjust.study.study import per_row
from covadjust.study.survey import takes_survey
from covadjust.study.terms import Covariates, as_expression, covariate_terms
from covadjust.survey_design import SurveyDesign

_MOST_GROUPS = 12
_STATISTICS = ["mean", "sd", "median", "q1", "q3", "count", "percent", "p"]
_AT_A_TIME = 50  # columns whose differences are found together


def _categories(value: Value) -> Factor | None:
    """A factor, a logical or two numbers, with the levels in use."""
    if not isinstance(value, Factor | Logical) and not ranges(numbers(value))[2]:
        return None
    factor = as_factor(value)
    return factor.recode(factor.used_levels())


def _groups(name: str, value: Value, table: Table) -> tuple[list[str], Ints]:
    if (factor := _categories(value)) is None:
        x = numbers(value)
        middle = table.shared("(median)", float(np.median(x)))
        if middle == x.max():
            return [f"{name} {sign} {number_text(middle)}" for sign in "<="], (x == middle).astype(np.int64)
        return [f"{name} {sign} {number_text(middle)}" for sign in "≤>"], (x > middle).astype(np.int64)
    factor = in_one_case(factor)
    factor = oriented(factor, name, "exposed") if factor.text else factor
    if len(factor.levels) > _MOST_GROUPS:
        raise InputError(f"'{name}' has {len(factor.levels)} levels, and a table takes {_MOST_GROUPS}. Merge some.")
    return [f"{name} = {level}" for level in factor.levels], factor.codes


def _shown_levels(factor: Factor) -> list[tuple[int, str]]:
    """Their codes and names. Of 0 and 1, or FALSE and TRUE, the second says it all."""
    first = int(factor.levels in (("0", "1"), ("FALSE", "TRUE")))
    return [(code, level or '""') for code, level in enumerate(factor.levels)][first:]


def _location_and_spread(x: Floats, weights: Floats | None) -> list[float]:
    """The mean, sd, median and quartiles; with weights, as R's `svymean`, `svyvar` and `svyquantile` give them."""
    n, shares = len(x), [0.5, 0.25, 0.75]
    if n < 2:
        return [x[0], np.nan, *x.repeat(3)] if n else [np.nan] * 5
    if weights is None:
        return [x.mean(), x.std(ddof=1), *quantiles(x, shares)]
    mean, order = np.average(x, weights=weights), np.argsort(x)
    variance = np.average((x - mean) ** 2, weights=weights) * n / (n - 1)
    reached = np.searchsorted(np.cumsum(weights[order]) / weights.sum(), np.subtract(shares, 1e-12))
    return [float(mean), np.sqrt(variance), *x[order[reached]]]


def _crossed(codes: Ints, groups: Ints, shape: tuple[int, int], weights: Floats | None) -> Floats:
    """Totals by level and group, with all rows as the first group."""
    totals = np.bincount(codes * shape[1] + groups, weights, shape[0] * shape[1]).reshape(shape)
    return np.column_stack([totals.sum(axis=1), totals]).astype(float)


def _describe(
    value: Value, labels: list[str], groups: Ints, survey: SurveyDesign | None
) -> dict[tuple[str, str], list[float]]:
    """The `_STATISTICS` by level and group, with all rows as the first group. A lost outcome's rows do not count."""
    if not (is_known := ~is_missing(value)).all():
        known = np.flatnonzero(is_known)
        value, groups, survey = take(value, known), groups[known], survey and survey.on_rows(known)
    count, labels, weights = len(labels), [OVERALL, *labels], None if survey is None else survey.weights
    can_test = np.bincount(groups, minlength=count).all()
    p = np.nan
    if (factor := _categories(value)) is None:
        x, members = numbers(value), [groups >= 0, *(groups == k for k in range(count))]
        if can_test:
            p = welch([x[own] for own in members[1:]]) if survey is None else survey_means_test(x, groups, survey)
        return {
            ("", label): [*_location_and_spread(x[own], None if weights is None else weights[own]), np.nan, np.nan, p]
            for label, own in zip(labels, members, strict=True)
        }
    counts, totals = (_crossed(factor.codes, groups, (len(factor.levels), count), own) for own in (None, weights))
    if can_test:
        p = chi_square(counts[:, 1:]) if survey is None else rao_scott(factor.codes, groups, survey)
    percent = 100 * totals / np.where(totals.any(axis=0), totals.sum(axis=0), np.nan)
    return {
        (level, label): [*[np.nan] * 5, counts[code, k], percent[code, k], p]
        for code, level in _shown_levels(factor)
        for k, label in enumerate(labels)
    }


def _as_columns(shown: Mapping[str, Value]) -> Iterator[tuple[list[tuple[str, str]], Columns]]:
    """Each number, and an indicator of each level that is shown: a few at a time, with their variables and levels."""
    columns: dict[tuple[str, str], Floats] = {}
    for name, value in shown.items():
        if (factor := _categories(value)) is None:
            columns[name, ""] = numbers(value)
        elif len(factor.levels) < MANY_LEVELS:
            columns |= {(name, level): (factor.codes == code) * 1.0 for code, level in _shown_levels(factor)}
        else:
            no_others, indicators = np.empty((len(factor.codes), 0)), np.ones(len(factor.levels), dtype=bool)
            keys = [(name, level) for _, level in _shown_levels(factor)]
            yield keys, GroupedMatrix(no_others, factor.codes + 1, indicators)
        if len(columns) >= _AT_A_TIME:
            yield list(columns), np.array(list(columns.values())).T
            columns = {}
    if columns:
        yield list(columns), np.array(list(columns.values())).T


def _differences(
    shown: Mapping[str, Value], arms: Ints, weightings: list[Floats], estimand: str
) -> dict[tuple[str, str], Floats]:
    """Those that `balance` gives under each of some weights, by variable and level."""
    differences: dict[tuple[str, str], Floats] = {}
    for keys, x in _as_columns(shown):
        differences.update(zip(keys, standardised_differences(x, arms, np.array(weightings), estimand).T, strict=True))
    return differences


def check_labels(labels: Any, table: Table) -> None:
    """Refuse labels that are no words for columns."""
    if not isinstance(labels, Mapping | None) or not all(isinstance(text, str) for text in (labels or {}).values()):
        raise InputError("labels must give words by column, as in labels={'age': 'Age, years'}.")
    for name in labels or {}:
        if name not in table and name not in labels_of(table.frame):
            raise InputError(f"labels names '{name}', which is not a column. {suggestion(name, table.names)}")


def _shown(values: dict[str, Value], reads: dict[str, list[str]], table: Table) -> dict[str, Value]:
    """A term that makes categories stands for itself. A spline or another transform stands for its columns."""
    shown: dict[str, Value] = {}
    for label, value in values.items():
        plain = [name for name in reads[label] if label in (quote(name), f"factor({quote(name)})")]
        if plain or isinstance(value, Factor | Logical):
            shown[plain[0] if plain else label] = value
        else:
            shown |= {name: table[name] for name in reads[label] if name not in shown}
    return shown


def _outcome_shown(outcome: str, value: Value, reads: list[str], table: Table) -> dict[str, Value]:
    """One of several columns, such as Surv(time, status), stands for those that it reads."""
    if isinstance(value, Matrix):
        return {name: table[name] for name in reads}
    return {outcome: in_one_case(value) if isinstance(value, Factor) else value}


class _Variables(NamedTuple):
    """What the roles and the covariates are in one table."""

    exposure: Value
    gaps: dict[str, Bools]  # by role and by term
    missing: dict[str, Bools]  # the same, but by column where that says as much
    outcome: dict[str, Value]  # as they are shown
    covariates: dict[str, Value]
    terms: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, exposure: str, covariates: Covariates, outcome: str | None) -> "_Variables":
        roles = {name: parse(as_expression(name, table, "The column")) for name in (exposure, outcome) if name}
        taken = {name for node in roles.values() for name in names_in(node)}
        parsed = covariate_terms(covariates, table, taken)
        nodes = {label: parsed.variables[label] for members in parsed.terms for label in members}
        states = {} if table.shared_states is None else table.shared_states
        own, terms = ({label: evaluate(node, table, states) for label, node in part.items()} for part in (roles, nodes))
        reads = {label: [name for name in names_in(node) if name in table] for label, node in (nodes | roles).items()}
        gaps = {label: is_missing(value) for label, value in (own | terms).items()}
        missing: dict[str, Bools] = {}
        for label, gap in gaps.items():  # a transform is named only if it loses rows that its columns do not
            columns = {name: is_missing(table[name]) for name in reads[label]}
            in_any_column = np.any([np.zeros_like(gap), *columns.values()], axis=0)
            missing |= columns if np.array_equal(gap, in_any_column) else {label: gap}
        return cls(
            exposure=own[exposure],
            gaps=gaps,
            missing=missing,
            outcome=_outcome_shown(outcome, own[outcome], reads[outcome], table) if outcome else {},
            covariates={name: value for name, value in _shown(terms, reads, table).items() if name != exposure},
            terms=tuple(map(":".join, parsed.terms)),
        )


@takes_sets
@takes_survey
def characteristics(
    data: Any,
    exposure: str,
    covariates: Covariates,
    outcome: str | None = None,
    also: Mapping[str, Any] | None = None,
    *,
    weights: Any = None,
    estimand: str = "ATE",
    labels: Mapping[str, str] | None = None,
    missing: str = "drop",
) -> Characteristics:
    """Describe the outcome and the covariates by exposure: the first table of a paper.

    The rows are those that an analysis would use: complete in all of these, and in any named values `also`.
    An exposure with many numbers is split at its median. R's tests are `t.test`, `oneway.test` and `chisq.test`.

    - `weights`, such as those of a result of `ipw`, add the standardised differences after weighting. They change no
      other cell. The `estimand` chooses the differences' scale, as in `balance`.
    - `labels` gives words for columns, beyond the variable labels that `read` found in the file.
    - `missing="weight"` keeps the rows that lack only the outcome.

    A `survey` gives weighted figures with design-based tests, and imputed sets give the mean of their tables.

    >>> import covadjust as ca
    >>> table = ca.characteristics(ca.load_nhefs(), "qsmk", ["ns(age, 3)"], "wt82_71").summary().table
    >>> table.loc["age"].tolist()
    ['43.7 (12.0)', '42.8 (11.8)', '46.2 (12.2)', '0', '0.282', '<0.001']
    """
    table = Table(data)
    check_labels(labels, table)
    estimand = check_estimand(estimand)
    check_choice("missing", missing, ("drop", "weight"))
    variables = _Variables.of(table, exposure, covariates, outcome)
    keeps_lost = missing == "weight" and outcome in variables.outcome  # an outcome of several columns is never lost
    gaps = {label: gap for label, gap in variables.gaps.items() if not (keeps_lost and label == outcome)}
    further = {name: is_missing(table.vector(values, name)) for name, values in (also or {}).items()}
    if weights is not None:
        weights = per_row(table, weights, "weights")
        if (np.isnan(weights) & ~np.any([*gaps.values(), *further.values()], axis=0)).any():
            further["a weight"] = np.isnan(weights)
    used = ~np.any([*gaps.values(), *further.values()], axis=0)
    if not (rows := np.flatnonzero(used)).size:
        raise InputError("No row is complete. Leave out or impute the columns with most missing values.")
    survey = None if table.survey is None else table.survey.on_rows(rows)
    names, groups = _groups(exposure, take(variables.exposure, rows), table)
    is_categorical = _categories(take(variables.exposure, rows)) is not None
    as_given = variables
    if table.before_imputation is not None:
        as_given = _Variables.of(table.before_imputation, exposure, variables.terms, outcome)

    covariates_shown, shown = variables.covariates, variables.outcome | variables.covariates
    complete = {name: take(value, rows) for name, value in shown.items()}
    for name, value in complete.items():
        if isinstance(value, np.ndarray) and np.isinf(value).any():
            raise InputError(f"'{name}' has infinite values. Mend them, or set them to missing.")
    lines = {
        (name, *key): line
        for name, value in complete.items()
        for key, line in _describe(value, names, groups, survey).items()
    }
    index = pd.MultiIndex.from_tuples(lines, names=["variable", "level", "group"])
    frame = pd.DataFrame(list(lines.values()), index, _STATISTICS, dtype=float)
    absent = {name: int(is_missing(value).sum()) for name, value in (as_given.outcome | as_given.covariates).items()}
    frame["missing"] = [absent[name] for name, *_ in lines]
    if is_categorical and len(names) > 1 and covariates_shown:
        weightings = {"smd": np.ones(len(rows)) if survey is None else survey.weights}
        if weights is not None:
            weightings["smd_weighted"] = check_given_weights(weights[rows], groups, len(names))
        of_covariates = {name: complete[name] for name in covariates_shown}
        differences = _differences(of_covariates, groups, list(weightings.values()), estimand)
        of_outcome = np.full(len(weightings), np.nan)
        frame[list(weightings)] = np.array([differences.get(key[:2], of_outcome) for key in lines])
    return Characteristics(
        table=frame,
        exposure=exposure,
        sizes=dict(zip(names, np.bincount(groups).tolist(), strict=True)),
        used=used,
        terms=variables.terms,
        is_categorical=is_categorical,
        missing=pd.Series(
            {name: gap.sum() for name, gap in (as_given.missing | further).items() if gap.any()}, dtype=int
        ),
        labels=labels_of(table.frame) | dict(labels or {}),
        estimand=estimand,
        survey=survey,
        lost=int(variables.gaps[outcome][rows].sum()) if outcome else 0,
    )
