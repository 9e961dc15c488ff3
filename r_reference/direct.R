# Firth's penalised likelihood maximised directly, from many starts, without logistf. Needs model.R.

# Returns functions of a model: its maximum, with column j fixed at `value` if given; and a profile limit.
direct_firth <- function(parts, starts = 30) {
  x <- parts$x
  evaluate <- function(beta) {
    eta <- drop(x %*% beta) + parts$offset
    decomposition <- qr(x * sqrt(parts$w * dlogis(eta)), LAPACK = TRUE)
    loglik <- parts$y * plogis(eta, log.p = TRUE) + (1 - parts$y) * plogis(-eta, log.p = TRUE)
    penalty <- sum(log(abs(diag(qr.R(decomposition)))))
    leverage <- rowSums(qr.Q(decomposition)^2)
    list(
      value = sum(parts$w * loglik) + penalty,
      residual = parts$w * (parts$y - plogis(eta)) + leverage * (0.5 - plogis(eta))
    )
  }
  maximum <- function(j = integer(), value = numeric()) {
    fixed <- replace(numeric(ncol(x)), j, value)
    free <- setdiff(seq_len(ncol(x)), j)
    if (!length(free)) return(list(beta = fixed, value = evaluate(fixed)$value))
    basis <- qr(x[, free, drop = FALSE], tol = 0)
    z <- qr.Q(basis)
    beta <- function(theta) replace(fixed, free, qr.coef(basis, z %*% theta - x %*% fixed))
    objective <- function(theta) max(evaluate(beta(theta))$value, -1e10)
    score <- function(theta) drop(crossprod(z, evaluate(beta(theta))$residual))
    set.seed(1)
    climbs <- lapply(seq_len(starts) - 1, function(k) {
      start <- rnorm(length(free)) * k * sqrt(nrow(x)) / 3
      optim(start, objective, score, method = "BFGS", control = list(fnscale = -1, reltol = 1e-12, maxit = 1000))
    })
    theta <- climbs[[which.max(sapply(climbs, `[[`, "value"))]]$par
    for (polish in 1:6) theta <- theta - solve(optimHess(theta, objective, score), score(theta))
    list(beta = setNames(beta(theta), colnames(x)), value = objective(theta))
  }
  peak <- maximum()
  loss <- function(j, value) peak$value - maximum(j, value)$value
  limit <- function(j, side) {
    excess <- function(distance) loss(j, peak$beta[[j]] + side * distance) - qchisq(0.95, 1) / 2
    peak$beta[[j]] + side * uniroot(excess, c(0.01, 1), extendInt = "upX", tol = 1e-12)$root
  }
  list(
    coef = peak$beta,
    loglik = peak$value,
    at = function(j, value) maximum(j, value)$value,
    p = function(j) pchisq(2 * loss(j, 0), 1, lower.tail = FALSE),
    limit = limit
  )
}
