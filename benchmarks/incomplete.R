# The R peers of imputation, survey fits and multinomial regression. Needs peers.R.

mice_set <- function(data) function() {
  mice::mice(data, m = 1, maxit = 10, printFlag = FALSE)
  NULL
}

mice_pooled <- function(data, formula, m) {
  sets <- mice::as.mids(data)
  function() {
    fits <- lapply(seq_len(m), function(k) glm(as.formula(formula), binomial(), mice::complete(sets, k)))
    summary(mice::pool(fits))$std.error[2]
  }
}

mice_pool <- function(data, formula) {
  fits <- lapply(mice::complete(mice::as.mids(data), "all"), lm, formula = as.formula(formula))
  function() summary(mice::pool(fits))$std.error[2]
}

mice_sets <- function(data) function() mice::as.mids(data)$m

survey_design <- function(data) function() {
  survey::degf(survey::svydesign(~psu, strata = ~stratum, weights = ~w, data = data, nest = TRUE))
}

survey_fit <- function(data, formula, family) {
  library(survival)
  design <- survey::svydesign(~psu, strata = ~stratum, weights = ~weight, data = data, nest = TRUE)
  fitter <- if (family == "cox") survey::svycoxph else survey::svyglm
  arguments <- c(list(as.formula(formula), design), if (family != "cox") list(family = get(family)()))
  function() sqrt(vcov(do.call(fitter, arguments))["a", "a"])
}

multinomial_fit <- function(data, formula) function() {
  fit <- nnet::multinom(as.formula(formula), data, trace = FALSE, maxit = 1000, Hess = TRUE)
  sqrt(vcov(fit)[2, 2])
}
