"""Each method in the words of a paper's methods section, from the options that were given and its result."""

from collections.abc import Mapping
from typing import Any

from covadjust.errors import listed

Options = Mapping[str, Any]

_MODELS = {
    "glm": "a generalised linear model of the {family} family, fitted by maximum likelihood",
    "firth": "Firth's logistic regression (Firth 1993)",
    "flic": "Firth's logistic regression with a corrected intercept (Firth 1993; Puhr et al. 2017)",
    "flac": "Firth's logistic regression with an added covariate (Firth 1993; Puhr et al. 2017)",
}
_SCORES = {
    "glm": "logistic regression on the covariates",
    "firth": "Firth's logistic regression on the covariates (Firth 1993)",
    "bac": "logistic regressions averaged over the covariate sets that BAC finds (Lefebvre et al. 2014)",
}
_LEARNERS = {"forest": "a random forest", "boosting": "gradient-boosted trees"}
_DRAWN_SCORES = {
    "horseshoe": "logistic regression with the horseshoe prior",
    "student_t": "logistic regression with Student-t priors",
    "bart": "Bayesian additive regression trees",
}
_POPULATIONS = {
    "ATE": "the whole population",
    "ATT": "the exposed",
    "ATC": "the unexposed",
    "OVERLAP": "the overlap population, in which rows count by how evenly they could have had either exposure",
}
_BAC = (
    "The effect was averaged over outcome models by Bayesian Adjustment for Confounding (BAC), which weights models by "
    "BIC and favours covariates that predict the exposure by the prior odds ω (Wang et al. 2012; Lefebvre et al. 2014)."
)


def _population(options: Options) -> str:
    estimand = options.get("estimand", "ATE").upper()
    return _POPULATIONS["OVERLAP" if estimand == "ATO" else estimand]


def _standardized(options: Options, model: str, family: str, terms: str = "the exposure and the covariates") -> str:
    return (
        f"The outcome was regressed on {terms} by {_MODELS[model].format(family=family)}. Its "
        f"predictions, with the exposure set to each level in turn, were averaged over {_population(options)} and "
        "compared (Hernán and Robins 2020)."
    )


def _timing(result: Any) -> str:
    """What is compared, for a time to an event."""
    words = f"Risks were compared at time {result.horizon:g}, and so was the mean time"
    if result.cause is None:
        return f"{words} without the event up to then."
    return f"{words} lost to '{result.cause}' up to then. Other events were treated as competing, and not as censoring."


def standardize(options: Options, result: Any) -> str:
    if hasattr(result, "horizon"):
        model = "Cox's model (Cox 1972)"
        if result.model != "cox":
            model = "Cox's model with Firth's penalty (Heinze and Schemper 2001)"
        effect = "one hazard ratio for the exposure" if result.constant_effect else "an effect that may vary"
        return (
            f"The hazard was regressed on the exposure and the covariates by {model}, with {effect}. The predicted "
            f"curves, with the exposure set to each level in turn, were averaged over {_population(options)} "
            f"(Ozenne et al. 2020). {_timing(result)} {result.censoring}"
        )
    terms = "the exposure, the covariates and interactions between them"
    if result.constant_effect:
        terms = "the exposure and the covariates, with a constant effect assumed,"
    return _standardized(options, result.model, result.family, terms)


def selection(options: Options, result: Any) -> str:
    fit = result.selection.full
    how = "forward selection" if result.selection.procedure.forward else "backward elimination"
    if "tau" in options:
        how = "augmented backward elimination (Dunkler et al. 2014)"
    first = "The hazard was regressed on the exposure and the covariates by Cox's model (Cox 1972)."
    if fit.family.name != "cox":
        first = _standardized(options, fit.model, fit.family.name)
    return (
        f"{first} Covariates were then chosen by {how}, with the exposure "
        "always kept, and the selection was repeated in each bootstrap replicate. The full model's estimate is the one "
        "to prefer (Luijken et al. 2022)."
    )


def bac(options: Options, result: Any) -> str:
    return _BAC


