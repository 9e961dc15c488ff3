# Each function shows one fault of R. It returns `shown`, what the usual call gives, and `right`, worked
# out another way. Needs model.R, glm.R, logistf.R and direct.R.

fault <- function(shown, right) {
  list(shown = tryCatch(suppressWarnings(shown), error = conditionMessage), right = right)
}
plain <- function(data, formula, ...) call_model(logistf, data, formula, ...)
tight_flic <- function(data, formula, ...) flic(tight_logistf(data, formula, ...), data = data)
direct <- function(data, formula, ...) direct_firth(model_parts(data, formula, ...))
se_of <- function(fit) setNames(sqrt(diag(fit$var)), names(coef(fit)))

# ---- glm and formulas

glm_covariance_behind <- function(data, formula) {
  fit <- glm(as.formula(formula), binomial, data, control = list(epsilon = 1e-8))
  fault(sqrt(diag(vcov(fit))), sqrt(diag(vcov(converged_glm(data, formula, "binomial")))))
}
glm_tight_epsilon <- function(data, formula) {
  fit <- function() glm(as.formula(formula), binomial, data, control = list(epsilon = 1e-14))
  fault(coef(fit()), coef(converged_glm(data, formula, "binomial")))
}
glm_confint <- function(data, formula) {
  fit <- converged_glm(data, formula, "binomial")
  fault(suppressMessages(confint(fit))[, 2], tight_logistf(data, formula, firth = FALSE)$ci.upper)
}
glm_zero_weight <- function(data, formula, family) {
  criteria <- function(fit) list(loglik = c(logLik(fit)), bic = BIC(fit))
  data$w <- data$w - 1
  fault(criteria(converged_glm(data, formula, family, weights = "w")),
        criteria(converged_glm(data[data$w > 0, ], formula, family, weights = "w")))
}
glm_fractional_weights <- function(data, formula, weights) {
  fit <- converged_glm(data, formula, "binomial", weights = weights)
  fault(c(logLik(fit)), sum(fit$prior.weights * dbinom(fit$y, 1, fitted(fit), log = TRUE)))
}
# Coefficients that cannot be estimated without some one cluster have no error. Each row is a cluster by default.
glm_no_robust_error <- function(data, formula, type, cluster = NULL) {
  fit <- converged_glm(data, formula)
  covariance <- if (is.null(cluster)) sandwich::vcovHC(fit, type) else sandwich::vcovCL(fit, data[[cluster]], type)
  se <- sqrt(diag(covariance))
  x <- model.matrix(fit)
  groups <- if (is.null(cluster)) seq_len(nrow(x)) else data[[cluster]]
  estimable_without <- function(group) {
    others <- x[groups != group, ]
    sapply(seq_len(ncol(x)), function(j) qr(others[, -j])$rank < qr(others)$rank)
  }
  estimable <- apply(sapply(unique(groups), estimable_without), 1, all)
  fault(se, replace(se, !estimable, NA))
}
formula_state <- function(data, formula) {
  fit <- glm(as.formula(formula), data = data)
  fault(unname(predict(fit, data[1:5, ])), unname(fitted(fit)[1:5]))
}

# ---- logistf

