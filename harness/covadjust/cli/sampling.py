"""The options that say how the rows were sampled, and what to do about missing values."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import covadjust as ca
from covadjust.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from covadjust.analysis.effect import Data

PANEL = "Incomplete and sampled data"
WAYS = ("drop", "weight", "impute")
DESIGN = ("survey_weights", "survey_strata", "survey_cluster", "survey_population")


def _option(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel=PANEL, show_default=False)


SurveyWeights = Annotated[str | None, _option("A survey's sampling weights.", "COLUMN")]
SurveyStrata = Annotated[str | None, _option("Its strata.", "COLUMN")]
SurveyCluster = Annotated[str | None, _option("Its first-stage clusters, which are nested in the strata.", "COLUMN")]
SurveyPopulation = Annotated[str | None, _option("The clusters in each stratum's finite population.", "COLUMN")]
Lonely = Annotated[str | None, _option("For a stratum of one cluster: adjust, average or certainty.", "RULE")]
Sets = Annotated[
    str | None, _option("The file holds imputed sets, which this numbers; mice's .imp is found.", "COLUMN")
]
Imputations = Annotated[int | None, _option("With --missing impute, the number of imputed sets: 20.", "COUNT")]
Seed = Annotated[int | None, _option("Makes the imputations repeatable.", "NUMBER")]
Subset = Annotated[
    str | None, _option("The rows where this is true, such as 'age >= 40'; in a survey, a domain.", "TEST")
]


def split_missing(items: list[str] | None) -> tuple[str | None, list[str]]:
    """The values of --missing as what to do about incomplete rows, and the further marks of a missing value."""
    ways = {item.lower() for item in items or [] if item.lower() in WAYS}
    if len(ways) > 1:
        raise InputError(f"--missing takes one of {', '.join(WAYS)}; got {' and '.join(sorted(ways))}.")
    marks = [item for item in items or [] if item.lower() not in WAYS]
    for mark in marks:
        if "=" not in mark:
            raise InputError(f"--missing takes {', '.join(WAYS)}, or marks as COLUMN=A,B; got '{mark}'.")
    return next(iter(ways), None), marks


def columns_used(given: Mapping[str, Any]) -> list[str | None]:
    """Those that the options above name."""
    return [given[name] for name in (*DESIGN, "sets")]


def as_data(frame: "pd.DataFrame", given: Mapping[str, Any]) -> "Data":
    """The file as imputed sets, as a survey, as both, or as it is. Stacked sets are never taken for more people."""
    from covadjust.study.sets import SET_COLUMNS

    data = frame
    if given["sets"] is not None or any(name in frame and frame[name].nunique() > 1 for name in SET_COLUMNS):
        data = ca.imputed_sets(frame, given["sets"])
    weights, strata, cluster, population = (given[name] for name in DESIGN)
    if weights or strata or cluster or population:
        return ca.survey(data, weights, strata, cluster, given["lonely"], population=population)
    if given["lonely"] is not None:
        raise InputError("--lonely applies to a survey. Name its strata with --survey-strata.")
    return data
