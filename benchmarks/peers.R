# The R peers, at their default settings. Each function returns its CPU time and its result.

suppressPackageStartupMessages(library(logistf))

timed <- function(run, budget = 1) {
  best <- Inf
  spent <- 0
  while (spent < budget) {
    calls <- if (best < 0.05) 10 else 1
    used <- sum(system.time(for (call in seq_len(calls)) value <- run(), gcFirst = FALSE)[1:2])
    best <- min(best, max(used, 0.001) / calls)
    spent <- spent + max(used, 0.001)
  }
  list(time = best, value = value)
}

logistf_all <- function(data, formula) timed(function() logistf(as.formula(formula), data)$ci.upper)

logistf_backward <- function(data, formula) {
  fit <- do.call(logistf, list(as.formula(formula), data))
  timed(function() names(coef(backward(fit, scope = list(lower = ~a), data = data, slstay = 0.157, trace = FALSE))))
}

glm_step <- function(data, formula, family) {
  fit <- do.call(glm, list(as.formula(formula), family, data))
  timed(function() names(coef(step(fit, list(lower = ~a), trace = 0))))
}

# Replicate 1 of the CABG analysis as the paper does it. backward() refuses factors, so they go as text.
cabg_replicate <- function(data) timed(function() {
  data[] <- lapply(data, function(x) if (is.factor(x)) paste(as.integer(x), x) else x)
  data$Year.CABG <- data$Year.CABG - 2010  # or logistf's default steps never reach the intercept
  set.seed(1)
  rows <- c(sample(which(data[[1]] == 1), replace = TRUE), sample(which(data[[1]] == 0), replace = TRUE))
  data <- Filter(function(x) length(unique(x)) > 1, data[rows, ])
  full <- suppressWarnings(do.call(logistf, list(reformulate(names(data)[-1], names(data)[1]), data, flic = TRUE)))
  coef(suppressWarnings(backward(full, scope = list(lower = ~CT), data = data, slstay = 0.157, trace = FALSE)))[["CT"]]
})

covariates_of <- function(data) as.matrix(data[grep("^x", names(data))])

bacprior_grid <- function(data) {
  suppressPackageStartupMessages(library(BACprior))
  timed(function() BACprior.lm(data$y, data$a, covariates_of(data))$results[, 2])
}

bacr_iterations <- function(data, iterations) {
  suppressPackageStartupMessages(library(bacr))
  timed(function() {
    capture.output(fit <- bac(data, "a", "y", colnames(covariates_of(data)), NULL, "binomial", "gaussian", Inf, iterations, 0, 10, 1))
    mean(fit$ACE)
  })
}

# One replicate's refits: a row of `exposure` or `outcome` says which covariates a model holds.
strategy_refits <- function(data, exposure, outcome) timed(function() {
  data <- data[sample(nrow(data), replace = TRUE), ]
  x <- covariates_of(data)
  for (k in seq_len(nrow(exposure))) glm.fit(cbind(1, x[, exposure[k, ], drop = FALSE]), data$a, family = binomial())
  for (k in seq_len(nrow(outcome))) lm.fit(cbind(1, data$a, x[, outcome[k, ], drop = FALSE]), data$y)
  0
})

survey_ipw <- function(data) timed(function() {
  e <- fitted(glm(a ~ . - y, binomial, data))
  coef(survey::svyglm(y ~ a, survey::svydesign(~1, weights = ifelse(data$a == 1, 1 / e, 1 / (1 - e)), data = data)))[[2]]
})

package_tmle <- function(data) timed(function() {
  x <- covariates_of(data)
  right <- paste(colnames(x), collapse = "+")
  tmle::tmle(data$y, data$a, x, Qform = paste("Y~A+", right), gform = paste("A~", right), cvQinit = FALSE, evalATT = FALSE)$estimates$ATE$psi
})

marginal_effect <- function(data) timed(function() {
  marginaleffects::avg_comparisons(glm(y ~ ., binomial, data), variables = "a")$estimate
})

boot_standardized <- function(data, n_boot) timed(function() {
  x <- cbind(1, data$a, covariates_of(data))
  difference <- function(all, rows) {
    beta <- glm.fit(x[rows, ], data$y[rows], family = binomial())$coefficients
    eta <- x[rows, -2] %*% beta[-2]
    mean(plogis(eta + beta[2]) - plogis(eta))
  }
  set.seed(1)
  sd(boot::boot(seq_len(nrow(x)), difference, n_boot)$t)
})
