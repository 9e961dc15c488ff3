# The closed forms of PSA and BPSA. Needs model.R and glm.R.

spline_terms <- function(z, q) {
  range <- q[[3]] - q[[1]]
  w <- range / (q[[3]] - q[[2]])
  cube <- function(k) pmax(z - q[[k]], 0)^3
  cbind((z - q[[2]]) / range, (cube(1) - w * cube(2) + (w - 1) * cube(3)) / range^3)
}

ml_scores <- function(data, exposure, covariates) {
  unname(converged_glm(data, deparse1(reformulate(covariates, exposure)), "binomial")$linear.predictors)
}
quartiles <- function(z) quantile(z, 1:3 / 4, names = FALSE)

# The same space from R's own functions, and not from the formula above.
score_columns <- function(z, adjust) {
  q <- quartiles(z)
  if (adjust == "spline") return(unclass(ns(z, knots = q[2], Boundary.knots = q[-2])))
  model.matrix(~cut(z, quantile(z, 0:5 / 5), include.lowest = TRUE))[, -1]
}

matrix_glm <- function(y, x, family) restart(function(start) glm(y ~ x, family = family, start = start))

score_analysis <- function(data, outcome, exposure, covariates, adjust, family) {
  z <- ml_scores(data, exposure, covariates)
  columns <- score_columns(z, adjust)
  fit <- matrix_glm(data[[outcome]], cbind(data[[exposure]], columns), family)
  at <- lapply(0:1, function(level) cbind(1, level, columns))
  means <- sapply(at, function(x) mean(fit$family$linkinv(x %*% coef(fit))))
  mean_gradient <- function(x) colMeans(x * fit$family$mu.eta(drop(x %*% coef(fit))))
  gradient <- sapply(at, mean_gradient) %*% c(-1, 1)
  list(
    beta = coef(fit)[[2]],
    beta_se = sqrt(vcov(fit)[2, 2]),
    means = means,
    se = sqrt(drop(t(gradient) %*% vcov(fit) %*% gradient)),
    spline = spline_terms(c(-9, head(z, 20), 9), quartiles(z))
  )
}

score_balance <- function(data, outcome, exposure, covariates, adjust) {
  columns <- score_columns(ml_scores(data, exposure, covariates), adjust)
  a <- data[[exposure]]
  halves <- lapply(data[covariates], function(x) if (all(x %in% 0:1)) x else as.numeric(x > median(x)))
  first_slope <- function(y, x) unname(coef(summary(matrix_glm(y, x, "binomial")))[2, 1:2])  # and its error
  unexposed <- a == 0
  y <- data[[outcome]][unexposed]
  parts <- list(
    sapply(halves, function(half) first_slope(half, a)),  # with the exposure: crude, then given the score
    sapply(halves, function(half) first_slope(half, cbind(a, columns))),
    sapply(halves, function(half) first_slope(y, half[unexposed])),  # with the outcome, likewise
    sapply(halves, function(half) first_slope(y, cbind(half, columns)[unexposed, ]))
  )
  spread_of <- function(part) c(median(part[1, ]), IQR(part[1, ]), mean(part[1, ]), var(part[1, ]))
  list(table = unname(t(do.call(cbind, parts))), spread = t(sapply(parts, spread_of)))
}

# Binary columns as they are; the others centred, with sd 1/2.
prior_design <- function(data, covariates) {
  x <- as.matrix(data[covariates])
  binary <- apply(x, 2, function(column) all(column %in% 0:1))
  scale(x, ifelse(binary, 0, colMeans(x)), ifelse(binary, 1, 2 * apply(x, 2, sd)))
}

own_units <- function(coefficients, x) {
  slopes <- sweep(coefficients[, -1], 2, attr(x, "scaled:scale"), "/")
  colnames(slopes) <- colnames(x)
  intercept <- drop(coefficients[, 1] - slopes %*% attr(x, "scaled:center"))
  cbind(`(Intercept)` = intercept, slopes)
}

bpsa_model <- function(data, outcome, exposure, covariates, prior) {
  scaled <- prior_design(data, covariates)
  x <- cbind(1, scaled)
  a <- data[[exposure]]
  y <- data[[outcome]]
  q <- quartiles(ml_scores(data, exposure, covariates))
  bernoulli <- function(y, eta) sum(plogis((2 * y - 1) * eta, log.p = TRUE))
  log_prior <- function(theta) {
    sum(switch(prior,
      paper = dnorm(theta, 0, log(15) / 2, log = TRUE),
      wide = dnorm(theta, 0, sqrt(1000), log = TRUE),
      uniform = dunif(theta, -10, 10, log = TRUE)
    ))
  }
  design <- function(gamma) cbind(a, 1, spline_terms(drop(x %*% gamma), q))
  treatment <- function(gamma) bernoulli(a, x %*% gamma) + log_prior(gamma)
  response <- function(rest, columns) bernoulli(y, columns %*% rest) + log_prior(rest)
  own <- seq_len(ncol(x))
  joint <- function(theta) treatment(theta[own]) + response(theta[-own], design(theta[own]))
  list(scaled = scaled, own = own, design = design, treatment = treatment, response = response, joint = joint)
}

# At the points sin(j * i) for coefficient j, less its value at the first.
log_posterior <- function(data, outcome, exposure, covariates, prior, points) {
  model <- bpsa_model(data, outcome, exposure, covariates, prior)
  values <- sapply(seq_len(points), function(i) model$joint(sin(i * seq_len(length(model$own) + 4))))
  list(differences = values[-1] - values[1])
}
