# The linked Bayesian bootstrap, with a spline for each arm. Needs model.R, glm.R, bayes.R and samplers.R.

linked_bootstrap <- function(data, outcome, exposure, covariates, family, draws) {
  x <- model.matrix(reformulate(covariates), data)
  a <- data[[exposure]]
  knots <- quartiles(ml_scores(data, exposure, covariates))
  outcome_family <- if (family == "binomial") quasibinomial() else gaussian()
  one_draw <- function() {
    w <- rexp(nrow(x))
    exposure_fit <- glm.fit(x, a, w, family = quasibinomial())
    terms <- cbind(1, ns(exposure_fit$linear.predictors, knots = knots[2], Boundary.knots = knots[-2]))
    mean_at <- function(level) {
      own <- a == level
      beta <- glm.fit(terms[own, ], data[[outcome]][own], w[own], family = outcome_family)$coefficients
      weighted.mean(outcome_family$linkinv(drop(terms %*% beta)), w)
    }
    means <- c(`0` = mean_at(0), `1` = mean_at(1))
    c(exposure_fit$coefficients, means, RD = means[[2]] - means[[1]])
  }
  set.seed(1)
  batch_summary(t(replicate(draws, one_draw())))
}
