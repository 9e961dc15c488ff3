# Effects at a horizon: by riskRegression and survival where they have the estimator, and otherwise from its definition.

at_level <- function(data, level) replace(data, "treated", level)

# `x` is a model matrix, or terms.
score_weights <- function(data, x, estimand, counts = rep(1, nrow(data))) {
  if (is.character(x)) x <- model.matrix(as.formula(paste("~", x)), data)
  fit <- glm.fit(x, data$treated, counts, family = quasibinomial(), control = glm.control(1e-12, 100))
  start <- ifelse(is.na(fit$coefficients), 0, fit$coefficients)
  score <- glm.fit(x, data$treated, counts, start, family = quasibinomial())$fitted.values
  tilt <- switch(estimand, ATE = 1, ATT = score, ATC = 1 - score, overlap = score * (1 - score))
  counts * tilt / ifelse(data$treated == 1, score, 1 - score)
}

# riskRegression::ate. With `covariates` it is augmented, on an outcome that is not censored before the horizon.
package_ate <- function(data, formula, horizon, covariates = NULL) {
  data$treated <- factor(data$treated)
  data$time <- if (is.null(covariates)) data$years else pmin(data$years, horizon + 1e-6)
  data$status <- if (is.null(covariates)) data$died else as.numeric(data$years <= horizon)
  formula <- as.formula(paste("Surv(time, status) ~", formula))
  start <- coef(tight_coxph(data, formula))
  fit <- eval(bquote(coxph(.(formula), data = .(data), x = TRUE, init = .(start))))
  exposure <- "treated"
  if (!is.null(covariates)) {
    exposure <- glm(as.formula(paste("treated ~", covariates)), binomial, data, control = glm.control(1e-14, 100))
  }
  estimator <- if (is.null(covariates)) "G-formula" else "AIPTW"
  result <- riskRegression::ate(fit, exposure, data = data, times = horizon, estimator = estimator, verbose = FALSE)
  both <- function(name) c(result$meanRisk[[name]], result$diffRisk[[name]], result$ratioRisk[[name]])
  list(estimate = both("estimate"), se = both("se"))
}

# The mean of survival's own predicted curves, from one model of every cause: the risks, and the time that is lost.
package_multistate <- function(data, rows, formula, horizon) {
  data <- head(data, rows)
  data$id <- seq_len(nrow(data))
  control <- coxph.control(eps = 1e-11, iter.max = 100)
  fit <- eval(bquote(coxph(.(as.formula(formula)), data = data, id = id, control = control)))
  each <- sapply(0:1, function(level) {
    curves <- survfit(fit, at_level(data, level), se.fit = FALSE)
    steps <- diff(c(0, rowMeans(curves$pstate[, , 2])))
    c(sum(steps[curves$time <= horizon]), sum(steps * pmax(horizon - curves$time, 0)))
  })
  list(risks = each[1, ], time = diff(each[2, ]))
}

# Weighted curves and a weighted Cox model, whose robust errors take the weights as known.
package_weighted <- function(data, time, covariates, horizon, estimand) {
  data$w <- score_weights(data, covariates, estimand)
  data$time <- data[[time]]
  curves <- call_survival(survfit, data, "Surv(time, died) ~ treated", "w", robust = TRUE)
  at <- summary(curves, times = horizon)
  areas <- tapply(residuals(curves, horizon, type = "auc", weighted = TRUE)^2, data$treated, sum)
  fit <- tight_coxph(data, sprintf("Surv(time, died * (time <= %s)) ~ treated", horizon), "w", robust = TRUE)
  list(
    risks = 1 - at$surv, risk_se = at$std.err, time = unname(diff(summary(curves, rmean = horizon)$table[, "rmean"])),
    time_se = sqrt(sum(areas)), log_hazard_ratio = unname(coef(fit)), hazard_ratio_se = sqrt(vcov(fit)[[1]])
  )
}

# A Cox model on given columns, as a function from a level to each row's cumulative hazard at some times.
cumulative_hazards <- function(model, counts, times) {
  if (is.null(model) || !any(model$ended)) return(function(level) matrix(0, length(counts), length(times)))
  data <- data.frame(model[c("time", "ended", "strata")], shift = model$offset, w = model$w * counts)
  data$x <- model$x
  used <- data$w > 0
  beta <- numeric(0)
  if (length(model$x)) {
    formula <- "Surv(time, ended) ~ x + strata(strata) + offset(shift)"
    fit <- suppressWarnings(tight_coxph(data[used, ], formula, "w", robust = FALSE, ties = model$ties))
    beta <- ifelse(is.na(coef(fit)), 0, coef(fit))
    if (model$firth) {
      fit$coefficients <- aliased_as_missing(fit)
      kept <- !is.na(coef(fit))
      beta <- replace(numeric(length(kept)), kept, cox_maximum(cox_objective(fit, TRUE), numeric(sum(kept)))$beta)
    }
  }
  predictor <- function(rows) rows$offset + if (length(beta)) drop(rows$x %*% beta) else 0
  centre <- median(predictor(model)[model$ended])
  data$eta <- predictor(model) - centre
  baselines <- lapply(split(data[used, ], data$strata[used]), function(own) {
    if (!any(own$ended)) return(numeric(length(times)))
    arguments <- list(Surv(time, ended) ~ eta, own, own$w, init = 1, iter.max = 0, ties = model$ties, robust = FALSE)
    curve <- survfit(do.call(coxph, arguments), data.frame(eta = 0), se.fit = FALSE)
    c(0, curve$cumhaz)[findInterval(times, curve$time) + 1]
  })
  function(level) {
    rows <- model$at[[level + 1]]
    exp(predictor(rows) - centre) * do.call(rbind, baselines[as.character(rows$strata)])
  }
}

