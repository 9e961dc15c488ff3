"""An analysis's methods in words, with their sources."""

from covadjust.report.analysis import Analysis

SOURCES = {
    "Austin and Stuart 2015": "Austin PC, Stuart EA (2015). Moving towards best practice when using inverse "
    "probability of treatment weighting (IPTW) using the propensity score to estimate causal treatment effects in "
    "observational studies. Statistics in Medicine 34: 3661-3679.",
    "Dunkler et al. 2014": "Dunkler D, Plischke M, Leffondré K, Heinze G (2014). Augmented backward elimination: a "
    "pragmatic and purposeful way to develop statistical models. PLoS ONE 9: e113677.",
    "Firth 1993": "Firth D (1993). Bias reduction of maximum likelihood estimates. Biometrika 80: 27-38.",
    "Hernán and Robins 2020": "Hernán MA, Robins JM (2020). Causal Inference: What If. Chapman & Hall/CRC.",
    "Lefebvre, Atherton and Talbot 2014": "Lefebvre G, Atherton J, Talbot D (2014). The effect of the prior "
    "distribution in the Bayesian Adjustment for Confounding algorithm. Computational Statistics & Data Analysis 70: "
    "227-240.",
    "Lefebvre et al. 2014": "Lefebvre G, et al. (2014). Extending the Bayesian Adjustment for Confounding algorithm to "
    "binary treatment covariates to estimate the effect of smoking on carotid intima-media thickness: the "
    "Multi-Ethnic Study of Atherosclerosis. Statistics in Medicine 33.",
    "Luijken et al. 2022": "Luijken K, Groenwold RHH, van Smeden M, Strohmaier S, Heinze G (2022; in print 2024). A "
    "comparison of full model specification and backward elimination of potential confounders when estimating "
    "marginal and conditional causal effects on binary outcomes from observational data. Biometrical Journal 66: "
    "2100237.",
    "Lunceford and Davidian 2004": "Lunceford JK, Davidian M (2004). Stratification and weighting via the propensity "
    "score in estimation of causal treatment effects: a comparative study. Statistics in Medicine 23: 2937-2960.",
    "McCandless et al. 2009": "McCandless LC, Gustafson P, Austin PC, Levy AR (2009). Covariate balance in a Bayesian "
    "propensity score analysis of beta blocker therapy in heart failure patients. Epidemiologic Perspectives & "
    "Innovations 6.",
    "Puhr et al. 2017": "Puhr R, Heinze G, Nold M, Lusa L, Geroldinger A (2017). Firth's logistic regression with rare "
    "events: accurate effect estimates and predictions? Statistics in Medicine 36: 2302-2317.",
    "Spertus and Normand 2017": "Spertus J, Normand S-L (2017). Bayesian causal inference in high dimensional data "
    "settings. Slides, AcademyHealth.",
    "van der Laan and Rubin 2006": "van der Laan MJ, Rubin D (2006). Targeted maximum likelihood learning. "
    "International Journal of Biostatistics 2(1).",
    "Wang et al. 2012": "Wang C, Parmigiani G, Dominici F (2012). Bayesian effect estimation accounting for adjustment "
    "uncertainty. Biometrics 68: 661-671.",
}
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
_DRAWN_SCORES = {
    "horseshoe": "logistic regression with the horseshoe prior",
    "student_t": "logistic regression with Student-t priors",
    "bart": "Bayesian additive regression trees",
}
_POPULATIONS = {
    "ATE": "all rows",
    "ATT": "the exposed",
    "ATC": "the unexposed",
    "OVERLAP": "the overlap population, in which rows count by how evenly they could have had either exposure",
}
_STANDARDIZED = (
    "The outcome was regressed on the exposure and the covariates by {model}. Its predictions, with the exposure set "
    "to each level in turn, were averaged over {population} and compared (Hernán and Robins 2020)."
)
_SELECTED = (
    " Covariates were then chosen by {direction}, with the exposure always kept, and the selection was repeated in "
    "each bootstrap replicate. The full model's estimate is the one to prefer (Luijken et al. 2022)."
)
_BAC = (
    "The effect was averaged over outcome models by Bayesian Adjustment for Confounding (BAC), which weights models by "
    "BIC and favours covariates that predict the exposure by the prior odds ω (Wang et al. 2012; Lefebvre et al. 2014)."
)
_WEIGHTS = "Propensity scores came from {scores}, and gave weights that make each arm stand for {population}."
_DRAWS = "Propensity scores were drawn from their posterior under {drawn} (Spertus and Normand 2017)."
_METHODS = {
    "standardize": _STANDARDIZED,
    "backward": _STANDARDIZED + _SELECTED,
    "forward": _STANDARDIZED + _SELECTED,
    "bac": _BAC,
    "omega": _BAC + " Values of ω were compared by the estimated mean squared error of their estimates (Lefebvre, "
    "Atherton and Talbot 2014).",
    "strategies": _BAC + " It was set beside crude, fully adjusted and model-averaged outcome models, and beside "
    "weighted and doubly robust estimators whose scores came from each of those.",
    "ipw": _WEIGHTS + " The arms' weighted means were compared (Lunceford and Davidian 2004; Hernán and Robins 2020).",
    "aipw": _WEIGHTS + " The predictions of a generalised linear model of the outcome were corrected by its weighted "
    "residuals, which is consistent if either model is right (Lunceford and Davidian 2004).",
    "tmle": _WEIGHTS + " The predictions of a generalised linear model of the outcome were updated with those weights "
    "by targeted maximum likelihood, which is consistent if either model is right (van der Laan and Rubin 2006).",
    "balance": _WEIGHTS,
    "scores": _DRAWS,
    "bayes-ipw": _DRAWS + " Weights from {which} made each arm stand for {population}, and each arm's mean outcome was "
    "drawn from its posterior given the weighted data.{departures}",
    "comparison": "The unadjusted, the inverse-probability-weighted (Lunceford and Davidian 2004) and the targeted "
    "maximum likelihood estimate (van der Laan and Rubin 2006) were set beside weighting by posterior draws of the "
    "propensity score under Student-t priors, the horseshoe prior and Bayesian additive regression trees (Spertus and "
    "Normand 2017). Weights made each arm stand for {population}.{departures}",
    "psa": "The outcome was regressed on the exposure and on {adjust} the propensity score, which came from logistic "
    "regression and was taken as known (McCandless et al. 2009).",
    "bpsa": "The outcome was regressed on the exposure and on a natural cubic spline in the propensity score, over the "
    "score's posterior, {feedback} (McCandless et al. 2009).",
}
_MEASURES = {
    "RD": "RD is the difference in risk, or in mean outcome",
    "RR": "RR is their ratio",
    "OR": "OR is the marginal odds ratio",
    "mRR": "mRR is the marginal ratio of risks or means",
    "mRD": "mRD is the marginal difference in means",
    "cOR": "cOR is the odds ratio conditional on the other terms of the outcome model",
    "cRR": "cRR is the ratio conditional on the covariates",
    "cRD": "cRD is the difference conditional on the covariates",
}
_ASSUMPTIONS = (
    "An estimate is causal only if the covariates include all confounders and nothing that the exposure affects, if "
    "each kind of row could have had each exposure, and if neither the models nor the loss of incomplete rows distort "
    "it. The data alone cannot show that (Hernán and Robins 2020)."
)


