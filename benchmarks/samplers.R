# The samplers' peers. Each gives its CPU time after warming up, and draws of some rows' linear predictors.

stan_horseshoe <- function(a, x, rows, warmup, draws) function() {
  loadNamespace("rstanarm")
  start <- proc.time()
  fit <- rstanarm::stan_glm(a ~ x, binomial(), prior = rstanarm::hs(1, 1, 1, 1000, 100), chains = 1, seed = 1, refresh = 0,
                            prior_intercept = rstanarm::normal(0, 10), warmup = warmup, iter = warmup + draws,
                            adapt_delta = 0.8, control = list(max_treedepth = 10))
  share <- proportions(rstan::get_elapsed_time(fit$stanfit))[, "sample"]
  list(time = share * sum((proc.time() - start)[1:2]), value = unname(as.matrix(fit) %*% t(cbind(1, x[rows, ]))))
}

dbarts_sweeps <- function(a, x, rows, warmup, draws, thin) function() {
  set.seed(1)
  control <- dbarts::dbartsControl(n.trees = 200L, n.chains = 1L, n.threads = 1L, n.thin = as.integer(thin), updateState = FALSE)
  sampler <- dbarts::dbarts(x, a, control = control, node.prior = normal(2))
  sampler$run(as.integer(warmup / thin), 1L)
  used <- sum(system.time(run <- sampler$run(0L, as.integer(draws)))[1:2])
  list(time = used, value = t(run$train[rows, ]))
}

# A random walk that is shaped by the Hessian at the mode. `x` is in the prior's units.
metropolis_joint <- function(a, y, x, knots, start, draws, thin) function() {
  range <- knots[3] - knots[1]
  w <- range / (knots[3] - knots[2])
  own <- seq_len(ncol(x))
  bernoulli <- function(y, eta) sum(y * eta - log1p(exp(eta)))
  cube <- function(d) (d > 0) * d * d * d
  density <- function(theta) {
    z <- drop(x %*% theta[own])
    g3 <- (cube(z - knots[1]) - w * cube(z - knots[2]) + (w - 1) * cube(z - knots[3])) / range^3
    rest <- theta[-own]
    bernoulli(a, z) + bernoulli(y, rest[1] * a + rest[2] + rest[3] * (z - knots[2]) / range + rest[4] * g3) -
      sum(theta^2) / (2 * (log(15) / 2)^2)
  }
  set.seed(1)
  shape <- t(chol(solve(-optimHess(start, density)))) * 2.38 / sqrt(length(start))
  walk <- mcmc::metrop(mcmc::metrop(density, start, 1000, scale = shape), nbatch = draws, nspac = thin)
  list(time = sum(walk$time[1:2]), value = walk$batch)
}
