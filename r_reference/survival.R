# Cox models and curves by the survival package, and Firth's Cox model by coxphf or from its definition.

library(survival)

# R takes no text as an event, so a column of it becomes a factor with the word for `censored` first.
with_text_event <- function(data, formula, censored) {
  if (is.null(censored) || !nzchar(censored)) return(data)
  for (name in all.vars(as.formula(formula)[[2]])) {
    if (is.character(data[[name]])) data[[name]] <- relevel(factor(data[[name]]), censored)
  }
  data
}

call_survival <- function(fitter, data, formula, weights = NULL, cluster = NULL, robust = NULL, ...) {
  extra <- Filter(Negate(is.null), list(cluster = column(data, cluster), robust = robust, ...))
  do.call(call_model, c(list(fitter, data, formula, weights), extra))
}

# coxph has no offset argument, and a cause's hazard is that of an outcome in which the others are censored.
cox_inputs <- function(data, formula, offset, cause) {
  formula <- as.formula(formula)
  if (!is.null(offset)) {
    data$.offset <- column(data, offset)
    formula[[3]] <- call("+", formula[[3]], quote(offset(.offset)))
  }
  y <- eval(formula[[2]], data)
  if (!is.null(attr(y, "states"))) {
    status <- y[, "status"]
    code <- if (is.null(cause)) max(status, na.rm = TRUE) else match(cause, attr(y, "states"))
    data$.y <- if (ncol(y) == 2) Surv(y[, 1], status == code) else Surv(y[, 1], y[, 2], status == code)
    formula[[2]] <- quote(.y)
  }
  list(data = data, formula = formula)
}

# coxph stops on the change in the likelihood, so a second run from its estimate adds the last digits.
tight_coxph <- function(data, formula, weights = NULL, offset = NULL, cause = NULL, censored = NULL, ...) {
  inputs <- cox_inputs(with_text_event(data, formula, censored), formula, offset, cause)
  control <- coxph.control(eps = 1e-11, iter.max = 200)
  run <- function(...) call_survival(coxph, inputs$data, inputs$formula, weights, x = TRUE, model = TRUE, control = control, ...)
  first <- run(...)
  if (!length(coef(first))) return(first)
  fit <- run(..., init = ifelse(is.na(coef(first)), 0, coef(first)))
  fit$loglik[1] <- first$loglik[1]
  fit[c("score", "rscore")] <- list(first$score, first$rscore)
  fit
}

# Zeros, with NA for the columns that have no information there. Under a monotone likelihood a fit may drop others too.
aliased_as_missing <- function(fit) {
  fit$coefficients[] <- 0
  ifelse(diag(cox_objective(fit, FALSE)(coef(fit))$var) > 0, coef(fit), NA)
}

# The log partial likelihood of a fit's data as a function of the coefficients, with the inverse information.
cox_objective <- function(fit, firth) {
  fitter <- if (ncol(fit$y) == 2) coxph.fit else agreg.fit
  x <- fit$x[, !is.na(coef(fit)), drop = FALSE]
  strata <- if (!is.null(fit$strata)) as.integer(fit$strata)
  offset <- model.offset(fit$model)
  function(beta) {
    at <- fitter(
      x, fit$y, strata, if (is.null(offset)) rep(0, nrow(x)) else offset, beta, coxph.control(iter.max = 0),
      fit$weights, fit$method, NULL
    )
    penalty <- if (firth) -as.numeric(determinant(at$var)$modulus) / 2 else 0
    list(value = at$loglik[1] + penalty, var = at$var)
  }
}

# By central differences of order four, along the axes of the covariance.
numeric_gradient <- function(objective, beta, var) {
  axes <- chol(var)
  slopes <- apply(axes, 1, function(axis) {
    values <- vapply(c(-2, -1, 1, 2) * 2e-3, function(h) objective(beta + h * axis)$value, 0)
    sum(values * c(1, -8, 8, -1)) / (12 * 2e-3)
  })
  backsolve(axes, slopes)
}