def _method(analysis: Analysis) -> str:
    options, model = analysis.options, analysis.options.get("model", "")
    departures = " Unlike in the source, each arm counted by its effective size." * (options.get("size") != "arm")
    departures += " A correction that is covadjust's own allowed for the imbalance left in the score." * options.get(
        "debias", True
    )
    centred = ", with the effect's draws centred as at the mean score" * options.get("debias", True)
    estimand = options.get("estimand", "ATE").upper().replace("ATO", "OVERLAP")
    augmented = "augmented backward elimination (Dunkler et al. 2014)" if "tau" in options else "backward elimination"
    return _METHODS[analysis.method].format(
        model=_MODELS.get(model, "").format(family=options.get("family")),
        population=_POPULATIONS[estimand],
        direction="forward selection" if analysis.method == "forward" else augmented,
        scores=_SCORES.get(source := options.get("propensity", "glm"), f"the column {source}"),
        drawn="a model that was fitted elsewhere" if "scores" in options else _DRAWN_SCORES.get(model or "horseshoe"),
        departures=departures,
        which="each draw" if options.get("integrate", True) else "the mean scores",
        adjust="quintiles of" if options.get("adjust") == "quintiles" else "a natural cubic spline in",
        feedback="in one joint model" if options.get("feedback") else "which the outcome did not inform" + centred,
    )


def in_words(analysis: Analysis) -> tuple[list[str], list[str]]:
    """Paragraphs, and the sources that they cite."""
    described, outcome = analysis.described, f", and the outcome {analysis.outcome}" * bool(analysis.outcome)
    paragraphs = [
        f"The exposure was {analysis.exposure}{outcome}. The covariates were {', '.join(described.terms) or 'none'}. "
        f"The analysis used the {described.used.sum():,} of {len(described.used):,} rows that had all of these.",
        _method(analysis),
    ]
    if analysis.outcome and analysis.method != "omega":
        rows = list(map(str, analysis.table("estimates").table.index))
        if key := [words for name, words in _MEASURES.items() if any(row.split(" ")[0] == name for row in rows)]:
            paragraphs[-1] += f" {'; '.join(key)}."
    if hasattr(analysis.balance, "spread"):
        paragraphs.append(
            "Balance was checked by each covariate's association with the exposure, and with the outcome among the "
            "unexposed, given the score (McCandless et al. 2009)."
        )
    elif analysis.balance is not None:
        paragraphs.append("The arms were compared by standardised mean differences (Austin and Stuart 2015).")
    paragraphs += [_ASSUMPTIONS] * (analysis.method not in ("balance", "scores"))
    return paragraphs, [source for key, source in SOURCES.items() if any(key in text for text in paragraphs)]
