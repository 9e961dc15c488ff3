# The second step of bayes_ipw, on made-up draws: each factor in `stretch` multiplies the fitted log odds.
# Needs model.R and glm.R.

stretched_scores <- function(data, exposure, covariates, stretch) {
  eta <- converged_glm(data, deparse1(reformulate(covariates, exposure)), "binomial")$linear.predictors
  plogis(outer(eta, stretch))
}

# Spertus and Normand's beta posteriors, with a row for each draw and a column for each arm.
beta_parameters <- function(data, outcome, exposure, covariates, size, stretch) {
  scores <- stretched_scores(data, exposure, covariates, stretch)
  arm <- function(level) {
    own <- data[[exposure]] == level
    w <- 1 / (if (level == 1) scores else 1 - scores)[own, ]
    risk <- apply(w, 2, weighted.mean, x = data[[outcome]][own])
    n <- if (size == "kish") colSums(w)^2 / colSums(w^2) else sum(own)
    1 + n * cbind(risk, 1 - risk)
  }
  list(a = unname(cbind(arm(0)[, 1], arm(1)[, 1])), b = unname(cbind(arm(0)[, 2], arm(1)[, 2])))
}

# The doubly robust means in each draw, and each row's influence on their average: its derivative in the row's count.
augmented_draws <- function(data, outcome, exposure, covariates, estimand, family, stretch) {
  scores <- stretched_scores(data, exposure, covariates, stretch)
  fit <- converged_glm(data, deparse1(reformulate(c(exposure, covariates), outcome)), family)
  a <- data[[exposure]]
  arm <- function(level) {
    eta <- predict(fit, replace(data, exposure, level))
    mean_in_draw <- function(draw, counts) {
      e <- scores[, draw]
      predicted <- fit$family$linkinv(eta * stretch[draw])
      tilt <- switch(estimand, ATE = 1, ATT = e, overlap = e * (1 - e))
      target <- counts * (if (estimand == "ATT") a else tilt)
      w <- counts * (a == level) * tilt / (if (level == 1) e else 1 - e)
      sum(target * predicted) / sum(target) + sum(w * (data[[outcome]] - predicted)) / sum(w)
    }
    means <- function(counts) sapply(seq_along(stretch), mean_in_draw, counts = counts)
    complex_step <- function(row) Im(mean(means(1 + 1e-20i * (seq_along(a) == row)))) / 1e-20
    list(means = means(rep(1, length(a))), influence = sapply(1:20, complex_step))
  }
  list(unexposed = arm(0), exposed = arm(1))
}
