# Firth's penalised likelihood maximised directly, from many starts, without logistf. Needs model.R.

# Returns functions of a model: its maximum, with column j fixed at `value` if given; and a profile limit.
direct_firth <- function(parts, starts = 30) {
  x <- parts$x
  evaluate <- function(beta) {
    eta <- drop(x %*% beta) + parts$offset
    decomposition <- qr(x * sqrt(parts$w * dlogis(eta)), LAPACK = TRUE)
    loglik <- parts$y * plogis(eta, log.p = TRUE) + (1 - parts$y) * plogis(-eta, log.p = TRUE)
    list(value = sum(parts$w * loglik) + sum(log(abs(diag(qr.R(decomposition))))),
         residual = parts$w * (parts$y - plogis(eta)) + rowSums(qr.Q(decomposition)^2) * (0.5 - plogis(eta)))
  }
  maximum <- function(j = integer(), value = numeric()) {
    fixed <- replace(numeric(ncol(x)), j, value)
    free <- setdiff(seq_len(ncol(x)), j)
    if (!length(free)) return(list(beta = fixed, value = evaluate(fixed)$value))
    basis <- qr(x[, free, drop = FALSE], tol = 0)
    z <- qr.Q(basis)
    beta <- function(theta) replace(fixed, free, qr.coef(basis, z %*% theta - x %*% fixed))
    height <- function(theta) max(evaluate(beta(theta))$value, -1e10)
    score <- function(theta) drop(crossprod(z, evaluate(beta(theta))$residual))
    set.seed(1)
    climbs <- lapply(seq_len(starts) - 1, function(k) {
      start <- rnorm(length(free)) * k * sqrt(nrow(x)) / 3
      optim(start, height, score, method = "BFGS", control = list(fnscale = -1, reltol = 1e-12, maxit = 1000))
    })
    theta <- climbs[[which.max(sapply(climbs, `[[`, "value"))]]$par
    for (polish in 1:6) theta <- theta - solve(optimHess(theta, height, score), score(theta))
    list(beta = setNames(beta(theta), colnames(x)), value = height(theta))
  }
  peak <- maximum()
  list(
    coef = peak$beta, loglik = peak$value, at = function(j, value) maximum(j, value)$value,
    p = function(j) pchisq(2 * (peak$value - maximum(j, 0)$value), 1, lower.tail = FALSE),
    limit = function(j, side) {
      excess <- function(distance) peak$value - maximum(j, peak$beta[[j]] + side * distance)$value - qchisq(0.95, 1) / 2
      peak$beta[[j]] + side * uniroot(excess, c(0.01, 1), extendInt = "upX", tol = 1e-12)$root
    })
}