def omega(options: Options, result: Any) -> str:
    return (
        f"{_BAC} Values of ω were compared by the estimated mean squared error of their estimates (Lefebvre, Atherton "
        "and Talbot 2014)."
    )


def strategies(options: Options, result: Any) -> str:
    return (
        f"{_BAC} It was set beside crude, fully adjusted and model-averaged outcome models, and beside weighted and "
        "doubly robust estimators whose scores came from each of those."
    )


def _learner(given: Any) -> str:
    return _LEARNERS[given] if isinstance(given, str) else f"the learner {type(given).__name__}"


def _is_learner(given: Any) -> bool:
    return given in _LEARNERS if isinstance(given, str) else hasattr(given, "fit")


def _scores(options: Options, levels: int = 2) -> str:
    source = options.get("propensity", "glm")
    if _is_learner(source):
        return f"{_learner(source)}, and were kept away from 0 and 1"
    if levels > 2:
        return "multinomial logistic regression on the covariates"
    return _SCORES.get(source, f"the column {source}") if isinstance(source, str) else "values that were given"


def _weights(options: Options, levels: int) -> str:
    """A dose has no levels."""
    source, population = options.get("propensity"), _population(options)
    if isinstance(source, str) and source == "entropy":
        goal = f"gave each arm the covariates' means in {population}"
        if not levels:
            goal = "left the dose uncorrelated with every covariate"
        return f"Weights came from entropy balancing (Hainmueller 2012), and {goal}."
    if not levels:
        return (
            "Each row was weighted by the normal density of its dose in all rows, over that given its covariates in a "
            "linear regression (Hernán and Robins 2020)."
        )
    return (
        f"Propensity scores came from {_scores(options, levels)}. Their weights make each arm stand for {population}."
    )


def weights(options: Options, result: Any) -> str:
    if "weights" in options:
        return "The weights were given."
    return _weights(options, result.levels)


def ipw(options: Options, result: Any) -> str:
    levels = _levels(result)
    if hasattr(result, "horizon"):
        return (
            f"{_weights(options, levels)} Each arm's curve was estimated with those weights, and with the inverse "
            "probability of remaining uncensored (Robins and Finkelstein 2000). The hazard ratio is that of a Cox "
            f"model of the exposure alone under the same weights (Cox 1972). {_timing(result)} {result.censoring}"
        )
    if not levels:
        return (
            f"{_weights(options, levels)} The outcome was regressed on the dose with those weights, and the model's "
            "means at the doses were compared; Details gives its form."
        )
    return (
        f"{_weights(options, levels)} The arms' weighted means were compared (Lunceford and Davidian 2004; Hernán and "
        "Robins 2020)."
    )


def _levels(result: Any) -> int:
    """How many the exposure has."""
    return 0 if result.has_dose_response else len(result.contrasts.levels)


def _outcome_model(options: Options) -> str:
    model = options.get("outcome_model", "glm")
    return _learner(model) if _is_learner(model) else "a generalised linear model"


def _cross_fitting(options: Options) -> str:
    if not any(_is_learner(options.get(name)) for name in ("propensity", "outcome_model")):
        return ""
    folds = options.get("folds", 5)
    how_many = f"{folds} folds" if isinstance(folds, int) else "folds that were given"
    return f" Each learner was cross-fitted in {how_many} (Chernozhukov et al. 2018)."


def aipw(options: Options, result: Any) -> str:
    if hasattr(result, "horizon"):
        return (
            f"{_weights(options, _levels(result))} The curves that a Cox model predicted (Cox 1972) were corrected by "
            "their weighted residuals, which is consistent if that model is right, or if the models of exposure and "
            f"censoring are (Ozenne et al. 2020).{_cross_fitting(options)} {_timing(result)} {result.censoring}"
        )
    return (
        f"{_weights(options, _levels(result))} The outcome's predictions, by {_outcome_model(options)}, were corrected "
        "by their weighted residuals, which is consistent if either model is right (Lunceford and Davidian 2004)."
        f"{_cross_fitting(options)}"
    )


