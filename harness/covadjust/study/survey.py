"""`survey`: data with the design by which they were sampled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_choice, listing
from covadjust.formula.design import numeric_argument
from covadjust.formula.table import Table
from covadjust.formula.values import as_factor, strings, take
from covadjust.resampling.rao_wu import SurveyData
from covadjust.results.result import Result, Summary
from covadjust.study.sets import ImputedSets, data_argument
from covadjust.study.subsets import rows_where
from covadjust.survey_design import LONELY, SurveyDesign

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False, repr=False)
class Survey(Result, SurveyData):
    """The result of `survey`. Pass it as `data`."""

    table: Table  # the rows of positive weight in the domain
    design: SurveyDesign
    columns: tuple[str, ...]  # those that hold the design
    notes: tuple[str, ...] = ()
    stratum_labels: tuple[str, ...] = ()

    _refusal = (
        "A survey design cannot be used here. It is taken by glm, multinomial, cox, characteristics, balance, "
        "standardize, ipw, aipw, tmle, impute and bootstrap."
    )

    @property
    def data(self) -> pd.DataFrame:
        """A copy of the rows."""
        return self.table.to_pandas().copy()

    @property
    def weights(self) -> pd.Series:
        """Each row's sampling weight."""
        return pd.Series(self.design.weights, self.table.index, name="weight", copy=True)

    @property
    def degrees_of_freedom(self) -> int:
        """Clusters less strata, as R's `degf`."""
        return self.design.degrees_of_freedom

    def subset(self, condition: Any) -> "Survey":
        """A domain: the rows that meet a condition such as "age >= 20", or that are True in some values.

        Its errors count the clusters that it has no rows in. Filtering the data first would lose those.
        """
        rows, which = rows_where(self.table, condition)
        return replace(self.on_rows(rows), notes=(*self.notes, f"The domain is {which}."))

    def on_rows(self, rows: Ints) -> "Survey":
        """The domain of the rows at some positions."""
        return replace(self, table=self.table.on_rows(rows), design=self.design.on_rows(rows))

    def as_table(self) -> Table:
        """For a function that allows for a table's `survey`."""
        return self.table.with_survey(self.design, self.columns).with_notes(*self.notes)

    def reweighted(self, factors: Floats) -> "Survey":
        design = replace(self.design, weights=self.design.weights * factors, is_replicate=True)
        return replace(self, design=design).on_rows(np.flatnonzero(factors))

    def tidy(self) -> pd.DataFrame:
        """For each stratum: its `clusters`, its `rows` and the sum of their `weights`."""
        design = self.design
        strata, count = design.strata[design.clusters], len(design.stratum_sizes)
        columns = {
            "clusters": design.stratum_sizes,
            "rows": np.bincount(strata, minlength=count),
            "weights": np.bincount(strata, design.weights, count),
        }
        return pd.DataFrame(columns, pd.Index(self.stratum_labels or ["all"] * count, dtype=object, name="stratum"))

    def summary(self) -> Summary:
        """`tidy()` with the degrees of freedom."""
        return Summary("Survey", self.tidy(), (self.design.describe(), *self.notes))


def plain_table(data: Any) -> Table:
    """The columns of a table, of a survey, or of imputed sets before they were filled in."""
    return data.table if isinstance(data, Survey | ImputedSets) else Table(data)


def subset_of(data: Any, condition: Any) -> Table | Survey | ImputedSets:
    """The rows of a table, a survey or imputed sets that meet a condition."""
    if isinstance(data, Survey | ImputedSets):
        return data.subset(condition)
    table = Table(data)
    rows, which = rows_where(table, condition)
    return table.on_rows(rows).with_notes(f"The analysis is of {which}.")


def takes_survey(function: F) -> F:
    """Let a function take a `Survey` as its `data`. It gets a `Table`, and must allow for that table's `survey`."""
    argument = data_argument(function)

    @wraps(function)
    def on_table(*args: Any, **options: Any) -> Any:
        data = argument.get(args, options)
        if isinstance(data, Survey):
            args, options = argument.replaced(args, options, data.as_table())
        return function(*args, **options)

    vars(on_table)["takes_survey"] = True
    return cast(F, on_table)


def _weights(table: Table, given: Any) -> Floats:
    if given is None:
        return np.ones(table.size)
    weights = numeric_argument(table.vector(given, "weights"), "weights", given)
    name = f"The weight '{given}'" if isinstance(given, str) else "The weight"
    if unknown := np.count_nonzero(np.isnan(weights)):
        raise InputError(f"{name} is missing in {unknown:,} rows. If they were not sampled, set it to 0 there.")
    if weights.min() < 0 or not 0 < weights.sum() < np.inf:
        raise InputError(f"{name} must be finite and not negative, and positive in some rows. Mend it.")
    return weights


