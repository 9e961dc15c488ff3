# Fit a Python model's rows, or test its samples, as an R user would. `check` takes each result as it takes a script's.

model_frame <- function(given) {
  columns <- given[intersect(c("y", "w", "offset", "stop", "start", "strata", "cluster"), names(given))]
  frame <- as.data.frame(Filter(Negate(is.null), columns))
  if (!is.null(given[["x"]])) frame$x <- given$x
  frame
}

family_of <- function(given) getExportedValue("stats", given$family)(link = given$link)

with_covariance <- function(fit, given, covariance = NULL) {
  if (!is.null(given[["cluster"]])) {
    covariance <- sandwich::vcovCL(fit, cluster = given$cluster, type = "HC1")
  } else if (startsWith(given$covariance, "HC")) {
    covariance <- sandwich::vcovHC(fit, type = given$covariance)
  }
  if (is.null(covariance)) return(fit)
  list(fit = fit, se = sqrt(diag(covariance)))
}

refit_glm <- function(given) {
  data <- model_frame(given)
  control <- glm.control(epsilon = 1e-12, maxit = 100)
  if (!is.null(given[["theta"]])) {
    fit <- glm(y ~ 0 + x + offset(offset), MASS::negative.binomial(given$theta), data, weights = w, control = control)
    return(with_covariance(fit, given, vcov(fit, dispersion = 1, complete = FALSE)))
  }
  if (given$family == "negative binomial") return(MASS::glm.nb(y ~ 0 + x + offset(offset), data))
  with_covariance(glm(y ~ 0 + x + offset(offset), family_of(given), data, weights = w, control = control), given)
}

refit_firth <- function(given) {
  data <- model_frame(given)
  data$x <- data$x[, -1, drop = FALSE]
  logistf::logistf(y ~ x, data, weights = w, pl = FALSE)
}

refit_gee <- function(given) {
  data <- model_frame(given)
  data <- data[order(data$cluster), ]
  geepack::geeglm(
    y ~ 0 + x + offset(offset), family_of(given), data, weights = w, id = cluster, corstr = given$correlation
  )
}

refit_mixed <- function(given) {
  data <- model_frame(given)
  data$z <- given$random
  lme4::lmer(y ~ 0 + x + (0 + z | cluster), data, REML = given$reml)
}

refit_multinomial <- function(given) {
  nnet::multinom(factor(y) ~ 0 + x, model_frame(given), trace = FALSE, reltol = 1e-14, maxit = 2000, Hess = TRUE)
}

refit_ordinal <- function(given) {
  link <- if (given$distribution == "norm") "probit" else "logistic"
  MASS::polr(factor(y) ~ x, model_frame(given), Hess = TRUE, method = link, control = list(reltol = 1e-14))
}

times_of <- function(data) {
  if (is.null(data[["start"]])) survival::Surv(data$stop, data$y) else survival::Surv(data$start, data$stop, data$y)
}

refit_cox <- function(given) {
  strata <- survival::strata
  data <- model_frame(given)
  data$times <- times_of(data)
  data$group <- if (is.null(data[["strata"]])) 1 else data$strata
  is_robust <- given$covariance == "robust" || !is.null(given[["cluster"]])
  if (is.null(data[["cluster"]])) data$cluster <- seq_len(nrow(data))
  model <- times ~ x + strata(group) + offset(offset)
  if (!is_robust) return(survival::coxph(model, data, weights = w, ties = given$ties, robust = FALSE, model = TRUE))
  fit <- survival::coxph(model, data, weights = w, ties = given$ties, cluster = cluster, model = TRUE)
  list(fit = fit, se = sqrt(diag(fit$var)), untied_se = if (is.null(data[["start"]])) untied_errors(fit, model, data))
}

# lifelines' robust errors take tied rows one after another.
untied_errors <- function(fit, model, data) {
  data$times <- survival::Surv(order(order(data$stop, data$y)), data$y)
  at_estimate <- survival::coxph(model, data, weights = w, init = coef(fit), iter.max = 0, robust = FALSE, model = TRUE)
  scores <- rowsum(as.matrix(residuals(at_estimate, "score")) * data$w, data$cluster)
  sqrt(colSums((scores %*% fit$naive.var)^2))
}

refit_curve <- function(given) {
  data <- model_frame(given)
  survival::survfit(times_of(data) ~ 1, data, weights = w)
}

# An option that the Python call left out has R's default, so that a default of SciPy's that differs comes to light.
refit_test <- function(given) {
  x <- if (length(given$samples)) given$samples[[1]]
  y <- if (length(given$samples) > 1) given$samples[[2]]
  option <- function(name, default) if (is.null(given$options[[name]])) default else given$options[[name]]
  side <- sub("-", ".", option("alternative", "two-sided"))
  exact <- switch(option("method", "auto"), exact = TRUE, asymptotic = , approx = FALSE)
  groups <- list(value = unlist(given$samples), group = rep(seq_along(given$samples), lengths(given$samples)))
  switch(given$test,
    ttest_ind = t.test(x, y, side, var.equal = option("equal_var", FALSE)),
    ttest_rel = t.test(x, y, side, paired = TRUE),
    ttest_1samp = t.test(x, alternative = side, mu = option("popmean", 0)),
    mannwhitneyu = wilcox.test(x, y, side, exact = exact, correct = option("use_continuity", TRUE)),
    wilcoxon = wilcox.test(x, y, side, paired = !is.null(y), exact = exact, correct = option("correction", TRUE)),
    pearsonr = cor.test(x, y, side),
    spearmanr = cor.test(x, y, side, "spearman", exact = FALSE),
    kendalltau = cor.test(x, y, side, "kendall", exact = exact),
    chi2_contingency = chisq.test(x, correct = option("correction", TRUE)),
    fisher_exact = fisher.test(x, alternative = side),
    binomtest = binom.test(given$options$k, given$options$n, option("p", 0.5), side),
    kruskal = kruskal.test(given$samples),
    bartlett = bartlett.test(given$samples),
    shapiro = shapiro.test(x),
    f_oneway = oneway.test(value ~ group, groups, var.equal = option("equal_var", TRUE)),
    stop("no counterpart of ", given$test, " is known")
  )
}

refit <- function(given) {
  tryCatch(suppressWarnings(get(paste0("refit_", given$method))(given)), error = function(e) {
    list(failure = conditionMessage(e))
  })
}
