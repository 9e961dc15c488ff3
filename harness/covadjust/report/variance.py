"""How an effect's errors and limits were found, in the words of a methods section."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any

from covadjust.averaging.bac import BacGrid
from covadjust.averaging.omega import OmegaChoice
from covadjust.effects.bac_strategies import BacStrategies
from covadjust.effects.selection_result import SelectionBootstrap
from covadjust.inference.comparison import EffectComparison
from covadjust.inference.effect import Effect
from covadjust.inference.jackknife import Jackknife
from covadjust.inference.joined import Joined
from covadjust.inference.pooled import Pooled
from covadjust.inference.uncertainty import PosteriorDraws, Replicates, Uncertainty, Wald
from covadjust.rounding import confidence_level

Display = Mapping[str, Any]  # `alpha`, and any `method` of bootstrap interval


def _level(display: Display) -> str:
    return confidence_level(display["alpha"])


@singledispatch
def variance_words(uncertainty: Uncertainty, display: Display) -> str:
    """A kind that is not registered here is described by its own notes."""
    return " ".join(uncertainty.notes(display["alpha"], display.get("method")))


@variance_words.register
def _jackknife(uncertainty: Jackknife, display: Display) -> str:
    errors = f"Standard errors came from {uncertainty.source}, in its one-step form."
    if uncertainty.of_means.survey is not None:
        errors = f"Standard errors came from {uncertainty.source}, with each row left out of its own fit."
    if uncertainty.of_means.family is None:
        return (
            f"{errors} The {_level(display)} confidence limits were Student's, with degrees of freedom from the arms' "
            "effective sizes and an allowance for skewness."
        )
    return (
        f"{errors} The {_level(display)} confidence limits were recovered from each arm's score limits "
        "(Zou and Donner 2008)."
    )


@variance_words.register
def _joined(uncertainty: Joined, display: Display) -> str:
    words = variance_words(uncertainty.parts[0].source, display)
    has_student = "HR" in uncertainty.contrasts.others and isinstance(uncertainty.parts[0].source, Jackknife)
    return f"{words} Those of the hazard ratio were Student's." if has_student else words


@variance_words.register
def _wald(uncertainty: Wald, display: Display) -> str:
    ratios = ", with ratios on the log scale" if uncertainty.contrasts.is_ratio.any() else ""
    kind = "those of the normal distribution" if uncertainty.df is None else "Student's"
    return (
        f"Standard errors came from {uncertainty.source}. The {_level(display)} confidence limits were {kind}{ratios}."
    )


@variance_words.register
def _pooled(uncertainty: Pooled, display: Display) -> str:
    return (
        f"Within each imputed set, standard errors came from {uncertainty.source}. The {_level(display)} confidence "
        "limits were Student's, as lopsided as the sets' own, with small-sample degrees of freedom "
        "(Barnard and Rubin 1999)."
    )


@variance_words.register
def _replicates(uncertainty: Replicates, display: Display) -> str:
    runs = " ".join(uncertainty.bootstrap.notes())
    if uncertainty.substitute is not None and "method" not in display:
        why = f"A bootstrap was run, but its limits were not used, since {uncertainty.reason}."
        return f"{why} {variance_words(uncertainty.substitute, display)}"
    kind = display.get("method", "percentile")
    return f"The {_level(display)} confidence limits came from a {kind} bootstrap of the whole estimator. {runs}"


@variance_words.register
def _posterior(uncertainty: PosteriorDraws, display: Display) -> str:
    return (
        f"Estimates are posterior means of {len(uncertainty.draws):,} draws, with ratios averaged as logarithms, and "
        f"limits are central {_level(display)} credible limits."
    )


@singledispatch
def result_variance_words(result: Any, display: Display) -> str:
    """Of a method's whole result. One that estimates no effect has none."""
    return ""


@result_variance_words.register
def _effect(result: Effect, display: Display) -> str:
    return variance_words(result.uncertainty, display)


@result_variance_words.register
def _comparison(result: EffectComparison, display: Display) -> str:
    return " ".join(dict.fromkeys(_effect(effect, display) for effect in result.results.values()))


@result_variance_words.register
def _bac_grid(result: BacGrid, display: Display) -> str:
    return variance_words(result._uncertainties[0], display)


@result_variance_words.register
def _omega(result: OmegaChoice, display: Display) -> str:
    return f"{_bac_grid(result.grid, display)} They ignore the choice of ω."


@result_variance_words.register
def _strategies(result: BacStrategies, display: Display) -> str:
    words = "The outcome models' errors were those of BAC."
    if result.bootstrap is None:
        return words
    others = "The other estimators' came from a bootstrap, or with few events from the jackknife."
    return " ".join([words, others, *result.bootstrap.notes()])


@result_variance_words.register
def _selection(result: SelectionBootstrap, display: Display) -> str:
    kinds = "; ".join(f"{row}: {kind}" for row, kind in result.tidy(**display)["interval"].items())
    return " ".join(
        [f"The {_level(display)} confidence limits were of these kinds ({kinds}).", *result.bootstrap.notes()]
    )
