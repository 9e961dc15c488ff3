# Multiple imputation and pooling, by mice. Needs model.R and glm.R; a survey also needs survey.R.

with_gaps <- function(data) {
  data <- data[c("stratum", "psu", "weight", "age", "group", "x", "bmi", "a", "time", "died", "y_seen", "event_seen")]
  data$group <- factor(ifelse(data$age %% 6 == 0, NA, as.character(data$group)))
  data$event_seen <- factor(data$event_seen)
  data
}

# This wrote fixtures/data/sampled_mice.csv from sampled.csv.
write_sets <- function(data, path) {
  sets <- mice::mice(with_gaps(data), m = 5, seed = 1, printFlag = FALSE)
  write.csv(mice::complete(sets, "long"), path, row.names = FALSE, quote = FALSE)
}

mice_pool <- function(data, formula, model = "glm", smaller = NULL, design = NULL, ...) {
  library(survival)
  fit_to <- function(set, formula) switch(model,
    glm = converged_glm(set, formula, ...),
    survey = converged_svyglm(design_of(set, design), formula, ...),
    cox = coxph(as.formula(formula), set, control = coxph.control(eps = 1e-13, toler.chol = 1e-15))
  )
  fits <- function(formula) mice::as.mira(lapply(split(data, data$.imp), fit_to, formula))
  complete_df <- if (model == "survey") survey::degf(design_of(data[data$.imp == 1, ], design))
  pooled <- mice::pool(fits(formula), dfcom = complete_df)
  table <- summary(pooled, conf.int = TRUE)
  named <- function(values) setNames(values, table$term)
  result <- lapply(named, X = list(
    estimate = table$estimate, se = table$std.error, lower = table$conf.low, upper = table$conf.high, p = table$p.value,
    within = pooled$pooled$ubar, between = pooled$pooled$b, pooled_df = table$df, missing_information = pooled$pooled$fmi
  ))
  if (!is.null(smaller)) result$test <- as.list(setNames(mice::D1(fits(formula), fits(smaller))$result[1, 1:4],
                                                          c("statistic", "df", "denominator", "p")))
  result
}

# The mean over the sets of some statistics of the imputed values and of a regression, with its Monte Carlo error.
mice_draws <- function(data, columns, m, iterations) {
  data <- with_gaps(data)[columns]
  sets <- mice::mice(data, m = m, maxit = iterations, seed = 1, printFlag = FALSE)
  statistics <- sapply(mice::complete(sets, "all"), function(set) {
    imputed <- function(name) set[is.na(data[[name]]), name]
    c(
      bmi_mean = mean(imputed("bmi")), bmi_sd = sd(imputed("bmi")),
      y = mean(imputed("y_seen")), y_sd = sd(imputed("y_seen")),
      event = mean(imputed("event_seen") == 1), b = mean(imputed("group") == "b"), c = mean(imputed("group") == "c"),
      coef(lm(y_seen ~ a + bmi + group + event_seen, set))
    )
  })
  list(value = rowMeans(statistics), error = apply(statistics, 1, sd) / sqrt(m))
}