# The maximum, with the coefficient `held` where it starts, by scoring steps that are halved until they gain.
cox_maximum <- function(objective, beta, held = NULL) {
  here <- objective(beta)
  for (iteration in 1:500) {
    gradient <- numeric_gradient(objective, beta, here$var)
    step <- drop(here$var %*% gradient)
    if (!is.null(held)) step <- step - here$var[, held] * step[held] / here$var[held, held]
    size <- sum(step * solve(here$var, step))
    step <- step / max(1, sqrt(size))
    while (!isTRUE((there <- objective(beta + step))$value >= here$value - 1e-11)) step <- step / 2
    beta <- beta + step
    here <- there
    if (size < if (is.null(held)) 1e-19 else 1e-13) break
  }
  c(here, list(beta = beta))
}

# The likelihood-ratio statistic against one value of one coefficient.
cox_ratio <- function(objective, best, j, value) {
  start <- best$beta + best$var[, j] * (value - best$beta[j]) / best$var[j, j]
  2 * (best$value - cox_maximum(objective, start, j)$value)
}

cox_limits <- function(objective, best, side) {
  vapply(seq_along(best$beta), function(j) {
    at <- function(distance) best$beta[j] + side * distance * sqrt(best$var[j, j])
    gap <- function(distance) sqrt(max(cox_ratio(objective, best, j, at(distance)), 0)) - qnorm(0.975)
    at(uniroot(gap, c(1.5, 2.5), extendInt = "upX", tol = 1e-11)$root)
  }, 0)
}

cox_quantities <- function(fit, limits = FALSE) {
  kept <- !is.na(coef(fit))
  se <- ifelse(kept, sqrt(diag(vcov(fit))), NA)
  result <- list(
    columns = names(coef(fit)), coef = coef(fit), se = se, p = 2 * pnorm(-abs(coef(fit) / se)), nobs = fit$n,
    events = fit$nevent, loglik = fit$loglik[2], null_loglik = fit$loglik[1], aic = AIC(fit), bic = BIC(fit),
    score = drop(if (is.null(fit$naive.var)) fit$score else fit$rscore)
  )
  if (limits) {
    objective <- cox_objective(fit, FALSE)
    best <- c(objective(coef(fit)[kept]), list(beta = coef(fit)[kept]))
    result$lower <- replace(coef(fit), kept, cox_limits(objective, best, -1))
    result$upper <- replace(coef(fit), kept, cox_limits(objective, best, 1))
  }
  result
}

cox_summary <- function(data, formula, limits = FALSE, ...) cox_quantities(tight_coxph(data, formula, ...), limits)

# Heinze and Schemper's estimate, as the maximum of coxph's likelihood plus half the log determinant of its information.
firth_cox_summary <- function(data, formula, limits = TRUE, ...) {
  fit <- suppressWarnings(tight_coxph(data, formula, robust = FALSE, ...))
  fit$coefficients[] <- 0
  objective <- cox_objective(fit, TRUE)
  best <- cox_maximum(objective, coef(fit))
  named <- function(values) setNames(values, names(coef(fit)))
  ratios <- vapply(seq_along(best$beta), function(j) cox_ratio(objective, best, j, 0), 0)
  result <- list(
    coef = named(best$beta), se = named(sqrt(diag(best$var))), p = named(pchisq(ratios, 1, lower.tail = FALSE)),
    ratio = 2 * (best$value - objective(coef(fit))$value)
  )
  if (!limits) return(result)
  c(result, list(lower = named(cox_limits(objective, best, -1)), upper = named(cox_limits(objective, best, 1))))
}

coxphf_summary <- function(data, formula) {
  fit <- coxphf::coxphf(as.formula(formula), data, maxit = 2000, epsilon = 1e-12, gconv = 1e-10)
  named <- function(values) setNames(as.vector(values), names(coef(fit)))
  list(
    coef = coef(fit), se = named(sqrt(diag(fit$var))), p = named(fit$prob), ratio = 2 * diff(fit$loglik),
    lower = named(log(fit$ci.lower)), upper = named(log(fit$ci.upper))
  )
}

