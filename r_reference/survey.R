# Fits to a survey, by the survey package. Needs model.R and glm.R.

# `design` names the columns of any weights, strata and clusters, and may have a domain and a rule for lonely clusters.
# Its finite population is one of two columns that are made here.
design_of <- function(data, design) {
  one_sided <- function(name, default = NULL) if (is.null(name)) default else reformulate(name)
  options(survey.lonely.psu = if (is.null(design$lonely)) "fail" else design$lonely)
  if (!is.null(design$without)) data <- data[!eval(str2lang(design$without), data), ]
  data$population <- 4 + data$stratum %% 5
  data$fraction <- data$stratum / 12
  weights <- if (!is.null(design$weights)) data[[design$weights]] else if (is.null(design$population)) rep(1, nrow(data))
  drawn <- survey::svydesign(one_sided(design$cluster, ~1), strata = one_sided(design$strata), weights = weights,
                             fpc = one_sided(design$population), data = data, nest = TRUE)
  if (is.null(design$domain)) drawn else drawn[which(eval(str2lang(design$domain), data)), ]
}

converged_svyglm <- function(drawn, formula, family = "gaussian", link = NULL) {
  maker <- get(sub("^(binomial|poisson)", "quasi\\1", family), asNamespace("stats"))
  family <- if (is.null(link)) maker() else maker(link = link)
  restart(function(start) do.call(survey::svyglm, list(as.formula(formula), drawn, family = family, start = start)))
}

survey_glm <- function(data, design, formula, term = NULL, ...) {
  fit <- converged_svyglm(design_of(data, design), formula, ...)
  df <- survey::degf(fit$survey.design)
  limits <- confint(fit, ddf = df)
  result <- list(
    coef = coef(fit),
    vcov = vcov(fit),
    df = df,
    p = coef(summary(fit, df.resid = df))[, 4],
    lower = limits[, 1],
    upper = limits[, 2],
    package = list(p = coef(summary(fit))[, 4])
  )
  if (!is.null(term)) result$wald <- c(survey::regTermTest(fit, reformulate(term), df = Inf)$chisq)
  result
}

survey_cox <- function(data, design, formula, ties = "efron") {
  library(survival)
  control <- coxph.control(eps = 1e-13, toler.chol = 1e-15, iter.max = 100)
  fit <- do.call(survey::svycoxph, list(as.formula(formula), design_of(data, design), method = ties, control = control))
  list(coef = coef(fit), se = setNames(sqrt(diag(vcov(fit))), names(coef(fit))))
}
