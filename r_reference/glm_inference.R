# The limits and errors of a glm that glm_summary does not give. Needs model.R and glm.R.

lm_limits <- function(data, formula, ..., alpha = 0.05) {
  limits <- confint(call_model(lm, data, formula, ...), level = 1 - alpha)
  list(lower = limits[, 1], upper = limits[, 2])
}

# Where the signed root of the scaled deviance, profile()'s tau, reaches the quantile of t.
t_profile_limits <- function(data, formula, ..., alpha = 0.05) {
  fit <- converged_glm(data, formula, ...)
  suppressWarnings(exact_limits(fit, 2 * pnorm(qt(alpha / 2, df.residual(fit)))))
}

# Of the coefficients that are not aliased. `cluster` has a value for each row that is used.
sandwich_errors <- function(data, formula, ..., type, cluster = NULL, names = NULL) {
  fit <- converged_glm(data, formula, ...)
  covariance <- if (is.null(cluster)) sandwich::vcovHC(fit, type) else sandwich::vcovCL(fit, cluster, type)
  unname(sqrt(diag(covariance)))
}
