# Nearest-neighbour matching by MatchIt, with the errors that its manual advises. Needs model.R, glm.R and weighting.R.

package_match <- function(data, outcome, exposure, covariates, ratio = 1, caliper = NULL, replace = FALSE,
                          exact = NULL) {
  data$position <- seq_len(nrow(data)) - 1
  data <- complete_rows(data, outcome, exposure, covariates, exact)
  found <- MatchIt::matchit(reformulate(covariates, exposure), data, ratio = ratio, caliper = caliper,
                            replace = replace, exact = if (length(exact)) reformulate(unlist(exact)),
                            distance.options = list(epsilon = 1e-14))
  controls <- t(found$match.matrix)
  exposed <- colnames(controls)[col(controls)]
  is_matched <- !is.na(controls)
  matched <- MatchIt::match_data(found, data = data, weights = "matching_weight")
  fit <- lm(reformulate(exposure, outcome), matched, weights = matching_weight)
  covariance <- sandwich::vcovCL(fit, if (!replace) matched$subclass, type = "HC0")
  balance <- summary(found)$sum.matched[-1, "Std. Mean Diff."]
  list(
    exposed = data[exposed[is_matched], "position"],
    unexposed = data[controls[is_matched], "position"],
    RD = coef(fit)[[2]],
    se = sqrt(covariance[2, 2]),
    smd = unname(balance[seq_along(covariates)])
  )
}
