# Multinomial logistic regression. Needs model.R and glm.R.

package_multinom <- function(data, formula, weights = NULL) {
  fit <- call_model(nnet::multinom, data, formula, weights, reltol = 0, abstol = 0, maxit = 5000, trace = FALSE,
                    Hess = TRUE)
  covariance <- vcov(fit)
  list(
    coef = setNames(c(t(coef(fit))), rownames(covariance)),
    se = sqrt(diag(covariance)),
    deviance = deviance(fit),
    aic = AIC(fit),
    fitted = unname(head(fitted(fit)))
  )
}

# A Poisson model with one count for each row and level, and an intercept for each row, has the same likelihood.
poisson_multinomial <- function(data, formula, weights = NULL, cluster = NULL) {
  parts <- model_parts(data, formula, weights)
  y <- factor(parts$y)
  others <- levels(y)[-1]
  by_level <- kronecker(rbind(0, diag(length(others))), parts$x)
  long <- data.frame(count = c(outer(y, levels(y), "==")) + 0, row = factor(seq_along(y)), w = parts$w)
  long$x <- by_level
  fit <- converged_glm(long, "count ~ 0 + x + row", "poisson", weights = "w")
  own <- seq_len(ncol(by_level))
  named <- function(values) setNames(values[own], paste(rep(others, each = ncol(parts$x)), colnames(parts$x), sep = ":"))
  groups <- if (is.null(cluster)) seq_along(y) else data[rownames(parts$frame), cluster]
  robust <- sandwich::vcovCL(fit, rep(groups, nlevels(y)), "HC0", cadjust = !is.null(cluster))
  list(
    coef = named(coef(fit)),
    se = named(sqrt(diag(vcov(fit)))),
    p = named(coef(summary(fit))[, 4]),
    robust_se = named(sqrt(diag(robust)[own])),
    loglik = sum(long$w * long$count * log(fitted(fit)))
  )
}