firth_coef <- function(data, formula, ...) {
  fault(coef(tight_logistf(data, formula, ..., pl = FALSE)), direct(data, formula, ...)$coef)
}
firth_default_coef <- function(data, formula) {
  fault(coef(plain(data, formula, pl = FALSE)), direct(data, formula)$coef)
}
firth_started_high <- function(data, formula) {
  right <- direct(data, formula)
  fault(plain(data, formula, init = right$coef, pl = FALSE)$loglik[["full"]], right$loglik)
}
firth_upper <- function(data, formula, column) {
  fault(tight_logistf(data, formula)$ci.upper[[column]], direct(data, formula)$limit(column, 1))
}
firth_p <- function(data, formula, column) {
  fault(tight_logistf(data, formula)$prob[[column]], direct(data, formula)$p(column))
}
firth_unchecked_p <- function(data, formula, column) {
  start <- coef(glm(as.formula(formula), binomial, data))
  fault(plain(data, formula, init = start)$prob[[column]], direct(data, formula)$p(column))
}
firth_null <- function(data, formula) {
  right <- direct(data, formula)
  fault(tight_logistf(data, formula)$loglik[["null"]], right$at(seq_along(right$coef), 0))
}
firth_predict_offset <- function(data, formula) {
  parts <- model_parts(data, formula)
  right <- plogis(drop(parts$x %*% direct_firth(parts)$coef) + parts$offset)
  fault(unname(predict(tight_logistf(data, formula), data[1:5, ], type = "response")), unname(right[1:5]))
}
firth_predict_limits <- function(data, formula) {
  fit <- tight_logistf(data, formula)
  link <- predict(fit, data[1:5, ], se.fit = TRUE)
  fault(unname(predict(fit, data[1:5, ], type = "response", se.fit = TRUE)$upper),
        unname(plogis(link$fit + qnorm(0.975) * link$se.fit)))
}
firth_predict_text <- function(data, formula) {
  fit <- tight_logistf(data, formula)
  as_text <- function(rows) data.frame(lapply(rows, function(x) if (is.factor(x)) as.character(x) else x))
  fault(unname(predict(tight_logistf(as_text(data), formula), as_text(data[1, ]))), fit$linear.predictors[[1]])
}
firth_aic <- function(data, formula) {
  right <- direct(data, formula)
  slopes <- seq_along(right$coef)[-1]
  statistic <- 2 * (right$loglik - right$at(slopes, 0))
  fault(extractAIC(tight_logistf(data, formula))[[2]], 2 * length(slopes) - statistic)
}
firth_counts <- function(data, formula) {
  fault(coef(tight_logistf(data, formula)), direct_firth(binary_parts(data, formula))$coef)
}
firth_dot_p <- function(data, formula, column) {
  fit <- tight_logistf(data[c("y", "x", "a")], "y ~ .", data$w)
  fault(logistftest(fit, test = column)$prob[[1]], direct(data, formula, "w")$p(column))
}
firth_drop1_ordered <- function(data, formula) {
  statistic <- function(data) drop1(tight_logistf(data, formula))[, "ChiSq"]
  fault(statistic(data), statistic(transform(data, grade = factor(grade, ordered = FALSE))))
}
firth_obscure_error <- function(data, formula) {
  shown <- tryCatch(coef(plain(data, formula)), error = conditionMessage)
  stopifnot(is.character(shown))
  fault(shown, "refused")
}

# ---- flic and flac

flic_quantity <- function(data, formula, ..., quantity) {
  of <- function(fit) {
    switch(quantity, coef = coef(fit), se = se_of(fit), p = fit$prob[[1]], loglik = fit$loglik[["full"]])
  }
  right <- flic_summary(data, formula, ...)
  fault(of(tight_flic(data, formula, ...)), if (quantity == "p") right$p[[1]] else right[[quantity]])
}
flic_mean_prediction <- function(data, formula) {
  fault(mean(tight_flic(data, formula)$predict), mean(model_parts(data, formula)$y))
}
flic_option_weights <- function(data, formula, weights) {
  fault(coef(tight_logistf(data, formula, weights, flic = TRUE)), flic_summary(data, formula, weights)$coef)
}
flic_option_missing <- function(data, formula) {
  fault(coef(tight_logistf(data, formula, flic = TRUE)), flic_summary(data, formula)$coef)
}
flic_undefined <- function(data, formula) {
  shown <- suppressWarnings(coef(flic(plain(data, formula), data = data)))
  stopifnot(is.finite(shown))
  fault(shown, "refused")
}
flic_alpha <- function(data, formula) {
  fault(tight_flic(data, formula, alpha = 0.2)$ci.lower[[1]], flic_summary(data, formula, alpha = 0.2)$lower[[1]])
}
flac_coef <- function(data, formula) {
  right <- flac_summary(data, formula, limits = FALSE)$coef
  fault(coef(flac(tight_logistf(data, formula, pl = FALSE), data = data)), right)
}
# logistf stops early on these data, so both stages of FLAC are done without it.
flac_probability_one <- function(data, formula) {
  parts <- model_parts(data, formula)
  eta <- drop(parts$x %*% direct_firth(parts)$coef)
  h <- hat(parts$x * sqrt(dlogis(eta)), intercept = FALSE)
  x <- cbind(rbind(parts$x, parts$x), rep(0:1, each = length(h)))
  y <- c(parts$y, rep(0.5, length(h)))
  stacked <- restart(function(start) glm.fit(x, y, c(parts$w, h), start, family = quasibinomial()))
  fault(coef(call_model(flac, data, formula, pl = FALSE)), head(stacked$coefficients, -1))
}
