# The R peers, at their default settings. Each function prepares, and returns the work to be timed.

suppressPackageStartupMessages(library(logistf))

# The least mean CPU time of a call over some batches. Work that gives its own `time` is run once.
time_peer <- function(name, arguments) {
  run <- do.call(name, arguments)
  best <- Inf
  spent <- 0
  calls <- 1
  batches <- 0
  while (spent < 0.4 || (batches < 3 && spent < 3)) {
    used <- sum(system.time(for (call in seq_len(calls)) value <- run(), gcFirst = FALSE)[1:2])
    if (is.list(value) && !is.null(value$time)) return(value)
    if (used > 0.03) best <- min(best, used / calls) else calls <- 4 * calls
    spent <- spent + used
    batches <- batches + 1
  }
  list(time = best, value = value)
}

fit_with <- function(fitter, data, formula, weights = NULL, ...) {
  do.call(fitter, c(list(as.formula(formula), data = data, ...), if (!is.null(weights)) list(weights = data[[weights]])))
}
covariates_of <- function(data) as.matrix(data[grep("^x", names(data))])
on_covariates <- function(left, data, more = NULL) reformulate(c(more, colnames(covariates_of(data))), left)
numbers_of <- function(fit) sort(as.integer(sub("x", "", setdiff(labels(terms(formula(fit), data = fit$model)), "a"))))

# --- Regression

glm_matrix <- function(data, formula, weights = NULL, family = "binomial") {
  x <- model.matrix(as.formula(formula), data)
  y <- data[[all.vars(as.formula(formula))[1]]]
  function() {
    fit <- glm.fit(x, y, if (!is.null(weights)) data[[weights]], family = get(family)())
    scale <- if (family == "gaussian") fit$deviance / fit$df.residual else 1
    c(fit$coefficients[[2]], sqrt(scale * chol2inv(fit$qr$qr)[2, 2]))
  }
}

glm_formula <- function(...) function() unname(coef(summary(fit_with(glm, ...)))[2, 1:2])
glm_limits <- function(...) function() unname(suppressMessages(confint(fit_with(glm, ..., family = binomial())))[2, ])
logistf_fit <- function(...) function() coef(fit_with(logistf, ..., pl = FALSE))[[2]]
logistf_all <- function(...) function() with(fit_with(logistf, ...), unname(c(ci.lower[2], ci.upper[2])))
logistf_corrected <- function(method, ...) function() with(fit_with(method, ...), unname(c(ci.lower[2], ci.upper[2])))

# The last covariate is absorbed if it is a factor.
fixest_fit <- function(data, robust = FALSE) {
  is_factor <- vapply(data, is.factor, NA)
  slopes <- paste(setdiff(names(data)[!is_factor], "y"), collapse = " + ")
  formula <- as.formula(paste("y ~", paste(c(slopes, names(data)[is_factor]), collapse = " | ")))
  fit <- function(...) fixest::feglm(formula, data, "logit", nthreads = 1, notes = FALSE, ...)
  if (!robust) return(function() coef(fit())[["a"]])
  function() fixest::se(fit(vcov = "hetero"))[["a"]]
}

glm_predictions <- function(data, formula) {
  fit <- fit_with(glm, data, formula, family = binomial())
  function() unname(predict(fit, data, "response", se.fit = TRUE)$se.fit)
}

single_terms <- function(data, formula, model, verb) {
  if (model == "Firth") {
    fit <- fit_with(logistf, data, formula)
    return(function() unname(drop1(fit, data = data)[, 3]))
  }
  fit <- fit_with(glm, data, if (verb == "add1") "y ~ a" else formula, family = binomial())
  scope <- if (verb == "add1") list(as.formula(formula))
  function() do.call(verb, c(list(fit), scope, test = "LRT"))$`Pr(>Chi)`[-1]
}

# --- Selection and resampling

logistf_select <- function(data, formula, verb, weights = NULL) {
  data[] <- lapply(data, function(x) if (is.factor(x)) as.character(x) else x)  # backward() refuses factors
  fit <- fit_with(logistf, data, if (verb == "forward") "y ~ a" else formula, weights)
  if (verb == "forward") return(function() numbers_of(forward(fit, grep("^x", names(data), value = TRUE), data, slentry = 0.157, trace = FALSE)))
  function() numbers_of(backward(fit, scope = list(lower = ~a), data = data, slstay = 0.157, trace = FALSE))
}

