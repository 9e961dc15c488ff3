# Weights, their effects and their balance, by WeightIt and cobalt. Needs model.R, glm.R and weighting.R.
# WeightIt solves entropy balancing to 1e-8 only if rootSolve is installed.

# WeightIt names the population of a multi-category effect by its focal level.
package_weights <- function(data, exposure, covariates, propensity, estimand, focal = NULL) {
  formula <- reformulate(covariates, exposure)
  if (estimand == "overlap") estimand <- "ATO"
  if (propensity == "entropy") {
    return(WeightIt::weightit(formula, data, "ebal", estimand, focal = focal, reltol = 1e-16, maxit = 1e5))
  }
  if (length(unique(data[[exposure]])) > 2) return(WeightIt::weightit(formula, data, "glm", estimand, focal = focal))
  WeightIt::weightit(formula, data, "glm", estimand, control = list(epsilon = 1e-14))
}

within_arms <- function(weights, arms) as.vector(weights / ave(weights, arms))

weightit_means <- function(data, outcome, exposure, covariates, propensity = "glm", estimand = "ATE", focal = NULL) {
  data <- droplevels(complete_rows(data, outcome, exposure, covariates))
  found <- package_weights(data, exposure, covariates, propensity, estimand, focal)
  data$arm <- factor(data[[exposure]])
  fit <- WeightIt::lm_weightit(reformulate("arm", outcome), data, weightit = found)
  list(
    weights = within_arms(found$weights, data$arm),
    RD = unname(coef(fit)[-1]),
    se = unname(sqrt(diag(vcov(fit)))[-1])
  )
}

# A row's influence is the estimate's derivative in its sampling weight, with the balancing done again.
entropy_error <- function(data, outcome, exposure, covariates, estimand) {
  data <- droplevels(complete_rows(data, outcome, exposure, covariates))
  difference <- function(row, step) {
    counts <- 1 + step * (seq_len(nrow(data)) == row)
    found <- WeightIt::weightit(reformulate(covariates, exposure), data, "ebal", estimand, s.weights = counts,
                                reltol = 1e-16)
    coef(lm(data[[outcome]] ~ data[[exposure]], weights = counts * found$weights))[[2]]
  }
  influence <- sapply(seq_len(nrow(data)), function(row) (difference(row, 1e-3) - difference(row, -1e-3)) / 2e-3)
  shown <- weightit_means(data, outcome, exposure, covariates, "entropy", estimand)$se
  list(shown = list(se = shown), right = list(se = sqrt(sum(influence^2))))
}

# The weights again, from nnet's scores, with survey's errors.
multinom_ipw <- function(data, outcome, exposure, covariates) {
  data <- droplevels(complete_rows(data, outcome, exposure, covariates))
  data$arm <- factor(data[[exposure]])
  model <- nnet::multinom(reformulate(covariates, "arm"), data, reltol = 0, abstol = 0, maxit = 5000, trace = FALSE)
  w <- 1 / fitted(model)[cbind(seq_len(nrow(data)), as.integer(data$arm))]
  fit <- survey::svyglm(reformulate("arm", outcome), survey::svydesign(~1, weights = w, data = data))
  list(RD = unname(coef(fit)[-1]), se = unname(sqrt(diag(vcov(fit)))[-1]))
}

weightit_curve <- function(data, outcome, exposure, covariates, values, dose_df, propensity = "glm",
                           family = "gaussian") {
  data <- complete_rows(data, outcome, exposure, covariates)
  found <- package_weights(data, exposure, covariates, propensity, "ATE")
  basis <- splines::ns(data[[exposure]], dose_df)
  columns <- paste0("basis", seq_len(dose_df))
  data[columns] <- as.data.frame(unclass(basis))
  fit <- WeightIt::glm_weightit(reformulate(columns, outcome), data, family, weightit = found,
                                control = list(epsilon = 1e-14))
  x <- cbind(1, predict(basis, unlist(values)))
  eta <- drop(x %*% coef(fit))
  link <- get(family)()
  list(
    weights = as.vector(found$weights / mean(found$weights)),
    means = unname(link$linkinv(eta)),
    se = unname(link$mu.eta(eta) * sqrt(rowSums((x %*% vcov(fit)) * x)))
  )
}

# The weights are any positive column, so that no balance is zero and no model's precision matters.
cobalt_balance <- function(data, exposure, covariates, weights, estimand = "ATE") {
  data <- droplevels(complete_rows(data, exposure, covariates))
  kind <- length(unique(data[[exposure]]))
  table <- function(...) {
    cobalt::bal.tab(reformulate(covariates, exposure), data = data, weights = data[[weights]], un = TRUE,
                    binary = "std", ...)
  }
  if (is.numeric(data[[exposure]]) && kind > 2) {
    found <- table()$Balance
    return(list(correlation_before = found$Corr.Un, correlation_after = found$Corr.Adj))
  }
  scale <- switch(estimand, ATT = "treated", ATC = "control", "pooled")
  found <- table(s.d.denom = scale, stats = c("mean.diffs", "variance.ratios"))
  found <- if (kind == 2) found$Balance else found$Balance.Across.Pairs
  column <- function(name) found[[paste0(if (kind > 2) "Max.", name)]]
  list(
    smd_before = column("Diff.Un"),
    smd_after = column("Diff.Adj"),
    vr_before = column("V.Ratio.Un"),
    vr_after = column("V.Ratio.Adj")
  )
}

# riskRegression's doubly robust estimate, whose influence function allows for both fitted models.
package_aipw <- function(data, outcome, exposure, covariates) {
  data <- droplevels(complete_rows(data, outcome, exposure, covariates))
  data[[exposure]] <- factor(data[[exposure]])
  logistic <- function(response, terms) {
    start <- coef(converged_glm(data, deparse1(reformulate(terms, response)), "binomial"))
    do.call(glm, list(reformulate(terms, response), binomial(), data, start = start))
  }
  fit <- riskRegression::ate(logistic(outcome, c(exposure, covariates)), logistic(exposure, covariates), data = data,
                             estimator = "AIPTW", verbose = FALSE)
  list(means = fit$meanRisk$estimate, mean_se = fit$meanRisk$se, se = fit$diffRisk$se)
}

# Rates: a weighted Poisson regression on the exposure, with the person-time as its offset.
weightit_rates <- function(data, outcome, exposure, covariates, person_time) {
  data <- complete_rows(data, outcome, exposure, covariates, person_time)
  found <- package_weights(data, exposure, covariates, "glm", "ATE")
  formula <- reformulate(c(exposure, sprintf("offset(log(%s))", person_time)), outcome)
  fit <- WeightIt::glm_weightit(formula, data, poisson, weightit = found, control = list(epsilon = 1e-14))
  ratio <- exp(coef(fit)[[2]])
  list(rates = exp(cumsum(unname(coef(fit)))), RR = ratio, se = ratio * sqrt(vcov(fit)[2, 2]))
}