def tmle(options: Options, result: Any) -> str:
    return (
        f"{_weights(options, _levels(result))} The outcome's predictions, by {_outcome_model(options)}, were updated "
        "with those weights by targeted maximum likelihood, which is consistent if either model is right (van der "
        f"Laan and Rubin 2006).{_cross_fitting(options)}"
    )


def match(options: Options, result: Any) -> str:
    ratio = options.get("ratio", 1)
    controls = "the unexposed row with the nearest score"
    if ratio > 1:
        controls = f"the {ratio} unexposed rows with the nearest scores"
    how = "with replacement" if options.get("replace") else "without replacement and from the highest score down"
    if "caliper" in options:
        how += f", within {options['caliper']:g} standard deviations of the score"
    if "exact" in options:
        how += f", and exactly on {', '.join(map(str, listed(options['exact'])))}"
    bias = "The limits were widened for the bias that unequal scores leave"
    if options.get("correct_bias"):
        bias = "The bias that unequal scores leave was taken off"
    correction = "" if options.get("variance") == "plain" else f" {bias}, as a regression on the score estimated it."
    if hasattr(result, "horizon"):
        correction = f" {_timing(result)} {result.censoring}"
    return (
        f"Propensity scores came from {_scores(options)}. Each exposed row was matched to {controls}, {how} (Stuart "
        f"2010). The effect is that in the matched exposed.{correction}"
    )


def score_draws(options: Options, result: Any) -> str:
    model = _DRAWN_SCORES[options.get("model", "horseshoe")]
    if "scores" in options:
        model = "a model that was fitted elsewhere"
    return f"Propensity scores were drawn from their posterior under {model} (Spertus and Normand 2017)."


def _second_step(options: Options) -> str:
    """Of Bayesian weighting."""
    if options.get("debias", True):
        return (
            "The weights corrected the predictions of an outcome regression under the horseshoe prior. The variance of "
            "this doubly robust estimate was that over the posterior plus that over samples (Antonelli et al. 2022)."
        )
    words = "Each arm's mean outcome was drawn from its posterior given the weighted data."
    if options.get("size") != "arm":
        words += " Unlike in the source, each arm counted by its effective size."
    return words


def bayes_ipw(options: Options, result: Any) -> str:
    which = "each draw" if options.get("integrate", True) else "the mean scores"
    return (
        f"{score_draws(options, result)} Weights from {which} made each arm stand for {_population(options)}. "
        f"{_second_step(options)}"
    )


def bayes_comparison(options: Options, result: Any) -> str:
    return (
        "The unadjusted, the inverse-probability-weighted (Lunceford and Davidian 2004) and the targeted maximum "
        "likelihood estimate (van der Laan and Rubin 2006) were set beside weighting by posterior draws of the "
        "propensity score under Student-t priors, the horseshoe prior and Bayesian additive regression trees (Spertus "
        f"and Normand 2017). Weights made each arm stand for {_population(options)}. {_second_step(options)}"
    )


def psa(options: Options, result: Any) -> str:
    terms = "quintiles of" if options.get("adjust") == "quintiles" else "a natural cubic spline in"
    effect = "The effect could vary with the score." if result.by_arm else "A constant effect was assumed."
    return (
        f"The outcome was regressed on the exposure and on {terms} the propensity score, which came from logistic "
        f"regression (McCandless et al. 2009). {effect}"
    )


def bpsa(options: Options, result: Any) -> str:
    if result.is_bootstrap:
        return (
            "The outcome was regressed on the exposure and on a natural cubic spline in the propensity score "
            "(McCandless et al. 2009). Each posterior draw refitted both models with one set of Dirichlet weights, by "
            "the linked Bayesian bootstrap (Stephens et al. 2023)."
        )
    how = "in one joint model" if options.get("feedback") else "which the outcome did not inform"
    return (
        "The outcome was regressed on the exposure and on a natural cubic spline in the propensity score, over the "
        f"score's posterior, {how} (McCandless et al. 2009)."
    )