glm_step <- function(data, formula, family, verb) {
  fit <- fit_with(glm, data, if (verb == "forward") "y ~ a" else formula, family = family)
  function() numbers_of(step(fit, list(lower = ~a, upper = as.formula(formula)), direction = verb, trace = 0))
}

# Replicate 1 of the CABG analysis as the paper does it.
cabg_replicate <- function(data) function() {
  data[] <- lapply(data, function(x) if (is.factor(x)) paste(as.integer(x), x) else x)
  data$Year.CABG <- data$Year.CABG - 2010  # or logistf's default steps never reach the intercept
  set.seed(1)
  rows <- c(sample(which(data[[1]] == 1), replace = TRUE), sample(which(data[[1]] == 0), replace = TRUE))
  data <- Filter(function(x) length(unique(x)) > 1, data[rows, ])
  full <- suppressWarnings(do.call(logistf, list(reformulate(names(data)[-1], names(data)[1]), data, flic = TRUE)))
  coef(suppressWarnings(backward(full, scope = list(lower = ~CT), data = data, slstay = 0.157, trace = FALSE)))[["CT"]]
}

marginal_effect <- function(data, formula) {
  loadNamespace("marginaleffects")
  function() with(marginaleffects::avg_comparisons(glm(as.formula(formula), binomial, data), variables = "a"), c(estimate, std.error))
}

boot_standardized <- function(data, formula, n_boot) function() {
  x <- cbind(1, data$a, covariates_of(data))
  difference <- function(all, rows) {
    beta <- glm.fit(x[rows, ], data$y[rows], family = binomial())$coefficients
    eta <- x[rows, -2] %*% beta[-2]
    mean(plogis(eta + beta[2]) - plogis(eta))
  }
  set.seed(1)
  sd(boot::boot(seq_len(nrow(x)), difference, n_boot)$t)
}

boot_mean <- function(data, formula, n_boot) function() {
  set.seed(1)
  sd(boot::boot(data$z, function(z, rows) mean(z[rows]), n_boot)$t)
}

random_numbers <- function(data, formula) function() {
  set.seed(1)
  n <- nrow(data)
  c(rnorm(100 * n)[100 * n], sample(n, 100 * n, replace = TRUE)[100 * n])
}

# --- BAC and propensity scores

bacprior_grid <- function(data, formula) {
  suppressPackageStartupMessages(library(BACprior))
  function() BACprior.lm(data$z, data$b, covariates_of(data))$results[, 2]
}

bacprior_split <- function(data, formula) {
  suppressPackageStartupMessages(library(BACprior))
  pdf(NULL)
  function() {
    BACprior.CV(data$z, data$b, covariates_of(data), V = 1)
    NULL
  }
}

bacr_iterations <- function(data, formula, iterations) {
  suppressPackageStartupMessages(library(bacr))
  data <- cbind(data[c("z", "a")], covariates_of(data))
  function() {
    capture.output(fit <- bac(data, "a", "z", names(data)[-(1:2)], NULL, "binomial", "gaussian", Inf, iterations, 0, 10, 1))
    mean(fit$ACE)
  }
}

# One replicate's refits: a row of `exposure` or `outcome` says which covariates a model holds.
strategy_refits <- function(data, exposure, outcome) function() {
  data <- data[sample(nrow(data), replace = TRUE), ]
  x <- covariates_of(data)
  for (k in seq_len(nrow(exposure))) glm.fit(cbind(1, x[, exposure[k, ], drop = FALSE]), data$a, family = binomial())
  for (k in seq_len(nrow(outcome))) lm.fit(cbind(1, data$a, x[, outcome[k, ], drop = FALSE]), data$z)
}

score_fit <- function(data) glm(on_covariates("a", data), binomial, data)
inverse_weights <- function(data) with(list(e = fitted(score_fit(data))), ifelse(data$a == 1, 1 / e, 1 / (1 - e)))

survey_ipw <- function(data, formula) {
  loadNamespace("survey")
  function() coef(survey::svyglm(z ~ a, survey::svydesign(~1, weights = inverse_weights(data), data = data)))[[2]]
}

survey_ipw_by <- function(data, formula, by) {
  estimates <- lapply(split(data[names(data) != by], data[[by]]), survey_ipw, formula)
  function() unname(vapply(estimates, function(estimate) estimate(), 0))
}

standardized_by_arm <- function(data, formula) {
  loadNamespace("marginaleffects")
  model <- update(on_covariates("z", data), . ~ a * .)
  function() marginaleffects::avg_comparisons(lm(model, data), variables = list(a = 0:1), newdata = data)$estimate
}

