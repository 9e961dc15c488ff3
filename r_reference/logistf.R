# logistf, made to converge fully, by the route on which each quantity is right. Needs model.R.

suppressPackageStartupMessages(library(logistf))

# logistf's steps are capped, and its tolerances absolute, in the covariates' own units. Long
# steps can land where its information matrix is singular.
tight <- function(tolerance = 1e-11, maxit = 1000) {
  list(
    control = logistf.control(maxit = maxit, maxstep = 1, lconv = tolerance, gconv = tolerance, xconv = tolerance),
    plcontrol = logistpl.control(maxit = maxit, maxstep = 1, lconv = tolerance, xconv = tolerance)
  )
}

tight_logistf <- function(data, formula, ...) do.call(call_model, c(list(logistf, data, formula, ...), tight()))

# The model with a 0/1 outcome: a proportion becomes an event and a non-event with weights.
binary_parts <- function(...) {
  parts <- model_parts(...)
  y <- parts$y
  if (is.character(y)) y <- factor(y)
  if (is.factor(y)) y <- y != levels(y)[1]
  if (NCOL(y) == 1) y <- cbind(y, 1 - y)
  counts <- parts$w * y
  cells <- which(counts > 0, arr.ind = TRUE)
  cells <- cells[order(cells[, 1]), , drop = FALSE]
  rows <- cells[, 1]
  list(
    x = parts$x[rows, , drop = FALSE],
    y = 2 - cells[, 2],  # the first column holds the events
    w = counts[cells],
    offset = parts$offset[rows],
    intercept = parts$intercept,
    nobs = sum(rowSums(counts) > 0)
  )
}

# logistf on orthogonal columns with the same span, on which it converges whatever the units. The first
# is column j less its regression on the others, so its coefficient is still j's, times `scale`.
# Under separation logistf can fail there, and then it gets the columns as they are.
orthogonal_logistf <- function(parts, j, ...) {
  k <- ncol(parts$x)
  x <- parts$x[, c(seq_len(k)[-j], j), drop = FALSE]
  columns <- paste0("z", seq_len(k))
  fit_to <- function(z, scales) {
    frame <- setNames(data.frame(parts$y, parts$offset, z[, k:1, drop = FALSE]), c("y", "o", columns))
    fit <- tight_logistf(frame, paste("y ~ 0 + offset(o) +", paste(columns, collapse = " + ")), parts$w, ...)
    list(fit = fit, scale = scales[[k]], log_scale = sum(log(scales)))
  }
  decomposition <- qr(x, tol = 0)
  diagonal <- diag(qr.R(decomposition))
  size <- sqrt(nrow(x)) * sign(diagonal)
  orthogonal <- sweep(qr.Q(decomposition), 2, size, "*")
  tryCatch(fit_to(orthogonal, diagonal / size), error = function(e) fit_to(x, rep(1, k)))
}

# logistf's own p-value is one minus a probability, which rounds to zero.
upper_tail <- function(test) pchisq(2 * abs(diff(unname(test$loglik))), test$df, lower.tail = FALSE)

# Estimates, tests and limits for the first `shown` columns.
matrix_summary <- function(parts, firth, limits, alpha, shown = ncol(parts$x)) {
  columns <- setNames(seq_len(shown), colnames(parts$x)[seq_len(shown)])
  each <- lapply(columns, function(j) {
    profiled <- limits || ncol(parts$x) == 1
    one <- orthogonal_logistf(parts, j, firth = firth, alpha = alpha, pl = profiled, plconf = 1)
    p <- if (ncol(parts$x) == 1) one$fit$prob[[1]] else upper_tail(logistftest(one$fit, test = 1, firth = firth))
    c(one, list(p = p, lower = one$fit$ci.lower[[1]] / one$scale, upper = one$fit$ci.upper[[1]] / one$scale))
  })
  first <- each[[1]]
  of_each <- function(name) sapply(each, `[[`, name)
  result <- list(
    columns = names(columns),
    coef = sapply(each, function(one) coef(one$fit)[[1]] / one$scale),
    se = sapply(each, function(one) sqrt(one$fit$var[1, 1]) / one$scale),
    p = of_each("p"),
    nobs = parts$nobs,
    loglik = first$fit$loglik[["full"]] + firth * first$log_scale  # the penalty depends on the columns' scale
  )
  if (parts$intercept && shown > 1) {  # the intercept, and any columns not shown, stay free
    free <- c(1, seq_len(ncol(parts$x))[-columns])
    slopes_last <- modifyList(parts, list(x = parts$x[, c(free, columns[-1])]))
    null <- orthogonal_logistf(slopes_last, ncol(parts$x), firth = firth, pl = FALSE)
    loss <- diff(unname(logistftest(null$fit, test = seq_len(shown - 1), firth = firth)$loglik))
    result$null_loglik <- result$loglik - abs(loss)
  }
  c(result, if (limits) list(lower = of_each("lower"), upper = of_each("upper")))
}