def _fractions(table: Table, population: Any, row_strata: Ints, sizes: Ints) -> Floats:
    """Of each stratum's clusters that were drawn. As in R, values that are all at most 1 are the fractions."""
    values = numeric_argument(table.vector(population, "population"), "population", population)
    by_stratum = np.zeros(len(sizes))
    by_stratum[row_strata] = values
    if not (np.array_equal(by_stratum[row_strata], values) and values.min() > 0):
        raise InputError("population must be positive, and the same in all rows of a stratum. Check it, and strata.")
    if values.max() <= 1:
        return by_stratum
    if np.any(by_stratum < sizes):
        raise InputError("population is under the number of clusters drawn in some stratum. Give its clusters in all.")
    return sizes / by_stratum


def _stratum_labels(table: Table, strata: Any, row_strata: Ints) -> tuple[str, ...]:
    if strata is None:
        return ()
    values = table.identifiers(strata) if isinstance(strata, str) else table.vector(strata, "strata")
    return tuple(map(str, strings(take(as_factor(values), np.unique(row_strata, return_index=True)[1]))))


def _refuse_lonely(names: list[str], unit: str) -> None:
    raise InputError(
        f"Only one {unit} is in the stratum {listing(names)}, so its variance is unknown. If you "
        "filtered the data, pass them all and use subset. Otherwise merge it with a like stratum, or choose "
        "lonely='adjust' (compare it with the overall mean, which is cautious), lonely='average' (give it the others' "
        "average variance) or lonely='certainty' (it was sure to be sampled, and adds none)."
    )


def survey(
    data: Any,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    lonely: str | None = None,
    *,
    population: Any = None,
) -> Survey:
    """Data with their sampling design, to pass as `data` to a fit, a table or an estimator.

    `weights`, `strata` and `cluster` are each a column's name or one value per row. Clusters are the first-stage
    units. They are nested in strata, so their numbers may start again in each. Errors are linearised, with limits on
    the design's degrees of freedom. `lonely` is the rule for a stratum of one cluster: "adjust", "average" or
    "certainty". For a subgroup use the result's `subset`. Imputed sets give imputed sets with the design.

    `population`, R's `fpc`, is the number of clusters in the row's stratum in the population, or the fraction of them
    that was drawn. It corrects the errors of fits and tests for a finite population, and gives any missing `weights`.

    R's equivalent is `survey::svydesign(nest = TRUE)`. Binder (1983); Korn and Graubard (1999).

    >>> import covadjust as ca
    >>> data = ca.load_nhefs()
    >>> design = ca.survey(data, weights=1 + data["sex"], strata="education", cluster=data["seqn"] % 4)
    >>> ca.glm("wt82_71 ~ qsmk + age", design.subset("age >= 40")).df_resid
    15
    """
    if isinstance(data, ImputedSets):
        declare = partial(survey, weights=weights, strata=strata, cluster=cluster, lonely=lonely, population=population)
        return cast(Survey, data.with_design(declare))
    if isinstance(data, Survey):
        raise InputError("data already has a survey design. For another, pass the table itself.")
    if lonely is not None:
        check_choice("lonely", lonely, LONELY)
    table = Table(data)
    if table.size == 0:
        raise InputError("data has no rows.")
    everyone = np.arange(table.size)
    row_weights = _weights(table, weights)
    row_strata = table.groups(strata, "strata", everyone)
    row_strata = np.zeros_like(everyone) if row_strata is None else np.unique(row_strata, return_inverse=True)[1]
    labels = table.groups(cluster, "cluster", everyone)
    nested = everyone if labels is None else row_strata * (labels.max() + 1) + labels
    _, first_rows, clusters = np.unique(nested, return_index=True, return_inverse=True)
    design = SurveyDesign(row_weights, clusters, row_strata[first_rows], cluster is not None, lonely)

    if population is not None:
        fractions = _fractions(table, population, row_strata, design.stratum_sizes)
        row_weights = 1 / fractions[row_strata] if weights is None else row_weights
        design = replace(design, weights=row_weights, fractions=fractions)

    names, is_lonely = _stratum_labels(table, strata, row_strata), design.is_lonely
    if design.stratum_sizes.max() == 1:
        raise InputError(
            f"No stratum has more than one {design.unit}, so there is no variance. Check strata and cluster."
        )
    if lonely is None and is_lonely.any():
        _refuse_lonely([names[stratum] for stratum in np.flatnonzero(is_lonely)], design.unit)
    columns = tuple(given for given in (weights, strata, cluster, population) if isinstance(given, str))
    sample = Survey(table, design, columns, (), names)
    if unsampled := np.count_nonzero(row_weights == 0):
        note = f"{unsampled:,} rows of weight zero are left out."
        return replace(sample.on_rows(np.flatnonzero(row_weights)), notes=(note,))
    return sample