# Standardisation, and with `weights` its augmented form: the expected loss, and its changes along each row's path.
modelled_losses <- function(data, hazards, target, weights, times, losses) {
  sapply(0:1, function(level) {
    steps <- function(hazard) t(diff(t(cbind(0, hazard(level)))))
    own <- steps(hazards$event)
    any <- own + steps(hazards$competing)
    happens <- ifelse(any > 0, own / any * -expm1(-any), 0)
    inflation <- if (!is.null(weights)) exp(hazards$censoring(level))
    apply(losses, 2, function(loss) {
      expected <- residual <- 0
      for (k in rev(seq_along(times))) {
        before <- happens[, k] * loss[k] + exp(-any[, k]) * expected
        after <- ifelse(data$time == times[k] & data$status > 0, loss[k] * (data$status == 1), expected)
        is_followed <- data$time >= times[k] & data$treated == level
        if (!is.null(weights)) residual <- residual + ifelse(is_followed, inflation[, k] * (after - before), 0)
        expected <- before
      }
      (sum(target * expected) + sum(weights * residual)) / sum(target)
    })
  })
}

# From a row for each person and event time, with weights that change.
weighted_losses <- function(data, hazards, weights, times, losses, has_ratio) {
  long <- do.call(rbind, lapply(0:1, function(level) {
    at <- which(outer(data$time, times, ">=") & data$treated == level, arr.ind = TRUE)
    status <- data$status[at[, 1]] * (data$time[at[, 1]] == times[at[, 2]])
    plain <- weights[at[, 1]]
    data.frame(treated = level, k = at[, 2], status, plain, w = plain * exp(hazards$censoring(level))[at])
  }))
  cell <- long$k + length(times) * long$treated
  by_arm <- function(values) matrix(rowsum(values, cell), ncol = 2)
  hazard <- by_arm(long$w * (long$status > 0)) / by_arm(long$w)
  steps <- by_arm(long$w * (long$status == 1)) / by_arm(long$w) * apply(rbind(1, 1 - head(hazard, -1)), 2, cumprod)
  found <- t(t(losses) %*% steps)
  if (!has_ratio) return(found)
  stabilised <- long$w * (by_arm(long$plain) / by_arm(long$w))[cell]
  run <- function(start) {
    y <- Surv(rep(1, nrow(long)), long$status == 1)
    coxph.fit(cbind(long$treated * 1), y, long$k, NULL, start, coxph.control(), stabilised, "efron", NULL)$coefficients
  }
  c(found, run(run(0)))
}

# Both risks, both times lost, and any log hazard ratio; and their derivatives in the weight of each of some `groups`.
effect_on_columns <- function(data, times, left, hazards, target, has_ratio, scores = NULL, estimand = NULL, groups = NULL) {
  estimates <- function(counts) {
    kinds <- c(event = "event", competing = "competing", censoring = "censoring")
    fitted <- lapply(kinds, function(kind) cumulative_hazards(hazards[[kind]], counts, times))
    weights <- if (!is.null(scores)) score_weights(data, scores, estimand, counts)
    if (is.null(hazards$event)) return(as.vector(weighted_losses(data, fitted, weights, times, cbind(1, left), has_ratio)))
    as.vector(t(modelled_losses(data, fitted, target * counts, weights, times, cbind(1, left))))
  }
  slopes <- sapply(sort(unique(groups)), function(one) {
    values <- sapply(c(-2, -1, 1, 2) * 5e-3, function(h) estimates(1 + h * (groups == one)))
    drop(values %*% c(1, -8, 8, -1)) / (12 * 5e-3)
  })
  list(estimate = estimates(rep(1, nrow(data))), slopes = slopes, se = if (length(slopes)) sqrt(rowSums(slopes^2)))
}

# The same from the data and the models' terms, with errors by the infinitesimal jackknife of some clusters.
defined_effect <- function(data, rows, time, event, cluster, horizon, method, estimand, covariates, terms, censoring) {
  data <- head(data, rows)
  data$time <- data[[time]]
  data$status <- as.numeric(data[[event]]) - is.factor(data[[event]])
  hazard <- function(terms, time, ended) {
    columns <- function(data) {
      x <- model.matrix(as.formula(paste("~", terms)), data)[, -1, drop = FALSE]
      list(x = x, offset = numeric(rows), strata = data$treated)
    }
    at <- lapply(0:1, function(level) columns(at_level(data, level)))
    c(columns(data), list(time = time, ended = ended, w = 1, ties = "efron", firth = FALSE, at = at))
  }
  is_censored <- data$status == 0 # and a censoring comes after an event that it ties
  hazards <- list(censoring = hazard(censoring, data$time + 0.5 * is_censored, is_censored & data$time < horizon))
  if (method != "ipw") {
    hazards$event <- hazard(terms, data$time, data$status == 1 & data$time <= horizon)
    hazards$competing <- hazard(terms, data$time, data$status == 2 & data$time <= horizon)
  }
  times <- sort(unique(data$time[data$status > 0 & data$time <= horizon]))
  target <- if (estimand == "ATT") data$treated else rep(1, rows)
  scores <- if (method != "standardize") covariates
  found <- effect_on_columns(data, times, horizon - times, hazards, target, TRUE, scores, estimand, data[[cluster]])
  contrasts <- function(values) c(values[1:2], diff(values[1:2]), diff(values[3:4]), values[-(1:4)])
  slopes <- apply(found$slopes, 2, contrasts)
  list(estimate = contrasts(found$estimate), se = sqrt(rowSums(slopes^2) * ncol(slopes) / (ncol(slopes) - 1)))
}
