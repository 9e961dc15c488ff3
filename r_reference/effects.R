# Marginal effects. Needs model.R, glm.R and logistf.R.

marginal_effects <- function(data, formula, family, link = NULL, weights = NULL, exposure, values, target = "all") {
  values <- unlist(values)
  fit <- converged_glm(data, formula, family, link, weights = weights)
  rows <- data[rownames(model.frame(fit)), ]
  rows$weight <- fit$prior.weights
  if (is.factor(rows[[exposure]])) rows[[exposure]] <- droplevels(rows[[exposure]])
  if (target != "all") rows <- rows[rows[[exposure]] == values[if (target == "exposed") 2 else 1], ]
  measures <- c(RD = "differenceavg", RR = "lnratioavg", OR = "lnoravg")
  measures <- head(measures, switch(family, gaussian = 1, binomial = , quasibinomial = 3, 2))
  found <- sapply(measures, function(measure) {
    one <- marginaleffects::avg_comparisons(
      fit, variables = setNames(list(values), exposure), newdata = rows, wts = "weight",
      comparison = measure, numderiv = list("fdcenter", eps = 1e-5)
    )
    c(one$estimate, one$std.error)
  })
  list(estimate = setNames(found[1, ], names(measures)), se = setNames(found[2, ], names(measures)))
}

# The risk ratio of a FLIC or glm fit in each of boot()'s replicates.
boot_standardized <- function(data, formula, model, exposure, seed, n_boot) {
  ratio <- function(data, rows) {
    data <- droplevels(data[rows, ])
    beta <- switch(model,
      glm = coef(converged_glm(data, formula, "binomial")),
      flic = flic_summary(data, formula, limits = FALSE)$coef
    )
    risk <- function(value) mean(plogis(model_parts(replace(data, exposure, value), formula)$x %*% beta))
    risk(1) / risk(0)
  }
  set.seed(seed)
  result <- boot::boot(data, ratio, n_boot)
  list(replicates = c(result$t), limits = quantile(result$t, c(0.025, 0.975), names = FALSE))
}
