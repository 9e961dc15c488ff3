# Effects, balance and characteristics in a survey, and with lost outcomes. Needs model.R, glm.R and survey.R.

# Each row's prediction at both levels of the exposure.
at_levels <- function(fit, data, exposure) {
  sapply(0:1, function(level) as.vector(predict(fit, replace(data, exposure, level), type = "response")))
}

# The three models of a doubly robust estimator, fitted with the weights `w`.
nuisance <- function(data, outcome, exposure, covariates, family, w = rep(1, nrow(data))) {
  data$followed <- as.numeric(!is.na(data[[outcome]]))
  fit <- function(left, right, family) converged_glm(data, deparse1(reformulate(right, left)), family, weights = w)
  followed <- matrix(1, nrow(data), 2)
  if (!all(data$followed == 1)) followed <- at_levels(fit("followed", c(exposure, covariates), "quasibinomial"), data, exposure)
  list(
    score = unname(fitted(fit(exposure, covariates, "quasibinomial"))),
    followed = followed,
    mean = at_levels(fit(outcome, c(exposure, covariates), sub("binomial", "quasibinomial", family)), data, exposure)
  )
}

tmle_with_delta <- function(data, outcome, exposure, covariates, family, target_weights) {
  models <- nuisance(data, outcome, exposure, covariates, family)
  y <- data[[outcome]]
  set.seed(1)
  fit <- tmle::tmle(y, data[[exposure]], model.matrix(reformulate(covariates), data)[, -1], Delta = as.numeric(!is.na(y)),
                    Q = models$mean, g1W = models$score, pDelta1 = models$followed, family = family, gbound = 1e-9,
                    evalATT = FALSE, target.gwt = target_weights)
  result <- list(RD = fit$estimates$ATE$psi, se = sqrt(fit$estimates$ATE$var.psi))
  c(result, if (family == "binomial") list(RR = fit$estimates$RR$psi, OR = fit$estimates$OR$psi))
}

# svyglm takes the weights for the exposure as known.
svyglm_ipw <- function(data, design, outcome, exposure, covariates) {
  score <- fitted(converged_svyglm(design_of(data, design), deparse1(reformulate(covariates, exposure)), "binomial"))
  data[[design$weights]] <- data[[design$weights]] / ifelse(data[[exposure]] == 1, score, 1 - score)
  fit <- converged_svyglm(design_of(data, design), deparse1(reformulate(exposure, outcome)))
  limits <- confint(fit, ddf = survey::degf(fit$survey.design))
  list(estimate = coef(fit)[[2]], se = sqrt(vcov(fit)[2, 2]), lower = limits[2, 1], upper = limits[2, 2])
}

# Linearisation from its definition: a cluster's influence is the estimate's derivative in its weights, with every
# model refitted. survey then gives the variance of the total of those.
linearised_effect <- function(data, design, outcome, exposure, covariates, family, method) {
  y <- ifelse(is.na(data[[outcome]]), 0, data[[outcome]])
  estimate <- function(w) {
    models <- nuisance(data, outcome, exposure, covariates, family, w)
    chances <- cbind(1 - models$score, models$score) * models$followed
    weights <- w * outer(data[[exposure]], 0:1, "==") * (!is.na(data[[outcome]])) / chances
    means <- switch(method,
      ipw = colSums(weights * y) / colSums(weights),
      aipw = colSums(w * models$mean + weights * (y - models$mean)) / sum(w)
    )
    diff(means)
  }
  w <- data[[design$weights]] / mean(data[[design$weights]])
  clusters <- interaction(data[c(design$strata, design$cluster)], drop = TRUE)
  derivative <- function(cluster, h = 5e-4) {
    (estimate(w * (1 + h * (clusters == cluster))) - estimate(w * (1 - h * (clusters == cluster)))) / (2 * h)
  }
  totals <- data.frame(influence = sapply(levels(clusters), derivative), stratum = tapply(data[[design$strata]], clusters, min))
  drawn <- survey::svydesign(~1, strata = ~stratum, weights = rep(1, nrow(totals)), data = totals)
  list(estimate = estimate(w), se = c(survey::SE(survey::svytotal(~influence, drawn))))
}

predictive_margins <- function(data, design, formula, exposure, family) {
  drawn <- design_of(data, design)
  fit <- converged_svyglm(drawn, formula, family)
  found <- marginaleffects::avg_predictions(fit, variables = setNames(list(0:1), exposure), wts = weights(drawn),
                                            newdata = data, numderiv = "richardson")
  list(means = found$estimate, mean_se = found$std.error)
}

survey_characteristics <- function(data, design, exposure, number, category) {
  drawn <- design_of(data, design)
  x <- reformulate(number)
  by_group <- function(statistic) {
    sapply(sort(unique(data[[exposure]])), function(group) statistic(drawn[drawn$variables[[exposure]] == group, ]))
  }
  means_test <- survey::regTermTest(survey::svyglm(reformulate(exposure, number), drawn), reformulate(exposure), df = Inf)
  df <- survey::degf(drawn) - means_test$df + 1
  list(
    mean = c(by_group(function(part) unname(coef(survey::svymean(x, part)))), use.names = FALSE),
    sd = c(by_group(function(part) sqrt(c(coef(survey::svyvar(x, part))))), use.names = FALSE),
    quartiles = c(by_group(function(part) coef(survey::svyquantile(x, part, c(0.25, 0.5, 0.75), ci = FALSE)))),
    percent = 100 * c(prop.table(survey::svytable(reformulate(c(exposure, category)), drawn), 1)),
    number = list(p = pf(c(means_test$chisq) * df / (survey::degf(drawn) * means_test$df), means_test$df, df, lower.tail = FALSE)),
    category = list(p = unname(survey::svychisq(reformulate(c(exposure, category)), drawn)$p.value))
  )
}