firth_summary <- function(data, formula, ..., limits = TRUE, alpha = 0.05) {
  matrix_summary(binary_parts(data, formula, ...), TRUE, limits, alpha)
}

# Neither flic() nor logistf(flic = TRUE) is right for both weights and offsets, so glm() corrects the intercept.
flic_summary <- function(data, formula, ..., limits = TRUE, alpha = 0.05) {
  parts <- binary_parts(data, formula, ...)
  result <- matrix_summary(parts, TRUE, limits, alpha)
  slopes <- drop(parts$x[, -1, drop = FALSE] %*% result$coef[-1]) + parts$offset
  intercept <- glm.fit(parts$x[, 1], parts$y, parts$w, result$coef[1], offset = slopes, family = quasibinomial(),
                       control = list(epsilon = 1e-15, maxit = 100))$coefficients[[1]]
  eta <- intercept + slopes
  root <- qr.R(qr(parts$x * sqrt(parts$w * dlogis(eta)), tol = 0))
  result$coef[1] <- intercept
  result$se[] <- sqrt(diag(chol2inv(root)))
  result$p[1] <- 2 * pnorm(-abs(intercept) / result$se[1])
  penalty <- sum(log(abs(diag(root))))
  result$loglik <- sum(parts$w * plogis((2 * parts$y - 1) * eta, log.p = TRUE)) + penalty
  if (limits) {
    result$lower[1] <- intercept + qnorm(alpha / 2) * result$se[1]
    result$upper[1] <- intercept - qnorm(alpha / 2) * result$se[1]
  }
  result
}

# flac() drops offsets and fails on one predictor, so stack the data here and let logistf fit them.
stacked_parts <- function(parts) {
  eta <- orthogonal_logistf(parts, 1, pl = FALSE)$fit$linear.predictors
  weighted <- parts$x * sqrt(parts$w * dlogis(drop(eta)))
  h <- rowSums(qr.Q(qr(weighted, tol = 0))^2)  # the leverages
  rows <- rep(seq_along(h), 3)
  modifyList(parts, list(
    x = cbind(parts$x[rows, , drop = FALSE], pseudo = rep(c(0, 1, 1), each = length(h))),
    y = c(parts$y, parts$y, 1 - parts$y),
    w = c(parts$w, h / 2, h / 2),
    offset = parts$offset[rows]
  ))
}

flac_summary <- function(data, formula, ..., limits = TRUE, alpha = 0.05) {
  parts <- binary_parts(data, formula, ...)
  matrix_summary(stacked_parts(parts), FALSE, limits, alpha, ncol(parts$x))
}

# The package's own calls on a formula, for what they get right.
package_summary <- function(data, formula, ..., model, alpha = 0.05) {
  fit <- tight_logistf(data, formula, ..., alpha = alpha, flic = model == "flic")
  if (model == "flac") fit <- do.call(flac, c(list(as.formula(formula), data = data), tight()["control"]))
  result <- list(coef = coef(fit), se = setNames(sqrt(diag(fit$var)), names(coef(fit))))
  if (model == "flic") return(result)
  result$p <- setNames(fit$prob, names(coef(fit)))
  result$loglik <- fit$loglik[["full"]]
  result$null_loglik <- fit$loglik[["null"]]
  if (model == "flac") return(result)
  c(result, list(lower = fit$ci.lower, upper = fit$ci.upper, vcov = unname(fit$var)))
}

logistf_tests <- function(data, formula, ..., table, terms = NULL) {
  fit <- tight_logistf(data, formula, ..., pl = FALSE)
  if (table == "nested") {
    result <- anova(fit, tight_logistf(data, terms, ..., pl = FALSE))
    return(list(df = result$df, statistic = unname(result$chisq), p = unname(result$pval)))
  }
  result <- if (table == "drop1") drop1(fit) else add1(fit, terms, data = data)
  by_term <- function(name) setNames(result[, name], rownames(result))
  list(df = by_term("df"), statistic = by_term("ChiSq"), p = by_term("P-value"))
}

logistf_curve <- function(data, formula, ..., term, values) {
  fit <- tight_logistf(data, formula, ..., pl = FALSE)
  j <- match(term, names(coef(fit)))
  sapply(unlist(values), function(value) 2 * abs(diff(unname(logistftest(fit, j, value)$loglik))))
}

logistf_predictions <- function(data, formula, new_rows) {
  fit <- tight_logistf(data, formula, pl = FALSE)
  link <- predict(fit, data[new_rows, ], se.fit = TRUE)
  list(link = unname(link$fit), se = unname(link$se.fit), response = unname(predict(fit, data[new_rows, ], "response")))
}
