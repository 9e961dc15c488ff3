# The default errors of an effect, where a package computes the same thing. Needs model.R.

# In a linear model without interactions the standardised difference is the exposure's coefficient.
coefficient_jackknife <- function(data, formula, exposure, cluster = NULL) {
  fit <- lm(as.formula(formula), data)
  units <- if (is.null(cluster)) seq_len(nrow(data)) else data[[cluster]]
  covariance <- sandwich::vcovJK(fit, cluster = units, center = "estimate")
  list(estimate = coef(fit)[[exposure]], se = sqrt(covariance[exposure, exposure]))
}

# Wilson's limits for each of some counts of events.
wilson_limits <- function(events, people) {
  one <- function(x, n) as.vector(suppressWarnings(prop.test(x, n, correct = FALSE))$conf.int)
  list(limits = t(mapply(one, unlist(events), unlist(people))))
}
