"""`covadjust fit`."""

import math
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import covadjust as ca
from covadjust.cli import fit_survival, options, reading, sampling
from covadjust.cli.options import Format, ModelName
from covadjust.cli.spelling import in_command_words
from covadjust.errors import InputError, check_choice, check_fraction

if TYPE_CHECKING:
    from covadjust.analysis.effect import Data


def _prepared(data: "Data", way: str | None, given: dict[str, Any]) -> "Data":
    """Any subset of the data, imputed if that was asked for. Only the model's own columns are imputed, and predict."""
    from covadjust.study.sets import ImputedSets
    from covadjust.study.survey import subset_of

    if way == "weight":
        raise InputError("--missing weight is for covadjust effect. A regression takes drop or impute.")
    if way != "impute" and given["imputations"] is not None:
        raise InputError("--imputations applies only with --missing impute.")
    if given["subset"] is not None:
        data = subset_of(data, given["subset"])
    if way != "impute" or isinstance(data, ImputedSets):
        return data
    from covadjust.imputation.for_effect import DEFAULT_SETS

    columns = [given[name] for name in ("weights", "offset") if given[name] is not None]
    count = DEFAULT_SETS if given["imputations"] is None else given["imputations"]
    return ca.impute(
        data, count, seed=given["seed"], columns=columns, formula=given["formula"], cluster=given["cluster"]
    )


def _fitted(model: ModelName, frame: "Data", given: dict[str, Any]) -> tuple["ca.Fit", "ca.Summary"]:
    """The result and its summary."""
    formula, weights, offset = given["formula"], given["weights"], given["offset"]
    family, link, robust, cluster = given["family"], given["link"], given["robust"], given["cluster"]
    glm_options = {"family": family or "gaussian", "link": link} if model == ModelName.glm else {}
    if model == ModelName.multinomial and (offset or family or link):
        raise InputError("--model multinomial takes no --offset, --family or --link. Leave them out.")
    offsets = {} if offset is None else {"offset": offset}
    result = getattr(ca, model)(formula, frame, weights=weights, **offsets, **glm_options)
    if robust or cluster:
        result = result.robust(robust, cluster)
    return result, result.summary(given["alpha"], given["interval"], given["exponentiate"])


def fit(
    data: reading.Data,
    formula: Annotated[str, Argument(help="An R formula in quotes, such as 'y ~ x + ns(age, 3)'.")],
    model: Annotated[
        ModelName | None, Option(case_sensitive=False, help="The method: by default glm, or cox for Surv(...).")
    ] = None,
    family: Annotated[
        str | None, Option(help="For glm: gaussian (the default), binomial, poisson, Gamma, quasi...")
    ] = None,
    link: Annotated[str | None, Option(help="For glm: the link, if not the family's default.")] = None,
    weights: Annotated[str | None, Option(help="A column of weights.")] = None,
    offset: Annotated[str | None, Option(help="A column to add to the linear predictor.")] = None,
    robust: Annotated[str | None, Option(help="For glm: sandwich errors, HC0 to HC3.")] = None,
    cluster: Annotated[
        str | None, Option(help="For glm and cox: a column of clusters, for cluster-robust errors.")
    ] = None,
    interval: Annotated[
        str | None, Option(help="profile or wald; by default wald for cox, and otherwise profile.")
    ] = None,
    alpha: Annotated[float, Option(help="Limits have level 1 - alpha.")] = 0.05,
    exponentiate: Annotated[bool, Option("--exponentiate", help="Show ratios, such as odds ratios.")] = False,
    cross_validate: Annotated[bool, Option("--cross-validate", help="Refit in R; exit with 1 if it differs.")] = False,
    ties: fit_survival.Ties = None,
    cause: fit_survival.Cause = None,
    times: fit_survival.Times = None,
    form: options.Output = Format.table,
    levels: reading.Levels = None,
    reference: reading.Reference = None,
    event: reading.Event = None,
    sep: reading.Separator = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    sheet: reading.Sheet = None,
    header: reading.Header = None,
    rows: reading.Rows = None,
    fill: reading.Fill = None,
    dates: reading.Dates = None,
    text: reading.Text = None,
    codes: reading.Codes = None,
    missing: Annotated[
        list[str] | None,
        Option(
            help="What to do with incomplete rows: drop (the default) or impute. Or further marks of a missing value, "
            "as COLUMN=A,B. Repeatable.",
            metavar="WAY",
            rich_help_panel=sampling.PANEL,
        ),
    ] = None,
    imputations: sampling.Imputations = None,
    seed: sampling.Seed = None,
    subset: sampling.Subset = None,
    survey_weights: sampling.SurveyWeights = None,
    survey_strata: sampling.SurveyStrata = None,
    survey_cluster: sampling.SurveyCluster = None,
    survey_population: sampling.SurveyPopulation = None,
    lonely: sampling.Lonely = None,
    sets: sampling.Sets = None,
) -> None:
    """Fit a regression to a data file."""
    given = dict(locals())
    check_fraction("--alpha", alpha)
    if interval is not None:
        check_choice("interval", interval, ["profile", "wald"])
    if robust is not None:
        check_choice("robust", robust, ["HC0", "HC1", "HC2", "HC3"])
    model, has_times = fit_survival.chosen_model(given)
    is_logistic = family in (None, "binomial") and link in (None, "logit")
    if not has_times and model != ModelName.glm and (not is_logistic or robust or cluster):
        raise InputError(f"--family, --link, --robust and --cluster are for --model glm; {model} is always logistic.")
    outcome = formula.partition("~")[0].strip().strip("`")
    way, marks = sampling.split_missing(missing)
    used = [formula, weights, offset, cluster, subset, *sampling.columns_used(given)]
    frame = reading.read_for(data, used, {"event": outcome}, given | {"missing": marks})
    frame = _prepared(sampling.as_data(frame, given), way, given)
    fitted = fit_survival.fitted if has_times else _fitted
    result, summary = fitted(model, frame, given)
    summary = replace(summary, notes=tuple(in_command_words(note, given) for note in summary.notes))
    loglik = getattr(result, "llf", math.nan)  # a pooled fit has none
    options.show(summary, form, model=model, formula=result.formula, nobs=result.nobs, loglik=loglik)
    if cross_validate:
        comparison = ca.cross_validate(result)
        print(f"\n{comparison}", file=sys.stdout if form == Format.table else sys.stderr)
        raise Exit(0 if comparison.ok else options.DIFFERS)
