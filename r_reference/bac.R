# Bayesian Adjustment for Confounding: BACprior, bacr, and brute force. Needs model.R and glm.R.

as_omega <- function(omega) as.numeric(unlist(omega))

# An outcome model's mean effect of the exposure, which is its second column; that effect's variance; and its BIC.
model_effect <- function(model, family, binary_exposure) {
  x <- model.matrix(model)[, !is.na(coef(model)), drop = FALSE]
  at <- function(value) replace(x, cbind(seq_len(nrow(x)), 2), value)
  mean_effect <- function(beta) {  # written for complex beta, so that a complex step gives its exact gradient
    mean_of <- function(x) switch(family, gaussian = x %*% beta, poisson = exp(x %*% beta), 1 / (1 + exp(-x %*% beta)))
    if (binary_exposure) return(mean(mean_of(at(1)) - mean_of(at(0))))
    mu <- mean_of(x)
    beta[2] * mean(switch(family, gaussian = 1, poisson = mu, mu * (1 - mu)))
  }
  beta <- unname(na.omit(coef(model)))
  derivative <- function(j) Im(mean_effect(beta + 1e-20i * (seq_along(beta) == j))) / 1e-20
  gradient <- sapply(seq_along(beta), derivative)
  variance <- drop(gradient %*% vcov(model, complete = FALSE) %*% gradient)
  c(effect = mean_effect(beta), variance = variance, bic = BIC(model))
}

# Every pair of models, with glm() and BIC().
brute_force <- function(data, outcome, exposure, covariates, omega, forced = NULL, family = "gaussian") {
  data <- data[rownames(model.frame(reformulate(c(exposure, covariates, forced), outcome), data)), ]
  models <- as.matrix(expand.grid(rep(list(c(FALSE, TRUE)), length(covariates))))
  binary_exposure <- length(unique(data[[exposure]])) == 2
  exposure_family <- if (binary_exposure) "binomial" else "gaussian"
  fit <- function(response, terms, family) {
    converged_glm(data, paste(response, "~", paste(c("1", terms), collapse = " + ")), family)
  }
  outcomes <- apply(models, 1, function(held) {
    model_effect(fit(outcome, c(exposure, forced, covariates[held]), family), family, binary_exposure)
  })
  exposure_bic <- apply(models, 1, function(held) BIC(fit(exposure, c(forced, covariates[held]), exposure_family)))

  # Rows are outcome models and columns exposure models. The prior charges for a covariate in the second alone.
  in_exposure_model_alone <- (!models) %*% t(models)
  log_prior <- log(as_omega(omega)^-in_exposure_model_alone)
  log_joint <- -outer(outcomes["bic", ], exposure_bic, "+") / 2 + log_prior
  joint <- exp(log_joint - max(log_joint))
  joint <- joint / sum(joint)
  p <- rowSums(joint)
  estimate <- sum(p * outcomes["effect", ])
  list(
    estimate = estimate,
    within = sum(p * outcomes["variance", ]),
    between = sum(p * (outcomes["effect", ] - estimate)^2),
    outcome = setNames(drop(p %*% models), covariates),
    exposure = setNames(drop(colSums(joint) %*% models), covariates),
    best = unname(sort(p, decreasing = TRUE)[1:2])
  )
}

bacprior <- function(name, data, ...) {
  pdf(NULL)  # two of its functions plot
  on.exit(dev.off())
  suppressPackageStartupMessages(library(BACprior))
  get(name)(data$Y, data$X, as.matrix(data[grep("^U", names(data))]), ...)
}

bacprior_grid <- function(data, omega, ...) {
  results <- bacprior("BACprior.lm", data, omega = as_omega(omega), ...)$results
  list(estimate = unname(results[, 2]), se = unname(results[, 3]))
}

bacprior_choice <- function(data, omega, by, repeats, seed) {
  set.seed(seed)
  shared <- list(data = data, omega = as_omega(omega), cutoff = 0, maxmodels = 1000)
  if (by == "bootstrap") return(unname(do.call(bacprior, c("BACprior.boot", shared, B = repeats))[[2]]))
  unname(do.call(bacprior, c("BACprior.CV", shared, V = repeats, criterion = c(cv = "CV", cvm = "CVm")[[by]]))[[2]])
}

bacr_summary <- function(data, outcome, exposure, covariates, seed, iterations) {
  suppressPackageStartupMessages(library(bacr))
  set.seed(seed)
  capture.output({
    fit <- bac(data, exposure, outcome, covariates, NULL, "binomial", "gaussian", Inf, iterations, 500, 100, 1)
  })
  list(estimate = mean(fit$ACE), se = sd(fit$ACE))
}

# ---- faults of BACprior

bacprior_fault <- function(data, shift = 0, ...) {
  data$Y <- data$Y + shift * data$X
  right <- brute_force(data, "Y", "X", grep("^U", names(data), value = TRUE), 1)
  list(shown = tryCatch(bacprior_grid(data, 1, ...), error = conditionMessage),
       right = list(estimate = right$estimate, se = sqrt(right$within + right$between)))
}

bacprior_collinear <- function(data) bacprior_fault(transform(data, U9 = U1 - U2))

bacprior_best <- function(data, omega, repeats, seed) {
  set.seed(seed)
  result <- bacprior("BACprior.CV", data, omega = as_omega(omega), V = repeats, cutoff = 0)
  list(shown = result[[1]], right = as_omega(omega)[which.min(result[[2]])])
}