cobalt_balance <- function(data, formula) {
  work <- function() {
    found <- cobalt::bal.tab(on_covariates("a", data), data, weights = data$w, binary = "std", s.d.denom = "pooled",
                             stats = c("mean.diffs", "variance.ratios"), un = TRUE)
    found$Balance$Diff.Adj
  }
  work()  # which loads its packages
  work
}

plain_aipw <- function(data, formula) function() {
  fit <- lm(on_covariates("z", data, "a"), data)
  coef(fit)[["a"]] + mean((2 * data$a - 1) * inverse_weights(data) * residuals(fit))
}

package_tmle <- function(data, formula) {
  loadNamespace("tmle")
  x <- covariates_of(data)
  right <- paste(colnames(x), collapse = "+")
  function() tmle::tmle(data$z, data$a, x, Qform = paste("Y~A+", right), gform = paste("A~", right), cvQinit = FALSE,
                        evalATT = FALSE, gbound = 1e-9)$estimates$ATE$psi
}

plain_psa <- function(data, formula) function() {
  score <- predict(score_fit(data))
  q <- quantile(score, 1:3 / 4)
  coef(summary(lm(data$z ~ data$a + splines::ns(score, knots = q[2], Boundary.knots = q[-2]))))[2, 1]
}

plain_balance <- function(data, formula) function() {
  w <- inverse_weights(data)
  arms <- function(w) lapply(0:1, function(arm) cov.wt(covariates_of(data)[data$a == arm, ], w[data$a == arm]))
  before <- arms(0 * w + 1)
  after <- arms(w)
  ((after[[2]]$center - after[[1]]$center) / sqrt(diag(before[[1]]$cov + before[[2]]$cov) / 2))[[1]]
}

read_table <- function(path) function() nrow(read.csv(path))

weightit_effect <- function(data, formula, method, exposure = "a") {
  work <- function() {
    found <- WeightIt::weightit(on_covariates(exposure, data), data, method)
    fit <- WeightIt::lm_weightit(reformulate(exposure, "y"), data, weightit = found)
    vcov(fit)
    coef(fit)[[2]]
  }
  for (again in 1:2) work()  # R loads the package, and compiles it
  work
}

matchit_effect <- function(data, formula) function() {
  matched <- MatchIt::match_data(MatchIt::matchit(on_covariates("a", data), data), data = data)
  fit <- lm(y ~ a, matched)
  sandwich::vcovCL(fit, matched$subclass)
  coef(fit)[[2]]
}

matchit_pairs <- function(data, formula) function() {
  found <- MatchIt::matchit(on_covariates("a", data), data)
  coef(lm.wfit(cbind(1, data$a), data$y, found$weights))[[2]]
}

# --- Time to an event

cox_fit <- function(data, formula) {
  library(survival)
  function() {
    fit <- coxph(as.formula(formula), data)
    c(coef(fit)[[1]], sqrt(vcov(fit)[1, 1]))
  }
}

cox_zph <- function(data, formula) {
  fit <- do.call(survival::coxph, list(as.formula(formula), data, x = TRUE))
  function() survival::cox.zph(fit)$table[, "chisq"]
}

firth_cox_limits <- function(data, formula) function() {
  fit <- coxphf::coxphf(as.formula(formula), data)
  log(c(fit$ci.lower[[1]], fit$ci.upper[[1]]))
}

curves_at <- function(data, formula, times) function() {
  found <- summary(survival::survfit(as.formula(formula), data), times = times)
  if (is.null(found$pstate)) found$std.err else found$std.err[, 2]
}

log_rank <- function(data, formula) function() survival::survdiff(as.formula(formula), data)$chisq

# riskRegression::ate. Standardisation starts from a fit, as ours does; weighting fits its models too.
risks_at_horizon <- function(data, estimator, horizon) {
  library(survival)
  data$a <- factor(data$a)
  cox <- function(left, more) do.call("coxph", list(on_covariates(left, data, more), data, x = TRUE))
  given <- if (estimator == "G-formula") cox("Surv(time, status)", "a")
  function() {
    models <- if (is.null(given)) {
      event <- if (estimator == "AIPTW") cox("Surv(time, status)", "strata(a)") else c("time", "status")
      list(event, glm(on_covariates("a", data), binomial, data), cox("Surv(time, status == 0)", "strata(a)"))
    } else {
      list(given, "a")
    }
    settings <- list(data = data, times = horizon, estimator = estimator, cause = 1, verbose = FALSE)
    found <- do.call(riskRegression::ate, c(models, settings))$diffRisk
    c(found$estimate, found$se)
  }
}
