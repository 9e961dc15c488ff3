# Weighting and doubly robust estimators. Needs model.R and glm.R.

complete_rows <- function(data, ...) data[rownames(model.frame(reformulate(c(...)), data)), ]
scores_of <- function(data, exposure, covariates) {
  fitted(converged_glm(data, deparse1(reformulate(covariates, exposure)), "binomial"))
}
tilt <- function(e, estimand) switch(estimand, ATE = 1, ATT = e, ATC = 1 - e, overlap = e * (1 - e))
weights_of <- function(a, e, estimand) tilt(e, estimand) * (a / e + (1 - a) / (1 - e))

survey_ipw <- function(data, outcome, exposure, covariates, estimand = "ATE") {
  data <- complete_rows(data, outcome, exposure, covariates)
  w <- weights_of(data[[exposure]], scores_of(data, exposure, covariates), estimand)
  fit <- survey::svyglm(reformulate(exposure, outcome), survey::svydesign(~1, weights = w, data = data))
  list(estimate = coef(fit)[[2]], se = sqrt(vcov(fit)[2, 2]))
}

package_tmle <- function(data, outcome, exposure, covariates, family, target_weights = FALSE) {
  data <- complete_rows(data, outcome, exposure, covariates)
  model <- converged_glm(data, deparse1(reformulate(c(exposure, covariates), outcome)), family)
  q <- sapply(0:1, function(value) predict(model, replace(data, exposure, value), type = "response"))
  set.seed(1)
  fit <- tmle::tmle(data[[outcome]], data[[exposure]], model.matrix(reformulate(covariates), data)[, -1], Q = q,
                    g1W = scores_of(data, exposure, covariates), family = family, gbound = 1e-9, evalATT = FALSE,
                    target.gwt = target_weights)
  result <- list(RD = fit$estimates$ATE$psi, se = sqrt(fit$estimates$ATE$var.psi))
  c(result, if (family == "binomial") list(RR = fit$estimates$RR$psi, OR = fit$estimates$OR$psi))
}

# M-estimation written out: stack every equation, solve by Newton's method, and take the sandwich.
# The equations accept complex parameters, so that a complex step gives their exact Jacobian.
stacked <- function(data, outcome, exposure, covariates, method, estimand, family = "gaussian", by_arm = FALSE,
                    truncate = 0, cluster = NULL, target_weights = FALSE) {
  data <- complete_rows(data, outcome, exposure, covariates)
  y <- data[[outcome]]
  a <- data[[exposure]]
  u <- qr.Q(qr(model.matrix(reformulate(covariates), data))) * sqrt(nrow(data))
  design <- function(a) cbind(u, if (by_arm) a * u else a)
  expit <- function(x) 1 / (1 + exp(-x))
  mean_of <- switch(family, gaussian = identity, binomial = expit, poisson = exp)
  clip <- function(x, bound) ifelse(Re(x) < bound, bound, ifelse(Re(x) > 1 - bound, 1 - bound, x))
  target <- switch(estimand, ATT = a, ATC = 1 - a, 1)
  part <- rep(c("gamma", "beta", "shift", "mean"), c(ncol(u), ncol(design(a)), 2, 2))
  equations <- function(theta) {
    theta <- split(theta, part)
    e <- drop(expit(u %*% theta$gamma))
    w <- weights_of(a, clip(e, truncate), estimand)
    arms <- lapply(1:2, function(k) {
      own <- w * (a == k - 1)
      m <- drop(mean_of(design(0 * a + k - 1) %*% theta$beta))
      if (method == "ipw") return(cbind(theta$shift[k], own * (y - theta$mean[k])))
      if (method == "aipw") return(cbind(theta$shift[k], target * (m - theta$mean[k]) + own * (y - m)))
      scaled <- clip((m - min(y)) / diff(range(y)), if (family == "binomial") 0 else 0.0005)
      covariate <- if (target_weights) 1 else weights_of(k - 1, clip(e, truncate), estimand)
      m <- min(y) + diff(range(y)) * expit(log(scaled / (1 - scaled)) + theta$shift[k] * covariate)
      cbind(own * (y - m), target * (m - theta$mean[k]))
    })
    cbind(u * (a - e), design(a) * drop(y - mean_of(design(a) %*% theta$beta)), arms[[1]], arms[[2]])
  }
  jacobian <- function(theta) {
    derivative <- function(j) {
      stepped <- theta + 1e-20i * (seq_along(theta) == j)
      Im(colSums(equations(stepped))) / 1e-20
    }
    sapply(seq_along(theta), derivative)
  }
  start <- function(x, y, family) glm.fit(x, y, family = get(family)())$coefficients
  theta <- unname(c(start(u, a, "binomial"), start(design(a), y, family), 0, 0, mean(y), mean(y)))
  for (step in 1:8) theta <- theta - solve(jacobian(theta), colSums(equations(theta)))
  influence <- (equations(theta) %*% t(solve(jacobian(theta))))[, part == "mean"]
  if (!is.null(cluster)) {
    influence <- rowsum(influence, data[[cluster]])
    influence <- influence * sqrt(nrow(influence) / (nrow(influence) - 1))
  }
  on_difference <- influence %*% c(-1, 1)
  list(means = theta[part == "mean"], mean_se = sqrt(colSums(influence^2)), se = sqrt(sum(on_difference^2)))
}

# Weighted moments from cov.wt(). Every level of a factor counts, and a binary variance is p(1 - p).
weighted_balance <- function(data, exposure, covariates, estimand) {
  data <- complete_rows(data, exposure, covariates)
  a <- data[[exposure]]
  w <- weights_of(a, scores_of(data, exposure, covariates), estimand)
  x <- do.call(cbind, lapply(covariates, function(term) model.matrix(reformulate(c(0, term)), data)))
  binary <- apply(x, 2, function(column) all(column %in% 0:1))
  moments <- function(w) lapply(0:1, function(arm) cov.wt(x[a == arm, ], w[a == arm]))
  before <- moments(0 * w + 1)
  variances <- sapply(before, function(arm) ifelse(binary, arm$center * (1 - arm$center), diag(arm$cov)))
  scale <- sqrt(drop(variances %*% switch(estimand, ATT = 0:1, ATC = 1:0, c(0.5, 0.5))))
  smd <- function(arms) (arms[[2]]$center - arms[[1]]$center) / scale
  ratio <- function(arms) ifelse(binary, NA, diag(arms[[2]]$cov) / diag(arms[[1]]$cov))
  after <- moments(w)
  list(
    smd_before = smd(before),
    smd_after = smd(after),
    vr_before = ratio(before),
    vr_after = ratio(after),
    ess = as.vector(tapply(w, a, function(w) sum(w)^2 / sum(w^2)))
  )
}
