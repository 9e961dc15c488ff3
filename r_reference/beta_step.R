# The weighted beta-binomial step. Needs model.R and glm.R.

# Each factor in `stretch` makes a draw of the scores from the fitted log odds, which are also what `debias` uses.
beta_parameters <- function(data, outcome, exposure, covariates, size, debias, stretch) {
  eta <- converged_glm(data, deparse1(reformulate(covariates, exposure)), "binomial")$linear.predictors
  arm <- function(level) {
    own <- data[[exposure]] == level
    y <- data[[outcome]][own]
    z <- eta[own]
    w <- 1 / plogis((2 * level - 1) * outer(z, stretch))
    m <- apply(w, 2, weighted.mean, x = y)
    n <- if (size == "kish") colSums(w)^2 / colSums(w^2) else sum(own)
    if (debias) {
      line <- summary(lm(y ~ z))
      gap <- mean(eta) - mean(apply(w, 2, weighted.mean, x = z))
      m <- m + gap * coef(line)[2, 1]
      n <- 1 / (1 / n + gap^2 * line$cov.unscaled[2, 2])
    }
    1 + n * cbind(m, 1 - m)
  }
  list(a = unname(cbind(arm(0)[, 1], arm(1)[, 1])), b = unname(cbind(arm(0)[, 2], arm(1)[, 2])))
}
