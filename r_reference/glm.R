# stats::glm, made to converge fully. Needs model.R.

# Tightening epsilon would break the rank tolerance, so restart from the estimate at the default.
# That also leaves the covariance at the solution, and not one iterate behind.
restart <- function(fit_from, start = NULL) {
  fit <- suppressWarnings(fit_from(start))
  for (again in 1:200) {
    start <- ifelse(is.na(fit$coefficients), 0, fit$coefficients)
    before <- fit$linear.predictors
    fit <- suppressWarnings(fit_from(start))
    if (max(abs(fit$linear.predictors - before)) <= 1e-13 * max(abs(before))) break
  }
  fit_from(ifelse(is.na(fit$coefficients), 0, fit$coefficients))
}

converged_glm <- function(data, formula, family = "gaussian", link = NULL, ...) {
  maker <- get(family, asNamespace("stats"))
  family <- if (is.null(link)) maker() else maker(link = link)
  fit_from <- function(start) call_model(glm, data, formula, ..., family = family, start = start)
  tryCatch(restart(fit_from), error = function(e) {  # glm's own start can be outside the link's range
    intercept <- coef(call_model(glm, data, deparse1(update(as.formula(formula), . ~ 1)), ..., family = family))
    restart(fit_from, c(intercept, rep(0, ncol(model_parts(data, formula, ...)$x) - 1)))
  })
}

# confint() interpolates, so find the roots of the profile deviance.
exact_limits <- function(fit, alpha = 0.05) {
  kept <- !is.na(coef(fit))
  x <- model.matrix(fit)[, kept, drop = FALSE]
  beta <- coef(fit)[kept]
  covariance <- vcov(fit, complete = FALSE)
  offset <- if (is.null(fit$offset)) 0 else fit$offset
  target <- deviance(fit) + summary(fit)$dispersion * qchisq(1 - alpha, 1)
  limit <- function(j, side) {
    se <- sqrt(covariance[j, j])
    excess <- function(distance) {
      start <- beta + side * distance * covariance[, j] / se
      refit <- suppressWarnings(glm.fit(
        x[, -j, drop = FALSE], fit$y, fit$prior.weights, start[-j], offset = offset + start[j] * x[, j],
        family = fit$family, control = list(epsilon = 1e-14, maxit = 200)))
      refit$deviance - target
    }
    z <- qnorm(1 - alpha / 2)
    beta[[j]] + side * se * uniroot(excess, z * c(0.9, 1.05), extendInt = "upX", tol = 1e-12)$root
  }
  lapply(c(lower = -1, upper = 1), function(side) replace(coef(fit), kept, vapply(seq_along(beta), limit, 0, side)))
}

glm_summary <- function(data, formula, ..., limits = FALSE, alpha = 0.05, names = NULL) {
  fit <- converged_glm(data, formula, ...)
  table <- coef(suppressWarnings(summary(fit)))
  named <- function(values) setNames(values, if (is.null(names)) names(coef(fit)) else names)
  of_all <- function(k) named(replace(coef(fit), !is.na(coef(fit)), table[, k]))
  # logLik() counts rows of weight zero, so take it without them.
  used <- fit$prior.weights > 0
  loglik <- logLik(fit)
  if (!all(used) && fit$family$family == "gaussian") {
    w <- fit$prior.weights[used]
    loglik[] <- sum(dnorm(fit$y[used], fitted(fit)[used], sqrt(deviance(fit) / sum(used) / w), log = TRUE))
  }
  attr(loglik, "nobs") <- sum(used)
  # glm() converges its null model only loosely when there is an offset.
  null <- restart(function(start) glm.fit(
    matrix(1, length(used), attr(terms(fit), "intercept")), fit$y, fit$prior.weights, start,
    mustart = fitted(fit), offset = fit$offset, family = fit$family))
  c(list(columns = names(named(coef(fit))), coef = named(coef(fit)), se = of_all(2), p = of_all(4), nobs = nobs(fit),
         loglik = c(loglik), deviance = deviance(fit), null_deviance = null$deviance, df_resid = df.residual(fit),
         dispersion = suppressWarnings(summary(fit))$dispersion, aic = AIC(loglik), bic = BIC(loglik)),
    if (limits) lapply(suppressWarnings(exact_limits(fit, alpha)), named))
}

glm_predictions <- function(data, formula, ..., new_rows) {
  fit <- converged_glm(data, formula, ...)
  new <- function(type) unname(predict(fit, data[new_rows, ], type = type, se.fit = TRUE)[c("fit", "se.fit")])
  c(lapply(c(link = "link", response = "response"), function(type) setNames(lapply(new(type), unname), c("estimate", "se"))),
    list(wald = unname(confint.default(fit)), vcov = vcov(fit)),
    sapply(c("deviance", "pearson", "working", "response"), function(type) unname(head(residuals(fit, type))),
           simplify = FALSE) |> setNames(paste0("residual_", c("deviance", "pearson", "working", "response"))))
}

glm_robust <- function(data, formula, ..., type, cluster = NULL) {
  fit <- converged_glm(data, formula, ...)
  covariance <- if (is.null(cluster)) sandwich::vcovHC(fit, type) else sandwich::vcovCL(fit, data[[cluster]], type)
  list(vcov = covariance, p = 2 * pnorm(-abs(coef(fit)) / sqrt(diag(covariance))))
}

# drop1, add1 and anova refit with the model's own control, which is safe to tighten at full rank.
glm_tests <- function(data, formula, ..., table, test, terms = NULL) {
  fit <- converged_glm(data, formula, ...)
  fit$control <- glm.control(epsilon = 1e-14, maxit = 200)
  result <- suppressWarnings(switch(table,
    drop1 = drop1(fit, test = test),
    add1 = add1(fit, reformulate(c(".", terms)), test = test),
    anova = anova(fit, test = test),
    nested = anova(converged_glm(data, terms, ...), fit, test = test)))[-1, ]
  labels <- if (table == "nested") NULL else rownames(result)
  of <- function(name) setNames(result[[name]], labels)
  p <- of(names(result)[ncol(result)])
  if (table %in% c("drop1", "add1")) {
    aic <- if (is.null(result$AIC)) setNames(NA * p, labels) else of("AIC")
    return(list(df = of("Df"), deviance = of("Deviance"), aic = aic, statistic = of(names(result)[ncol(result) - 1]), p = p))
  }
  statistic <- if (test == "F") of("F") else of("Deviance") / summary(fit)$dispersion
  list(df = of("Df"), df_resid = of("Resid. Df"), deviance = of("Resid. Dev"), statistic = statistic, p = p)
}
