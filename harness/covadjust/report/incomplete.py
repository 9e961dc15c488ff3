"""What a report shows of imputed sets, of weights for lost outcomes, and of a survey's design."""

from typing import Any

from covadjust.imputation.imputed import Imputed
from covadjust.imputation.pooled_effect import PooledEffect
from covadjust.report.analysis import Analysis
from covadjust.report.by_class import contents_of, effect_contents
from covadjust.report.contents import BALANCE, Contents
from covadjust.results.result import Summary

_POOLING = (
    "missing_information is the share of the information that the missing values cost. monte_carlo_error is how much "
    "the estimate would vary with the seed. Ratios are logarithms."
)


def _add_imputations(contents: Contents, sets: Imputed) -> None:
    contents.add_summary("imputation", sets.summary)
    if sets.cells:
        contents.add_figure("Observed and imputed values. They may differ, but must be plausible.", sets.plot_density)
    if sets.traces:
        contents.is_random = True
        contents.add_figure("The course of the imputations. The lines should mingle, with no drift.", sets.plot_trace)


@contents_of.register
def _pooled(result: PooledEffect, analysis: Analysis) -> Contents:
    contents = effect_contents(result, analysis)
    contents.add_summary(
        "pooling", lambda: Summary("The variance over the imputed sets", result.pooling(), (_POOLING,))
    )
    if result.imputed is not None:
        _add_imputations(contents, result.imputed)
    if not result.has_weights:
        return contents

    first: Any = result.first
    if analysis.described.terms:
        contents.add_balance(result.balance, analysis.labels, result.has_dose_response)
    contents.add_table("overlap", "Weights and scores by arm, in the first imputed set", lambda: first.overlap, BALANCE)
    if first.has_scores:
        contents.add_figure("Propensity scores by arm, in the first imputed set.", first.plot_overlap, BALANCE)
    return contents


def _survey_words(analysis: Analysis) -> list[str]:
    survey = analysis.described.survey
    if survey is None:
        return []
    words = "Every model, mean and percentage was weighted by the survey's weights, and errors followed its design"
    return [f"{words} (Korn and Graubard 1999).", survey.describe()]


def _imputation_words(analysis: Analysis) -> list[str]:
    sets = analysis.analysed
    if not isinstance(sets, Imputed):
        return []
    words = [f"The analysis was run in each of {sets.m} imputed sets, and pooled by Rubin's rules (Rubin 1987)."]
    if sets.traces:
        words.append(
            "Missing values were taken to be missing at random. Numbers were imputed by predictive mean matching, and "
            "categories from penalised logistic or multinomial models (van Buuren 2018)."
        )
    return [*words, *sets.notes]


def _loss_words(analysis: Analysis) -> list[str]:
    if not analysis.described.lost:
        return []
    words = f"{analysis.described.lost:,} of the rows used had no outcome, which was taken to be missing at random."
    ways = {method.name == "standardize" for method in analysis.methods}
    if True in ways:
        words += " Standardisation averaged over them too."
    if False in ways and analysis.options.get("missing") == "weight":
        words += (
            " The rows with an outcome were weighted by the inverse of their probability of having one, from a "
            "logistic regression on the exposure and the covariates (Hernán and Robins 2020)."
        )
    elif False in ways:
        words += " The other methods left them out."
    return [words]


def data_words(analysis: Analysis) -> str:
    """A paragraph of the methods, or nothing for a plain sample of complete rows."""
    return " ".join([*_imputation_words(analysis), *_loss_words(analysis), *_survey_words(analysis)])