# Residuals of the first rows and events, and the tests of proportional hazards.
cox_diagnostics <- function(data, formula, shown = 15, transforms = c("km", "rank", "identity", "log"), ...) {
  fit <- tight_coxph(data, formula, ...)
  first <- function(type) unname(head(as.matrix(residuals(fit, type)), shown))
  kinds <- c("martingale", "deviance", "score", "dfbeta", "schoenfeld")
  zph <- sapply(transforms, function(one) unname(cox.zph(fit, one)$table[, "chisq"]), simplify = FALSE)
  c(sapply(kinds, first, simplify = FALSE), list(zph = zph))
}

# The curves of some rows, each taken as new data.
cox_curves <- function(data, formula, rows, times, method = "log", ...) {
  fit <- tight_coxph(data, formula, ...)
  each <- lapply(rows, function(row) summary(survfit(fit, data[row, ], conf.type = method), times = times, extend = TRUE))
  gather <- function(name) unlist(lapply(each, function(one) as.vector(one[[name]])))
  list(estimate = gather("surv"), se = gather("std.err"), lower = gather("lower"), upper = gather("upper"))
}

cox_tests <- function(data, formula, ...) {
  fit <- tight_coxph(data, formula, ...)
  terms <- grep("^strata", attr(terms(fit), "term.labels"), value = TRUE, invert = TRUE)
  loglik <- function(dropped) tail(tight_coxph(data, paste(c(formula, dropped), collapse = " - "), ...)$loglik, 1)
  in_order <- vapply(seq_along(terms), function(k) loglik(terms[k:length(terms)]), 0)
  inputs <- list(as.formula(formula), data = data, ...)
  chosen <- step(do.call("coxph", inputs), scope = list(lower = ~1), trace = 0)
  list(
    drop1 = unname(2 * (fit$loglik[2] - vapply(terms, loglik, 0))), anova = 2 * diff(c(in_order, fit$loglik[2])),
    selected = names(coef(chosen))
  )
}

# By group, then by cause, then by time. Without `times`, at each group's event times.
curve_summary <- function(data, formula, times = NULL, method = "log", horizon = NULL, censored = NULL, ...) {
  fit <- call_survival(survfit, with_text_event(data, formula, censored), formula, conf.type = method, ...)
  table <- if (is.null(times)) summary(fit) else summary(fit, times = times, extend = TRUE)
  groups <- if (is.null(table$strata)) rep(1, length(table$time)) else table$strata
  competing <- !is.null(table$pstate)
  flat <- function(x) {
    x <- if (competing) matrix(x, length(groups))[, -1, drop = FALSE] else as.matrix(x)
    unlist(lapply(split(seq_along(groups), groups), function(rows) x[rows, ]), use.names = FALSE)
  }
  result <- lapply(list(estimate = if (competing) table$pstate else table$surv, se = table$std.err), flat)
  result <- c(result, lapply(table[c("lower", "upper")], flat), list(events = flat(table$n.event)))
  if (!competing) {
    result$at_risk <- table$n.risk
    result$medians <- unname(do.call(cbind, lapply(quantile(fit, 0.5), as.vector)))
  }
  if (!is.null(horizon)) {
    means <- rbind(summary(fit, rmean = horizon)$table)
    by_group <- function(x) if (competing) as.vector(t(matrix(x, nlevels(factor(groups)))[, -1])) else unname(x)
    result$mean <- by_group(means[, "rmean"])
    if (!competing) result$mean_se <- unname(means[, "se(rmean)"])
  }
  result
}

log_rank_summary <- function(data, formula, rho = 0) {
  test <- survdiff(as.formula(formula), data, rho = rho)
  by_group <- function(x) unname(rowSums(as.matrix(x)))
  list(statistic = test$chisq, p = test$pvalue, observed = by_group(test$obs), expected = by_group(test$exp))
}

# With weights or clusters, the log-rank test is the robust score test of a Cox model with Breslow's ties.
robust_log_rank <- function(data, formula, ...) {
  list(statistic = drop(tight_coxph(data, formula, ties = "breslow", robust = TRUE, ...)$rscore))
}
