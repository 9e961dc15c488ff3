# glm and logistf as a careful user calls them: on the formula, and told to converge. Needs model.R, glm.R and logistf.R.

attempt <- function(work) tryCatch(suppressWarnings(work), error = function(e) list(error = conditionMessage(e)))

by_glm <- function(data, formula, weights, family, link) {
  fit <- converged_glm(data, formula, family, link, weights = weights)
  list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))))
}

# The last column's test and limits, with the coefficients at each limit; and both corrections, by glm.fit.
by_logistf <- function(data, formula, weights, parts) {
  j <- ncol(parts$x)
  fit <- do.call(call_model, c(list(logistf, data, formula, weights, plconf = j), tight(1e-10, 200)))
  beta <- unname(coef(fit))
  eta <- drop(parts$x %*% beta) + parts$offset
  refit <- function(x, y, w, offset) unname(restart(function(start) glm.fit(x, y, w, start, offset = offset, family = quasibinomial()))$coefficients)
  h <- rowSums(qr.Q(qr(parts$x * sqrt(parts$w * dlogis(eta)), tol = 0))^2)
  list(coef = beta, se = unname(sqrt(diag(fit$var))), p = fit$prob[[j]], limits = c(fit$ci.lower[[j]], fit$ci.upper[[j]]),
       ends = unname(rbind(tail(fit$betahist$lower[[1]], 1), tail(fit$betahist$upper[[1]], 1))),
       flic = attempt(beta + c(refit(parts$x[, 1], parts$y, parts$w, eta), rep(0, j - 1))),
       flac = attempt(refit(rbind(cbind(parts$x, 0), cbind(parts$x, 1)), c(parts$y, 0 * h + 0.5), c(parts$w, h), rep(parts$offset, 2))))
}

solve_problem <- function(data, formula, weights, family, link, firth) attempt({
  parts <- model_parts(data, formula, weights)
  fit <- attempt(if (firth) by_logistf(data, formula, weights, parts) else by_glm(data, formula, weights, family, link))
  list(columns = as.list(colnames(parts$x)), x = list(c(parts$x)), y = list(unname(parts$y)), w = list(parts$w),
       offset = list(parts$offset), fit = fit)
})
