# Posterior summaries from rstanarm, dbarts and mcmc. Needs model.R, glm.R and bayes.R.

batch_summary <- function(draws, batches = 40) {
  statistics <- function(x) c(t(apply(x, 2, function(v) c(mean(v), sd(v), quantile(v, c(0.05, 0.95))))))
  rows <- seq_len(nrow(draws))
  parts <- sapply(split(rows, cut(rows, batches)), function(batch) statistics(draws[batch, ]))
  names <- c(outer(colnames(draws), c("mean", "sd", "5%", "95%"), function(name, statistic) paste(statistic, name)))
  list(value = setNames(statistics(draws), names), error = setNames(apply(parts, 1, sd) / sqrt(batches), names))
}

# rstanarm's plain hs() has a slab and a small global scale; these settings take both away.
stan_scores <- function(data, exposure, covariates, model, draws) {
  x <- prior_design(data, covariates)
  prior <- switch(model,
    horseshoe = rstanarm::hs(df = 1, global_df = 1, global_scale = 1, slab_df = 1000, slab_scale = 100),
    student_t = rstanarm::student_t(3, 0, 3, autoscale = FALSE)
  )
  fit <- rstanarm::stan_glm(
    a ~ ., binomial(), data.frame(a = data[[exposure]], x),
    prior = prior, prior_intercept = rstanarm::normal(0, 10, autoscale = FALSE),
    warmup = 500, iter = 500 + draws, chains = 4, cores = 1, adapt_delta = 0.99, seed = 1, refresh = 0
  )
  batch_summary(own_units(as.matrix(fit), x))
}

bart_scores <- function(data, exposure, covariates, draws) {
  run <- function(seed) {
    set.seed(seed)
    fit <- dbarts::bart(as.matrix(data[covariates]), data[[exposure]], ntree = 200, k = 2, power = 2, base = 0.95,
                        numcut = 100, nskip = 500, ndpost = draws, nchain = 4, nthread = 1, verbose = FALSE)
    colMeans(pnorm(fit$yhat.train))
  }
  list(first = run(1), second = run(2))
}

# Where a random walk starts, and the shape of its steps: the mode, and its Hessian.
walk_plan <- function(density, size) {
  mode <- optim(rep(0.1, size), density, method = "BFGS", control = list(fnscale = -1, maxit = 1000), hessian = TRUE)
  list(start = mode$par, shape = t(chol(solve(-mode$hessian))) * 2.2 / sqrt(size))
}

long_walk <- function(density, size, draws, spacing) {
  plan <- walk_plan(density, size)
  warmed <- mcmc::metrop(density, plan$start, 1000, scale = plan$shape)
  mcmc::metrop(warmed, nbatch = draws, nspac = spacing)$batch
}

# The end of 100 steps. metrop collects garbage at every call, which is too slow for thousands of walks.
short_walk <- function(density, size) {
  plan <- walk_plan(density, size)
  here <- plan$start
  height <- density(here)
  for (step in 1:100) {
    there <- here + drop(plan$shape %*% rnorm(size))
    proposed <- density(there)
    if (proposed > height - rexp(1)) {
      here <- there
      height <- proposed
    }
  }
  here
}

metropolis_bpsa <- function(data, outcome, exposure, covariates, prior, feedback, draws, spacing) {
  model <- bpsa_model(data, outcome, exposure, covariates, prior)
  own <- model$own
  set.seed(1)
  theta <- long_walk(if (feedback) model$joint else model$treatment, length(own) + 4 * feedback, draws, spacing)
  outcome_given <- function(gamma) {
    columns <- model$design(gamma)
    short_walk(function(rest) model$response(rest, columns), 4)
  }
  if (!feedback) theta <- cbind(theta, t(apply(theta, 1, outcome_given)))
  risks <- t(apply(theta, 1, function(theta) {
    eta <- model$design(theta[own])[, -1] %*% theta[-own][-1]
    c(mean(plogis(eta)), mean(plogis(eta + theta[-own][1])))
  }))
  colnames(risks) <- c("0", "1")
  gamma <- own_units(theta[, own], model$scaled)
  rest <- theta[, -own]
  colnames(rest) <- c("log_cOR", "g1", "g2", "g3")
  batch_summary(cbind(gamma, rest, RD = risks[, 2] - risks[, 1], risks))
}
