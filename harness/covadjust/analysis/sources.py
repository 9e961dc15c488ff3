"""The papers that the descriptions of the methods cite, by the words that cite them."""

SOURCES = {
    "Antonelli et al. 2022": "Antonelli J, Papadogeorgou G, Dominici F (2022). Causal inference in high dimensions: a "
    "marriage between Bayesian modeling and good frequentist properties. Biometrics 78: 100-114.",
    "Austin and Stuart 2015": "Austin PC, Stuart EA (2015). Moving towards best practice when using inverse "
    "probability of treatment weighting (IPTW) using the propensity score to estimate causal treatment effects in "
    "observational studies. Statistics in Medicine 34: 3661-3679.",
    "Barnard and Rubin 1999": "Barnard J, Rubin DB (1999). Small-sample degrees of freedom with multiple imputation. "
    "Biometrika 86: 948-955.",
    "Chernozhukov et al. 2018": "Chernozhukov V, Chetverikov D, Demirer M, Duflo E, Hansen C, Newey W, Robins J "
    "(2018). Double/debiased machine learning for treatment and structural parameters. Econometrics Journal 21: "
    "C1-C68.",
    "Cox 1972": "Cox DR (1972). Regression models and life-tables. Journal of the Royal Statistical Society B 34: "
    "187-220.",
    "Dunkler et al. 2014": "Dunkler D, Plischke M, Leffondré K, Heinze G (2014). Augmented backward elimination: a "
    "pragmatic and purposeful way to develop statistical models. PLoS ONE 9: e113677.",
    "Firth 1993": "Firth D (1993). Bias reduction of maximum likelihood estimates. Biometrika 80: 27-38.",
    "Hainmueller 2012": "Hainmueller J (2012). Entropy balancing for causal effects: a multivariate reweighting method "
    "to produce balanced samples in observational studies. Political Analysis 20: 25-46.",
    "Heinze and Schemper 2001": "Heinze G, Schemper M (2001). A solution to the problem of monotone likelihood in Cox "
    "regression. Biometrics 57: 114-119.",
    "Hernán and Robins 2020": "Hernán MA, Robins JM (2020). Causal Inference: What If. Chapman & Hall/CRC.",
    "Korn and Graubard 1999": "Korn EL, Graubard BI (1999). Analysis of Health Surveys. Wiley.",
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
    "Ozenne et al. 2020": "Ozenne BMH, Scheike TH, Staerk L, Gerds TA (2020). On the estimation of average treatment "
    "effects with right-censored time to event outcome and competing risks. Biometrical Journal 62: 751-763.",
    "Puhr et al. 2017": "Puhr R, Heinze G, Nold M, Lusa L, Geroldinger A (2017). Firth's logistic regression with rare "
    "events: accurate effect estimates and predictions? Statistics in Medicine 36: 2302-2317.",
    "Rubin 1987": "Rubin DB (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.",
    "Robins and Finkelstein 2000": "Robins JM, Finkelstein DM (2000). Correcting for noncompliance and dependent "
    "censoring in an AIDS clinical trial with inverse probability of censoring weighted (IPCW) log-rank tests. "
    "Biometrics 56: 779-788.",
    "Spertus and Normand 2017": "Spertus J, Normand S-L (2017). Bayesian causal inference in high dimensional data "
    "settings. Slides, AcademyHealth.",
    "Stephens et al. 2023": "Stephens DA, Nobre WS, Moodie EEM, Schmidt AM (2023). Causal inference under "
    "mis-specification: adjustment based on the propensity score. Bayesian Analysis 18: 639-694.",
    "Stuart 2010": "Stuart EA (2010). Matching methods for causal inference: a review and a look forward. Statistical "
    "Science 25: 1-21.",
    "van Buuren 2018": "van Buuren S (2018). Flexible Imputation of Missing Data, 2nd edition. Chapman & Hall/CRC.",
    "van der Laan and Rubin 2006": "van der Laan MJ, Rubin D (2006). Targeted maximum likelihood learning. "
    "International Journal of Biostatistics 2(1).",
    "VanderWeele and Ding 2017": "VanderWeele TJ, Ding P (2017). Sensitivity analysis in observational research: "
    "introducing the E-value. Annals of Internal Medicine 167: 268-274.",
    "Wang et al. 2012": "Wang C, Parmigiani G, Dominici F (2012). Bayesian effect estimation accounting for adjustment "
    "uncertainty. Biometrics 68: 661-671.",
    "Zou and Donner 2008": "Zou GY, Donner A (2008). Construction of confidence limits about effect measures: a "
    "general approach. Statistics in Medicine 27: 1693-1702.",
}


def cited_in(paragraphs: list[str]) -> list[str]:
    """The full references of those that some text cites."""
    return [source for citation, source in SOURCES.items() if any(citation in text for text in paragraphs)]
