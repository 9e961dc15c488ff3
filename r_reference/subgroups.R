# Effects in subgroups, rates and dose-response curves, by marginaleffects. Needs model.R and glm.R.

precisely <- list("fdcenter", eps = 1e-5)

# The test of interaction is of the second subgroup's effect less the first's.
effects_by <- function(data, formula, family, exposure, by) {
  fit <- converged_glm(data, formula, family)
  rows <- data[rownames(model.frame(fit)), ]
  rows <- rows[order(rows[[by]]), ]
  compare <- function(measure, ...) {
    marginaleffects::avg_comparisons(fit, variables = exposure, by = by, newdata = rows, comparison = measure,
                                     numderiv = precisely, ...)
  }
  differences <- compare("differenceavg")
  tests <- lapply(c("differenceavg", "lnratioavg", "lnoravg"), compare, hypothesis = "b2 - b1 = 0")
  list(
    estimate = differences$estimate,
    se = differences$std.error,
    interaction = sapply(tests, function(test) test$statistic^2)
  )
}

# Each row is predicted for one unit of time, and weighted by its own.
standardized_rates <- function(data, formula, exposure, person_time) {
  fit <- converged_glm(data, formula, "poisson")
  rows <- data[rownames(model.frame(fit)), ]
  rows$at_risk <- rows[[person_time]]
  rows[[person_time]] <- 1
  found <- sapply(c("differenceavg", "lnratioavg"), function(measure) {
    one <- marginaleffects::avg_comparisons(fit, variables = exposure, newdata = rows, wts = "at_risk",
                                            comparison = measure, numderiv = precisely)
    c(one$estimate, one$std.error)
  })
  list(estimate = unname(found[1, ]), se = unname(found[2, ]))
}

standardized_curve <- function(data, formula, family, exposure, doses) {
  fit <- converged_glm(data, formula, family)
  rows <- data[rownames(model.frame(fit)), ]
  found <- marginaleffects::avg_predictions(fit, variables = setNames(list(unlist(doses)), exposure), newdata = rows,
                                            type = "response", numderiv = precisely)
  list(estimate = found$estimate, se = found$std.error)
}
