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
  from_null_model <- function(error) {  # glm's own start can be outside the link's range
    null_formula <- deparse1(update(as.formula(formula), . ~ 1))
    intercept <- coef(call_model(glm, data, null_formula, ..., family = family))
    slopes <- rep(0, ncol(model_parts(data, formula, ...)$x) - 1)
    restart(fit_from, c(intercept, slopes))
  }
  tryCatch(restart(fit_from), error = from_null_model)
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
  limits_on <- function(side) replace(coef(fit), kept, vapply(seq_along(beta), limit, 0, side))
  list(lower = limits_on(-1), upper = limits_on(1))
}

# logLik(), but without rows of weight zero, which it counts, and without its rounding of binomial weights.
corrected_loglik <- function(fit) {
  used <- fit$prior.weights > 0
  w <- fit$prior.weights[used]
  y <- fit$y[used]
  mu <- fitted(fit)[used]
  loglik <- logLik(fit)
  if (fit$family$family == "gaussian" && !all(used)) {
    loglik[] <- sum(dnorm(y, mu, sqrt(deviance(fit) / sum(used) / w), log = TRUE))
  }
  if (fit$family$family == "binomial") {
    response <- model.response(model.frame(fit))
    has_trials <- NCOL(response) == 2 && any(rowSums(response) > 1)
    trials <- if (has_trials) rowSums(response)[used] else w
    events <- trials * y
    counts <- c(trials, events)
    if (any(abs(counts - round(counts)) > 1e-3) || any(trials < 0.5)) {
      # The binomial probability of any counts, whole or not, is a beta density over trials + 1.
      each <- dbeta(mu, events + 1, trials - events + 1, log = TRUE) - log1p(trials)
      loglik[] <- sum(w / trials * each)
    }
  }
  attr(loglik, "nobs") <- sum(used)
  loglik
}

# glm() converges its null model only loosely when there is an offset.
null_deviance <- function(fit) {
  x <- matrix(1, length(fit$y), attr(terms(fit), "intercept"))
  fit_from <- function(start) {
    glm.fit(x, fit$y, fit$prior.weights, start, mustart = fitted(fit), offset = fit$offset, family = fit$family)
  }
  restart(fit_from)$deviance
}

glm_summary <- function(data, formula, ..., limits = FALSE, alpha = 0.05, names = NULL) {
  fit <- converged_glm(data, formula, ...)
  summarised <- suppressWarnings(summary(fit))
  if (is.null(names)) names <- names(coef(fit))
  named <- function(values) setNames(values, names)
  table_column <- function(k) named(replace(coef(fit), !is.na(coef(fit)), coef(summarised)[, k]))  # NA where aliased
  loglik <- corrected_loglik(fit)
  result <- list(
    columns = names,
    coef = named(coef(fit)),
    se = table_column(2),
    p = table_column(4),
    nobs = nobs(fit),
    loglik = c(loglik),
    deviance = deviance(fit),
    null_deviance = null_deviance(fit),
    df_resid = df.residual(fit),
    dispersion = summarised$dispersion,
    aic = AIC(loglik),
    bic = BIC(loglik)
  )
  if (!limits) return(result)
  c(result, lapply(suppressWarnings(exact_limits(fit, alpha)), named))
}

glm_predictions <- function(data, formula, ..., new_rows) {
  fit <- converged_glm(data, formula, ...)
  predicted <- function(type) {
    found <- predict(fit, data[new_rows, ], type = type, se.fit = TRUE)
    list(estimate = unname(found$fit), se = unname(found$se.fit))
  }
  result <- list(
    link = predicted("link"),
    response = predicted("response"),
    wald = unname(confint.default(fit)),
    vcov = vcov(fit)
  )
  for (type in c("deviance", "pearson", "working", "response")) {
    result[[paste0("residual_", type)]] <- unname(head(residuals(fit, type)))
  }
  result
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
    nested = anova(converged_glm(data, terms, ...), fit, test = test)
  ))
  result <- result[-1, ]  # the first row is the model that the others are compared with
  labels <- if (table == "nested") NULL else rownames(result)
  of <- function(column) setNames(result[[column]], labels)
  p <- of(ncol(result))
  if (table %in% c("drop1", "add1")) {
    aic <- if (is.null(result$AIC)) NA * p else of("AIC")
    return(list(df = of("Df"), deviance = of("Deviance"), aic = aic, statistic = of(ncol(result) - 1), p = p))
  }
  statistic <- if (test == "F") of("F") else of("Deviance") / summary(fit)$dispersion
  list(df = of("Df"), df_resid = of("Resid. Df"), deviance = of("Resid. Dev"), statistic = statistic, p = p)
}
